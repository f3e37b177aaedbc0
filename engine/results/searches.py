"""Works out where a search for the best order stands. Its runs tell all of that, so nothing else is stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from framing.engine.metrics import Metric
from framing.engine.results.loader import ResultLoader
from framing.engine.results.queries import outcome_mean
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.orders import Order

NO_WINNER = (
    "All orders had the same validation score in every round, so the search has no winner. The task may be too easy, "
    "or the model may have learnt nothing."
)


@dataclass(frozen=True, eq=False)
class Search:
    study: int
    system: str
    selecting: range
    """The seeds on which orders are selected. Later ones confirm."""
    runs: list[RunRecord]
    db: Database

    @property
    def candidates(self) -> list[RunRecord]:
        return [run for run in self.runs if run.arm == "ordered" and run.seed in self.selecting]

    @property
    def confirming(self) -> list[RunRecord]:
        return [run for run in self.runs if run.seed not in self.selecting]

    @property
    def winner(self) -> Order | None:
        confirmed = next((run.order for run in self.confirming if run.arm == "ordered"), None)
        return None if confirmed is None or self.tied else confirmed

    @cached_property
    def tied(self) -> bool:
        """Whether it has ended with nothing to choose by: in every round, all orders had the same validation score."""
        candidates = self.candidates
        in_last_round = bool(candidates) and candidates[-1].seed == self.selecting[-1]
        if not in_last_round or any(run.finished is None for run in candidates):
            return False
        first_scores: dict[int, float] = {}
        with ResultLoader(self.db, candidates) as loader:
            metric = loader.setup(candidates[0]).settings.headline
            for run in candidates:
                score = round(_mean_validation(loader, run, metric), 12)
                if first_scores.setdefault(run.seed, score) != score:
                    return False
        return True

    @property
    def last_round(self) -> list[RunRecord]:
        return [run for run in self.runs if run.seed == self.runs[-1].seed]

    def validation(self, loader: ResultLoader, metric: Metric) -> dict[Order, list[float]]:
        """Return each candidate's mean validation score for each finished seed. No test label is read."""
        scores: dict[Order, list[float]] = {}
        for run in self.candidates:
            found = scores.setdefault(run.order, [])
            if run.finished is not None:
                found.append(_mean_validation(loader, run, metric))
        return scores


def _mean_validation(loader: ResultLoader, run: RunRecord, metric: Metric) -> float:
    score = outcome_mean(loader.outcome(run), "validation", metric)
    assert score is not None, "every trained language has validation documents"
    return score


def searches_of(db: Database, study_ids: Iterable[int]) -> list[Search]:
    found = []
    for study_id in study_ids:
        study = reads.study(db, study_id)
        definition = contents.definition(db, study)
        for system in definition.resolved_systems(study.preset):
            if not system.searches:
                continue
            runs = [run for run in reads.runs(db, study.id) if run.system == system.name and run.arm != FUSION]
            found.append(Search(study.id, system.name, definition.seed_range, runs, db))
    return found

"""One validation and one test figure a run, for lists. Each is a mean over the languages that the run trains on."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from framing.data.errors import InputError
from framing.engine.metrics import METRICS, Metric
from framing.engine.results.loader import ResultLoader
from framing.engine.store import pairing, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.partition import Role

_ROLES: tuple[Role, ...] = ("validation", "test")


class RunScore(NamedTuple):
    validation: float | None
    test: float | None
    validation_gain: float | None
    test_gain: float | None
    """Over the shuffled run that it pairs with."""
    collapsed: bool
    scale: tuple[Metric, frozenset[str]]
    """Only scores of one metric over the same languages can be ranked."""


class _Scored(NamedTuple):
    run: RunRecord
    pair: tuple[str, int, frozenset[str]]
    metric: Metric
    means: dict[tuple[Role, Metric], float]
    collapsed: bool


class RunScores:
    """Results never change, so it reads each finished run once."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: dict[int, _Scored | None] = {}
        self._shuffled: dict[tuple[str, int, frozenset[str]], list[_Scored]] = {}

    def of(self, run_ids: Sequence[int]) -> dict[int, RunScore]:
        """By each run's headline metric, for those that have results."""
        self._read(reads.finished_ids(self._db, (run for run in run_ids if run not in self._known)))
        found = [scored for run in run_ids if (scored := self._known.get(run))]
        self._read(pairing.finished_shuffled(self._db, {scored.run.setup for scored in found}))
        return {scored.run.id: self._score(scored) for scored in found}

    def has_read(self, run_id: int) -> bool:
        return run_id in self._known

    def _score(self, scored: _Scored) -> RunScore:
        keys: list[tuple[Role, Metric]] = [("validation", scored.metric), ("test", scored.metric)]
        candidates = self._shuffled.get(scored.pair, []) if scored.run.arm != "shuffled" else []
        baseline = min(candidates, key=lambda own: (own.run.study != scored.run.study, own.run.id), default=None)
        gains = {key: scored.means[key] - baseline.means[key] for key in keys if baseline and key in scored.means}
        validation, test = keys
        figures = scored.means.get(validation), scored.means.get(test), gains.get(validation), gains.get(test)
        return RunScore(*figures, scored.collapsed, (scored.metric, scored.pair[2]))

    def _read(self, run_ids: Iterable[int]) -> None:
        if not (runs := reads.existing_runs(self._db, [run for run in run_ids if run not in self._known])):
            return
        with ResultLoader(self._db, runs) as loader:
            for run in runs:  # all are announced to the cache before one is read
                if run.id not in loader.members:
                    loader.outcome(run)
            for run in runs:
                self._known[run.id] = scored = _scored(loader, run)
                if scored and run.arm == "shuffled":
                    self._shuffled.setdefault(scored.pair, []).append(scored)


def _scored(loader: ResultLoader, run: RunRecord) -> _Scored | None:
    means: dict[tuple[Role, Metric], float] = {}
    try:
        outcome = loader.outcome(run)
        for role in _ROLES:
            for metric in METRICS:
                scores = outcome.scores(role, metric)
                if own := [scores[language] for language in outcome.languages if language in scores]:
                    means[role, metric] = fmean(own)
    except InputError:
        return None
    pair = loader.pairing(run), run.seed, frozenset(run.languages)
    return _Scored(run, pair, loader.setup(run).settings.headline, means, outcome.collapsed)

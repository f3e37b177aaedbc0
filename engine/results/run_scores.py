"""Gives each run one validation and one test figure, for lists such as History.

Each figure is the mean of the run's headline metric over the languages that it trains on.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from framing.data.errors import InputError
from framing.engine.metrics import METRICS, Metric
from framing.engine.results.loader import ResultLoader
from framing.engine.results.queries import CohortKey, baseline_among, cohort_key, outcome_mean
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
    """The gains are over the run's baseline."""
    collapsed: bool
    scale: tuple[Metric, frozenset[str]]
    """The metric and the languages. Only scores of one scale can be ranked."""


class _Scored(NamedTuple):
    run: RunRecord
    headline: Metric
    means: dict[tuple[Role, Metric], float | None]
    """A baseline needs other metrics than its own headline, since the runs that it serves may have another."""
    collapsed: bool


class RunScores:
    """Results never change, so this reads each finished run once. Keep it for as long as the list is shown."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: dict[int, _Scored | None] = {}
        self._recipes: dict[int, str] = {}
        self._shuffled: dict[tuple[CohortKey, int], list[RunRecord]] = {}
        """The finished shuffled runs that have been read, by cohort and seed."""

    def of(self, run_ids: Sequence[int]) -> dict[int, RunScore]:
        """Return the scores of those runs that have results."""
        self._read(reads.finished_ids(self._db, (run_id for run_id in run_ids if run_id not in self._known)))
        found = [scored for scored in map(self._known.get, run_ids) if scored]
        shuffled = pairing.shuffled_runs(self._db, {scored.run.setup for scored in found})
        self._read(run.id for run in shuffled if run.finished is not None)
        return {scored.run.id: self._score(scored) for scored in found}

    def has_read(self, run_id: int) -> bool:
        return run_id in self._known

    def _score(self, scored: _Scored) -> RunScore:
        baseline = self._baseline(scored.run)
        figures, gains = [], []
        for role in _ROLES:
            own = scored.means[role, scored.headline]
            other = baseline.means[role, scored.headline] if baseline else None
            figures.append(own)
            gains.append(None if own is None or other is None else own - other)
        scale = scored.headline, frozenset(scored.run.languages)
        return RunScore(figures[0], figures[1], gains[0], gains[1], scored.collapsed, scale)

    def _baseline(self, run: RunRecord) -> _Scored | None:
        if run.arm == "shuffled":
            return None
        baseline = baseline_among(run, self._shuffled.get(self._place(run), []), self._recipes)
        return self._known[baseline.id] if baseline else None

    def _place(self, run: RunRecord) -> tuple[CohortKey, int]:
        return cohort_key(run, self._recipes[run.id]), run.seed

    def _read(self, run_ids: Iterable[int]) -> None:
        runs = reads.existing_runs(self._db, [run_id for run_id in run_ids if run_id not in self._known])
        if not runs:
            return
        with ResultLoader(self._db, runs) as loader:
            for run in runs:  # this announces all of them to the score cache, which can then read them together
                if run.id not in loader.members:
                    loader.outcome(run)
            for run in runs:
                self._recipes[run.id] = loader.pairing(run)
                self._known[run.id] = _scored(loader, run)
                if self._known[run.id] and run.arm == "shuffled":
                    self._shuffled.setdefault(self._place(run), []).append(run)


def _scored(loader: ResultLoader, run: RunRecord) -> _Scored | None:
    """Return None for a run that cannot be scored, such as a fusion whose members do not fit together."""
    headline = loader.setup(run).settings.headline
    metrics = list(METRICS) if run.arm == "shuffled" else [headline]
    try:
        outcome = loader.outcome(run)
        means = {(role, metric): outcome_mean(outcome, role, metric) for role in _ROLES for metric in metrics}
    except InputError:
        return None
    return _Scored(run, headline, means, outcome.collapsed)

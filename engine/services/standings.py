"""How History's lines scored, and the settings in which they differ."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from framing.engine.metrics import Metric, metric_title
from framing.engine.results.run_scores import RunScore, RunScores
from framing.engine.services.history_outline import Entry
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.study.arms import FUSION
from framing.engine.study.settings import Operation, as_typed


class Mean(NamedTuple):
    value: float
    sd: float | None
    seeds: int


class Standing(NamedTuple):
    validation: Mean | None = None
    test: Mean | None = None
    difference: Mean | None = None
    """On the test split, from shuffled, paired by seed."""
    validation_difference: Mean | None = None
    collapsed: int = 0
    scale: tuple[Metric, frozenset[str]] | None = None

    @property
    def metric_title(self) -> str:
        return metric_title(self.scale[0]) if self.scale else ""


class Standings:
    """It remembers what it has read, so keep it for as long as the list."""

    def __init__(self, db: Database) -> None:
        self._db, self._scores = db, RunScores(db)
        self._setups: dict[str, dict[str, Any]] = {}
        self._settings: dict[int, dict[str, Any]] = {}

    def of(self, lines: Sequence[Entry]) -> dict[Entry, Standing]:
        scores = self._scores.of([run for line in lines for run in line.runs])
        return {line: _standing([scores[run] for run in line.runs if run in scores]) for line in lines if line.runs}

    def has_read(self, lines: Sequence[Entry]) -> bool:
        return all(self._scores.has_read(run) for line in lines for run in line.runs)

    def settings(self, lines: Sequence[Entry]) -> dict[Entry, dict[str, Any]]:
        """Those that bear on results. A fusion has none."""
        runs = reads.existing_runs(self._db, {run for line in lines for run in line.runs[:1]} - self._settings.keys())
        for key, setup in contents.setups(self._db, {run.setup for run in runs} - self._setups.keys()).items():
            self._setups[key] = setup.settings.model_dump(mode="json", exclude=set(Operation.model_fields))
        self._settings |= {run.id: {} if run.arm == FUSION else self._setups.get(run.setup, {}) for run in runs}
        return {line: self._settings.get(line.runs[0], {}) for line in lines if line.runs}

    def differing(self, lines: Sequence[Entry]) -> dict[str, dict[Entry, str]]:
        """Each setting in which the lines differ, with their values as typed."""
        settings = {line: own for line, own in self.settings(lines).items() if own}
        first, *others = {id(own): own for own in settings.values()}.values() or [{}]
        names = [name for name in first if any(other[name] != first[name] for other in others)]
        return {name: {line: as_typed(own[name]) for line, own in settings.items()} for name in names}


def best_lines(standings: Mapping[Entry, Standing]) -> frozenset[Entry]:
    """By validation, among a study's lines of one metric and the same languages."""
    rivals: dict[object, dict[Entry, float]] = {}
    for line, standing in standings.items():
        if standing.validation and not line.is_seed:
            rivals.setdefault((line.study, standing.scale), {})[line] = standing.validation.value
    return frozenset(max(own, key=own.__getitem__) for own in rivals.values() if len(own) > 1)


def _standing(scores: list[RunScore]) -> Standing:
    return Standing(
        _mean(score.validation for score in scores),
        _mean(score.test for score in scores),
        _mean(score.test_gain for score in scores),
        _mean(score.validation_gain for score in scores),
        sum(score.collapsed for score in scores),
        scores[0].scale if scores else None,
    )


def _mean(figures: Iterable[float | None]) -> Mean | None:
    if not (values := [figure for figure in figures if figure is not None]):
        return None
    mean, seeds = fmean(values), len(values)
    return Mean(mean, (sum((v - mean) ** 2 for v in values) / (seeds - 1)) ** 0.5 if seeds > 1 else None, seeds)

"""A run's learning curves, from its stages' epochs."""

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import EpochRecord, RunRecord, StageRecord

Axis = Literal["examples", "epoch", "seconds"]
Measure = str
"""A field of `EpochRecord`."""


class Point(NamedTuple):
    x: float
    y: float
    spread: float = 0.0
    """The standard deviation over seeds."""


Segment = tuple[Point, ...]
Curve = tuple[Segment, ...]
"""It breaks wherever two neighbouring epochs did not measure the same thing."""


class Span(NamedTuple):
    """A stage's place on the x axis."""

    label: str
    start: float
    end: float
    epochs: tuple[float, ...]
    """Where each of its epochs ended."""
    diverged: bool
    kept: float | None = None
    """Where the epoch ended whose weights it passes on, or would so far. None for a mean over seeds."""


@dataclass(frozen=True)
class Trace:
    run: RunRecord
    stages: tuple[StageRecord, ...]
    epochs: tuple[tuple[EpochRecord, ...], ...]
    """For each stage, in the order of the epochs."""

    @property
    def languages(self) -> set[str]:
        return {record.language for records in self.epochs for record in records}

    def on_own_languages(self) -> "Trace":
        """Each stage with the records of the languages that it trains on."""
        pairs = zip(self.stages, self.epochs, strict=True)
        own = (tuple(r for r in records if r.language in stage.step.languages) or records for stage, records in pairs)
        return Trace(self.run, self.stages, tuple(own))

    def kept_epoch(self, place: int) -> int | None:
        """The epoch whose weights that stage passes on, or would so far."""
        if (stage := self.stages[place]).finished is not None:
            return stage.best_epoch
        return max((record.epoch for record in self.epochs[place] if record.kept in (True, None)), default=None)


def read_traces(db: Database, runs: Sequence[RunRecord]) -> list[Trace]:
    paths = reads.paths(db, [run.id for run in runs])
    epochs = reads.epochs(db, {stage.key for path in paths.values() for stage in path})
    return [Trace(run, tuple(paths[run.id]), tuple(tuple(epochs[s.key]) for s in paths[run.id])) for run in runs]


def spans(seeds: Sequence[Trace], axis: Axis) -> list[Span]:
    """The stages that have begun, end to end. `seeds` is one run, or finished runs that differ in their seed alone.

    Seeds stop a stage after different numbers of epochs. So that no mean mixes two stages, each seed's stage is
    stretched to the stage's mean length, and is read at as many places as the stage has epochs on average.
    """
    found, start = [], 0.0
    for position, stage in enumerate(seeds[0].stages):
        if not all(records := [seed.epochs[position] for seed in seeds]):
            break
        ends = [list({record.epoch: getattr(record, axis) for record in own}.values()) for own in records]
        epochs = tuple(start + statistics.fmean(place) for place in zip(*_aligned(ends, from_zero=True), strict=True))
        diverged = any(not _finite(record.train_loss) for own in records for record in own)
        kept = seeds[0].kept_epoch(position) if len(seeds) == 1 else None
        found.append(Span(stage.label, start, epochs[-1], epochs, diverged, epochs[kept - 1] if kept else None))
        start = epochs[-1]
    return found


class Course(NamedTuple):
    """One measure along a run."""

    curve: Curve = ()
    kept: tuple[Point | None, ...] = ()
    """For each of the stages."""
    stages: tuple[Span, ...] = ()

    @property
    def now(self) -> Point | None:
        """That of the weights which the run has kept so far."""
        return self.kept[-1] if self.kept else None

    @property
    def last_known(self) -> Point | None:
        """Of an earlier stage's weights, if the later ones were not validated on this."""
        return next(filter(None, reversed(self.kept)), None)

    def parted(self) -> tuple[Curve, Curve]:
        """The epochs that led to kept weights, and those rolled back. A stage starts from what the last one kept."""
        led, rolled_back = [], []
        for span, before in zip(self.stages, (None, *self.kept), strict=False):
            last = span.kept or span.end
            for points in self.curve:
                own = [point for point in points if span.start < point.x <= span.end]
                start = [before._replace(x=span.start)] if before and own and points[0].x <= span.start else []
                led.append((*start, *(point for point in own if point.x <= last)))
                if own and own[-1].x > last:
                    rolled_back.append(tuple(point for point in own if point.x >= last))
        return tuple(filter(None, led)), tuple(rolled_back)


def curve(seeds: Sequence[Trace], measure: Measure, languages: Collection[str], stages: Sequence[Span]) -> Curve:
    """The mean over those of `languages` that each epoch validated; then the mean and spread over the seeds."""
    segments: list[list[Point]] = []
    previous: object = None
    for place, span in enumerate(stages):
        values = [_epoch_means(seed.epochs[place], measure, languages) for seed in seeds]
        validated = {record.language for record in seeds[0].epochs[place] if record.language in languages}
        subject = (seeds[0].stages[place].step.kind, None if measure == "train_loss" else validated)
        for x, ys in zip(span.epochs, zip(*_aligned(values), strict=True), strict=True):
            if not all(map(math.isfinite, ys)):
                previous = None
                continue
            if subject != previous:
                segments.append([])
            segments[-1].append(Point(x, statistics.fmean(ys), _deviation(ys)))
            previous = subject
    return tuple(map(tuple, segments))


def kept_points(
    seeds: Sequence[Trace], measure: Measure, languages: Collection[str], stages: Sequence[Span]
) -> list[Point | None]:
    """For each stage that has begun, what its kept weights measured. None unless that was all of `languages`."""
    found: list[Point | None] = []
    for place, span in enumerate(stages):
        ys = []
        for seed in seeds:
            epoch = seed.kept_epoch(place)
            rows = [row for row in seed.epochs[place] if row.epoch == epoch]
            whole = measure == "train_loss" or {row.language for row in rows} >= set(languages)
            ys += _epoch_means(rows, measure, languages) if rows and whole else [math.nan]
        measured = all(map(math.isfinite, ys))
        found.append(Point(span.kept or span.end, statistics.fmean(ys), _deviation(ys)) if measured else None)
    return found


def _finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _deviation(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / max(1, len(values) - 1))


def _epoch_means(records: Sequence[EpochRecord], measure: Measure, languages: Collection[str]) -> list[float]:
    means = []
    for _, rows in groupby(records, lambda record: record.epoch):
        values = [getattr(row, measure) for row in rows if measure == "train_loss" or row.language in languages]
        means.append(statistics.fmean(values) if values and all(map(_finite, values)) else math.nan)
    return means


def _aligned(series: list[list[float]], from_zero: bool = False) -> list[list[float]]:
    """Each series, read at the same shares of its length. Before its first value it is level, or rises from zero."""
    count = round(statistics.fmean(map(len, series)))

    def read(values: list[float], step: int) -> float:
        whole, part = divmod(step * len(values), count)
        before = values[whole - 1] if whole else 0.0 if from_zero else values[0]
        return before + (values[whole] - before) * part / count if part else before

    return [[read(values, step) for step in range(1, count + 1)] for values in series]

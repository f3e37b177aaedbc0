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
Measure = Literal["val_f1", "val_loss", "train_loss"]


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


@dataclass(frozen=True)
class Trace:
    run: RunRecord
    stages: tuple[StageRecord, ...]
    epochs: tuple[tuple[EpochRecord, ...], ...]
    """For each stage, in the order of the epochs."""

    @property
    def languages(self) -> set[str]:
        return {record.language for records in self.epochs for record in records}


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
    for stage, records in zip(seeds[0].stages, zip(*(seed.epochs for seed in seeds), strict=True), strict=True):
        if not all(records):
            break
        ends = [list({record.epoch: getattr(record, axis) for record in own}.values()) for own in records]
        epochs = tuple(start + statistics.fmean(place) for place in zip(*_aligned(ends, from_zero=True), strict=True))
        diverged = any(not _finite(record.train_loss) for own in records for record in own)
        found.append(Span(stage.label, start, epochs[-1], epochs, diverged))
        start = epochs[-1]
    return found


def curve(seeds: Sequence[Trace], measure: Measure, languages: Collection[str], axis: Axis) -> Curve:
    """The mean over those of `languages` that each epoch validated; then the mean and spread over the seeds."""
    segments: list[list[Point]] = []
    previous: object = None
    for place, span in enumerate(spans(seeds, axis)):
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

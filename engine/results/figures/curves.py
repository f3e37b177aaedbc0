"""Turns the epochs of a run's stages into learning curves, for one run or for its mean over seeds."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import Literal, NamedTuple

from framing.engine.results.queries import mean_and_sd, trained_mean
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import EpochRecord, RunRecord, StageRecord

Axis = Literal["examples", "epoch", "seconds"]
Measure = str
"""The name of a field of `EpochRecord`, such as "val_loss"."""


class Point(NamedTuple):
    x: float
    y: float
    spread: float = 0.0
    """The standard deviation over seeds."""


Segment = tuple[Point, ...]
Curve = tuple[Segment, ...]
"""A curve breaks into segments wherever two neighbouring epochs did not measure the same thing."""


class Span(NamedTuple):
    """A stage's place on the x axis."""

    label: str
    start: float
    end: float
    epochs: tuple[float, ...]
    """The x at which each of its epochs ended."""
    diverged: bool
    kept: float | None = None
    """The x of the epoch whose weights the stage passes on, or would so far. A mean over seeds has none."""


@dataclass(frozen=True)
class Trace:
    """All that one run has recorded while training."""

    run: RunRecord
    stages: tuple[StageRecord, ...]
    epochs: tuple[tuple[EpochRecord, ...], ...]
    """The records of each stage, in the order of the epochs."""

    @property
    def languages(self) -> set[str]:
        """The languages that any epoch has validated."""
        return {record.language for records in self.epochs for record in records}

    def on_own_languages(self) -> "Trace":
        """Keep, in each stage, only the records of the languages that the stage trains on."""
        epochs = []
        for stage, records in zip(self.stages, self.epochs, strict=True):
            own = tuple(record for record in records if record.language in stage.step.languages)
            epochs.append(own or records)
        return Trace(self.run, self.stages, tuple(epochs))

    def kept_epoch(self, place: int) -> int | None:
        """Return the epoch whose weights the stage at this place passes on, or would so far."""
        stage = self.stages[place]
        if stage.finished is not None:
            return stage.best_epoch
        return max((record.epoch for record in self.epochs[place] if record.kept in (True, None)), default=None)


class Course(NamedTuple):
    """One measure along a run: its curve, and its value for the weights that each stage kept."""

    curve: Curve = ()
    kept: tuple[Point | None, ...] = ()
    """One entry for each stage that has begun. It is None where the kept epoch did not take this measure."""
    stages: tuple[Span, ...] = ()

    @property
    def now(self) -> Point | None:
        """The value for the weights that the run has kept so far."""
        return self.kept[-1] if self.kept else None

    @property
    def last_known(self) -> Point | None:
        """The value for the latest kept weights that were measured, which may be those of an earlier stage."""
        return next((point for point in reversed(self.kept) if point is not None), None)

    def at(self, x: float) -> Point | None:
        """Return the measured point that is nearest to `x`, or None where the curve does not reach."""
        for points in self.curve:
            if points[0].x <= x <= points[-1].x:
                return min(points, key=lambda point: abs(point.x - x))
        return None

    def smoothed(self, weight: float) -> "Course":
        """Replace the curve by its exponential moving average, corrected for its start. A weight of 0 keeps it."""
        segments = []
        for points in self.curve:
            averages, y, spread, mass = [], 0.0, 0.0, 0.0
            for point in points:
                y = weight * y + point.y
                spread = weight * spread + point.spread
                mass = weight * mass + 1
                averages.append(Point(point.x, y / mass, spread / mass))
            segments.append(tuple(averages))
        return self._replace(curve=tuple(segments))

    def parted(self) -> tuple[Curve, Curve]:
        """Split the curve into the epochs that led to kept weights, and those that early stopping rolled back.

        A stage's line starts from the value that the stage before it kept, since it starts from those weights.
        """
        led, rolled_back = [], []
        for span, kept_before in zip(self.stages, (None, *self.kept), strict=False):
            kept_x = span.kept or span.end
            for points in self.curve:
                own = [point for point in points if span.start < point.x <= span.end]
                if not own:
                    continue
                leading = [point for point in own if point.x <= kept_x]
                if kept_before is not None and points[0].x <= span.start:
                    leading.insert(0, kept_before._replace(x=span.start))
                if leading:
                    led.append(tuple(leading))
                if own[-1].x > kept_x:
                    rolled_back.append(tuple(point for point in own if point.x >= kept_x))
        return tuple(led), tuple(rolled_back)


def read_traces(db: Database, runs: Sequence[RunRecord]) -> list[Trace]:
    paths = reads.paths(db, [run.id for run in runs])
    epochs = reads.epochs(db, {stage.key for path in paths.values() for stage in path})
    traces = []
    for run in runs:
        stages = tuple(paths[run.id])
        traces.append(Trace(run, stages, tuple(tuple(epochs[stage.key]) for stage in stages)))
    return traces


def spans(seeds: Sequence[Trace], axis: Axis) -> list[Span]:
    """Lay the stages that have begun end to end. `seeds` is one run, or finished runs that differ in their seed alone.

    Seeds stop a stage after different numbers of epochs. So that no mean mixes two stages, each seed's stage is
    stretched to the stage's mean length, and is read at as many places as the stage has epochs on average.
    """
    found, start = [], 0.0
    for place, stage in enumerate(seeds[0].stages):
        by_seed = [seed.epochs[place] for seed in seeds]
        if not all(by_seed):
            break
        ends = [list({record.epoch: getattr(record, axis) for record in records}.values()) for records in by_seed]
        epochs = tuple(start + fmean(xs) for xs in zip(*_aligned(ends, from_zero=True), strict=True))
        diverged = any(not _is_finite(record.train_loss) for records in by_seed for record in records)
        kept = seeds[0].kept_epoch(place) if len(seeds) == 1 else None
        found.append(Span(stage.label, start, epochs[-1], epochs, diverged, epochs[kept - 1] if kept else None))
        start = epochs[-1]
    return found


def curve(seeds: Sequence[Trace], measure: Measure, languages: Collection[str], stages: Sequence[Span]) -> Curve:
    """Take each epoch's mean over those of `languages` that it validated, and then the mean over the seeds."""
    segments: list[list[Point]] = []
    measured_before: object = None
    for place, span in enumerate(stages):
        by_seed = [_epoch_means(seed.epochs[place], measure, languages) for seed in seeds]
        validated = {record.language for record in seeds[0].epochs[place] if record.language in languages}
        measured = (seeds[0].stages[place].step.kind, None if measure == "train_loss" else validated)
        for x, ys in zip(span.epochs, zip(*_aligned(by_seed), strict=True), strict=True):
            point = _over_seeds(x, ys)
            if point is None:
                measured_before = None
                continue
            if measured != measured_before:
                segments.append([])
            segments[-1].append(point)
            measured_before = measured
    return tuple(tuple(points) for points in segments)


def kept_points(
    seeds: Sequence[Trace], measure: Measure, languages: Collection[str], stages: Sequence[Span]
) -> list[Point | None]:
    """Return what each stage's kept weights measured, or None where that did not cover all of `languages`."""
    found = []
    for place, span in enumerate(stages):
        ys = []
        for seed in seeds:
            kept = seed.kept_epoch(place)
            records = [record for record in seed.epochs[place] if record.epoch == kept]
            covers_all = measure == "train_loss" or {record.language for record in records} >= set(languages)
            ys.append(_mean(records, measure, languages) if covers_all else math.nan)
        found.append(_over_seeds(span.kept or span.end, ys))
    return found


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _over_seeds(x: float, ys: Sequence[float]) -> Point | None:
    if not all(math.isfinite(y) for y in ys):
        return None
    mean, deviation = mean_and_sd(ys)
    return Point(x, mean, deviation or 0.0)


def _epoch_means(records: Sequence[EpochRecord], measure: Measure, languages: Collection[str]) -> list[float]:
    return [_mean(list(own), measure, languages) for _, own in groupby(records, lambda record: record.epoch)]


def _mean(records: Sequence[EpochRecord], measure: Measure, languages: Collection[str]) -> float:
    """Return one epoch's mean over languages, or NaN. Every language's record repeats the epoch's training loss."""
    values = {record.language: getattr(record, measure) for record in records}
    wanted = [language for language in values if measure == "train_loss" or language in languages]
    if not all(_is_finite(values[language]) for language in wanted):
        return math.nan
    mean = trained_mean(values, wanted)
    return math.nan if mean is None else mean


def _aligned(series: list[list[float]], from_zero: bool = False) -> list[list[float]]:
    """Resample series of different lengths to their mean length, by linear interpolation.

    Before its first value, a series is taken to be level, or to rise from zero if `from_zero` is set.
    """
    count = round(fmean(len(values) for values in series))
    resampled = []
    for values in series:
        padded = [0.0 if from_zero else values[0], *values]
        own = []
        for step in range(1, count + 1):
            whole, part = divmod(step * len(values), count)
            value = padded[whole]
            if part:
                value += (padded[whole + 1] - value) * part / count
            own.append(value)
        resampled.append(own)
    return resampled

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from framing.engine.results.figures import curves
from framing.engine.results.figures.curves import Point
from framing.engine.store import reads
from framing.engine.store.records import EpochRecord
from tests.support import planted

ALL = ("en", "fr", "de")


def traces(db, epochs=3, **fields):
    plan = planted.make_plan(planted.invented_corpus(), **{"arms": ["ordered"], **fields})
    return curves.read_traces(db, reads.runs(db, planted.plant(db, plan, epochs=epochs)))


def curve(seeds, measure, languages, axis):
    return curves.curve(seeds, measure, languages, curves.spans(seeds, axis))


def with_f1(trace, *stages):
    """An epoch is ten examples, and has one F1, in en."""
    epochs = [tuple(EpochRecord(n, "en", 10 * n, n, 1.0, 1.0, f1) for n, f1 in enumerate(own, 1)) for own in stages]
    own = (
        replace(s, best_epoch=1 + f1s.index(max(f1s)) if f1s else None)
        for s, f1s in zip(trace.stages, stages, strict=False)
    )
    return replace(trace, stages=tuple(own), epochs=tuple(epochs))


def test_x_counts_on_through_the_stages(db):
    [trace] = traces(db)
    sizes = [stage.size for stage in trace.stages for _ in range(3)]
    for axis, steps in (("examples", sizes), ("epoch", [1] * 9), ("seconds", [2] * 9)):
        [points] = curve([trace], "val_f1", ["fr"], axis)
        assert [point.x for point in points] == list(np.cumsum(steps))
        assert [(s.label, s.end) for s in curves.spans([trace], axis)] == list(
            zip(ALL, np.cumsum(steps)[2::3], strict=True)
        )
    assert [point.y for point in points] == [e.val_f1 for own in trace.epochs for e in own if e.language == "fr"]


def test_mean_and_spread_over_seeds_are_those_of_each_seeds_mean_over_languages(db):
    seeds = traces(db, seeds=4)
    values = (
        np.array([[e.val_loss for own in seed.epochs for e in own] for seed in seeds]).reshape(4, 9, 3).mean(axis=2)
    )
    [points] = curve(seeds, "val_loss", ALL, "epoch")
    assert [point.y for point in points] == pytest.approx(values.mean(axis=0))
    assert [point.spread for point in points] == pytest.approx(values.std(axis=0, ddof=1))


def test_seeds_that_stop_at_different_epochs_never_mix_stages(db):
    [trace] = traces(db)
    seeds = [with_f1(trace, [0.1] * 2, [0.8] * 5), with_f1(trace, [0.3] * 6, [0.6] * 1)]
    [points] = curve(seeds, "val_f1", ["en"], "examples")
    assert [point.y for point in points] == pytest.approx([0.2] * 4 + [0.7] * 3)
    assert [point.x for point in points] == pytest.approx(range(10, 80, 10))
    assert [span.end for span in curves.spans(seeds, "examples")] == [40, 70]


def test_a_stretched_stage_is_interpolated(db):
    [trace] = traces(db)
    series = [[0.2, 0.6], [0.1, 0.2, 0.4, 0.3, 0.5, 0.9]]
    [points] = curve([with_f1(trace, own) for own in series], "val_f1", ["en"], "epoch")
    read = [np.interp(np.arange(1, 5) / 4, np.arange(1, len(own) + 1) / len(own), own) for own in series]
    assert [point.y for point in points] == pytest.approx(np.mean(read, axis=0))


def test_masked_language_model_loss_is_a_line_of_its_own_and_has_no_f1(db):
    [trace] = traces(db, settings={"mlm_epochs": 3})
    assert [len(points) for points in curve([trace], "train_loss", [], "epoch")] == [3, 9]
    assert [points[0].x for points in curve([trace], "val_f1", ALL, "epoch")] == [4]


def test_means_over_different_languages_are_not_joined(db):
    [trace] = traces(db, settings={"watch": "current"})
    assert [len(points) for points in curve([trace], "val_f1", ALL, "epoch")] == [3, 3, 3]
    assert [[point.x for point in points] for points in curve([trace], "val_f1", ["fr"], "epoch")] == [[4, 5, 6]]
    assert len(curve([trace], "train_loss", [], "epoch")) == 1


@pytest.mark.parametrize("loss", [None, math.inf])
def test_a_diverged_epoch_is_marked_and_gives_no_point(db, loss):
    trace = with_f1(traces(db)[0], [0.5, 0.6], [], [])
    trace = replace(trace, epochs=((trace.epochs[0][0], trace.epochs[0][1]._replace(train_loss=loss)), (), ()))
    assert [(span.end, span.diverged) for span in curves.spans([trace], "examples")] == [(20, True)]
    assert curve([trace], "train_loss", [], "examples") == ((Point(10, 1.0),),)


def course(seeds):
    stages = curves.spans(seeds, "epoch")
    kept = curves.kept_points(seeds, "val_f1", ["en"], stages)
    return curves.Course(curves.curve(seeds, "val_f1", ["en"], stages), tuple(kept), tuple(stages))


def test_a_stage_starts_from_the_kept_epoch_and_the_later_ones_branch_off(db):
    found = course([with_f1(traces(db)[0], [0.5, 0.8, 0.7], [0.75, 0.6])])
    led, rolled_back = ([[point[:2] for point in points] for points in part] for part in found.parted())
    assert led == [[(1, 0.5), (2, 0.8)], [(3, 0.8), (4, 0.75)]]
    assert rolled_back == [[(2, 0.8), (3, 0.7)], [(4, 0.75), (5, 0.6)]]
    assert found.now.y == 0.75


def test_over_seeds_the_kept_figure_is_the_mean_of_each_seeds_own(db):
    [trace] = traces(db)
    now = course([with_f1(trace, [0.9, 0.1, 0.1]), with_f1(trace, [0.1, 0.1, 0.7, 0.2])]).now
    assert (now.y, now.spread) == pytest.approx((0.8, np.std([0.9, 0.7], ddof=1)))


@pytest.mark.parametrize("weight", [0, 0.5, 0.95])
def test_smoothing_is_the_adjusted_exponential_mean(weight):
    ys = np.random.default_rng(0).random(30)
    [points] = curves.Course((tuple(Point(x, y) for x, y in enumerate(ys)),)).smoothed(weight).curve
    assert [point.y for point in points] == pytest.approx(list(pd.Series(ys).ewm(alpha=1 - weight).mean()))


def test_a_reading_is_a_measured_point_or_nothing():
    found = curves.Course(((Point(1, 0.1), Point(5, 0.5)), (Point(9, 0.9),)))
    assert [found.at(x) and found.at(x).y for x in (0, 2, 4, 7, 9)] == [None, 0.1, 0.5, None, 0.9]

import re
from statistics import fmean

import pytest

from framing.engine.services import storage
from framing.engine.services.tables import build_table
from framing.engine.store import contents, queue, reads
from framing.engine.store.records import CPU_FALLBACK
from framing.tui.messages import PlotsRequested, StudyLaunched
from tests.support import planted
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, type_in, until


def lines(pilot, plot="f1"):
    """Each line's points, kept or rolled back."""
    drawn = getattr(pilot.app.panes["live"].plots, plot).chart.lines
    return {
        line.label: [sorted({p.x: p for part in (*line.curve, *line.rolled_back) for p in part}.values())]
        for line in drawn
    }


def figures(pilot):
    """What stands beside each strip."""
    rows = (re.fullmatch(r"│(\w+) .*?((?: +[-−+(]?\d+\.\d\)?)+) *│", row) for row in screen_text(pilot.app).split("\n"))
    return {row[1]: [float(n.strip("()").replace("−", "-")) for n in row[2].split()] for row in rows if row}


def kept_scores(db, stage, epoch=None):
    records = reads.epochs(db, [stage.key])[stage.key]
    return {record.language: 100 * record.val_f1 for record in records if record.epoch == (epoch or stage.best_epoch)}


def shown(pilot):
    return pilot.app.panes["live"].plotted.run.id


async def test_a_working_engine_opens_live_where_curves_grow_and_its_death_shows(db):
    plan = sample_studies.half_finished(db)
    with sample_studies.engine_at_work(db, plan) as die:
        async with dashboard(db) as pilot:
            assert pilot.app.tab == "live"
            await until(pilot, " left")
            for words in ("epoch 3 training", "60%", "patience 1/3", "running", sample_studies.NOTICE):
                assert words in screen_text(pilot.app)
            assert list(figures(pilot)) == ["mean", "de", "en", "fr", "it", "pl", "ru"]
            await press(pilot, "o")
            assert list(lines(pilot))[-2:] == ["fr", "base"]
            assert len(lines(pilot)["en"][0]) == 10

            sample_studies.add_epochs(db, plan, 3, val_f1=0.987)
            await until(pilot, "98.7")
            assert len(lines(pilot)["en"][0]) == 11

            die()
            await until(pilot, "Interrupted")
            assert "running" not in screen_text(pilot.app)


async def test_stop_asks_and_resume_queues_again(db):
    with sample_studies.engine_at_work(db, sample_studies.half_finished(db)):
        async with dashboard(db) as pilot:
            await press(pilot, "s", "escape")
            assert reads.runs(db)[1].status == "running"
            await press(pilot, "s", "enter")
            await until(pilot, "stopped")
            await press(pilot, "r")
            assert reads.runs(db)[1].status == "queued"


async def test_a_study_is_resumed_with_other_operational_settings_only(db):
    with sample_studies.engine_at_work(db, sample_studies.half_finished(db)):
        async with dashboard(db) as pilot:
            await press(pilot, "s", "enter")
            await until(pilot, "stopped")
            await press(pilot, "S")
            await type_in(pilot, "batch_size=4")
            await until(pilot, "batch_size would change")
            await press(pilot, "S")
            await type_in(pilot, "device=cpu workers=2")
            run = reads.runs(db)[1]
            settings = contents.settings_of(db, run, contents.setup_of(db, run))
            assert (run.status, settings.device, settings.workers, settings.batch_size) == ("queued", "cpu", 2, 8)


async def test_a_diverged_stage_is_in_the_plot_and_its_cause_on_screen(db):
    sample_studies.add_epochs(db, sample_studies.half_finished(db), 3, train_loss=None, val_loss=None, val_f1=None)
    with db.writing():
        queue.halt(db, [2], "failed", "Stage [bold]fr[/] diverged\x1b[2J. Lower learning_rate.")
    async with dashboard(db, "live") as pilot:
        text = screen_text(pilot.app)
        assert text.count("diverged ×") == 2
        assert "Stage [bold]fr[/] diverged\\x1b[2J. Lower learning_rate." in text


async def test_every_worker_shows_its_phase_and_can_be_followed(db):
    plan = sample_studies.half_finished(db, orders=["de,en,fr,it,pl,ru", "ru,pl,it,de,fr,en"])
    first, second = sample_studies.stage_under_way(plan).key, plan.runs[2].path[0].key
    with sample_studies.engine_at_work(db, plan):
        other = sample_studies.worker(second, "2", phase="downloading tiny (MB)", epoch=0, done=1, total=4)
        sample_studies.beat(db, sample_studies.worker(first), other)
        async with dashboard(db) as pilot:
            assert "worker 2 cpu · ru · downloading tiny (MB)" in screen_text(pilot.app)
            seen = []
            for _ in range(2):
                await press(pilot, "w")
                seen.append(shown(pilot))
            assert seen == [2, 3]

            sample_studies.beat(db, sample_studies.worker(first, heartbeat=1, progressed=1))
            await until(pilot, "seems hung")


async def test_a_launch_is_followed_and_masked_language_model_loss_is_plotted(db):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "live") as pilot:
        study_id = planted.plant(db, sample_studies.make_plan(settings={"mlm_epochs": 4}), stages=1)
        pilot.app.post_message(StudyLaunched(study_id))
        await until(pilot, "training has no F1")
        assert len(lines(pilot, "loss")["train"][0]) == 4


@pytest.mark.parametrize(("epochs", "kept"), [(2, 2), (5, 3)])
async def test_the_figures_are_the_kept_epochs(db, epochs, kept):
    plan = sample_studies.half_finished(db)
    sample_studies.add_epochs(db, plan, epochs)
    [shuffled], (german, english, french, *_) = reads.paths(db, [1, 2]).values()
    now, baseline = kept_scores(db, french, kept), kept_scores(db, shuffled)
    own = {"de": kept_scores(db, german)["de"], "en": kept_scores(db, english)["en"]}
    assert shuffled.best_epoch < shuffled.epochs
    now["mean"], baseline["mean"] = fmean(now.values()), fmean(baseline.values())
    with sample_studies.engine_at_work(db, plan):
        async with dashboard(db, size=(80, 24)) as pilot:
            for name, score in now.items():
                change = [score - own[name]] if name in own else []
                expected = [score, *change, baseline[name], score - baseline[name]]
                assert figures(pilot)[name] == pytest.approx(expected, abs=0.0501)
            gap = now["mean"] - baseline["mean"]
            for words in (
                "Training fr, stage 3 of 6",
                f"Mean {abs(gap):.1f} {'above' if gap > 0 else 'below'} shuffled",
            ):
                assert words in screen_text(pilot.app)
            await press(pilot, "o")
            assert f"en     {now['en']:.1f}" in screen_text(pilot.app)


async def test_with_watch_current_an_old_figure_is_never_set_against_shuffled(db):
    planted.plant(db, sample_studies.make_plan(("en", "fr"), settings={"watch": "current"}))
    async with dashboard(db, "live", (80, 24)) as pilot:
        assert {name: len(own) for name, own in figures(pilot).items()} == {"mean": 1, "en": 2, "fr": 3}
        assert "watch=current" in screen_text(pilot.app)


async def test_a_deleted_study_leaves_nothing_behind(db):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "live") as pilot:
        await press(pilot, "t")
        storage.delete_study(db, 1)
        await until(pilot, "Nothing has been launched")
        assert "two orders" not in screen_text(pilot.app) and "model-written" not in screen_text(pilot.app)


async def test_the_study_view_ranks_the_orders_and_shows_a_searchs_rounds(db):
    plan = sample_studies.make_plan(("en", "fr", "de"), orders=["search"], seeds=3)
    planted.plant(db, plan, stages=lambda stage: stage.step.label != "de" or stage.parent is not None)
    async with dashboard(db, "live", (100, 30)) as pilot:
        await press(pilot, "A")
        for words in ("4 orders so far", "▶ round 1: 4/6", "round 2: 2", "confirming the winner: 6"):
            assert words in screen_text(pilot.app)
        orders = pilot.app.panes["live"].overview.shown.orders
        found = {row["order"]: row["validation"] for row in build_table(db, "search").rows if row["validation"]}
        assert {order.name: order.validation.value for order in orders} == pytest.approx(found)
        await press(pilot, "enter")
        assert ",".join(pilot.app.panes["live"].plotted.run.order) == max(found, key=found.get)


async def test_the_cursor_reads_out_the_stored_epoch(db):
    sample_studies.finished(db, seeds=1)
    stage = reads.paths(db, [2])[2][1]
    async with dashboard(db, "live", (80, 24)) as pilot:
        await press(pilot, *["right"] * 8)
        assert "fr, epoch 4, rolled back" in screen_text(pilot.app)
        assert figures(pilot)["de"][0] == pytest.approx(kept_scores(db, stage, 4)["de"], abs=0.0501)
        await press(pilot, "o", "left", "left")
        assert "fr, epoch 2" in screen_text(pilot.app)
        for record in (record for record in reads.epochs(db, [stage.key])[stage.key] if record.epoch == 2):
            assert f"{record.language}     {100 * record.val_f1:.1f}  {record.val_loss:.3f}" in screen_text(pilot.app)
        await pilot.click("#f1", offset=(7, 3))
        await until(pilot, "en, epoch 1")


async def test_ways_of_looking(db):
    sample_studies.finished(db)
    async with dashboard(db, "live") as pilot:
        await press(pilot, "o")
        plots, raw = pilot.app.panes["live"].plots, lines(pilot)
        end = plots.f1.chart.x_range[1]
        await press(pilot, "plus")
        assert plots.f1.chart.x_range == (end / 4, 3 * end / 4)
        await press(pilot, "right_square_bracket", "right_square_bracket")
        assert plots.loss.chart.x_range == pytest.approx((end / 2, end))
        await press(pilot, "x", "g")
        assert (plots.f1.chart.x_range, plots.loss.chart.log) == ((0, 24), True)

        await press(pilot, "space")
        assert "en" not in lines(pilot)
        await press(pilot, "down", "i")
        assert set(lines(pilot)) == {"fr", "base"}
        key = reads.paths(db, [1])[1][0].key
        in_french = [record.val_f1 for record in reads.epochs(db, [key])[key] if record.language == "fr"]
        assert [point.y for point in lines(pilot)["base"][0]] == in_french

        await press(pilot, "m")
        first, second = (point.y for point in raw["fr"][0][:2])
        assert lines(pilot)["fr"][0][1].y == pytest.approx((first / 2 + second) / 1.5)
        await press(pilot, "a", "b", "f")
        assert set(lines(pilot)) == {"fr"}
        assert lines(pilot)["fr"][0][0].spread > 0
        assert "mean ± SD of 3 seeds" in screen_text(pilot.app)
        assert (plots.f1.outer_size.width, plots.loss.display) == (120, False)


async def test_overlaid_runs_of_other_settings_are_flagged_and_have_a_table_and_settings(db):
    sample_studies.finished(db, seeds=1)
    sample_studies.finished(db, seeds=1, settings={"batch_size": 4})
    async with dashboard(db, "live") as pilot:
        pilot.app.post_message(PlotsRequested((2, 5)))
        await until(pilot, "differ in corpus or settings")
        assert set(lines(pilot)) == {"2", "5", "base"}
        await press(pilot, "t")
        assert "constant prediction" in screen_text(pilot.app)
        await press(pilot, "t")
        assert ["batch_size", "16", "4", "16"] in [
            line.strip("│").split() for line in screen_text(pilot.app).split("\n")
        ]


async def test_it_stays_in_view_that_the_cpu_stands_in_for_a_card(db):
    plan = sample_studies.half_finished(db)
    with sample_studies.engine_at_work(db, plan):
        async with dashboard(db) as pilot:
            assert "cannot use the GPU" not in screen_text(pilot.app)
            stage = sample_studies.stage_under_way(plan).key
            sample_studies.beat(db, sample_studies.worker(stage, device=f"cpu, {CPU_FALLBACK}"))
            await until(pilot, "cannot use the GPU")

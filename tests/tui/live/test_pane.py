import pytest

from framing.engine.store import contents, queue, reads
from framing.engine.store.records import CPU_FALLBACK
from framing.tui.messages import PlotsRequested, StudyLaunched
from tests.support import planted
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, type_in, until


def lines(pilot, plot="f1"):
    return {line.label: line.curve for line in getattr(pilot.app.panes["live"].plots, plot).chart.lines}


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
            assert set(lines(pilot)) == {*sample_studies.LANGUAGES, "base"}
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


async def test_the_cursor_reads_out_the_stored_epoch(db):
    sample_studies.finished(db, seeds=1)
    stage = reads.paths(db, [2])[2][1]
    async with dashboard(db, "live", (80, 24)) as pilot:
        await press(pilot, *["right"] * 7, "left")
        assert "fr, epoch 2" in screen_text(pilot.app)
        for record in (record for record in reads.epochs(db, [stage.key])[stage.key] if record.epoch == 2):
            assert f"{record.language}     {100 * record.val_f1:.1f}  {record.val_loss:.3f}" in screen_text(pilot.app)
        await pilot.click("#f1", offset=(7, 3))
        await until(pilot, "en, epoch 1")


async def test_ways_of_looking(db):
    sample_studies.finished(db)
    async with dashboard(db, "live") as pilot:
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

import re
from statistics import fmean

import pytest

from framing.engine.planning import rounds
from framing.engine.services import storage
from framing.engine.services.answer import study_answer
from framing.engine.services.live import LiveRequest, look
from framing.engine.services.tables import build_table
from framing.engine.store import contents, queue, reads
from framing.engine.workers import launcher
from framing.tui.messages import PlotsRequested, StudyLaunched
from tests.support import planted
from tests.tui import sample_studies
from tests.tui.driving import dashboard, press, screen_text, type_in, until


def plots(pilot):
    return pilot.app.panes["live"].plots


def lines(pilot, plot="scores"):
    """Return each named line's points, whether kept or rolled back."""
    found = {}
    for line in getattr(plots(pilot), plot).chart.lines:
        by_x = {point.x: point for part in (*line.curve, *line.rolled_back) for point in part}
        found[line.label] = sorted(by_x.values())
    found.pop("", None)
    return found


def figures(pilot):
    """Return the numbers that the table of languages shows in each row."""
    rows = re.findall(r"│ (\w+) [ ▶●▁-█]*((?: *[−+(]?\d+\.\d\)?)+) *│$", screen_text(pilot.app), re.MULTILINE)
    return {name: [float(n.strip("()").replace("−", "-")) for n in numbers.split()] for name, numbers in rows}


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
            for words in ("epoch 3 training", "60%", "patience 1/3", "1 of 2 runs done", sample_studies.NOTICE):
                assert words in screen_text(pilot.app)
            assert list(figures(pilot)) == ["mean", "de", "en", "fr", "it", "pl", "ru"]
            assert list(lines(pilot)) == ["shuffled", "mean", "fr"]
            assert list(lines(pilot, "loss")) == ["training", "validation"]
            assert len(lines(pilot)["fr"]) == 10

            sample_studies.add_epochs(db, plan, 3, val_f1=0.987)
            await until(pilot, "98.7")
            assert len(lines(pilot)["fr"]) == 11

            die()
            await until(pilot, "Interrupted")
            assert "▶" not in screen_text(pilot.app)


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
        assert len(lines(pilot, "loss")["training"]) == 4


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
                assert figures(pilot)[name] == pytest.approx([score, *change, baseline[name]], abs=0.0501)
            headline = screen_text(pilot.app).split("\n")[2]
            assert f"Training fr, stage 3 of 6, epoch 3 · mean {now['mean']:.1f} so far" in headline


async def test_a_run_is_set_against_shuffled_only_once_it_has_finished_and_then_the_answer_shows(db, monkeypatch):
    monkeypatch.setattr(launcher, "_start_engine", lambda *arguments: None)
    life = sample_studies.through_its_life(db, ("en", "fr", "de"))
    next(life)
    async with dashboard(db) as pilot:
        await until(pilot, "Preparing shuffled: running the frozen layers, 1,200 of 5,000")
        assert "1,200/5,000" in screen_text(pilot.app)
        next(life)
        await until(pilot, "Training de")
        assert "Δ" not in screen_text(pilot.app) and "shuffled" not in screen_text(pilot.app).split("\n")[2]
        await press(pilot, "plus")
        assert len(reads.runs(db)) == 2

        assert list(life) == ["finished"]
        await until(pilot, study_answer(db, 1).sentence)
        [shuffled], (*_, last) = reads.paths(db, [1, 2]).values()
        ours, theirs = fmean(kept_scores(db, last).values()), fmean(kept_scores(db, shuffled).values())
        assert f"validation mean is {ours:.1f}, against {theirs:.1f} for shuffled" in screen_text(pilot.app)
        assert figures(pilot)["mean"] == pytest.approx([ours, theirs, ours - theirs], abs=0.0501)

        await press(pilot, "plus", "plus")
        assert ({run.seed for run in reads.runs(db)}, reads.study(db).last_seed) == ({0, 1, 2, 3, 4}, 15)
        await until(pilot, "training 4 more seeds")


async def test_with_watch_current_an_old_figure_is_never_set_against_shuffled(db):
    planted.plant(db, sample_studies.make_plan(("en", "fr"), settings={"watch": "current"}))
    async with dashboard(db, "live", (80, 24)) as pilot:
        assert {name: len(own) for name, own in figures(pilot).items()} == {"en": 1, "fr": 2}
        assert "watch=current" in screen_text(pilot.app) and {"en", "fr"} <= lines(pilot).keys()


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
        assert {order.name.removeprefix("ordered "): order.validation for order in orders} == pytest.approx(found)
        await press(pilot, "enter")
        assert ",".join(pilot.app.panes["live"].plotted.run.order) == max(found, key=found.get)


async def test_the_cursor_reads_out_the_stored_epoch(db):
    sample_studies.finished(db, seeds=1)
    stage = reads.paths(db, [2])[2][1]
    async with dashboard(db, "live", (80, 24)) as pilot:
        await press(pilot, *["right"] * 8)
        assert "fr, epoch 4, rolled back" in screen_text(pilot.app)
        assert figures(pilot)["de"][0] == pytest.approx(kept_scores(db, stage, 4)["de"], abs=0.0501)
        await press(pilot, "left", "left")
        assert "fr, epoch 2" in screen_text(pilot.app)
        [record] = [record for record in reads.epochs(db, [stage.key])[stage.key] if record[:2] == (2, "fr")]
        assert f"training {record.train_loss:.3f} · validation {record.val_loss:.3f}" in screen_text(pilot.app)
        await pilot.click("#scores", offset=(7, 3))
        await until(pilot, "en, epoch 1")


async def test_choosing_the_lines(db):
    sample_studies.finished(db, seeds=1)
    async with dashboard(db, "live") as pilot:
        assert list(lines(pilot)) == ["shuffled", "mean", "ru"]
        await press(pilot, "up", "space", "up")
        assert list(lines(pilot)) == ["shuffled", "mean", "it", "pl"]
        await press(pilot, "o", "b")
        assert set(lines(pilot)) == {*sample_studies.LANGUAGES, "mean"}

        await press(pilot, "L")
        strips = [plot.chart for plot in plots(pilot).strips.plots if plot.display]
        assert "it" in [chart.lines[-1].label for chart in strips] and not plots(pilot).scores.display
        every = [point.y for row in plots(pilot).picture.rows for part in row.course.curve for point in part]
        assert {chart.y_includes for chart in strips} == {(min(every), max(every))}
        await press(pilot, "L", "0")
        assert list(lines(pilot)) == ["mean", "ru"]


async def test_ways_of_looking(db):
    sample_studies.finished(db, orders=["en,fr,de,it,pl,ru"])
    async with dashboard(db, "live") as pilot:
        scores, loss, raw = plots(pilot).scores, plots(pilot).loss, lines(pilot)
        end = scores.chart.x_range[1]
        await press(pilot, "z")
        assert scores.chart.x_range == (end / 4, 3 * end / 4)
        await press(pilot, "right_square_bracket", "right_square_bracket")
        assert loss.chart.x_range == pytest.approx((end / 2, end))
        await press(pilot, "x", "g", "m")
        assert (scores.chart.x_range, loss.chart.log) == ((0, 24), True)
        assert lines(pilot)["ru"][1].y == pytest.approx((raw["ru"][0].y / 2 + raw["ru"][1].y) / 1.5)
        await press(pilot, "a", "f")
        assert lines(pilot)["ru"][0].spread > 0 and "mean ± SD of 3 seeds" in screen_text(pilot.app)
        assert (scores.outer_size.width, loss.display) == (120, False)


async def test_overlaid_runs_have_their_studies_names_and_a_table_and_settings(db):
    for fields in ({"name": "mine"}, {"name": "[b]small", "settings": {"batch_size": 4}}):
        sample_studies.finished(db, seeds=1, orders=["en,fr"], **fields)
    async with dashboard(db, "live") as pilot:
        pilot.app.post_message(PlotsRequested((2, 4)))
        await until(pilot, "differ in corpus or settings")
        assert set(lines(pilot)) == set("ABC")
        for entry in ("A mine: ordered en,fr", "B [b]small: ordered en,fr", "C mine: shuffled"):
            assert entry in screen_text(pilot.app)
        await press(pilot, "down", "down")
        key = reads.paths(db, [1])[1][0].key
        in_french = [record.val_f1 for record in reads.epochs(db, [key])[key] if record.language == "fr"]
        assert [point.y for point in lines(pilot)["C"]] == in_french
        await press(pilot, "t")
        assert "constant prediction" in screen_text(pilot.app)
        await press(pilot, "t")
        rows = [line.strip("│").split() for line in screen_text(pilot.app).split("\n")]
        assert ["batch_size", "16", "4", "16"] in rows


async def test_it_stays_in_view_that_the_cpu_stands_in_for_a_card(db):
    plan = sample_studies.half_finished(db)
    with sample_studies.engine_at_work(db, plan):
        async with dashboard(db) as pilot:
            assert "cannot use the GPU" not in screen_text(pilot.app)
            stage = sample_studies.stage_under_way(plan).key
            sample_studies.beat(db, sample_studies.worker(stage, cpu_fallback=True))
            await until(pilot, "cannot use the GPU")


async def test_a_study_of_another_columns_values_that_mixes_and_returns(db):
    values = ("law, civil", "mean", "法律")
    corpus = planted.invented_corpus(values, (), order_column="domain")
    order = '"law, civil"+mean,法律,mean'
    planted.plant(db, planted.make_plan(corpus, orders=[order], settings={"order_column": "domain"}))
    first, _, last = (kept_scores(db, stage) for stage in reads.paths(db, [2])[2])
    async with dashboard(db, "live") as pilot:
        rows = plots(pilot).picture.rows
        assert [row.label for row in rows] == ["mean", *values] and "By domain" in screen_text(pilot.app)
        assert 100 * rows[0].course.now.y == pytest.approx(fmean(last.values()))
        assert 100 * rows[1].since_own == pytest.approx(last["law, civil"] - first["law, civil"])
        assert (100 * rows[2].course.now.y, rows[2].since_own) == (pytest.approx(last["mean"]), None)
        await press(pilot, "3")
        assert "law, civil" in screen_text(pilot.app) and "Too few seeds" in screen_text(pilot.app)


async def test_a_longer_baseline_does_not_squeeze_the_run_and_shows_its_final_score_as_a_level(db):
    plan = sample_studies.make_plan(("en", "fr"))
    planted.plant(db, plan, stages=1, epochs=12)
    planted.plant_results(db, plan)
    [shuffled], ordered = reads.paths(db, [1, 2]).values()
    async with dashboard(db, "live") as pilot:
        end = sum(stage.examples for stage in ordered)
        assert plots(pilot).scores.chart.x_range == (0, end) and end < shuffled.examples
        final = pytest.approx(fmean(kept_scores(db, shuffled).values()) / 100)
        assert [point[:2] for point in lines(pilot)["shuffled"]] == [(0, final), (end, final)]


def test_a_study_that_was_just_extended_is_followed_at_its_first_new_run(db):
    with sample_studies.engine_at_work(db, stage="none"):
        sample_studies.finished(db, seeds=1)
        with db.writing():
            rounds.add_seeds(db, 1, 1)
        assert look(db, LiveRequest(study=1), None).plotted.run.seed == 1

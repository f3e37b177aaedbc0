import numpy as np
import pytest

from framing.data.errors import InputError
from framing.engine.results import queries
from framing.engine.services import cloning, fusion, history, run_details
from framing.engine.services.draft import Draft
from framing.engine.services.history import Entry, RunFacts
from framing.engine.services.history_filter import Query, outline
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.study.arms import ARMS
from tests.support import planted

CORPUS = planted.invented_corpus()


def plant(db, stages=None, **fields):
    return planted.plant(db, planted.make_plan(CORPUS, **fields), stages=stages)


@pytest.fixture
def two(db):
    """Runs 1 to 4 are done. Of study 2, run 5 is done and run 6 was interrupted."""
    plant(db, name="Größe", orders=["en,fr,de"], seeds=2)
    plant(db, stages=2, name="second", orders=["de,fr,en"], settings={"model": "other/Encoder", "batch_size": 4})
    return db


def listed(db, *arguments):
    return [run for entry in outline(db, Query(*arguments)) for run in entry.runs]


def recorded_f1(db, run_ids):
    return {row["id"]: row["validation_f1"] for row in run_details.runs_table(db, list(run_ids)).rows}


def test_only_the_newest_study_starts_unfolded_and_seeds_are_folded(two):
    assert outline(two, Query()) == [Entry(2), Entry(2, (5,)), Entry(2, (6,)), Entry(1)]
    flipped = {Entry(1).key, Entry(2).key, Entry(1, (2, 4)).key}
    seeds = Entry(1, (2,), True), Entry(1, (4,), True)
    assert outline(two, Query(), flipped) == [Entry(2), Entry(1), Entry(1, (1, 3)), Entry(1, (2, 4)), *seeds]
    assert outline(two, Query("ordered"), {Entry(1).key}) == [Entry(2), Entry(2, (6,)), Entry(1)]


def test_lines_have_the_tables_figures_and_the_settings_that_differ(db):
    plant(db, seeds=3, sweep={"learning_rate": [1e-5, 3e-5]})
    lines, known = outline(db, Query())[1:], RunFacts(db)
    rows = {(row["runs"], row["measure"]): row for row in build_table(db, "compare").rows}
    for line, standing in known.standings(lines).items():
        runs = ",".join(map(str, line.runs))
        for mean, measure in ((standing.test, "score"), (standing.difference, "difference")):
            row = rows.get((runs, measure))
            assert mean == (row and pytest.approx((row["mean"], row["mean_sd"], 3)))
    [(name, values)] = known.differing_settings(lines).items()
    assert (name, sorted(values.values())) == ("learning_rate", ["1e-05", "1e-05", "3e-05", "3e-05"])
    for field in ("validation", "test"):
        ranked = sorted(lines, key=lambda line: -getattr(known.standings([line])[line], field).value)
        assert outline(db, Query(sort=field))[1:] == ranked
        cut = 100 * getattr(known.standings(ranked)[ranked[1]], field).value - 1e-6
        assert outline(db, Query(f"{field}>{cut}", field))[1:] == ranked[:2]


@pytest.mark.parametrize(("text", "cause"), [("learnin_rate>1", "learning_rate"), ("test>high", "needs a number")])
def test_a_comparison_that_cannot_be_made_says_why(two, text, cause):
    with pytest.raises(InputError, match=cause):
        listed(two, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GRÖSSE", [1, 3, 2, 4]),
        ("batch_size<16", [5, 6]),
        ("batch_size >= 1.6e1 arm:ordered", [2, 4]),
        ("model=encoder", [5, 6]),
        ("seed!=0", [3, 4]),
        ("ordered batch_size>", [6, 2, 4]),
        ("arm:shuffled", [5, 1, 3]),
        ("order:de,fr", [6]),
        ("interrupted", [6]),
        ("status:queued", []),
        ("model:encoder ordered", [6]),
        ("tag:best", [2]),
        ("name:best", []),
        ("100%", [3]),
        ("%", [3]),
        ("_", []),
        ("!", []),
        pytest.param("x" * 60_000, [], id="long"),
        ("'; DROP TABLE runs; --", []),
    ],
)
def test_filter(two, text, expected):
    history.retag(two, [2], "Best")
    history.set_notes(two, 3, "sure, 100%")
    assert listed(two, text) == expected


def test_the_score_is_the_best_epochs_mean_and_sorts_with_the_unscored_last(two):
    scores = recorded_f1(two, range(1, 7))
    last = reads.paths(two, [2])[2][-1]
    epochs = reads.epochs(two, [last.key])[last.key]
    assert scores[2] == pytest.approx(np.mean([e.val_f1 for e in epochs if e.epoch == last.best_epoch]))
    assert scores[6] is None
    for reverse in (False, True):
        found = listed(two, "", "validation", reverse)
        assert found.index(5) < found.index(6)


def test_a_run_whose_last_stage_validated_one_language_has_no_score(db):
    plant(db, settings={"watch": "current"})
    assert [score is None for score in recorded_f1(db, [1, 2]).values()] == [False, True]


def test_a_page_passes_over_what_has_been_deleted(two):
    lines = history.page(two, [Entry(2), Entry(2, (6,)), Entry(9), Entry(9, (99,))])
    assert list(lines) == [Entry(2), Entry(2, (6,))]
    assert lines[Entry(2)].counts == {"done": 1, "interrupted": 1}


def test_renaming_and_tagging(two):
    history.rename(two, Entry(1), " a\nstudy ")
    history.rename(two, Entry(1, (2,)), "a run")
    with pytest.raises(InputError, match="empty"):
        history.rename(two, Entry(1, (2,)), " ")
    history.retag(two, [1], "own, old")
    history.retag(two, [2], "old")
    history.retag(two, [1, 2], "new,,new")
    first, second = reads.runs_by_id(two, [1, 2])
    assert (reads.study(two, 1).name, second.name) == ("a study", "a run")
    assert (first.tags, second.tags) == (("own", "new"), ("new",))


def test_the_diff_holds_what_differs_and_nothing_else(two):
    rows = run_details.settings_table(two, [1, 5], differences_only=True).rows
    assert [row["setting"] for row in rows] == ["model", "batch_size", "model revision"]
    assert rows[1] == {"setting": "batch_size", "run_1": "16", "run_5": "4"}
    assert {"setting": "torch used", "run_1": "2.13.0"} in run_details.settings_table(two, [1]).rows


def test_the_baseline_has_the_same_recipe_seed_and_languages(two):
    plant(two, arms=["ordered"], orders=["fr,en,de", "fr,en"], seeds=3)
    found = {(run.order, run.seed): queries.baseline_of(two, run) for run in reads.runs(two, 3)}
    assert {key: run.id for key, run in found.items() if run} == {
        (("fr", "en", "de"), 0): 1,
        (("fr", "en", "de"), 1): 3,
    }
    assert queries.baseline_of(two, reads.runs_by_id(two, [6])[0]).id == 5


def test_seeds_are_of_one_arm_and_order(two):
    assert [[seed.id for seed in queries.finished_seeds(two, run)] for run in reads.runs(two)[:2]] == [[1, 3], [2, 4]]
    assert queries.finished_seeds(two, reads.runs(two)[-1]) == []


def test_a_masked_language_model_stage_of_other_languages_is_no_baseline(db):
    plant(db, orders=["en,fr", "en,de"], arms="shuffled", settings={"mlm_epochs": 1})
    plant(db, orders=["fr,en"], arms="ordered", settings={"mlm_epochs": 1})
    [ordered] = reads.runs(db, 2)
    assert queries.baseline_of(db, ordered) is None
    plant(db, orders=["fr,en"], arms="shuffled", settings={"mlm_epochs": 1})
    assert queries.baseline_of(db, ordered).study == 3


@pytest.mark.parametrize("settings", [{"batch_size": 4}, {"mlm_epochs": 1, "model": "some/model"}], ids=str)
def test_a_clone_of_any_run_trains_the_same_stages(settings, db):
    systems = [{"name": "plain"}, {"name": "replayed", "settings": {"replay": 0.5}}]
    plant(db, orders=["de,en,fr", "fr,de"], arms=list(ARMS), systems=systems, settings=settings)
    for run in reads.runs(db):
        draft = Draft(cloning.as_study(db, run.study, run.id))
        draft.trainable = CORPUS.training_languages
        clone = planted.make_plan(CORPUS, **draft.study().model_dump())
        paths = {(planned.arm, *(stage.key for stage in planned.path)) for planned in clone.runs}
        assert (run.arm, *(stage.key for stage in reads.paths(db, [run.id])[run.id])) in paths, run.name
    assert [system.name for system in cloning.as_study(db, 1, None).systems] == ["plain", "replayed"]


@pytest.fixture
def cities(db):
    """Run 1 is shuffled. The order of run 2 mixes and revisits, and runs 3 and 4 start with level 10 and level 2."""
    corpus = planted.invented_corpus(("Paris, TX", "C++", "mean", "level 2", "level 10"), zero_shot=())
    orders = [
        '"Paris, TX"+mean,"C++",level 2+level 10,mean',
        'level 10,level 2,mean,"C++","Paris, TX"',
        'level 2,level 10,mean,"C++","Paris, TX"',
    ]
    planted.plant(db, planted.make_plan(corpus, orders=orders))
    return db


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('order:"mean+paris, tx"', [2]),
        ('"10,level 2"', [3]),
        ("order:c++,level", [2]),
        ('order="level 2,level 10,mean,C++,Paris, TX"', [4]),
        ('order:"level 2,lev', [4]),
        ('"test > 1"', []),
    ],
)
def test_the_filter_finds_values_with_spaces_commas_and_plus_signs(cities, text, expected):
    assert listed(cities, text) == expected


def test_any_columns_values_are_averaged_and_sort_naturally(cities):
    assert listed(cities, "arm:ordered", "order") == [4, 3, 2]
    last = reads.paths(cities, [2])[2][-1]
    kept = [epoch.val_f1 for epoch in reads.epochs(cities, [last.key])[last.key] if epoch.epoch == last.best_epoch]
    assert len(kept) == 5 and recorded_f1(cities, [2])[2] == pytest.approx(np.mean(kept))
    standings = RunFacts(cities).standings([Entry(1, (1,)), Entry(1, (2,))])
    shuffled, mixed = standings.values()
    assert mixed.difference.value == pytest.approx(mixed.test.value - shuffled.test.value)


def test_seeds_that_are_added_join_their_line_and_a_repeated_fusion_has_its_own(db):
    plant(db, seeds=2)
    facts = RunFacts(db)
    assert [line.runs for line in outline(db, Query(), facts=facts)] == [(), (1, 3), (2, 4)]
    for members in ([1, 2], [3, 4], [1, 2]):
        fusion.fuse(db, members, f"fusion {len(reads.runs(db))}")
    assert [line.runs for line in outline(db, Query(), facts=facts)][3:] == [(5, 6), (7,)]

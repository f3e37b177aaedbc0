"""What holds whatever the table."""

import re

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score, multilabel_confusion_matrix

from framing.data.notes import Note
from framing.data.wording import points, signed_points
from framing.engine.metrics import METRICS, MetricSpec
from framing.engine.results.tables.layout import OWN_FIELDS
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.tables import build_table
from framing.engine.store import contents
from framing.engine.store.database import Database
from tests.engine.results.reference import any_table, marks, row, rows, says
from tests.support.planted import invented_corpus, make_plan, plant, plausible

ARMS = ["shuffled", "ordered", "shuffled-then-target", "single"]
SUMMARIES = [name for name in TABLES if name not in ("predictions", "epochs")]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """In study 1, one run predicts a constant."""

    def supplied(block):
        constant = block.setup.seed == 1 and [stage.step.label for stage in block.path] == ["en", "fr", "de"]
        return np.ones(block.gold.shape) if constant else plausible(block)

    db, corpus = Database(tmp_path_factory.mktemp("tables") / "runs.db"), invented_corpus(train=7, test=6)
    plant(db, make_plan(corpus, arms=ARMS, orders=["en,fr,de", "de,fr,en"], seeds=3), probabilities=supplied)
    plant(db, make_plan(corpus, orders=["en,fr,de", "de,fr,en"], first_seed=3))
    return db


@pytest.mark.parametrize("name", TABLES)
def test_a_flag_acts_or_a_warning_says_that_it_does_not(planted, name):
    usual = any_table(planted, name, 1)
    assert usual.warnings == [] and says(usual, "collapsed to a constant")
    for flag, value in {"baseline": 2, "metric": "accuracy", "effect": [7], "a": "order=en,fr,de"}.items():
        table = any_table(planted, name, 1, **{flag: value})
        warned = any("has no effect on the table" in warning for warning in table.warnings)
        assert warned == (table.rows == usual.rows) or not usual.rows, flag


def test_several_studies_are_all_selected(planted):
    assert row(build_table(planted, "verdict", [1, 2]), contrast="ordered-shuffled")["seeds"] == 4


@pytest.mark.parametrize("content", ["deleted", "overwritten", "altered"])
def test_the_score_cache_fills_itself_and_its_loss_changes_nothing(planted, content, monkeypatch):
    expected, cache = [any_table(planted, name, 1) for name in SUMMARIES], planted.folder.scores
    if content == "altered":
        cache.write_bytes(cache.read_bytes().replace(b"\xe0\x3f", b"\xd0\x3f"))
    elif content == "overwritten":
        cache.write_bytes(b"not a database" * 100)
    else:
        cache.unlink()
    assert [any_table(planted, name, 1) for name in SUMMARIES] == expected
    monkeypatch.delattr(contents, "probabilities")
    assert [any_table(planted, name, 1) for name in SUMMARIES] == expected


def test_a_metric_that_is_added_later_shifts_no_cached_score(planted, monkeypatch):
    def recall(tally, absent):
        return tally.true_positives.sum(axis=-1) / (tally.true_positives + tally.false_negatives).sum(axis=-1)

    before = build_table(planted, "scores", 1).rows
    tested = rows(build_table(planted, "predictions", run_ids=[1]), split="test", language="fr")
    gold, predicted = (marks(tested, field, invented_corpus().labels) for field in ("gold", "predicted"))
    monkeypatch.setitem(METRICS, "recall", MetricSpec("recall", "recall", recall))
    monkeypatch.delattr(contents, "probabilities")
    after = build_table(planted, "scores", 1)
    assert [{key: value for key, value in found.items() if key != "recall"} for found in after.rows] == before
    expected = (gold & predicted).sum() / gold.sum()
    assert row(after, run=1, split="test", language="fr")["recall"] == pytest.approx(expected)


@pytest.mark.parametrize("name", SUMMARIES)
def test_notes_are_typed_and_those_for_a_caption_name_no_command(planted, name):
    table = any_table(planted, name, 1, metric="accuracy")
    assert all(isinstance(note, Note) for note in (*table.notes, *table.warnings))
    for note in table.notes_of("finding", "caveat", "legend"):
        assert not re.search(r"framing-tui|--\w|[Tt]he table \w+ (has|lists)|[Rr]uns? \d|[Ss]tudy \d", note.text)
    languages = {key for column in table.columns if column.language for key in (column.key, column.spread)}
    if languages:
        assert {field.removesuffix("_sd") for field in table.fields if field not in languages} <= OWN_FIELDS


def test_sections_are_named_as_the_user_named_the_studies(db):
    for name, patience in (("patient", 5), ("hasty", 1)):
        plant(db, make_plan(invented_corpus(train=7, test=3), name=name, settings={"patience": patience}))
    table = build_table(db, "verdict", [1, 2])
    assert {found["setup"] for found in table.rows} == {"patient", "hasty"}
    assert table.subject == "study 1 (patient), study 2 (hasty)"
    assert row(build_table(db, "compare", [1, 2]), name="shuffled (hasty)")["runs"] == "3"


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_confusion_and_f1_by_label_and_language_equal_scikit_learns(db, task):
    corpus = invented_corpus(task=task, test=30)
    plant(db, make_plan(corpus, arms=["shuffled"], seeds=2))
    listed = [r for r in rows(build_table(db, "predictions"), split="test") if r["language"] != "es"]
    gold, predicted = (marks(listed, field, corpus.labels) for field in ("gold", "predicted"))
    if task == "single-label":
        keys, expected = [f"as_{name}" for name in corpus.labels], confusion_matrix(gold.argmax(1), predicted.argmax(1))
    else:
        keys = ["true_negatives", "false_positives", "false_negatives", "true_positives"]
        expected = multilabel_confusion_matrix(gold, predicted).reshape(-1, 4)
    assert [[found[key] for key in keys] for found in build_table(db, "confusion").rows] == expected.tolist()
    own = [np.array([(r["seed"], r["language"]) == (seed, "fr") for r in listed]) for seed in range(2)]
    by_label = np.mean([f1_score(gold[part], predicted[part], average=None) for part in own], axis=0)
    assert [row(build_table(db, "labels"), label=label)["fr"] for label in corpus.labels] == pytest.approx(by_label)


def test_forgetting_keeps_its_mean_over_many_orders(db):
    corpus, orders = invented_corpus(("en", "fr", "de", "it"), train=7, test=4), ["random:13"]
    plant(db, make_plan(corpus, orders=orders, arms=["ordered"]))
    each = [row(build_table(db, "forgetting", run_ids=[run]), name="forgetting")["mean"] for run in range(1, 14)]
    mean = row(build_table(db, "forgetting"), name="forgetting", order="mean of 13")["mean"]
    assert mean == pytest.approx(np.mean(each))


def test_one_figure_is_rounded_one_way_however_it_was_summed():
    near = [0.01625, np.nextafter(0.01625, 0), np.nextafter(0.01625, 1), 0.76625 - 0.75]
    assert len({points(value, 2) for value in near} | {signed_points(-value, 2)[1:] for value in near}) == 1

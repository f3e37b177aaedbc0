import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef, precision_recall_fscore_support

from framing.data.errors import InputError
from framing.engine.results.loader import threshold_of
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.export import FORMATS, render
from framing.engine.services.mistakes import Filter, mistakes
from framing.engine.services.tables import build_table
from framing.engine.store import reads, recording
from framing.engine.study.arms import ARMS
from tests.engine.results.reference import any_table, best_f1, marks, plain_f1, probabilities, row, rows, says
from tests.support.planted import epoch_records, invented_corpus, make_plan, plant, plausible

MANY_LABELS = tuple("abcdefghij")


@pytest.mark.parametrize(("task", "official"), [("multi-label", False), ("multi-label", True), ("single-label", True)])
def test_scores_are_scikit_learns_on_the_listed_predictions(db, task, official):
    corpus = invented_corpus(("en", "fr"), task=task, labels=MANY_LABELS, train=10, test=4, official_labels=official)
    plant(db, make_plan(corpus, arms=["ordered"]), probabilities=lambda block: plausible(block) ** 4)
    listed, scores = build_table(db, "predictions"), build_table(db, "scores")
    assert {(r["split"], r["language"]) for r in scores.rows} == {
        *((split, language) for split in ("train", "validation", "test") for language in ("en", "fr", "all")),
        ("test", "es"),
    }
    for score in scores.rows:
        part = [r for r in rows(listed, split=score["split"]) if score["language"] in ("all", r["language"])]
        gold, predicted = (
            marks(part, field, MANY_LABELS) if task == "multi-label" else [r[field] for r in part]
            for field in ("gold", "predicted")
        )
        absent = int(official and task == "multi-label")
        assert score["documents"] == len(part)
        assert score["accuracy"] == pytest.approx(accuracy_score(gold, predicted))
        assert score["micro_f1"] == pytest.approx(f1_score(gold, predicted, average="micro"))
        assert score["macro_f1"] == pytest.approx(f1_score(gold, predicted, average="macro", zero_division=absent))
        assert score["mcc"] == pytest.approx(matthews_corrcoef(np.ravel(gold), np.ravel(predicted)))


def test_predictions_keep_each_document_with_its_own_labels_and_probabilities(db):
    corpus = invented_corpus()
    plant(db, make_plan(corpus), probabilities=lambda block: 0.1 + 0.8 * block.gold)
    labels = {(d.language, d.id): ",".join(d.labels) for d in corpus.documents}
    listed = rows(build_table(db, "predictions"), run=2)
    assert {(r["language"], r["id"]): r["gold"] for r in listed} == labels
    assert all(r["predicted"] == r["gold"] for r in listed)


@pytest.mark.parametrize("split", ["train", "validation"])
def test_the_threshold_is_best_on_the_runs_own_languages_and_split(db, split):
    corpus = invented_corpus()
    shift = {"en": 1, "fr": 0.5, "de": 0.1, "es": 1}
    plan = make_plan(corpus, arms=["single", "ordered"], orders=["en,fr"], settings={"threshold_on": split})
    plant(db, plan, probabilities=lambda b: plausible(b) * shift[b.language] * (1 if b.role == split else 0.3))
    listed = build_table(db, "predictions")
    for run in reads.runs(db):
        own = [r for r in rows(listed, run=run.id, split=split) if r["language"] in run.languages]
        gold, scores = marks(own, "gold", corpus.labels), probabilities(own, corpus.labels)
        assert plain_f1(gold, scores >= threshold_of(db, run)) == pytest.approx(best_f1(gold, scores))
        assert (marks(own, "predicted", corpus.labels) == (scores >= threshold_of(db, run))).all()


def test_test_labels_change_no_prediction_and_one_that_only_they_have_is_never_predicted(db):
    corpus = invented_corpus()
    relabelled = tuple(d._replace(labels=("a-new",)) if d.split == "test" else d for d in corpus.documents)
    plant(db, make_plan(corpus), probabilities=lambda block: 0 * block.gold)
    plant(db, make_plan(replace(corpus, labels=("a-new", *corpus.labels), documents=relabelled)))
    before, after = (build_table(db, "predictions", study).rows for study in (1, 2))
    assert threshold_of(db, reads.runs(db, 2)[0]) == 0
    assert [r["predicted"] for r in after] == [r["predicted"] for r in before]
    assert {r["p_a-new"] for r in after} == {0}


def test_the_training_split_is_absent_where_it_is_not_scored(db):
    plant(db, make_plan(invented_corpus(), settings={"score_training": False}))
    assert {r["split"] for r in build_table(db, "scores").rows} == {"validation", "test"}
    assert row(build_table(db, "compare"), arm="constant")["mean"] > 0
    with pytest.raises(InputError, match="Choose from validation, test"):
        mistakes(db, [1], "train")


def test_epochs_count_examples_along_the_run_and_show_a_stage_in_training(db):
    plan = make_plan(invented_corpus(), arms=["ordered"], settings={"mlm_epochs": 1})
    plant(db, plan, stages=2, epochs=2)
    [run] = plan.runs
    with db.writing():
        recording.add_epochs(db, run.path[2].key, epoch_records(run.path[2], run.setup, 1), replace_all=True)
    english = rows(build_table(db, "epochs"), language="en")
    assert [(r["stage"], r["trains_on"], r["epoch"], r["examples"]) for r in english] == [
        (1, "mlm", 1, 42),
        (1, "mlm", 2, 84),
        (2, "en", 1, 98),
        (2, "en", 2, 112),
        (3, "fr", 1, 126),
    ]
    assert threshold_of(db, reads.runs(db)[0]) is None


def test_results_stand_while_a_finished_run_is_queued_again(db):
    plant(db, make_plan(invented_corpus()))
    before = build_table(db, "compare")
    db.execute("UPDATE runs SET status = 'stopped'")
    assert build_table(db, "compare") == before


def test_mistakes_are_the_wrong_predictions_with_their_texts(db):
    plant(db, make_plan(invented_corpus()))
    wrong = [r for r in rows(build_table(db, "predictions"), run=2, split="test") if r["gold"] != r["predicted"]]
    assert wrong
    assert [r["text"] for r in mistakes(db, [2]).whole.rows] == [f"Text {r['id']} in {r['language']}." for r in wrong]


def test_labels_table_is_scikit_learns_on_the_trained_languages(db):
    corpus = invented_corpus()
    plant(db, make_plan(corpus, arms=["shuffled"]))
    part = [r for r in rows(build_table(db, "predictions"), split="test") if r["language"] != "es"]
    expected = precision_recall_fscore_support(*(marks(part, f, corpus.labels) for f in ("gold", "predicted")))
    table = build_table(db, "labels")
    assert np.allclose([[r[key] for r in table.rows] for key in ("precision", "recall", "f1", "support")], expected)


def test_provenance_holds_what_repeats_a_run(db):
    corpus = invented_corpus()
    plan = make_plan(corpus, arms=["ordered"], settings={"batch_size": 4, "threads": 3})
    plant(db, plan, result=lambda path: {"environment": {"device": "cpu" if len(path) < 3 else "gpu", "torch": "2.13"}})
    db.execute("UPDATE stages SET rebuilds = 1 WHERE label = 'fr'")
    table = build_table(db, "provenance")
    [found] = table.rows
    assert (found["fingerprint"], found["revision"]) == (corpus.fingerprint, plan.runs[0].setup.revision)
    assert (found["device"], found["environment"], found["rebuilds"]) == ("cpu / gpu", "torch 2.13", 1)
    assert found["threshold"] == threshold_of(db, reads.runs(db)[0])
    assert json.loads(found["settings"]) == plan.runs[0].setup.settings.model_dump(mode="json")
    assert says(table, "batch_size=4")


@pytest.mark.parametrize("stages", [0, 1, 6, None])
def test_every_table_shows_what_a_study_has_so_far(db, stages):
    corpus = invented_corpus(("en", "fr"), train=7, test=3, notice="Made up.")
    plant(db, make_plan(corpus, arms=list(ARMS), orders=["all"], seeds=2), stages=stages)
    for name in TABLES.keys() - {"versus"}:
        table = build_table(db, name)
        assert says(table, "Made up.")
        assert table.rows or stages is not None or name in ("power", "rules", "search", "sweep")
        assert name == "epochs" or says(table, "Without results so far") == (stages is not None)
        assert all(render(table, format) for format in FORMATS)


def test_every_table_copes_with_a_trained_language_that_has_no_test_documents(db):
    corpus = invented_corpus(train=7, test=3)
    documents = tuple(d for d in corpus.documents if (d.language, d.split) != ("de", "test"))
    for orders in (["williams"], ["en,fr,de"], ["de"]):
        plant(db, make_plan(replace(corpus, documents=documents), arms=list(ARMS), orders=orders, seeds=3))
        for name in TABLES.keys() - {"scores", "epochs", "predictions"}:
            assert all(r.get("de") is None for r in any_table(db, name, sides=("arm=ordered", "arm=untrained")).rows)


def test_bad_requests_are_refused_with_a_mend(db, monkeypatch):
    with pytest.raises(InputError, match=r"no study yet.*--db FILE"):
        build_table(db, "compare")
    plant(db, make_plan(invented_corpus()))
    with pytest.raises(InputError, match="Did you mean verdict"):
        build_table(db, "verdikt")
    with pytest.raises(InputError, match="Did you mean macro_f1"):
        build_table(db, "compare", metric="macro")
    with pytest.raises(InputError, match="no run 9"):
        build_table(db, "compare", baseline=9)
    assert says(build_table(db, "compare", run_ids=[]), "No run is selected")
    monkeypatch.setattr("framing.engine.results.table.MOST_CELLS", 2000)
    assert render(build_table(db, "predictions"), "csv").count("\n") > 200
    with pytest.raises(InputError, match="Select fewer runs"):
        render(build_table(db, "predictions"), "text")


def test_importing_the_tables_loads_no_heavy_library():
    code = "import sys, framing.engine.services.tables, framing.engine.services.export; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "framing.engine.results.tables.verdict" in loaded
    assert not {"scipy", "sklearn", "pandas", "torch", "plotext", "sqlite_utils"} & set(loaded)


def test_a_dev_split_that_stands_in_for_test_is_named(db):
    corpus = invented_corpus()
    plant(db, make_plan(corpus))
    documents = tuple(d._replace(split="dev") if d.split == "test" else d for d in corpus.documents)
    plant(db, make_plan(replace(corpus, documents=documents)))
    assert [says(build_table(db, "scores", study), "its dev split") for study in (1, 2)] == [False, True]


def test_mistakes_show_and_search_the_second_text_of_a_pair(db):
    corpus = invented_corpus()
    documents = tuple(d._replace(pair=f"Second-{d.language}-{d.id}.") for d in corpus.documents)
    plant(db, make_plan(replace(corpus, documents=documents)))
    found = mistakes(db, [2])
    first = found.whole.rows[0]
    assert first["pair"] == f"Second-{first['language']}-{first['id']}."
    assert [column.key for column in found.whole.columns][2:4] == ["text", "pair"]
    assert found.table(Filter(words=first["pair"].upper())).rows == [first]

import csv
import json
from pathlib import Path

import pytest
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef, precision_recall_curve

from framing.data.errors import InputError
from framing.engine.jobs.messages import Reporter
from framing.engine.planning.planner import plan_study
from framing.engine.results.formats import submissions
from framing.engine.services import control, model_export, storage
from framing.engine.services import predict as predicting
from framing.engine.services.fusion import fuse
from framing.engine.services.tables import build_table
from framing.engine.store import reads
from framing.engine.training import serving
from tests.support import task_fixtures, tiny
from tests.support.engine import tiny_study, train
from tests.support.translators import build_translator


@pytest.fixture(autouse=True)
def without_a_child_process(monkeypatch):
    """The commands' tests go through the real child. Here it would only import torch again and again."""
    for module in (predicting, model_export):
        monkeypatch.setattr(module, "run_inference", lambda request, progress: serving.serve(request, Reporter(id)))


def predict(db, runs, source, settings=None, **options):
    return predicting.predict(db, [run.id for run in runs], str(source), settings or {}, lambda *_: None, **options)


def assert_as_stored(db, run_id, labelled):
    rows = build_table(db, "predictions", run_ids=[run_id]).rows
    stored = {(row["language"], row["id"]): row for row in rows if row["split"] == "test"}
    assert len(stored) == len(labelled.documents)
    for document, labels, probabilities in zip(
        labelled.documents, labelled.predicted, labelled.probabilities, strict=True
    ):
        row = stored[document.language, document.id]
        assert ",".join(labels) == row["predicted"]
        assert probabilities == pytest.approx([row[f"p_{label}"] for label in labelled.labels], abs=1e-5)


def test_predictions_repeat_a_runs_and_a_fusions_own(db, tmp_path, tiny_model):
    rows = [{**row, "text": f"#money1 {row['text']}"} for row in tiny.invent_rows(multi_label=True)]
    data = tiny.write_rows(tmp_path / "tagged.tsv", rows)
    systems = [
        {"name": "cleaned", "settings": {"cleaning": "hashtags"}},
        {"name": "raw", "settings": {"trainable_layers": 1}},
    ]
    runs = train(db, tiny_study(data, tiny_model, arms="shuffled", systems=systems))

    assert_as_stored(db, runs[0].id, predict(db, runs[:1], data, split="test"))
    assert_as_stored(db, fuse(db, [run.id for run in runs]), predict(db, runs, data, split="test"))


def test_the_columns_that_a_run_was_trained_on_are_labelled(db, tmp_path, tiny_model):
    rows = [{"headline": row["text"], **row, "text": "money0"} for row in tiny.invent_rows()]
    data = tiny.write_rows(tmp_path / "both.tsv", rows)
    runs = train(db, tiny_study(data, tiny_model, arms="shuffled", settings={"text_column": "headline"}))

    assert_as_stored(db, runs[0].id, predict(db, runs, data, split="test"))
    assert {d.text for d in predict(db, runs, data, {"text_column": "text"}).documents} == {"money0"}
    plain = predict(db, runs, tiny.write_rows(tmp_path / "new.tsv", [{"text": "sport0"}]))
    assert [document.text for document in plain.documents] == ["sport0"]
    assert any("trained on the column 'headline'" in warning for warning in plain.warnings)


@pytest.mark.slow
def test_weights_that_are_not_on_disk_are_rebuilt_ahead_of_the_queue(db, tmp_path, tiny_model, single_label_file):
    uncached = {"keep_runs": 0}
    [run] = train(db, tiny_study(single_label_file, tiny_model, settings=uncached, arms="ordered"))
    assert not db.folder.weight_sizes()
    many = tiny_study(single_label_file, tiny_model, settings={**uncached, "batch_size": 1}, arms="single", seeds=300)
    waiting = control.launch(db, plan_study(many))
    phases = []

    labelled = predicting.predict(
        db, [run.id], single_label_file, {}, lambda *told: phases.append(told[0]), split="test"
    )

    assert_as_stored(db, run.id, labelled)
    assert "rebuilding" in phases[0]
    assert "were rebuilt" in labelled.warnings[0]
    storage.prune(db)
    assert "were rebuilt" in model_export.export_model(db, run.id, tmp_path / "model")[0]
    assert reads.status_counts(db, waiting)["queued"]
    assert not reads.runs_by_id(db, [run.id])[0].pinned


def test_supplied_translations_are_trained_on_and_must_be_whole(db, tmp_path, tiny_model, single_label_file):
    foreign = [row for row in tiny.invent_rows() if row["language"] != "en"]
    english = [{"id": row["id"], "text": row["text"].replace(row["language"], "en")} for row in foreign]
    whole, partial = (
        tiny.write_rows(tmp_path / "whole.tsv", english),
        tiny.write_rows(tmp_path / "part.tsv", english[1:]),
    )
    with pytest.raises(InputError, match=r"lacks 1 of the translations needed, such as fr-0 \(fr to en\)"):
        train(db, tiny_study(single_label_file, tiny_model, arms="translated", settings={"translations": partial}))
    runs = train(db, tiny_study(single_label_file, tiny_model, arms="translated", settings={"translations": whole}))

    with pytest.raises(InputError, match="translations=FILE"):
        predict(db, runs, single_label_file)
    assert_as_stored(db, runs[0].id, predict(db, runs, single_label_file, {"translations": whole}, split="test"))
    untranslated = tiny.write_rows(tmp_path / "same.tsv", [{"id": row["id"], "text": row["text"]} for row in foreign])
    with pytest.raises(AssertionError):
        assert_as_stored(
            db, runs[0].id, predict(db, runs, single_label_file, {"translations": untranslated}, split="test")
        )


def test_a_semeval_submission_is_a_file_a_language_to_the_byte(db, tmp_path, tiny_model):
    bundle = task_fixtures.semeval_bundle(tmp_path / "bundle", {"en": (12, 4, 2), "ge": (12, 4, 1), "ka": (0, 0, 2)})
    labelled = predict(db, train(db, tiny_study(str(bundle), tiny_model, arms="shuffled")), bundle)
    tested = [document.split == "test" for document in labelled.documents]
    chosen = iter([("Economic",), ("Morality", "Political"), (), ("Economic",), ()])
    labelled.predicted[:] = [next(chosen) if is_test else ("Morality",) for is_test in tested]

    written = predicting.write_labelled(labelled, "semeval", tmp_path / "submission")

    assert {path.name: path.read_bytes() for path in written} == {
        "de.txt": b"220000\tEconomic\n",
        "en.txt": b"120000\tMorality,Political\n120001\t\n",
        "ka.txt": b"320000\tEconomic\n320001\t\n",
    }
    with pytest.raises(InputError, match="multi-label"):
        submissions.render_labelled(labelled, "exist")


def test_an_exist_submission_keeps_its_ids_and_can_be_coarse(db, tmp_path, tiny_model):
    folder = task_fixtures.exist_folder(tmp_path / "exist", test=3, test_labels=False)
    settings = {"coarse_labels": "non-sexist:non-sexist,*:sexist"}
    runs = train(db, tiny_study(str(folder), tiny_model, arms="shuffled", settings=settings))
    fine, coarse = (predict(db, runs, folder / "EXIST2021_test.tsv", coarse=choice) for choice in (False, True))
    by_id = {document.id: label for document, (label,) in zip(fine.documents, fine.predicted, strict=True)}

    for labelled, rename in ((fine, str), (coarse, lambda label: label if label == "non-sexist" else "sexist")):
        [path] = predicting.write_labelled(labelled, "exist", tmp_path / "submission.tsv")
        lines = [f"EXIST2021\t{id_}\t{rename(by_id[id_])}\n" for id_ in ("000049", "000050", "000051")]
        assert path.read_bytes() == "".join(lines).encode()


def test_the_files_other_columns_are_kept(db, tmp_path, tiny_model, single_label_file):
    runs = train(db, tiny_study(single_label_file, tiny_model, arms="shuffled", settings={"max_epochs": 1}))
    (tmp_path / "new.csv").write_text("post_id,language,text,url,predicted\n007,French,sport0 fr1,a/b,=mine\n")
    labelled = predict(db, runs, tmp_path / "new.csv", {"threads": "1"})
    [row] = csv.DictReader(predicting.labelled_text(labelled, "csv").splitlines())
    assert list(row)[:3] == ["language", "id", "predicted"] and row["predicted_labels"] == f'["{row["predicted"]}"]'
    kept = {"post_id": "007", "input_language": "French", "url": "a/b", "input_predicted": "'=mine"}
    assert list(row.items())[-4:] == list(kept.items())


def test_the_output_keeps_the_order_of_the_file(db, tmp_path, tiny_model, single_label_file):
    runs = train(db, tiny_study(single_label_file, tiny_model, arms="shuffled"))
    names = [("fr", "b"), ("en", "10"), ("fr", "2"), ("en", "2"), ("de", "9")]
    rows = [{"language": language, "id": id_, "text": f"sport{n}"} for n, (language, id_) in enumerate(names)]
    table = submissions.labelled_table(predict(db, runs, tiny.write_rows(tmp_path / "new.tsv", rows)))
    assert [(row["language"], row["id"]) for row in table.rows] == names


def test_per_label_thresholds_are_each_labels_best_and_label_new_texts_alike(db, tiny_model, multi_label_file):
    settings = {"thresholds": "per-label", "max_epochs": 1}
    runs = train(db, tiny_study(multi_label_file, tiny_model, settings=settings, arms="shuffled"))
    rows = [row for row in build_table(db, "predictions").rows if row["split"] == "validation"]
    for label in tiny.LABELS:
        gold, predicted = ([label in row[key] for row in rows] for key in ("gold", "predicted"))
        precision, recall, _ = precision_recall_curve(gold, [row[f"p_{label}"] for row in rows])
        assert f1_score(gold, predicted) == pytest.approx(max(2 * precision * recall / (precision + recall + 1e-12)))
    assert_as_stored(db, runs[0].id, predict(db, runs, multi_label_file, split="test"))
    assert isinstance(build_table(db, "scores").rows[0]["threshold"], float)


def test_lines_of_text_take_the_runs_language_and_come_back_as_they_are(db, tmp_path, tiny_model):
    rows = [{"text": row["text"], "label": row["labels"]} for row in tiny.invent_rows() if row["language"] == "en"]
    data = tiny.write_rows(tmp_path / "posts.tsv", rows)
    runs = train(db, tiny_study(data, tiny_model, arms="shuffled", settings={"language": "en", "max_epochs": 1}))
    lines = ["@user sport0, money1 ", "=1+1\xa0e\u0301"]
    (tmp_path / "new.txt").write_text("\n".join(lines), encoding="utf-8")
    labelled = predict(db, runs, tmp_path / "new.txt")
    records = [json.loads(line) for line in predicting.labelled_text(labelled, "jsonl").splitlines()]
    assert [(r["language"], r["text"], r["predicted_labels"]) for r in records] == [
        ("en", line, list(labels)) for line, labels in zip(lines, labelled.predicted, strict=True)
    ]
    assert labelled.warnings == labelled.scores == []


@pytest.mark.parametrize("rule", ["mapped", "summed"])
def test_gold_labels_are_scored_as_scikit_learn_does(rule, db, tiny_model, single_label_file):
    settings = {"coarse_labels": "health:health,*:other", "coarse_rule": rule}
    runs = train(db, tiny_study(single_label_file, tiny_model, arms="untrained", settings=settings, first_seed=1))
    labelled = predict(db, runs, Path(single_label_file), split="test", coarse=True)
    gold = ["health" if document.labels == ("health",) else "other" for document in labelled.documents]
    found = [label for (label,) in labelled.predicted]
    macro, accuracy = 100 * f1_score(gold, found, average="macro"), 100 * accuracy_score(gold, found)
    scores = f"micro-F1 {accuracy:.1f}, macro-F1 {macro:.1f}, accuracy {accuracy:.1f}"
    assert f"48 texts: {scores}, MCC {100 * matthews_corrcoef(gold, found):.1f}." in labelled.scores[0]
    [stored] = [r for r in build_table(db, "scores").rows if (r["split"], r["language"]) == ("test", "all")]
    assert 100 * stored["coarse_macro_f1"] == pytest.approx(macro)
    against = found != [labelled.labels[place] for place in labelled.probabilities.argmax(axis=1)]
    assert against == (rule == "mapped") == any("coarse_rule=summed" in warning for warning in labelled.warnings)
    assert "flatters" in predict(db, runs, single_label_file).scores[-1]


def test_pairs_and_single_texts_are_not_taken_for_each_other(db, tmp_path, tiny_model, single_label_file):
    pair_file = tiny.write_rows(tmp_path / "pairs.tsv", tiny.invent_pairs(train=9, test=3))
    settings = {"max_epochs": 1}
    of_pairs = train(db, tiny_study(pair_file, tiny_model, arms="shuffled", settings=settings))
    of_singles = train(db, tiny_study(single_label_file, tiny_model, arms="shuffled", settings=settings))
    of_firsts = train(
        db, tiny_study(pair_file, tiny_model, arms="shuffled", settings=settings | {"pair_column": "none"})
    )

    with pytest.raises(InputError, match="trained on sentence pairs"):
        predict(db, of_pairs, single_label_file)
    with pytest.raises(InputError, match="trained on single texts") as refusal:
        predict(db, of_singles, pair_file)
    assert predict(db, of_singles, pair_file, refusal.value.fixes[0].values).documents[0].pair is None
    assert_as_stored(db, of_firsts[0].id, predict(db, of_firsts, pair_file, split="test"))
    with pytest.raises(InputError, match="others single texts"):
        predict(db, [*of_pairs, *of_firsts], pair_file)
    labelled = predict(db, of_pairs, pair_file, split="test")
    row = next(csv.DictReader(predicting.labelled_text(labelled, "csv").splitlines()))
    assert row["pair"] in {document.pair for document in labelled.documents}


def test_a_run_ordered_by_a_column_translates_by_the_real_language(db, tmp_path, tiny_model):
    rows = [row for row in tiny.invent_rows(train=12, test=4) if row["language"] in ("en", "de")]
    rows = [row | {"domain": ["law/EU", "en"][number % 2]} for number, row in enumerate(rows)]
    data = tiny.write_rows(tmp_path / "domains.tsv", rows)
    (tmp_path / "translator").mkdir()
    settings = {"order_column": "domain", "max_epochs": 1, "translate_to": "en"}
    settings["translator"] = build_translator(tmp_path / "translator", "marian")
    runs = train(db, tiny_study(data, tiny_model, arms="ordered", settings=settings))

    labelled = predict(db, runs, data, split="test")
    assert_as_stored(db, runs[0].id, labelled)
    written = predicting.write_labelled(labelled, "semeval", tmp_path / "submission")
    assert sorted(path.name for path in written) == ["en.txt", "law%2FEU.txt"]

    [german] = [n for n, document in enumerate(labelled.documents) if document.id == "de-13"]
    for columns in ({}, {"domain": "en"}):
        source = tiny.write_rows(tmp_path / "new.tsv", [{"text": labelled.documents[german].text, **columns}])
        with pytest.raises(InputError, match="needs to know their language"):
            predict(db, runs, source)
        found = predict(db, runs, source, {"language": "de"}).probabilities[0]
        assert found == pytest.approx(labelled.probabilities[german], abs=1e-5)

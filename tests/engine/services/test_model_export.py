import json
import subprocess
import sys

import numpy as np
import pytest
import transformers

from framing.data.errors import InputError
from framing.engine.jobs.messages import Reporter
from framing.engine.services import model_export
from framing.engine.services import predict as predicting
from framing.engine.services.fusion import fuse
from framing.engine.services.tables import build_table
from framing.engine.training import serving
from tests.support import tiny
from tests.support.engine import tiny_study, train
from tests.support.reference import plain_probabilities

COARSE = {"coarse_labels": "health:health,*:other"}
HOSTILE = "sport ``` '\"\\"
STRANGER = """
import json, os, re, sys
sys.modules["framing"] = None
for line in sys.stdin:
    folder, texts, coarse = json.loads(line)
    os.chdir(folder)
    exec(re.search("```python\\n(.*?)```", open("README.md", encoding="utf-8").read(), re.S)[1], card := {})
    labels = card["predict"](texts, coarse=True) if coarse else card["predict"](texts)
    print(json.dumps([labels, list(map(card["probabilities"], texts))]), flush=True)
"""


@pytest.fixture(autouse=True)
def without_a_child_process(monkeypatch):
    for module in (predicting, model_export):
        monkeypatch.setattr(module, "run_inference", lambda request, progress: serving.serve(request, Reporter(id)))


@pytest.fixture(scope="module")
def stranger():
    """One process that cannot import framing, and runs each card that it is given."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-I", "-c", STRANGER], text=True, **pipes) as process:

        def run_card(folder, texts, coarse=False):
            print(json.dumps([str(folder), texts, coarse]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run_card


def untidy_rows(multi_label=False):
    """Cue words hide in what each cleaning removes, and every third text is long."""
    rows = tiny.invent_rows(multi_label=multi_label, train=12, test=6)
    for number, row in enumerate(rows):
        text = f"{row['text']} " * (1 if number % 3 else 6)
        row["text"] = f"#money1 @sport1 {text} http://a.b/health1 «en1»,de'2\xa0é 7"
        row["labels"] = row["labels"].replace("sport", HOSTILE)
    return [row for row in rows if row["language"] != "de"]


def assert_card_repeats(db, run_id, rows, folder, stranger):
    texts = {row["id"]: (row["text"], row["text_pair"]) if "text_pair" in row else row["text"] for row in rows}
    stored = build_table(db, "predictions", run_ids=[run_id]).rows
    labels, probabilities = stranger(folder, [texts[row["id"]] for row in stored])
    assert labels == [json.loads(row["predicted_labels"]) for row in stored]
    for row, own in zip(stored, probabilities, strict=True):
        assert own == pytest.approx({label: row[f"p_{label}"] for label in own}, abs=1e-5)


@pytest.mark.parametrize(
    ("family", "multi_label", "settings", "missed"),
    [
        ("xlm-roberta", False, {}, "truncation=True"),
        ("xlm-roberta", False, {"cleaning": "hashtags", "long_texts": "head-tail"}, "both ends"),
        ("xlm-roberta", False, {"cleaning": "punctuation", "long_texts": "windows"}, "windows"),
        ("xlm-roberta", True, {"cleaning": "mentions-hashtags-links", "lora_rank": 2}, "threshold"),
        ("xlm-roberta", True, {"scoring_cleaning": "all", "thresholds": "per-label"}, "cleaning=all"),
        ("bert", False, {"mlm_epochs": 1, "trainable_layers": 1, "long_texts": "windows"}, "windows"),
        ("modernbert", True, {"long_texts": "windows", "max_windows": 2}, "windows"),
    ],
)
def test_the_cards_snippet_gives_the_stored_predictions(family, multi_label, settings, missed, db, tmp_path, stranger):
    data = tiny.write_rows(tmp_path / "a.tsv", rows := untidy_rows(multi_label))
    settings = {"max_length": 32, "max_epochs": 2, **settings}
    [run] = train(db, tiny_study(data, tiny.build_model(tmp_path / "m", family), settings=settings, arms="shuffled"))
    [warning] = model_export.export_model(db, run.id, tmp_path / "export")
    assert missed in warning
    assert json.loads((tmp_path / "export/tokenizer.json").read_bytes())["truncation"]["max_length"] == 32
    assert_card_repeats(db, run.id, rows, tmp_path / "export", stranger)

    short = predicting.predict(db, [run.id], tiny.write_rows(tmp_path / "b.tsv", [{"text": "en1 sport0"}]), {}, quietly)
    [own] = stranger(tmp_path / "export", ["en1 sport0"])[1]
    assert list(own.values()) == pytest.approx(short.probabilities[0].tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("bert", {"cleaning": "hashtags", "trainable_layers": 1}),
        ("bert", {"long_texts": "windows", "mlm_epochs": 1}),
        ("xlm-roberta", {"long_texts": "head-tail"}),
        ("distilbert", {}),
    ],
)
def test_a_model_of_pairs_is_exported_and_labels_as_it_scored(family, settings, db, tmp_path, stranger):
    rows = [row | {"text_pair": f"#money1 {row['text_pair']}"} for row in tiny.invent_pairs(train=9, test=4)]
    data, settings = tiny.write_rows(tmp_path / "pairs.tsv", rows), {"max_length": 32, "max_epochs": 1, **settings}
    model = tiny.build_model(tmp_path / "m", family, **({"type_vocab_size": 1} if family == "xlm-roberta" else {}))
    [run] = train(db, tiny_study(data, model, settings=settings, arms="shuffled"))
    model_export.export_model(db, run.id, tmp_path / "export")
    assert_card_repeats(db, run.id, rows, tmp_path / "export", stranger)

    labelled = predicting.predict(db, [run.id], data, {}, quietly, split="test")
    _, expected = stranger(tmp_path / "export", [(document.text, document.pair) for document in labelled.documents])
    np.testing.assert_allclose(labelled.probabilities, [list(own.values()) for own in expected], atol=1e-5)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "export")
    assert ("token_type_ids" in tokenizer("en1", "en2")) == (family == "bert")


def test_the_card_of_a_run_ordered_by_a_column_lists_real_languages(db, tmp_path, tiny_model, stranger):
    rows = [row | {"domain": ["legal", "news, *EU*"][number % 2]} for number, row in enumerate(tiny.invent_rows())]
    data, settings = tiny.write_rows(tmp_path / "a.tsv", rows), {"order_column": "domain", "max_epochs": 1}
    [run] = train(db, tiny_study(data, tiny_model, settings=settings, arms="ordered"))
    model_export.export_model(db, run.id, tmp_path / "export")
    card = (tmp_path / "export/README.md").read_text(encoding="utf-8")
    assert 'language: ["de", "en", "fr"]' in card
    assert r"whose domain is legal or news, \*EU\*." in card
    assert_card_repeats(db, run.id, rows, tmp_path / "export", stranger)


def quietly(phase, done, total):
    pass


@pytest.mark.slow
def test_coarse_labels_and_fusions_are_exported(db, tmp_path, tiny_model, stranger):
    data = tiny.write_rows(tmp_path / "a.tsv", rows := untidy_rows())
    systems = [
        {"name": "mapped", "settings": {**COARSE, "cleaning": "all"}},
        {"name": "summed", "settings": {**COARSE, "coarse_rule": "summed", "long_texts": "windows"}},
        {"name": "binary", "settings": {"label_map": "health:health,*:other"}},
    ]
    settings = {"max_length": 32, "max_epochs": 1}
    train(db, tiny_study(data, tiny_model, settings=settings, arms="shuffled", systems=systems))
    for run_id in (1, 2, fuse(db, [1, 2]), fuse(db, [1, 2, 3])):
        model_export.export_model(db, run_id, folder := tmp_path / f"export-{run_id}")
        assert_card_repeats(db, run_id, rows, folder, stranger)
        coarse = predicting.predict(db, [run_id], data, {}, quietly, coarse=True)
        found = stranger(folder, [document.text for document in coarse.documents], coarse=run_id < 5)[0]
        assert found == list(map(list, coarse.predicted))
    assert sorted(path.name for path in folder.iterdir()) == ["README.md", "run-1", "run-2", "run-3"]


@pytest.mark.parametrize(("family", "settings"), [("xlm-roberta", {}), ("bert", {"mlm_epochs": 1}), ("distilbert", {})])
def test_an_exported_folder_is_a_standard_model(family, settings, db, tmp_path, multi_label_file):
    model = tiny.build_model(tmp_path / "model", family)
    [run] = train(db, tiny_study(multi_label_file, model, settings={"weight_decay": 0.9, **settings}, arms="ordered"))
    rows = [*tiny.invent_rows(), {**tiny.invent_rows()[0], "id": "new", "text": " ".join(tiny.UNSEEN_WORDS)}]
    labelled = predicting.predict(db, [run.id], tiny.write_rows(tmp_path / "new.tsv", rows), {}, quietly)

    model_export.export_model(db, run.id, folder := tmp_path / "export")

    plain = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    found = plain_probabilities(plain, tokenizer, [document.text for document in labelled.documents], multi_label=True)
    np.testing.assert_allclose(found, labelled.probabilities, atol=1e-5)
    names, threshold = plain.config.id2label, plain.config.threshold
    assert [tuple(names[n] for n in np.flatnonzero(row >= threshold)) for row in found] == labelled.predicted
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1
    with pytest.raises(InputError, match="new or empty"):
        model_export.export_model(db, run.id, folder)

"""Every file, column and row of a source has a stated role, and what is unclear is refused with advice that works."""

import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.sources import inventory_of, load_corpus
from framing.tui.cli import app
from tests.data.samples import advice_in, json_lines, save
from tests.support.task_fixtures import write_rows

CASES = Path(__file__).with_name("cases")
THREE = "farm music rail"
BOTH = {"en": "12/3/6", "de": "12/3/6"}
NESTED = "text_column=fields.text label_column=responses.topic split_column=metadata.split"


def run_data(source, words):
    result = CliRunner().invoke(app, ["data", str(source), "--json", *words], catch_exceptions=False)
    return json.loads(result.stdout)


def described(name, settings=""):
    return run_data(CASES / name, [word for setting in settings.split() for word in ("--set", setting)])


@pytest.mark.parametrize(
    ("name", "settings", "task", "labels", "counts"),
    [
        ("unread-part", "files={language}/{split}.tsv,train=de/part2.tsv", "single", THREE, BOTH | {"de": "42/3/6"}),
        ("home-made-codes", "language_map=esp:es,ptbr:pt", "single", THREE, BOTH | {"es": "12/3/6", "pt": "12/3/6"}),
        ("pooled-folder", "language_map=all:", "single", THREE, BOTH),
        ("pooled-folder", "files=skip=all/*", "single", THREE, BOTH),
        ("masked-copy", "files={language}/{split}.tsv", "single", THREE, {"en": "12/3/6"}),
        ("four-splits", "files={split}_{language}.tsv,test=dev_test_{language}.tsv", "single", THREE, {"en": "12/3/6"}),
        ("card-splits", "", "single", THREE, {"en": "18/9", "de": "18/9"}),
        ("country-code", "language_map=tw:zh-TW", "single", THREE, BOTH | {"zh": "12/3/6"}),
        ("text-pair", "", "single", "other same", {"en": "18/6"}),
        ("premise-hypothesis", "", "single", "other same", {"en": "18/6"}),
        ("second-label-column", "label_column=label,label2", "multi", THREE, {"en": "18/6"}),
        ("group-is-a-topic", "", "single", THREE, {"en": "48/12"}),
        ("nested-fields", NESTED, "single", THREE, {"en": "18/6"}),
        ("nested-fields", "", "single", THREE, {"en": "18/6"}),
        ("unscored-rows", "", "multi", THREE, {"en": "18/3"}),
        ("numpy-scalars", "", "multi", "0 1 2", {"en": "18/6"}),
        ("underscore-joined", "label_separator=_", "multi", THREE, {"en": "18/6"}),
        ("response-objects", "", "single", THREE, {"en": "18/6"}),
        ("three-header-rows", "", "single", THREE, {"en": "19/5"}),
        ("single-quoted", "column_names=label,text quoting=single", "single", THREE, {"de": "19/5"}),
        ("copies-in-train", "", "single", THREE, {"en": "18/12"}),
    ],
)
def test_it_is_read_as_meant(name, settings, task, labels, counts):
    corpus = described(name, settings)
    found = {language: "/".join(map(str, own.values())) for language, own in corpus["counts"].items()}
    assert (corpus["task"], " ".join(corpus["labels"]), found) == (f"{task}-label", labels, counts)
    documents = sum(sum(own.values()) for own in corpus["counts"].values())
    assert documents + sum(corpus["left_out"].values()) == sum(f["rows"] for f in corpus["files"] if not f["skipped"])


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("group-is-a-topic", {"text": "text", "label": "label", "group": "unused"}),
        ("premise-hypothesis", {"premise": "text", "hypothesis": "pair", "label": "label", "split": "split"}),
        ("nested-fields", {"id": "id", "fields.text": "text", "responses.topic": "label", "metadata.split": "split"}),
    ],
)
def test_every_column_is_listed_with_its_role(name, roles):
    assert {column["name"]: column["role"] for column in described(name)["columns"]} == roles


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("unread-part", "", ["de/part2.tsv"]),
        ("home-made-codes", "", ["esp.csv", "ptbr.csv", "language_map"]),
        ("pooled-folder", "", ["all/"]),
        ("masked-copy", "", ["en/test.tsv", "en/test_masked_label.tsv", "files={language}/{split}.tsv'"]),
        ("four-splits", "", ["dev_test_en.tsv"]),
        ("split-conflict", "", ["en_old_test.csv"]),
        pytest.param("country-code", "", ["language_map=tw:zh-TW"], marks=pytest.mark.slow),  # it loads Glottolog
        ("second-label-column", "", ["'label'", "'label2'"]),
        ("missing-flag-column", "", ["de.csv", "'rail'"]),
        ("stray-byte", "", ["line 2:", "encoding"]),
        ("short-rows", "", ["line 7:", "line 13:"]),
        ("underscore-joined", "", ["label_separator=_"]),
        ("single-quoted", "", ["quoting=single", "column_names=label,text"]),
        ("single-quoted", "column_names=label,text", ["quoting=single"]),
        ("no-header", "", ["column_names=text,label"]),
        ("one-bad-row", "", ["skip_bad_rows"]),
        ("space-joined", "", ["label_separator=space"]),
        ("text-pair", "label_column=lable", ["label_column=label"]),
        ("text-pair", "pair_column=second", ["no column 'second'"]),
        ("text-pair", "join_labels=true task=single-label", ["join_labels"]),
        ("text-pair", "language_column=split split_column=none", ["not a known language"]),
        ("text-pair", "split_column=label label_column=split", ["is not a split"]),
        ("text-pair", "id_column=split", ["is also at"]),
        ("text-pair", "group_column=label label_column=label", ["nothing is left to train on"]),
        ("masked-copy", "files=en/test.tsv,en/dev.tsv", ["no labelled training documents"]),
        ("masked-copy", "files=en/train.tsv,fr/*", ["no file that matches"]),
    ],
)
def test_a_refusal_names_its_cause_and_all_its_advice_works_when_pasted(name, settings, words):
    given = [word for setting in settings.split() for word in ("--set", setting)]
    with pytest.raises(InputError) as caught:
        run_data(CASES / name, given)
    message = str(caught.value)
    assert [word for word in words if word not in message] == []
    assert advice_in(message)
    if name != "masked-copy" or "fr/*" not in settings:  # whose folder has a second fault
        for advice in advice_in(message):
            assert run_data(CASES / name, [*given, *advice])["counts"]


def test_a_refused_source_still_has_an_inventory():
    files = {file.path: file.skipped for file in inventory_of(str(CASES / "unread-part")).files}
    assert (files["de/train.tsv"], files["de/part2.tsv"]) == (None, "It names no split, though the others do.")
    assert "label2" in [column.name for column in inventory_of(str(CASES / "second-label-column")).columns]


LAYOUTS = ("{language}/{split}", "{split}/{language}", "v1/news_{split}_{language}")
ODD_SPLITS = ("extra", "dev_test", "train_part2", "test_old", "train-00001-of-00002")


def random_folder(root, chance):
    """Write a folder with some of the usual accidents, and return how many rows each table has."""
    layout, ending = chance.choice(LAYOUTS), chance.choice((".csv", ".tsv", ".jsonl"))
    names = [(language, split) for language in ("en", "de") for split in ("train", "test")]
    names += [(chance.choice(("en", "de")), split) for split in chance.sample(ODD_SPLITS, chance.randint(0, 2))]
    names += [(language, "train") for language in chance.sample(("fra", "esp", "all"), chance.randint(0, 1))]
    sizes, texts = {}, []
    for language, split in names:
        rows = []
        for number in range(chance.randint(6, 10)):
            texts.append(f"text {len(texts)}")
            text = texts[-1] if number < 5 else chance.choice([texts[-1], chance.choice(texts), ""])
            rows.append({"text": text, "label": "-1" if (split, number) == ("test", 7) else "abc"[number % 3]})
        path = layout.format(language=language, split=split) + ending
        if ending == ".jsonl":
            broken = ["not JSON\n"] * chance.randint(0, 1)
            save(root / path, json_lines(rows) + "".join(broken))
        else:
            broken = chance.sample([("text", "label"), ("one", "a", "too many")], chance.randint(0, 1))
            lines = [("text", "label"), *(row.values() for row in rows), *broken]
            write_rows(root / path, lines, "," if ending == ".csv" else "\t")
        sizes[path] = len(rows) + len(broken)
    save(root / "README.md", "An invented corpus.")
    return sizes


@pytest.mark.parametrize("seed", range(40))
def test_every_row_of_a_random_folder_is_read_or_counted_with_a_reason(seed, tmp_path):
    chance = random.Random(seed)
    sizes = random_folder(tmp_path, chance)
    settings = {"skip_bad_rows": True, "deduplicate": chance.random() < 0.3, "label_map": chance.choice(["", "c:"])}
    try:
        corpora = [load_corpus(str(tmp_path), ReadOptions(**settings))]
    except InputError as error:
        corpora = [load_corpus(str(tmp_path), ReadOptions(**settings, **fix.values)) for fix in error.fixes]
    assert corpora
    for corpus in corpora:
        assert {file.path for file in corpus.files} == {*sizes, "README.md"}
        read = {file.path: file.rows for file in corpus.files if not file.skipped}
        assert read.items() <= sizes.items()
        assert len(corpus.documents) + sum(corpus.left_out.values()) == sum(read.values())

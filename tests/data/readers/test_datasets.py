"""Parquet, saved `datasets` folders and Hub repositories. The Hub is never contacted."""

import gzip
import json
import subprocess
import sys

import datasets
import huggingface_hub.constants
import pyarrow.parquet
import pytest

from framing.data.errors import AmbiguousColumn
from tests.data.samples import json_lines, labels_of, read, refusal, save, texts, warned


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def with_classes(labels):
    classes = datasets.ClassLabel(names=["sport", "economy"])
    features = {"id": datasets.Value("string"), "text": datasets.Value("string")}
    features["label"] = datasets.List(classes) if isinstance(labels[0], list) else classes
    names = [f"row {label}" for label in labels]
    return datasets.Dataset.from_dict({"id": names, "text": names, "label": labels}, datasets.Features(features))


def test_parquet_class_numbers_become_names(tmp_path):
    with_classes([[0], [0, 1]]).to_parquet(tmp_path / "a.parquet")
    assert labels_of(read(tmp_path / "a.parquet")) == [("sport",), ("economy", "sport")]


def test_a_damaged_parquet_file(tmp_path):
    assert "cannot be read as Parquet" in refusal(save(tmp_path / "a.parquet", "text,label\n"))


def test_parquet_from_a_later_datasets(tmp_path):
    described = {"huggingface": json.dumps({"info": {"features": {"text": {"_type": "Novel"}}}})}
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a"]}, metadata=described), tmp_path / "a.parquet")
    assert "(Feature type 'Novel' not found). Upgrade it" in refusal(tmp_path / "a.parquet")


def test_a_saved_folder_without_splits_is_refused(tmp_path):
    datasets.DatasetDict({}).save_to_disk(tmp_path / "saved")
    assert "has no documents" in refusal(tmp_path / "saved")


def test_a_saved_folder_keeps_its_splits_and_hidden_labels(tmp_path):
    parts = {"train": with_classes([0]), "validation": with_classes([1]), "test": with_classes([-1])}
    datasets.DatasetDict({**parts, "unsupervised": with_classes([-1])}).save_to_disk(tmp_path / "saved")
    corpus = read(tmp_path / "saved", language="en")
    assert [(d.split, d.labels) for d in corpus.documents] == [
        ("train", ("sport",)),
        ("dev", ("economy",)),
        ("test", None),
    ]
    assert warned(corpus, "skipped: unsupervised")
    assert len(read(tmp_path / "saved" / "train").documents) == 1


def repository(root, subsets, ending, content, options=""):
    card = "---\nconfigs:\n"
    for subset in subsets:
        card += f"- config_name: {subset}\n{options}  data_files:\n"
        for split in ("train", "validation"):
            card += f"  - split: {split}\n    path: {subset}/{split}{ending}\n"
            save(root / subset / f"{split}{ending}", content(split))
    save(root / "README.md", card + "---\n")
    return f"hf:{root}"


def test_a_hub_repository_of_tsv_files_is_read_exactly(tmp_path):
    def content(split):
        return f'index_id\tcategory\ttext\n00{split[0]}\tNA\t"opens\n0{len(split)}\tNone\tcloses"\n'

    source = repository(tmp_path / "repo", ["deu_Latn", "fra_Latn"], ".tsv", content)
    corpus = read(source)
    assert corpus.counts == {"fr": {"train": 2, "dev": 2}, "de": {"train": 2, "dev": 2}}
    assert corpus.labels == ("NA", "None")
    assert set(texts(corpus)) == {'"opens', 'closes"'}
    assert read(source, subsets="fra_Latn").languages == ("fr",)
    assert "no subset 'xyz'" in refusal(source, subsets="xyz")


def test_subsets_that_are_not_languages_must_be_chosen(tmp_path):
    source = repository(
        tmp_path / "repo", ["coarse", "fine"], ".jsonl", lambda split: json_lines([{"text": split, "label": "x"}])
    )
    with pytest.raises(AmbiguousColumn) as caught:
        read(source)
    assert (caught.value.setting, caught.value.choices) == ("subsets", ("coarse", "fine"))
    assert read(source, subsets="fine", language="it").counts == {"it": {"train": 1, "dev": 1}}


def test_a_repository_is_read_anew_when_its_files_change(tmp_path):
    for text in ("before", "after"):
        lines = json_lines([{"text": text, "label": "x"}])
        source = repository(tmp_path / "repo", ["deu_Latn"], ".jsonl", lambda split, lines=lines: lines)
        assert set(texts(read(source))) == {text}


def test_the_cards_way_of_reading_a_csv_is_followed(tmp_path):
    def content(split):
        return f"text,label\n{split},x\n# withdrawn,y\n"

    source = repository(tmp_path / "repo", ["deu_Latn"], ".csv", content, '  comment: "#"\n')
    assert texts(read(source)) == ["train", "validation"]


def test_a_csvs_class_numbers_get_the_cards_names(tmp_path):
    described = """  features:
  - {name: text, dtype: string}
  - {name: label, dtype: {class_label: {names: {"0": sport, "1": economy}}}}
"""
    subsets = ["deu_Latn", "fra_Latn"]
    source = repository(tmp_path / "repo", subsets, ".csv", lambda split: f"text,label\n{split},1\n")
    card = tmp_path / "repo" / "README.md"
    infos = "".join(f"- config_name: {subset}\n{described}" for subset in subsets)
    card.write_text(card.read_text().removesuffix("---\n") + f"dataset_info:\n{infos}---\n")
    corpus = read(source)
    assert (corpus.languages, labels_of(corpus)) == (("fr", "de"), [("economy",)] * 4)


def test_in_a_compressed_csv_only_an_empty_cell_is_a_gap(tmp_path):
    save(tmp_path / "repo" / "train.csv.gz", gzip.compress(b"text,label\nnull,NA\nb,None\n"))
    corpus = read(f"hf:{tmp_path / 'repo'}")
    assert (texts(corpus), corpus.labels) == (["b", "null"], ("NA", "None"))


def test_a_repository_built_by_a_script_is_refused(tmp_path):
    save(tmp_path / "repo" / "repo.py", "raise SystemExit\n")
    assert "which is never run. Download its files" in refusal(f"hf:{tmp_path / 'repo'}")


def test_a_repository_is_read_while_the_dashboard_holds_standard_error(tmp_path):
    save(tmp_path / "repo" / "train.jsonl", json_lines([{"text": "a text", "label": "x"}]))
    script = """
import multiprocessing, sys
from textual.app import App
from framing.data.sources import load_as_given

class Reader(App):
    def on_mount(self):
        self.exit(load_as_given(sys.argv[1], labelled=True).documents[0].text)

multiprocessing.set_start_method("spawn")  # as on macOS
print(Reader().run(headless=True))
"""
    done = subprocess.run([sys.executable, "-c", script, f"hf:{tmp_path / 'repo'}"], capture_output=True, text=True)
    assert done.stdout == "a text\n", done.stderr


def test_offline_the_message_gives_the_way_round():
    assert "Offline, download it elsewhere and give its folder" in refusal("hf:example/corpus")


def test_a_withheld_class_among_others_is_left_out(tmp_path):
    with_classes([0, -1, 1]).to_parquet(tmp_path / "a.parquet")
    corpus = read(tmp_path / "a.parquet")
    assert (corpus.labels, corpus.left_out) == (("economy", "sport"), {"unscored": 1})


def test_a_folder_is_read_as_datasets_reads_its_card(tmp_path):
    def content(split):
        return json_lines({"text": f"{split} {n}", "label": "xy"[n]} for n in range(2))

    repository(tmp_path / "repo", ["deu_Latn", "fra_Latn"], ".jsonl", content)
    save(tmp_path / "repo" / "deu_Latn" / "test.jsonl", content("test"))
    corpus = read(tmp_path / "repo")
    theirs = datasets.load_dataset(str(tmp_path / "repo"), "deu_Latn")
    for ours, split in (("train", "train"), ("dev", "validation")):
        assert (
            sorted(d.text for d in corpus.documents if (d.language, d.split) == ("de", ours)) == theirs[split]["text"]
        )
    assert [file.path for file in corpus.files if "card" in (file.skipped or "")] == ["deu_Latn/test.jsonl"]
    assert read(tmp_path / "repo", files="{language}/{split}.jsonl").counts["de"] == {"train": 2, "dev": 2, "test": 2}
    (tmp_path / "repo" / "fra_Latn" / "train.jsonl").unlink()
    assert "cannot be read as its dataset card says" in refusal(tmp_path / "repo")


def test_a_subset_with_a_home_made_code_is_not_dropped(tmp_path):
    source = repository(tmp_path / "repo", ["eng", "deu", "esp"], ".csv", lambda split: f"text,label\n{split},x\n")
    assert "name no known language (esp)" in refusal(source)
    assert read(source, language_map="esp:es").languages == ("en", "de", "es")

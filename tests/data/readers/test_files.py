import pytest

from tests.data.samples import read, refusal, save, warned

LAYOUTS = [
    "{language}/{split}.tsv",
    "{split}/{language}.tsv",
    "{split}_{language}.tsv",
    "v2/news.{language}.{split}-00000-of-00001.tsv",
]


def table(id_):
    return f"id\ttext\tlabel\n{id_}\tsome text\tx\n"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_paths_give_language_and_split(tmp_path, layout):
    for language in ("deu_Latn", "French", "pl"):
        for split in ("training", "validation", "test"):
            save(tmp_path / layout.format(language=language, split=split), table(split))
    assert read(tmp_path).counts == {language: {"train": 1, "dev": 1, "test": 1} for language in ("fr", "de", "pl")}


def test_other_files_are_left_out_and_named(tmp_path):
    save(tmp_path / "no/train.tsv", table(1))
    for name in ("no/all.tsv", "no/labels.txt", "README.txt", "no/._train.tsv", "__MACOSX/no/train.tsv"):
        save(tmp_path / name, table(2))
    corpus = read(tmp_path)
    assert corpus.counts == {"no": {"train": 1}}
    assert warned(corpus, "README.txt, no/all.tsv, no/labels.txt")
    assert read(tmp_path / "no").counts == corpus.counts


@pytest.mark.parametrize(("name", "language"), [("train_es", "es"), ("my_train", "und"), ("raw_new_all", "und")])
def test_only_a_likely_name_gives_a_lone_file_its_language(tmp_path, name, language):
    path = save(tmp_path / f"{name}.tsv", table(1))
    assert read(path).languages == (language,)
    assert warned(read(path), "--set language=")
    assert read(path, language="German").languages == ("de",)


def test_a_folder_gives_its_language_only_to_a_file_named_for_a_split(tmp_path):
    assert read(save(tmp_path / "it/train.tsv", table(1))).languages == ("it",)
    assert read(save(tmp_path / "it/tickets.tsv", table(1))).languages == ("und",)


def test_sources_that_cannot_be_read(tmp_path):
    assert "holds no corpus" in refusal(tmp_path)
    assert "is not a file or a folder" in refusal(tmp_path / "absent.csv")
    assert "Unpack it" in refusal(save(tmp_path / "bundle.tgz", "x"))
    assert "cannot be read" in refusal(tmp_path / ("long" * 100))
    assert "No corpus is named" in refusal("")

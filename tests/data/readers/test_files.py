import pytest

from tests.data.samples import advice_in, read, refusal, save, warned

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


def test_files_that_hold_no_documents_are_listed_with_a_reason(tmp_path):
    save(tmp_path / "no/train.tsv", table(1))
    others = {
        "no/labels.txt": "x\ny\n",
        "no/stats.json": '{"rows": 1}',
        "no/unlabelled.tsv": "text\nmore\n",
        "README.txt": table(2),
        "logo.png": "",
    }
    for name, content in (others | {"no/._train.tsv": table(3), "__MACOSX/no/train.tsv": table(4)}).items():
        save(tmp_path / name, content)
    corpus = read(tmp_path)
    assert corpus.counts == read(tmp_path / "no").counts == {"no": {"train": 1}}
    assert {file.path for file in corpus.files if file.skipped} == set(others)
    assert [file for file in corpus.files if not file.skipped] == [("no/train.tsv", "no", "train", 1, None)]
    assert corpus.paths == (str(tmp_path / "no/train.tsv"),)


def folder(root, *names):
    for number, name in enumerate(names):
        save(root / name, f"id\ttext\tlabel\n{number}\ttext {number}\tx\n")
    return root


@pytest.mark.parametrize(
    "names",
    [
        ("train-00000-of-00002.tsv", "train-00001-of-00002.tsv"),
        ("train.tsv", "train_part2.tsv"),
        ("train_1.tsv", "train_2.tsv"),
        ("train/0000.tsv", "train/0001.tsv"),
    ],
)
def test_numbered_pieces_are_one_split(tmp_path, names):
    assert read(folder(tmp_path, *names)).counts == {"und": {"train": 2}}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("train_v1.tsv", "train_v2.tsv"), "train_v2.tsv holds the same language and split as train_v1.tsv"),
        (("train_100.tsv", "train_500.tsv"), "holds the same language and split"),
        (("fold1/train.tsv", "fold2/train.tsv"), "holds the same language and split"),
        (("de/train.tsv", "de/train.csv"), "holds the same language and split"),
        (("de/train.tsv", "de/all.tsv"), "de/all.tsv names no split"),
        (("train/de.tsv", "train/de_old_test.tsv"), "names both test and train"),
        (("de/train.tsv", "fr/en_train.tsv"), "names both en and fr"),
        (("de/train.tsv", "jp/train.tsv"), "language_map=jp:ja"),
        (("a, b/de_train.tsv", "a, b/de_rest.tsv"), "names no split"),
    ],
)
def test_an_unclear_file_is_refused_and_all_advice_works(tmp_path, names, cause):
    message = refusal(folder(tmp_path, *names))
    assert cause in message and len(advice_in(message)) >= 2
    for advice in advice_in(message):
        assert read(tmp_path, **dict(word.split("=", 1) for word in advice[1::2])).documents


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Satz\tlabel\nein Satz\tx\n", "lacks the column of texts"),
        ("text\nein Satz\n", "lacks the column of labels"),
        (b"text\tlabel\nGr\xc3\xb6\xc3\x9fe \xe9\tx\n", "not valid utf-8"),
    ],
)
def test_a_file_like_the_others_that_cannot_serve_is_not_skipped(tmp_path, content, cause):
    save(folder(tmp_path, "en/data.tsv") / "de/data.tsv", content)
    assert cause in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "pattern", "language", "split"),
    [
        ("data/news_2020_deu_Latn_val.tsv", "data/*_{language}_{split}.tsv", "de", "dev"),
        ("x/y/bzd.TRAIN.tsv", "**/{language}.{split}.tsv", "bzd", "train"),
        ("dev_test_en.tsv", "test=dev_test_{language}.tsv", "en", "test"),
        ("train_fr.tsv", "pt-BR/dev=*", "pt", "dev"),
        ("lang=de/split=test/0.tsv", "lang={language}/split={split}/*", "de", "test"),
    ],
)
def test_a_pattern_gives_language_and_split(tmp_path, name, pattern, language, split):
    corpus = read(folder(tmp_path, name, "other/train.csv"), files=pattern)
    assert corpus.counts == {language: {split: 1}}
    assert [file.path for file in corpus.files if file.skipped] == ["other/train.csv"]


def test_language_map_applies_to_what_a_pattern_captures(tmp_path):
    folder(tmp_path, "en-train.tsv", "zzz-train.tsv")
    assert "'zzz' for a language" in refusal(tmp_path, files="{language}-{split}.tsv")
    assert read(tmp_path, files="{language}-{split}.tsv", language_map="zzz:fr").languages == ("en", "fr")


def test_a_pattern_that_matches_nothing_is_refused_with_one_that_fits(tmp_path):
    message = refusal(folder(tmp_path, "de/train.tsv", "fr/test.tsv"), files="{split}/{language}.tsv")
    assert advice_in(message) == [["--set", "files={language}/{split}.tsv"]]


def test_the_names_of_folders_can_be_ordered(tmp_path):
    folder(tmp_path, "legal/train.tsv", "legal/test.tsv", "news/train.tsv")
    assert ["--set", "files={source}/{split}.tsv", "--set", "order_column=source"] in advice_in(refusal(tmp_path))
    corpus = read(tmp_path, files="{domain}/{split}.tsv", order_column="domain")
    assert corpus.counts == {"legal": {"train": 1, "test": 1}, "news": {"train": 1}}


@pytest.mark.parametrize(("name", "language"), [("train_es", "es"), ("my_train", "und"), ("raw_new_all", "und")])
def test_only_a_likely_name_gives_a_lone_file_its_language(tmp_path, name, language):
    path = save(tmp_path / f"{name}.tsv", table(1))
    assert read(path).languages == (language,)
    assert warned(read(path), "language")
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


def test_a_pooled_file_is_read_instead_of_its_parts_or_not_at_all(tmp_path):
    rows = {code: "".join(f"{code} text {n},x,{code}\n" for n in range(3)) for code in ("en", "de")}
    for name, content in (rows | {"all": "".join(rows.values())}).items():
        save(tmp_path / f"{name}.csv", f"text,label,lang\n{content}")
    advice = advice_in(refusal(tmp_path))
    assert [len(read(tmp_path, files=words[1].removeprefix("files=")).documents) for words in advice] == [6, 6]


def test_unusual_column_names_beside_a_config_file(tmp_path):
    save(tmp_path / "meta.json", '{"a": 1}')
    save(tmp_path / "daten.csv", "Satz,Thema\nein Satz,x\nnoch ein Satz,y\n")
    assert advice_in(refusal(tmp_path)) == [["--set", "text_column=Satz", "--set", "label_column=Thema"]]


def test_a_test_files_labels_under_another_name_are_not_ignored(tmp_path):
    save(tmp_path / "train.csv", "text,label\na,x\nb,y\n")
    save(tmp_path / "test.csv", "text,Thema\nc,x\nd,y\n")
    assert "'Thema' seems to hold its labels" in refusal(tmp_path)

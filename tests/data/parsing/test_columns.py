import pytest

from framing.data.errors import AmbiguousColumn
from tests.data.samples import json_lines, labels_of, read, refusal, save


@pytest.mark.parametrize(
    "header", ["ID,Text,Label,Lang", "doc_id,sentence,category,Language Code", "rewire_id,comment,frames,locale"]
)
def test_usual_names(tmp_path, header):
    [document] = read(save(tmp_path / "a.csv", f"{header},user_id\n7,words,x,de,99\n")).documents
    assert document.as_stored() == ("de", "7", "train", "words", ("x",), None)


@pytest.mark.parametrize(
    ("header", "setting", "choices"),
    [
        ("text,label_a,label_b", "label_column", ("label_a", "label_b")),
        ("text,content,label", "text_column", ("text", "content")),
        ("text,mood,stance", "label_column", ("mood", "stance")),
        ("label,words,more", "text_column", ("label", "words", "more")),
    ],
)
def test_an_unclear_column_is_offered_as_a_choice(tmp_path, header, setting, choices):
    path = save(tmp_path / "a.csv", f"{header}\na,b,c\n")
    with pytest.raises(AmbiguousColumn, match=f"--set {setting}=") as caught:
        read(path)
    assert (caught.value.setting, caught.value.choices) == (setting, choices)
    [document] = read(path, **{setting: choices[-1].upper()}).documents
    chosen = "abc"[header.split(",").index(choices[-1])]
    assert (document.text if setting == "text_column" else document.labels[0]) == chosen


def test_columns_that_cannot_serve(tmp_path):
    assert "no column 'lable'" in refusal(save(tmp_path / "a.csv", "text,label\na,x\n"), label_column="lable")
    assert "2 columns are named 'text'" in refusal(save(tmp_path / "b.csv", "text,text,label\na,b,x\n"))
    assert "no column of labels" in refusal(save(tmp_path / "c.csv", "id,text\n1,a\n"))


def test_a_column_for_each_label(tmp_path):
    path = save(tmp_path / "a.csv", "id,text,sport,sentiment,year\n1,a,1,TRUE,2020\n2,b,0,0,2021\n3,c,1.0,,2022\n")
    assert labels_of(read(path)) == [("sentiment", "sport"), (), ("sport",)]
    assert labels_of(read(path, label_column="sport")) == [("1",), ("0",), ("1",)]
    assert "line 2: the label column 'year' holds '2020'" in refusal(path, label_column="sport,year")


def test_a_stray_value_does_not_hide_a_label_column(tmp_path):
    path = save(tmp_path / "a.csv", "text,x,y,z\na,1,0,1\nb,0,1,0\nc,1,1,1\nd,0,1,2\n")
    assert "line 5: the label column 'z' holds '2'" in refusal(path)


def test_a_column_can_be_turned_off(tmp_path):
    path = save(tmp_path / "a.csv", "id,split,group,text,label\n1,fold1,g,a,x\n1,fold2,g,b,y\n")
    corpus = read(path, id_column="none", split_column="none", group_column="none")
    assert len({document.id for document in corpus.documents}) == 2
    assert {(document.split, document.group) for document in corpus.documents} == {("train", None)}


@pytest.mark.parametrize(
    ("cells", "settings", "languages", "warning"),
    [
        (("English", "de"), {}, ("en", "de"), "'Written in' is read as the language"),
        (("English", "de"), {"language": "fr"}, ("fr",), "'Written in' names several languages"),
        (("English", "de"), {"language_column": "none"}, ("und",), "names no language"),
        (("English", "de"), {"label_column": "written in"}, ("und",), "names no language"),
        (("yes", "no"), {}, ("und",), "names no language"),
        (("no", "no"), {}, ("und",), "names no language"),
        (("English", "ink"), {}, ("und",), "names no language"),
    ],
)
def test_a_column_of_languages_is_known_by_its_cells(tmp_path, cells, settings, languages, warning):
    corpus = read(save(tmp_path / "a.csv", "text,Written in,label\none,{},x\ntwo,{},y\n".format(*cells)), **settings)
    assert corpus.languages == languages
    assert warning in " ".join(corpus.warnings)


@pytest.mark.parametrize("name", ["label_2", "Topic2", "second label", "tags", "notes"])
def test_a_further_label_column_is_not_dropped(tmp_path, name):
    first = "topic" if name == "Topic2" else "label"
    path = save(tmp_path / "a.csv", f"text,{first},{name}\na,farm,rail\nb,rail,farm\nc,farm,farm\nd,rail,rail\n")
    assert f"label_column={first},{name}" in refusal(path)
    assert labels_of(read(path, label_column=f"{first},{name}")).count(("farm", "rail")) == 2


def test_a_column_that_only_renames_the_labels_is_unused(tmp_path):
    corpus = read(save(tmp_path / "a.csv", "text,label,target,year\na,0,farm,1\nb,1,rail,2\nc,0,farm,3\nd,1,rail,4\n"))
    assert [column[:3] for column in corpus.columns] == [
        ("text", "text", 4),
        ("label", "label", 2),
        ("target", "unused", 2),
        ("year", "unused", 4),
    ]


def test_a_label_that_one_language_was_never_given_is_refused(tmp_path):
    path = save(tmp_path / "a.csv", "text,language,joy,fear,anger\na,en,1,0,\nb,en,0,1,\nc,de,0,0,1\nd,de,1,1,0\n")
    assert "'anger' is empty in every row of en" in refusal(path)


def test_where_only_crosses_are_written_an_empty_column_is_a_label(tmp_path):
    save(tmp_path / "en.csv", "text,joy,fear,anger\na,x,,\nb,,x,\n")
    save(tmp_path / "de.csv", "text,joy,fear,anger\nc,x,,x\nd,,x,\n")
    assert read(tmp_path).labels == ("anger", "fear", "joy")


def test_a_test_file_is_not_taken_for_unlabelled_because_its_labels_are_unclear(tmp_path):
    save(tmp_path / "train.csv", "text,label\na,x\nb,y\n")
    save(tmp_path / "test.csv", "text,label,label2\nc,x,y\nd,x,\n")
    assert "test.csv: 'label' holds labels" in refusal(tmp_path)


def test_nested_fields_are_reached_by_dotted_names(tmp_path):
    records = [{"post": {"parts": [{"body": f"t{n}"}]}, "gold": {"by": {"ann": "xy"[n]}}, "id": n} for n in range(2)]
    corpus = read(
        save(tmp_path / "a.jsonl", json_lines(records)), text_column="post.parts.0.body", label_column="gold.by.ann"
    )
    assert [(d.text, d.labels) for d in corpus.documents] == [("t0", ("x",)), ("t1", ("y",))]
    assert ("gold.by.ann", "label") in [column[:2] for column in corpus.columns]


def test_no_label_is_lost_among_0_1_columns(tmp_path):
    def saved(last):
        rows = "".join(f"text {n},{n % 2},{n // 2 % 2},{last[n % len(last)]}\n" for n in range(12))
        return save(tmp_path / "a.csv", f"text,joy,fear,anger\n{rows}")

    assert read(saved(["1.000000e+00", "0.00"])).labels == ("anger", "fear", "joy")
    assert "'anger' looks like one more label, but holds 0, 2, 3" in refusal(saved("023"))

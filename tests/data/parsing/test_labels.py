import pytest

from framing.data import limits
from framing.data.parsing.frames import FRAMES
from tests.data.samples import labels_of, read, refusal, warned
from tests.support.task_fixtures import write_rows


@pytest.fixture
def file_with(tmp_path):
    def write(train, test=()):
        cells = [("train", cell) for cell in train] + [("test", cell) for cell in test]
        rows = [(number, f"text {number}", "en", *cell) for number, cell in enumerate(cells)]
        return write_rows(tmp_path / "a.tsv", [("id", "text", "language", "split", "label"), *rows])

    return write


@pytest.mark.parametrize(
    "cell", ["a,b", "b, a", "a; b", "a|b", "a\nb", '["a","b"]', "['a', 'b']", "['a' 'b']", "[a, b]", "a,b,a,"]
)
def test_a_list_in_one_cell(file_with, cell):
    corpus = read(file_with([cell, "a", "b", ""]))
    assert (corpus.task, labels_of(corpus)) == ("multi-label", [("a", "b"), ("a",), ("b",), ()])


def test_pythons_tuples_and_sets_are_lists(file_with):
    corpus = read(file_with(["('a', 'b')", "('a',)", "{'b', 'a'}", "()", "(other)"]))
    assert labels_of(corpus) == [("a", "b"), ("a",), ("a", "b"), (), ("(other)",)]


def test_a_label_may_hold_a_comma(file_with):
    corpus = read(file_with(["threats, plans", "none"]))
    assert (corpus.task, corpus.labels) == ("single-label", ("none", "threats, plans"))
    for cell in ("threats, plans|none", '["threats, plans", "none"]'):
        assert labels_of(read(file_with([cell]))) == [("none", "threats, plans")]


def test_an_unclear_comma_stops_until_it_is_settled(file_with):
    path = file_with(["arts, culture", "science, culture"])
    assert "could be one label or several" in refusal(path)
    assert read(path, label_separator="none").labels == ("arts, culture", "science, culture")
    assert read(path, label_separator=",").labels == ("arts", "culture", "science")


def test_words_for_missing_values_are_labels(file_with):
    assert read(file_with(["NA", "None", "null", "no"])).labels == ("NA", "no", "None", "null")


def test_spellings_of_one_label_merge_with_a_warning(file_with):
    corpus = read(file_with(["Sport", "Sport", "SPORT", "1.0", "1"]))
    assert corpus.labels == ("1", "Sport")
    assert warned(corpus, "'SPORT', 'Sport'")


@pytest.mark.parametrize("test", [["b"], ["A"] * 9, ["Aa"], ["Economic"], ["a, z"]])
def test_test_labels_decide_nothing_about_training(file_with, test):
    corpus = read(file_with(["a", "b"], test))
    assert (corpus.task, corpus.trained_labels, corpus.official_labels) == ("single-label", ("a", "b"), False)
    assert labels_of(corpus)[:2] == [("a",), ("b",)]


def test_dev_decides_nothing_where_it_is_scored(tmp_path):
    rows = [("text", "split", "label"), ("p", "train", "a"), ("q", "dev", "A"), ("r", "dev", "A"), ("s", "test", "")]
    assert read(write_rows(tmp_path / "a.tsv", rows)).labels == ("a",)


def test_several_labels_only_in_test_need_the_task_named(file_with):
    path = file_with(["a", "b"], ["a,b"])
    assert "line 4: there are 2 labels" in refusal(path)
    assert labels_of(read(path, task="multi-label"))[-1] == ("a", "b")


def test_a_gap_among_single_labels_is_a_fault(file_with):
    assert "line 3: there is no label" in refusal(file_with(["a", "", "b"]))
    assert labels_of(read(file_with(["a", "", "b"]), labelled=False)) == [("a",), None, ("b",)]


@pytest.mark.parametrize("placeholder", ["", "[]", "-1"])
def test_a_test_split_of_placeholders_is_unlabelled(file_with, placeholder):
    assert labels_of(read(file_with(["a,b"], [placeholder] * 2))) == [("a", "b"), None, None]


def test_minus_one_is_a_label_where_training_has_it(file_with):
    assert labels_of(read(file_with(["1", "-1"], ["-1"]))) == [("1",), ("-1",), ("-1",)]


def test_frames_in_any_spelling_are_the_official_fourteen(file_with):
    corpus = read(file_with(["political, ECONOMIC", "quality of life"]))
    assert (corpus.labels, corpus.official_labels) == (FRAMES, True)
    assert labels_of(corpus) == [("Economic", "Political"), ("Quality_of_life",)]
    assert not read(file_with(["Economic", "Political", "Morality", "Sport"])).official_labels


def test_a_misspelt_frame_is_given_the_nearest(file_with):
    message = refusal(file_with(["Economic", "Political", "Morality", "Public_opnion"]))
    assert "line 5: 'Public_opnion' is not a frame. The nearest is Public_opinion." in message


def test_a_spreadsheet_error_is_no_label(file_with):
    assert "line 3: the label is the spreadsheet error" in refusal(file_with(["a", "#N/A"]))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"label {n}" for n in range(limits.MAX_LABELS + 1)] * 2, "501 different labels"),
        ([f"Sentence {n}, with a comma" for n in range(40)], "looks like free text"),
        (["word " * 50, "b"], "over the limit of 200 characters"),
    ],
)
def test_free_text_does_not_become_classes(file_with, cells, cause):
    path = file_with(cells)
    assert cause in refusal(path)
    assert set(labels_of(read(path, labelled=False))) == {None}


@pytest.mark.parametrize(
    "cell",
    [
        "[np.str_('a'), np.str_('b')]",
        "array(['a', 'b'], dtype=object)",
        "frozenset({'a', 'b'})",
        'c("a", "b")',
        "[{'name': 'a'}, {'name': 'b'}]",
        '[{"value": ["a", "b"], "user_id": 1}, {"value": ["b", "a"], "user_id": 2}]',
        '[{"value": ["a", "b"], "status": "submitted"}, {"value": ["c"], "status": "draft"}]',
    ],
)
def test_cells_as_libraries_and_annotation_tools_write_them(file_with, cell):
    assert labels_of(read(file_with([cell, "a"]))) == [("a", "b"), ("a",)]


@pytest.mark.parametrize(
    "cell", ["[np.int64(2), np.int64(5)]", "array([2, 5])", "tensor([2, 5])", "[2. 5.]", "(2, 5)", "{2, 5}"]
)
def test_lists_of_numbers(file_with, cell):
    assert labels_of(read(file_with([cell, "np.float64(2.0)", "set()"]))) == [("2", "5"), ("2",), ()]


def test_annotators_who_disagree_are_a_fault(file_with):
    cell = '[{"value": "a", "user_id": 1}, {"value": "b", "user_id": 2}]'
    assert "line 2: its annotators disagree" in refusal(file_with([cell, "a", "b"]))


def test_only_labels_that_are_made_of_others_are_doubted(file_with):
    assert len(read(file_with(["alarm_set", "alarm_query", "not hate", "hate", "non-sexist", "sexist"])).labels) == 6
    assert "label_separator=+" in refusal(file_with(["a+b", "a", "b"]))


def test_hidden_test_labels_among_others_are_left_out(file_with):
    corpus = read(file_with(["0", "1"], ["1", "-1"]))
    assert (corpus.labels, corpus.left_out) == (("0", "1"), {"unscored": 1})

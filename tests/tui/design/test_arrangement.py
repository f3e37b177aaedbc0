import random

import pytest

from framing.data.errors import InputError
from framing.data.order_text import split_order
from framing.tui.design.arrangement import Arrangement, Entry

LANGUAGES = ("en", "fr", "de", "it")


def arranged(order, language, stage):
    return Arrangement.of(LANGUAGES, split_order(order), Entry(language, stage))


@pytest.mark.parametrize(
    ("order", "cursor", "edit", "expected"),
    [
        ("en,de,fr", ("de", 1), "mixed_or_parted", "en+de,fr"),
        ("en+de,fr", ("fr", 1), "mixed_or_parted", "en+de+fr"),
        ("en+de,fr", ("de", 0), "mixed_or_parted", "en,de,fr"),
        ("en+de+fr", ("en", 0), "mixed_or_parted", "en,de+fr"),
        ("en,fr", ("it", None), "mixed_or_parted", "en,fr+it"),
        ("en+de,fr", ("en", 0), "revisited", "en+de,fr,en"),
        ("en+de,fr,en", ("en", 2), "left_out_or_taken_back", "en+de,fr"),
        ("en+de,fr,en", ("en", 0), "left_out_or_taken_back", "de,fr,en"),
        ("en+de,fr,en", ("fr", 1), "reversed", "en,fr,en+de"),
    ],
)
def test_edits(order, cursor, edit, expected):
    edited = getattr(arranged(order, *cursor), edit)()
    assert (",".join(edited.order), edited.cursor.language) == (expected, cursor[0])


@pytest.mark.parametrize(("order", "cursor"), [("en,fr", ("en", 0)), ("en+de,en", ("en", 1))])
def test_a_mix_that_cannot_be_is_refused(order, cursor):
    with pytest.raises(InputError):
        arranged(order, *cursor).mixed_or_parted()


def test_a_drag_moves_a_whole_stage_and_never_lands_inside_another():
    start = arranged("it,en+de,fr", "it", 0)
    found = [",".join(start.dragged_to(line).order) for line in range(-1, 5)]
    assert found == ["it,en+de,fr"] * 3 + ["en+de,it,fr"] + ["en+de,fr,it"] * 2
    assert arranged("it,en+de,fr", "de", 1).dragged_to(1).order == ("en+de", "it", "fr")


def test_any_sequence_of_edits_leaves_a_valid_order_with_the_cursor_on_an_entry():
    generator = random.Random(0)
    arrangement = arranged("en,fr,de,it", "en", 0)
    without_argument = ["mixed_or_parted", "revisited", "reversed", "shuffled", *["left_out_or_taken_back"] * 2]
    for _ in range(2000):
        edit = generator.choice([*without_argument, "stepped", "moved", "dragged_to"])
        arguments = [] if edit in without_argument else [generator.randint(-2, 5)]
        try:
            arrangement = getattr(arrangement, edit)(*arguments)
        except InputError:
            continue
        assert arrangement.cursor in arrangement.entries
        assert arrangement.stages and all(0 < len(stage) == len(set(stage)) for stage in arrangement.stages)

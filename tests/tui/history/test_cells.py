import pytest
from rich.text import Text

from framing.tui.history.cells import _cut_between_words


@pytest.mark.parametrize(
    ("name", "width", "shown"),
    [
        ("ordered en,fr,de,it,pl,ru,af,da,fy (easiest-first)", 35, "ordered en,fr,de,… (easiest-first)"),
        ("ordered en,fr,de,it,pl,ru,af,da", 19, "ordered en,fr,de,…"),
        ("mine learning_rate=0.000125", 26, "mine …"),
        ("experiment2024rerun", 13, "experiment20…"),
        ("x" * 40, 6, "xxxxx…"),
        ("short", 5, "short"),
    ],
)
def test_a_long_name_keeps_its_short_last_word_and_no_part_of_a_number(name, width, shown):
    assert _cut_between_words(Text(name), width).plain == shown

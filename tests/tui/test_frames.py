import random

import pyte
import pytest
from rich.color import Color, ColorSystem
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip

from framing.tui.colours import DARK, LIGHT, faint_colour, muted_colour, series_colour
from framing.tui.terminal.frames import Frames
from framing.tui.terminal.internals import ChopsUpdate, LayoutUpdate
from framing.tui.terminal.sixteen_colours import _VALUES, _reduced

STYLES = [Style(color=ink, bgcolor=ground) for ink in ("#ff0000", "#00ff00") for ground in ("#000000", "#202020")]


def random_strip(chance, width):
    words = chance.choices(["ab", "  ", "⠁─", "日", "é "], k=width // 2)
    return Strip([Segment(word, chance.choice(STYLES)) for word in words])


def test_an_emulator_shows_what_was_drawn_whichever_frames_are_skipped():
    chance, frames, screen = random.Random(0), Frames(ColorSystem.TRUECOLOR, "utf-8"), pyte.Screen(13, 3)
    wanted = [{x: random_strip(chance, 4) for x in (0, 4, 8)} for _ in range(3)]
    frames.take(LayoutUpdate([line.values() for line in wanted], Region(0, 0, 12, 3)))
    for _ in range(300):
        y, x = chance.randrange(3), chance.choice((0, 4, 8))
        wanted[y][x] = strip = random_strip(chance, 4)
        frames.take(
            ChopsUpdate(
                [{0: None, 4: Strip.blank(4), 8: Strip.blank(4), x: strip}] * 3, [(y, x, x + 4)], [[4, 8, 12]] * 3
            )
        )
        if chance.random() < 0.5:
            pyte.Stream(screen).feed(frames.difference())
            for y, line in enumerate(wanted):
                parts = [part for strip in line.values() for part in strip]
                drawn = [(c, p.style.color.name[1:], p.style.bgcolor.name[1:]) for p in parts for c in p.text]
                assert [cell[:3] for x in range(12) if (cell := screen.buffer[y][x]).data] == drawn
            assert frames.difference() == ""


@pytest.mark.parametrize("theme", [DARK, LIGHT], ids=lambda theme: theme.name)
def test_sixteen_colours_keep_twelve_languages_apart_and_all_text_readable(theme):
    inks = [series_colour(place, theme.dark) for place in range(12)]
    assert len({_reduced(Style(color=ink, bgcolor=theme.background), theme.dark).color for ink in inks}) == 12
    grounds = theme.background, theme.surface, theme.panel, theme.variables["block-cursor-background"]
    for ground in grounds:
        for ink in (*inks, theme.foreground, muted_colour(theme.dark), faint_colour(theme.dark)):
            reduced = _reduced(Style(color=ink, bgcolor=ground), theme.dark)
            assert reduced.color != reduced.bgcolor
    assert len({_reduced(Style(color=inks[0], bgcolor=ground), theme.dark).bgcolor for ground in grounds}) >= 3


def test_rich_turns_each_of_the_sixteen_values_into_its_own_number():
    assert [Color.parse(value).downgrade(ColorSystem.STANDARD).number for value in _VALUES] == list(range(16))

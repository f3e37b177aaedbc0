"""The corpus's languages as a list that is reordered by dragging, or by keys."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from framing.engine.services.design import Language
from framing.tui.actions import action
from framing.tui.colours import language_colour
from framing.tui.styles import stylesheet

_TOGGLE_WIDTH = 3
_LONGEST_NAME = 18


@dataclass
class _Drag:
    code: str
    before: list[str]
    screen_y: int


class OrderList(ScrollView, can_focus=True):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"order-list--cursor", "order-list--dragged", "order-list--quiet"}
    BINDINGS: ClassVar = [
        Binding("up,k", "step(-1)", show=False),
        Binding("down,j", "step(1)", show=False),
        Binding("escape", "cancel_drag", show=False),
        action("K,shift+up", "move(-1)", "Earlier", "Train this language sooner. Also shift+↑.", footer=False),
        action("J,shift+down", "move(1)", "Later", "Train this language later. Also shift+↓.", footer=False),
        action("space", "leave_out", "Leave out", "Leave this language out and score it zero-shot, or take it back."),
        action("r", "reverse", "Reverse", "Turn the order round."),
        action("s", "shuffle", "Shuffle", "Put the languages in another order, at random."),
    ]

    @dataclass
    class Reordered(Message):
        order: tuple[str, ...]

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.order: list[str] = []
        self.cursor = ""
        self._languages: dict[str, Language] = {}
        self._placeholder = ""
        self._drag: _Drag | None = None
        self._lines: list[Language | str] = []

    def show(self, languages: Sequence[Language], order: Sequence[str]) -> None:
        self._end_drag()
        self._languages = {language.code: language for language in languages}
        self.order = [code for code in dict.fromkeys(order) if code in self._languages and self._languages[code].trains]
        if self.cursor not in self._movable():
            self.cursor = next(iter(self._movable()), "")
        self._lay_out()
        self.refresh_bindings()

    def show_placeholder(self, text: str) -> None:
        self._placeholder = text
        self.show([], [])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._languages)

    def action_step(self, by: int) -> None:
        if (codes := self._movable()) and not self._drag:
            self.cursor = codes[max(0, min(codes.index(self.cursor) + by, len(codes) - 1))]
            self._lay_out()

    def action_move(self, by: int) -> None:
        if self.cursor in self.order:
            self._commit(_placed(self.order, self.cursor, self.order.index(self.cursor) + by))
        elif self.cursor and by < 0:
            self.action_leave_out()

    def action_leave_out(self) -> None:
        if self.order == [self.cursor]:
            self.notify("An order needs at least one language.", severity="warning")
        elif self.cursor in self.order:
            self._commit([code for code in self.order if code != self.cursor])
        elif self.cursor:
            self._commit([*self.order, self.cursor])

    def action_reverse(self) -> None:
        self._commit(self.order[::-1])

    def action_shuffle(self) -> None:
        order = self.order
        while order == self.order and len(order) > 1:
            order = random.sample(order, len(order))
        self._commit(order)

    def action_cancel_drag(self) -> None:
        if self._drag:
            self.order = self._drag.before
            self._end_drag()
            self._lay_out()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.action_cancel_drag()  # its release happened outside the terminal
        if event.button != 1 or (offset := event.get_content_offset(self)) is None:
            return
        line = self._line(offset.y + self.scroll_offset.y)
        if not isinstance(line, Language) or not line.trains:
            return
        self.cursor = line.code
        if offset.x >= self.scrollable_content_region.width - _TOGGLE_WIDTH:
            self.action_leave_out()
        else:
            self._drag = _Drag(line.code, self.order, int(event.screen_y))
            self.capture_mouse()
        self._lay_out()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag:
            self._follow(self._drag, event)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if self._drag and int(event.screen_y) != self._drag.screen_y:  # else the list may have scrolled under it
            self._follow(self._drag, event)
        self._drop()

    def on_key(self, event: events.Key) -> None:
        """A key acts on the order that is shown."""
        if event.key != "escape":
            self._drop()

    def on_mouse_release(self) -> None:
        if self.app.mouse_captured is not self:  # a dialog has taken the mouse
            self.action_cancel_drag()

    def _drop(self) -> None:
        if drag := self._drag:
            dropped, self.order = self.order, drag.before
            self._end_drag()
            self._commit(dropped)

    def on_hide(self) -> None:
        self.action_cancel_drag()

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.action_cancel_drag()
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, line = self.scrollable_content_region.width, self._line(y + self.scroll_offset.y)
        text = self._row(line, width) if isinstance(line, Language) else Text(f" {line}", self._style("quiet"))
        text.truncate(width, overflow="ellipsis", pad=True)
        style = self.rich_style + self.app.console.get_style(text.style)
        return Strip(text.render(self.app.console)).apply_style(style)

    def _row(self, language: Language, width: int) -> Text:
        place = self.order.index(language.code) + 1 if language.code in self.order else 0
        dragged = self._drag is not None and self._drag.code == language.code
        current = language.code == self.cursor and self.has_focus
        style = self._style("dragged") if dragged else self._style("cursor") if current else Style()
        colour = Style() if dragged else Style(color=language_colour(language.code, self.app.current_theme.dark))
        quiet = Style() if place or dragged else self._style("quiet")
        everyone = self._languages.values()
        names = min(max(len(other.name) for other in everyone), _LONGEST_NAME, max(width - 19, 6))
        largest = max(other.documents for other in everyone)
        name = Text(language.name, quiet)
        name.truncate(names, overflow="ellipsis", pad=True)
        row = Text("▶" if dragged else "›" if current else " ", style)
        row.append(f"{place or '':>{len(str(len(self._languages)))}} {'≡' if language.trains else ' '} ", quiet)
        row.append(f"{language.code:<3} ", colour + Style(bold=bool(place)))
        row.append_text(name)
        if dragged:
            return row.append(f" ◀ to {place}" if place else " ◀ out")
        row.append(f" {language.documents:>{len(f'{largest:,}')},} ", quiet)
        if place:
            room = width - row.cell_len - _TOGGLE_WIDTH
            row.append("▬" * max(1, round(room * language.documents / largest)), colour)
        if language.trains:
            row.truncate(width - _TOGGLE_WIDTH, pad=True)
            row.append(" × " if place else " + ", self._style("quiet"))
        return row

    def _style(self, name: str) -> Style:
        style = self.get_component_rich_style(f"order-list--{name}")
        return Style(color=style.color) if name == "quiet" else style

    def _line(self, index: int) -> Language | str:
        return self._lines[index] if 0 <= index < len(self._lines) else ""

    def _movable(self) -> list[str]:
        return self.order + [code for code, row in self._languages.items() if row.trains and code not in self.order]

    def _follow(self, drag: _Drag, event: events.MouseEvent) -> None:
        drag.screen_y = int(event.screen_y)
        place = drag.screen_y - self.content_region.y + self.scroll_offset.y
        still_out = drag.code not in drag.before and place > len(drag.before)
        if (order := drag.before if still_out else _placed(drag.before, drag.code, place)) != self.order:
            self.order = order
            self._lay_out()

    def _end_drag(self) -> None:
        if self._drag:
            self._drag = None
            self.release_mouse()

    def _commit(self, order: list[str]) -> None:
        if order != self.order and not self._drag:
            self.order = order
            self.post_message(self.Reordered(tuple(order)))
        self._lay_out()

    def _lay_out(self) -> None:
        self._lines = [self._languages[code] for code in self.order] if self._languages else [self._placeholder]
        if left_out := self._movable()[len(self.order) :]:
            self._lines += ["", "Left out: scored zero-shot", *(self._languages[code] for code in left_out)]
        if test_only := [language for language in self._languages.values() if not language.trains]:
            self._lines += ["", "Test only: scored zero-shot", *test_only]
        self.virtual_size = Size(1, len(self._lines))
        if self.cursor:
            line = self._lines.index(self._languages[self.cursor])
            self.scroll_to_region(Region(0, line, 1, 1), animate=False, immediate=True)
        self.refresh()


def _placed(order: list[str], code: str, place: int) -> list[str]:
    others = [other for other in order if other != code]
    place = max(place, 0)
    return [*others[:place], code, *others[place:]]

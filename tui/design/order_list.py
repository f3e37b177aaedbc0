"""Draws the corpus's languages (or a column's values) as a list that is reordered by dragging or with keys.

Textual has no list whose items can be dragged, so this one draws its own lines. What each edit does to the order is in
`arrangement.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from framing.data.errors import InputError
from framing.engine.services.design import Language
from framing.tui.actions import action
from framing.tui.colours import language_colours
from framing.tui.design.arrangement import Arrangement, Entry
from framing.tui.styles import stylesheet
from framing.tui.text import one_line

_BUTTON_WIDTH = 3
"""The × or + at the end of a line."""
_WIDEST_LABEL = 28
_AGAIN = " again "
"""Stands in place of the number of documents, where a language is revisited."""


@dataclass
class _Drag:
    before: Arrangement
    screen_y: int


class OrderList(ScrollView, can_focus=True):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"order-list--cursor", "order-list--dragged", "order-list--quiet"}
    BINDINGS: ClassVar = [
        Binding("up,k", "step(-1)", show=False),
        Binding("down,j", "step(1)", show=False),
        Binding("escape", "cancel_drag", show=False),
        action("K,shift+up", "move(-1)", "Earlier", "Train this stage sooner. Also shift+↑.", footer=False),
        action("J,shift+down", "move(1)", "Later", "Train this stage later. Also shift+↓.", footer=False),
        action("space", "leave_out", "Leave out", "Leave this one out and score it zero-shot, or take it back."),
        action("M", "mix", "Mix", "Mix this one into the stage above, or part it from its stage again."),
        action("R", "revisit", "Revisit", "Train on this one again, in a new last stage."),
        action("r", "reverse", "Reverse", "Turn the order round."),
        action("s", "shuffle", "Shuffle", "Put the stages in another order, at random."),
    ]

    @dataclass
    class Reordered(Message):
        order: tuple[str, ...]

    def __init__(self) -> None:
        super().__init__()
        self.arrangement = Arrangement()
        self._languages: dict[str, Language] = {}
        self._colours: dict[bool, dict[str, str]] = {}
        """Each language's colour, for the dark theme (True) and the light one."""
        self._placeholder = ""
        self._drag: _Drag | None = None
        self._lines: list[Entry | str] = []
        """Each line is an entry, or a heading."""

    @property
    def order(self) -> list[str]:
        return list(self.arrangement.order)

    @property
    def line_count(self) -> int:
        return len(self._lines)

    def show(self, languages: Sequence[Language], order: Sequence[str]) -> None:
        self._end_drag()
        self._languages = {language.code: language for language in languages}
        self._colours = {dark: language_colours(list(self._languages), dark) for dark in (True, False)}
        trainable = [language.code for language in languages if language.trains]
        self._lay_out(Arrangement.of(trainable, order, self.arrangement.cursor))
        self.refresh_bindings()

    def show_placeholder(self, text: str) -> None:
        self._placeholder = text
        self.show([], [])

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.arrangement.trainable)

    def action_step(self, by: int) -> None:
        self._edit(lambda arrangement: arrangement.stepped(by))

    def action_move(self, by: int) -> None:
        self._edit(lambda arrangement: arrangement.moved(by))

    def action_leave_out(self) -> None:
        self._edit(Arrangement.left_out_or_taken_back)

    def action_mix(self) -> None:
        self._edit(Arrangement.mixed_or_parted)

    def action_revisit(self) -> None:
        self._edit(Arrangement.revisited)

    def action_reverse(self) -> None:
        self._edit(Arrangement.reversed)

    def action_shuffle(self) -> None:
        self._edit(Arrangement.shuffled)

    def _edit(self, change: Callable[[Arrangement], Arrangement]) -> None:
        self._drop()
        before = self.arrangement
        try:
            self._lay_out(change(before))
        except InputError as error:
            self.notify(error.text, severity="warning", markup=False)
        self._announce_change(before)

    def _announce_change(self, before: Arrangement) -> None:
        if self.arrangement.stages != before.stages:
            self.post_message(self.Reordered(self.arrangement.order))

    # Dragging

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.action_cancel_drag()  # If a drag is still under way, its button was released outside the terminal.
        offset = event.get_content_offset(self)
        if event.button != 1 or offset is None:
            return
        entry = self._line(offset.y + self.scroll_offset.y)
        if not isinstance(entry, Entry) or not self._languages[entry.language].trains:
            return
        self._lay_out(self.arrangement.pointing_at(entry))
        if offset.x >= self.scrollable_content_region.width - _BUTTON_WIDTH:
            self.action_leave_out()
        else:
            self._drag = _Drag(self.arrangement, int(event.screen_y))
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag:
            self._follow(self._drag, event)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        # If the pointer has not moved, the entry stays where it is shown, even though the list may have scrolled.
        if self._drag and int(event.screen_y) != self._drag.screen_y:
            self._follow(self._drag, event)
        self._drop()

    def on_key(self, event: events.Key) -> None:
        """A key that is pressed during a drag drops the entry first, and so acts on the order that is shown."""
        if event.key != "escape":
            self._drop()

    def on_mouse_release(self) -> None:
        if self.app.mouse_captured is not self:  # A dialog has taken the mouse.
            self.action_cancel_drag()

    def on_hide(self) -> None:
        self.action_cancel_drag()

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.action_cancel_drag()
        self.refresh()

    def action_cancel_drag(self) -> None:
        if self._drag:
            before = self._drag.before
            self._end_drag()
            self._lay_out(before)

    def _follow(self, drag: _Drag, event: events.MouseEvent) -> None:
        drag.screen_y = int(event.screen_y)
        dragged = drag.before.dragged_to(drag.screen_y - self.content_region.y + self.scroll_offset.y)
        if dragged != self.arrangement:
            self._lay_out(dragged)

    def _drop(self) -> None:
        if self._drag:
            before = self._drag.before
            self._end_drag()
            self._announce_change(before)

    def _end_drag(self) -> None:
        if self._drag:
            self._drag = None
            self.release_mouse()
            self.refresh()

    # Drawing

    def _lay_out(self, arrangement: Arrangement) -> None:
        self.arrangement = arrangement
        test_only = [Entry(code, None) for code, language in self._languages.items() if not language.trains]
        self._lines = [*arrangement.ordered] if self._languages else [self._placeholder]
        if len(arrangement.trainable) == 1:
            self._lines += ["", "This is all that can train.", "b orders by another column."]
        if arrangement.left_out:
            self._lines += ["", "Left out: scored zero-shot", *arrangement.left_out]
        if test_only:
            self._lines += ["", "Test only: scored zero-shot", *test_only]
        self.virtual_size = Size(1, len(self._lines))
        if arrangement.cursor in self._lines:
            line = self._lines.index(arrangement.cursor)
            self.scroll_to_region(Region(0, line, 1, 1), animate=False, immediate=True)
        self.refresh()

    def _line(self, index: int) -> Entry | str:
        return self._lines[index] if 0 <= index < len(self._lines) else ""

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        line = self._line(y + self.scroll_offset.y)
        text = self._entry_text(line, width) if isinstance(line, Entry) else Text(f" {line}", self._quiet_style())
        text.truncate(width, overflow="ellipsis", pad=True)
        style = self.rich_style + self.app.console.get_style(text.style)
        return Strip(text.render(self.app.console)).apply_style(style)

    def _entry_text(self, entry: Entry, width: int) -> Text:
        """Draw an entry's stage number, its name, its number of documents with a bar, and its button."""
        language = self._languages[entry.language]
        is_cursor = entry == self.arrangement.cursor
        largest = max(other.documents for other in self._languages.values())
        count = f" {language.documents:,} ".rjust(len(f" {largest:,} "))
        if any(map(self.arrangement.is_revisit, self.arrangement.ordered)):
            count = count.rjust(len(_AGAIN))
        lead = self._stage_number(entry)
        label_width = width - 1 - len(lead) - len(count) - _BUTTON_WIDTH

        if is_cursor and self._drag:
            target = " ◀ out" if entry.stage is None else f" ◀ to {entry.stage + 1}"
            label = self._label(language, label_width, Style())
            return Text.assemble("▶", lead, label, target, style=self.get_component_rich_style("order-list--dragged"))

        if is_cursor and self.has_focus:
            text = Text("›", self.get_component_rich_style("order-list--cursor"))
        else:
            text = Text(" ")
        in_order = entry.stage is not None
        colour = Style(color=self._colours[self.app.current_theme.dark][language.code])
        start = len(text)
        text.append(lead)
        text.append_text(self._label(language, label_width, colour + Style(bold=in_order)))
        if self.arrangement.is_revisit(entry):
            text.append(_AGAIN.rjust(len(count)))
        else:
            text.append(count)
        if in_order:
            room = width - text.cell_len - _BUTTON_WIDTH
            text.append("▬" * max(1, round(room * language.documents / largest)), colour)
        else:
            text.stylize_before(self._quiet_style(), start)
        if language.trains:
            text.truncate(width - _BUTTON_WIDTH, pad=True)
            text.append(" × " if in_order else " + ", self._quiet_style())
        return text

    def _stage_number(self, entry: Entry) -> str:
        """Return the number and the handle that begin a line. In a mixed stage, the later lines have a plus sign."""
        digits = len(str(max(len(self._languages), len(self.arrangement.stages))))
        if not self._languages[entry.language].trains:
            number, handle = "", " "
        elif entry.stage is None:
            number, handle = "", "≡"
        elif self.arrangement.stages[entry.stage][0] == entry.language:
            number, handle = str(entry.stage + 1), "≡"
        else:
            number, handle = "", "+"
        return f"{number:>{digits}} {handle} "

    def _label(self, language: Language, room: int, code_style: Style) -> Text:
        """Return a language's code and name, or a column's value, padded to the width of the widest."""
        widest = max(cell_len(f"{other.code:<3} {other.name}".rstrip()) for other in self._languages.values())
        label = Text()
        label.append(one_line(language.code).plain.ljust(3), code_style)
        if language.name:
            label.append(f" {language.name}")
        label.truncate(min(widest, _WIDEST_LABEL, max(room, 6)), overflow="ellipsis", pad=True)
        return label

    def _quiet_style(self) -> Style:
        return Style(color=self.get_component_rich_style("order-list--quiet").color)

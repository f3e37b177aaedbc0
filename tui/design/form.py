"""Shows the study's main choices: rows that open a dialog, and fields that are checked as they are typed."""

from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Static

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.services.draft import LISTED, Draft
from framing.engine.services.settings import settings_line
from framing.engine.study.settings import Settings
from framing.tui.styles import stylesheet
from framing.tui.text import one_line

_FIELDS = (
    "seeds",
    "learning_rate",
    "batch_size",
    "trainable_layers",
    "max_epochs",
    "max_length",
    "patience",
    "replay",
)
_ABOUT_SEEDS = "A verdict needs 3 seeds, and 5 are better. 5..20 trains five, and adds more until it is decided."
_SEEDS_LABEL = "[bold $text-accent]S[/] seeds"
_LABEL_WIDTH = 13
_QUIET = "$foreground 65%"


class Row(Widget, can_focus=True):
    """Shows a key, a topic and its value, such as "c corpus  demo". A click or enter asks to change the value."""

    DEFAULT_CSS = """
    Row {
        height: auto;
        text-wrap: nowrap;
        text-overflow: ellipsis;
        &:hover { background: $surface; }
        &:focus { background: $block-cursor-background; text-style: bold; }
    }
    """
    ALLOW_SELECT = False
    BINDINGS: ClassVar = [Binding("enter,space", "choose", show=False)]

    @dataclass
    class Chosen(Message):
        topic: str

    def __init__(self, topic: str, key: str, *, most_lines: int = 2) -> None:
        super().__init__(id=topic)
        self.value = ""
        self._remark = ""
        self._topic = topic
        self._key = key
        self._most_lines = most_lines

    def show(self, value: str, remark: str = "") -> None:
        """Show the value. The remark follows it in a quieter colour, if there is room."""
        value = one_line(value).plain
        if (value, remark) != (self.value, self._remark):
            self.value = value
            self._remark = remark
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        lines = self._lines(self.size.width)
        remark = f"  {self._remark}" if self.value else self._remark
        if cell_len(lines[-1] + remark) > self.size.width - _LABEL_WIDTH:
            remark = ""
        return Content.assemble(
            (f"{self._key} ", "bold $text-accent"),
            (self._topic.replace("_", " ").ljust(_LABEL_WIDTH - 2), _QUIET),
            ("\n" + " " * _LABEL_WIDTH).join(lines),
            (remark, _QUIET),
        )

    def _lines(self, width: int) -> list[str]:
        """Wrap the value. If it is too long, its last line shows its end, which says most in a path or a name."""
        room = max(width - _LABEL_WIDTH, 2)
        lines: list[str] = []
        rest = self.value
        while cell_len(rest) > room and len(lines) < self._most_lines - 1:
            lines.append(Text(rest).wrap(self.app.console, room, overflow="fold")[0].plain.rstrip())
            rest = rest[len(lines[-1]) :].lstrip()
        if cell_len(rest) > room:
            end_backwards = chop_cells(rest[::-1], room - 1)[0]
            rest = "…" + end_backwards[::-1]
        return [*lines, rest]

    def action_choose(self) -> None:
        self.post_message(self.Chosen(self._topic))

    def on_click(self) -> None:
        self.action_choose()


class StudyForm(Container):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    class Edited(Message):
        """The user has typed in one of the fields."""

    def __init__(self, draft: Draft) -> None:
        super().__init__(classes="box")
        self.draft = draft
        self.faults: dict[str, InputError] = {}
        """For each field whose text is refused, the reason. The draft keeps that field's last valid value."""
        self._corpus = Row("corpus", "c")
        self._preset = Row("preset", "p")
        self._model = Row("model", "m", most_lines=1)
        self._orders = Row("orders", "o")
        self._arms = Row("arms", "a")
        self._study_name = Row("name", "n", most_lines=1)
        self._settings = Row("settings", "t", most_lines=3)
        self._sweep = Row("sweep", "W")
        self._systems = Row("systems", "f")
        self._variants = Container(self._sweep, self._systems, id="variants")
        self._fields = {name: Input(id=name, compact=True) for name in _FIELDS}
        self._about = Static(id="about", classes="hint")
        self.border_title = "Study"
        self.border_subtitle = "w save · O open"

    def compose(self) -> ComposeResult:
        yield from (self._corpus, self._preset, self._model, self._orders, self._arms, self._study_name)
        with Container(id="fields"):
            for name, field in self._fields.items():
                yield Static(_SEEDS_LABEL if name == "seeds" else f"  {name}", classes="label")
                yield field
        yield from (self._settings, self._variants, self._about)

    def fill_fields(self) -> None:
        self.faults.clear()
        with self.prevent(Input.Changed):
            for name, field in self._fields.items():
                field.value = self.draft.typed_seeds if name == "seeds" else one_line(self.draft.typed(name)).plain
                field.remove_class("-faulty")

    def fill_rows(self, corpus_summary: str, planned_name: str) -> None:
        draft = self.draft
        self._corpus.show(draft.data, corpus_summary)
        self._preset.show(draft.preset, "" if draft.chosen_preset else "the default here")
        self._model.show(draft.typed("model"))
        self._orders.show(_listing(["as listed" if order == LISTED else order for order in draft.orders], " · "))
        self._arms.show(_listing(list(draft.arms), ", "))
        name = planned_name or draft.name
        self._study_name.show(name, "" if name else "after the corpus and orders")
        changes = [settings_line({name: value}) for name, value in draft.settings.items()]
        self._settings.show(_listing(changes, " "), "" if changes else "as in the preset")

        self._sweep.show(draft.typed_sweep, "" if draft.sweep else "none")
        systems = _listing([system.name or "(unnamed)" for system in draft.systems], ", ")
        if draft.fusions:
            systems += f" + {counted(len(draft.fusions), 'fusion')}"
        self._systems.show(systems, "" if systems else "just one")
        self._variants.set_class(not draft.sweep and not draft.systems, "-unused")

        for name, field in self._fields.items():
            field.set_class(name in draft.settings, "-changed")

    def on_input_changed(self, event: Input.Changed) -> None:
        name = event.input.id or ""
        self.faults.pop(name, None)
        try:
            if name == "seeds":
                self.draft.set_seeds(event.value)
            elif event.value != self.draft.typed(name):
                self.draft.set(name, event.value)
        except InputError as error:
            self.faults[name] = error
        event.input.set_class(name in self.faults, "-faulty")
        self.post_message(self.Edited())

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        name = event.widget.id or ""
        if name == "seeds":
            self._about.update(_ABOUT_SEEDS)
        elif name in Settings.model_fields:
            self._about.update(one_line(Settings.model_fields[name].description or ""))

    def on_descendant_blur(self) -> None:
        self._about.update("")


def _listing(items: list[str], separator: str) -> str:
    """Join the items. More than two are counted first, since a narrow screen may not show them all."""
    if len(items) > 2:
        return f"{len(items)}: {separator.join(items)}"
    return separator.join(items)

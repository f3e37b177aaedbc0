"""The study's main choices: rows that open a dialog, and fields that are checked as they are typed."""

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
from framing.engine.study.settings import Settings
from framing.tui.styles import stylesheet
from framing.tui.text import one_line

_ROWS = {"corpus": "c", "preset": "p", "model": "m", "orders": "o", "arms": "a", "systems": "f", "name": "n"}
_FIELDS = (
    *("seeds", "learning_rate"),
    *("batch_size", "trainable_layers"),
    *("max_epochs", "max_length"),
    *("patience", "replay"),
)
_SEEDS = "How many seeds to train. A verdict needs 3, better 5. 5..20 adds more until it is decided."
_SEEDS_LABEL = "[bold $text-accent]S[/] seeds"
_LABEL_WIDTH = 13
_QUIET = "$foreground 65%"


class Row(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar = [Binding("enter,space", "choose", show=False)]

    @dataclass
    class Chosen(Message):
        name: str

    def __init__(self, name: str, key: str) -> None:
        super().__init__(id=name)
        self.value, self._remark, self._key, self._topic = "", "", key, name

    def show(self, value: str, remark: str = "") -> None:
        if (shown := (one_line(value).plain, remark)) != (self.value, self._remark):
            self.value, self._remark = shown
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return 1 if cell_len(self.value) <= width - _LABEL_WIDTH else 2

    def render(self) -> Content:
        """A long value takes a second line. Past that it loses its middle, as a path says most at its ends."""
        room = max(self.size.width - _LABEL_WIDTH, 2)
        first = Text(self.value).wrap(self.app.console, room, overflow="fold")[0].plain.rstrip()
        if cell_len(second := self.value[len(first) :].lstrip()) > room:
            second = "…" + chop_cells(second[::-1], room - 1)[0][::-1]
        remark = f"{first and '  '}{self._remark}"
        return Content.assemble(
            (f"{self._key} ", "bold $text-accent"),
            (self._topic.ljust(_LABEL_WIDTH - 2), _QUIET),
            first,
            f"\n{' ' * _LABEL_WIDTH}{second}" if second else "",
            (remark if not second and cell_len(first + remark) <= room else "", _QUIET),
        )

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
        pass

    def __init__(self, draft: Draft) -> None:
        super().__init__(classes="box")
        self.draft = draft
        self.faults: dict[str, str] = {}
        """Why a field's text is not the draft's value."""
        self._rows = {name: Row(name, key) for name, key in {**_ROWS, "settings": "t", "sweep": "W"}.items()}
        self._fields = {name: Input(id=name, compact=True) for name in _FIELDS}
        self._about = Static(id="about", classes="hint")
        self.border_title, self.border_subtitle = "Study", "w save · O open"

    def compose(self) -> ComposeResult:
        yield from (self._rows[name] for name in _ROWS)
        with Container(id="fields"):
            for name, field in self._fields.items():
                yield Static(_SEEDS_LABEL if name == "seeds" else f"  {name}", classes="label")
                yield field
        yield self._rows["sweep"]
        yield self._rows["settings"]
        yield self._about

    def fill_fields(self) -> None:
        self.faults.clear()
        with self.prevent(Input.Changed):
            for name, field in self._fields.items():
                field.value = self.draft.typed_seeds if name == "seeds" else one_line(self.draft.typed(name)).plain
                field.remove_class("-faulty")

    def fill_rows(self, corpus_summary: str) -> None:
        draft, rows = self.draft, self._rows
        orders = ["as listed" if order == LISTED else order for order in draft.orders]
        systems = [system.name or "(unnamed)" for system in draft.systems]
        fused = f"+ {counted(len(draft.fusions), 'fusion')}" if draft.fusions else ""
        rows["corpus"].show(draft.data, corpus_summary)
        rows["preset"].show(draft.preset, "" if draft.chosen_preset else "the default here")
        rows["model"].show(draft.typed("model"))
        rows["orders"].show(_enumerated(orders, " · "))
        rows["arms"].show(_enumerated(list(draft.arms), ", "))
        rows["systems"].show(f"{_enumerated(systems, ', ')} {fused}".strip(), "" if systems else "just this one")
        rows["name"].show(draft.name, "" if draft.name else "after the corpus and orders")
        rows["sweep"].show(draft.typed_sweep)
        rows["sweep"].display = bool(draft.sweep)
        changed = f"{len(draft.settings)} changed" if draft.settings else "as in the preset"
        rows["settings"].show("all others", changed)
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
            self.faults[name] = str(error)
        event.input.set_class(name in self.faults, "-faulty")
        self.post_message(self.Edited())

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        name = event.widget.id or ""
        about = Settings.model_fields[name].description if name in Settings.model_fields else None
        self._about.update(one_line(_SEEDS if name == "seeds" else about or ""))

    def on_descendant_blur(self) -> None:
        self._about.update("")


def _enumerated(items: list[str], separator: str) -> str:
    """Led by their number, where a narrow screen may not show them all."""
    return f"{len(items)}: {separator.join(items)}" if len(items) > 2 else separator.join(items)

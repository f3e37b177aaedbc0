"""The parts of the Engine pane: the queue, the end of the log, and the dialog with the doctor's findings."""

from collections.abc import Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.coordinate import Coordinate
from textual.widgets import DataTable, Static

from framing.engine.services.doctor import Check, examine, trial_training
from framing.engine.store.database import Database
from framing.tui.advice import in_keys
from framing.tui.background import Background, in_worker
from framing.tui.colours import few_colours
from framing.tui.text import plain
from framing.tui.widgets.dialogs import TextDialog
from framing.tui.widgets.remark import Remark

_LOG_LINES = 400
_WIDTH_BESIDE_THE_NAME = 53


class QueueTable(DataTable[Text]):
    """Shows a row for each queued study. The cursor stays with its study when the queue is reordered."""

    BINDINGS: ClassVar = [Binding("k", "cursor_up", show=False), Binding("j", "cursor_down", show=False)]

    def __init__(self) -> None:
        super().__init__(id="queue", cursor_type="row", cursor_foreground_priority="renderable")
        self._study_ids: list[int] = []
        self._name_width = 0

    def on_mount(self) -> None:
        self.set_class(few_colours(self), "-few-colours")

    @property
    def study_id(self) -> int | None:
        return self._study_ids[self.cursor_row] if self._study_ids else None

    def show(self, rows: dict[int, Sequence[Text]], room: int) -> None:
        """Show the queue. `rows` holds each study's id, name, status, runs and time left, and `room` is the width."""
        name_width = min(70, max(10, room - _WIDTH_BESIDE_THE_NAME))
        for cells in rows.values():
            cells[1].truncate(name_width, overflow="ellipsis")
        self.show_header = bool(rows)
        if list(rows) == self._study_ids and name_width == self._name_width:
            self._update(list(rows.values()))
            return
        chosen = self.study_id
        self._study_ids = list(rows)
        self._name_width = name_width
        self.clear(columns=True)
        for title, width in (("Study", 5), ("Name", name_width), ("Status", 9), ("Runs", 9), ("Time", 17)):
            self.add_column(title, width=width)
        self.add_rows(rows.values())
        if chosen in rows:
            self.move_cursor(row=self._study_ids.index(chosen))

    def _update(self, rows: list[Sequence[Text]]) -> None:
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if self.get_cell_at(Coordinate(row, column)) != cell:
                    self.update_cell_at(Coordinate(row, column), cell)


class LogView(VerticalScroll):
    """Shows the end of the engine's log. It keeps to the newest line, unless the user has scrolled back."""

    def __init__(self) -> None:
        super().__init__(id="log", classes="box")
        self.border_title = "Log"
        self._text = Remark()

    def compose(self) -> ComposeResult:
        yield self._text

    def present(self, log: str) -> None:
        lines = log.expandtabs().splitlines()[-_LOG_LINES:]
        self._text.say("\n".join(lines) or "The engine has written no log yet.")

    def watch_show_vertical_scrollbar(self, overflows: bool) -> None:
        """Follow the log's end only while it overflows. Anchoring a shorter log would push it to the box's bottom."""
        self.anchor(overflows)


class Checkup(TextDialog):
    """Checks the devices, the disk and the database, or with `train` trains a small model, and shows the findings."""

    def __init__(self, db: Database, train: bool = False) -> None:
        work = "trains a small model on each device" if train else "examines the machine"
        super().__init__("Doctor", f"The doctor {work}. It starts torch, which takes a few seconds…")
        self._db = db
        self._train = train

    @in_worker
    async def on_mount(self) -> None:
        findings = await Background(self).read(self._examine, slow=True)
        theme = self.app.current_theme
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for finding in findings:
            sign, colour = ("✓", theme.success) if finding.ok else ("✗", theme.error)
            table.add_row(plain(f"{sign} {finding.topic}", colour or ""), plain(finding.detail))
            if finding.mend:
                table.add_row("", plain(in_keys(finding.mend), "bold"))
        self.query_one("#frame").query_one(Static).update(table)

    def _examine(self) -> list[Check]:
        return list(trial_training()) if self._train else examine(self._db.path)

"""Any results table: its sections, heat map, figure and notes, with keys to export and copy it."""

import textwrap
from typing import ClassVar

from rich.table import Table as RichTable
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll

from framing.engine.results.table import Table
from framing.engine.store.database import Database
from framing.tui.actions import action
from framing.tui.advice import reworded
from framing.tui.background import Background
from framing.tui.colours import few_colours
from framing.tui.styles import stylesheet
from framing.tui.text import one_line, plain
from framing.tui.widgets.dialogs import TextDialog
from framing.tui.widgets.exporting import copy_table, export_table
from framing.tui.widgets.grid import Grid
from framing.tui.widgets.intervals import IntervalPlot
from framing.tui.widgets.plot import Plot
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.table_cells import TableCells, figure_chart

_LEAST_FIGURE_ROWS = 8
_MOST_COMPARED_ROWS = 5000


class TableView(Vertical):
    """Call `show(table)`, or `show_message(text)` for an empty state. Its `grid` takes the focus."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar = [
        action("e", "export", "Export", "Write the table to a CSV, JSON, Markdown, LaTeX or text file."),
        action("y", "copy", "Copy", "Copy the table to the local clipboard, also over SSH."),
        action("N", "read_notes", "Notes", "Read all of the table's notes.", footer=False),
    ]

    def __init__(self, db: Database, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.table: Table | None = None
        self.grid = Grid()
        self._cells: TableCells | None = None
        self._figure, self._cut, self._notes = Plot("figure"), Remark("cut"), Remark()
        self._notes_box = VerticalScroll(self._notes, id="notes", can_focus=False)
        self._intervals = IntervalPlot()
        self._figure.display = self._intervals.display = False
        self._background = Background(self, db)

    def compose(self) -> ComposeResult:
        yield from (self._intervals, self.grid, self._cut, self._figure, self._notes_box)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._fill, init=False)

    def on_resize(self) -> None:
        self._fill()

    def show(self, table: Table) -> None:
        if table is self.table or (len(table.rows) < _MOST_COMPARED_ROWS and table == self.table):
            return
        if self.table is None or table.name != self.table.name:
            self.grid.cursor = self.grid.shift = 0
            self.grid.scroll_to(0, 0, animate=False, immediate=True)
        self.table = table
        self.border_title = one_line(table.title)
        self._notes.say(reworded(self, "\n".join(table.notes)))
        self._notes_box.display = bool(table.notes)
        self.set_class(not table.rows, "-message")
        self._fill()
        self.refresh_bindings()

    def show_message(self, message: str) -> None:
        self.table = self._cells = None
        self.border_title = self.border_subtitle = None
        self._figure.display = self._intervals.display = False
        self._cut.say("")
        self._notes.say(reworded(self, message))
        self._notes_box.display = True
        self.add_class("-message")
        self.grid.show((), 0, lambda _: ())
        self.grid.styles.max_height, self._notes_box.styles.max_height = 1, None
        self.refresh_bindings()

    def _fill(self) -> None:
        if (table := self.table) is None or not self.size.width:
            return
        dark = self.app.current_theme.dark
        self._cells = cells = TableCells(table, self.size.width - 1, dark, shades=few_colours(self))
        self.grid.show(cells.columns, cells.count, cells.line, cells.rules, cells.gap)
        self._figure.display = table.figure is not None
        if table.figure:
            self._figure.border_title = one_line(f"{table.figure.y_title}, by {table.figure.x_title.lower()}")
            self._figure.show(figure_chart(table.figure, dark))
        self._share_out_rows(cells)
        self.on_grid_moved()

    def _share_out_rows(self, cells: TableCells) -> None:
        """The notes get what the rows leave, and at least a quarter."""
        table, (width, height) = cells.table, self.size
        if table.intervals:
            self._intervals.styles.height = taken = min(len(table.intervals) + 2, max(4, height // 2))
            height -= taken
        too_wide = sum(column.width + cells.gap for column in self.grid.columns) > width
        rows = max(1, self.grid.virtual_size.height)
        room = max(height // 4, height - rows - _LEAST_FIGURE_ROWS * self._figure.display, 2)
        notes = sum(len(textwrap.wrap(note, max(1, width - 3))) for note in table.notes)
        self.grid.styles.max_height, self._notes_box.styles.max_height = rows, room
        hints = (
            ["←→ more columns"] * too_wide
            + ["enter shows ± SD"] * cells.hides_spreads
            + ["N all notes"] * (notes >= room)
        )
        self.border_subtitle = " · ".join([f"{len(table.rows):,} rows"] * (rows > height - min(notes, room)) + hints)

    def on_grid_moved(self) -> None:
        """Spell out the texts of the cursor's row that had to be cut."""
        if self._cells and self.grid.count:
            table, row = self._cells.table, self._cells.row_of(self.grid.cursor)
            self._intervals.show(
                table.intervals, sum("low" in other for other in table.rows[: row * bool(table.intervals)])
            )
            line = self._cells.line(self.grid.cursor)
            cells = zip(line, self.grid.columns, strict=True) if len(line) == len(self.grid.columns) else ()
            self._cut.say(" · ".join(cell.plain.strip() for cell, column in cells if cell.cell_len > column.width))
        else:
            self._cut.say("")

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        if self._cells and message.row < self._cells.count:
            row = self._cells.row_of(message.row)
            fields = RichTable.grid(padding=(0, 2))
            for column in self._cells.table.columns:
                fields.add_row(one_line(column.title, "bold"), Text(column.text(self._cells.table.rows[row]).strip()))
            self.app.push_screen(TextDialog(f"Row {row + 1:,}", fields))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "read_notes":
            return bool(self.table and self.table.notes)
        return self.table is not None or action not in ("export", "copy")

    def action_read_notes(self) -> None:
        if self.table:
            self.app.push_screen(TextDialog("Notes", plain(reworded(self, "\n\n".join(self.table.notes)))))

    def action_export(self) -> None:
        if table := self.table:
            export_table(self, self._background, table.name, lambda: table)

    def action_copy(self) -> None:
        if table := self.table:
            copy_table(self, self._background, lambda: table)

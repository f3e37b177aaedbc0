"""Shows any results table, with its intervals, its figure and its notes, and with keys to export and copy it."""

import textwrap
from typing import ClassVar

from rich.table import Table as RichTable
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll

from framing.data.errors import InputError
from framing.data.notes import as_note
from framing.engine.results.table import Table
from framing.engine.store.database import Database
from framing.tui.actions import action
from framing.tui.advice import in_keys, reworded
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
"""A longer table is redrawn without first checking whether it has changed."""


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
        self._figure = Plot("figure")
        self._cut = Remark("cut")
        self._notes = Remark()
        self._worded_notes: list[tuple[str, str]] = []
        """Each note's kind, and its text with its fixes as keys."""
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

    def show(self, table: Table, study_id: int | None = None) -> None:
        """Show a table, unless it is shown already. The fixes in its notes apply to the study `study_id`."""
        if table is self.table or (len(table.rows) < _MOST_COMPARED_ROWS and table == self.table):
            return
        if self.table is None or table.name != self.table.name:
            self.grid.cursor = 0
            self.grid.shift = 0
            self.grid.scroll_to(0, 0, animate=False, immediate=True)
        self.table = table
        self.border_title = one_line(table.title)
        self._worded_notes = [(as_note(note).kind, reworded(self, note, study_id)) for note in table.notes]
        self._notes_box.display = bool(table.notes)
        self.set_class(not table.rows, "-message")
        self._fill()
        self.refresh_bindings()

    def show_message(self, message: str | InputError) -> None:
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
        table = self.table
        if table is None or not self.size.width:
            return
        dark = self.app.current_theme.dark
        cells = TableCells(table, self.size.width - 1, dark, shades=few_colours(self))
        self._cells = cells
        self.grid.show(cells.columns, cells.count, cells.line, cells.rules, cells.gap)
        self._notes.say(Text("\n").join(self._styled_note(kind, text) for kind, text in self._worded_notes))
        self._figure.display = table.figure is not None
        if table.figure:
            self._figure.border_title = one_line(f"{table.figure.y_title}, by {table.figure.x_title.lower()}")
            self._figure.show(figure_chart(table.figure, dark))
        self._share_out_rows(cells)
        self.on_grid_moved()

    def _styled_note(self, kind: str, text: str) -> Text:
        """Style a note by its kind, so that findings and caveats stand out from legends and advice."""
        theme = self.app.current_theme
        if kind == "caveat":
            return Text.assemble(("! ", f"bold {theme.warning}"), plain(text, theme.foreground or ""))
        if kind == "finding":
            return plain(text, theme.foreground or "")
        return plain(text)

    def _share_out_rows(self, cells: TableCells) -> None:
        """Give the notes what the table leaves of the height, and at least a quarter. Say what is out of view."""
        table = cells.table
        width, height = self.size
        if table.intervals:
            interval_rows = min(len(table.intervals) + 2, max(4, height // 2))
            self._intervals.styles.height = interval_rows
            height -= interval_rows
        table_rows = max(1, self.grid.virtual_size.height)
        figure_rows = _LEAST_FIGURE_ROWS if table.figure else 0
        room_for_notes = max(height // 4, height - table_rows - figure_rows, 2)
        self.grid.styles.max_height = table_rows
        self._notes_box.styles.max_height = room_for_notes

        note_rows = sum(len(textwrap.wrap(text, max(1, width - 5))) for _, text in self._worded_notes)
        hints = []
        if table_rows > height - min(note_rows, room_for_notes):
            hints.append(f"{len(table.rows):,} rows")
        if sum(column.width + cells.gap for column in self.grid.columns) > width:
            hints.append("←→ more columns")
        if cells.hides_spreads:
            hints.append("enter shows ± SD")
        if note_rows >= room_for_notes:
            hints.append("N all notes")
        self.border_subtitle = " · ".join(hints)

    def on_grid_moved(self) -> None:
        """Bring the interval of the cursor's row into view, and spell out the texts of that row that were cut."""
        if not (self._cells and self.grid.count):
            self._cut.say("")
            return
        table = self._cells.table
        chosen = 0
        if table.intervals:
            earlier_rows = table.rows[: self._cells.row_of(self.grid.cursor)]
            chosen = sum("low" in row for row in earlier_rows)
        self._intervals.show(table.intervals, chosen)
        line = self._cells.line(self.grid.cursor)
        cut = []
        if len(line) == len(self.grid.columns):
            for cell, column in zip(line, self.grid.columns, strict=True):
                if cell.cell_len > column.width:
                    cut.append(cell.plain.strip())
        self._cut.say(" · ".join(cut))

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        """Open a dialog that shows every field of the chosen row in full."""
        if not (self._cells and message.row < self._cells.count):
            return
        table = self._cells.table
        place = self._cells.row_of(message.row)
        fields = RichTable.grid(padding=(0, 2))
        for column in table.columns:
            fields.add_row(one_line(column.title, "bold"), Text(column.text(table.rows[place]).strip()))
        self.app.push_screen(TextDialog(f"Row {place + 1:,}", fields))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "read_notes":
            return bool(self.table and self.table.notes)
        if action in ("export", "copy"):
            return self.table is not None
        return True

    def action_read_notes(self) -> None:
        if self.table:
            notes = [self._styled_note(as_note(note).kind, in_keys(note)) for note in self.table.notes]
            self.app.push_screen(TextDialog("Notes", Text("\n\n").join(notes)))

    def action_export(self) -> None:
        table = self.table
        if table:
            export_table(self, self._background, table.name, lambda: table)

    def action_copy(self) -> None:
        table = self.table
        if table:
            copy_table(self, self._background, lambda: table)

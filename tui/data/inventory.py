"""Lists a source's files and columns with their roles, and lets the user change one.

A role is what a column holds, such as the text or the labels. The view changes nothing itself: it posts the settings
that would make the change, and the Data pane reads the corpus again with them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.message import Message

from framing.data.corpus import SPLITS
from framing.data.inventory import Role, SourceColumn, SourceFile
from framing.engine.services import inspection
from framing.engine.store.database import Database
from framing.tui.actions import action
from framing.tui.background import Background, in_worker
from framing.tui.widgets.dialogs import Choose, Prompt
from framing.tui.widgets.grid import Grid
from framing.tui.widgets.table_view import TableView

_ROLES: dict[tuple[Role, bool], str] = {
    ("text", False): "The text",
    ("pair", False): "The second text of a pair",
    ("label", False): "The labels",
    ("label", True): "One more column of labels",
    ("language", False): "The language",
    ("order", False): "What to order by, in place of the language",
    ("split", False): "The split",
    ("group", False): "Groups that stay on one side of a split",
    ("id", False): "The id",
    ("unused", False): "Nothing: leave it unused",
}
"""Each choice is a role, and whether the column takes it beside the columns that have it already."""


class Listing(TableView):
    """A table of files or of columns, in which enter asks to change the cursor's row."""

    BINDINGS: ClassVar = [
        action("a", "change", "Change", "Change a file's language or split, or a column's role. Also enter."),
    ]

    @dataclass
    class ChangeRequested(Message):
        listing: "Listing"
        row: int

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        message.prevent_default()
        self.action_change()

    def action_change(self) -> None:
        if self._cells and self._cells.count:
            self.post_message(self.ChangeRequested(self, self._cells.row_of(self.grid.cursor)))

    def move_to_row(self, row: int) -> None:
        """Move the cursor to the first line of a row, since a row may take several lines of the grid."""
        cells = self._cells
        if cells:
            self.grid.move_to(next((line for line in range(cells.count) if cells.row_of(line) == row), 0))


class InventoryView(Container):
    BINDINGS: ClassVar = [action("c", "switch", "Files/columns", "Go from the files to the columns, or back.")]

    @dataclass
    class Changed(Message):
        """The user wants the corpus read with these further settings."""

        values: dict[str, str]

    def __init__(self, db: Database) -> None:
        super().__init__(id="inventory", classes="browser")
        self.files, self.columns = Listing(db, "files", "box"), Listing(db, "columns", "box")
        self._background = Background(self)
        self._source = ""
        self._cursors: dict[Listing, int] = {}
        """Where the user made a change, so that the cursor is still there once the corpus has been read again."""
        self._settings: dict[str, str] = {}
        self._files: tuple[SourceFile, ...] = ()
        self._columns: tuple[SourceColumn, ...] = ()

    def compose(self) -> ComposeResult:
        yield from (self.files, self.columns)

    def show(
        self,
        source: str,
        settings: dict[str, str],
        files: tuple[SourceFile, ...],
        columns: tuple[SourceColumn, ...],
        left_out: Mapping[str, int],
    ) -> None:
        cursors = self._cursors if source == self._source else {}
        self._source, self._settings, self._files, self._columns = source, settings, files, columns
        self.files.show(inspection.files_table(files, left_out))
        self.columns.show(inspection.columns_table(columns))
        for listing, row in cursors.items():
            listing.move_to_row(row)
        if not files:
            self.files.show_message("No file can be listed. The view counts says why.")
        if not columns:
            self.columns.show_message("The columns are listed once the files can be read. The view counts says more.")

    def action_switch(self) -> None:
        other = self.columns if self.files.grid.has_focus else self.files
        other.grid.focus()

    def show_message(self, message: str) -> None:
        self.files.show_message(message)
        self.columns.show_message("")

    @in_worker
    async def on_listing_change_requested(self, message: Listing.ChangeRequested) -> None:
        self._cursors = {message.listing: message.row}
        if message.listing is self.files:
            values = await self._ask_about_file(self._files[message.row])
        else:
            values = await self._ask_about_column(self._columns[message.row])
        if values:
            self.post_message(self.Changed(values))

    async def _ask_about_column(self, column: SourceColumn) -> dict[str, str]:
        choice = await self.app.push_screen_wait(Choose(f"{column.name} holds", _ROLES, (column.role, False)))
        if choice is None:
            return {}
        role, beside = choice
        return inspection.settings_for_role(self._columns, column.name, role, beside=beside)

    async def _ask_about_file(self, file: SourceFile) -> dict[str, str]:
        choices: dict[str, str] = {split: f"Read it as {split}" for split in SPLITS}
        choices |= {"language": "Give it a language", "skip": "Leave it out"}
        choice = await self.app.push_screen_wait(Choose(file.path, choices, "skip" if file.skipped else file.split))
        if choice is None:
            return {}
        language = ""
        if choice == "language":
            prompt = Prompt(f"The language of {file.path}", file.language or "", "Give a code or a name, such as de.")
            typed = await self.app.push_screen_wait(prompt)
            if not typed:
                return {}
            language = typed
        split = next((own for own in SPLITS if own == choice), None)
        return await self._background.read(
            lambda: inspection.settings_for_file(
                self._source, self._settings, file.path, language=language, split=split
            )
        )

"""The dialog that shows the settings in which some runs differ."""

from textual.app import ComposeResult

from framing.engine.services import run_details
from framing.engine.store.database import Database
from framing.tui.background import Background
from framing.tui.widgets.dialogs import Dialog
from framing.tui.widgets.table_view import TableView


class DiffScreen(Dialog[None]):
    DEFAULT_CSS = "DiffScreen TableView { height: 70vh; max-height: 20; background: $background; }"
    KEYS = "e export · y copy · esc close"

    def __init__(self, db: Database, run_ids: list[int]) -> None:
        super().__init__("Settings that differ")
        self.add_class("-large")
        self.view = TableView(db)
        self._db = db
        self._run_ids = run_ids

    def body(self) -> ComposeResult:
        yield self.view

    def on_mount(self) -> None:
        Background(self, self._db).load(
            lambda: run_details.settings_table(self._db, self._run_ids, differences_only=True),
            self.view.show,
            failed=self.view.show_message,
        )

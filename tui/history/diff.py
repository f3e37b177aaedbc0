"""The settings in which some runs differ."""

from textual.app import ComposeResult

from framing.engine.services.run_details import settings_table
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
        self._db, self._run_ids = db, run_ids

    def body(self) -> ComposeResult:
        yield self.view

    def on_mount(self) -> None:
        Background(self, self._db).load(
            lambda: settings_table(self._db, self._run_ids, differences_only=True),
            self.view.show,
            failed=lambda error: self.view.show_message(str(error)),
        )

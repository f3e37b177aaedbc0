"""The doctor's findings."""

from rich.table import Table
from rich.text import Text
from textual.widgets import Static

from framing.engine.services.doctor import Check, examine
from framing.engine.store.database import Database
from framing.tui.background import Background
from framing.tui.text import plain
from framing.tui.widgets.dialogs import TextDialog


class Checkup(TextDialog):
    def __init__(self, db: Database) -> None:
        super().__init__("Doctor", "Examining the machine. This starts torch, which takes a few seconds…")
        self._db = db

    def on_mount(self) -> None:
        Background(self).load(lambda: examine(self._db.path), self._present)

    def _present(self, findings: list[Check]) -> None:
        theme, table = self.app.current_theme, Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for finding in findings:
            sign, colour = ("✓", theme.success) if finding.ok else ("✗", theme.error)
            table.add_row(Text(f"{sign} {finding.topic}", colour or ""), plain(finding.detail))
            if finding.mend:
                table.add_row("", plain(finding.mend, "bold"))
        self.query_one("#frame").query_one(Static).update(table)

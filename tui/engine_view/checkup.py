"""The doctor's findings."""

from rich.table import Table
from rich.text import Text
from textual.widgets import Static

from framing.engine.services.doctor import Check, examine, trial_training
from framing.engine.store.database import Database
from framing.tui.advice import in_keys
from framing.tui.background import Background
from framing.tui.text import plain
from framing.tui.widgets.dialogs import TextDialog


class Checkup(TextDialog):
    def __init__(self, db: Database, train: bool = False) -> None:
        work = "Training a small model on each device" if train else "Examining the machine"
        super().__init__("Doctor", f"{work}. This starts torch, which takes a few seconds…")
        self._examine = (lambda: list(trial_training())) if train else (lambda: examine(db.path))

    def on_mount(self) -> None:
        Background(self).load(self._examine, self._present, slow=True)

    def _present(self, findings: list[Check]) -> None:
        theme, table = self.app.current_theme, Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for finding in findings:
            sign, colour = ("✓", theme.success) if finding.ok else ("✗", theme.error)
            table.add_row(Text(f"{sign} {finding.topic}", colour or ""), plain(finding.detail))
            if finding.mend:
                table.add_row("", plain(in_keys(finding.mend), "bold"))
        self.query_one("#frame").query_one(Static).update(table)

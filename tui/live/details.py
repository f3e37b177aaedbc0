"""The test scores and the settings of the runs on show. They are read only while they are looked at."""

from textual.app import ComposeResult
from textual.containers import Vertical

from framing.engine.results.table import Table
from framing.engine.services.live import PlottedRuns
from framing.engine.services.run_details import settings_table
from framing.engine.store.database import Database
from framing.tui.background import Background
from framing.tui.widgets.table_view import TableView


class Details(Vertical):
    def __init__(self, db: Database) -> None:
        super().__init__()
        self.display = False
        self._db, self._background = db, Background(self, db)
        self._view = TableView(db, classes="box")
        self._shown = ""
        self._subject: tuple[PlottedRuns, int | None] | None = None
        self._loaded: object = None

    def compose(self) -> ComposeResult:
        yield self._view

    def switch(self, name: str) -> None:
        self._shown, self.display = name, name in ("Table", "Settings")
        if self._subject:
            self.show(*self._subject)

    def show(self, plotted: PlottedRuns, baseline: int | None) -> None:
        self._subject = plotted, baseline
        runs, name = (
            list({t.run.id: t.run for subject in plotted.subjects for t in subject.seeds}.values()),
            self._shown,
        )
        if self.display and (name, runs, baseline) != self._loaded:
            self._loaded = name, runs, baseline
            ids = [run.id for run in runs] if name == "Table" else [subject.run.id for subject in plotted.subjects]
            self._background.load(
                lambda: self._build(name, ids, baseline),
                self._view.show,
                failed=lambda error: self._view.show_message(str(error)),
                slow=True,
            )

    def _build(self, name: str, run_ids: list[int], baseline: int | None) -> Table:
        if name == "Settings":
            return settings_table(self._db, run_ids)
        from framing.engine.services.tables import build_table

        return build_table(self._db, "compare", run_ids=run_ids, baseline=baseline)

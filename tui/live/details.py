"""Shows the test scores or the settings of the plotted runs. They are read only while one of these views is open."""

from textual.app import ComposeResult
from textual.containers import Vertical

from framing.data.errors import InputError
from framing.engine.services.live import PlottedRuns
from framing.engine.services.run_details import settings_table
from framing.engine.services.tables import build_table
from framing.engine.store.database import Database
from framing.tui.advice import reworded
from framing.tui.background import Background
from framing.tui.widgets.table_view import TableView


class Details(Vertical):
    def __init__(self, db: Database) -> None:
        super().__init__()
        self.display = False
        self._db = db
        self._background = Background(self, db)
        self._view = TableView(db, classes="box")
        self._last_asked: object = None

    def compose(self) -> ComposeResult:
        yield self._view

    def show_settings(self, plotted: PlottedRuns) -> None:
        ids = [subject.run.id for subject in plotted.subjects]
        if ids != self._last_asked:
            self._last_asked = ids
            self._background.load(lambda: settings_table(self._db, ids), self._view.show, failed=self._explain)

    def show_scores(self, plotted: PlottedRuns, baseline: int | None) -> None:
        runs = [seed.run for subject in plotted.subjects for seed in subject.seeds]

        if (runs, baseline) != self._last_asked:
            self._last_asked = runs, baseline
            ids = [run.id for run in runs]
            self._background.load(
                lambda: build_table(self._db, "compare", run_ids=ids, baseline=baseline),
                self._view.show,
                failed=self._explain,
                slow=True,
            )

    def _explain(self, error: InputError) -> None:
        self._view.show_message(reworded(self, error))

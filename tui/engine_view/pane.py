"""Engine: the queue, the workers, the machine's load, the disk and the log."""

import time
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from framing.data.wording import counted
from framing.engine.services import control, storage
from framing.engine.services.status import (
    EngineOverview,
    EngineStatus,
    engine_overview,
    notices,
)
from framing.engine.store.database import Database
from framing.engine.store.records import StudyRecord
from framing.tui import study_control
from framing.tui.actions import action
from framing.tui.advice import in_keys
from framing.tui.engine_view.checkup import Checkup
from framing.tui.engine_view.log_view import LogView
from framing.tui.messages import StudyLaunched, WorkerChosen
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import disk_size, one_line, plain, status_text
from framing.tui.time_left import TimeLeft
from framing.tui.widgets.dialogs import Confirm, TextDialog
from framing.tui.widgets.grid import Grid, GridColumn
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.workers import WorkerList

_DISK_SECONDS = 10
_FORECAST_STUDIES = 5


class EnginePane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """The engine is a process of its own. It starts with a launch, takes the studies from the top of the queue,
    outlives the dashboard, and exits when nothing is left. Enter follows a study or a worker in Live."""
    BINDINGS: ClassVar = [
        action("K,shift+up", "move(-1)", "Sooner", "Move the study up the queue. A stage under way ends first."),
        action("J,shift+down", "move(1)", "Later", "Move the study down the queue."),
        action("s", "stop", "Cancel", "Stop the study. It can be resumed from History."),
        action("X", "kill", "End engine", "End a hung engine by force. Its runs can be resumed."),
        action("p", "prune", "Prune", "Remove the weights that no pinned or unfinished run needs."),
        action("d", "doctor", "Doctor", "Check the devices, the disk and the database."),
        action("t", "doctor(True)", "Trial", "Train a small model on each device, check it and time it.", footer=False),
        action("n", "notices", "Notices", "Read what the engine has announced, newest first."),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.queue, self._workers, self.engine_log = Grid("queue"), WorkerList("box"), LogView()
        self._state = EngineOverview(EngineStatus("idle"), [], {}, "")
        self._rows: list[list[Text]] = []
        self._time_left = TimeLeft(db, self.background, self._list_queue)
        self._disk_due = 0.0

    def compose(self) -> ComposeResult:
        yield Remark("trouble")
        with Vertical(id="waiting", classes="box") as box:
            box.border_title = "Queue"
            yield self.queue
            yield Remark("idle", "hint")
        self._workers.border_title, self._workers.display = "Workers", False
        yield self._workers
        yield Remark("load")
        yield Remark("disk")
        yield self.engine_log

    def on_mount(self) -> None:
        self.watch(self.app, "machine_load", self._show_load)

    def on_resize(self, event: events.Resize) -> None:
        self._rows = []
        self._list_queue()

    def _show_load(self, load: str) -> None:
        self.query_one("#load", Remark).say(Text.assemble(("Load  ", "bold"), load))

    def database_changed(self) -> None:
        self.background.load(lambda: engine_overview(self.db), self._present)

    def _present(self, state: EngineOverview) -> None:
        before, self._state = self._state, state
        self.query_one("#trouble", Remark).say(
            state.status.trouble and f"{in_keys(state.status.trouble)} X ends the engine."
        )
        self.query_one("#idle", Remark).say("" if state.queue else "Nothing is queued. Press 1 to design a study.")
        self._workers.display = bool(state.status.workers)
        self._workers.present(state.status.workers, state.stage_names)
        self.engine_log.present(state.log)
        held = [study.id for study, _ in before.queue][self.queue.cursor :][:1]
        ids = [study.id for study, _ in state.queue]
        self._list_queue()
        if held and held[0] in ids and ids.index(held[0]) != self.queue.cursor:
            self.queue.move_to(ids.index(held[0]))
        if ids:
            self._time_left.update(ids[:_FORECAST_STUDIES])
        if state.status.state == "idle" or time.monotonic() >= self._disk_due:
            self._measure_disk()
        if (len(before.queue), before.status.state) != (len(ids), state.status.state):
            self.refresh_bindings()

    def _list_queue(self) -> None:
        theme = self.app.current_theme
        rows = [
            [
                Text(str(study.id)),
                one_line(study.name),
                status_text("running" if counts["running"] else "queued", theme),
                Text(f"{counts['done']}/{counts.total()}"),
                Text(self._time_left.wording(study.id)),
            ]
            for study, counts in self._state.queue
        ]
        if [[cell.plain for cell in row] for row in rows] != [[cell.plain for cell in row] for row in self._rows]:
            self._rows, name = rows, GridColumn("Name", min(70, max(10, self.size.width - 53)))
            columns = [GridColumn("Study", 5), name, GridColumn("Status", 9), GridColumn("Runs", 9), GridColumn("", 17)]
            self.queue.show(columns if rows else [], len(rows), rows.__getitem__)

    def _measure_disk(self) -> None:
        def present(use: storage.DiskUse) -> None:
            sizes = (
                f"database {disk_size(use.database_bytes)} · weights {disk_size(use.weights_bytes)} "
                f"({disk_size(use.prunable_bytes)} can be pruned) · checkpoints {disk_size(use.checkpoints_bytes)} "
                f"· {disk_size(use.free_bytes)} free"
            )
            self.query_one("#disk", Remark).say(Text.assemble(("Disk  ", "bold"), sizes))

        self._disk_due = time.monotonic() + _DISK_SECONDS
        self.background.load(lambda: storage.disk_use(self.db), present, slot="disk", slow=True)

    @property
    def _study(self) -> StudyRecord | None:
        return next((study for study, _ in self._state.queue[self.queue.cursor :]), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        writable, queued = not self.db.read_only, len(self._state.queue)
        return {
            "move": writable and queued > 1,
            "stop": writable and queued > 0,
            "kill": writable and self._state.status.state == "hung",
            "prune": writable or self.db.disk_full,
        }.get(action, True)

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        if message.grid is self.queue and (study := self._study):
            self.post_message(StudyLaunched(study.id))
        elif message.grid is self._workers and message.row < len(self._workers.records):
            self.post_message(WorkerChosen(self._workers.records[message.row].name))

    def action_move(self, places: int) -> None:
        if study := self._study:
            self.background.perform(lambda: control.move_in_queue(self.db, study.id, places))

    def action_stop(self) -> None:
        if study := self._study:
            study_control.ask_to_stop(self, study)

    def action_kill(self) -> None:
        def report(ended: bool) -> None:
            self.app.notify("The engine has been ended." if ended else "No engine runs on this machine.")

        def answered(agreed: bool | None) -> None:
            if agreed:
                self.background.perform(lambda: control.kill_engine(self.db), report)

        question = "End the engine and its workers by force? Their runs can be resumed from the last checkpoint."
        self.app.push_screen(Confirm(question, "End it"), answered)

    def action_prune(self) -> None:
        def report(freed: storage.Freed) -> None:
            self.app.notify(" ".join([f"Freed {disk_size(freed.size)}.", *freed.warnings]))
            self._measure_disk()

        def answered(agreed: bool | None) -> None:
            if agreed:
                self.background.perform(lambda: storage.prune(self.db), report)

        def ask(use: storage.DiskUse) -> None:
            if not use.prunable_bytes:
                answered(True)  # deleted rows may still hold space
                return
            question = (
                f"Remove {disk_size(use.prunable_bytes)} of weights? Results stay, and so do the weights of pinned "
                "and unfinished runs. Any other run must be trained again to label texts or be exported."
            )
            self.app.push_screen(Confirm(question, "Prune"), answered)

        self.background.load(lambda: storage.disk_use(self.db), ask, slot="prune")

    def action_doctor(self, train: bool = False) -> None:
        self.app.push_screen(Checkup(self.db, train))

    def action_notices(self) -> None:
        def read() -> list[str]:
            newest_first = reversed(notices(self.db))
            return [f"{time.strftime('%d %b %H:%M', time.localtime(n.created))}  {n.text}" for n in newest_first]

        def present(lines: list[str]) -> None:
            text = plain(in_keys("\n".join(lines)) or "The engine announces here when a study ends or fails.")
            self.app.push_screen(TextDialog(counted(len(lines), "notice"), text))

        self.background.load(read, present, slot="notices")

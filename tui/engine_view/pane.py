"""The Engine pane shows the queue, the workers, the machine's load, the disk and the log.

The engine is the separate process that trains the queued studies. Each of its workers trains on one device.
"""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from framing.data.wording import counted
from framing.engine.services import control, storage
from framing.engine.services.status import EngineOverview, EngineStatus, engine_overview, notices
from framing.engine.store.database import Database
from framing.tui import study_control
from framing.tui.actions import action
from framing.tui.advice import in_keys
from framing.tui.background import in_worker
from framing.tui.engine_view.widgets import Checkup, LogView, QueueTable
from framing.tui.messages import StudyLaunched, WorkerChosen
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import disk_size, one_line, status_text
from framing.tui.time_left import TimeLeft
from framing.tui.widgets.dialogs import Confirm, TextDialog
from framing.tui.widgets.grid import Grid
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.workers import WorkerList

_DISK_SECONDS = 10
_FORECAST_STUDIES = 5


class EnginePane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """The engine is the process that trains. A launch starts it, and it takes studies from the top of the queue.
    It goes on when you close the dashboard, and exits when the queue is empty.

    A worker trains on one device. Press enter on a study or a worker to follow it in Live."""
    BINDINGS: ClassVar = [
        action("K,shift+up", "move(-1)", "Sooner", "Move the study up the queue. A stage under way ends first."),
        action("J,shift+down", "move(1)", "Later", "Move the study down the queue."),
        action("s", "stop", "Stop", "Stop the study. It can be resumed from History."),
        action("X", "kill", "End engine", "End a hung engine by force. Its runs can be resumed."),
        action("p", "prune", "Prune", "Free the disk of weights that no pinned or unfinished run needs."),
        action("d", "doctor", "Doctor", "Check the devices, the disk and the database."),
        action("t", "doctor(True)", "Trial", "Train a small model on each device, check it and time it.", footer=False),
        action("n", "notices", "Notices", "Read what the engine has announced, newest first."),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.queue = QueueTable()
        self.engine_log = LogView()
        self._workers = WorkerList("box")
        self._workers.border_title = "Workers"
        self._workers.display = False
        self._state = EngineOverview(EngineStatus("idle"), [], {}, "")
        self._time_left = TimeLeft(db, self.background, self._list_queue)
        self._disk_due = 0.0

    def compose(self) -> ComposeResult:
        yield Remark("trouble")
        with Vertical(id="waiting", classes="box") as box:
            box.border_title = "Queue"
            yield self.queue
            yield Remark("idle", "hint")
        yield self._workers
        yield Remark("load")
        yield Remark("disk")
        yield self.engine_log

    def on_mount(self) -> None:
        self.watch(self.app, "machine_load", self._show_load)

    def on_resize(self, event: events.Resize) -> None:
        self._list_queue()

    def database_changed(self) -> None:
        self.background.load(lambda: engine_overview(self.db), self._present)

    def _present(self, state: EngineOverview) -> None:
        before = self._state
        self._state = state
        self.query_one("#trouble", Remark).say(in_keys(state.status.trouble))
        self.query_one("#idle", Remark).say("" if state.queue else "Nothing is queued. Press 1 to design a study.")
        self._workers.display = bool(state.status.workers)
        self._workers.present(state.status.workers, state.stage_names)
        self.engine_log.present(state.log)
        self._list_queue()
        if state.queue:
            self._time_left.update([study.id for study, _ in state.queue[:_FORECAST_STUDIES]])
        if state.status.state == "idle" or time.monotonic() >= self._disk_due:
            self._measure_disk()
        if len(before.queue) != len(state.queue) or before.status.state != state.status.state:
            self.refresh_bindings()

    def _list_queue(self) -> None:
        rows: dict[int, Sequence[Text]] = {}
        for study, counts in self._state.queue:
            rows[study.id] = [
                Text(str(study.id)),
                one_line(study.name),
                status_text("running" if counts["running"] else "queued", self.app.current_theme),
                Text(f"{counts['done']}/{counts.total()}"),
                Text(self._time_left.wording(study.id)),
            ]
        self.queue.show(rows, self.size.width)

    def _show_load(self, load: str) -> None:
        self.query_one("#load", Remark).say(Text.assemble(("Load  ", "bold"), load))

    def _measure_disk(self) -> None:
        self._disk_due = time.monotonic() + _DISK_SECONDS
        self.background.load(lambda: storage.disk_use(self.db), self._show_disk, slot="disk", slow=True)

    def _show_disk(self, use: storage.DiskUse) -> None:
        sizes = [
            f"database {disk_size(use.database_bytes)}",
            f"weights {disk_size(use.weights_bytes)} ({disk_size(use.prunable_bytes)} can be pruned)",
            f"checkpoints {disk_size(use.checkpoints_bytes)}",
            f"{disk_size(use.free_bytes)} free",
        ]
        self.query_one("#disk", Remark).say(Text.assemble(("Disk  ", "bold"), " · ".join(sizes)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        writable = not self.db.read_only
        match action:
            case "move":
                return writable and len(self._state.queue) > 1
            case "stop":
                return writable and len(self._state.queue) > 0
            case "kill":
                return writable and self._state.status.state == "hung"
            case "prune":
                return writable or self.db.disk_full
        return True

    def on_data_table_row_selected(self) -> None:
        if self.queue.study_id is not None:
            self.post_message(StudyLaunched(self.queue.study_id))

    def on_grid_chosen(self, message: Grid.Chosen) -> None:
        if message.row < len(self._workers.records):
            self.post_message(WorkerChosen(self._workers.records[message.row].name))

    @in_worker
    async def action_move(self, places: int) -> None:
        study_id = self.queue.study_id
        if study_id is not None:
            await self.background.call(lambda: control.move_in_queue(self.db, study_id, places))

    def action_stop(self) -> None:
        for study, _ in self._state.queue:
            if study.id == self.queue.study_id:
                study_control.ask_to_stop(self, study)

    @in_worker
    async def action_kill(self) -> None:
        question = "End the engine and its workers by force? Their runs can be resumed from the last checkpoint."
        if await self.app.push_screen_wait(Confirm(question, "End it")):
            ended = await self.background.call(lambda: control.kill_engine(self.db))
            self.notify("The engine has been ended." if ended else "No engine runs on this machine.")

    @in_worker
    async def action_prune(self) -> None:
        use = await self.background.read(lambda: storage.disk_use(self.db))
        if use.prunable_bytes:  # even without such weights, pruning frees the space of deleted rows
            question = (
                f"Remove {disk_size(use.prunable_bytes)} of weights? Results stay, and so do the weights of pinned "
                "and unfinished runs. Any other run must be trained again to label texts or be exported."
            )
            if not await self.app.push_screen_wait(Confirm(question, "Prune")):
                return
        freed = await self.background.call(lambda: storage.prune(self.db))
        self.notify(" ".join([f"Freed {disk_size(freed.size)}.", *map(in_keys, freed.warnings)]))
        self._measure_disk()

    def action_doctor(self, train: bool = False) -> None:
        self.app.push_screen(Checkup(self.db, train))

    @in_worker
    async def action_notices(self) -> None:
        lines = []
        for notice in reversed(await self.background.read(lambda: notices(self.db))):
            when = time.strftime("%d %b %H:%M", time.localtime(notice.created))
            lines.append(f"{when}  {notice.text}")
        text = "\n".join(lines) or "The engine announces here when a study ends or fails."
        self.app.push_screen(TextDialog(counted(len(lines), "notice"), text))

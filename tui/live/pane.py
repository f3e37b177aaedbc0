"""Live: one run's curves as they grow, with its baseline, its table and its settings."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from framing.engine.services.live import Scene, Sight, Wish, look, neighbour
from framing.engine.services.status import EngineStatus
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, HALTED
from framing.tui import study_control
from framing.tui.actions import action
from framing.tui.live.details import Details
from framing.tui.live.plots import Plots
from framing.tui.messages import RunShown
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import duration, one_line, status_text
from framing.tui.time_left import TimeLeft
from framing.tui.widgets.dialogs import Reader
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.switcher import Switcher
from framing.tui.widgets.workers import WorkerList

_EMPTY = "Nothing has been launched yet.\nPress 1 to design a study: its curves will grow here."


class LivePane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """Scores here are on the validation split, after every epoch; Table has the test scores. Dotted upright
    lines part the stages. The dashed line, base, is the shuffled run of the same settings, seed and languages, as a
    mean over the languages that are on. A stage marked cap ended at max_epochs. To overlay other runs, mark them in
    History."""
    BINDINGS: ClassVar = [
        action("s", "stop", "Stop", "Stop the study or this run. It can be resumed."),
        action("r", "resume", "Resume", "Continue the study's stopped, interrupted and failed runs."),
        action("S", "resume_with", "Resume with", "Resume on another device, or with other workers.", footer=False),
        action("E", "show_error", "Error", "Read the whole of this run's error."),
        action("t", "next_view", "Table", "Go round the plots, the run's test scores and its settings."),
        action("n", "step(1)", "Next run", "Show the study's next run."),
        action("p", "step(-1)", "Previous run", "Show the study's run before this one.", footer=False),
        action("w", "follow", "Follow", "Follow the training again; then each worker in turn."),
        action("a", "toggle_seeds", "Seeds", "Draw the mean over the finished seeds, with its spread."),
        action("b", "toggle_baseline", "Baseline", "Overlay the baseline, or leave it out."),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.wish = Wish()
        self.scene: Scene | None = None
        self._status = EngineStatus("idle")
        self._kept: int | None = None
        self._applicable: object = None
        self.plots, self._details, self._workers = Plots(), Details(db), WorkerList()
        self._views = Switcher(["Plots", "Table", "Settings"])
        self._time_left = TimeLeft(db, self.background, self._describe)
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield Remark("empty")
        with Horizontal(id="head"):
            yield Remark("title")
            yield self._views
        yield Remark("trouble")
        yield self.plots
        yield self._details
        yield self._workers
        yield Remark("state")
        yield Remark("notice", "hint")

    def on_mount(self) -> None:
        self._workers.display = False
        self.watch(self.app, "theme", self._describe, init=False)

    def follow_study(self, study_id: int) -> None:
        self._kept = None
        self._show_subject(by_language=True, runs=(), study=study_id, worker="")

    def follow_worker(self, name: str) -> None:
        self._show_subject(by_language=True, runs=(), study=None, worker=name)

    def show_runs(self, run_ids: tuple[int, ...]) -> None:
        self._show_subject(by_language=len(run_ids) == 1, runs=run_ids)

    def set_baseline(self, run_id: int | None) -> None:
        self._ask(baseline=run_id, with_baseline=True)

    def _show_subject(self, by_language: bool, **changes: Any) -> None:
        self.plots.lens = replace(self.plots.lens, by_language=by_language)
        self._views.action_switch(0)
        self._ask(**changes)

    def _ask(self, **changes: Any) -> None:
        self.wish = replace(self.wish, **changes)
        self.database_changed()

    def database_changed(self) -> None:
        wish, kept = self.wish, self._kept
        self.background.load(lambda: look(self.db, wish, kept), self._present)

    def _present(self, sight: Sight) -> None:
        before, scene = self.scene, sight.scene
        self.scene, self._status, self._kept = scene, sight.status, scene.run.id if scene else None
        self.set_class(scene is None, "-empty")
        self.query_one("#empty", Remark).say("" if scene else _EMPTY)
        self._workers.display = bool(sight.status.workers)
        self._workers.present(sight.status.workers, sight.stage_names, "" if self.wish.runs else self.wish.worker)
        if scene:
            if scene != before:
                self.plots.show(scene)
            self._details.show(scene, self.wish.baseline)
            self.plots.stages.present(scene.own, {worker.stage for worker in sight.status.workers if worker.stage})
            if scene.run.status in ACTIVE:
                self._time_left.update([scene.study.id])
            if before is None or before.study.id != scene.study.id:
                self.post_message(RunShown(scene.study.id))
            if before is None:
                self.action_home()
        else:
            self.plots.clear()
        self._describe()
        if (applicable := (scene and scene.run.status, sight.status.state)) != self._applicable:
            self._applicable = applicable
            self.refresh_bindings()

    def _describe(self) -> None:
        if not (scene := self.scene):
            return
        run, theme = scene.run, self.app.current_theme
        title = Text.assemble((f"Run {run.id} ", "dim"), one_line(run.name, "bold"), (f" seed {run.seed}", "dim"))
        state = [status_text(run.status, theme), *map(Text, self._outlook(scene))]
        state.append(one_line(f"study {scene.study.id}: {scene.study.name}", "dim"))
        self.query_one("#title", Remark).say(title)
        self.query_one("#state", Remark).say(Text(" · ").join(state))
        self.query_one("#trouble", Remark).say(one_line(self._trouble(scene)))
        self.query_one("#notice", Remark).say(" ".join([*scene.remarks, scene.study.notice]).strip())

    def _outlook(self, scene: Scene) -> list[str]:
        if scene.run.status not in ACTIVE:
            return ["r resumes"] if scene.run.status in HALTED and not self.db.read_only else []
        if wording := self._time_left.wording(scene.study.id):
            return [wording]
        own = {stage.key for stage in scene.own.stages}
        known = [worker.seconds_left for worker in self._status.workers if worker.stage in own and worker.seconds_left]
        return [f"this stage needs {duration(max(known))} or more"] if known else []

    def _trouble(self, scene: Scene) -> str:
        if self._status.state == "hung":
            return f"{self._status.trouble} The Engine tab (6) can end it."
        if scene.run.status == "interrupted" and not scene.run.error:
            return "Interrupted: the engine ended before this run did. It can go on from its last checkpoint."
        return scene.run.error

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "home":
            return True
        if self.scene is None:
            return False
        run, writable, working = self.scene.run, not self.db.read_only, self._status.state != "idle"
        return {
            "stop": writable and working and run.status in ACTIVE,
            "resume": writable and run.status in HALTED,
            "resume_with": writable and run.status in HALTED,
            "show_error": bool(run.error),
            "follow": working,
        }.get(action, True)

    def action_stop(self) -> None:
        if self.scene:
            study_control.ask_to_stop(self, self.scene.study, self.scene.run.id)

    def action_resume(self) -> None:
        if self.scene:
            study_control.resume(self, self.scene.study.id)
            self._ask(runs=(), study=self.scene.study.id)

    def action_resume_with(self) -> None:
        if self.scene:
            study_control.resume_with_changes(self, self.scene.study.id)

    def action_show_error(self) -> None:
        if self.scene:
            text = f"{self.scene.run.error}\n\nThe Engine tab (6) has the log."
            self.app.push_screen(Reader(f"Run {self.scene.run.id} failed", text))

    def action_next_view(self) -> None:
        self._views.step(1)

    def on_switcher_switched(self, message: Switcher.Switched) -> None:
        self.plots.display = message.name == "Plots"
        self._details.switch(message.name)
        if self.display:
            self.action_home()

    def action_step(self, step: int) -> None:
        if self.scene:
            run = self.scene.run
            self.background.load(lambda: neighbour(self.db, run, step), lambda id_: self._ask(runs=(id_,)), slot="step")

    def action_follow(self) -> None:
        names = ["", *(worker.name for worker in self._status.workers)]
        place = names.index(self.wish.worker) if self.wish.worker in names else 0
        self.follow_worker(names[(place + (not self.wish.runs)) % len(names)])

    def on_grid_chosen(self, message: WorkerList.Chosen) -> None:
        if message.grid is self._workers and message.row < len(self._workers.records):
            self.follow_worker(self._workers.records[message.row].name)

    def action_toggle_seeds(self) -> None:
        self._ask(over_seeds=not self.wish.over_seeds)

    def action_toggle_baseline(self) -> None:
        self._ask(with_baseline=not self.wish.with_baseline)

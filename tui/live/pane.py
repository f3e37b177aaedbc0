"""Live: one run's curves as they grow, with its baseline, its table and its settings."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from framing.engine.services.live import LiveRequest, LiveState, PlottedRuns, look, neighbour
from framing.engine.services.status import EngineStatus
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, HALTED
from framing.tui import study_control
from framing.tui.actions import action
from framing.tui.advice import reworded
from framing.tui.live.details import Details
from framing.tui.live.overview import StudyOverview
from framing.tui.live.plots import Plots
from framing.tui.messages import RunShown
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import duration, one_line, status_text
from framing.tui.time_left import TimeLeft
from framing.tui.widgets.dialogs import TextDialog
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.switcher import Switcher
from framing.tui.widgets.workers import WorkerList

_EMPTY = "Nothing has been launched yet.\nPress 1 to design a study: its curves will grow here."


class LivePane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """Scores here are on the validation split; Table has the test scores. Each language has a strip, tinted
    where it was trained. After each stage the run goes back to its best epoch, ●, and the grey epochs after that are
    rolled back. kept is the score of the weights kept so far, and vs own their change since the language's own stage.
    shuffled is the kept score of the shuffled run with the same settings and seed: a dashed line in tall strips, and
    base in the overlay. One run's Δ is no verdict: Compare has that. To overlay other runs, mark them in History."""
    BINDINGS: ClassVar = [
        action("s", "stop", "Stop", "Stop the study or this run. It can be resumed."),
        action("r", "resume", "Resume", "Continue the study's stopped, interrupted and failed runs."),
        action("S", "resume_with", "Resume with", "Resume on another device, or with other workers.", footer=False),
        action("E", "show_error", "Error", "Read the whole of this run's error."),
        action("t", "next_view", "Table", "Go round the plots, the run's test scores, its settings and the study."),
        action("A", "show_study", "Study", "Show all of the study: its progress and the orders so far."),
        action("n", "step(1)", "Next run", "Show the study's next run."),
        action("p", "step(-1)", "Previous run", "Show the study's run before this one.", footer=False),
        action("w", "follow", "Follow", "Follow the training again; then each worker in turn."),
        action("a", "toggle_seeds", "Seeds", "Draw the mean over the finished seeds, with its spread."),
        action("b", "toggle_baseline", "Baseline", "Overlay the baseline, or leave it out."),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.request = LiveRequest()
        self.plotted: PlottedRuns | None = None
        self._status = EngineStatus("idle")
        self._kept: int | None = None
        self._applicable: object = None
        self.plots, self._details, self._workers = Plots(), Details(db), WorkerList()
        self._views = Switcher(["Plots", "Table", "Settings", "Study"])
        self.overview = StudyOverview(db)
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
        yield self.overview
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
        self.plots.options = replace(self.plots.options, by_language=by_language)
        self._views.action_switch(0)
        self._ask(**changes)

    def _ask(self, **changes: Any) -> None:
        self.request = replace(self.request, **changes)
        self.database_changed()

    def database_changed(self) -> None:
        request, kept = self.request, self._kept
        self.background.load(lambda: look(self.db, request, kept), self._present)

    def _present(self, state: LiveState) -> None:
        before, plotted = self.plotted, state.plotted
        self.plotted, self._status, self._kept = plotted, state.status, plotted.run.id if plotted else None
        self.set_class(plotted is None, "-empty")
        self.query_one("#empty", Remark).say("" if plotted else _EMPTY)
        self._workers.display = bool(state.status.workers)
        self._workers.present(state.status.workers, state.stage_names, "" if self.request.runs else self.request.worker)
        if plotted:
            if plotted != before:
                self.plots.show(plotted)
            self._details.show(plotted, self.request.baseline)
            if self.overview.display:
                self.overview.show(plotted.study.id)
            self.plots.stages.present(plotted.own, {worker.stage for worker in state.status.workers if worker.stage})
            if state.status.state != "idle":
                self._time_left.update([plotted.study.id])
            if before is None or before.study.id != plotted.study.id:
                self.post_message(RunShown(plotted.study.id))
            if before is None:
                self.action_home()
        else:
            self.plots.clear()
            self._views.action_switch(0)
        self._describe()
        if (applicable := (plotted and plotted.run.status, state.status.state)) != self._applicable:
            self._applicable = applicable
            self.refresh_bindings()

    def _describe(self) -> None:
        if not (plotted := self.plotted):
            for name in ("title", "state", "trouble", "notice"):
                self.query_one(f"#{name}", Remark).say("")
            return
        self.overview.show_time_left(self._time_left.wording(plotted.study.id))
        run, theme = plotted.run, self.app.current_theme
        title = Text.assemble((f"Run {run.id} ", "dim"), one_line(run.name, "bold"), (f" seed {run.seed}", "dim"))
        state = [status_text(run.status, theme), *map(Text, self._next_steps(plotted))]
        state.append(one_line(f"study {plotted.study.id}: {plotted.study.name}", "dim"))
        self.query_one("#title", Remark).say(title)
        self.query_one("#state", Remark).say(Text(" · ").join(state))
        self.query_one("#trouble", Remark).say(one_line(reworded(self, self._trouble(plotted))))
        self.query_one("#notice", Remark).say(" ".join([*plotted.remarks, plotted.study.notice]).strip())

    def _next_steps(self, plotted: PlottedRuns) -> list[str]:
        if plotted.run.status not in ACTIVE:
            return ["r resumes"] if plotted.run.status in HALTED and not self.db.read_only else []
        if wording := self._time_left.wording(plotted.study.id):
            return [wording]
        own = {stage.key for stage in plotted.own.stages}
        known = [worker.seconds_left for worker in self._status.workers if worker.stage in own and worker.seconds_left]
        return [f"this stage needs {duration(max(known))} or more"] if known else []

    def _trouble(self, plotted: PlottedRuns) -> str:
        if self._status.state == "hung":
            return f"{self._status.trouble} The Engine tab (6) can end it."
        if plotted.run.status == "interrupted" and not plotted.run.error:
            return "Interrupted: the engine ended before this run did. It can go on from its last checkpoint."
        fallback = "The CPU trains, since torch cannot use the GPU. Press 6 and d for the fix."
        return plotted.run.error or fallback * self._status.cpu_fallback

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "home":
            return True
        if self.plotted is None:
            return False
        run, writable, working = self.plotted.run, not self.db.read_only, self._status.state != "idle"
        return {
            "stop": writable and working and run.status in ACTIVE,
            "resume": writable and run.status in HALTED,
            "resume_with": writable and run.status in HALTED,
            "show_error": bool(run.error),
            "follow": working,
        }.get(action, True)

    def action_stop(self) -> None:
        if self.plotted:
            study_control.ask_to_stop(self, self.plotted.study, self.plotted.run.id)

    def action_resume(self) -> None:
        if self.plotted:
            study_control.resume(self, self.plotted.study.id)
            self._ask(runs=(), study=self.plotted.study.id)

    def action_resume_with(self) -> None:
        if self.plotted:
            study_control.resume_with_changes(self, self.plotted.study.id)

    def action_show_error(self) -> None:
        if self.plotted:
            text = f"{self.plotted.run.error}\n\nThe Engine tab (6) has the log."
            self.app.push_screen(TextDialog(f"Run {self.plotted.run.id} failed", text))

    def action_next_view(self) -> None:
        self._views.step(1)

    def action_show_study(self) -> None:
        self._views.action_switch(0 if self.overview.display else self._views.names.index("Study"))

    def on_switcher_switched(self, message: Switcher.Switched) -> None:
        self.plots.display = message.name == "Plots"
        self._details.switch(message.name)
        self.overview.display = message.name == "Study"
        if self.overview.display and self.plotted:
            self.overview.show(self.plotted.study.id)
        if self.display:
            self.action_home()

    def action_step(self, step: int) -> None:
        if self.plotted:
            run = self.plotted.run
            self.background.load(lambda: neighbour(self.db, run, step), lambda id_: self._ask(runs=(id_,)), slot="step")

    def action_follow(self) -> None:
        names = ["", *(worker.name for worker in self._status.workers)]
        place = names.index(self.request.worker) if self.request.worker in names else 0
        self.follow_worker(names[(place + (not self.request.runs)) % len(names)])

    def on_grid_chosen(self, message: WorkerList.Chosen) -> None:
        if message.grid is self._workers and message.row < len(self._workers.records):
            self.follow_worker(self._workers.records[message.row].name)

    def action_toggle_seeds(self) -> None:
        self._ask(over_seeds=not self.request.over_seeds)

    def action_toggle_baseline(self) -> None:
        self._ask(with_baseline=not self.request.with_baseline)

"""The pane Live follows the run in training. Once its study has ended, the pane shows the study's answer too."""

from collections import Counter
from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from framing.data.wording import counted
from framing.engine.services.answer import Answer, study_answer
from framing.engine.services.live import LiveRequest, LiveState, PlottedRuns, look, neighbour, seed_name
from framing.engine.services.status import EngineStatus
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, HALTED, Status
from framing.tui import study_control
from framing.tui.actions import action
from framing.tui.advice import in_keys, reworded
from framing.tui.background import in_worker
from framing.tui.deciding import train_until_decided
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

_EMPTY = "Nothing has been launched yet.\nPress 1 to design a study, and its curves will grow here."


class LivePane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """Live shows how a run is training. Its scores are on the validation split, and t shows the test scores.
    The upper plot has the mean over the trained languages, the language that ↑ and ↓ select, and the shuffled run with
    the same settings and seed. After each stage, the run goes back to its best epoch (●), and the grey epochs after
    that are discarded. In the table, "since own" is how far a language's score has moved since it was last trained on.
    One run does not show whether order matters: the answer appears here when the study ends, and Compare explains it.
    To overlay other runs, mark them in History."""
    BINDINGS: ClassVar = [
        action("plus", "decide", "More seeds", "Train further seeds until the study's question is decided."),
        action("s", "stop", "Stop", "Stop the study or this run. It can be resumed."),
        action("r", "resume", "Resume", "Continue the study's stopped, interrupted and failed runs."),
        action("S", "resume_with", "Resume with", "Resume on another device, or with other workers.", footer=False),
        action("E", "show_error", "Error", "Read the whole of this run's error."),
        action("t", "next_view", "Table", "Go through the plots, the run's test scores, its settings and the study."),
        action("n", "step(1)", "Next run", "Show the study's next run."),
        action("p", "step(-1)", "Previous run", "Show the study's run before this one.", footer=False),
        action("A", "show_study", "Study", "Show the whole study: its progress and the orders so far."),
        action("w", "follow", "Follow", "Follow the training again, and then each worker in turn."),
        action("a", "toggle_seeds", "Seeds", "Draw the mean over the finished seeds, with its spread."),
        action("b", "toggle_baseline", "Baseline", "Draw the baseline, or leave it out."),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.request = LiveRequest()
        self.plotted: PlottedRuns | None = None
        self.plots, self.overview = Plots(), StudyOverview(db)
        self._details, self._workers = Details(db), WorkerList()
        self._views = Switcher(["Plots", "Table", "Settings", "Study"])
        self._status = EngineStatus("idle")
        self._counts: Counter[Status] = Counter()
        self._shown_run: int | None = None
        self._answer: Answer | None = None
        self._answer_asked_for: object = None
        self._keys_depend_on: object = None
        self._time_left = TimeLeft(db, self.background, self._describe)
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield Remark("empty")
        yield Remark("answer")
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

    # What the app asks for

    def follow_study(self, study_id: int) -> None:
        self._shown_run = None
        self._plot(runs=(), study=study_id, worker="")

    def follow_worker(self, name: str) -> None:
        self._plot(runs=(), study=None, worker=name)

    def show_runs(self, run_ids: tuple[int, ...]) -> None:
        self._plot(runs=run_ids)

    def set_baseline(self, run_id: int | None) -> None:
        self._ask(baseline=run_id, with_baseline=True)

    def _plot(self, **changes: Any) -> None:
        self.plots.options = replace(self.plots.options, selected=None)
        self._views.action_switch(0)
        self._ask(**changes)

    def _ask(self, **changes: Any) -> None:
        self.request = replace(self.request, **changes)
        self.database_changed()

    # Keeping up with the database

    def database_changed(self) -> None:
        request, shown = self.request, self._shown_run
        self.background.load(lambda: look(self.db, request, shown), self._present)

    def _present(self, state: LiveState) -> None:
        before, plotted = self.plotted, state.plotted
        self.plotted, self._status, self._counts = plotted, state.status, state.counts
        self._shown_run = plotted.run.id if plotted else None
        self.set_class(plotted is None, "-empty")
        self._say("empty", "" if plotted else _EMPTY)
        self._workers.display = bool(state.status.workers)
        self._workers.present(state.status.workers, state.stage_names, "" if self.request.runs else self.request.worker)
        self.plots.show(plotted, state.status.workers)
        if plotted is None:
            self._views.action_switch(0)
        else:
            self._fill_view(plotted)
            if state.status.state != "idle":
                self._time_left.update([plotted.study.id])
            if before is None or before.study.id != plotted.study.id:
                self.post_message(RunShown(plotted.study.id))
            if before is None:
                self.action_home()
        self._ask_for_answer()
        self._describe()

    def _fill_view(self, plotted: PlottedRuns) -> None:
        if self._views.current == "Table":
            self._details.show_scores(plotted, self.request.baseline)
        elif self._views.current == "Settings":
            self._details.show_settings(plotted)
        elif self._views.current == "Study":
            self.overview.show(plotted.study.id)

    def _ask_for_answer(self) -> None:
        """The answer stands above a finished run, once no run of its study is left in the queue."""
        plotted, wanted = self.plotted, None
        has_ended = not any(self._counts[status] for status in ACTIVE)
        if plotted and plotted.run.finished is not None and has_ended and not plotted.has_several:
            wanted = plotted.study, self._counts
        if wanted == self._answer_asked_for:
            return
        self._answer_asked_for, self._answer = wanted, None
        if wanted is None:
            return

        def take(answer: Answer) -> None:
            if wanted == self._answer_asked_for:
                self._answer = answer
                self._describe()

        # If the study cannot be scored, its curves are still worth showing, and Compare gives the reason.
        self.background.load(
            lambda: study_answer(self.db, wanted[0].id), take, slot="answer", failed=lambda error: None, slow=True
        )

    # The lines of text

    def _say(self, name: str, text: str | Text) -> None:
        self.query_one(f"#{name}", Remark).say(text)

    def _describe(self) -> None:
        plotted = self.plotted
        keys_depend_on = plotted and plotted.run.status, self._status.state, self._further_seeds
        if keys_depend_on != self._keys_depend_on:
            self._keys_depend_on = keys_depend_on
            self.refresh_bindings()
        if plotted is None:
            for name in ("answer", "title", "state", "trouble", "notice"):
                self._say(name, "")
            return
        run = plotted.run
        self.overview.show_time_left(self._time_left.wording(plotted.study.id))
        self._say("answer", self._answer_text())
        self._say("title", Text.assemble(f"Run {run.id} · {seed_name(run)} · ", one_line(run.name, "bold")))
        self._say("state", self._state_text(plotted))
        self._say("trouble", one_line(self._trouble(plotted)))
        remarks = [*(in_keys(remark) for remark in plotted.remarks), plotted.study.notice]
        self._say("notice", " ".join(remarks).strip())

    def _answer_text(self) -> Text:
        if self._answer is None:
            return Text()
        key_style = f"bold {self.app.current_theme.accent}"
        text = Text.assemble(one_line(self._answer.sentence, "bold"), "\n")
        if self._further_seeds:
            text.append("+", key_style).append(" train more seeds until it is decided    ")
        caveats = len(self._answer.caveats)
        details = f" see the test scores and {counted(caveats, 'caveat')}" if caveats else " see the test scores"
        return text.append("3", key_style).append(details)

    def _state_text(self, plotted: PlottedRuns) -> Text:
        """Say how far the whole study is. Its name comes last, since that is the first thing to be cut."""
        counts = self._counts
        parts = [Text(f"Study {plotted.study.id}: {counts['done']:,} of {counted(counts.total(), 'run')} done")]
        for status in HALTED:
            if counts[status]:
                parts.append(status_text(status, self.app.current_theme, f"{counts[status]:,} {status}"))
        if self._can_resume:
            parts.append(Text("r resumes"))
        if any(counts[status] for status in ACTIVE):
            parts.append(Text(self._time_left_text(plotted), "bold"))
        parts.append(one_line(plotted.study.name, "dim"))
        return Text(" · ").join(part for part in parts if part)

    def _time_left_text(self, plotted: PlottedRuns) -> str:
        forecast = self._time_left.wording(plotted.study.id)
        if forecast:
            return forecast
        own = {stage.key for stage in plotted.own.stages}
        known = [worker.seconds_left for worker in self._status.workers if worker.stage in own and worker.seconds_left]
        return f"this stage needs {duration(max(known))} or more" if known else ""

    def _trouble(self, plotted: PlottedRuns) -> str:
        if self._status.state == "hung":
            return reworded(self, self._status.trouble)
        if plotted.run.error:
            return plotted.run.error
        if plotted.run.status == "interrupted":
            return "Interrupted: the engine ended before this run did. The run can go on from its last checkpoint."
        if self._status.cpu_fallback:
            return "The CPU is training, because torch cannot use the GPU. Press 6 and then d for the fix."
        return ""

    # The keys

    @property
    def _further_seeds(self) -> str | None:
        return None if self._answer is None or self.db.read_only else self._answer.further_seeds

    @property
    def _can_resume(self) -> bool:
        return not self.db.read_only and any(self._counts[status] for status in HALTED)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.plotted is None:
            return action == "home"
        working = self._status.state != "idle"
        applies = {
            "decide": self._further_seeds is not None,
            "stop": not self.db.read_only and working and any(self._counts[status] for status in ACTIVE),
            "resume": self._can_resume,
            "resume_with": self._can_resume,
            "show_error": bool(self.plotted.run.error),
            "follow": working,
        }
        return applies.get(action, True)

    def action_decide(self) -> None:
        seeds = self._further_seeds
        if self._answer is not None and seeds is not None:
            study_id, self._answer = self._answer.study.id, None  # so that a second press adds no more
            self._answer_asked_for = None
            train_until_decided(self, study_id, seeds)

    def action_stop(self) -> None:
        if self.plotted:
            run = self.plotted.run
            study_control.ask_to_stop(self, self.plotted.study, run.id if run.status in ACTIVE else None)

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
        self._details.display = message.name in ("Table", "Settings")
        self.overview.display = message.name == "Study"
        if self.plotted:
            self._fill_view(self.plotted)
        self.action_home()

    @in_worker
    async def action_step(self, step: int) -> None:
        if self.plotted:
            run = self.plotted.run
            self._ask(runs=(await self.background.read(lambda: neighbour(self.db, run, step)),))

    def action_follow(self) -> None:
        """The first press goes back to following the training. Further presses go through the workers."""
        names = ["", *(worker.name for worker in self._status.workers)]
        place = names.index(self.request.worker) if self.request.worker in names else 0
        if not self.request.runs:
            place = (place + 1) % len(names)
        self.follow_worker(names[place])

    def on_grid_chosen(self, message: WorkerList.Chosen) -> None:
        if message.grid is self._workers and message.row < len(self._workers.records):
            self.follow_worker(self._workers.records[message.row].name)

    def action_toggle_seeds(self) -> None:
        self._ask(over_seeds=not self.request.over_seeds)

    def action_toggle_baseline(self) -> None:
        self._ask(with_baseline=not self.request.with_baseline)

"""History: every study and run, and all that can be done with one."""

import time
from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from framing.data.wording import counted, some
from framing.engine.services import run_details, tables
from framing.engine.services.history import RunLine, StudyLine
from framing.engine.services.history_outline import Entry, matching_runs
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.tui import messages, study_control
from framing.tui.actions import action
from framing.tui.advice import in_keys
from framing.tui.history import changes, model_jobs
from framing.tui.history.run_list import RunList
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle
from framing.tui.widgets.exporting import copy_table, export_table
from framing.tui.widgets.remark import Remark

_MOST_OVERLAID = 12
_WRITES = {"rename", "tag", "annotate", "pin", "fuse", "resume", "resume_with", "delete", "add_seeds"}


class HistoryPane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HOME = "RunList"
    HELP = """A line is a configuration, as mean ±SD over its finished seeds; enter unfolds the seeds, and opens a
    run. Scores are means over the languages trained, and ★ is a study's best by validation. Δ shuffled is on the test
    split, paired by seed. Settings in which the lines differ get columns. An action takes the marked runs, or else
    the cursor's line. The filter takes words; FIELD:TEXT with name, study, arm, order, status, tag, model or note; and
    comparisons of validation, test, difference, seed or any setting, such as learning_rate>1e-5."""
    BINDINGS: ClassVar = [
        Binding("down", "home", show=False),
        action("slash", "filter", "Filter", "Filter as you type."),
        action("o", "plot", "Plot", "Overlay the runs' curves in Live."),
        action("t", "tables", "Tables", "Open the runs, or the study, in Compare."),
        action(
            "v", "versus", "Versus", "Test two marked sides against each other. Or mark one, press v, then the other."
        ),
        action("l", "label", "Label a file", "Label new texts with the run, or with the marked runs fused."),
        action("d", "diff", "Diff", "Show the settings in which the marked runs differ."),
        action("f", "fuse", "Fuse", "Add the late fusion of the marked runs as a run."),
        action("c", "clone", "Clone", "Put the run's or the study's definition into Design."),
        action("b", "choose_baseline", "Baseline", "Measure plots and tables against this run, or no longer."),
        action("r", "rename", "Rename", "Rename the run or the study."),
        action("g", "tag", "Tags", "Edit the runs' tags."),
        action("n", "annotate", "Note", "Edit the run's note."),
        action("p", "pin", "Pin", "Keep the runs' final weights for good, rebuilding pruned ones; or unpin them."),
        action("m", "mistakes", "Mistakes", "Browse the run's mistakes, or what two marked runs differ on."),
        action("x", "export_model", "Export model", "Save the run as a Hugging Face folder."),
        action("e", "export", "Export", "Write the list of these runs to a file."),
        action("y", "copy", "Copy", "Copy the list of these runs to the local clipboard."),
        action("R", "resume", "Resume", "Continue the study's stopped, interrupted and failed runs."),
        action("S", "resume_with", "Resume with", "Resume on another device, or with other workers.", footer=False),
        action("plus", "add_seeds", "Add seeds", "Train the study with more seeds.", footer=False),
        action("M", "merge", "Merge", "Bring in the studies of another runs.db.", footer=False),
        action("D", "delete", "Delete", "Delete this study or these runs, and what nothing else needs."),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.runs = RunList(db, self.background)
        self._filter = Input(
            placeholder="Filter: words, or arm:ordered tag:best test>80 learning_rate>1e-5", compact=True
        )
        self._filter.cursor_blink = False
        self._about = Remark("about", "hint")
        self._applicable: object = None
        self._first_side = ""
        self._metrics: list[str] = []

    def compose(self) -> ComposeResult:
        yield from (self._filter, self.runs, self._about)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self.runs.redraw, init=False)

    def database_changed(self) -> None:
        self.runs.reload()

    def set_baseline(self, run_id: int | None) -> None:
        self.runs.baseline = run_id
        self.runs.redraw()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.runs.ask(text=" ".join(event.value.split()))

    def on_input_submitted(self) -> None:
        self.action_home()

    def on_grid_moved(self) -> None:
        self._about.say(one_line(self._description()))
        line = self.runs.line
        applicable = type(line), self._run and self._run.finished is None, min(2, len(self.runs.marked))
        if applicable != self._applicable:
            self._applicable = applicable
            self.refresh_bindings()

    def on_run_list_refreshed(self) -> None:
        near = sorted({standing.metric_title for standing in self.runs.figures.standings.values()} - {""})
        self._metrics = metrics = near or self._metrics  # or the border would flicker past folded studies
        marked = [f"{counted(len(self.runs.marked), 'run')} marked"] * bool(self.runs.marked)
        set_subtitle(self.runs, " · ".join([*marked, *[f"scores are {' or '.join(metrics)}"] * bool(metrics)]))
        self.on_grid_moved()

    @property
    def _run(self) -> RunRecord | None:
        """The cursor's, if its line is one run."""
        return line.run if isinstance(line := self.runs.line, RunLine) and len(line.runs) == 1 else None

    def _description(self) -> str:
        match self.runs.line:
            case RunLine(runs, pruned, drift) if entry := self.runs.entry:
                collapsed = (standing := self.runs.figures.standings.get(entry)) and standing.collapsed
                parts = [
                    *dict.fromkeys(in_keys(run.error) for run in runs),
                    f"! {counted(collapsed, 'run')} predicted a constant" if collapsed else "",
                    drift,
                    standing.metric_title if standing and standing.metric_title != "micro-F1" else "",
                    *(run.notes for run in runs),
                    f"{'runs' if len(runs) > 1 else 'run'} {some(entry.runs, 5)}: {runs[0].name}",
                    *(
                        f"{name}={values[entry]}"
                        for name, values in self.runs.figures.settings.items()
                        if entry in values
                    ),
                    ", ".join(dict.fromkeys(tag for run in runs for tag in run.tags)),
                    "weights pruned" * (pruned == len(runs)),
                    runs[0].model,
                ]
            case StudyLine(study, counts):
                states = ", ".join(f"{number:,} {status}" for status, number in counts.items() if number)
                launched = time.strftime("%Y-%m-%d %H:%M", time.localtime(study.created))
                parts = [states, launched, f"preset {study.preset}", study.source, study.notice]
            case _ if self.runs.fault:
                parts = [self.runs.fault]
            case _ if self.runs.entries:
                parts = ["…"]
            case _ if self.runs.search.text:
                parts = ["No run matches. Press / to change the filter."]
            case _:
                parts = ["There are no runs yet. Press 1 to design a study and launch it."]
        return " · ".join(part for part in parts if part)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        line, marked = self.runs.line, self.runs.marked
        if action in ("home", "filter"):
            return True
        if action == "merge":
            return not self.db.read_only
        if line is None or (action in _WRITES and self.db.read_only and not (action == "delete" and self.db.disk_full)):
            return False
        if action in ("diff", "fuse"):
            return len(marked) > 1
        if action == "choose_baseline":
            return isinstance(line, RunLine)
        finished = self._run is not None and self._run.finished is not None
        if action in ("label", "mistakes"):
            return finished or bool(marked)
        return finished if action == "export_model" else self._run is not None or action != "annotate"

    def _with_runs(self, then: Callable[[list[int]], object]) -> None:
        """The marked runs; else those of the cursor's line, or those listed under its study."""
        marked, entry, search = list(self.runs.marked), self.runs.entry, self.runs.search
        if marked:
            then(marked)
        elif entry and entry.runs:
            then(list(entry.runs))
        elif entry:
            self.background.perform(lambda: matching_runs(self.db, search, entry.study), then)

    def _with_run(self, then: Callable[[RunLine], object]) -> None:
        if isinstance(line := self.runs.line, RunLine):
            then(line)

    def on_grid_chosen(self) -> None:
        if (entry := self.runs.entry) and len(entry.runs) == 1:
            self.post_message(messages.PlotsRequested(entry.runs))
        else:
            self.runs.action_unfold()

    def action_filter(self) -> None:
        self.screen.set_focus(self._filter)

    def action_plot(self) -> None:
        self._with_runs(lambda run_ids: self.post_message(messages.PlotsRequested(tuple(self._few(run_ids)))))

    def _few(self, run_ids: list[int]) -> list[int]:
        if len(run_ids) > _MOST_OVERLAID:
            self.app.notify(f"Showing the first {_MOST_OVERLAID} of these {len(run_ids):,} runs.")
        return run_ids[:_MOST_OVERLAID]

    def action_tables(self) -> None:
        if entry := self.runs.entry:
            self.post_message(messages.TablesRequested(entry.study, tuple(self.runs.marked)))

    def action_versus(self) -> None:
        def find(run_ids: list[int], first: str) -> tuple[str, str]:
            if pair := None if first else tables.two_sides(self.db, run_ids):
                return pair
            own = tables.side_of(self.db, run_ids)
            return (first, own) if first else (own, "")

        def found(pair: tuple[str, str]) -> None:
            self._first_side = "" if pair[1] else pair[0]
            self.runs.action_unmark()
            if pair[1]:
                self.post_message(messages.VersusRequested(pair))
            else:
                self.notify("That is side A. Now choose side B, and press v again.")

        first = self._first_side
        self._with_runs(lambda run_ids: self.background.perform(lambda: find(run_ids, first), found))

    def action_add_seeds(self) -> None:
        if entry := self.runs.entry:
            study_control.ask_to_add_seeds(self, entry.study)

    def action_diff(self) -> None:
        from framing.tui.history.diff import DiffScreen

        self.app.push_screen(DiffScreen(self.db, self._few(list(self.runs.marked))))

    def action_clone(self) -> None:
        def clone(entry: Entry) -> messages.CloneRequested:
            from framing.engine.services.cloning import as_study

            return messages.CloneRequested(as_study(self.db, entry.study, max(entry.runs, default=None)))

        if entry := self.runs.entry:
            self.background.perform(lambda: clone(entry), self.post_message)

    def action_choose_baseline(self) -> None:
        if entry := self.runs.entry:
            self.post_message(messages.BaselineChosen(None if self.runs.baseline in entry.runs else entry.runs[0]))

    def action_mistakes(self) -> None:
        self._with_runs(lambda run_ids: self.post_message(messages.MistakesRequested(tuple(sorted(run_ids)))))

    def action_rename(self) -> None:
        if line := self.runs.line:
            changes.rename(self, line)

    def action_tag(self) -> None:
        self._with_runs(lambda run_ids: changes.tag(self, run_ids))

    def action_annotate(self) -> None:
        self._with_run(lambda line: changes.annotate(self, line.run))

    def action_pin(self) -> None:
        self._with_runs(lambda run_ids: changes.pin(self, run_ids))

    def action_fuse(self) -> None:
        changes.fuse(self, list(self.runs.marked), self.runs.action_unmark)

    def action_merge(self) -> None:
        changes.merge(self)

    def action_delete(self) -> None:
        if self.runs.line:
            changes.delete(self, self.runs.line, self.runs.action_unmark)

    def action_resume(self) -> None:
        if entry := self.runs.entry:
            study_control.resume(self, entry.study)

    def action_resume_with(self) -> None:
        if entry := self.runs.entry:
            study_control.resume_with_changes(self, entry.study)

    def action_label(self) -> None:
        self._with_runs(lambda ids: model_jobs.label_file(self, ids))

    def action_export_model(self) -> None:
        if isinstance(line := self.runs.line, RunLine):
            model_jobs.export_model(self, line.run.id)

    def action_export(self) -> None:
        self._with_runs(
            lambda ids: export_table(self, self.background, "runs", lambda: run_details.runs_table(self.db, ids))
        )

    def action_copy(self) -> None:
        self._with_runs(lambda ids: copy_table(self, self.background, lambda: run_details.runs_table(self.db, ids)))

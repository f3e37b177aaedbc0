"""The History pane lists every study and run, and offers all that can be done with one."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.services import run_details
from framing.engine.services.history import RunLine, StudyLine
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.tui import messages, study_control
from framing.tui.actions import action
from framing.tui.background import in_worker
from framing.tui.history import cells, changes, model_jobs
from framing.tui.history.run_list import RunList
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import one_line
from framing.tui.widgets.border import set_subtitle
from framing.tui.widgets.exporting import copy_table, export_table
from framing.tui.widgets.remark import Remark

_MOST_SIDE_BY_SIDE = 12
_WRITES = {"rename", "tag", "annotate", "pin", "fuse", "resume", "resume_with", "add_seeds", "merge"}


class HistoryPane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HOME = "RunList"
    HELP = """Under each study, a line stands for the runs that differ only in their seed. Enter unfolds a study or a
    line, and opens a single run in Live. An action takes the marked runs, or else those of the cursor's line.

    A score is a mean over the languages trained, and then over the finished seeds. ± is the standard deviation between
    seeds, and says nothing about significance: press t for the study's answer. ★ marks a study's best line by
    validation score. Δ shuffled is the test score less that of the shuffled run with the same seed. ! means that a seed
    predicts a constant. A setting in which the lines differ gets a column.

    The filter takes words that must all hold. FIELD:TEXT looks in name, study, arm, order, status, tag, model or note.
    You can also compare validation, test, difference, seed or any setting, as in learning_rate>1e-5. Put text that has
    spaces in "quotation marks"."""
    BINDINGS: ClassVar = [
        Binding("down", "home", show=False),
        action("slash", "filter", "Filter", "Filter the list as you type."),
        action("t", "tables", "Compare", "Open the study's answer, or the marked runs' tables, in Compare."),
        action("o", "plot", "Plot", "Overlay the runs' curves in Live."),
        action("v", "versus", "Versus", "Test two marked lines against each other. Or press v on each side in turn."),
        action("l", "label", "Label a file", "Label new texts with the run, or with the marked runs fused."),
        action("d", "diff", "Diff", "Show the settings in which the marked runs differ."),
        action("f", "fuse", "Fuse", "Add a run that averages the marked runs' probabilities."),
        action("c", "clone", "Clone", "Put the study, or the line's order and settings, into Design."),
        action("b", "choose_baseline", "Baseline", "Measure plots and tables against this run, or stop doing so."),
        action("r", "rename", "Rename", "Rename the study, or the line's runs."),
        action("g", "tag", "Tags", "Edit the runs' tags."),
        action("n", "annotate", "Note", "Edit the run's note."),
        action("p", "pin", "Pin", "Keep the runs' final weights for good, rebuilding pruned ones; or unpin them."),
        action("m", "mistakes", "Mistakes", "Browse the run's mistakes, or where two marked runs differ."),
        action("x", "export_model", "Export model", "Save the run's model as a Hugging Face folder."),
        action("e", "export", "Export", "Write the list of these runs to a file."),
        action("y", "copy", "Copy", "Copy the list of these runs to the local clipboard."),
        action("R", "resume", "Resume", "Continue the study's stopped, interrupted and failed runs."),
        action("S", "resume_with", "Resume with", "Resume on another device, or with other workers.", footer=False),
        action("plus", "add_seeds", "Add seeds", "Train the study with more seeds.", footer=False),
        action("M", "merge", "Merge", "Bring in the studies of another runs.db.", footer=False),
        action("D", "delete", "Delete", "Delete the cursor's line: a whole study on its heading, or else its runs."),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.runs = RunList(db, self.background)
        placeholder = "Filter: words, or arm:ordered tag:best test>80 learning_rate>1e-5"
        self._filter = Input(placeholder=placeholder, compact=True)
        self._filter.cursor_blink = False
        self._about = Remark("about", "hint")
        self._situation: object = None
        """What `check_action` depends on, as it was when the footer was last refreshed."""
        self._first_side = ""
        self._metrics: list[str] = []

    def compose(self) -> ComposeResult:
        yield self._filter
        yield self.runs
        yield self._about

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
        """Describe the cursor's line, and refresh the footer if other actions apply to it."""
        self._about.say(one_line(self._description()))
        situation = (type(self.runs.line), self._run is None, self._on_finished_run, min(2, len(self.runs.marked)))
        if situation != self._situation:
            self._situation = situation
            self.refresh_bindings()

    def on_run_list_refreshed(self) -> None:
        metrics = {standing.metric_title for standing in self.runs.figures.standings.values()} - {""}
        if metrics:  # otherwise the last ones stay, or the border would flicker while folded studies scroll past
            self._metrics = sorted(metrics)
        parts = []
        if self.runs.marked:
            parts.append(f"{counted(len(self.runs.marked), 'run')} marked")
        if self._metrics:
            parts.append(f"{' or '.join(self._metrics)}, mean ±SD over seeds · ★ best by validation")
        set_subtitle(self.runs, " · ".join(parts))
        self.on_grid_moved()

    def on_grid_chosen(self) -> None:
        if self._run:
            self.post_message(messages.PlotsRequested((self._run.id,)))
        else:
            self.runs.action_unfold()

    def _description(self) -> str:
        entry, line = self.runs.entry, self.runs.line
        if isinstance(line, StudyLine):
            return cells.describe_study(line)
        if entry and line:
            return cells.describe_runs(entry, line, self.runs.figures)
        if self.runs.fault:
            return self.runs.fault
        if self.runs.entries:
            return "…"
        if self.runs.search.text:
            return "No run matches. Press / to change the filter."
        return "There are no runs yet. Press 1 to design a study and launch it."

    @property
    def _run(self) -> RunRecord | None:
        """Return the run of the cursor's line, if that line is a single run."""
        line = self.runs.line
        return line.run if isinstance(line, RunLine) and len(line.runs) == 1 else None

    @property
    def _on_finished_run(self) -> bool:
        return self._run is not None and self._run.finished is not None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _WRITES and self.db.read_only:
            return False
        if action in ("home", "filter", "merge"):
            return True
        if self.runs.line is None:
            return False
        match action:
            case "delete":
                return not self.db.read_only or self.db.disk_full  # deleting is how a full disk is freed
            case "diff" | "fuse":
                return len(self.runs.marked) > 1
            case "choose_baseline":
                return isinstance(self.runs.line, RunLine)
            case "label" | "mistakes":
                return self._on_finished_run or bool(self.runs.marked)
            case "export_model":
                return self._on_finished_run
            case "annotate":
                return self._run is not None
        return True

    async def _chosen_runs(self) -> list[int]:
        """Return the marked runs, or else those of the cursor's line."""
        run_ids = list(self.runs.marked) or await self.runs.runs_at_cursor()
        if not run_ids:
            raise InputError("This line has no runs any more.")
        return run_ids

    def _first_few(self, run_ids: list[int]) -> list[int]:
        if len(run_ids) > _MOST_SIDE_BY_SIDE:
            self.notify(f"Showing the first {_MOST_SIDE_BY_SIDE} of these {len(run_ids):,} runs.")
        return run_ids[:_MOST_SIDE_BY_SIDE]

    # Looking at runs

    def action_filter(self) -> None:
        self.screen.set_focus(self._filter)

    @in_worker
    async def action_plot(self) -> None:
        self.post_message(messages.PlotsRequested(tuple(self._first_few(await self._chosen_runs()))))

    def action_tables(self) -> None:
        if self.runs.entry:
            self.post_message(messages.TablesRequested(self.runs.entry.study, tuple(self.runs.marked)))

    @in_worker
    async def action_versus(self) -> None:
        """Choose two sets of runs, the sides, for Compare to test against each other.

        Marks that make up two sides are tested at once. Any other choice is one side, and waits for the other.
        """
        run_ids = await self._chosen_runs()
        first = self._first_side

        def find_sides() -> tuple[str, str]:
            from framing.engine.services import tables

            if first:
                return first, tables.side_of(self.db, run_ids)
            return tables.two_sides(self.db, run_ids) or (tables.side_of(self.db, run_ids), "")

        side_a, side_b = await self.background.read(find_sides)
        self.runs.action_unmark()
        if side_b:
            self._first_side = ""
            self.post_message(messages.VersusRequested((side_a, side_b)))
        else:
            self._first_side = side_a
            self.notify("That is side A. Now choose side B, and press v again.")

    def action_diff(self) -> None:
        from framing.tui.history.diff import DiffScreen  # its table view brings in plotext

        self.app.push_screen(DiffScreen(self.db, self._first_few(list(self.runs.marked))))

    @in_worker
    async def action_mistakes(self) -> None:
        self.post_message(messages.MistakesRequested(tuple(sorted(await self._chosen_runs()))))

    def action_choose_baseline(self) -> None:
        entry = self.runs.entry
        if entry and entry.runs:
            is_baseline = self.runs.baseline in entry.runs
            self.post_message(messages.BaselineChosen(None if is_baseline else entry.runs[0]))

    @in_worker
    async def action_export(self) -> None:
        run_ids = await self._chosen_runs()
        export_table(self, self.background, "runs", lambda: run_details.runs_table(self.db, run_ids))

    @in_worker
    async def action_copy(self) -> None:
        run_ids = await self._chosen_runs()
        copy_table(self, self.background, lambda: run_details.runs_table(self.db, run_ids))

    # Training more

    @in_worker
    async def action_clone(self) -> None:
        entry = self.runs.entry
        if entry is None:
            return

        def clone() -> messages.CloneRequested:
            from framing.engine.services.cloning import as_study

            last_seed = max(entry.runs, default=None)
            return messages.CloneRequested(as_study(self.db, entry.study, last_seed))

        self.post_message(await self.background.read(clone))

    def action_add_seeds(self) -> None:
        if self.runs.entry:
            study_control.ask_to_add_seeds(self, self.runs.entry.study)

    def action_resume(self) -> None:
        if self.runs.entry:
            study_control.resume(self, self.runs.entry.study)

    def action_resume_with(self) -> None:
        if self.runs.entry:
            study_control.resume_with_changes(self, self.runs.entry.study)

    # Changing what is stored

    @in_worker
    async def action_rename(self) -> None:
        if self.runs.line:
            await changes.rename(self, self.runs.line)

    @in_worker
    async def action_tag(self) -> None:
        await changes.tag(self, await self._chosen_runs())

    @in_worker
    async def action_annotate(self) -> None:
        if self._run:
            await changes.annotate(self, self._run)

    @in_worker
    async def action_pin(self) -> None:
        await changes.pin(self, await self._chosen_runs())

    @in_worker
    async def action_fuse(self) -> None:
        if await changes.fuse(self, list(self.runs.marked)):
            self.runs.action_unmark()

    @in_worker
    async def action_merge(self) -> None:
        await changes.merge(self)

    @in_worker
    async def action_delete(self) -> None:
        if self.runs.line:
            await changes.delete(self, self.runs.line)

    # Using a model

    @in_worker
    async def action_label(self) -> None:
        await model_jobs.label_file(self, await self._chosen_runs())

    @in_worker
    async def action_export_model(self) -> None:
        if self._run:
            await model_jobs.export_model(self, self._run.id)

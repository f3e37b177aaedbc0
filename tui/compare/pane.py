"""Compare: every table of a study, or of runs chosen in History."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.metrics import METRICS, metric_title
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.history import all_studies, find_study, study_runs
from framing.engine.services.tables import NO_RESULTS, BuiltTable, TableRequest, current_table
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord, StudyRecord
from framing.tui import study_control
from framing.tui.actions import action
from framing.tui.messages import BaselineChosen
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import one_line
from framing.tui.widgets.dialogs import Choose, Prompt
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.switcher import Switcher
from framing.tui.widgets.table_view import TableView

_MOST_CHOICES = 200
_NO_SIDES = "Press v to name two sides, or mark them in History and press v there."
_SIDE_HINT = "FIELD=VALUE with spaces between. FIELD is study, run, system, arm, order or any setting."


class ComparePane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """Scores are points on the test split, as mean ± SD over seeds. Read a table's notes: they
    say what is missing and what cannot be paired. Enter spells out a row. To compare runs of several studies, mark
    them in History."""
    BINDINGS: ClassVar = [
        action("n,right_square_bracket", "step(1)", "Next table", "Show the next table."),
        action("p,left_square_bracket", "step(-1)", "Previous table", "Show the table before.", footer=False),
        action("t", "choose_table", "Tables", "Choose among the tables, each with what it answers."),
        action("s", "choose_study", "Study", "Choose the study."),
        action("g", "figure", "Figure", "Draw a figure for a paper, as PDF, SVG or PNG."),
        action("r", "report", "Report", "Write one page with the verdict, figures, tables and methods."),
        action("b", "choose_baseline", "Baseline", "Take compare's differences from any run."),
        action("m", "choose_metric", "Metric", "Score by micro-F1, macro-F1 or accuracy."),
        action("v", "choose_sides", "Versus", "Test any two sides against each other."),
        action("plus", "add_seeds", "Add seeds", "Train the study with as many more seeds as its verdict needs."),
        action("f", "choose_effect", "Effect", "Choose the sizes of effect that power forecasts for.", footer=False),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.request = TableRequest()
        self.view = TableView(db, classes="box")
        self._tables, self._subject = Switcher(list(TABLES)), Remark("subject")
        self._last: BuiltTable | None = None
        self._has_results = True

    def compose(self) -> ComposeResult:
        yield from (self._tables, self.view, self._subject)

    def show_study(self, study_id: int, run_ids: tuple[int, ...] = ()) -> None:
        self._ask(study=study_id, runs=run_ids)

    def show_sides(self, sides: tuple[str, str]) -> None:
        self._ask(table="versus", sides=sides)
        self._tables.action_switch(list(TABLES).index("versus"))

    def set_baseline(self, run_id: int | None) -> None:
        self._ask(baseline=run_id)

    def _ask(self, **changes: Any) -> None:
        if (request := replace(self.request, **changes)) != self.request:
            self.request = request
            self.view.show_message("Working it out…")  # so that a table is never read, or exported, as another
            self.database_changed()

    def database_changed(self) -> None:
        request, last = self.request, self._last
        self.background.load(
            lambda: current_table(self.db, request, last), self._present, failed=self._explain, slow=True
        )

    def _present(self, answer: BuiltTable) -> None:
        is_first, self._last, self._has_results = self._last is None, answer, True
        self.view.show(answer.table)
        if is_first:
            self.refresh_bindings()
        parts = [f"Study {answer.study.id}: {answer.study.name}"]
        if answer.runs:
            parts = [f"{counted(len(answer.runs), 'run')} chosen in History"]
        if answer.baseline and answer.request.table == "compare":
            parts.append(f"baseline: run {answer.baseline.id}, {answer.baseline.name}")
        if answer.request.sides and answer.request.table == "versus":
            parts = [f"{name}: {side}" for name, side in zip("AB", answer.request.sides, strict=True)]
        self._subject.say(one_line(" · ".join(parts)))

    def _explain(self, error: InputError) -> None:
        self._last, self._has_results = None, str(error) != NO_RESULTS
        self._subject.say("")
        lacks_sides = self.request.table == "versus" and not self.request.sides and self._has_results
        self.view.show_message(_NO_SIDES if lacks_sides else str(error))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "add_seeds":
            return self._has_results and not self.db.read_only
        if action in ("choose_baseline", "figure", "report"):
            return self._last is not None
        return self._has_results or action == "home"

    def action_figure(self) -> None:
        from framing.tui.compare.publishing import ask_for_figure

        if self._last:
            ask_for_figure(self, self._last)

    def action_report(self) -> None:
        from framing.tui.compare.publishing import ask_for_report

        if self._last:
            ask_for_report(self, self._last)

    def action_add_seeds(self) -> None:
        study_id = self.request.study
        self.background.perform(
            lambda: find_study(self.db, study_id), lambda found: study_control.ask_to_add_seeds(self, found.study.id)
        )

    def action_choose_sides(self) -> None:
        a, b = self.request.sides or ("arm=ordered", "arm=shuffled")

        def ask_for_second(first: str | None) -> None:
            if first is not None:
                prompt = Prompt("Side B", b, _SIDE_HINT)
                self.app.push_screen(
                    prompt, lambda second: None if second is None else self.show_sides((first, second))
                )

        self.app.push_screen(Prompt("Side A", a, _SIDE_HINT), ask_for_second)

    def action_choose_effect(self) -> None:
        def answered(typed: str | None) -> None:
            if typed is not None:
                try:
                    self._ask(table="power", effect=tuple(map(float, typed.replace(",", " ").split())))
                    self._tables.action_switch(list(TABLES).index("power"))
                except ValueError:
                    self.notify(f"{typed!r} are no sizes. Write numbers of points, such as 1 2.5.", severity="error")

        sizes = " ".join(f"{size:g}" for size in self.request.effect)
        self.app.push_screen(Prompt("Sizes of effect", sizes, "In points, with spaces between: 1 2.5"), answered)

    def on_switcher_switched(self, message: Switcher.Switched) -> None:
        self._ask(table=message.name)

    def action_step(self, places: int) -> None:
        self._tables.step(places)

    def action_choose_table(self) -> None:
        options = {
            place: Text.assemble((f"{name:12}", "bold"), entry.summary)
            for place, (name, entry) in enumerate(TABLES.items())
        }
        dialog = Choose("Table", options, list(TABLES).index(self.request.table)).add_class("-large")
        self.app.push_screen(dialog, lambda place: None if place is None else self._tables.action_switch(place))

    def action_choose_metric(self) -> None:
        options: dict[str, str] = {"": "The study's headline", **{str(key): metric_title(key) for key in METRICS}}
        dialog = Choose("Metric", options, self.request.metric or "")
        self.app.push_screen(dialog, lambda metric: None if metric is None else self._ask(metric=metric or None))

    def action_choose_study(self) -> None:
        def offer(studies: list[StudyRecord]) -> None:
            options = {study.id: f"{study.id} · {study.name}" for study in studies[:_MOST_CHOICES]}
            title = "Study" if len(options) == len(studies) else "Study (History has the older ones)"
            if options:
                self.app.push_screen(
                    Choose(title, options, self.request.study), lambda id_: self.show_study(id_) if id_ else None
                )

        self.background.load(lambda: all_studies(self.db), offer, slot="choices")

    def action_choose_baseline(self) -> None:
        def offer(runs: list[RunRecord]) -> None:
            listed = {run.id: f"{run.id} · {run.name} · seed {run.seed}" for run in runs if run.finished is not None}
            title = "Baseline" if len(listed) <= _MOST_CHOICES else "Baseline (History has the other runs)"
            options = {0: "Each run's matched shuffled run", **dict(list(listed.items())[:_MOST_CHOICES])}
            self.app.push_screen(Choose(title, options, self.request.baseline), chosen)

        def chosen(run_id: int | None) -> None:
            if run_id is not None:
                self.post_message(BaselineChosen(run_id or None))

        if last := self._last:
            self.background.load(lambda: last.runs or study_runs(self.db, last.study.id), offer, slot="choices")

"""The pane Compare opens on a study's answer. Behind that are the tables of the study, or of runs chosen in History."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult

from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.metrics import METRICS, metric_title
from framing.engine.results.tables.registry import TABLES
from framing.engine.services.answer import study_answer
from framing.engine.services.comparison import ANSWER, Comparison, read_comparison
from framing.engine.services.history import all_studies, study_runs
from framing.engine.services.live import seed_name
from framing.engine.services.tables import TableRequest
from framing.engine.store.database import Database
from framing.tui import study_control
from framing.tui.actions import action
from framing.tui.advice import reworded
from framing.tui.background import in_worker
from framing.tui.compare.answer_view import AnswerView
from framing.tui.compare.publishing import ask_for_figure, ask_for_report
from framing.tui.deciding import train_until_decided
from framing.tui.messages import BaselineChosen
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import one_line
from framing.tui.widgets.dialogs import Choose, Prompt
from framing.tui.widgets.remark import Remark
from framing.tui.widgets.switcher import Switcher
from framing.tui.widgets.table_view import TableView

_MOST_CHOICES = 200
_NO_RESULTS = "There are no results yet. Press 1 to design a study and launch it."
_NO_SIDES = "Press v to name two sides, or mark them in History and press v there."
_SIDE_HINT = "Give FIELD=VALUE with spaces between. FIELD is study, run, system, arm, order or any setting."


class ComparePane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HELP = """Compare opens on the answer to what the study asked. A difference is clear only if its interval leaves
    out zero, and N explains how that is computed. The other views are the tables that this study can fill. Their scores
    are in points on the test split, and ± is the standard deviation over seeds, which is no test. Enter spells out a
    row. To compare runs of several studies, mark them in History."""
    BINDINGS: ClassVar = [
        action("n,right_square_bracket", "step(1)", "Next table", "Show the next table."),
        action("p,left_square_bracket", "step(-1)", "Previous table", "Show the table before.", footer=False),
        action("t", "choose_table", "Tables", "Choose among the tables, each with what it answers."),
        action("s", "choose_study", "Study", "Choose the study."),
        action("g", "figure", "Figure", "Draw a figure for a paper, as PDF, SVG or PNG, with its caption."),
        action("r", "report", "Report", "Write the study as one web page, or its methods section as .tex or .txt."),
        action("plus", "decide", "More seeds", "Train further seeds until the study's question is decided."),
        action("S", "add_seeds", "Add seeds", "Train as many further seeds as you choose.", footer=False),
        action("R", "resume", "Resume", "Continue the study's stopped, interrupted and failed runs.", footer=False),
        action("a", "show_answer", "Answer", "Go back to the study's answer.", footer=False),
        action("b", "choose_baseline", "Baseline", "Take the differences in the table compare from any run."),
        action("m", "choose_metric", "Metric", "Score by another metric."),
        action("v", "choose_sides", "Versus", "Test any two sides against each other."),
        action("f", "choose_effect", "Effect", "Choose the sizes of effect that power forecasts for.", footer=False),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.request = TableRequest(table=ANSWER)
        self.shown: Comparison | None = None
        """The last that was read. It is None while the database has no study."""
        self.answer_view, self.view = AnswerView(db), TableView(db, classes="box")
        self.answer_view.display = False
        self._tables, self._subject = Switcher([ANSWER]), Remark("subject")
        self._is_current = False
        """Whether what is on screen answers the newest request."""

    def compose(self) -> ComposeResult:
        yield from (self._tables, self.answer_view, self.view, self._subject)

    def on_mount(self) -> None:
        self.view.show_message("Working it out…")

    # What the app asks for

    def show_study(self, study_id: int, run_ids: tuple[int, ...] = ()) -> None:
        """Another study opens on its answer, and chosen runs open on their scores."""
        if run_ids:
            self._ask(study=study_id, runs=run_ids, table="compare" if self._wants_answer else self.request.table)
        elif self.request.runs or self.shown is None or self.shown.study.id != study_id:
            self._ask(study=study_id, runs=(), table=ANSWER)
        else:
            self._ask(study=study_id)

    def show_answer(self, study_id: int) -> None:
        self._ask(study=study_id, runs=(), table=ANSWER)

    def show_sides(self, sides: tuple[str, str]) -> None:
        self._ask(table="versus", sides=sides)

    def set_baseline(self, run_id: int | None) -> None:
        self._ask(baseline=run_id)

    # Reading and showing

    @property
    def _wants_answer(self) -> bool:
        return self.request.table == ANSWER

    def _ask(self, **changes: Any) -> None:
        request = replace(self.request, **changes)
        if request != self.request:
            self.request, self._is_current = request, False
            self._show_message("Working it out…")  # so that one table is never read, or exported, as another
            self._show_names()
            self.database_changed()

    def database_changed(self) -> None:
        request, last = self.request, self.shown
        self.background.load(
            lambda: read_comparison(self.db, request, last), self._present, failed=self._explain, slow=True
        )

    def _present(self, shown: Comparison | None) -> None:
        if self._is_current and shown is self.shown:
            return
        could_act = self._is_current, self.shown is None
        self.shown, self._is_current = shown, shown is not None
        if shown is None:
            self._show_message(_NO_RESULTS)
        elif shown.error is not None:
            lacks_sides = shown.request.table == "versus" and not shown.request.sides
            self._show_message(_NO_SIDES if lacks_sides else reworded(self, shown.error))
        elif shown.answer is not None and shown.built is not None:
            self.answer_view.show(shown.answer, shown.built.table)
            self._switch_to(answer=True)
        elif shown.built is not None:
            self.view.show(shown.built.table, None if shown.built.runs else shown.study.id)
            self._switch_to(answer=False)
        self._show_names()
        self._subject.say(one_line(_subject(shown)) if shown else "")
        if could_act != (self._is_current, shown is None):
            self.refresh_bindings()

    def _explain(self, error: InputError) -> None:
        self._is_current = False
        self._show_message(reworded(self, error))

    def _show_message(self, message: str) -> None:
        self.view.show_message(message)
        self._switch_to(answer=False)

    def _switch_to(self, answer: bool) -> None:
        if self.answer_view.display != answer:
            self.answer_view.display, self.view.display = answer, not answer
            self.action_home()

    def _show_names(self) -> None:
        """A table that was asked for by its key is listed even if the study cannot fill it."""
        offered = {*(self.shown.names if self.shown else ()), self.request.table}
        names = [name for name in (ANSWER, *TABLES) if name in offered]
        if names != self._tables.names:
            self._tables.names = names
            self._tables.refresh()
        self._tables.current = self.request.table

    # The keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.shown is None:
            return action == "home"
        if action in ("decide", "add_seeds", "resume"):
            return self._is_current and not self.db.read_only
        if action in ("choose_baseline", "figure", "report"):
            return self._is_current and self.shown.built is not None
        return True

    def action_step(self, places: int) -> None:
        self._tables.step(places)

    def on_switcher_switched(self, message: Switcher.Switched) -> None:
        self._ask(table=message.name)

    def action_show_answer(self) -> None:
        self._ask(table=ANSWER, runs=())

    def action_figure(self) -> None:
        if self.shown and self.shown.built:
            ask_for_figure(self, self.shown.built)

    def action_report(self) -> None:
        if self.shown and self.shown.built:
            ask_for_report(self, self.shown.built)

    @in_worker
    async def action_decide(self) -> None:
        """Where more seeds are not the next step, ask how many to add instead of starting them."""
        shown = self.shown
        if shown is None:
            return
        answer = await self.background.read(lambda: study_answer(self.db, shown.study.id))
        if answer.further_seeds:
            train_until_decided(self, shown.study.id, answer.further_seeds)
        else:
            study_control.ask_to_add_seeds(self, shown.study.id)

    def action_resume(self) -> None:
        if self.shown:
            study_control.resume(self, self.shown.study.id)

    def action_add_seeds(self) -> None:
        if self.shown:
            study_control.ask_to_add_seeds(self, self.shown.study.id)

    @in_worker
    async def action_choose_sides(self) -> None:
        a, b = self.request.sides or ("arm=ordered", "arm=shuffled")
        first = await self.app.push_screen_wait(Prompt("Side A", a, _SIDE_HINT))
        if first is None:
            return
        second = await self.app.push_screen_wait(Prompt("Side B", b, _SIDE_HINT))
        if second is not None:
            self.show_sides((first, second))

    @in_worker
    async def action_choose_effect(self) -> None:
        current = " ".join(f"{size:g}" for size in self.request.effect)
        hint = "Give sizes in points, with spaces between, such as 1 2.5."
        typed = await self.app.push_screen_wait(Prompt("Sizes of effect", current, hint))
        if typed is None:
            return
        try:
            sizes = tuple(float(word) for word in typed.replace(",", " ").split())
        except ValueError:
            raise InputError(f"{typed!r} is not a list of numbers. {hint}") from None
        self._ask(table="power", effect=sizes)

    @in_worker
    async def action_choose_table(self) -> None:
        options = {}
        for name in self._tables.names:
            summary = "the answer to what the study asked" if name == ANSWER else TABLES[name].summary
            options[name] = Text.assemble((f"{name:12}", "bold"), summary)
        chosen = await self.app.push_screen_wait(Choose("Table", options, self.request.table).add_class("-large"))
        if chosen is not None:
            self._ask(table=chosen)

    @in_worker
    async def action_choose_metric(self) -> None:
        options = {"": "The study's headline", **{str(name): metric_title(name) for name in METRICS}}
        chosen = await self.app.push_screen_wait(Choose("Metric", options, self.request.metric or ""))
        if chosen is not None:
            self._ask(metric=chosen or None)

    @in_worker
    async def action_choose_study(self) -> None:
        studies = await self.background.read(lambda: all_studies(self.db))
        options = {study.id: f"{study.id} · {study.name}" for study in studies[:_MOST_CHOICES]}
        if not options:
            return
        title = "Study" if len(options) == len(studies) else "Study (History has the older ones)"
        chosen = await self.app.push_screen_wait(Choose(title, options, self.shown.study.id if self.shown else None))
        if chosen is not None:
            self._ask(study=chosen, runs=())

    @in_worker
    async def action_choose_baseline(self) -> None:
        built = self.shown.built if self.shown else None
        if built is None:
            return
        runs = built.runs or await self.background.read(lambda: study_runs(self.db, built.study.id))
        finished = [run for run in runs if run.finished is not None]
        names = {study.id: study.name for study in await self.background.read(lambda: all_studies(self.db))}
        several_studies = len({run.study for run in finished}) > 1
        options = {0: "Each run's matched shuffled run"}
        for run in finished[:_MOST_CHOICES]:
            name = f"{names.get(run.study, '')}: {run.name}" if several_studies else run.name
            options[run.id] = f"{run.id} · {name} · {seed_name(run)}"
        title = "Baseline" if len(finished) <= _MOST_CHOICES else "Baseline (History has the other runs)"
        chosen = await self.app.push_screen_wait(Choose(title, options, self.request.baseline))
        if chosen is not None:
            self._ask(table="compare", baseline=chosen or None)
            self.post_message(BaselineChosen(chosen or None))


def _subject(shown: Comparison) -> str:
    """Say what the table on screen is about."""
    request, built = shown.request, shown.built
    if request.table == "versus" and request.sides:
        return f"A: {request.sides[0]} · B: {request.sides[1]}"
    subject = f"Study {shown.study.id}: {shown.study.name}"
    if built and built.runs:
        subject = f"{counted(len(built.runs), 'run')} chosen in History, of {built.table.subject}"
    if built and built.baseline and request.table == "compare":
        subject += f" · baseline: run {built.baseline.id}, {built.baseline.name}"
    return subject

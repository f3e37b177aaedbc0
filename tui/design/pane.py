"""The Design pane: from a dragged order to a launched study."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.timer import Timer
from textual.widgets import Input, OptionList

from framing.data.errors import AmbiguousColumn, InputError, NeedsConsent
from framing.engine.services import design
from framing.engine.services.draft import LISTED, Draft
from framing.engine.services.study_files import keep_draft, kept_draft, load_study, save_study
from framing.engine.store.database import Database
from framing.engine.study.definition import Study
from framing.tui.actions import action
from framing.tui.design.form import Row, StudyForm
from framing.tui.design.launch_box import LaunchBox
from framing.tui.design.order_list import OrderList
from framing.tui.design.settings_list import SettingsList
from framing.tui.messages import CorpusChanged, StudyLaunched
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.widgets.dialogs import Confirm, Prompt, TextDialog
from framing.tui.widgets.exporting import ask_for_path

if TYPE_CHECKING:
    from framing.engine.study.plan import Plan
    from framing.tui.design.editors import Editors

_PAUSE_SECONDS = 0.25
_RENEWAL_SECONDS = 3
_THREE_COLUMNS = 150


class DesignPane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HOME = "OrderList"
    HELP = """Drag the languages into the order in which they train, and press l. The order trains together with its
    shuffled baseline, on the same split, seed and settings. The numbers beside the languages count documents."""
    BINDINGS: ClassVar = [
        action("l,ctrl+l,f5", "launch", "Launch", "Train the study in the background. In a field: ctrl+l or F5."),
        action("plus", "keep_order", "Keep order", "Keep this order in the study, to drag another beside it."),
        action("x", "resolve", "Choose column", "Say which column of the corpus is meant."),
        action("c", "edit('corpus')", "Corpus", "Choose a file, a folder or a Hub data set.", footer=False),
        action("p", "edit('preset')", "Preset", "Choose the set of settings to start from.", footer=False),
        action("m", "edit('model')", "Model", "Choose a Hugging Face encoder or a folder.", footer=False),
        action("o", "edit('orders')", "Orders", "Add the paper's, Williams, random or family orders.", footer=False),
        action("a", "edit('arms')", "Arms", "Choose the baselines and controls.", footer=False),
        action("f", "edit('systems')", "Systems", "Add systems, to compare or fuse them.", footer=False),
        action("W", "edit('sweep')", "Sweep", "Try several values of settings, for every arm.", footer=False),
        action("n", "edit('name')", "Name", "Name the study.", footer=False),
        action("S", "seeds", "Seeds", "Set the number of seeds. Tab goes on to the main settings.", footer=False),
        action("t", "edit('settings')", "All settings", "Search, read about and change any setting.", footer=False),
        action("v", "details", "Details", "Read the whole forecast, every warning and the runs.", footer=False),
        action("w", "save", "Save study", "Write the study to a TOML file."),
        action("O", "open", "Open study", "Load a study from a TOML file."),
        action("N", "start_afresh", "Start afresh", "Drop every edit to the design.", footer=False),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.draft = Draft(Study(data=source) if source else Study())
        self.order_list, self.form, self.launch_box = OrderList(), StudyForm(self.draft), LaunchBox()
        self._settings = SettingsList(classes="box")
        self._file = "study.toml"
        self._reading: object = None
        self._announced: CorpusChanged | None = None
        self._contents: design.Contents | InputError | None = None
        self._plan: Plan | InputError | None = None
        self._revision = 0
        self._pause: Timer | None = None
        self._renewal: Timer | None = None
        self._preset_known = self._launch_wanted = self._launching = self._unlaunched = False

    def compose(self) -> ComposeResult:
        yield from (self.order_list, self.form, self._settings, self.launch_box)
        with VerticalScroll(self.launch_box.runs, id="runs", classes="box") as runs:
            runs.border_title, runs.border_subtitle = "Runs", "✓ trained already"
        self.order_list.border_title, self.order_list.border_subtitle = "Order", "drag, K J or shift+↑↓"
        self._settings.border_title, self._settings.border_subtitle = "Settings in force", "* changed"

    def on_mount(self) -> None:
        self.order_list.show_placeholder("Reading the corpus…")
        self.form.fill_fields()
        self.form.fill_rows("")
        self.launch_box.redraw()
        self.background.load(
            lambda: kept_draft(self.db, self.source), self._restore, slot="draft", failed=lambda _: self._revise()
        )

    def _restore(self, study: Study | None) -> None:
        if study and not self._unlaunched:
            self.load(study)
            self.notify("This design was not launched last time, and was kept. N starts afresh.")
        else:
            self._revise()

    def load(self, study: Study) -> None:
        self.draft = self.form.draft = Draft(study)
        self._edited()

    def edit_setting(self, name: str) -> None:
        self._editors().settings(name)

    def lost_by_quitting(self) -> str:
        if self._launch_wanted:
            return "The study has not been launched yet: its corpus is still being read. Quitting drops the launch."
        lost = self._unlaunched and self.db.read_only
        return "The database is read-only, so the edited design cannot be kept. w in Design saves it to a file." * lost

    def _keep(self, unlaunched: bool = True) -> None:
        self._unlaunched = unlaunched
        chosen = {"preset": self.draft.chosen_preset, "arms": self.draft.chosen_arms}
        study = self.draft.study().model_copy(update=chosen) if unlaunched else None
        self.background.load(lambda: keep_draft(self.db, study), lambda _: None, slot="draft")

    def action_start_afresh(self) -> None:
        def answered(agreed: bool | None) -> None:
            if agreed:
                self.load(Study(data=self.source) if self.source else Study())
                self._keep(unlaunched=False)

        self.app.push_screen(Confirm("Drop every edit to this design?", "Start afresh"), answered)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _THREE_COLUMNS, "-roomy")

    def opened(self) -> None:
        self._renew_forecast()
        super().opened()

    def database_changed(self) -> None:
        """A working engine commits every second, and a large study's forecast is costly: it is renewed less often."""
        if self._renewal is None and self._plan is not None:
            self._renewal = self.set_timer(_RENEWAL_SECONDS, self._renew_forecast)

    def _renew_forecast(self) -> None:
        self._renewal = None
        if (plan := self._plan) is not None and not isinstance(plan, InputError):
            self._forecast(lambda: (plan, design.whole_preview(self.db, plan)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "resolve" or bool(self._doubt or self.draft.settings.keys() & design.CHOICES)

    @property
    def _doubt(self) -> AmbiguousColumn | None:
        return self._contents if isinstance(self._contents, AmbiguousColumn) and self._contents.choices else None

    def action_edit(self, row: str) -> None:
        getattr(self._editors(), row)()

    def action_seeds(self) -> None:
        self.screen.set_focus(self.query_one("#seeds"))

    def action_resolve(self) -> None:
        source, reading = self.draft.data, self.draft.reading()
        if self._doubt:
            self._editors().columns([self._doubt])
        else:
            self.background.load(
                lambda: design.settled_doubts(source, reading), self._editors().columns, slot="doubts", slow=True
            )

    def action_keep_order(self) -> None:
        if self.draft.trainable:
            kept = self.draft.keep_listed()
            self.notify("Kept. Now drag the next order." if kept else "This order is kept already.", timeout=3)
            self._keep()
            self._revise()

    def action_details(self) -> None:
        self.app.push_screen(TextDialog("Before launch", self.launch_box.details()))

    def action_launch(self) -> None:
        self._launch_wanted = False
        if self._launching or self._refused("launched"):
            return
        if isinstance(self._contents, InputError):
            self._not_launched(self._contents)
        elif self._contents is None or not self._preset_known:
            self._launch_wanted = True
        else:
            self._launch(self.draft.study(), agreed=False)
        self._show()

    def _launch(self, study: Study, agreed: bool) -> None:
        """Planned afresh, since a file may have changed since the forecast."""

        def refused(error: InputError) -> None:
            self._launching = False
            self._show()
            if isinstance(error, NeedsConsent):
                question = Confirm(str(error), "Launch anyway")
                self.app.push_screen(question, lambda yes: self._launch(study, agreed=True) if yes else None)
            else:
                self._not_launched(error)

        self._launching = True
        self.background.perform(
            lambda: design.launch(self.db, design.make_plan(study), agreed=agreed), self._launched, failed=refused
        )

    def action_save(self) -> None:
        def write(path: Path) -> None:
            study, self._file = self.draft.study(), str(path)
            self.background.perform(lambda: save_study(study, path), lambda _: self.notify(f"Wrote {path}"))

        if not self._refused("saved"):
            hint = "`framing-tui run FILE` trains it without a screen."
            ask_for_path(self, self.background, Prompt("Save the study as", self._file, hint), write)

    def action_open(self) -> None:
        def read(path: str) -> None:
            self._file = path
            self.background.load(lambda: load_study(Path(path)), self.load, slot="file")

        self._editors().study_file(read)

    def on_order_list_reordered(self, message: OrderList.Reordered) -> None:
        self.draft.arrange(message.order)
        self._keep()
        self._revise()

    def on_study_form_edited(self) -> None:
        self._keep()
        self._revise()

    def on_row_chosen(self, message: Row.Chosen) -> None:
        self.action_edit(message.name)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._editors().settings(event.option_id)

    def on_button_pressed(self) -> None:
        self.action_launch()

    def on_input_submitted(self) -> None:
        self.action_home()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.launch_box.show_key("^l" if isinstance(event.widget, Input) else "l")

    def _editors(self) -> "Editors":
        from framing.tui.design.editors import Editors

        return Editors(self.app, self.draft, self._edited)

    def _edited(self) -> None:
        self._keep()
        self._refill()

    def _refill(self) -> None:
        self.form.fill_fields()
        if isinstance(self._contents, design.Contents):
            self.order_list.show(self._contents.languages, self.draft.listed)
        self._revise()

    def _revise(self) -> None:
        """Bring everything that depends on the draft up to date."""
        self._plan, self._revision = None, self._revision + 1
        if self._pause:
            self._pause.stop()
        if (reading := (self.draft, self.draft.corpus_choices, self.draft.reading())) != self._reading:
            self._launch_wanted &= self._reading is None  # it was asked of another corpus
            self._reading = reading
            self._read_corpus()
        elif isinstance(self._contents, design.Contents) and not self.form.faults:
            self._pause = self.set_timer(_PAUSE_SECONDS, self._look_ahead)
        self._announce()
        self._show()

    def _read_corpus(self) -> None:
        source, reading = self.draft.data, self.draft.reading()
        self._contents, self.launch_box.preview, self._preset_known = None, None, False
        self.order_list.show_placeholder("Reading the corpus…")
        self.refresh_bindings()
        self.background.load(lambda: design.read_default_preset(source), self._preset_found, slot="preset", slow=True)
        self.background.load(
            lambda: design.read_contents(source, reading), self._read, slot="corpus", failed=self._read, slow=True
        )

    def _announce(self) -> None:
        settings = {**self.draft.reading(), **{name: self.draft.typed(name) for name in ("model", "max_length")}}
        if (message := CorpusChanged(self.draft.data, settings)) != self._announced:
            self._announced = message
            self.post_message(message)

    def _preset_found(self, preset: str) -> None:
        self._preset_known = True
        if preset != self.draft.default_preset:
            self.draft.default_preset = preset
            self._refill()
        if self._launch_wanted:
            self.action_launch()

    def _read(self, contents: design.Contents | InputError) -> None:
        self._contents = contents
        self.refresh_bindings()
        if isinstance(contents, InputError):
            self.order_list.show_placeholder("The corpus cannot be read.")
            if self._doubt and self.display and self.screen.is_active:
                self.action_resolve()
        else:
            self.draft.trainable = tuple(language.code for language in contents.languages if language.trains)
            self.order_list.show(contents.languages, self.draft.listed)
        self._revise()
        if self._launch_wanted:
            self.action_launch()

    def _look_ahead(self) -> None:
        study = self.draft.study()
        self._forecast(lambda: design.look_ahead(self.db, study))

    def _forecast(self, work: Callable[[], tuple["Plan", design.Preview]]) -> None:
        revision = self._revision

        def show(plan: "Plan | InputError", found: design.Preview | None = None) -> None:
            if revision == self._revision:
                self._plan, self.launch_box.preview = plan, found
                self._show()

        self.background.load(work, lambda planned: show(*planned), failed=show, slow=True)

    def _refused(self, verb: str) -> bool:
        if fault := next(iter(self.form.faults.values()), ""):
            self.notify(f"Nothing was {verb}. {fault}", severity="error")
        return bool(fault)

    def _launched(self, study_id: int) -> None:
        self._launching = False
        self._keep(unlaunched=False)
        self._show()
        self.post_message(StudyLaunched(study_id))

    def _not_launched(self, error: InputError) -> None:
        self.notify(f"Nothing was launched. {str(error).splitlines()[0]}", severity="error", timeout=12)

    def _show(self) -> None:
        contents, box = self._contents, self.launch_box
        read = contents if isinstance(contents, design.Contents) else None
        faults = [*self.form.faults.values(), *(str(e) for e in (contents, self._plan) if isinstance(e, InputError))]
        box.fault, box.notice = "\n".join(faults), read.notice if read else ""
        if self._launching or self._launch_wanted:
            box.activity = "launching"
        else:
            box.activity = "" if faults or self._plan else "planning" if read else "reading the corpus"
        box.redraw()
        self.form.fill_rows(read.summary if read else "")
        self._settings.show(self.draft)
        self.order_list.border_title = "Order" if LISTED in self.draft.orders else "Order (unused: see o)"

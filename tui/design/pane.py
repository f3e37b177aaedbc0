"""The Design pane, which leads from a dragged order to a launched study.

The study lives in a `Draft`. The order list, the form and the dialogs of `editors.py` change it. After each change, the
pane keeps the draft on disk, and `Lookahead` works out in the background what a launch would do.
"""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, OptionList

from framing.data.corpus import DEMO
from framing.data.errors import InputError, NeedsConsent
from framing.data.notes import AddArms, Fix, SetSettings
from framing.engine.services import design
from framing.engine.services.draft import LISTED, Draft
from framing.engine.services.settings import checked_settings, settings_line
from framing.engine.services.study_files import checked_destination, keep_draft, kept_draft, load_study, save_study
from framing.engine.store.database import Database
from framing.engine.study.definition import Study
from framing.tui.actions import action
from framing.tui.advice import in_keys, reworded
from framing.tui.background import in_worker
from framing.tui.design import editors
from framing.tui.design.file_picker import FilePicker
from framing.tui.design.form import Row, StudyForm
from framing.tui.design.launch_box import LaunchBox, LaunchState
from framing.tui.design.lookahead import Lookahead
from framing.tui.design.order_list import OrderList
from framing.tui.design.settings_form import SettingsList
from framing.tui.messages import CorpusChanged, StudyLaunched
from framing.tui.pane import Pane
from framing.tui.styles import stylesheet
from framing.tui.text import plain
from framing.tui.widgets.dialogs import Confirm, Prompt, TextDialog

_WIDTH_FOR_THREE_COLUMNS = 150
_MOST_LINES_OF_A_SHORT_LIST = 14


class DesignPane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    HOME = "OrderList"
    HELP = """Drag the languages into the order in which they should train, and press l. That order trains together with
    a baseline in which the same languages are shuffled, on the same split, seed and settings. The number beside a
    language counts its documents. To order something else, such as domains or years, press b."""
    BINDINGS: ClassVar = [
        action("l,ctrl+l,f5", "launch", "Launch", "Train the study in the background. In a field: ctrl+l or F5."),
        action("x", "resolve", "Choose column", "Say which column of the corpus is meant."),
        action("plus", "keep_order", "Keep order", "Keep this order in the study, and go on to drag another."),
        action("b", "edit('order_by')", "Order by", "Order a column's values, such as domains or years.", footer=False),
        action("c", "edit('corpus')", "Corpus", "Choose a file, a folder or a Hub data set.", footer=False),
        action("p", "edit('preset')", "Preset", "Choose the set of settings to start from.", footer=False),
        action("m", "edit('model')", "Model", "Choose a Hugging Face encoder or a folder.", footer=False),
        action("o", "edit('orders')", "Orders", "Add named orders, such as williams or easiest-first.", footer=False),
        action("a", "edit('arms')", "Arms", "Choose the baselines and controls that train too.", footer=False),
        action("n", "edit('name')", "Name", "Name the study.", footer=False),
        action("S", "seeds", "Seeds", "Set the number of seeds, such as 5 or 5..20.", footer=False),
        action("t", "edit('settings')", "All settings", "Search, read about and change any setting.", footer=False),
        action("W", "edit('sweep')", "Sweep", "Try several values of some settings, for every arm.", footer=False),
        action("f", "edit('systems')", "Systems", "Add systems, to compare or fuse them.", footer=False),
        action("v", "details", "Details", "Read the whole forecast, every warning and the runs.", footer=False),
        action("w", "save", "Save study", "Write the study to a TOML file."),
        action("O", "open", "Open study", "Load a study from a TOML file."),
        action("N", "start_afresh", "Start afresh", "Drop every edit to the design.", footer=False),
    ]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__(db, source)
        self.draft = Draft(self._first_study())
        self.order_list = OrderList()
        self.form = StudyForm(self.draft)
        self.launch_box = LaunchBox()
        self._order_by = Row("order_by", "b", most_lines=1)
        self._order_box = Vertical(self.order_list, self._order_by, id="order", classes="box")
        self._settings = SettingsList(classes="box")
        self._lookahead = Lookahead(
            self, on_read=self._corpus_read, on_preset=self._preset_found, on_planned=self._show
        )
        self._file = "study.toml"
        self._announced: CorpusChanged | None = None
        self._has_unlaunched_edits = False
        self._launch_waits = False
        """Whether the user has asked for a launch while the corpus is still being read."""
        self._launching = False

    def compose(self) -> ComposeResult:
        self._order_box.border_subtitle = "drag, K J or shift+↑↓"
        self._settings.border_title = "Settings in force"
        self._settings.border_subtitle = "* changed"
        yield from (self._order_box, self.form, self._settings, self.launch_box)
        with VerticalScroll(self.launch_box.runs, id="runs", classes="box") as runs:
            runs.border_title = "Runs"
            runs.border_subtitle = "✓ trained already"

    def on_mount(self) -> None:
        self.order_list.show_placeholder("Reading the corpus…")
        self.form.fill_fields()
        self._show()
        if self.options.settings or self.options.preset:  # The command line has said which study is wanted.
            self._draft_changed()
        else:
            self.background.load(
                lambda: kept_draft(self.db, self.source),
                self._restore,
                slot="draft",
                failed=lambda _: self._draft_changed(),
            )

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _WIDTH_FOR_THREE_COLUMNS, "-roomy")

    # What the app asks of the pane

    def load(self, study: Study) -> None:
        self.draft = Draft(study)
        self.form.draft = self.draft
        self._edited()

    @in_worker
    async def apply_fix(self, fix: Fix) -> None:
        """Make the change of settings or arms that a note or an error has proposed."""
        if isinstance(fix, SetSettings):
            self.draft.set_several(fix.values)
            self.notify(f"The study now has {settings_line(fix.values)}.")
        elif isinstance(fix, AddArms):
            self.draft.chosen_arms = tuple(dict.fromkeys([*self.draft.arms, *fix.arms]))
            self.notify(f"The arms are now {', '.join(self.draft.arms)}.")
        self._edited()

    def opened(self) -> None:
        self._lookahead.renew()
        super().opened()

    def database_changed(self) -> None:
        self._lookahead.renew_soon()

    def lost_by_quitting(self) -> str:
        if self._launch_waits:
            return "The study has not been launched yet: its corpus is still being read. Quitting drops the launch."
        if self._has_unlaunched_edits and self.db.read_only:
            return "The database is read-only, so the edited design cannot be kept. w in Design saves it to a file."
        return ""

    # Editing

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "resolve":
            return bool(self._lookahead.doubt) or any(name in self.draft.settings for name in design.COLUMN_CHOICES)
        return True

    @in_worker
    async def action_edit(self, topic: str) -> None:
        if await editors.EDITORS[topic](self, self.draft):
            self._edited()

    @in_worker
    async def action_resolve(self) -> None:
        if self._lookahead.doubt:
            doubts = [self._lookahead.doubt]
        else:
            source = self.draft.data
            reading = self.draft.reading()
            doubts = await self.background.read(lambda: design.settled_doubts(source, reading), slow=True)
        if await editors.edit_columns(self, self.draft, doubts):
            self._edited()

    def action_seeds(self) -> None:
        self.screen.set_focus(self.query_one("#seeds"))

    def action_keep_order(self) -> None:
        if not self.draft.trainable:
            return
        if self.draft.keep_listed():
            self.notify("The order is kept. Now drag the next one.", timeout=3)
            self._keep_draft()
            self._draft_changed()
        else:
            self.notify("This order is kept already.", timeout=3)

    def action_details(self) -> None:
        changes = settings_line(self.draft.settings) or "none"
        heading = plain(f"Settings that differ from the preset {self.draft.preset}: {changes}")
        self.app.push_screen(TextDialog("Before launch", Text("\n").join([heading, self.launch_box.details()])))

    @in_worker
    async def action_start_afresh(self) -> None:
        if await self.app.push_screen_wait(Confirm("Drop every edit to this design?", "Start afresh")):
            self.load(self._first_study())
            self._drop_kept_draft()

    def on_order_list_reordered(self, message: OrderList.Reordered) -> None:
        self.draft.arrange(message.order)
        self._keep_draft()
        self._draft_changed()

    def on_study_form_edited(self) -> None:
        self._keep_draft()
        self._draft_changed()

    def on_row_chosen(self, message: Row.Chosen) -> None:
        self.action_edit(message.topic)

    @in_worker
    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if await editors.edit_settings(self, self.draft, event.option_id):
            self._edited()

    def on_input_submitted(self) -> None:
        self.action_home()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.launch_box.show_key("^l" if isinstance(event.widget, Input) else "l")

    # Study files

    @in_worker
    async def action_save(self) -> None:
        if self._refuses_for_a_faulty_field("Nothing was saved."):
            return
        prompt = Prompt("Save the study as", self._file, "`framing-tui run FILE` trains it without a screen.")
        typed = await self.app.push_screen_wait(prompt)
        if not typed:
            return
        study = self.draft.study()
        if study.name and self._lookahead.is_current and self._lookahead.outlook:
            # A changed clone is shown under a name of its own, and must not be saved under the original's.
            study = study.model_copy(update={"name": self._lookahead.outlook.name})
        path, exists = await self.background.read(lambda: checked_destination(self.db, study, typed))
        if exists and not await self.app.push_screen_wait(Confirm(f"{path} exists already.", "Overwrite")):
            return
        await self.background.call(lambda: save_study(study, path))
        self._file = str(path)
        self.notify(f"Wrote {path}")

    @in_worker
    async def action_open(self) -> None:
        path = await self.app.push_screen_wait(FilePicker("Open a study file", endings=(".toml",)))
        if path is not None:
            self.load(await self.background.read(lambda: load_study(Path(path))))
            self._file = path

    # Launching

    def on_button_pressed(self) -> None:
        self.action_launch()

    def action_launch(self) -> None:
        lookahead = self._lookahead
        self._launch_waits = False
        if self._launching or self._refuses_for_a_faulty_field("Nothing was launched."):
            return
        if lookahead.reading_fault:
            self._report_not_launched(lookahead.reading_fault)
        elif lookahead.contents is None or not lookahead.preset_known:
            self._launch_waits = True
        else:
            self._launching = True
            self._launch(self.draft.study())
        self._show()

    @in_worker
    async def _launch(self, study: Study) -> None:
        try:
            study_id = await self._queue(study)
        except InputError as error:
            self._report_not_launched(error)
            return
        finally:
            self._launching = False
            self._show()
        if study_id is not None:
            self._drop_kept_draft()
            self.post_message(StudyLaunched(study_id))
            await self.background.call(lambda: design.tell_when_finished(self.db, study_id, self.options.on_finish))

    async def _queue(self, study: Study) -> int | None:
        """Return the new study's id, or None if the user declines. Files may have changed, so it is planned afresh."""
        plan = await self.background.call(lambda: design.make_plan(study))
        try:
            return await self.background.call(lambda: design.launch(self.db, plan, agreed=False))
        except NeedsConsent as doubt:
            if not await self.app.push_screen_wait(Confirm(in_keys(doubt), "Launch anyway")):
                return None
        return await self.background.call(lambda: design.launch(self.db, plan, agreed=True))

    def _refuses_for_a_faulty_field(self, consequence: str) -> bool:
        faults = list(self.form.faults.values())
        if faults:
            self.notify(f"{consequence} {reworded(self, faults[0])}", severity="error")
        return bool(faults)

    def _report_not_launched(self, error: InputError) -> None:
        first_line = reworded(self, error).splitlines()[0]
        self.notify(f"Nothing was launched. {first_line}", severity="error", timeout=12)

    # Keeping the screen, and the copy on disk, up to date

    def _first_study(self) -> Study:
        """Return the study that the command line has asked for."""
        settings = checked_settings(self.options.settings, self.options.preset)
        return Study(data=self.source or DEMO, preset=self.options.preset or "", settings=settings)

    def _restore(self, kept: Study | None) -> None:
        if kept and not self._has_unlaunched_edits:
            self.load(kept)
            self.notify("This design was not launched last time, and was kept. N starts afresh.")
        else:
            self._draft_changed()

    def _keep_draft(self) -> None:
        self._has_unlaunched_edits = True
        # The preset and the arms are kept only if the user chose them, since their defaults may differ next time.
        chosen = {"preset": self.draft.chosen_preset, "arms": self.draft.chosen_arms}
        study = self.draft.study().model_copy(update=chosen)
        self.background.load(lambda: keep_draft(self.db, study), lambda _: None, slot="draft")

    def _drop_kept_draft(self) -> None:
        self._has_unlaunched_edits = False
        self.background.load(lambda: keep_draft(self.db, None), lambda _: None, slot="draft")

    def _edited(self) -> None:
        """Catch up with a change that was made outside the form's fields and the order list."""
        self._keep_draft()
        self._fill_inputs()
        self._draft_changed()

    def _fill_inputs(self) -> None:
        self.form.fill_fields()
        if self._lookahead.contents:
            self.order_list.show(self._lookahead.contents.languages, self.draft.listed)

    def _draft_changed(self) -> None:
        if self._lookahead.needs_reading(self.draft):
            if self._lookahead.has_started:  # A launch that still waits was meant for another corpus.
                self._launch_waits = False
            self.order_list.show_placeholder("Reading the corpus…")
        self._lookahead.follow(self.draft, plan=not self.form.faults)
        self.refresh_bindings()
        self._announce_corpus()
        self._show()

    def _announce_corpus(self) -> None:
        """Tell the Data pane which corpus to show."""
        settings = self.draft.reading() | {name: self.draft.typed(name) for name in ("model", "max_length")}
        message = CorpusChanged(self.draft.data, settings)
        if message != self._announced:
            self._announced = message
            self.post_message(message)

    def _preset_found(self, preset: str) -> None:
        if preset != self.draft.default_preset:
            self.draft.default_preset = preset
            self._fill_inputs()
            self._draft_changed()
        if self._launch_waits:
            self.action_launch()

    def _corpus_read(self) -> None:
        contents = self._lookahead.contents
        if contents:
            self.draft.trainable = tuple(language.code for language in contents.languages if language.trains)
            self.order_list.show(contents.languages, self.draft.listed)
        else:
            self.order_list.show_placeholder("The corpus cannot be read.")
            if self._lookahead.doubt and self.display and self.screen.is_active:
                self.action_resolve()
        self._draft_changed()
        if self._launch_waits:
            self.action_launch()

    def _show(self) -> None:
        contents = self._lookahead.contents
        outlook = self._lookahead.outlook
        self.launch_box.show(self._launch_state())
        self.form.fill_rows(contents.summary if contents else "", outlook.name if outlook else "")
        self._settings.show(self.draft)
        self._order_by.show(contents.unit if contents else self.draft.typed("order_column") or "language")
        self._order_box.border_title = "Order" if LISTED in self.draft.orders else "Order (unused: see o)"
        self.set_class(self.order_list.line_count > _MOST_LINES_OF_A_SHORT_LIST, "-long-list")

    def _launch_state(self) -> LaunchState:
        lookahead = self._lookahead
        faults = [*self.form.faults.values(), lookahead.reading_fault, lookahead.planning_fault]
        if self._launching or self._launch_waits:
            activity = "launching"
        elif any(faults) or lookahead.is_current:
            activity = ""
        elif lookahead.contents:
            activity = "planning"
        else:
            activity = "reading the corpus"
        contents = lookahead.contents
        return LaunchState(
            preview=lookahead.outlook.preview if lookahead.outlook else None,
            faults=tuple(fault for fault in faults if fault),
            notice=contents.notice if contents else "",
            languages=tuple(language.code for language in contents.languages) if contents else (),
            activity=activity,
        )

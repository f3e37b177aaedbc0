"""The dashboard's frame: the tabs, the engine's state, notices, and the way from one pane to another.

Panes never name each other. One posts a message of `messages.py`, and a handler here passes it to the pane concerned.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.reactive import var

from framing.data.errors import InputError
from framing.data.notes import AddSeeds, SetSettings
from framing.data.wording import printable
from framing.engine.services.history import all_studies
from framing.engine.services.status import EngineStatus
from framing.engine.store.database import Database
from framing.tui import announcements, messages
from framing.tui.actions import action, offers
from framing.tui.advice import Remedy, RemedyOffered, reworded
from framing.tui.background import Background, in_worker, start_work
from framing.tui.colours import DARK, LIGHT
from framing.tui.pane import Pane, StartOptions
from framing.tui.tabs import TABS, PaneType, Tab
from framing.tui.terminal.app import TerminalApp
from framing.tui.text import has_braille
from framing.tui.watcher import Changed, LoadMeasured, Watcher
from framing.tui.widgets.bars import KeyBar, TabBar
from framing.tui.widgets.dialogs import Choose, Confirm

if TYPE_CHECKING:
    from framing.engine.study.definition import Study
    from framing.tui.compare.pane import ComparePane
    from framing.tui.data.pane import DataPane
    from framing.tui.design.pane import DesignPane
    from framing.tui.history.pane import HistoryPane
    from framing.tui.live.pane import LivePane

DESIGN: "Tab[DesignPane]" = TABS["design"]
LIVE: "Tab[LivePane]" = TABS["live"]
COMPARE: "Tab[ComparePane]" = TABS["compare"]
HISTORY: "Tab[HistoryPane]" = TABS["history"]
DATA: "Tab[DataPane]" = TABS["data"]

_MOST_NOTICES = 3
_MOST_REMEDIES = 6
_UNTIL_A_KEY_SECONDS = 30 * 24 * 3600
_READING_SECONDS = 10


class Dashboard(TerminalApp):
    """The Textual app, which shows one pane at a time.

    `start` names the first tab. Without it, Design opens if a corpus, settings or a preset is given. Otherwise Live
    opens while work is unfinished, and else Design, or History if the database is read-only.
    """

    TITLE = "framing-tui"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar = [
        *(
            action(str(number), f"open('{name}')", tab.title, tab.summary, footer=False)
            for number, (name, tab) in enumerate(TABS.items(), 1)
        ),
        action("colon,ctrl+p", "commands", "Commands", "Search every action that applies here.", footer=False),
        action("question_mark,f1", "help", "Help", "Explain this pane and its keys.", footer=False),
        action("T", "switch_theme", "Light or dark", "Switch between the light and the dark theme.", footer=False),
        action("B", "toggle_braille", "Braille or ASCII", "Plot in ASCII, if the font lacks braille.", footer=False),
        action("exclamation_mark", "fix", "Fix", "Do what a message in this pane has proposed.", footer=False),
        action("q", "quit", "Quit", "Close the dashboard, as ctrl+c does anywhere. Training goes on.", footer=False),
        Binding("ctrl+q,ctrl+c", "quit", show=False, priority=True),
    ]
    machine_load = var("")
    braille = var(True)

    def __init__(
        self,
        db: Database,
        source: str | None = None,
        start: str | None = None,
        *,
        settings: Mapping[str, str] | None = None,
        preset: str | None = None,
        on_finish: str | None = None,
    ) -> None:
        super().__init__()
        self.db = db
        self.source = source
        self.options = StartOptions(settings or {}, preset, on_finish)
        self.corpus = source or ""
        """The corpus that is chosen in Design."""
        self.status = EngineStatus("idle")
        self.panes: dict[str, Pane] = {}
        self.tab = start or ("design" if source or settings or preset else "")
        self.animation_level = "none"
        self.braille = has_braille()

        self._pending: dict[str, dict[type[Message], Callable[[Any], object]]] = {name: {} for name in TABS}
        """For each tab, the calls that its pane gets when it next opens."""
        self._remedies: dict[str, list[Remedy]] = {}
        """For each tab, what its messages have offered on the key `!`, newest first."""
        self._unread: list[announcements.Ending] = []
        """The closing notices that have come since the last key."""
        self._endings_fade_at = 0.0
        """Until this time, the closing notices that a key has set to fade are still on screen."""
        self._opening = asyncio.Lock()
        self._first_look = asyncio.Event()
        self._quitting: Confirm | None = None
        self._background = Background(self, db)
        self._watcher = Watcher(db, self.post_message)
        self._tab_bar = TabBar(db.read_only)
        self._holder = Container(id="panes")

        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def compose(self) -> ComposeResult:
        yield self._tab_bar
        yield self._holder
        yield KeyBar()

    def on_mount(self) -> None:
        self._watcher.start()
        if self.tab:
            self.action_open(self.tab)
        else:
            start_work(self, self._wait_for_first_look)

    async def _wait_for_first_look(self) -> None:
        """Hold keys back until the watcher's first look has decided which tab opens."""
        await self._first_look.wait()

    def on_unmount(self) -> None:
        self._watcher.end()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix":
            return bool(self._remedies.get(self.tab))
        if action == "open":
            return len(self.screen_stack) == 1
        return True

    # Opening panes, and passing messages between them

    def action_open(self, name: str) -> None:
        """Switch to a pane. The previous pane loses the focus at once, even if the new one has yet to be imported."""
        self.tab = name
        self._tab_bar.current = name
        self._watcher.load_wanted = name == "engine"
        if name == COMPARE.name and time.monotonic() < self._endings_fade_at:
            self.clear_notifications()  # They would cover the answer, which says what they say.
        for other, pane in self.panes.items():
            pane.display = other == name
        if name not in self.panes:
            self._holder.screen.set_focus(None)
            self._open_new_pane(name)
            return
        calls = self._pending[name]
        self._pending[name] = {}
        for call in calls.values():
            call(self.panes[name])
        self.panes[name].opened()

    @in_worker
    async def _open_new_pane(self, name: str) -> None:
        await asyncio.to_thread(TABS[name].pane_class)
        if name == self.tab:  # otherwise the user has moved on during the import
            await self._mounted(TABS[name])

    async def _mounted(self, tab: Tab[PaneType]) -> PaneType:
        """Return the tab's pane, after mounting it if need be. It shows only if its tab is the current one."""
        pane_class = await asyncio.to_thread(tab.pane_class)
        async with self._opening:
            if tab.name not in self.panes and self.is_running:
                with self.batch_update():
                    pane = pane_class(self.db, self.source)
                    pane.display = tab.name == self.tab
                    await self._holder.mount(pane)
                    self.panes[tab.name] = pane
                    pane.display = tab.name == self.tab  # the tab may have changed meanwhile
                    if tab.name == self.tab:
                        self.action_open(tab.name)
        if tab.name not in self.panes:
            raise asyncio.CancelledError  # the dashboard is closing
        return cast("PaneType", self.panes[tab.name])

    def _tell(
        self, tab: Tab[PaneType], cause: Message, call: Callable[[PaneType], object], open_it: bool = True
    ) -> None:
        """Make the call when that pane next opens. Of the messages of one kind, only the newest counts."""
        self._pending[tab.name].pop(type(cause), None)
        self._pending[tab.name][type(cause)] = call
        if open_it or tab.name == self.tab:
            self.action_open(tab.name)

    def on_study_launched(self, message: messages.StudyLaunched) -> None:
        self._tell(LIVE, message, lambda pane: pane.follow_study(message.study_id))

    def on_worker_chosen(self, message: messages.WorkerChosen) -> None:
        self._tell(LIVE, message, lambda pane: pane.follow_worker(message.name))

    def on_plots_requested(self, message: messages.PlotsRequested) -> None:
        self._tell(LIVE, message, lambda pane: pane.show_runs(message.run_ids))

    def on_tables_requested(self, message: messages.TablesRequested) -> None:
        if message.run_ids:
            self._tell(COMPARE, message, lambda pane: pane.show_study(message.study_id, message.run_ids))
        else:
            self._tell(COMPARE, message, lambda pane: pane.show_answer(message.study_id))

    def on_versus_requested(self, message: messages.VersusRequested) -> None:
        self._tell(COMPARE, message, lambda pane: pane.show_sides(message.sides))

    def on_run_shown(self, message: messages.RunShown) -> None:
        self._tell(COMPARE, message, lambda pane: pane.show_study(message.study_id), open_it=False)

    def on_baseline_chosen(self, message: messages.BaselineChosen) -> None:
        self._tell(LIVE, message, lambda pane: pane.set_baseline(message.run_id), open_it=False)
        self._tell(COMPARE, message, lambda pane: pane.set_baseline(message.run_id), open_it=False)
        self._tell(HISTORY, message, lambda pane: pane.set_baseline(message.run_id), open_it=False)

    def on_clone_requested(self, message: messages.CloneRequested) -> None:
        self._tell(DESIGN, message, lambda pane: pane.load(message.study))

    def on_corpus_changed(self, message: messages.CorpusChanged) -> None:
        self.corpus = message.source
        self._tell(DATA, message, lambda pane: pane.show_corpus(message.source, message.settings), open_it=False)

    @in_worker
    async def on_settings_chosen(self, message: messages.SettingsChosen) -> None:
        design = await self._mounted(DESIGN)
        design.apply_fix(SetSettings(message.values))

    def on_mistakes_requested(self, message: messages.MistakesRequested) -> None:
        self._tell(DATA, message, lambda pane: pane.show_mistakes(message.run_ids))

    # News from the engine

    def on_changed(self, message: Changed) -> None:
        """Show the watcher's news of the engine, and tell every pane that what it shows may be out of date."""
        self.status = message.status
        self._tab_bar.show_status(message.status)
        if not self.tab:
            self.action_open(self._first_tab(message.unfinished))
        self._first_look.set()
        if message.progress or not self._unread:
            self.set_window_title(announcements.window_title(message.progress))
        for notice in message.notices[-_MOST_NOTICES:]:
            self.notify(notice.text, severity=notice.level, timeout=20 if notice.level == "error" else 8)
        for study_id in message.ended_studies[-_MOST_NOTICES:]:
            self._announce_end(study_id)
        for pane in self.panes.values():
            pane.mark_stale()

    def _first_tab(self, unfinished: bool) -> str:
        if unfinished:
            return "live"
        return "history" if self.db.read_only else "design"

    def on_load_measured(self, message: LoadMeasured) -> None:
        self.machine_load = message.summary
        self._tab_bar.load = message.summary

    @in_worker
    async def _announce_end(self, study_id: int) -> None:
        """Announce that a study has ended.

        The user may be away for hours, so the notice and the window's title stay until the next key.
        """
        try:
            ending = await self._background.read(lambda: announcements.read_ending(self.db, study_id), slow=True)
        except InputError:
            return  # the study has been deleted meanwhile
        self._unread.append(ending)
        self._show_ending(ending, _UNTIL_A_KEY_SECONDS)
        self.alert(ending.title, ending.sentence)
        if self.status.running + self.status.queued == 0:
            self.set_window_title(ending.window_title)

    def _show_ending(self, ending: announcements.Ending, seconds: float) -> None:
        steps = " ".join(reworded(self, step, ending.study_id) for step in ending.next_steps)
        self.notify(
            f"{ending.sentence}\n{steps}".strip(), title=ending.title, severity=ending.severity, timeout=seconds
        )

    async def on_event(self, event: events.Event) -> None:
        if self._unread and isinstance(event, events.Key | events.MouseDown):
            self._let_endings_expire()
        await super().on_event(event)

    def _let_endings_expire(self) -> None:
        """Let the notices of ended studies fade, now that the user is back.

        Textual cannot shorten a notice's time, so each is shown anew for as long as it takes to read.
        """
        self.clear_notifications()
        for ending in self._unread[-_MOST_NOTICES:]:
            self._show_ending(ending, _READING_SECONDS)
        self._unread = []
        self._endings_fade_at = time.monotonic() + _READING_SECONDS
        if self.status.running + self.status.queued == 0:
            self.set_window_title(announcements.window_title(None))

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show a notice. It may quote users' text, so it is never read as markup. A note's fixes become keys."""
        text = printable(reworded(self, message), keep="\n")
        super().notify(text, title=printable(title), severity=severity, timeout=timeout, markup=False)

    # The keys that work in every pane

    def on_remedy_offered(self, message: RemedyOffered) -> None:
        """Remember the fix that a message offers, for the pane that shows the message.

        A notice floats over every pane, so its fix is offered in all of them.
        """
        tabs = [name for name, pane in self.panes.items() if pane in message.place.ancestors_with_self]
        for tab in tabs or TABS:
            older = [remedy for remedy in self._remedies.get(tab, []) if remedy != message.remedy]
            self._remedies[tab] = [message.remedy, *older][:_MOST_REMEDIES]

    @in_worker
    async def action_fix(self) -> None:
        """Carry out a fix that a message in this pane has offered. If there are several, the user chooses."""
        from framing.tui import study_control

        if self.tab not in self.panes:  # it is still loading
            return
        pane = self.panes[self.tab]
        offered = self._remedies[self.tab]
        remedy: Remedy | None = offered[0]
        if len(offered) > 1:
            choices = await self._background.read(lambda: _with_study_names(self.db, offered))
            remedy = await self.push_screen_wait(Choose("What should be done?", choices))
        if remedy is None:
            return
        fix, study_id = remedy.fix, remedy.study_id
        if isinstance(fix, AddSeeds) and study_id is not None:
            study_control.ask_to_add_seeds(pane, study_id, fix.count)
            return
        clone = await self._background.read(lambda: _clone_of(self.db, study_id))
        design = await self._mounted(DESIGN)
        stays = self.tab == DATA.name and clone is None  # Data itself shows what a setting for reading changes
        if not stays:
            self.action_open(DESIGN.name)
        if clone is not None:
            design.load(clone)
        design.apply_fix(fix)

    async def action_quit(self) -> None:
        self._quit_if_agreed()

    @in_worker
    async def _quit_if_agreed(self) -> None:
        """Ask first if quitting would lose something. Quitting again while that question is open counts as yes."""
        losses = [pane.lost_by_quitting() for pane in self.panes.values()]
        question = " ".join(loss for loss in losses if loss)
        if question and self._quitting not in self.screen_stack:
            self._quitting = Confirm(question, "Quit")
            if not await self.push_screen_wait(self._quitting):
                return
        self.exit()

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_toggle_braille(self) -> None:
        self.braille = not self.braille

    @in_worker
    async def action_commands(self) -> None:
        from framing.tui.widgets.help import Palette

        choices = [offer for offer in offers(self.screen) if offer.binding.action != "commands"]
        chosen = await self.push_screen_wait(Palette(choices))
        if chosen:
            self.call_later(self.run_action, chosen.binding.action, chosen.owner)

    def action_help(self) -> None:
        from framing.tui.widgets.help import HelpScreen

        if self.tab in self.panes:
            self.push_screen(HelpScreen(TABS[self.tab].title, self.panes[self.tab].HELP, self.screen))


def _clone_of(db: Database, study_id: int | None) -> "Study | None":
    from framing.engine.services.cloning import as_study

    return None if study_id is None else as_study(db, study_id, None)


def _with_study_names(db: Database, remedies: list[Remedy]) -> dict[Remedy, str]:
    names = {study.id: study.name for study in all_studies(db)}
    choices = {}
    for remedy in remedies:
        if remedy.study_id in names:
            choices[remedy] = f"{remedy.description}, {names[remedy.study_id]}"
        else:
            choices[remedy] = remedy.description
    return choices

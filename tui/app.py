"""The dashboard's frame: tabs, the engine's state, and the way from one pane to another."""

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.reactive import var

from framing.data.notes import AddArms, AddSeeds, SetSettings
from framing.engine.services.status import EngineStatus
from framing.engine.store.database import Database
from framing.tui import messages
from framing.tui.actions import Offer, action, offers
from framing.tui.advice import Remedy, RemedyOffered, reworded
from framing.tui.background import in_worker, start_work
from framing.tui.colours import DARK, LIGHT
from framing.tui.pane import Pane, StartOptions
from framing.tui.tabs import COMPARE, DATA, DESIGN, HISTORY, LIVE, TABS, PaneType, Tab
from framing.tui.terminal.app import TerminalApp
from framing.tui.text import has_braille, plain
from framing.tui.watcher import Changed, LoadMeasured, Watcher
from framing.tui.widgets.bars import KeyBar, TabBar
from framing.tui.widgets.dialogs import Choose, Confirm

if TYPE_CHECKING:
    from framing.engine.study.definition import Study
    from framing.tui.design.pane import DesignPane

_MOST_NOTICES = 3
_MOST_REMEDIES = 6


class Dashboard(TerminalApp):
    """`start` names the first tab. Without it that is Live while work is unfinished, and else Design."""

    TITLE = "framing-tui"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    machine_load = var("")
    braille = var(True)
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
        action("q", "quit", "Quit", "Close the dashboard. Training goes on. Also ctrl+c, anywhere.", footer=False),
        Binding("ctrl+q,ctrl+c", "quit", show=False, priority=True),
    ]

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
        self.options = StartOptions(settings or {}, preset, on_finish)
        self.db, self.source = db, source
        self.corpus = source or ""
        """The one that is chosen in Design."""
        self.status = EngineStatus("idle")
        self.panes: dict[str, Pane] = {}
        self.tab = start or ("design" if source or settings or preset else "")
        self.animation_level, self.braille = "none", has_braille()
        self._pending: dict[str, dict[type[Message], Callable[[Any], object]]] = {name: {} for name in TABS}
        self._opening, self._first_look = asyncio.Lock(), asyncio.Event()
        self._quitting: Confirm | None = None
        self._remedies: dict[str, list[Remedy]] = {}
        """For each tab, what its messages have offered on the key `!`, newest first."""
        self._watcher = Watcher(db, self.post_message)
        self._tab_bar, self._holder = TabBar(db.read_only), Container(id="panes")
        for theme in (DARK, LIGHT):
            self.register_theme(theme)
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
            start_work(self, self._open_first)

    async def _open_first(self) -> None:
        await self._first_look.wait()

    def on_unmount(self) -> None:
        self._watcher.end()

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Messages quote users' text, so none is markup."""
        message = reworded(self, message)
        super().notify(plain(message).plain, title=title, severity=severity, timeout=timeout, markup=markup)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix":
            return bool(self._remedies.get(self.tab))
        return action != "open" or len(self.screen_stack) == 1

    async def action_quit(self) -> None:
        """Asked twice, it does not ask back."""
        loss = " ".join(filter(None, (pane.lost_by_quitting() for pane in self.panes.values())))
        if loss and self._quitting not in self.screen_stack:
            self._quitting = Confirm(loss, "Quit")
            self.push_screen(self._quitting, lambda agreed: self.exit() if agreed else None)
        else:
            self.exit()

    def on_remedy_offered(self, message: RemedyOffered) -> None:
        tab = self.tab
        for name, pane in self.panes.items():
            if pane in message.place.ancestors_with_self:
                tab = name
        older = [remedy for remedy in self._remedies.get(tab, []) if remedy != message.remedy]
        self._remedies[tab] = [message.remedy, *older][:_MOST_REMEDIES]

    @in_worker
    async def action_fix(self) -> None:
        from framing.tui import study_control

        pane = self.panes[self.tab]
        offered = self._remedies[self.tab]
        remedy: Remedy | None = offered[0]
        if len(offered) > 1:
            choices = {remedy: remedy.description for remedy in offered}
            remedy = await self.push_screen_wait(Choose("What should be done?", choices))
        if remedy is None:
            return
        fix, study_id = remedy.fix, remedy.study_id
        if isinstance(fix, AddSeeds):
            assert study_id is not None
            study_control.ask_to_add_seeds(pane, study_id, fix.count)
            return

        def clone() -> "Study | None":
            from framing.engine.services.cloning import as_study

            return None if study_id is None else as_study(self.db, study_id, None)

        study = await pane.background.read(clone)
        self._tell(DESIGN, Message(), lambda design: _apply(design, study, fix))

    def action_open(self, name: str) -> None:
        """The last pane loses the keys at once, even if this one has yet to be imported."""
        self.tab = self._tab_bar.current = name
        self._watcher.load_wanted = name == "engine"
        for other, pane in self.panes.items():
            pane.display = other == name
        if name in self.panes:
            calls, self._pending[name] = self._pending[name], {}
            for call in calls.values():
                call(self.panes[name])
            self.panes[name].opened()
        else:
            self._holder.screen.set_focus(None)
            self._mount_pane(name)

    @in_worker
    async def _mount_pane(self, name: str) -> None:
        kind = await asyncio.to_thread(TABS[name].pane_class)
        async with self._opening:
            if name == self.tab and name not in self.panes and self.is_running:
                with self.batch_update():
                    await self._holder.mount(pane := kind(self.db, self.source))
                    self.panes[name] = pane
                    self.action_open(self.tab)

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
        self._tell(COMPARE, message, lambda pane: pane.show_study(message.study_id, message.run_ids))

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

    def on_mistakes_requested(self, message: messages.MistakesRequested) -> None:
        self._tell(DATA, message, lambda pane: pane.show_mistakes(message.run_ids))

    def on_changed(self, message: Changed) -> None:
        self.status = message.status
        self._tab_bar.show_status(message.status)
        if not self.tab:
            self.action_open("live" if message.unfinished else "history" if self.db.read_only else "design")
        self._first_look.set()
        for notice in message.notices[-_MOST_NOTICES:]:
            self.notify(notice.text, severity=notice.level, timeout=20 if notice.level == "error" else 8)
        for pane in self.panes.values():
            pane.mark_stale()

    def on_load_measured(self, message: LoadMeasured) -> None:
        self.machine_load = self._tab_bar.load = message.summary

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_toggle_braille(self) -> None:
        self.braille = not self.braille

    def action_commands(self) -> None:
        from framing.tui.widgets.palette import Palette

        def chosen(offer: Offer | None) -> None:
            if offer:
                self.call_later(self.run_action, offer.binding.action, offer.owner)

        self.push_screen(
            Palette([offer for offer in offers(self.screen) if offer.binding.action != "commands"]), chosen
        )

    def action_help(self) -> None:
        from framing.tui.widgets.help import HelpScreen

        if pane := self.panes.get(self.tab):
            self.push_screen(HelpScreen(TABS[self.tab].title, pane.HELP, self.screen))


def _apply(design: "DesignPane", study: "Study | None", fix: SetSettings | AddArms) -> None:
    if study is not None:
        design.load(study)
    if isinstance(fix, SetSettings):
        design.edit_setting(next(iter(fix.values)))
    else:
        design.action_edit("arms")

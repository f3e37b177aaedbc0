"""The line of tabs above the panes, and the line of keys below them. Each leaves out whole items that do not fit."""

from textual.content import Content
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from framing.engine.services.status import EngineStatus
from framing.tui.tabs import TABS

_WIDE_COLUMNS = 110
_STATE_STYLES = {"idle": "$text-muted", "working": "$text-success", "hung": "bold $text-error"}


def _clickable(content: Content, action: str) -> Content:
    return content.stylize(Style.from_meta({"@click": action}))


def _at_both_ends(left: Content, right: Content, width: int) -> Content:
    return Content.assemble(left, " " * (width - left.cell_length - right.cell_length), right)


class _Bar(Widget):
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False


class TabBar(_Bar):
    current = reactive("")
    load = reactive("")
    """How busy the machine is, in a few words."""
    _state: reactive[tuple[str, int, int]] = reactive(("idle", 0, 0))

    def __init__(self, read_only: bool) -> None:
        super().__init__()
        self._read_only = read_only

    def show_status(self, status: EngineStatus) -> None:
        self._state = (status.state, status.running, status.queued)

    def render(self) -> Content:
        tabs = Content(" framing-tui  " if self.size.width >= _WIDE_COLUMNS else "").stylize("bold $text-primary")
        for number, (name, tab) in enumerate(TABS.items(), 1):
            label = Content.assemble((f" {number} ", "dim"), f"{tab.title} ")
            if name == self.current:
                label = Content(label.plain).stylize("bold reverse $primary")
            tabs += _clickable(label, f"app.open('{name}')")
        room = self.size.width - tabs.cell_length
        state = next((wording for wording in self._state_wordings() if len(wording) + 2 <= room), "")
        return _at_both_ends(tabs, Content.styled(f"{state} ", _STATE_STYLES[self._state[0]]), self.size.width)

    def _state_wordings(self) -> list[str]:
        """Return ways to say what the engine is doing, from the longest to the shortest."""
        state, running, queued = self._state
        if state == "working":
            counts = f"{running} running, {queued} queued"
            wordings = [f"engine: {counts}", counts, f"{running + queued} runs left", "working"]
        elif state == "idle" and self._read_only:
            wordings = ["read-only"]
        else:
            wordings = [f"engine {state}"]
        if self.load:
            wordings.insert(0, f"{wordings[0]} · {self.load}")
        return wordings


class KeyBar(_Bar):
    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        always = _entry("?", "help", "app.help") + _entry("q", "quit", "app.quit")
        if self.size.width >= _WIDE_COLUMNS:
            always = _entry(":", "commands", "app.commands") + always
        fitting = _fitting(self._entries_by_widget(), self.size.width - always.cell_length)
        return _at_both_ends(Content().join(fitting), always, self.size.width)

    def _entries_by_widget(self) -> list[list[Content]]:
        """Return an entry for each action that applies now, grouped by the widget that declares it."""
        by_widget: dict[object, dict[str, Content]] = {}
        for widget, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.tooltip and enabled:
                label = binding.description[:1].lower() + binding.description[1:]
                entry = _entry(self.app.get_key_display(binding), label, f"app.simulate_key({binding.key!r})")
                by_widget.setdefault(widget, {}).setdefault(binding.action, entry)
        return [list(entries.values()) for entries in by_widget.values()]


def _fitting(groups: list[list[Content]], room: int) -> list[Content]:
    """Take every group's first entry, then every group's second, and so on, as far as they fit."""
    kept: list[list[Content]] = [[] for _ in groups]
    for rank in range(max((len(group) for group in groups), default=0)):
        for group, kept_of_group in zip(groups, kept, strict=True):
            if rank < len(group) and group[rank].cell_length <= room:
                room -= group[rank].cell_length
                kept_of_group.append(group[rank])
    return [entry for group in kept for entry in group]


def _entry(key: str, label: str, action: str) -> Content:
    return _clickable(Content.assemble((f" {key}", "bold $text-accent"), f" {label} "), action)

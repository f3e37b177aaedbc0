"""The line above the panes and the line below. Each leaves out what does not fit, and so never clips."""

from textual.content import Content
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from framing.engine.services.status import EngineStatus
from framing.tui.tabs import TABS


def _clickable(content: Content, action: str) -> Content:
    return content.stylize(Style.from_meta({"@click": action}))


def _spread(left: Content, right: Content, width: int) -> Content:
    return Content.assemble(left, " " * (width - left.cell_length - right.cell_length), right)


class _Bar(Widget):
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False


class TabBar(_Bar):
    current = reactive("")
    load = reactive("")
    _state: reactive[tuple[str, int, int]] = reactive(("idle", 0, 0))

    def __init__(self, read_only: bool) -> None:
        super().__init__()
        self._read_only = read_only

    def show_status(self, status: EngineStatus) -> None:
        self._state = (status.state, status.running, status.queued)

    def render(self) -> Content:
        tabs = Content(" framing-tui  " if self.size.width >= 110 else "").stylize("bold $text-primary")
        for number, (name, tab) in enumerate(TABS.items(), 1):
            label = Content.assemble((f" {number} ", "dim"), f"{tab.title} ")
            if name == self.current:
                label = Content(label.plain).stylize("bold reverse $primary")
            tabs += _clickable(label, f"app.open('{name}')")
        room = self.size.width - tabs.cell_length
        text = next((text for text in self._wordings() if len(text) + 2 <= room), "")
        style = {"idle": "$text-muted", "working": "$text-success", "hung": "bold $text-error"}[self._state[0]]
        return _spread(tabs, Content.styled(f"{text} ", style), self.size.width)

    def _wordings(self) -> list[str]:
        """Longest first."""
        state, running, queued = self._state
        if state == "working":
            short = [f"engine: {running} running, {queued} queued", f"{running} running, {queued} queued"]
            short += [f"{running + queued} runs left", "working"]
        else:
            short = ["read-only" if self._read_only and state == "idle" else f"engine {state}"]
        return [f"{short[0]} · {self.load}", *short] if self.load else short


class KeyBar(_Bar):
    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        always = _entry(":", "commands", "app.commands") if self.size.width >= 110 else Content()
        always += _entry("?", "help", "app.help") + _entry("q", "quit", "app.quit")
        by_owner: dict[object, dict[str, Content]] = {}
        for owner, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.tooltip and enabled:
                label = binding.description[:1].lower() + binding.description[1:]
                entry = _entry(self.app.get_key_display(binding), label, f"app.simulate_key({binding.key!r})")
                by_owner.setdefault(owner, {}).setdefault(binding.action, entry)
        entries = [(rank, entry) for own in by_owner.values() for rank, entry in enumerate(own.values())]
        room, kept = self.size.width - always.cell_length, set()
        for place in sorted(range(len(entries)), key=lambda place: entries[place][0]):  # each widget's first ones first
            if entries[place][1].cell_length <= room:
                room -= entries[place][1].cell_length
                kept.add(place)
        return _spread(Content().join(entries[place][1] for place in sorted(kept)), always, self.size.width)


def _entry(key: str, label: str, action: str) -> Content:
    return _clickable(Content.assemble((f" {key}", "bold $text-accent"), f" {label} "), action)

"""Lists the panes. Each is imported when its tab is first opened, so that the dashboard paints at once."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, TypeVar

from framing.tui.pane import Pane

PaneType = TypeVar("PaneType", bound=Pane, covariant=True)


@dataclass(frozen=True)
class Tab(Generic[PaneType]):
    """Names a pane, and the package under `tui` that holds it.

    A tab is typed by its pane, so that mypy checks what the app asks of a pane that it has yet to import.
    """

    title: str
    summary: str
    module: str

    @property
    def name(self) -> str:
        return self.title.lower()

    def pane_class(self) -> type[PaneType]:
        kind: type[PaneType] = getattr(import_module(f"framing.tui.{self.module}.pane"), f"{self.title}Pane")
        return kind


_IN_ORDER: list[Tab[Any]] = [
    Tab("Design", "Choose the corpus, the orders and the settings, and launch.", "design"),
    Tab("Live", "Watch a run's F1 and loss.", "live"),
    Tab("Compare", "Read a study's answer, and export its tables.", "compare"),
    Tab("History", "Find, annotate and reuse past runs.", "history"),
    Tab("Data", "Look into the corpus, and at a run's mistakes.", "data"),
    Tab("Engine", "See the queue, the workers, the log and the disk.", "engine_view"),
]
TABS = {tab.name: tab for tab in _IN_ORDER}

"""Lists the panes. Each is imported when its tab is first opened, so that the dashboard paints at once."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Generic, TypeVar

from framing.tui.pane import Pane

if TYPE_CHECKING:
    from framing.tui.compare.pane import ComparePane
    from framing.tui.data.pane import DataPane
    from framing.tui.design.pane import DesignPane
    from framing.tui.engine_view.pane import EnginePane
    from framing.tui.history.pane import HistoryPane
    from framing.tui.live.pane import LivePane

PaneType = TypeVar("PaneType", bound=Pane, covariant=True)


@dataclass(frozen=True)
class Tab(Generic[PaneType]):
    """A tab is typed by its pane, so that mypy checks what the app asks of a pane that it has yet to import."""

    title: str
    summary: str
    module: str

    @property
    def name(self) -> str:
        return self.title.lower()

    def pane_class(self) -> type[PaneType]:
        kind: type[PaneType] = getattr(import_module(f"framing.tui.{self.module}.pane"), f"{self.title}Pane")
        return kind


DESIGN: "Tab[DesignPane]" = Tab("Design", "Choose the corpus, orders and settings, and launch.", "design")
LIVE: "Tab[LivePane]" = Tab("Live", "Watch a run's loss and F1.", "live")
COMPARE: "Tab[ComparePane]" = Tab("Compare", "Read a study's answer, and export its tables.", "compare")
HISTORY: "Tab[HistoryPane]" = Tab("History", "Find, annotate and reuse past runs.", "history")
DATA: "Tab[DataPane]" = Tab("Data", "Look into the corpus, and at a run's mistakes.", "data")
ENGINE: "Tab[EnginePane]" = Tab("Engine", "See the queue, the workers, the log and the disk.", "engine_view")
TABS: dict[str, Tab[Pane]] = {tab.name: tab for tab in (DESIGN, LIVE, COMPARE, HISTORY, DATA, ENGINE)}

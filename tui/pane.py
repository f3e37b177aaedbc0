"""The base of every pane.

A pane is imported and mounted when its tab is first opened, and then stays, hidden or shown. It has:

- `self.db`, and `self.source`: what `--data` named, or None;
- `self.background.load(work, then)` and `.perform(work, then)` for every query, file read and heavy import;
- `BINDINGS` made with `framing.tui.actions.action`;
- `database_changed()`, to override;
- styles from `DEFAULT_CSS = stylesheet(__file__)`. It has the class `-wide` from 120 columns and `-tall` from 32 rows.
  The class `box` gives a widget the common border, which lights up with the focus, and `hint` gives muted text.

Panes never name each other: they post `framing.tui.messages`. Users' text goes on screen through `plain`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from textual import events
from textual.binding import Binding
from textual.containers import Vertical
from textual.widget import Widget

from framing.engine.store.database import Database
from framing.tui.background import Background

_WIDE_COLUMNS = 120
_TALL_ROWS = 32


@dataclass(frozen=True)
class StartOptions:
    """What the command that opened the dashboard was given, besides the database and the corpus."""

    settings: Mapping[str, str] = field(default_factory=dict)
    preset: str | None = None
    on_finish: str | None = None


class Pane(Vertical):
    HELP = ""
    """A few sentences that `?` shows above the pane's actions."""
    HOME = ""
    """Selects the widget that takes the focus when the pane opens, and on escape. The first focusable one if empty."""
    BINDINGS: ClassVar = [Binding("escape", "home", show=False)]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__()
        self.db, self.source = db, source
        self.background = Background(self, db, on_idle=self._catch_up, on_performed=self.mark_stale)
        self._stale = True

    @property
    def options(self) -> StartOptions:
        return getattr(self.app, "options", StartOptions())

    def database_changed(self) -> None:
        """Called when the pane first shows, and after any commit or change of the engine's state.

        It is held back while the pane is hidden or its `main` slot is busy, and then comes once. A working engine
        commits every second or so: compare what you load with what is shown, and redraw only what differs.
        """

    def lost_by_quitting(self) -> str:
        """What quitting now would lose, as a sentence. The user is then asked first."""
        return ""

    def mark_stale(self) -> None:
        self._stale = True
        self._catch_up()

    def opened(self) -> None:
        """Called each time that its tab is chosen."""
        self.action_home()
        self._catch_up()

    def action_home(self) -> None:
        candidates = self.query(self.HOME or "*").results(Widget)
        if self.display:
            self.screen.set_focus(next((widget for widget in candidates if _can_take_focus(widget)), None))

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _WIDE_COLUMNS, "-wide")
        self.set_class(event.size.height >= _TALL_ROWS, "-tall")

    def _catch_up(self) -> None:
        if self._stale and self.display and self.is_mounted and self.is_attached and not self.background.busy():
            self._stale = False
            self.database_changed()


def _can_take_focus(widget: Widget) -> bool:
    return widget.focusable and all(node.display for node in widget.ancestors_with_self)

"""The base class of every pane.

A pane is imported and mounted when its tab is first opened. It then stays, hidden or shown. It has:

- `self.db`, `self.source` (what `--data` named, or None) and `self.options` (the command's other options);
- `self.background`, through which every query, file read and heavy import goes (see `background.py`);
- `BINDINGS`, made with `actions.action`;
- `database_changed()`, to override;
- styles from `DEFAULT_CSS = stylesheet(__file__)`. It has the class `-wide` from 120 columns and `-tall` from 32 rows.
  The class `box` gives a widget the common border, which lights up with the focus, and `hint` gives muted text.

Panes never name each other. They post the messages of `messages.py`. Users' text goes on screen through `text.plain`.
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
    """What `?` shows above the pane's keys. A blank line starts a new paragraph."""
    HOME = ""
    """This selects the widget that takes the focus on opening and on escape. If it is empty, the first one does."""
    BINDINGS: ClassVar = [Binding("escape", "home", show=False)]

    def __init__(self, db: Database, source: str | None = None) -> None:
        super().__init__()
        self.db = db
        self.source = source
        self.background = Background(self, db, on_idle=self._catch_up, on_change=self.mark_stale)
        self._stale = True

    @property
    def options(self) -> StartOptions:
        return getattr(self.app, "options", StartOptions())

    def database_changed(self) -> None:
        """Load the pane's content again. Subclasses override this.

        It is called when the pane first shows, and after any commit or change of the engine's state. While the pane is
        hidden or a `background.load` in its main slot is running, the calls are saved up into one. A working engine
        commits every second or so, so compare what you load with what is shown, and redraw only what differs.
        """

    def lost_by_quitting(self) -> str:
        """Return a sentence that says what quitting now would lose. If there is one, the user is asked first."""
        return ""

    def mark_stale(self) -> None:
        """Have `database_changed` called as soon as the pane is on screen and is not loading."""
        self._stale = True
        self._catch_up()

    def opened(self) -> None:
        """Prepare the pane for use. The app calls this each time that the pane's tab is chosen."""
        self.action_home()
        self._catch_up()

    def action_home(self) -> None:
        """Move the focus to the widget that `HOME` selects."""
        if not self.display:
            return
        for widget in self.query(self.HOME or "*").results(Widget):
            if widget.focusable and all(node.display for node in widget.ancestors_with_self):
                self.screen.set_focus(widget)
                return
        self.screen.set_focus(None)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _WIDE_COLUMNS, "-wide")
        self.set_class(event.size.height >= _TALL_ROWS, "-tall")

    def _catch_up(self) -> None:
        on_screen = self.display and self.is_mounted and self.is_attached
        if self._stale and on_screen and not self.background.busy():
            self._stale = False
            self.database_changed()

"""Reads the draft's corpus and plans its study in the background, so that the pane can show what a launch would do.

After each edit the pane calls `follow`. The corpus is read again only if the edit changed how it is read, and the study
is planned once the edits pause. Results that arrive for an earlier state of the draft are dropped.
"""

from collections.abc import Callable

from textual.timer import Timer

from framing.data.errors import AmbiguousColumn, InputError
from framing.engine.services import design
from framing.engine.services.draft import Draft
from framing.tui.pane import Pane

_PAUSE_SECONDS = 0.25
_RENEWAL_SECONDS = 3


class Lookahead:
    def __init__(
        self,
        pane: Pane,
        *,
        on_read: Callable[[], None],
        on_preset: Callable[[str], None],
        on_planned: Callable[[], None],
    ) -> None:
        self._pane = pane
        self._on_read = on_read
        self._on_preset = on_preset
        self._on_planned = on_planned
        self.contents: design.Contents | None = None
        self.reading_fault: InputError | None = None
        self.preset_known = False
        """Whether the default preset for this corpus and this machine has been found."""
        self.outlook: design.Outlook | None = None
        """The last plan of this corpus. It stays on screen until a newer one has been made."""
        self.planning_fault: InputError | None = None
        self.is_current = False
        """Whether `outlook` or `planning_fault` is that of the draft as it is now."""
        self._read_as: object = None
        self._edits = 0
        self._pause: Timer | None = None
        self._renewal: Timer | None = None

    @property
    def doubt(self) -> AmbiguousColumn | None:
        """The reader's question, if it could not tell which column is meant."""
        fault = self.reading_fault
        return fault if isinstance(fault, AmbiguousColumn) and fault.choices else None

    @property
    def has_started(self) -> bool:
        return self._read_as is not None

    def needs_reading(self, draft: Draft) -> bool:
        return _how_it_is_read(draft) != self._read_as

    def follow(self, draft: Draft, *, plan: bool) -> None:
        """Catch up with an edit. Pass `plan=False` while the form holds a value that the draft has refused."""
        self._edits += 1
        self.is_current = False
        self.planning_fault = None
        if self._pause:
            self._pause.stop()
        if self.needs_reading(draft):
            self._read(draft)
        elif self.contents and plan:
            self._pause = self._pane.set_timer(_PAUSE_SECONDS, lambda: self._plan(draft))

    def renew(self) -> None:
        """Work out the forecast of the present plan again, since stages may have been trained meanwhile."""
        self._renewal = None
        if self.is_current and self.outlook:
            plan = self.outlook.plan
            self._forecast(lambda: design.outlook_of(self._pane.db, plan))

    def renew_soon(self) -> None:
        """Renew the forecast in a few seconds. A working engine commits every second, which is too often for that."""
        if self._renewal is None and self.is_current:
            self._renewal = self._pane.set_timer(_RENEWAL_SECONDS, self.renew)

    def _read(self, draft: Draft) -> None:
        self._read_as = _how_it_is_read(draft)
        self.contents = None
        self.reading_fault = None
        self.outlook = None
        self.preset_known = False
        source = draft.data
        reading = draft.reading()
        load = self._pane.background.load
        load(lambda: design.read_default_preset(source), self._preset_found, slot="preset", slow=True)
        load(
            lambda: design.read_contents(source, reading),
            self._was_read,
            slot="corpus",
            failed=self._was_read,
            slow=True,
        )

    def _preset_found(self, preset: str) -> None:
        self.preset_known = True
        self._on_preset(preset)

    def _was_read(self, outcome: design.Contents | InputError) -> None:
        if isinstance(outcome, InputError):
            self.reading_fault = outcome
        else:
            self.contents = outcome
        self._on_read()

    def _plan(self, draft: Draft) -> None:
        study = draft.study()
        self._forecast(lambda: design.look_ahead(self._pane.db, study))

    def _forecast(self, work: Callable[[], design.Outlook]) -> None:
        edits = self._edits

        def arrived(outcome: design.Outlook | InputError) -> None:
            if edits != self._edits:
                return
            self.is_current = True
            if isinstance(outcome, InputError):
                self.outlook = None
                self.planning_fault = outcome
            else:
                self.outlook = outcome
            self._on_planned()

        self._pane.background.load(work, arrived, failed=arrived, slow=True)


def _how_it_is_read(draft: Draft) -> object:
    return draft, draft.corpus_choices, draft.reading()

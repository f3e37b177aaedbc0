"""Gathers faults and notes while a source is read, so that the user sees them together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from framing.data.errors import InputError
from framing.data.inventory import SourceColumn, SourceFile
from framing.data.notes import Fix, Note, SetSettings
from framing.data.wording import counted, some

_FAULTS_SHOWN_OF_A_KIND = 10


def setting(purpose: str, **values: str) -> SetSettings:
    """Make a fix, which is advice attached to a message. This one reads as "`purpose`, use --set name=value"."""
    return SetSettings(values, purpose=purpose)


def refusal_in_lines(lines: Sequence[str], fixes: Sequence[Fix]) -> InputError:
    """Make an error whose first line is a heading, and whose other lines are indented beneath it."""
    text = "\n  ".join(lines)
    if fixes:
        text += "\n "  # the fixes are appended after a space, so they begin on an indented line of their own
    return InputError(text, *fixes)


class _Fault(NamedTuple):
    kind: str
    line: str
    fixes: tuple[SetSettings, ...]
    can_be_skipped: bool


class Report:
    """Collects what the readers find in one source: its files and columns, warnings, and faults.

    A fault makes the source unusable, but reading goes on until `raise_faults`, so that all faults are shown at once.
    Each has a `kind`, by which faults are grouped, and a `place`, which ends in a space and the row's number if the
    fault is in a row.
    """

    def __init__(self, source: str, *, skip_bad_rows: bool = False) -> None:
        self.source = source
        self.skip_bad_rows = skip_bad_rows
        self.warnings: list[Note] = []
        self.skipped: dict[str, str] = {}
        """The kind of fault of each bad row that is skipped, by the row's place."""
        self.left_out: Counter[str] = Counter()
        """How many rows gave no document, for each reason in `inventory.LEFT_OUT_BECAUSE`."""
        self.files: list[SourceFile] = []
        self.patterns: list[str] = []
        """A value of the setting `files` that reads the same files."""
        self.columns: list[SourceColumn] = []
        self.paths: list[Path] = []
        self.rows = 0
        """How many rows the source has, once that is known."""
        self.bytes_unpacked = 0
        self._faults: list[_Fault] = []

    def warn(self, text: str, *fixes: Fix) -> None:
        note = Note("caveat", text, *fixes)
        if note not in self.warnings:
            self.warnings.append(note)

    def fault(self, kind: str, place: str, message: str, *fixes: SetSettings) -> None:
        """Record a fault for which the source will be refused. Any one of `fixes` would put it right."""
        self._faults.append(_Fault(kind, f"{place}: {message}", fixes, can_be_skipped=False))

    def bad_row(self, kind: str, place: str, message: str, *fixes: SetSettings) -> None:
        """Record a fault that casts no doubt on other rows, so that `skip_bad_rows` may leave the row out."""
        if self.skip_bad_rows:
            self.skipped.setdefault(place, kind)
        else:
            self._faults.append(_Fault(kind, f"{place}: {message}", fixes, can_be_skipped=True))

    @property
    def has_faults(self) -> bool:
        """Whether any fault was found, even in a row that is skipped."""
        return bool(self._faults or self.skipped)

    def include(self, other: "Report") -> None:
        """Take over what was found in one file, once that file is known to be part of the corpus."""
        self.warnings += [note for note in other.warnings if note not in self.warnings]
        self.skipped |= other.skipped
        self.paths += other.paths
        self._faults += other._faults

    def raise_faults(self) -> None:
        """Raise an InputError that lists the faults, if there are any.

        It shows only a few of each kind, so that a thousand of one kind cannot hide a single one of another.
        """
        if not self._faults:
            return
        if len(self._faults) == 1:
            raise InputError(self._faults[0].line, *self._fixes())
        by_kind = defaultdict(list)
        for fault in self._faults:
            by_kind[fault.kind].append(fault.line)
        lines = [f"{self.source} has {len(self._faults):,} faults:"]
        for kind, of_kind in by_kind.items():
            lines += of_kind[:_FAULTS_SHOWN_OF_A_KIND]
            if len(of_kind) > _FAULTS_SHOWN_OF_A_KIND:
                lines.append(f"… and {len(of_kind) - _FAULTS_SHOWN_OF_A_KIND:,} more of this kind ({kind}).")
        raise refusal_in_lines(lines, self._fixes())

    def _fixes(self) -> list[SetSettings]:
        """Return only such fixes as deal with every fault, so that each works when it is pasted."""
        skip = setting("To leave out the bad rows", skip_bad_rows="true")
        # Each item holds the alternative fixes that some fault offers.
        offers = list(dict.fromkeys(fault.fixes for fault in self._faults if fault.fixes))
        unfixed = [fault for fault in self._faults if not fault.fixes]
        fixes: list[SetSettings] = []
        if len(offers) == 1 and not unfixed:
            fixes += offers[0]
        elif offers and (not unfixed or self._can_skip(unfixed)):
            # Different faults need different settings, so the first fix of each is merged into one.
            values = {name: value for offer in offers for name, value in offer[0].values.items()}
            if unfixed:
                values |= skip.values
            fixes.append(SetSettings(values, purpose="To read it as it is"))
        if self._can_skip(self._faults):
            fixes.append(skip)
        return fixes

    def _can_skip(self, faults: list[_Fault]) -> bool:
        """Return whether `skip_bad_rows` would get past these faults, and still keep at least half of the rows."""
        is_minority = not self.rows or 2 * len(faults) <= self.rows
        return is_minority and all(fault.can_be_skipped for fault in faults)

    def note_skipped(self, kept: int) -> None:
        """Say which bad rows were skipped, or refuse if they outnumber the rows that were kept."""
        if not self.skipped:
            return
        kinds = ", ".join(f"{kind}: {number:,}" for kind, number in Counter(self.skipped.values()).most_common())
        if len(self.skipped) > kept:
            raise InputError(
                f"{self.source}: most rows are bad ({kinds}), so it is probably misread.",
                setting("To see the faults", skip_bad_rows="false"),
            )
        numbers = defaultdict(list)
        for place in self.skipped:
            origin, _, number = place.rpartition(" ")
            numbers[origin].append(number)
        where = "; ".join(f"{origin} {some(rows, 20)}" for origin, rows in numbers.items())
        self.warn(f"Skipped {counted(len(self.skipped), 'bad row')} ({kinds}): {where}.")

"""Faults and warnings, gathered while a source is read so that the user sees them together."""

from collections import Counter

from framing.data.errors import InputError
from framing.data.wording import counted, some

_FAULTS_SHOWN_OF_A_KIND = 10


class Report:
    def __init__(self, source: str, *, skip_bad_rows: bool = False) -> None:
        self.source, self.skip_bad_rows = source, skip_bad_rows
        self.warnings: list[str] = []
        self.skipped: dict[str, str] = {}
        """The kind of fault of each row that is left out, by its place."""
        self.bytes_unpacked = 0
        self._faults: dict[str, list[str]] = {}
        self._bad_rows = 0

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def fault(self, kind: str, place: str, message: str) -> None:
        """Faults are capped by `kind`, so that a thousand of one kind cannot hide a single one of another."""
        self._faults.setdefault(kind, []).append(f"{place}: {message}")

    def bad_row(self, kind: str, place: str, message: str) -> None:
        """A fault that casts no doubt on other rows."""
        if self.skip_bad_rows:
            self.skipped.setdefault(place, kind)
        else:
            self._bad_rows += 1
            self.fault(kind, place, message)

    def raise_faults(self) -> None:
        total = sum(map(len, self._faults.values()))
        if not total:
            return
        lines = []
        for kind, faults in self._faults.items():
            lines += faults[:_FAULTS_SHOWN_OF_A_KIND]
            if len(faults) > _FAULTS_SHOWN_OF_A_KIND:
                lines.append(f"… and {len(faults) - _FAULTS_SHOWN_OF_A_KIND:,} more of this kind ({kind}).")
        skip = ["To leave out bad rows, use --set skip_bad_rows=true."] * (self._bad_rows == total)
        heading = f"{self.source} has {total:,} faults:"
        raise InputError(" ".join([*lines, *skip]) if total == 1 else "\n  ".join([heading, *lines, *skip]))

    def note_skipped(self, kept: int) -> None:
        if not self.skipped:
            return
        kinds = ", ".join(f"{kind}: {number:,}" for kind, number in Counter(self.skipped.values()).most_common())
        if len(self.skipped) > kept:
            raise InputError(
                f"{self.source}: most rows are bad ({kinds}), so it is probably misread. "
                "See the faults with --set skip_bad_rows=false."
            )
        places: dict[str, list[str]] = {}
        for origin, _, number in (place.rpartition(" ") for place in self.skipped):
            places.setdefault(origin, []).append(number)
        where = "; ".join(f"{origin} {some(numbers, 20)}" for origin, numbers in places.items())
        self.warn(f"Skipped {counted(len(self.skipped), 'bad row')} ({kinds}): {where}.")

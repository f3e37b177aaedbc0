"""Faults and warnings, gathered while a source is read so that the user sees them together."""

from framing.data.errors import InputError

_FAULTS_SHOWN_OF_A_KIND = 10


class Report:
    def __init__(self, source: str) -> None:
        self.source = source
        self.warnings: list[str] = []
        self._faults: dict[str, list[str]] = {}

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def fault(self, kind: str, place: str, message: str) -> None:
        """Faults are capped by `kind`, so that a thousand of one kind cannot hide a single one of another."""
        self._faults.setdefault(kind, []).append(f"{place}: {message}")

    def raise_faults(self) -> None:
        total = sum(map(len, self._faults.values()))
        if not total:
            return
        lines = []
        for kind, faults in self._faults.items():
            lines += faults[:_FAULTS_SHOWN_OF_A_KIND]
            if len(faults) > _FAULTS_SHOWN_OF_A_KIND:
                lines.append(f"… and {len(faults) - _FAULTS_SHOWN_OF_A_KIND:,} more of this kind ({kind}).")
        raise InputError(lines[0] if total == 1 else "\n  ".join([f"{self.source} has {total:,} faults:", *lines]))

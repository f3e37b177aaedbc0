"""The exceptions that are shown to users without a traceback."""

from collections.abc import Sequence
from typing import Self

from framing.data.notes import Fix, with_fixes


class InputError(Exception):
    """Something that the user can put right. The text gives the cause and the place, and the fixes say what to do."""

    def __init__(self, text: str, *fixes: Fix) -> None:
        super().__init__(text, *fixes)
        self.text, self.fixes = text, fixes

    def __str__(self) -> str:
        return with_fixes(self.text, self.fixes)

    def within(self, place: str) -> Self:
        """Put the place of the error, such as a file's name, before its text, and return the same error."""
        self.text = f"{place}: {self.text}"
        return self


class AmbiguousColumn(InputError):
    """It is unclear which column or subset to read. The user must give `setting` one of `choices`."""

    def __init__(self, text: str, setting: str, choices: Sequence[str], *fixes: Fix) -> None:
        super().__init__(text, *fixes)
        self.setting = setting
        self.choices = tuple(choices)


class NeedsConsent(InputError):
    """The request is possible, but is probably a mistake, so the user must confirm it. The message says why."""


class DiskFull(InputError):
    """There is too little disk space. The same request may work once space has been freed."""

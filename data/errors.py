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
        """Name the place in which it arose, such as a file or a system, and return it."""
        self.text = f"{place}: {self.text}"
        return self


class AmbiguousColumn(InputError):
    """Reading can go on once `setting` is given one of `choices`."""

    def __init__(self, text: str, setting: str, choices: Sequence[str], *fixes: Fix) -> None:
        super().__init__(text, *fixes)
        self.setting = setting
        self.choices = tuple(choices)


class NeedsConsent(InputError):
    """It can be done, but is probably not what the user wants. The message says why."""


class DiskFull(InputError):
    """It may work once space has been freed."""

"""The exceptions that are shown to users without a traceback."""

from collections.abc import Sequence


class InputError(Exception):
    """Something the user can fix. The message gives the cause, the place and the fix."""


class AmbiguousColumn(InputError):
    """Reading can go on once `setting` is given one of `choices`."""

    def __init__(self, message: str, setting: str, choices: Sequence[str]) -> None:
        super().__init__(message)
        self.setting = setting
        self.choices = tuple(choices)


class NeedsConsent(InputError):
    """It can be done, but is probably not what the user wants. The message says why."""


class DiskFull(InputError):
    """It may work once space has been freed."""

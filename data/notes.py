"""Messages as data: a note about some results or a corpus, and the fix that a note or an error proposes.

A fix says what to do, and not how. The command line words it as a flag or a command that works when it is pasted, and
the dashboard words it as a key (see `tui/advice.py`). So no message names a flag itself, and no code reads a message.
"""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self


@dataclass(frozen=True)
class Fix:
    """Something that the user can do about a note or an error. Each subclass is one kind of action."""

    purpose: str = field(default="", kw_only=True)
    """Opens the sentence, as in "To train on them"."""

    def instruction(self) -> str:
        """Say what to do on the command line, as in "use --set overlap=keep"."""
        raise NotImplementedError

    def sentence(self, instruction: str | None = None) -> str:
        """Word the fix as a sentence. The dashboard passes an `instruction` to replace the command line's."""
        instruction = instruction or self.instruction()
        if self.purpose:
            return f"{self.purpose}, {instruction}."
        return f"{instruction[0].upper()}{instruction[1:]}."


@dataclass(frozen=True)
class SetSettings(Fix):
    values: Mapping[str, str]

    def __hash__(self) -> int:
        return hash(tuple(self.values.items()))

    def arguments(self) -> list[str]:
        return [word for name, value in self.values.items() for word in ("--set", f"{name}={value}")]

    def instruction(self) -> str:
        return f"use `{shlex.join(self.arguments())}`"


@dataclass(frozen=True)
class UseFlag(Fix):
    """A flag of the command that was just given, such as `UseFlag("seeds", "5")`."""

    name: str
    value: str = ""

    def instruction(self) -> str:
        words = [f"--{self.name}", self.value] if self.value else [f"--{self.name}"]
        return f"use `{shlex.join(words)}`"


@dataclass(frozen=True)
class RunCommand(Fix):
    """Another command, such as `RunCommand("table", ("power",), study=2)` or `RunCommand("resume", study=2)`."""

    name: str
    arguments: tuple[str, ...] = ()
    study: int | None = None

    def instruction(self) -> str:
        study = [] if self.study is None else ["--study", str(self.study)]
        return f"run `{shlex.join(['framing-tui', self.name, *self.arguments, *study])}`"


@dataclass(frozen=True)
class AddSeeds(Fix):
    count: str
    """A number, or a range such as "1..15" to train until the question is decided."""
    study: int | None = None

    def instruction(self) -> str:
        return RunCommand("add-seeds", (self.count,), self.study).instruction()


@dataclass(frozen=True)
class AddArms(Fix):
    """Proposes more arms for a study. An arm is one of the ways of training that the study compares."""

    arms: tuple[str, ...]
    present: tuple[str, ...] = field(default=(), compare=False)
    """The arms that the study has already, if they are known. The flag replaces the list, so it names these too."""

    def instruction(self) -> str:
        if self.present:
            change = f"`--arms {','.join(dict.fromkeys([*self.present, *self.arms]))}`"
        else:
            change = f"{' and '.join(self.arms)} added to the arms that it has, all listed in `--arms`"
        return f"launch the study again with {change}, which reuses what is trained"


def with_fixes(text: str, fixes: Iterable[Fix]) -> str:
    """Return a message as the command line words it."""
    return " ".join(filter(None, [text, *(fix.sentence() for fix in fixes)]))


NoteKind = Literal["finding", "caveat", "legend", "advice"]
"""A finding is a result, and a caveat limits it. A legend says how to read a table, and advice what to do next.

A paper's caption takes the text of the first three, without their fixes.
"""


class Note(str):
    """A message about some results or a corpus, with the fixes that it proposes.

    As a string, a note is its wording for the command line. That is what JSON output and the Python API give.
    """

    kind: NoteKind
    text: str
    fixes: tuple[Fix, ...]

    def __new__(cls, kind: NoteKind, text: str, *fixes: Fix) -> Self:
        note = super().__new__(cls, with_fixes(text, fixes))
        note.kind, note.text, note.fixes = kind, text, fixes
        return note

    def __getnewargs__(self) -> tuple[object, ...]:  # type: ignore[override]
        """Let it be copied, and sent to another process."""
        return self.kind, self.text, *self.fixes


def as_note(message: str) -> Note:
    """Return a message as a note. One that was stored as plain text, such as a corpus's notice, is a caveat."""
    return message if isinstance(message, Note) else Note("caveat", message)

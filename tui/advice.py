"""Words the fixes that notes and errors propose (see `data/notes.py`) as the dashboard's keys.

A fix that changes settings, adds arms or adds seeds is offered on the key `!`, which carries it out. Any other fix
names the key that does what its flag or command does. Where no key does, it keeps the command line's wording.
"""

from dataclasses import dataclass, replace

from textual.dom import DOMNode
from textual.message import Message

from framing.data.errors import InputError
from framing.data.notes import AddArms, AddSeeds, Fix, RunCommand, SetSettings, UseFlag, as_note

_KEYS_FOR_FLAGS = {
    "data": "press c in Design (1)",
    "preset": "press p in Design (1)",
    "order": "press o in Design (1)",
    "arms": "press a in Design (1)",
    "sweep": "press W in Design (1)",
    "seeds": "press S in Design (1)",
    "name": "press n in Design (1)",
    "metric": "press m in Compare (3)",
    "baseline": "press b in Compare (3)",
    "effect": "press f in Compare (3)",
    "study": "press s in Compare (3)",
    "a": "press v in Compare (3)",
    "b": "press v in Compare (3)",
}
_ENDINGS = {"csv": ".csv", "json": ".json", "md": ".md", "tex": ".tex", "tex-fragment": ".tex"}
_KEYS_FOR_COMMANDS = {
    "run": "press l in Design (1)",
    "table": "press t in Compare (3)",
    "figure": "press g in Compare (3)",
    "report": "press r in Compare (3)",
    "add-seeds": "press + in History (4)",
    "runs": "open History (4)",
    "resume": "press R in History (4)",
    "pin": "press p in History (4)",
    "delete": "press D in History (4)",
    "merge": "press M in History (4)",
    "fuse": "press f in History (4)",
    "predict": "press l in History (4)",
    "data": "open Data (5)",
    "status": "open Engine (6)",
    "stop": "press s in Engine (6)",
    "doctor": "press d in Engine (6)",
    "prune": "press p in Engine (6)",
}


@dataclass(frozen=True)
class Remedy:
    """A fix that the key `!` can carry out."""

    fix: SetSettings | AddArms | AddSeeds
    study_id: int | None = None
    """The stored study that the message is about. Without one, the fix applies to the study in Design."""

    @property
    def description(self) -> str:
        """Say what it does, as in "set overlap=keep in Design"."""
        place = "in Design" if self.study_id is None else f"in a clone of study {self.study_id}"
        match self.fix:
            case SetSettings(values=values):
                return f"set {' '.join(f'{name}={value}' for name, value in values.items())} {place}"
            case AddArms(arms=arms):
                return f"add {' and '.join(arms)} to the arms {place}"
            case AddSeeds(count="1"):
                return f"add 1 seed to study {self.study_id}"
            case AddSeeds(count=count):
                return f"add {count} seeds to study {self.study_id}"


@dataclass
class RemedyOffered(Message):
    """Tells the app that `place` shows a message that names the key `!`."""

    place: DOMNode
    remedy: Remedy


def reworded(place: DOMNode, message: str | InputError, study_id: int | None = None) -> str:
    """Return a note or an error as `place` should show it, and put its fixes on the key `!`.

    Pass `study_id` if it is about a stored study. A plain string comes back as it is, so reword notes before joining.
    """
    source = message if isinstance(message, InputError) else as_note(message)
    sentences = [source.text]
    for fix in source.fixes:
        remedy = _remedy(fix, study_id)
        if remedy is None:
            sentences.append(fix.sentence(_instruction(fix)))
        else:
            place.app.post_message(RemedyOffered(place, remedy))
            sentences.append(fix.sentence(f"press ! to {remedy.description}"))
    return " ".join(filter(None, sentences))


def in_keys(message: str | InputError) -> str:
    """Like `reworded`, but without the key `!`. Use it in a dialog, where that key does nothing, or in a thread."""
    source = message if isinstance(message, InputError) else as_note(message)
    sentences = [source.text, *(fix.sentence(_instruction(fix)) for fix in source.fixes)]
    return " ".join(filter(None, sentences))


def show_error(place: DOMNode, error: InputError, study_id: int | None = None) -> None:
    place.app.notify(reworded(place, error, study_id), severity="error", timeout=12, markup=False)


def _remedy(fix: Fix, study_id: int | None) -> Remedy | None:
    """Return the fix as something that the key `!` can carry out, or None if it cannot."""
    if isinstance(fix, SetSettings | AddArms):
        return Remedy(fix, study_id)
    if isinstance(fix, AddSeeds):
        study_id = study_id if fix.study is None else fix.study
        if study_id is not None:
            return Remedy(replace(fix, study=study_id), study_id)
    return None


def _instruction(fix: Fix) -> str:
    """Say how to carry out a fix by hand in the dashboard, or else on the command line."""
    match fix:
        case SetSettings() | AddArms():
            return f"{Remedy(fix).description} (1)"
        case AddSeeds(count=count):
            return f"press + on the study in History (4) and give {count}"
        case UseFlag(name="db"):
            return "start framing-tui with another `--db`"
        case UseFlag(name=name, value=value) if name in _KEYS_FOR_FLAGS:
            return f"{_KEYS_FOR_FLAGS[name]} and give {value}" if value else _KEYS_FOR_FLAGS[name]
        case UseFlag(name="format", value=value) if value in _ENDINGS:
            return f"export it to a file that ends in {_ENDINGS[value]}"
        case UseFlag():
            return f"{fix.instruction()} on the command line"
        case RunCommand(name="delete", arguments=(), study=int(study)):
            return f"press D on the heading of study {study} in History (4)"
        case RunCommand(name="stop", arguments=arguments) if "--force" in arguments:
            return "press X in Engine (6)"
        case RunCommand(name="doctor", arguments=arguments) if "--train" in arguments:
            return "press t in Engine (6)"
        case RunCommand(name="resume", arguments=arguments) if "--set" in arguments:
            changes = " ".join(word for word in arguments if word != "--set")
            return f"press S in History (4) and give {changes}"
        case RunCommand(name="table" | "figure" as name, arguments=(chosen, *_)) if not chosen.startswith("-"):
            return f"{_KEYS_FOR_COMMANDS[name]} and choose {chosen}"
        case RunCommand(name="run", arguments=(_, *_)):
            return fix.instruction()  # it names another study than the one in Design
        case RunCommand(name=name) if name in _KEYS_FOR_COMMANDS:
            return _KEYS_FOR_COMMANDS[name]
    return fix.instruction()

"""Words what the dashboard tells a user who is not watching: the window's title, and the notice that a study ended."""

from typing import NamedTuple

from framing.data.errors import InputError
from framing.engine.services.history import find_study
from framing.engine.services.status import QueueProgress
from framing.engine.store.database import Database
from framing.engine.store.records import Level
from framing.tui.advice import in_keys

_PROGRAM = "framing-tui"


def window_title(progress: QueueProgress | None) -> str:
    """Return the terminal's title. The progress comes first, because a tab shows only the start of a title."""
    if progress is None:
        return _PROGRAM
    parts = [f"{int(100 * progress.share)}%", f"{progress.runs_done}/{progress.runs} runs", progress.name]
    if progress.further_studies:
        parts.append(f"{progress.further_studies} more queued")
    return " · ".join([*parts, _PROGRAM])


class Ending(NamedTuple):
    """The contents of the notice that a study has ended."""

    study_id: int
    title: str
    sentence: str
    """The study's answer."""
    next_steps: list[str]
    """Some of these are notes, whose fixes the app words as keys."""
    severity: Level
    window_title: str


def read_ending(db: Database, study_id: int) -> Ending:
    """Read how a study ended. This computes its verdict, so call it off the thread that draws."""
    from framing.engine.services.answer import study_answer

    study, counts = find_study(db, study_id)
    severity: Level
    if counts["failed"]:
        state, happened, severity = "Failed", "has failed runs", "error"
    elif counts["interrupted"]:
        state, happened, severity = "Interrupted", "was interrupted", "error"
    elif counts["stopped"]:
        state, happened, severity = "Stopped", "was stopped", "information"
    else:
        state, happened, severity = "Done", "is done", "information"

    steps: list[str]
    try:
        answer = study_answer(db, study_id)
    except InputError as error:
        sentence = f"Its answer cannot be worked out. {in_keys(error)}"
        steps = []
    else:
        sentence = answer.sentence
        steps = list(answer.next_steps)
        if answer.caveats:
            steps.insert(0, "Read the caveats in Compare (3).")
    if counts["failed"]:
        steps.insert(0, "History (4) shows each run's error.")
    title = f"Study {study.id}, {study.name}, {happened}"
    return Ending(study.id, title, sentence, steps, severity, f"{state} · {study.name} · {_PROGRAM}")

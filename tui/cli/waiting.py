"""Progress on standard error: one line that changes in a terminal, an occasional new one in a log."""

import shutil
import sys
import time

from framing.data.wording import printable
from framing.engine.services.waiting import StudyProgress, follow_study
from framing.engine.store.database import Database
from framing.tui.cli.common import say
from framing.tui.text import duration

_LOG_SECONDS = 10


class ProgressLine:
    def __init__(self) -> None:
        self._in_terminal, self._last, self._shown = sys.stderr.isatty(), "", 0.0

    def show(self, text: str) -> None:
        if self._in_terminal:
            sys.stderr.write(f"\r{printable(text)[: shutil.get_terminal_size().columns - 1]}\x1b[K")
            sys.stderr.flush()
        elif text != self._last and time.monotonic() - self._shown > _LOG_SECONDS:
            self._last, self._shown = text, time.monotonic()
            say(text)

    def count(self, phase: str, done: int, total: int) -> None:
        self.show(f"{phase} {done}/{total}" if total else phase)

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._in_terminal:
            self.show("")

    def say(self, text: str) -> None:
        self.clear()
        say(text)


def wait_for_study(db: Database, study_id: int, last_notice: int) -> None:
    with ProgressLine() as line:
        for update in follow_study(db, study_id, last_notice):
            if isinstance(update, str):
                line.say(update)
            else:
                line.show(_describe(update))


def _describe(progress: StudyProgress) -> str:
    counts, busy, labels, left = progress
    parts = [f"{counts['done']}/{counts.total()} runs"]
    if not counts["running"]:
        parts.append("waiting for the engine")
    elif len(busy) > 1:
        parts.append(f"{len(busy)} workers")
    for worker in busy[:1] if counts["running"] else []:
        parts += [labels[worker.stage]] if worker.stage in labels else []
        parts += [f"epoch {worker.epoch}"] if worker.epoch else []
        parts.append(f"{worker.phase} {worker.done}/{worker.total}" if worker.total else worker.phase)
        parts += [f"patience {worker.stale_epochs}/{worker.patience}"] if worker.patience else []
    return " · ".join(parts + ([f"about {duration(left)} left"] if left else []))

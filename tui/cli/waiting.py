"""Shows progress on standard error. A terminal gets one line that changes, and a log gets an occasional new one."""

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
    counts = progress.counts
    parts = [f"{counts['done']}/{counts.total()} runs"]
    if not counts["running"]:
        parts.append("waiting for the engine")
    elif progress.busy:
        if len(progress.busy) > 1:
            parts.append(f"{len(progress.busy)} workers")
        worker = progress.busy[0]
        if worker.stage in progress.stage_labels:
            parts.append(progress.stage_labels[worker.stage])
        if worker.epoch:
            parts.append(f"epoch {worker.epoch}")
        parts.append(f"{worker.phase} {worker.done}/{worker.total}" if worker.total else worker.phase)
        if worker.patience:
            parts.append(f"patience {worker.stale_epochs}/{worker.patience}")
    if progress.seconds_left:
        parts.append(f"about {duration(progress.seconds_left)} left")
    return " · ".join(parts)

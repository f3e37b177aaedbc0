"""Progress on standard error: one line that changes in a terminal, an occasional new one in a log."""

import shutil
import sys
import time
from collections import Counter

from framing.data.wording import printable
from framing.engine.planning.forecast import seconds_left
from framing.engine.services.status import engine_status
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import ACTIVE, Status, WorkerRecord
from framing.tui.cli.common import say
from framing.tui.text import duration

_LOOK_SECONDS = 0.2
_LOG_SECONDS = 10
_ESTIMATE_SECONDS = 5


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

    def clear(self) -> None:
        if self._in_terminal:
            self.show("")

    def say(self, text: str) -> None:
        self.clear()
        say(text)


def wait_for_study(db: Database, study_id: int, last_notice: int) -> None:
    """Until none of its runs is queued or running, passing on the engine's notices after `last_notice`."""
    line, said = ProgressLine(), {""}
    left, estimated = None, 0.0
    try:
        while True:
            counts = reads.status_counts(db, study_id)
            for notice in reads.notices(db, last_notice):
                last_notice = notice.id
                line.say(notice.text)
            if not any(counts[status] for status in ACTIVE):
                return
            status = engine_status(db)
            news = [f"Training on {worker.device}." for worker in status.workers if worker.device]
            if status.trouble and "hung" not in said:
                said.add("hung")
                news.append(status.trouble)
            for text in (text for text in news if text not in said):
                said.add(text)
                line.say(text)
            if time.monotonic() - estimated > _ESTIMATE_SECONDS:
                left, estimated = seconds_left(db, study_id), time.monotonic()
            line.show(_describe(db, counts, [worker for worker in status.workers if worker.stage], left))
            time.sleep(_LOOK_SECONDS)
    finally:
        line.clear()


def _describe(db: Database, counts: Counter[Status], busy: list[WorkerRecord], left: float | None) -> str:
    parts = [f"{counts['done']}/{counts.total()} runs"]
    if not counts["running"]:
        parts.append("waiting for the engine")
    elif len(busy) > 1:
        parts.append(f"{len(busy)} workers")
    for worker in busy[:1] if counts["running"] else []:
        parts += [stage.label for stage in reads.stages(db, [worker.stage or ""]).values()]
        parts += [f"epoch {worker.epoch}"] if worker.epoch else []
        parts.append(f"{worker.phase} {worker.done}/{worker.total}" if worker.total else worker.phase)
        parts += [f"patience {worker.stale_epochs}/{worker.patience}"] if worker.patience else []
    return " · ".join(parts + ([f"about {duration(left)} left"] if left else []))

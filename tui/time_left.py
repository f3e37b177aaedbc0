"""Keeps a forecast of each study's time left. A forecast reads the whole queue, so it is renewed seldom."""

import time
from collections.abc import Callable

from framing.engine.services.status import seconds_left
from framing.engine.store.database import Database
from framing.tui.background import Background
from framing.tui.text import duration

_SHORTEST_REST_SECONDS = 4.0
_REST_FACTOR = 50
"""The next forecast waits for this many times as long as the last one took."""


class TimeLeft:
    def __init__(self, db: Database, background: Background, on_news: Callable[[], object]) -> None:
        """`on_news` is called whenever a new forecast has arrived."""
        self._db, self._background, self._on_news = db, background, on_news
        self._seconds: dict[int, float | None] = {}
        self._asked: list[int] = []
        self._due = 0.0

    def wording(self, study_id: int) -> str:
        """Return words such as "about 4 min left", or nothing where there is no forecast."""
        seconds = self._seconds.get(study_id)
        return "" if seconds is None else f"about {duration(seconds)} left"

    def update(self, study_ids: list[int]) -> None:
        is_due = time.monotonic() >= self._due and not self._background.busy("forecast")
        if is_due or study_ids != self._asked:
            self._asked = study_ids
            self._background.load(lambda: self._forecast(study_ids), self._take, slot="forecast", slow=True)

    def _forecast(self, study_ids: list[int]) -> dict[int, float | None]:
        began = time.thread_time()
        seconds = {study_id: seconds_left(self._db, study_id) for study_id in study_ids}
        self._due = time.monotonic() + max(_SHORTEST_REST_SECONDS, _REST_FACTOR * (time.thread_time() - began))
        return seconds

    def _take(self, seconds: dict[int, float | None]) -> None:
        self._seconds = seconds
        self._on_news()

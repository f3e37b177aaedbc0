"""Rebuilding a stage under the conditions that it was first trained in, whichever run now asks for it."""

import re
from collections.abc import Callable

from framing.engine.store.records import Conditions, StageRecord
from framing.engine.training.runtime import Runtime


class Replay:
    """For a stage that is trained for the first time, or was on another kind of device, it does nothing."""

    def __init__(self, stage: StageRecord, runtime: Runtime, on_change: Callable[[], None]) -> None:
        self._runtime, self._on_change, self._own = runtime, on_change, runtime.conditions(0)
        recorded = stage.conditions or _from_environment(stage, self._own)
        self._recorded = [conditions for conditions in recorded if conditions.device == runtime.device.type]
        self._adopted: Conditions | None = None

    def before_step(self, step: int) -> None:
        if self._recorded:
            due = [self._recorded[0], *(conditions for conditions in self._recorded if conditions.step <= step)][-1]
            if due is not self._adopted:
                self._adopted = due
                self._runtime.adopt(due)
                self._on_change()

    def __enter__(self) -> "Replay":
        self.before_step(0)
        return self

    def __exit__(self, *error: object) -> None:
        if self._adopted:
            self._runtime.adopt(self._own)


def _from_environment(stage: StageRecord, own: Conditions) -> list[Conditions]:
    """The first release recorded only how a stage ended, and its threads within the device's name."""
    environment = stage.environment
    if not (found := re.match(r"([a-z]+)(?: \((\d+) thread)?", environment.get("device", ""))):
        return []
    pieces, threads = environment["piece_tokens"], int(found[2] or own.threads)
    return [Conditions(0, found[1], environment["precision"], pieces, threads, own.frozen_piece_tokens and pieces)]

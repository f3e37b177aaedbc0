"""Fetching one worker's weights and checkpoints a chunk at a time, so that a slow network holds up no news or job."""

from collections.abc import Generator

from framing.engine.jobs.messages import CheckpointSaved, Saved
from framing.engine.store.folder import Folder
from framing.engine.workers.ray.files import Files
from framing.engine.workers.ray.worker import OUTGOING

Written = Saved | CheckpointSaved


class Downloads:
    def __init__(self, folder: Folder, files: Files) -> None:
        self._folder, self._files = folder, files
        self.waiting: list[Written] = []
        """What the worker has written. The first is on its way."""
        self._arriving: Generator[int, None, None] | None = None

    @property
    def has_checkpoint(self) -> bool:
        return any(isinstance(written, CheckpointSaved) for written in self.waiting)

    def add(self, written: Written) -> None:
        if written not in self.waiting[1:]:  # a checkpoint that has yet to be opened will be the newest anyway
            self.waiting.append(written)

    def drop_checkpoints(self) -> None:
        if self._arriving and isinstance(first := self.waiting[0], CheckpointSaved):
            self.close()
            self._files.abandon(self._folder.checkpoint(first.key))
        self.waiting = [written for written in self.waiting if isinstance(written, Saved)]

    def advance(self) -> Written | None:
        """Fetch one chunk. Returns what is to be reported, if that completes a file."""
        first = self.waiting[0]
        if isinstance(first, CheckpointSaved):
            self._arriving = self._arriving or self._files.fetch(self._folder.checkpoint(first.key))
        else:
            self._arriving = self._arriving or self._files.fetch(self._folder.weights(first.key), OUTGOING)
        try:
            if next(self._arriving, None) is not None:
                return None
        except OSError as error:
            if isinstance(first, CheckpointSaved):
                raise
            first = Saved(first.key, f"They cannot be copied: {error}. Fix that, then resume.")
        self.close()
        del self.waiting[0]
        return first

    def close(self) -> None:
        if self._arriving:
            self._arriving.close()
        self._arriving = None

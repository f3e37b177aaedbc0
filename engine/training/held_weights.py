"""The weights of the path from the root, kept in memory so that a stage's children start without the disk."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import torch

from framing.engine.jobs.messages import Event, Saved
from framing.engine.store.folder import Folder, disk_full_message
from framing.engine.training.models.word_table import Weights
from framing.engine.training.tensor_files import BackgroundWriter, read_tensors, write_tensors

HOST = torch.device("cpu")


class HeldWeights(dict[str, Weights]):
    """By stage. Their tensors never change, so they can be written while training goes on."""

    def __init__(self, writer: BackgroundWriter) -> None:
        super().__init__()
        self._writer, self._device_is_full = writer, False

    def place(self, device: torch.device) -> torch.device:
        """Where to hold weights: on the device, until that has once run out of memory."""
        return HOST if self._device_is_full else device

    def keep_only(self, keys: Collection[str]) -> None:
        for key in self.keys() - keys:
            del self[key]

    def read(self, key: str, folder: Folder, device: torch.device) -> None:
        if key not in self:
            self[key] = _moved(read_tensors(folder.weights(key))[0], self.place(device))

    def leave_device(self) -> bool:
        """Make room, which comes before smaller pieces since it changes no result. False the second time."""
        if self._device_is_full:
            return False
        self._device_is_full = True
        self.update({key: _moved(weights, HOST) for key, weights in self.items()})
        self._writer.wait()  # it may be the last to hold some
        return True

    def save(self, keys: Iterable[str], folder: Folder, emit: Callable[[Event], None]) -> None:
        """Returns at once, and may be called from any thread."""

        def write(key: str, weights: Weights | None) -> None:
            if weights is None:
                emit(Saved(key, "The worker no longer holds them. Resume it."))
                return
            try:
                write_tensors(folder.weights(key), _moved(weights, HOST))
            except Exception as error:  # the engine waits for an answer, whatever goes wrong
                disk_full = disk_full_message(error, folder.root)
                emit(Saved(key, disk_full or f"{error}. Fix that, then resume.", bool(disk_full)))
            else:
                emit(Saved(key))

        for key in keys:
            self._writer.start(partial(write, key, self.get(key)))


def _moved(weights: Weights, device: torch.device) -> Weights:
    return {name: value.to(device) for name, value in weights.items()}

"""Keeps finished stages' weights in a worker's memory, so that their children start without reading the disk.

The engine decides which weights a worker holds, and which of them it writes to disk (see workers/saving.py).
"""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import torch

from framing.engine.jobs.messages import Event, Saved
from framing.engine.store.folder import Folder, disk_full_message
from framing.engine.training.models.word_table import Weights
from framing.engine.training.tensor_files import BackgroundWriter, read_tensors, write_tensors

HOST = torch.device("cpu")


class HeldWeights(dict[str, Weights]):
    """Maps a stage's key to its weights. The tensors never change, so they can be written while training goes on."""

    def __init__(self, writer: BackgroundWriter) -> None:
        super().__init__()
        self._writer = writer
        self._device_is_full = False

    def place(self, device: torch.device) -> torch.device:
        """Return where to hold new weights: on this device, or on the host once the device has run out of memory."""
        return HOST if self._device_is_full else device

    def keep_only(self, keys: Collection[str]) -> None:
        for key in self.keys() - keys:
            del self[key]

    def read(self, key: str, folder: Folder, device: torch.device) -> None:
        """Read a stage's weights from disk, unless they are already held."""
        if key not in self:
            weights, _ = read_tensors(folder.weights(key))
            self[key] = _moved(weights, self.place(device))

    def leave_device(self) -> bool:
        """Move all weights to the host, and return False if that was done before.

        When memory runs out, this is tried before smaller micro-batches, because it changes no result.
        """
        if self._device_is_full:
            return False
        self._device_is_full = True
        self.update({key: _moved(weights, HOST) for key, weights in self.items()})
        self._writer.wait()  # A write under way may still hold tensors on the device.
        return True

    def save(self, keys: Iterable[str], folder: Folder, emit: Callable[[Event], None]) -> None:
        """Start to write these stages' weights, and emit `Saved` for each later. Any thread may call this."""
        for key in keys:
            self._writer.start(partial(_write, key, self.get(key), folder, emit))


def _write(key: str, weights: Weights | None, folder: Folder, emit: Callable[[Event], None]) -> None:
    if weights is None:
        emit(Saved(key, "The worker no longer holds these weights. Resume the study to rebuild them."))
        return
    try:
        write_tensors(folder.weights(key), _moved(weights, HOST))
    except Exception as error:  # The engine waits for an answer, whatever goes wrong.
        disk_full = disk_full_message(error, folder.root)
        emit(Saved(key, disk_full or f"{error}. Fix that, then resume.", disk_full=bool(disk_full)))
    else:
        emit(Saved(key))


def _moved(weights: Weights, device: torch.device) -> Weights:
    return {name: value.to(device) for name, value in weights.items()}

"""Reads and writes weights and checkpoints, as safetensors files with a checksum.

A file appears under its name only once it is whole. A thread writes it, so that training need not wait for the disk.
"""

import json
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from framing.engine.store.folder import replacing
from framing.engine.training.models.word_table import Weights


class DamagedFile(Exception):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or damaged")
        self.path = path


def write_tensors(path: Path, tensors: Weights, facts: dict[str, Any] | None = None) -> None:
    """Write the tensors, with `facts` as JSON in the file's metadata."""
    text = json.dumps(facts or {})
    with replacing(path) as unfinished:
        unfinished.touch()
        usual_mode = unfinished.stat().st_mode
        save_file(tensors, unfinished, {"facts": text, "checksum": _checksum(tensors, text)})
        unfinished.chmod(usual_mode)  # safetensors makes the file private to its owner.


def read_tensors(path: Path) -> tuple[Weights, dict[str, Any]]:
    """Return a file's tensors and facts, or raise DamagedFile if it is missing or fails its checksum."""
    try:
        path.open("rb").close()  # If permission is denied, safetensors would report the file as missing.
        with safe_open(path, framework="pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (FileNotFoundError, SafetensorError):
        raise DamagedFile(path) from None
    if metadata.get("checksum") != _checksum(tensors, metadata.get("facts", "")):
        raise DamagedFile(path)
    return tensors, json.loads(metadata["facts"])


def _checksum(tensors: Weights, facts: str) -> str:
    checksum = zlib.crc32(facts.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(f"{name} {list(tensors[name].shape)}".encode(), checksum)
        checksum = zlib.crc32(tensors[name].reshape(-1).numpy().data, checksum)
    return f"{checksum:08x}"


class BackgroundWriter:
    """Writes one file after another, in the order of the calls to `start`. Any thread may call it."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._last = self._thread.submit(lambda: None)

    @property
    def idle(self) -> bool:
        return self._last.done()

    def start(self, write: Callable[[], None]) -> Future[None]:
        future = self._thread.submit(write)
        self._last = future
        return future

    def wait(self) -> None:
        """Wait until every write that has been started is done."""
        self._thread.submit(lambda: None).result()

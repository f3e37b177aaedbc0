"""Weights and checkpoints on disk: safetensors with a checksum, written whole and off the training thread."""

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
    text = json.dumps(facts or {})
    with replacing(path) as unfinished:
        unfinished.touch()
        usual = unfinished.stat().st_mode
        save_file(tensors, unfinished, {"facts": text, "checksum": _checksum(tensors, text)})
        unfinished.chmod(usual)  # safetensors makes it private to its owner


def read_tensors(path: Path) -> tuple[Weights, dict[str, Any]]:
    try:
        path.open("rb").close()  # safetensors reports a file that it may not read as missing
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
    """Writes one file after another, in the order asked. Any thread may ask."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._last = self._thread.submit(lambda: None)

    @property
    def idle(self) -> bool:
        return self._last.done()

    def start(self, write: Callable[[], None]) -> Future[None]:
        self._last = future = self._thread.submit(write)
        return future

    def wait(self) -> None:
        self._thread.submit(lambda: None).result()

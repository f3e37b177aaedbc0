"""Files that are compressed, such as train.tsv.gz."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from framing.data import limits
from framing.data.errors import InputError
from framing.data.parsing.names import SPLIT_NAMES
from framing.data.parsing.report import Report

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 1 << 24


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def _unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if is_packed(path) else path


def ending(path: Path) -> str:
    return _unpacked_name(path).suffix.lower()


def stem(path: Path) -> str:
    """The ending of cooking.train is part of its name."""
    return _unpacked_name(path).name if ending(path)[1:] in SPLIT_NAMES else _unpacked_name(path).stem


def read_bytes(path: Path, report: Report) -> bytes:
    if not is_packed(path):
        limits.check_size(path, size=path.stat().st_size)
        return path.read_bytes()
    chunks = []
    try:
        with _OPENERS[path.suffix.lower()](path) as file:
            while chunk := file.read(_CHUNK):
                chunks.append(chunk)
                report.bytes_unpacked += len(chunk)
                limits.check_size(f"{report.source}, unpacked up to a part of {path.name},", size=report.bytes_unpacked)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Download or pack it again.") from None
    return b"".join(chunks)

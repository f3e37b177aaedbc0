"""Remembers the corpora that were read last, for as long as their files stay as they are."""

import os
import time
from functools import lru_cache
from itertools import islice
from pathlib import Path

from framing.data.corpus import Corpus
from framing.data.options import ReadOptions
from framing.data.sources import load_corpus

_MOST_FILES = 50_000
_COARSEST_CLOCK = 2.0
"""Some file systems keep times to two seconds, so a younger file could change without its time changing."""


def recall_corpus(source: str, options: ReadOptions) -> Corpus:
    """Load a corpus, or return it from memory if its files and the options are unchanged."""
    if options.copies == "together":  # a launched study stores this value, and it reads as auto does
        options = options.model_copy(update={"copies": "auto"})
    try:
        files = _signature(Path(source.removeprefix("hf:")).expanduser())
    except (OSError, ValueError, RuntimeError):
        files = None
    return load_corpus(source, options) if files is None else _load(source, options.model_dump_json(), files)


@lru_cache(maxsize=2)
def _load(source: str, options: str, files: object) -> Corpus:
    """Load a corpus. `files` serves only as part of the cache's key, so that a changed file is read again."""
    return load_corpus(source, ReadOptions.model_validate_json(options))


def _signature(path: Path) -> tuple[object, ...] | None:
    """Describe the state of a folder's files, or of a file and its label files. Return None if it cannot be trusted."""
    if path.is_dir():
        found = (Path(parent, name) for parent, _, names in os.walk(path, followlinks=True) for name in ("", *names))
    else:
        found = (file for file in (path, *path.parent.glob("*label*")) if file.is_file())
    states = [(str(file.absolute()), file.stat()) for file in islice(found, _MOST_FILES)]
    if len(states) == _MOST_FILES or any(abs(time.time() - state.st_mtime) < _COARSEST_CLOCK for _, state in states):
        return None
    return tuple((name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states)

"""Counting tokens in a process of its own.

Loading a multilingual tokenizer holds Python's global lock for a second or two, so a thread would freeze the screen.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from subprocess import PIPE, Popen

from framing.data.errors import InputError
from framing.engine.hub.models import model_file

_waiting: dict[str, Popen[bytes]] = {}


def _start(model: str) -> Popen[bytes]:
    return Popen([sys.executable, "-P", "-m", __name__, json.dumps(model)], stdin=PIPE, stdout=PIPE, stderr=PIPE)


@contextmanager
def loading_ahead(model: str) -> Iterator[None]:
    """Meanwhile the tokenizer loads, for the first count that needs it."""
    child = _waiting[model] = _start(model)
    with child:
        try:
            yield
        finally:
            _waiting.pop(model, None)
            child.kill()


def count_tokens(model: str, texts: Sequence[str]) -> list[int]:
    """How many each text has, special ones included, before truncation."""
    child = _waiting.pop(model, None) or _start(model)
    answer, errors = child.communicate(json.dumps(list(texts)).encode())
    if child.returncode:
        cause = errors.decode(errors="replace").strip().splitlines() or [f"exit status {child.returncode}"]
        raise InputError(cause[-1])
    lengths: list[int] = json.loads(answer)
    return lengths


def _serve(model: str) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(model_file(model, "tokenizer.json")))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    texts = json.load(sys.stdin)
    chunks = (texts[start : start + 1000] for start in range(0, len(texts), 1000))
    print([len(encoding.ids) for chunk in chunks for encoding in tokenizer.encode_batch_fast(chunk)], flush=True)
    os._exit(0)  # freeing the tokenizer would take a third as long as loading it


if __name__ == "__main__":
    try:
        _serve(json.loads(sys.argv[1]))
    except InputError as error:
        sys.exit(str(error))

"""Counting tokens in a process of its own.

Loading a multilingual tokenizer holds Python's global lock for a second or two, so a thread would freeze the screen.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

from framing.data.errors import InputError
from framing.engine.hub.models import model_file


def count_tokens(model: str, texts: Sequence[str]) -> list[int]:
    request = json.dumps([model, list(texts)]).encode()
    child = subprocess.run([sys.executable, "-P", "-m", __name__], input=request, capture_output=True, check=False)
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().splitlines() or [f"exit status {child.returncode}"]
        raise InputError(cause[-1])
    lengths: list[int] = json.loads(child.stdout)
    return lengths


def _serve(model: str, texts: list[str]) -> None:
    """Prints how many tokens each text has, special ones included, before truncation."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(model_file(model, "tokenizer.json")))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    chunks = (texts[start : start + 1000] for start in range(0, len(texts), 1000))
    print([len(encoding.ids) for chunk in chunks for encoding in tokenizer.encode_batch_fast(chunk)], flush=True)
    os._exit(0)  # freeing the tokenizer would take a third as long as loading it


if __name__ == "__main__":
    try:
        _serve(*json.load(sys.stdin))
    except InputError as error:
        sys.exit(str(error))

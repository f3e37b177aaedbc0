"""On PYTHONPATH, this makes every Python process take a second longer to finish a weights file."""

import sys
import time
from pathlib import Path


def _delay(event: str, arguments: tuple[str, ...]) -> None:
    if event == "os.rename" and Path(arguments[1]).parent.name == "weights":
        time.sleep(1)


sys.addaudithook(_delay)

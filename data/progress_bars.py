"""Letting libraries that draw progress bars work while the dashboard holds standard error."""

import threading
from functools import cache


@cache
def lock_by_thread() -> None:
    """tqdm's own lock spans processes. On macOS and from Python 3.14, making it needs standard error to be a file."""
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())

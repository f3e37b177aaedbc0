"""Lets libraries that draw progress bars work while the dashboard holds standard error."""

import threading
from functools import cache


@cache
def lock_by_thread() -> None:
    """Give tqdm a lock between threads, in place of its own lock between processes.

    On macOS and from Python 3.14, making that lock needs standard error to be a file, which it is not under Textual.
    """
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())

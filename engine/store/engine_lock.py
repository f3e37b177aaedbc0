"""The lock that a living engine holds, and that the kernel frees when it dies.

A launcher takes it and hands its descriptor to the engine that it starts, so there is no moment in which queued work
seems to have no engine. That hand-over is why this uses flock itself and no locking library.
"""

import fcntl
import os
import time

from framing.engine.store.folder import Folder, identity_of

_NAME = "engine.lock"


def engine_lives(folder: Folder) -> bool:
    try:
        descriptor = os.open(folder.root / _NAME, os.O_RDONLY)
    except OSError:
        return False
    try:
        return not _try(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def acquire(folder: Folder) -> int | None:
    """Take the lock and return its file descriptor, or return None if an engine holds it."""
    folder.root.mkdir(exist_ok=True)
    descriptor = os.open(folder.root / _NAME, os.O_RDWR | os.O_CREAT, 0o666)
    while not _try(descriptor, fcntl.LOCK_EX):
        if engine_lives(folder):
            os.close(descriptor)
            return None
        time.sleep(0.002)  # only someone's `engine_lives` was in the way
    return descriptor


def is_in_place(folder: Folder, descriptor: int) -> bool:
    """Return whether the locked file still lies in the folder. It does not once the folder has been moved."""
    held = os.fstat(descriptor)
    return identity_of(folder.root / _NAME) == (held.st_dev, held.st_ino)


def release(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _try(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""Keeping weights out of the cache's reach for as long as a process uses them. The kernel ends a dead one's lease."""

import fcntl
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from framing.engine.store.database import Database

_SUFFIX = ".lease"


@contextmanager
def leased(db: Database, keys: Iterable[str]) -> Iterator[None]:
    if db.read_only:
        yield
        return
    db.folder.root.mkdir(exist_ok=True)
    with ExitStack() as stack:
        with db.writing():  # as the cache is trimmed, so that none finds the file unlocked
            lease = stack.enter_context((path := db.folder.root / f"{uuid.uuid4().hex}{_SUFFIX}").open("x"))
            stack.callback(path.unlink, missing_ok=True)
            fcntl.flock(lease, fcntl.LOCK_EX)
            print(*keys, file=lease, flush=True)
        yield


def leased_weights(db: Database) -> set[str]:
    keys: set[str] = set()
    for path in db.folder.root.glob(f"*{_SUFFIX}"):
        with suppress(OSError), path.open() as lease:
            try:
                fcntl.flock(lease, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                keys.update(lease.read().split())
            else:
                if db.connection.in_transaction:
                    path.unlink()
    return keys

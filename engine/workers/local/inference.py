"""Uses a finished model once, in a child process, so that whoever asks need not load torch."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe

from framing.data.errors import InputError
from framing.engine.jobs.messages import Export, Label, Progress
from framing.engine.planning.devices import usable_cores
from framing.engine.store.contents import Probabilities
from framing.engine.workers.local.pool import worker_environment


def run_inference(request: Label | Export, progress: Callable[[str, int, int], None]) -> list[Probabilities]:
    """Return one array for each of a Label's requests. An Export returns none."""
    ours, theirs = Pipe()
    command = [sys.executable, "-P", "-m", "framing.engine.training.serving", str(theirs.fileno())]
    with tempfile.TemporaryFile() as log, ours:
        with theirs:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                env=worker_environment(request.threads or usable_cores()),
            )
        try:
            progress("starting", 0, 0)
            with suppress(EOFError, ConnectionError):
                ours.send(request)
                while True:
                    message = ours.recv()
                    if isinstance(message, list):
                        return message
                    if isinstance(message, InputError):
                        raise message
                    if isinstance(message, Progress):
                        progress(message.phase, message.done, message.total)
        finally:
            child.kill()
            child.wait()
        log.seek(0)
        cause = log.read().decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
    raise InputError(f"The model's process failed: {cause}")

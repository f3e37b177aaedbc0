"""The program that a local worker runs. It takes jobs from the engine's pipe, and ends when that pipe closes.

The main thread trains. A second thread listens, so that a job can be cancelled and weights be saved meanwhile.
"""

import os
import queue
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from framing.engine.jobs.messages import Event, Heartbeat, Job, Reporter
from framing.engine.store.folder import Folder

_HEARTBEAT_SECONDS = 2.0


def main(descriptor: int, device: str, threads: int, folder: Folder) -> None:
    connection, sending = Connection(descriptor), threading.Lock()
    jobs: queue.SimpleQueue[tuple[Job, threading.Event]] = queue.SimpleQueue()

    def emit(event: Event) -> None:
        with sending:
            connection.send(event)

    def listen() -> None:
        cancelled = threading.Event()
        try:
            while True:
                if not connection.poll(_HEARTBEAT_SECONDS):
                    emit(Heartbeat())
                    continue
                order = connection.recv()
                if order is None:
                    cancelled.set()
                elif isinstance(order, Job):
                    cancelled = threading.Event()
                    jobs.put((order, cancelled))
                else:  # a request to save weights comes only after a job, so the runner exists
                    runner.weights.save(order, folder, emit)
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    from framing.engine.training.stage_runner import StageRunner

    runner = StageRunner(device, threads)
    while True:
        job, cancelled = jobs.get()
        emit(runner.run(job, folder, Reporter(emit, cancelled.is_set)))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), Folder(Path(sys.argv[4])))

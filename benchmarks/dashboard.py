"""Measures how quick and how light the dashboard is. Run `python -m benchmarks.dashboard` on an idle machine.

The installed command runs in a pseudo-terminal of 160 × 45, and is timed from outside by what it writes.
"""

import argparse
import platform
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.tables import large_study
from framing.engine.planning.planner import plan_study
from framing.engine.services import control
from framing.engine.services.tables import build_table
from framing.engine.store import engine_lock, reads
from framing.engine.store.database import Database
from tests.support import planted, tiny
from tests.support.engine import tiny_study
from tests.tui import sample_studies
from tests.tui.terminal import COMMAND, DOWN, Terminal

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("painted")
Empty().run()
"""
_COPIES = 1000
_LINK_BYTES_A_SECOND = 16_000
_RIGHT, _LEFT = "\x1b[C", "\x1b[D"
_UP, _END, _HOME, _BACKSPACE = "\x1b[A", "\x1b[F", "\x1b[H", "\x7f"


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    limit: float | None = None
    detail: str = ""

    def __str__(self) -> str:
        met = self.limit is not None and self.value <= self.limit
        target = "" if self.limit is None else f"≤ {self.limit:g}{self.unit} {'met' if met else 'MISSED'}"
        return f"| {self.name} | {self.value:.2f}{self.unit} | {target} | {self.detail} |"


def ratio(name: str, ours: float, reference: float, limit: float | None) -> Figure:
    return Figure(name, ours / reference, "×", limit, f"{1000 * ours:,.0f} ms against {1000 * reference:,.0f} ms")


def in_turn(repeats: int, *measures: Callable[[], float]) -> list[float]:
    """Return each measure's median. They take turns, so that a drift in the machine's speed falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def make_database(path: Path, copies: int) -> Database:
    """Make a database of `copies` studies, each with ten runs, 20 stages and 540 epoch rows."""
    db = Database(path)
    planted.plant(db, sample_studies.make_plan(("en", "fr", "de"), seeds=5), epochs=9)
    changes = {
        "studies": {"id": "id + :n", "position": "position + :n"},
        "stages": {"key": "key || '-' || :n", "parent": "parent || '-' || :n"},
        "runs": {"id": "id + 10 * :n", "study": "study + :n"},
        "run_stages": {"run": "run + 10 * :n", "stage": "stage || '-' || :n"},
        "epochs": {"stage": "stage || '-' || :n"},
        "scored": {"stage": "stage || '-' || :n"},
        "predictions": {"stage": "stage || '-' || :n"},
    }
    with db.writing():
        for table, changed in changes.items():
            db.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
            columns = ", ".join(changed.get(c, c) for c in db.column("SELECT name FROM pragma_table_info(?)", [table]))
            sql = f"INSERT INTO {table} SELECT {columns} FROM first_{table}"
            db.connection.executemany(sql, [{"n": n} for n in range(1, copies)])
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return db


def dashboard(db: Database) -> Terminal:
    return Terminal(COMMAND, "--db", db.path)


def until_painted(terminal: Terminal, text: str) -> float:
    with terminal:
        return terminal.wait_for(text) - terminal.started


def opened(db: Database, key: str, text: str) -> Terminal:
    terminal = dashboard(db)
    terminal.wait_for("History")
    terminal.type(key)
    terminal.wait_for(text)
    return terminal


def start_up(small: Database, large: Database, case: str, repeats: int) -> Iterator[Figure]:
    def until_listed(db: Database, text: str = "ordered en") -> float:
        with opened(db, "4", text) as terminal:
            return terminal.last_output - terminal.started

    empty, few, many, few_listed, many_listed, few_scored, many_scored = in_turn(
        repeats,
        lambda: until_painted(Terminal(sys.executable, "-c", _EMPTY_APP), "painted"),
        lambda: until_painted(dashboard(small), "History"),
        lambda: until_painted(dashboard(large), "History"),
        lambda: until_listed(small),
        lambda: until_listed(large),
        lambda: until_listed(small, " ±"),
        lambda: until_listed(large, " ±"),
    )
    yield ratio(f"First paint, {case} against ten", many, few, 1.5)
    yield ratio(f"First paint, {case}, against an empty Textual app", many, empty, 3)
    yield ratio(f"Start to a filled History, {case} against ten", many_listed, few_listed, 1.5)
    yield ratio(f"Start to History's scores, {case} against ten", many_scored, few_scored, None)


def keys(small: Database, large: Database, case: str, repeats: int) -> Iterator[Figure]:
    """Time each key until the last byte that it causes. The small list has three lines; the large fills the screen."""

    def pressed(terminal: Terminal, key: str, back: str) -> float:
        time.sleep(random.random() / 20)  # or each key would fall at the same moment of Textual's frame
        began = time.perf_counter()
        terminal.type(key)
        terminal.read(10)
        seconds = terminal.wait_for_silence(0.3) - began
        terminal.type(back)
        terminal.wait_for_silence(0.3)
        return seconds

    with opened(small, "4", " ±") as few, opened(large, "4", " ±") as many:
        cases = [
            ("↓", "", DOWN, _UP, 1.5),
            ("End", "", _END, _HOME, 1.5),
            ("a filter's letter", "/f", "f", _BACKSPACE, 1.5),  # it narrows every list to shuffled, so all are drawn
            ("a letter that leaves no match", "", "z", _BACKSPACE, 1.5),
        ]
        for name, first, key, back, limit in cases:
            for terminal in (few, many):
                terminal.type(first)
                terminal.wait_for_silence(1)
            times = in_turn(5 * repeats, *(lambda t=t, k=key, b=back: pressed(t, k, b) for t in (many, few)))
            yield ratio(f"History, {name}: {case} against ten", *times, limit)


def cpu_seconds(terminal: Terminal) -> float:
    return float(sum(psutil.Process(terminal.process.pid).cpu_times()[:2]))


def idle(large: Database, case: str, seconds: float) -> Iterator[Figure]:
    with opened(large, "2", "Validation") as terminal:
        for key, name in (("2", "Live"), ("A", "Live's Study"), ("4", "History"), ("1", "Design")):
            terminal.type(key)
            terminal.wait_for_silence(4)
            terminal.type("")
            before, began = cpu_seconds(terminal), time.perf_counter()
            while time.perf_counter() - began < seconds:
                terminal.read(0.5)
            share = 100 * (cpu_seconds(terminal) - before) / (time.perf_counter() - began)
            yield Figure(
                f"Idle in {name}, {case}: share of a core", share, "%", 2, f"{len(terminal.written)} bytes drawn"
            )


def cursor(db: Database) -> Iterator[Figure]:
    """Count the bytes of a step of Live's cursor, with six languages in 24-bit colour, and time it on a slow link."""
    sample_studies.finished(db)
    with Terminal(COMMAND, "--db", db.path, COLORTERM="truecolor") as terminal:
        terminal.wait_for("History")
        for key, view in (("2", "first view"), ("0o", "overlay"), ("0L", "strips")):
            terminal.type(key + _RIGHT)
            terminal.wait_for_silence(2)
            sizes = []
            for _ in range(22):
                terminal.type(_RIGHT)
                terminal.wait_for_silence(0.3)
                sizes.append(len(terminal.written) / 1000)
            yield Figure(
                f"A cursor step in the {view}, largest",
                max(sizes),
                " kB",
                4,
                f"median {statistics.median(sizes):.2f} kB",
            )
    with Terminal(COMMAND, "--db", db.path, COLORTERM="truecolor", emulated=True) as terminal:
        terminal.type("2")
        terminal.wait_for("By language")
        terminal.wait_for_silence(2)
        yield Figure("An arrow held for 2 s at 128 kbit/s: drawing goes on for", _lag(terminal), " s")


def _lag(terminal: Terminal) -> float:
    """Hold an arrow key for 2 s over a link that buffers as sshd does. Return how long drawing then goes on."""
    answers: list[tuple[float, str]] = []
    answer, began = terminal.answer, time.perf_counter()
    link_free, keys, counted = began, [_RIGHT if n // 20 % 2 == 0 else _LEFT for n in range(60)], len(terminal.written)

    def hold(text: str) -> None:
        nonlocal link_free, counted
        link_free = max(link_free, time.perf_counter()) + (len(terminal.written) - counted) / _LINK_BYTES_A_SECOND
        counted = len(terminal.written)
        answers.append((link_free, text))

    terminal.answer, sent = hold, 0
    while sent < len(keys) or answers or time.perf_counter() < link_free + 1:
        if sent < len(keys) and time.perf_counter() - began > sent / 30:
            answer(keys[sent])
            sent += 1
        while answers and answers[0][0] <= time.perf_counter():
            answer(answers.pop(0)[1])
        terminal.read(0.002)
    return link_free - began - 2


def new_epoch(large: Database, repeats: int) -> Iterator[Figure]:
    """Time a new epoch from its commit until the last byte that it causes."""
    plan, delays, chance = sample_studies.half_finished(large), [], random.Random(0)
    with sample_studies.engine_at_work(large, plan), dashboard(large) as terminal:
        terminal.wait_for("Validation")
        for epoch in range(3, 3 + 2 * repeats):
            terminal.wait_for_silence(0.5 + chance.random() / 2)
            terminal.type("")
            sample_studies.add_epochs(large, plan, epoch, val_f1=0.111 * (epoch % 8 + 1), kept=True)
            began = time.perf_counter()
            terminal.wait_for(f"{11.1 * (epoch % 8 + 1):.1f}")
            delays.append(terminal.wait_for_silence(0.15) - began)
    yield Figure("A new epoch on screen, slowest", max(delays), " s", 1, f"median {statistics.median(delays):.2f} s")


def listing(small: Database, large: Database, repeats: int) -> Iterator[Figure]:
    def timed(*command: object) -> float:
        began = time.perf_counter()
        subprocess.run([str(part) for part in command], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    importing, few, many = in_turn(
        repeats,
        lambda: timed(sys.executable, "-c", "import textual.app"),
        lambda: timed(COMMAND, "runs", "--db", small.path),
        lambda: timed(COMMAND, "runs", "--db", large.path),
    )
    yield ratio("`framing-tui runs`, ten runs, against importing textual.app", few, importing, 4)
    yield ratio("`framing-tui runs`, 10,000 runs, against importing textual.app", many, importing, 4)


def training(folder: Path, repeats: int) -> Iterator[Figure]:
    """The real engine trains a model of MiniLM's width on every core, and the dashboard is frozen in every other epoch.

    Neighbouring epochs are compared, since a machine's speed can drift by far more than 5% between two whole runs.
    """
    model = tiny.build_model(folder / "model", layers=4, width=384)
    data = tiny.write_rows(folder / "corpus.tsv", tiny.invent_rows(train=300))
    settings = {"threads": 0, "patience": 0, "max_epochs": 2 + 20 * repeats, "batch_size": 16, "learning_rate": 1e-5}
    plan = plan_study(tiny_study(data, model, arms="shuffled", settings={**settings, "checkpoint_seconds": 3600}))
    db, ended, before = Database(folder / "training.db"), 0, 0.0
    with opened(db, "2", "launched") as terminal:
        try:
            control.launch(db, plan)
            while engine_lock.engine_lives(db.folder):
                terminal.wait_for_silence(0)
                time.sleep(0.05)
                epoch = db.value("SELECT max(epoch) FROM epochs") or 0
                if epoch != ended:
                    ended = epoch
                    terminal.process.send_signal(signal.SIGCONT if epoch % 2 else signal.SIGSTOP)
                    if epoch == 2:
                        before = cpu_seconds(terminal)
        finally:
            control.kill_engine(db)
        used = cpu_seconds(terminal) - before
    failed = [run for run in reads.runs(db) if run.status != "done"]
    if failed:
        raise SystemExit(f"Training failed: {failed[0].error}")
    lengths = [b - a for a, b in pairwise(db.column("SELECT DISTINCT seconds FROM epochs WHERE epoch > 1 ORDER BY 1"))]
    alone, watched = lengths[::2], lengths[1::2]
    delays = [100 * (w - a) / statistics.fmean(alone) for a, w in zip(alone, watched, strict=True)]
    detail = (
        f"± {2 * statistics.stdev(delays) / len(delays) ** 0.5:.1f} (two standard errors) over {len(delays)} pairs of "
        f"{statistics.fmean(alone):.1f} s epochs; the dashboard took {100 * used / sum(watched):.1f}% of a core"
    )
    yield Figure("Training slowed by a watching dashboard", statistics.fmean(delays), "%", 5, detail)


def main() -> None:
    parts = ("start", "keys", "idle", "runs", "epoch", "cursor", "training")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--db", type=Path, help="keep the planted study of 720 orders here, for the next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, repeats = Path(name), arguments.repeats
        small, large = make_database(folder / "small.db", 1), make_database(folder / "large.db", _COPIES)
        cases = {"10,000 runs": large, "720 orders × 5": large_study(arguments.db or folder / "orders.db")}
        build_table(cases["720 orders × 5"], "compare")  # fills the score cache, as a first look does
        runs, epochs = (large.value(f"SELECT count(*) FROM {table}") for table in ("runs", "epochs"))
        print(f"{psutil.cpu_count()} cores, {platform.machine()}, load {psutil.getloadavg()[0]:.1f} at the start.")
        print(f"The large database holds {runs:,} runs and {epochs:,} epoch rows.\n")
        print("| Figure | Measured | Target | Detail |\n| --- | --- | --- | --- |")
        measures = {
            "start": (f for case, db in cases.items() for f in start_up(small, db, case, repeats)),
            "keys": (f for case, db in cases.items() for f in keys(small, db, case, repeats)),
            "idle": (f for case, db in cases.items() for f in idle(db, case, repeats)),
            "cursor": cursor(Database(folder / "six.db")),
            "runs": listing(small, large, repeats),
            "epoch": new_epoch(large, repeats),
            "training": training(folder, repeats),
        }
        for part in (part for part in parts if part in arguments.only):
            for figure in measures[part]:
                print(figure, flush=True)


if __name__ == "__main__":
    main()

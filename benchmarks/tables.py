"""Times each summary table of a large study. Run `python -m benchmarks.tables` on an otherwise idle machine.

The study is planted: all 720 orders with five seeds, at the sizes of BERTastic's corpus.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from framing.engine.results.tables.registry import TABLES
from framing.engine.services.tables import build_table
from framing.engine.store import reads, score_cache
from framing.engine.store.database import Database
from tests.support import planted
from tests.tui.sample_studies import LANGUAGES

TARGET_SECONDS = 2
_PEAK = "print(*(line for line in open('/proc/self/status') if line.startswith('VmHWM')))"
_LISTINGS = ("scores", "epochs", "predictions", "provenance")


def large_study(path: Path) -> Database:
    """Plant the study, unless the file holds it already."""
    db, labels = Database(path), [f"frame {number}" for number in range(14)]
    if not reads.studies(db):
        corpus = planted.invented_corpus(LANGUAGES, ("es", "el", "ka"), labels=labels, train=206, test=59)
        planted.plant(db, planted.make_plan(corpus, orders=["all"], seeds=5))
    return db


def seconds(db: Database, name: str) -> float:
    """No score is held in memory from one call to the next."""
    sides = {"a": "arm=ordered", "b": "arm=shuffled"} if name == "versus" else {}
    began = time.perf_counter()
    build_table(db, name, **sides)
    return time.perf_counter() - began


def command_cost(db: Database, *arguments: object) -> tuple[float, float]:
    """Return the installed command's seconds, and its peak memory in MB."""
    began, script = time.perf_counter(), f"from framing.tui.cli import main\ntry: main()\nfinally: {_PEAK}"
    words = [sys.executable, "-c", script, "--db", str(db.path), *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    return time.perf_counter() - began, int(done.stdout.split()[-2]) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, help="keep the planted study here, for the next time")
    with tempfile.TemporaryDirectory() as folder:
        db = large_study(parser.parse_args().db or Path(folder) / "runs.db")
        score_cache.clear(db)
        print(f"| Table | First | Again (< {TARGET_SECONDS} s) |\n| --- | --- | --- |")
        for name in (name for name in TABLES if name not in _LISTINGS):
            first, again = seconds(db, name), seconds(db, name)
            mark = " **missed**" if again >= TARGET_SECONDS else ""
            print(f"| {name} | {first:.2f} s | {again:.2f} s{mark} |", flush=True)
        print("\n| Command | Score cache | Time | Peak memory | Target |\n| --- | --- | --- | --- | --- |")
        for words, file, target in ((["table", "epochs"], "e.csv", "< 300 MB"), (["report"], "r.html", "< 60 s")):
            score_cache.clear(db)
            for state in ("empty", "filled"):
                took, peak = command_cost(db, *words, "-o", Path(folder, file))
                print(f"| {' '.join(words)} | {state} | {took:.0f} s | {peak:.0f} MB | {target} |", flush=True)


if __name__ == "__main__":
    main()

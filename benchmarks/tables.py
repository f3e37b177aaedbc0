"""How long each summary table of a large study takes: `python -m benchmarks.tables`, on an otherwise idle machine.

The study is planted: all 720 orders with five seeds, at the sizes of BERTastic's corpus.
"""

import argparse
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
_LISTINGS = ("scores", "epochs", "predictions", "provenance")


def large_study(path: Path) -> Database:
    """Planted unless the file holds it already."""
    db, labels = Database(path), [f"frame {number}" for number in range(14)]
    if not reads.studies(db):
        corpus = planted.invented_corpus(LANGUAGES, ("es", "el", "ka"), labels=labels, train=206, test=59)
        planted.plant(db, planted.make_plan(corpus, orders=["all"], seeds=5))
    return db


def seconds(db: Database, name: str) -> float:
    """Nothing is held in memory from one call to the next."""
    began, sides = time.perf_counter(), {"a": "arm=ordered", "b": "arm=shuffled"} if name == "versus" else {}
    build_table(db, name, **sides)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, help="keep the planted study here, for the next time")
    with tempfile.TemporaryDirectory() as folder:
        db = large_study(parser.parse_args().db or Path(folder) / "runs.db")
        score_cache.clear(db)
        print(f"| Table | First | Again (< {TARGET_SECONDS} s) |\n| --- | --- | --- |")
        for name in (name for name in TABLES if name not in _LISTINGS):
            first, again = seconds(db, name), seconds(db, name)
            print(f"| {name} | {first:.2f} s | {again:.2f} s{' **missed**' * (again >= TARGET_SECONDS)} |", flush=True)


if __name__ == "__main__":
    main()

"""A dry run on 200,000 rows against the first release's: `python -m benchmarks.planning`, in a checkout with history.

It fetches the demo model's configuration and tokenizer. Use an idle machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.reading import write
from framing.data.languages import FAMILY_OF
from framing.engine.planning.planner import plan_study
from framing.engine.study.definition import Study

RELEASED, ROWS, TARGET = "7387430", 200_000, 0.25
ROUNDS = {1: 15, 5: 5}
"""By the number of seeds. A shorter run is timed less surely."""


def dry_run(folder: Path, code: Path | None, *flags: object, status: int = 0) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    command = [sys.executable, "-P", "-m", "framing.tui.cli", "--db", f"{bool(code)}.db", "run", "--dry-run"]
    environment = os.environ | {"PYTHONPATH": str(code or ""), "PYTHONDONTWRITEBYTECODE": ""}  # as if installed
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    child = subprocess.Popen([*command, *map(str, flags)], cwd=folder, env=environment, stdout=quiet, stderr=quiet)
    _, ending, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(ending) == status
    return time.perf_counter() - began, usage.ru_maxrss / 1e3


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", "--prefix=framing/", RELEASED, "tui", "engine", "data"])
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        print("| Work | First release | Now | Ratio (target) |\n| --- | --- | --- | --- |")

        rows = (f"{code},{n % 2},text {n} in {code}\n" for code in list(FAMILY_OF)[:40] for n in range(20))
        (folder / "forty.csv").write_text("language,label,text\n" + "".join(rows))
        flags = "--data", "forty.csv", "--order", "random:100000"
        costs = (dry_run(folder, code, *flags, status=2) for code in (folder, None))
        print(
            f"| Refusing `random:100000` of 40 languages | {' | '.join(f'{s:.1f} s, {m:.0f} MB' for s, m in costs)} | |"
        )

        write(corpus := folder / "corpus.csv", ROWS)
        for seeds, number in ROUNDS.items():
            flags = "--data", corpus, "--seeds", seeds
            rounds = [[dry_run(folder, code, *flags)[0] for code in (folder, None)] for _ in range(number)]
            for word, pick in (("fastest", min), ("median", median)):
                old, new = map(pick, zip(*rounds, strict=True))
                ratio = f"{new / old:.3f} (≤ {TARGET}){' **missed**' * (new > TARGET * old)}"
                print(f"| A dry run, `--seeds {seeds}`, {word} | {old:.1f} s | {new:.1f} s | {ratio} |", flush=True)

        seconds = []
        for batch_size in (16, 8):
            began = time.perf_counter()
            plan_study(Study(data=str(corpus), settings={"batch_size": batch_size}))
            seconds.append(time.perf_counter() - began)
        print(f"| Design's first plan, and that after a change | | {seconds[0]:.1f} s, then {seconds[1]:.1f} s | |")


if __name__ == "__main__":
    main()

"""python -m benchmarks.training [--data SOURCE] [--random-weights] [--rounds N] [WORK…]

Prints a Markdown table of our speed and memory against a Trainer script's. Use an idle machine, and one GPU at most.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.training import workloads
from framing.engine.planning.devices import usable_cores, visible_gpus
from framing.engine.study.definition import Study
from framing.engine.workers.local.pool import worker_environment

_EPOCHS = 2
_PAPER_ARMS = "shuffled,shuffled-then-target,ordered,single"
Row = tuple[str, str, str, str, bool]


class Benchmark:
    def __init__(self, data: str, random_weights: bool, rounds: int, scratch: Path) -> None:
        self.data, self.random_weights, self.rounds, self.scratch = data, random_weights, rounds, scratch
        self._small = self.study("small", data)

    def rate(self) -> float:
        return self.measure("matrix_rate", self._small)["rate"]

    def study(self, model: str, data: str, arms: str = "shuffled", **settings: Any) -> Study:
        """Fixed epochs with the best restored, one learning rate, and each stage validated on its own languages."""
        if self.random_weights or model == "small":
            model = workloads.random_model(model, data, Path(tempfile.mkdtemp(dir=self.scratch)))
        fixed = {"model": model, "max_epochs": _EPOCHS, "patience": _EPOCHS, "watch": "current", **settings}
        orders = ["paper"] if arms == _PAPER_ARMS else []
        return Study.model_validate(
            {"data": data, "preset": "bertastic", "arms": arms, "orders": orders, "settings": fixed}
        )

    def measure(self, name: str, study: Study) -> dict[str, float]:
        command = [sys.executable, "-m", "benchmarks.training.measure", name, study.model_dump_json()]
        environment = worker_environment(usable_cores()) if name.startswith("our") else dict(os.environ)
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{name} failed with status {done.returncode}:\n{done.stderr[-3000:]}")
        return dict(json.loads(done.stdout.splitlines()[-1]))

    def race(self, work: str, title: str, study: Study, speed: float, memory: float | None = None) -> Iterator[Row]:
        """The two take turns, so that a drift in the machine's speed falls on both."""
        rounds = [
            (self.measure(f"our_{work}", study), self.rate(), self.measure(f"peer_{work}", study))
            for _ in range(1 if work == "study" else self.rounds)
        ]
        our_rounds, rates, peer_rounds = zip(*rounds, strict=True)
        (ours, ours_text), (peer, peer_text) = _pooled(our_rounds), _pooled(peer_rounds)
        ratio, rate = peer["seconds"] / ours["seconds"], statistics.fmean(rates)
        if "operations" in ours:
            ours_text += f", {ours['operations'] / ours['seconds'] / rate:.0%} of {rate / 1e9:,.0f} GFLOP/s"
        if "timed" in peer:
            peer_text += f", from 2 of {peer['stages']:.0f} stages ({peer['timed']:.0f} s)"
        yield title, ours_text, peer_text, f"{ratio:.2f}× (≥ {speed:g}×)", ratio >= speed
        if work != "study":
            share, target = ours["bytes"] / peer["bytes"], f" (≤ {memory:.0%})" if memory else ""
            sizes = (f"{figures['bytes'] / 1e9:.1f} GB" for figures in (ours, peer))
            yield "its peak memory", next(sizes), next(sizes), f"{share:.0%}{target}", memory is None or share <= memory

    def epoch(self) -> Iterator[Row]:
        return self.race("epoch", "MiniLM, all layers: an epoch", self.study(workloads.MINILM, self.data), 2)

    def frozen(self) -> Iterator[Row]:
        study = self.study(workloads.MINILM, self.data, _PAPER_ARMS, trainable_layers=2)
        return self.race("study", f"MiniLM, top two layers: the paper's study, {_EPOCHS} epochs a stage", study, 6)

    def step(self) -> Iterator[Row]:
        study = self.study(workloads.XLM_R, workloads.long_texts(self.data, self.scratch / "long.csv"))
        study = study.overridden({"checkpoint_seconds": 3600})  # the peer saves none within these steps either
        return self.race("step", "XLM-R, 16 × 512 tokens: a step", study, 1.7, 1 / 3)

    def disk(self) -> Iterator[Row]:
        sizes = self.measure("our_weights", self.study(workloads.XLM_R, self.data))
        share, ours, whole = sizes["stage"] / sizes["whole"], sizes["stage"] / 1e6, sizes["whole"] / 1e6
        yield "XLM-R: a stage's weights", f"{ours:.0f} MB", f"{whole:.0f} MB", f"{share:.0%} (≤ 45%)", share <= 0.45

    def growth(self) -> Iterator[Row]:
        corpora = [workloads.multiplied(self.data, times, self.scratch / f"{times}.csv") for times in (1, 10)]
        small, large = (self.measure("our_stage", self.study("small", corpus)) for corpus in corpora)
        for name, figure, unit, scale in (("time", "seconds", "s", 1), ("peak memory", "bytes", "GB", 1e9)):
            ratio, both = (
                large[figure] / small[figure],
                f"{small[figure] / scale:.1f} → {large[figure] / scale:.1f} {unit}",
            )
            yield f"Ten times the corpus: {name}", both, "", f"{ratio:.1f}× (≤ 10×)", ratio <= 10

    def paper(self) -> Iterator[Row]:
        study = self.study(workloads.XLM_R, workloads.paper_sized(self.scratch / "paper.csv"), _PAPER_ARMS)
        return self.race("study", f"XLM-R: the paper's study at its sizes, {_EPOCHS} epochs a stage", study, 5)


def _pooled(rounds: Sequence[dict[str, float]]) -> tuple[dict[str, float], str]:
    """The mean time and the highest peak, and the time in words with each round's."""
    seconds = statistics.fmean(figures["seconds"] for figures in rounds)
    each = f" ({', '.join(format(figures['seconds'], '.1f') for figures in rounds)})" if len(rounds) > 1 else ""
    peak = max(figures["bytes"] for figures in rounds)
    return {**rounds[0], "seconds": seconds, "bytes": peak}, f"{seconds:.1f} s{each}"


def main() -> None:
    gpus = visible_gpus()
    usual = ["epoch", "frozen", "step", "disk", "growth", *(["paper"] if gpus else [])]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("work", nargs="*", default=usual, help="epoch, frozen, step, disk, growth; paper on a GPU")
    parser.add_argument("--data", default="demo", help="a corpus in the paper's six languages")
    parser.add_argument("--random-weights", action="store_true", help="build the models, and use no network")
    parser.add_argument("--rounds", type=int, default=2, help="how often an epoch and a step are timed")
    arguments = parser.parse_args()
    if unknown := set(arguments.work) - {*usual, "paper"}:
        parser.error(f"unknown work: {', '.join(unknown)}")
    if "paper" in arguments.work and not gpus:
        print("No GPU is visible, so paper trains on the CPU, which takes hours.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.data, arguments.random_weights, arguments.rounds, Path(scratch))
        device = gpus[0].name if gpus else f"{usable_cores()} CPU cores"
        print(f"{device}: {benchmark.rate() / 1e9:,.0f} GFLOP/s in matrix products\n")
        print("| Work | framing-tui | Trainer | Ratio (target) |\n| --- | --- | --- | --- |")
        for work in arguments.work:
            for *cells, met in getattr(benchmark, work)():
                print(f"| {' | '.join(cells)}{'' if met else ' **missed**'} |", flush=True)


if __name__ == "__main__":
    main()

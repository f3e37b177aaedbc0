"""python -m benchmarks.training [--data SOURCE] [--random-weights] [--rounds N] [--peers A,B] [WORK…]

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
from framing.data.sources import load_corpus
from framing.engine.planning.devices import usable_cores, visible_gpus
from framing.engine.study.definition import Study
from framing.engine.workers.local.pool import worker_environment

_EPOCHS = 2
_PAPER_ARMS = "shuffled,shuffled-then-target,ordered,single"
Row = tuple[str, str, str, str, bool]


class Benchmark:
    def __init__(self, data: str, random_weights: bool, rounds: int, peers: list[str], scratch: Path) -> None:
        self.peers = peers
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

    def measure(self, name: str, study: Study, **variables: str) -> dict[str, float]:
        command = [sys.executable, "-m", "benchmarks.training.measure", name, study.model_dump_json()]
        environment = worker_environment(usable_cores()) if name.startswith("our") else dict(os.environ)
        done = subprocess.run(command, env=environment | variables, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{name} failed with status {done.returncode}:\n{done.stderr[-3000:]}")
        return dict(json.loads(done.stdout.splitlines()[-1]))

    def race(
        self, work: str, title: str, study: Study, speed: float, memory: float | None = None, of_rate: float = 0
    ) -> Iterator[Row]:
        """The sides take turns, so that a drift in the machine's speed falls on all of them."""
        our_rounds, rates = [], []
        peer_rounds: dict[str, list[dict[str, float]]] = {kind: [] for kind in self.peers}
        for _ in range(1 if work == "study" else self.rounds):
            our_rounds.append(self.measure(f"our_{work}", study))
            rates.append(self.rate())
            for kind, rounds in peer_rounds.items():
                rounds.append(self.measure(f"peer_{work}", study, PEER=kind))
        (ours, ours_text), rate = _pooled(our_rounds), statistics.fmean(rates)
        reached = ours.get("operations", 0) / ours["seconds"] / rate
        if reached:
            ours_text += f", {reached:.0%} of {rate / 1e9:,.0f} GFLOP/s" + (f" (≥ {of_rate:.0%})" if of_rate else "")
        for kind, rounds in peer_rounds.items():
            peer, peer_text = _pooled(rounds)
            ratio = peer["seconds"] / ours["seconds"]
            if "timed" in peer:
                peer_text += f", from {peer['timed_stages']:.0f} of {peer['stages']:.0f} stages ({peer['timed']:.0f} s)"
            if kind != "default":
                yield f"{title}, against the {kind} peer", ours_text, peer_text, f"{ratio:.2f}×", True
                continue
            yield title, ours_text, peer_text, f"{ratio:.2f}× (≥ {speed:g}×)", ratio >= speed and reached >= of_rate
            if work != "study":
                share, target = ours["bytes"] / peer["bytes"], f" (≤ {memory:.0%})" if memory else ""
                our_size, peer_size = (f"{figures['bytes'] / 1e9:.1f} GB" for figures in (ours, peer))
                yield "its peak memory", our_size, peer_size, f"{share:.0%}{target}", memory is None or share <= memory

    def epoch(self) -> Iterator[Row]:
        return self.race("epoch", "MiniLM, all layers: an epoch", self.study(workloads.MINILM, self.data), 2)

    def frozen(self) -> Iterator[Row]:
        study = self.study(workloads.MINILM, self.data, _PAPER_ARMS, trainable_layers=2)
        return self.race("study", f"MiniLM, top two layers: the paper's study, {_EPOCHS} epochs a stage", study, 6)

    def _long_study(self) -> Study:
        study = self.study(workloads.XLM_R, workloads.long_texts(self.data, self.scratch / "long.csv"))
        return study.overridden({"checkpoint_seconds": 3600})  # the peer saves none within these steps either

    def step(self) -> Iterator[Row]:
        of_rate = 0.4 if visible_gpus() else 0
        return self.race("step", "XLM-R, 16 × 512 tokens: a step", self._long_study(), 1.7, 1 / 3, of_rate)

    def bf16(self) -> Iterator[Row]:
        study = self._long_study()
        full, half = (self.measure("our_step", study.overridden({"precision": p}))["seconds"] for p in ("fp32", "bf16"))
        yield "that step, from fp32 to bf16", f"{full:.1f} → {half:.1f} s", "", f"{full / half:.2f}×", True

    def windows(self) -> Iterator[Row]:
        """Texts of over 512 tokens, so four windows are four times the tokens."""
        data = workloads.long_texts(self.data, self.scratch / "long.csv")
        study = self.study(workloads.MINILM, data, max_length=128, checkpoint_seconds=3600)
        studies = [study.overridden({"long_texts": way}) for way in ("head", "windows")]
        rounds = [[self.measure("our_step", own) for own in studies] for _ in range(self.rounds)]
        (one, before), (four, after) = map(_pooled, zip(*rounds, strict=True))
        ratio, title = four["seconds"] / one["seconds"], "MiniLM, a step: from one window of 128 tokens to four"
        yield title, f"{before} → {after}", "", f"{ratio:.2f}× (≤ 4×)", ratio <= 4

    def writes(self) -> Iterator[Row]:
        languages = ",".join(load_corpus(self.data).training_languages[:5])
        data = workloads.first_documents(self.data, 20, self.scratch / "few.csv")
        study = self.study("small", data, "ordered", languages=languages, max_length=8)
        study = study.overridden({}, orders=["all"])
        usual = self.measure("our_study", study)
        share, counts = usual["written"] / usual["stages"], f"{usual['written']:.0f} of {usual['stages']:.0f}"
        yield "All orders of five languages: stages that write", counts, "", f"{share:.0%} (≤ 15%)", share <= 0.15
        slow = self.measure("our_study", study, PYTHONPATH=str(Path(__file__).with_name("slow_disk")))
        ratio = (slow["seconds"] - slow["kept"]) / usual["seconds"]
        both = f"{usual['seconds']:.1f} → {slow['seconds']:.1f} s, with {slow['kept']:.0f} files kept"
        yield "the same at a second a file, less the kept files", both, "", f"{ratio:.2f}× (≤ 1.1×)", ratio <= 1.1

    def disk(self) -> Iterator[Row]:
        sizes = self.measure("our_weights", self.study(workloads.XLM_R, self.data))
        share, ours, whole = sizes["stage"] / sizes["whole"], sizes["stage"] / 1e6, sizes["whole"] / 1e6
        yield "XLM-R: a stage's weights", f"{ours:.0f} MB", f"{whole:.0f} MB", f"{share:.0%} (≤ 45%)", share <= 0.45
        adapted = self.measure("our_weights", self.study(workloads.XLM_R, self.data, lora_rank=8))["stage"]
        share = adapted / sizes["whole"]
        yield (
            "the same with lora_rank=8",
            f"{adapted / 1e6:.1f} MB",
            f"{whole:.0f} MB",
            f"{share:.1%} (< 2%)",
            share < 0.02,
        )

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
        return self.race("study", f"XLM-R: the paper's study at its sizes, {_EPOCHS} epochs a stage", study, 10)


def _pooled(rounds: Sequence[dict[str, float]]) -> tuple[dict[str, float], str]:
    """The mean time and the highest peak, and the time in words with each round's."""
    seconds = statistics.fmean(figures["seconds"] for figures in rounds)
    each = f" ({', '.join(format(figures['seconds'], '.1f') for figures in rounds)})" if len(rounds) > 1 else ""
    peak = max(figures["bytes"] for figures in rounds)
    return {**rounds[0], "seconds": seconds, "bytes": peak}, f"{seconds:.1f} s{each}"


def main() -> None:
    gpus = visible_gpus()
    usual = ["epoch", "frozen", "step", "disk", "growth", "writes", "windows", *(["paper"] if gpus else [])]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("work", nargs="*", default=usual, help=f"{', '.join(usual)}; bf16 on a CPU that has it")
    parser.add_argument("--data", default="demo", help="a corpus in the paper's six languages")
    parser.add_argument("--random-weights", action="store_true", help="build the models, and use no network")
    parser.add_argument("--rounds", type=int, default=2, help="how often an epoch and a step are timed")
    parser.add_argument("--peers", default="default,tuned", help="any of default, tuned and compiled")
    arguments = parser.parse_args()
    if unknown := set(arguments.work) - {*usual, "paper", "bf16"}:
        parser.error(f"unknown work: {', '.join(unknown)}")
    if "paper" in arguments.work and not gpus:
        print("No GPU is visible, so paper trains on the CPU, which takes hours.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(
            arguments.data, arguments.random_weights, arguments.rounds, arguments.peers.split(","), Path(scratch)
        )
        device = gpus[0].name if gpus else f"{usable_cores()} CPU cores"
        print(f"{device}: {benchmark.rate() / 1e9:,.0f} GFLOP/s in matrix products\n")
        print("| Work | framing-tui | Trainer | Ratio (target) |\n| --- | --- | --- | --- |")
        for work in arguments.work:
            for *cells, met in getattr(benchmark, work)():
                print(f"| {' | '.join(cells)}{'' if met else ' **missed**'} |", flush=True)


if __name__ == "__main__":
    main()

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
from typing import Any, NamedTuple

from benchmarks.training import workloads
from framing.data.sources import load_corpus
from framing.engine.planning.devices import usable_cores, visible_gpus
from framing.engine.study.definition import Study
from framing.engine.workers.local.pool import worker_environment

_EPOCHS = 2
_PAPER_ARMS = "shuffled,shuffled-then-target,ordered,single"


class Row(NamedTuple):
    """Holds one line of the printed table."""

    work: str
    ours: str
    peer: str
    ratio: str
    meets_target: bool = True


class Benchmark:
    """Has a method for each kind of work that the command line can name. Each yields its rows of the table."""

    def __init__(self, data: str, random_weights: bool, rounds: int, peers: list[str], scratch: Path) -> None:
        self.peers = peers
        self.data, self.random_weights, self.rounds, self.scratch = data, random_weights, rounds, scratch
        self._small = self.study("small", data)

    def rate(self) -> float:
        return self.measure("matrix_rate", self._small)["rate"]

    def study(self, model: str, data: str, arms: str = "shuffled", **settings: Any) -> Study:
        """Return a study with a fixed number of epochs, whose stages validate only their own languages."""
        if self.random_weights or model == "small":
            model = workloads.random_model(model, data, Path(tempfile.mkdtemp(dir=self.scratch)))
        fixed = {"model": model, "max_epochs": _EPOCHS, "patience": _EPOCHS, "watch": "current", **settings}
        orders = ["paper"] if arms == _PAPER_ARMS else []
        return Study.model_validate(
            {"data": data, "preset": "bertastic", "arms": arms, "orders": orders, "settings": fixed}
        )

    def measure(self, name: str, study: Study, **variables: str) -> dict[str, float]:
        """Call the function of this name in measure.py, in a new process with these environment variables."""
        command = [sys.executable, "-m", "benchmarks.training.measure", name, study.model_dump_json()]
        environment = worker_environment(usable_cores()) if name.startswith("our") else dict(os.environ)
        done = subprocess.run(command, env=environment | variables, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{name} failed with status {done.returncode}:\n{done.stderr[-3000:]}")
        return dict(json.loads(done.stdout.splitlines()[-1]))

    def race(
        self,
        work: str,
        title: str,
        study: Study,
        least_ratio: float,
        most_memory: float | None = None,
        least_share_of_rate: float = 0,
    ) -> Iterator[Row]:
        """Time our side and each peer. They take turns, so that a drift in the machine's speed falls on all of them."""
        our_rounds, rates = [], []
        peer_rounds: dict[str, list[dict[str, float]]] = {kind: [] for kind in self.peers}
        for _ in range(1 if work == "study" else self.rounds):
            our_rounds.append(self.measure(f"our_{work}", study))
            rates.append(self.rate())
            for kind, rounds in peer_rounds.items():
                rounds.append(self.measure(f"peer_{work}", study, PEER=kind))

        ours, ours_text = _pooled(our_rounds)
        rate = statistics.fmean(rates)
        share_of_rate = ours.get("operations", 0) / ours["seconds"] / rate
        if share_of_rate:
            ours_text += f", {share_of_rate:.0%} of {rate / 1e9:,.0f} GFLOP/s"
            if least_share_of_rate:
                ours_text += f" (≥ {least_share_of_rate:.0%})"
        for kind, rounds in peer_rounds.items():
            peer, peer_text = _pooled(rounds)
            ratio = peer["seconds"] / ours["seconds"]
            if "timed" in peer:
                peer_text += f", from {peer['timed_stages']:.0f} of {peer['stages']:.0f} stages ({peer['timed']:.0f} s)"
            if kind != "default":
                yield Row(f"{title}, against the {kind} peer", ours_text, peer_text, f"{ratio:.2f}×")
                continue
            meets_target = ratio >= least_ratio and share_of_rate >= least_share_of_rate
            yield Row(title, ours_text, peer_text, f"{ratio:.2f}× (≥ {least_ratio:g}×)", meets_target)
            if work != "study":
                yield _memory_row(ours["bytes"], peer["bytes"], most_memory)

    def epoch(self) -> Iterator[Row]:
        study = self.study(workloads.MINILM, self.data)
        return self.race("epoch", "MiniLM, all layers: an epoch", study, least_ratio=2)

    def frozen(self) -> Iterator[Row]:
        study = self.study(workloads.MINILM, self.data, _PAPER_ARMS, trainable_layers=2)
        title = f"MiniLM, top two layers: the paper's study, {_EPOCHS} epochs a stage"
        return self.race("study", title, study, least_ratio=6)

    def _long_study(self) -> Study:
        study = self.study(workloads.XLM_R, workloads.long_texts(self.data, self.scratch / "long.csv"))
        return study.overridden({"checkpoint_seconds": 3600})  # The peer saves no checkpoint in these steps either.

    def step(self) -> Iterator[Row]:
        return self.race(
            "step",
            "XLM-R, 16 × 512 tokens: a step",
            self._long_study(),
            least_ratio=1.7,
            most_memory=1 / 3,
            least_share_of_rate=0.4 if visible_gpus() else 0,
        )

    def bf16(self) -> Iterator[Row]:
        study = self._long_study()
        full = self.measure("our_step", study.overridden({"precision": "fp32"}))["seconds"]
        half = self.measure("our_step", study.overridden({"precision": "bf16"}))["seconds"]
        yield Row("that step, from fp32 to bf16", f"{full:.1f} → {half:.1f} s", "", f"{full / half:.2f}×")

    def windows(self) -> Iterator[Row]:
        """The texts have over 512 tokens, so four windows hold four times as many tokens as one."""
        data = workloads.long_texts(self.data, self.scratch / "long.csv")
        study = self.study(workloads.MINILM, data, max_length=128, checkpoint_seconds=3600)
        with_one, with_four = [], []
        for _ in range(self.rounds):
            with_one.append(self.measure("our_step", study.overridden({"long_texts": "head"})))
            with_four.append(self.measure("our_step", study.overridden({"long_texts": "windows"})))
        one, one_text = _pooled(with_one)
        four, four_text = _pooled(with_four)
        ratio = four["seconds"] / one["seconds"]
        title = "MiniLM, a step: from one window of 128 tokens to four"
        yield Row(title, f"{one_text} → {four_text}", "", f"{ratio:.2f}× (≤ 4×)", ratio <= 4)

    def writes(self) -> Iterator[Row]:
        languages = ",".join(load_corpus(self.data).training_languages[:5])
        data = workloads.first_documents(self.data, 20, self.scratch / "few.csv")
        study = self.study("small", data, "ordered", languages=languages, max_length=8)
        study = study.overridden({}, orders=["all"])
        usual = self.measure("our_study", study)
        share = usual["written"] / usual["stages"]
        counts = f"{usual['written']:.0f} of {usual['stages']:.0f}"
        yield Row("All orders of five languages: stages that write", counts, "", f"{share:.0%} (≤ 15%)", share <= 0.15)

        slow = self.measure("our_study", study, PYTHONPATH=str(Path(__file__).with_name("slow_disk")))
        ratio = (slow["seconds"] - slow["kept"]) / usual["seconds"]
        both = f"{usual['seconds']:.1f} → {slow['seconds']:.1f} s, with {slow['kept']:.0f} files kept"
        yield Row("the same at a second a file, less the kept files", both, "", f"{ratio:.2f}× (≤ 1.1×)", ratio <= 1.1)

    def disk(self) -> Iterator[Row]:
        sizes = self.measure("our_weights", self.study(workloads.XLM_R, self.data))
        whole = f"{sizes['whole'] / 1e6:.0f} MB"
        share = sizes["stage"] / sizes["whole"]
        ours = f"{sizes['stage'] / 1e6:.0f} MB"
        yield Row("XLM-R: a stage's weights", ours, whole, f"{share:.0%} (≤ 45%)", share <= 0.45)

        adapted = self.measure("our_weights", self.study(workloads.XLM_R, self.data, lora_rank=8))["stage"]
        share = adapted / sizes["whole"]
        yield Row("the same with lora_rank=8", f"{adapted / 1e6:.1f} MB", whole, f"{share:.1%} (< 2%)", share < 0.02)

    def growth(self) -> Iterator[Row]:
        corpora = [workloads.multiplied(self.data, times, self.scratch / f"{times}.csv") for times in (1, 10)]
        small, large = (self.measure("our_stage", self.study("small", corpus)) for corpus in corpora)
        for name, figure, unit, scale in (("time", "seconds", "s", 1), ("peak memory", "bytes", "GB", 1e9)):
            ratio = large[figure] / small[figure]
            both = f"{small[figure] / scale:.1f} → {large[figure] / scale:.1f} {unit}"
            yield Row(f"Ten times the corpus: {name}", both, "", f"{ratio:.1f}× (≤ 10×)", ratio <= 10)

    def paper(self) -> Iterator[Row]:
        study = self.study(workloads.XLM_R, workloads.paper_sized(self.scratch / "paper.csv"), _PAPER_ARMS)
        title = f"XLM-R: the paper's study at its sizes, {_EPOCHS} epochs a stage"
        return self.race("study", title, study, least_ratio=10)


def _memory_row(ours: float, peer: float, most_share: float | None) -> Row:
    share = ours / peer
    row = Row("its peak memory", f"{ours / 1e9:.1f} GB", f"{peer / 1e9:.1f} GB", f"{share:.0%}")
    if most_share is None:
        return row
    return row._replace(ratio=f"{share:.0%} (≤ {most_share:.0%})", meets_target=share <= most_share)


def _pooled(rounds: Sequence[dict[str, float]]) -> tuple[dict[str, float], str]:
    """Return the rounds' figures with their mean time and highest peak of memory, and their times as text."""
    times = [figures["seconds"] for figures in rounds]
    mean = statistics.fmean(times)
    text = f"{mean:.1f} s"
    if len(times) > 1:
        text += f" ({', '.join(f'{seconds:.1f}' for seconds in times)})"
    peak = max(figures["bytes"] for figures in rounds)
    return {**rounds[0], "seconds": mean, "bytes": peak}, text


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
    unknown = set(arguments.work) - {*usual, "paper", "bf16"}
    if unknown:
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
            for row in getattr(benchmark, work)():
                ratio = row.ratio if row.meets_target else f"{row.ratio} **missed**"
                print(f"| {row.work} | {row.ours} | {row.peer} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()

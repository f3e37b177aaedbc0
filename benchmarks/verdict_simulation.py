"""How often the verdict is wrong, on simulated studies whose truth is known.

    python -m benchmarks.verdict_simulation [--studies 2000]

Only the predictions are simulated. Contrasts, jackknife, intervals and Holm's correction are the product's own.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from framing.data.corpus import Document
from framing.engine.results.cohorts import Cohort, Configuration
from framing.engine.results.outcomes import DecidedOutcome
from framing.engine.results.statistics.contrasts import contrasts
from framing.engine.results.statistics.significance import ALPHA, Finding, corrected, judge
from framing.engine.scoring.decisions import Floats, Marks
from framing.engine.scoring.gold import EvalSet, EvalSplit
from framing.engine.study.orders import williams
from framing.engine.study.partition import Role

LABELS = 14
SKILL = 0.75
SEED_COUNTS = (3, 5, 10)


@dataclass(frozen=True)
class World:
    """Noises are standard deviations of the evidence for a label, whose mean is ±SKILL."""

    seed_noise: float
    """Makes a whole run better or worse."""
    document_noise: float
    """Makes an arm, or a place in the order, suit a document, the same way in every seed."""
    parallel: bool = False
    """Every language's test documents are translations of the same texts."""
    grouped: bool = True
    """Whether a parallel corpus declares its groups."""
    gain: float = 0.0
    """Added to the skill of an ordered run on its last language."""
    sizes: tuple[int, ...] = (83, 53, 45, 76, 49, 48)


NULL_WORLDS = {
    "seed noise": World(seed_noise=0.08, document_noise=0.0),
    "document noise": World(seed_noise=0.0, document_noise=0.5),
    "both": World(seed_noise=0.04, document_noise=0.3),
    "parallel test sets": World(seed_noise=0.02, document_noise=0.5, parallel=True, sizes=(59,) * 6),
}
UNDECLARED = replace(NULL_WORLDS["parallel test sets"], grouped=False)
PLANTED = replace(NULL_WORLDS["both"], gain=0.075)


class Simulated(DecidedOutcome):
    def __init__(self, eval_set: EvalSet, languages: tuple[str, ...], marks: Marks) -> None:
        super().__init__(eval_set, languages, ["test"])
        self._marks = marks

    def probabilities(self, role: Role) -> Floats:
        return self._marks.astype(float)

    def decisions(self, role: Role) -> Marks:
        return self._marks


class Sample:
    """A newly drawn test set."""

    def __init__(self, world: World, random: np.random.Generator) -> None:
        self._random = random
        self.languages = ("en", "fr", "de", "it", "pl", "ru")[: len(world.sizes)]
        grouped = world.parallel and world.grouped
        documents = [
            Document(language, str(number), "test", f"{language} {number}", (), str(number) if grouped else None)
            for language, size in zip(self.languages, world.sizes, strict=True)
            for number in range(size)
        ]
        self.language_of = np.repeat(np.arange(len(self.languages)), world.sizes)
        self._text_of = np.array([int(d.id) for d in documents]) if world.parallel else np.arange(len(documents))
        gold = self.by_text() > np.linspace(0, 1.3, LABELS)
        splits: dict[Role, EvalSplit] = {"test": EvalSplit(documents, gold)}
        self._eval_set = EvalSet("multi-label", tuple(map(str, range(LABELS))), np.ones(LABELS, dtype=bool), 0, splits)
        self._sign, self._difficulty = np.where(gold, 1, -1).astype(np.float32), 0.7 * self.by_text()

    def by_text(self) -> Floats:
        return self._random.standard_normal((self._text_of.max() + 1, LABELS), dtype=np.float32)[self._text_of]

    def outcome(self, gain: Floats, noise: Floats) -> Simulated:
        """`gain` is by language, and `noise` by document and label."""
        skill = (SKILL + gain)[self.language_of, None].astype(np.float32)
        return Simulated(self._eval_set, self.languages, self._sign * skill + self._difficulty + noise > 0)


def simulate(world: World, seeds: int, random: np.random.Generator) -> Cohort:
    """Williams orders and their three baselines."""
    sample = Sample(world, random)
    languages, language_of, by_text = sample.languages, sample.language_of, sample.by_text

    def configuration(arm: str, order: tuple[str, ...], suits: Floats, gain: Floats | float = 0.0) -> Configuration:
        made = Configuration(arm, arm, order)
        for seed in range(seeds):
            luck = world.seed_noise * (random.normal() + 0.5 * random.normal(size=len(languages)))
            made.outcomes[seed] = sample.outcome(gain + luck, world.document_noise * suits + 0.4 * by_text())
        return made

    cohort = Cohort("simulated", "", languages)
    cohort.configurations["shuffled", ()] = configuration("shuffled", (), by_text())
    # One model stands for every target and one for all shards, so that no averaging hides their noise.
    target, shards = (configuration(arm, (), by_text()) for arm in ("shuffled-then-target", "shuffled-shards"))
    of_arm, of_place = by_text(), np.stack([by_text() for _ in languages])
    for order in williams(languages):
        places = np.array([order.index(language) for language in languages])
        suits = (of_arm + of_place[places[language_of], np.arange(len(language_of))]) / 2**0.5
        gain = world.gain * (places == len(languages) - 1)
        cohort.configurations["ordered", order] = configuration("ordered", order, suits, gain)
        cohort.configurations["shuffled-then-target", order[-1:]] = target
        cohort.configurations["shuffled-shards", order] = shards
    return cohort


def verdicts(world: World, seed_counts: Sequence[int], studies: int, seed: int = 0) -> dict[int, list[list[Finding]]]:
    """Each study's findings, by the number of its seeds that are used."""
    random = np.random.default_rng(seed)
    found = defaultdict(list)
    for _ in range(studies):
        cohort = simulate(world, max(seed_counts), random)
        for count in sorted(seed_counts, reverse=True):
            for made in cohort.configurations.values():
                made.outcomes = {number: made.outcomes[number] for number in range(count)}
            findings = corrected(judge(contrasts(cohort, cohort.of_arm("ordered")), "micro_f1"))
            # Without its weights a finding no longer keeps the study's predictions in memory.
            found[count].append([replace(f, contrast=replace(f.contrast, weights={})) for f in findings])
    return found


def false_positives(studies: list[list[Finding]]) -> tuple[list[float], float]:
    """The share of uncorrected p at or under 0.05 for each contrast, and that of studies with any wrong verdict."""
    each = np.mean([[f.p is not None and f.p <= ALPHA for f in findings] for findings in studies], axis=0)
    return each.tolist(), float(np.mean([any(f.verdict != "inconclusive" for f in findings) for findings in studies]))


def of_contrast(studies: list[list[Finding]], key: str) -> list[Finding]:
    return [finding for findings in studies for finding in findings if finding.contrast.key == key]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=2000, help="null studies a world; the others get a quarter")
    studies = parser.parse_args().studies
    header = f"| | {' | '.join(f'{count} seeds' for count in SEED_COUNTS)} |\n|{' --- |' * (1 + len(SEED_COUNTS))}"
    print(f"False positives: the worst contrast, uncorrected / any verdict in a study\n\n{header}")
    for number, (name, world) in enumerate({**NULL_WORLDS, "parallel, groups not declared": UNDECLARED}.items()):
        found = verdicts(world, SEED_COUNTS, studies if world.grouped else studies // 4, seed=number)
        rates = [false_positives(found[count]) for count in SEED_COUNTS]
        print(f"| {name} | {' | '.join(f'{max(each):.1%} / {whole:.1%}' for each, whole in rates)} |", flush=True)
    print(f"\nA planted gain on the last language, found in last − shuffled: uncorrected / as the verdict\n\n{header}")
    for gain in (PLANTED.gain, 2 * PLANTED.gain):
        found = verdicts(replace(PLANTED, gain=gain), SEED_COUNTS, studies // 4)
        last = [of_contrast(found[count], "last-shuffled") for count in SEED_COUNTS]
        cells = (
            f"{np.mean([f.low is not None and f.low > 0 for f in findings]):.0%} / "
            f"{np.mean([f.verdict == 'better' for f in findings]):.0%}"
            for findings in last
        )
        print(f"| {100 * np.mean([f.estimate for f in last[-1]]):+.1f} points | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""Measures how often the verdict is wrong, and how often it finds a real effect, on studies whose truth is known.

    python -m benchmarks.verdict_simulation [--studies 1000] [--processes 2]

Only the predictions are simulated. The search for translations, the contrasts, the jackknife, the treatment of
collapsed runs, the levels of looks and the rule for stopping are the product's own. Sweeps go through a real database.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from framing.data.corpus import Document
from framing.data.hashing import derive_seed
from framing.engine.results.decision import why_settled
from framing.engine.results.outcomes import DecidedOutcome
from framing.engine.results.queries import Cohort, Configuration
from framing.engine.results.statistics.between_orders import OrderScores, orders_differ, spread
from framing.engine.results.statistics.contrasts import contrasts
from framing.engine.results.statistics.power import Noise, plausible_range
from framing.engine.results.statistics.significance import FIRST_LOOK, Finding, corrected, judge
from framing.engine.results.tables.findings import level_of_look
from framing.engine.scoring.decisions import Floats, Marks
from framing.engine.scoring.gold import EvalSet, EvalSplit
from framing.engine.services.tables import build_table
from framing.engine.store.database import Database
from framing.engine.study.orders import williams
from framing.engine.study.partition import Role
from tests.support import planted

LABELS = 14
SKILL = 0.75
SEEDS, MOST_SEEDS = 5, 20
Random = np.random.Generator
Trial = Callable[[Random], Sequence[bool]]
"""Simulates one study, and says whether each of some procedures found an effect in it."""


@dataclass(frozen=True)
class World:
    """Noises are standard deviations of the evidence for a label, whose mean is ±SKILL."""

    seed_noise: float
    """Makes a whole run better or worse."""
    document_noise: float
    """Makes an arm, or a place in the order, suit a document, the same way in every seed."""
    parallel: str = ""
    """Every language tests on translations of the same texts, under the `same ids` or `unmatched`. No group says so."""
    gain: float = 0.0
    """Added to the skill of an ordered run on every language."""
    gain_of_one_order: float = 0.0
    collapses: float = 0.0
    """The chance that an ordered run collapses."""
    sizes: tuple[int, ...] = (83, 53, 45, 76, 49, 48)


SEED_NOISE = World(seed_noise=0.08, document_noise=0.0)
DOCUMENT_NOISE = World(seed_noise=0.0, document_noise=0.5)
BOTH = World(seed_noise=0.04, document_noise=0.3)
PARALLEL = World(seed_noise=0.02, document_noise=0.5, parallel="same ids", sizes=(59,) * 6)
UNMATCHED = replace(PARALLEL, parallel="unmatched")
COLLAPSING = replace(BOTH, collapses=0.15)
GAIN = 0.12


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
        self.language_of = np.repeat(np.arange(len(self.languages)), world.sizes)
        self._text_of = np.arange(len(self.language_of))
        if world.parallel:
            arrange = random.permutation if world.parallel == "unmatched" else np.arange
            self._text_of = np.concatenate([arrange(size) for size in world.sizes])
        gold = self.by_text() > np.linspace(0, 1.3, LABELS)
        lengths = random.integers(20, 200, len(gold))[self._text_of] * random.uniform(0.85, 1.15, len(gold))
        names = [(name, str(n)) for name, size in zip(self.languages, world.sizes, strict=True) for n in range(size)]
        documents = [
            Document(*name, "test", " ".join(name).ljust(int(length), "x"), tuple(map(str, np.flatnonzero(labels))))
            for name, length, labels in zip(names, lengths, gold, strict=True)
        ]
        splits: dict[Role, EvalSplit] = {"test": EvalSplit(documents, gold, may_be_parallel=True)}
        self._eval_set = EvalSet("multi-label", tuple(map(str, range(LABELS))), np.ones(LABELS, dtype=bool), 0, splits)
        self._sign, self._difficulty = np.where(gold, 1, -1).astype(np.float32), 0.7 * self.by_text()

    def by_text(self) -> Floats:
        return self._random.standard_normal((self._text_of.max() + 1, LABELS), dtype=np.float32)[self._text_of]

    def outcome(self, gain: Floats, noise: Floats) -> Simulated:
        """`gain` is by language, and `noise` by document and label."""
        skill = (SKILL + gain)[self.language_of, None].astype(np.float32)
        return Simulated(self._eval_set, self.languages, self._sign * skill + self._difficulty + noise > 0)


def simulate(world: World, seeds: int, random: Random, *, one_order: bool = False) -> Cohort:
    """Simulate the Williams orders and their three baselines, or one order and shuffled."""
    sample = Sample(world, random)
    languages, language_of, by_text = sample.languages, sample.language_of, sample.by_text

    def configuration(arm: str, order: tuple[str, ...], suits: Floats, gain: float = 0.0) -> Configuration:
        made = Configuration(arm, arm, order)
        for seed in range(seeds):
            luck = world.seed_noise * (random.normal() + 0.5 * random.normal(size=len(languages)))
            noise = world.document_noise * suits + 0.4 * by_text()
            if arm == "ordered" and random.random() < world.collapses:
                noise = np.full_like(noise, -np.inf)
            made.outcomes[seed] = sample.outcome(gain + luck, noise)
        return made

    cohort = Cohort("simulated", "", languages)
    cohort.configurations["shuffled", ()] = configuration("shuffled", (), by_text())
    of_arm, of_place = by_text(), np.stack([by_text() for _ in languages])
    orders = williams(languages)[: 1 if one_order else None]
    for order in orders:
        places = np.array([order.index(language) for language in languages])
        suits = (of_arm + of_place[places[language_of], np.arange(len(language_of))]) / 2**0.5
        gain = world.gain + (world.gain_of_one_order if order == orders[0] else 0)
        cohort.configurations["ordered", order] = configuration("ordered", order, suits, gain)
    if not one_order:  # one model stands for every target and one for all shards, so no averaging hides their noise
        target, shards = (configuration(arm, (), by_text()) for arm in ("shuffled-then-target", "shuffled-shards"))
        cohort.configurations |= {("shuffled-then-target", order[-1:]): target for order in orders}
        cohort.configurations |= {("shuffled-shards", order): shards for order in orders}
    return cohort


def look(cohort: Cohort, seeds: range) -> list[Finding]:
    """Return the verdict on these seeds, in a comparison that was first launched with SEEDS."""
    seen = {key: replace(c, outcomes={s: c.outcomes[s] for s in seeds}) for key, c in cohort.configurations.items()}
    part = replace(cohort, configurations=seen)
    return corrected(judge(contrasts(part, part.of_arm("ordered")), "micro_f1"), level_of_look(seeds, [range(SEEDS)]))


def found(findings: Sequence[Finding], world: World) -> bool:
    """Without a gain, any conclusive contrast counts. With one, only the right verdict on the first does."""
    return findings[0].verdict == "better" if world.gain else any(finding.conclusive for finding in findings)


def first_look(world: World, random: Random) -> list[bool]:
    return [found(look(simulate(world, SEEDS, random), range(SEEDS)), world)]


def between_orders(world: World, random: Random) -> list[bool]:
    """The verdict's row on whether the orders differ, and whether the ranking calls any spread real."""
    orders = simulate(replace(world, gain_of_one_order=world.gain), SEEDS, random).of_arm("ordered")
    scores = OrderScores.of(orders, range(SEEDS), "micro_f1", "test")
    return [orders_differ(scores) < FIRST_LOOK, spread(scores, FIRST_LOOK).real_sd > 0]


def further_looks(world: World, random: Random) -> list[bool]:
    """A look at every number of seeds; four launches on seeds of their own; and training until it is decided."""
    cohort = simulate(world, MOST_SEEDS, random, one_order=True)
    looks = {count: look(cohort, range(count)) for count in range(3, MOST_SEEDS + 1)}
    launches = [look(cohort, range(first, first + SEEDS)) for first in range(0, MOST_SEEDS, SEEDS)]
    settled = (own for count, own in looks.items() if count >= SEEDS and why_settled(own[0], len(own), margin=0))
    return [
        any(found(findings, world) for findings in looks.values()),
        any(found(findings, world) for findings in launches),
        found(next(settled, looks[MOST_SEEDS]), world),
    ]


def sweep(world: World, random: Random) -> list[bool]:
    """Sweep four values that change nothing for the ordered arm. A run's luck shows in validation and test alike."""
    study = int(random.integers(1 << 60))
    corpus = planted.invented_corpus(("en", "fr"), (), train=40, test=150, seed=study)

    def probabilities(block: planted.Block) -> Floats:
        luck = np.random.default_rng(derive_seed(study, block.path[-1].key)).normal(scale=world.seed_noise)
        own = block._replace(random=np.random.default_rng(derive_seed(study, block.path[-1].key, *block[2:4])))
        return planted.noisy(own, 2 * (SKILL + luck + (world.gain if len(block.path) > 1 else 0)))

    settings = {"score_training": False, "stratify": False}
    plan = planted.make_plan(corpus, seeds=SEEDS, settings=settings, sweep={"parent_average": [0.1, 0.2, 0.3, 0.4]})
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder, "runs.db"))) as db:
        db.execute("PRAGMA synchronous = OFF")
        planted.plant(db, plan, probabilities=probabilities, epochs=0)
        planted.plant_what_follows(db, 1, probabilities=probabilities, epochs=0)
        [verdict] = [row["verdict"] for row in build_table(db, "sweep").rows if "verdict" in row]
    return [verdict == "better" if world.gain else verdict in ("better", "worse")]


def range_coverage(world: World, effect: float, studies: int) -> float:
    """Return how often the range of `table power` holds the seeds that the noise of all these studies really needs."""
    random = np.random.default_rng(0)
    findings = [look(simulate(world, SEEDS, random, one_order=True), range(SEEDS))[0] for _ in range(studies)]
    variances = ("seed_variance", "document_variance", "single_seed_variance")
    typical = replace(findings[0], **{name: np.mean([getattr(f, name) for f in findings]) for name in variances})
    truth = Noise.of(typical, contrasts=2).seeds(effect) or np.inf
    ranges = (plausible_range(finding, effect, contrasts=2) for finding in findings)
    return float(np.mean([(low or np.inf) <= truth <= (high or np.inf) for low, high in ranges]))


def rates(trial: Trial, studies: int, seed: int = 0) -> list[float]:
    random = np.random.default_rng(seed)
    return np.mean([trial(random) for _ in range(studies)], axis=0).tolist()


LOOKS = "a look at every number of seeds from 3 to 20", "four launches, each with five other seeds", "`--seeds 5..20`"
CASES = [
    (first_look, SEED_NOISE, ["noise of seeds: a whole run is lucky"]),
    (first_look, DOCUMENT_NOISE, ["noise of documents: an arm suits some, in every seed"]),
    (first_look, BOTH, ["both noises"]),
    (first_look, PARALLEL, ["parallel test sets with no group, matched by id"]),
    (first_look, UNMATCHED, ["parallel test sets that cannot be matched"]),
    (first_look, COLLAPSING, ["15% of the ordered runs collapse"]),
    (
        between_orders,
        DOCUMENT_NOISE,
        ["the orders differ, under noise of documents", "the ranking calls a spread real"],
    ),
    (between_orders, SEED_NOISE, ["the orders differ, under noise of seeds", "the ranking calls a spread real"]),
    (further_looks, SEED_NOISE, LOOKS),
    (sweep, SEED_NOISE, ["a sweep of four values"]),
]


def measure(studies: int, number: int) -> str:
    trial, world, titles = CASES[number]
    wrong = rates(partial(trial, world), studies, seed=number)
    right = rates(partial(trial, replace(world, gain=GAIN)), studies // 4, seed=number)
    return "\n".join(f"| {title} | {w:.1%} | {r:.0%} |" for title, w, r in zip(titles, wrong, right, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--studies", type=int, default=1000, help="studies without an effect; a quarter as many have one"
    )
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    random, planted_world = np.random.default_rng(0), replace(BOTH, gain=GAIN)
    size = np.mean([look(simulate(planted_world, SEEDS, random), range(SEEDS))[0].estimate for _ in range(100)])
    print(f"| Case | False verdicts | A gain of {100 * size:.1f} points is found |\n| --- | --- | --- |", flush=True)
    with ProcessPoolExecutor(arguments.processes) as pool:
        for rows in pool.map(partial(measure, arguments.studies), range(len(CASES))):
            print(rows, flush=True)
    for name, world, effect in (("seeds", SEED_NOISE, 0.03), ("both", BOTH, 0.04)):
        coverage = range_coverage(world, effect, arguments.studies // 2)
        print(f"The range of seeds for {100 * effect:g} points holds the truth in {coverage:.0%} (noise: {name}).")


if __name__ == "__main__":
    main()

"""From a study's systems to its runs and their stages."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from framing.data.corpus import Corpus, in_usual_order
from framing.data.errors import InputError
from framing.engine.study.arms import ARMS, BY_ORDER, DEFAULT_ARMS, FUSION, study_languages
from framing.engine.study.definition import Fusion, Study, System, combinations
from framing.engine.study.orders import MAX_STAGES, check_count, check_trainable, expand_orders, too_large
from framing.engine.study.partition import choose_validation
from framing.engine.study.resolve import suited_to_corpus
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.search import check_candidates, round_sizes
from framing.engine.study.settings import Settings, assignment_line
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Route, Step
from framing.engine.study.tree import PlannedRun, Stage, grow, make_setup


@dataclass(frozen=True)
class Ingredients:
    """What had to be read for some settings."""

    settings: Settings
    corpus: Corpus
    supplement: Supplement
    revision: str


@dataclass
class Plan:
    study: Study
    runs: list[PlannedRun] = field(default_factory=list)
    corpora: dict[str, Corpus] = field(default_factory=dict)
    supplements: dict[str, Supplement] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    later: list[PlannedRun] = field(default_factory=list)
    """Stand-ins for a search's later rounds and a sweep's confirming runs, for the forecast alone."""

    @property
    def stages(self) -> dict[str, Stage]:
        return {stage.key: stage for run in self.runs for stage in run.path}


class RunDesign(NamedTuple):
    """A run, whatever its seed."""

    name: str
    system: str
    arm: str
    route: Route


@dataclass
class _Branch:
    """The runs of one system, at one combination of a sweep, that share their ingredients."""

    rows: Rows
    revision: str
    designs: list[RunDesign]
    searches: bool


def build_plan(
    study: Study,
    systems: list[System],
    read_corpus: Callable[[Settings], Corpus],
    gather: Callable[[Settings], Ingredients],
) -> Plan:
    """`read_corpus` and `gather` do the reading, so that this stays pure."""
    plan = Plan(study)
    routed = []
    for values, system in itertools.product(combinations(study.sweep), systems):
        with system.named_in_errors():
            groups = _routes(system.model_copy(update={"settings": system.settings | values}), read_corpus, study.seeds)
        routed += [(assignment_line(values), system, *group) for group in groups]
    variants: dict[str, list[_Branch]] = {}
    for variant, system, settings, routes in routed:
        with system.named_in_errors():
            read = gather(settings)
        plan.corpora[read.corpus.key], plan.supplements[read.supplement.key] = read.corpus, read.supplement
        designs = [
            RunDesign(
                f"{_name(system, arm, route, len(routes), read.corpus)} {variant}".strip(), system.name, arm, route
            )
            for arm, route in routes
        ]
        rows = Rows(read.corpus, read.supplement, read.settings)
        variants.setdefault(variant, []).append(_Branch(rows, read.revision, designs, system.searches))
    stage_keys: set[str] = set()
    for seed in study.seed_range:
        for variant, branches in variants.items():
            first = len(plan.runs)
            for branch in (branch for branch in branches if seed == study.first_seed or not branch.searches):
                repeats = study.seeds if seed == study.first_seed and not branch.searches else 1
                for run in grow_runs(branch.designs, branch.rows, branch.revision, seed):
                    plan.runs.append(run)
                    stage_keys.update(stage.key for stage in run.path)
                    if len(stage_keys) * repeats > MAX_STAGES:
                        raise too_large("This study")
            plan.runs += [_fusion(fusion, variant, plan.runs, first) for fusion in study.fusions]
    plan.later = [run for branch in variants.get("", ()) if branch.searches for run in _later_rounds(branch, study)]
    if study.sweep:  # the first values stand in for those that will be chosen
        for seed, branch in itertools.product(study.confirming_seeds, next(iter(variants.values()))):
            plan.later += grow_runs(branch.designs, branch.rows, branch.revision, seed)
    return plan


def _later_rounds(branch: _Branch, study: Study) -> Iterator[PlannedRun]:
    """With candidates drawn at random, which share about as many stages as the best will."""
    shuffled, candidates = ([design for design in branch.designs if design.arm == arm] for arm in DEFAULT_ARMS)
    if 2 * study.seeds * len(candidates[0].route.steps) > MAX_STAGES:
        raise too_large("This search")
    random.Random(0).shuffle(candidates)
    sizes = [*round_sizes(len(candidates), study.seeds)[1:], *[1] * study.seeds]
    for seed, size in enumerate(sizes, study.first_seed + 1):
        yield from grow_runs(shuffled + candidates[:size], branch.rows, branch.revision, seed)


def _routes(
    system: System, read_corpus: Callable[[Settings], Corpus], seeds: int
) -> list[tuple[Settings, list[tuple[str, Route]]]]:
    settings = system.resolved_settings()
    corpus = read_corpus(settings)
    settings, trainable = suited_to_corpus(settings, corpus), corpus.training_languages
    check_trainable(settings.languages, trainable)
    if set(system.arms) & set(BY_ORDER):
        check_count(system.orders, len(settings.languages or trainable), 1 if system.searches else seeds)
    orders = expand_orders(system.orders, settings.languages or trainable, trainable, corpus.sizes("train"))
    if system.searches:
        check_candidates(orders)
    if "ordered" in system.arms:
        prefixes = {order[:length] for order in orders for length in range(1, len(order) + 1)}
        if len(prefixes) * (1 if system.searches else seeds) > MAX_STAGES:
            raise too_large("This study")
    check_trainable(settings.mlm_languages, trainable)
    languages = in_usual_order(settings.mlm_languages) or study_languages(orders)
    groups: dict[object, tuple[Settings, list[tuple[str, Route]]]] = {}
    for name in system.arms:
        arm = ARMS[name]
        _, routes = groups.setdefault(arm.adjust, (arm.adjust(settings) if arm.adjust else settings, []))
        for route in arm.routes(orders, settings):
            check_trainable(route.languages, trainable)
            # Arms with the same model share one such stage. An English model reads only what its arm does.
            opening = [Step("mlm", route.languages if arm.adjust else languages)] if settings.mlm_epochs else []
            routes.append((name, route._replace(steps=(*opening, *route.steps))))
    return list(groups.values())


def grow_runs(designs: Sequence[RunDesign], rows: Rows, revision: str, seed: int) -> Iterator[PlannedRun]:
    settings, corpus = rows.settings, rows.corpus
    stage_data = StageData(rows, choose_validation(corpus, settings, seed), seed)
    setup = make_setup(stage_data, revision)
    for language in {name for *_, route in designs for name in (*route.languages, *route.steps[0].languages)}:
        if (language, "train") not in stage_data.parts or (language, "validation") not in stage_data.parts:
            raise InputError(
                f"{language} has too few training documents to split for validation. "
                "Leave it out of the order, or add documents."
            )
    grown: dict[tuple[str | None, Step], Stage] = {}
    for name, system, arm, route in designs:
        path: list[Stage] = []
        for step in route.steps:
            parent = path[-1] if path else None
            if (place := (parent.key if parent else None, step)) not in grown:
                grown[place] = grow(path, step, setup, stage_data)
            path.append(grown[place])
        yield PlannedRun(name, system, arm, route.order, route.languages, setup, tuple(path))


def _name(system: System, arm: str, route: Route, routes: int, corpus: Corpus) -> str:
    if system.name and routes == 1:
        return system.name
    words = [system.name, arm, ",".join(route.order)]
    if set(route.order) != set(route.languages) and route.languages != corpus.training_languages:
        words.append(f"({'+'.join(route.languages)})")
    return " ".join(word for word in words if word)


def _fusion(fusion: Fusion, variant: str, runs: list[PlannedRun], first: int) -> PlannedRun:
    members = [place for place in range(first, len(runs)) if runs[place].system in fusion.systems]
    if len(members) != len(set(fusion.systems)):
        raise InputError(
            f"The fusion {fusion.name!r} needs one run a seed from each of its systems. "
            'Give each a single arm and order, such as arms = ["shuffled"].'
        )
    languages = study_languages([runs[place].languages for place in members])
    return PlannedRun(
        f"{fusion.name} {variant}".strip(), "", FUSION, (), languages, runs[members[0]].setup, (), tuple(members)
    )

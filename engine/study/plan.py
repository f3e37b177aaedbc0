"""Turns a study's systems into its runs and their stages. It reads no file: its caller hands it what was read."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from framing.data.corpus import Corpus, in_usual_order
from framing.data.errors import InputError
from framing.data.notes import UseFlag
from framing.data.order_text import values_in
from framing.data.wording import counted, quote
from framing.engine.study.arms import ARMS, BY_ORDER, FUSION, study_languages
from framing.engine.study.definition import Fusion, Study, System, combinations
from framing.engine.study.orders import (
    MAX_STAGES,
    ONLY_FOR_LANGUAGES,
    Order,
    as_order,
    check_count,
    check_trainable,
    expand_orders,
    is_generated,
    is_measured,
    is_search,
    order_name,
    too_large,
)
from framing.engine.study.partition import choose_validation
from framing.engine.study.resolve import resolve_settings
from framing.engine.study.rows import Rows, Supplement
from framing.engine.study.search import check_candidates, round_sizes
from framing.engine.study.settings import Settings, assignment_line
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import PILOT_SEED, Route, Step
from framing.engine.study.tree import PlannedRun, Stage, grow, make_setup

_PILOT_ARMS = ("untrained", "single")
_ORDERS_SHOWN = 6


@dataclass(frozen=True)
class Ingredients:
    """Holds what had to be read for some settings."""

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
    """Stand-ins for the runs that the engine will add after a search's round, a sweep or a pilot, for the forecast."""
    announcements: list[str] = field(default_factory=list)
    """Sentences that say what each named order resolves to, or what its pilot trains."""

    @property
    def stages(self) -> dict[str, Stage]:
        return {stage.key: stage for run in self.runs for stage in run.path}


class RunDesign(NamedTuple):
    """Describes a run, whatever its seed."""

    name: str
    system: str
    arm: str
    route: Route


@dataclass
class _Branch:
    """Holds the runs of one system, at one combination of a sweep, that share their model and rows."""

    system: System
    rows: Rows
    revision: str
    designs: list[RunDesign]

    def grow(self, seed: int, designs: Sequence[RunDesign] | None = None) -> Iterator[PlannedRun]:
        return grow_runs(self.designs if designs is None else designs, self.rows, self.revision, seed)


def build_plan(
    study: Study,
    systems: list[System],
    read_corpus: Callable[[Settings], Corpus],
    gather: Callable[[Settings], Ingredients],
) -> Plan:
    plan = Plan(study)
    variants = _branches_by_variant(plan, systems, read_corpus, gather)
    branches = [branch for own in variants.values() for branch in own]
    for branch in branches:
        if branch.system.measures:
            plan.runs += branch.grow(PILOT_SEED, _pilot_designs(branch))
    _add_launched_runs(plan, variants)
    for branch in branches:
        if branch.system.searches:
            plan.later += _later_rounds(branch, study)
        elif branch.system.measures:
            plan.later += [run for seed in study.seed_range for run in branch.grow(seed)]
    if study.sweep:  # the first values stand in for those that will be chosen
        for seed, branch in itertools.product(study.confirming_seeds, next(iter(variants.values()))):
            plan.later += branch.grow(seed)
    return plan


def _branches_by_variant(
    plan: Plan,
    systems: list[System],
    read_corpus: Callable[[Settings], Corpus],
    gather: Callable[[Settings], Ingredients],
) -> dict[str, list[_Branch]]:
    """Return the branches of each variant, by the variant's name.

    A variant is one combination of a sweep's values. Without a sweep there is one, with an empty name.
    """
    designed = []
    for values, system in itertools.product(combinations(plan.study.sweep), systems):
        with system.named_in_errors():
            settings = system.model_copy(update={"settings": system.settings | values}).resolved_settings()
            corpus = read_corpus(settings)
            settings = resolve_settings(settings, corpus)
            groups = design_runs(system, settings, corpus, plan.study.seeds)
        designed += [(assignment_line(values), system, *group) for group in groups]
        plan.announcements += _announcements(system, settings, corpus)
    plan.announcements = list(dict.fromkeys(plan.announcements))
    variants: dict[str, list[_Branch]] = {}
    for variant, system, settings, designs in designed:  # models are looked up only once all orders are found sound
        with system.named_in_errors():
            read = gather(settings)
        plan.corpora[read.corpus.key] = read.corpus
        plan.supplements[read.supplement.key] = read.supplement
        named = [design._replace(name=f"{design.name} {variant}".strip()) for design in designs]
        rows = Rows(read.corpus, read.supplement, read.settings)
        variants.setdefault(variant, []).append(_Branch(system, rows, read.revision, named))
    return variants


def _add_launched_runs(plan: Plan, variants: Mapping[str, list[_Branch]]) -> None:
    """Add the runs that are queued at launch. A search starts with one seed, and measured orders with their pilot."""
    study = plan.study
    stage_keys: set[str] = set()
    for seed in study.seed_range:
        is_first_seed = seed == study.first_seed
        for variant, branches in variants.items():
            first_run = len(plan.runs)
            for branch in branches:
                if branch.system.measures or (branch.system.searches and not is_first_seed):
                    continue
                # The first seed shows how large the study will be, so one that is too large is refused quickly.
                repeats = study.seeds if is_first_seed and not branch.system.searches else 1
                for run in branch.grow(seed):
                    plan.runs.append(run)
                    stage_keys.update(stage.key for stage in run.path)
                    if len(stage_keys) * repeats > MAX_STAGES:
                        raise too_large("This study")
            plan.runs += [_fusion(fusion, variant, plan.runs, first_run) for fusion in study.fusions]


def _later_rounds(branch: _Branch, study: Study) -> Iterator[PlannedRun]:
    """Stand in for a search's later rounds with random candidates, which share about as many stages as the best."""
    shuffled = [design for design in branch.designs if design.arm == "shuffled"]
    candidates = [design for design in branch.designs if design.arm == "ordered"]
    if 2 * study.seeds * len(candidates[0].route.steps) > MAX_STAGES:
        raise too_large("This search")
    random.Random(0).shuffle(candidates)
    sizes = round_sizes(len(candidates), study.seeds)[1:] + [1] * study.seeds
    for seed, size in enumerate(sizes, study.first_seed + 1):
        yield from branch.grow(seed, shuffled + candidates[:size])


def _pilot_designs(branch: _Branch) -> list[RunDesign]:
    """Return the runs of the pilot, which measures the languages for orders such as easiest-first.

    The pilot has the untrained model, and one model for each language, on top of any stage that all runs share.
    """
    settings, system = branch.rows.settings, branch.system
    order = as_order(settings.languages or branch.rows.corpus.training_languages)
    opening = [step for step in branch.designs[0].route.steps if step.kind == "mlm"]
    designs = []
    for arm in _PILOT_ARMS:
        for route in ARMS[arm].routes([order], settings):
            name = " ".join(filter(None, [system.name, "pilot", *(route.order or [arm])]))
            designs.append(RunDesign(name, system.name, arm, route._replace(steps=(*opening, *route.steps))))
    return designs


def _announcements(system: System, settings: Settings, corpus: Corpus) -> list[str]:
    languages = settings.languages or corpus.training_languages
    sentences = []
    for text in system.orders:
        if is_generated(text) and not is_measured(text) and not is_search(text):
            orders = expand_orders([text], languages, corpus.training_languages, corpus.sizes("train"))
            shown = "; ".join(",".join(order) for order in orders[:_ORDERS_SHOWN])
            if len(orders) == 1:
                sentences.append(f"The order {order_name(text)} is {shown}.")
            else:
                rest = "; …" if len(orders) > _ORDERS_SHOWN else "."
                sentences.append(f"The {len(orders):,} orders of {order_name(text)} are {shown}{rest}")
    if system.measures:
        names = " and ".join(order_name(text) for text in system.orders if is_measured(text))
        sentences.append(
            f"A pilot finds {names}. It trains {counted(len(languages), 'stage')}, one on each {corpus.unit} "
            "alone, with a seed of its own. The figures above include it, and estimate the stages that follow."
        )
    return sentences


def design_runs(
    system: System, settings: Settings, corpus: Corpus, seeds: int, measured: Mapping[str, Order] | None = None
) -> list[tuple[Settings, list[RunDesign]]]:
    """Return a system's runs, grouped by their settings. Only the arms that use the English model have their own."""
    orders = _checked_orders(system, settings, corpus, seeds, measured)
    check_trainable(settings.mlm_languages, corpus.training_languages)
    mlm_languages = in_usual_order(settings.mlm_languages) or study_languages(orders)
    groups: dict[object, tuple[Settings, list[tuple[str, Route]]]] = {}
    for name in system.arms:
        arm = ARMS[name]
        if arm.adjust and corpus.order_column:
            raise InputError(f"The arm {name} is for a study of languages, and this one orders {quote(corpus.unit)}.")
        _, routes = groups.setdefault(arm.adjust, (arm.adjust(settings) if arm.adjust else settings, []))
        for route in arm.routes(orders, settings):
            check_trainable(route.languages, corpus.training_languages)
            if settings.mlm_epochs:
                # Arms with the same model share this stage. For the English model it has only the arm's own languages.
                opening = Step("mlm", route.languages if arm.adjust else mlm_languages)
                route = route._replace(steps=(opening, *route.steps))
            routes.append((name, route))
    designed = []
    for own_settings, routes in groups.values():
        designs = []
        for name, route in routes:
            is_alone = system.name and len(routes) == 1
            title = system.name if is_alone else _run_name(system, name, route, corpus, measured or {})
            designs.append(RunDesign(title, system.name, name, route))
        designed.append((own_settings, designs))
    return designed


def _checked_orders(
    system: System, settings: Settings, corpus: Corpus, seeds: int, measured: Mapping[str, Order] | None
) -> list[Order]:
    trainable = corpus.training_languages
    check_trainable(settings.languages, trainable)
    languages = settings.languages or trainable
    for text in system.orders:
        if corpus.order_column and order_name(text) in ONLY_FOR_LANGUAGES:
            raise InputError(
                f"The order {order_name(text)} is for languages, and this study orders {quote(corpus.unit)}.",
                UseFlag("order", "williams", purpose="For a balanced set of orders"),
            )
        if is_measured(text) and len(languages) < 2:
            raise InputError(f"The order {order_name(text)} needs more than one {corpus.unit} to arrange.")
    seeds_at_launch = 1 if system.searches else seeds
    if set(system.arms) & set(BY_ORDER):
        check_count(system.orders, len(languages), seeds_at_launch)
    orders = expand_orders(system.orders, languages, trainable, corpus.sizes("train"), measured)
    if system.searches:
        check_candidates(orders)
    if "ordered" in system.arms:
        prefixes = {order[:length] for order in orders for length in range(1, len(order) + 1)}
        if len(prefixes) * seeds_at_launch > MAX_STAGES:
            raise too_large("This study")
    return orders


def _run_name(system: System, arm: str, route: Route, corpus: Corpus, measured: Mapping[str, Order]) -> str:
    words = [system.name, arm, ",".join(route.order)]
    if set(values_in(route.order)) != set(route.languages) and route.languages != corpus.training_languages:
        words.append(f"({'+'.join(route.languages)})")
    rules = [name for name, order in measured.items() if order == route.order]
    if rules:
        words.append(f"({', '.join(rules)})")
    return " ".join(word for word in words if word)


def grow_runs(designs: Sequence[RunDesign], rows: Rows, revision: str, seed: int) -> Iterator[PlannedRun]:
    """Give each run its stages for this seed. Runs that begin alike share those stages."""
    stage_data = StageData(rows, choose_validation(rows.corpus, rows.settings, seed), seed)
    setup = make_setup(stage_data, revision)
    used = {language for design in designs for language in (*design.route.languages, *design.route.steps[0].languages)}
    for language in in_usual_order(used):
        if (language, "train") not in stage_data.parts or (language, "validation") not in stage_data.parts:
            raise InputError(
                f"{language} has too few training documents to split for validation. "
                "Leave it out of the order, or add documents."
            )
    grown: dict[tuple[str | None, Step], Stage] = {}
    for name, system, arm, route in designs:
        path: list[Stage] = []
        for step in route.steps:
            place = (path[-1].key if path else None, step)
            if place not in grown:
                grown[place] = grow(path, step, setup, stage_data)
            path.append(grown[place])
        yield PlannedRun(name, system, arm, route.order, route.languages, setup, tuple(path))


def _fusion(fusion: Fusion, variant: str, runs: list[PlannedRun], first_run: int) -> PlannedRun:
    members = [place for place in range(first_run, len(runs)) if runs[place].system in fusion.systems]
    if len(members) != len(set(fusion.systems)):
        raise InputError(
            f"The fusion {fusion.name!r} needs exactly one run for each seed from each of its systems. "
            'Give each system a single arm and order, such as arms = ["shuffled"].'
        )
    languages = in_usual_order(language for place in members for language in runs[place].languages)
    name = f"{fusion.name} {variant}".strip()
    return PlannedRun(name, "", FUSION, (), languages, runs[members[0]].setup, (), tuple(members))

"""From a study's systems to its runs and their stages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from framing.data.corpus import Corpus, in_usual_order
from framing.data.errors import InputError
from framing.engine.study.arms import ARMS, FUSION, study_languages
from framing.engine.study.definition import Fusion, Study, System
from framing.engine.study.orders import MAX_STAGES, check_trainable, expand_orders, too_large
from framing.engine.study.partition import choose_validation
from framing.engine.study.rows import Rows
from framing.engine.study.settings import Settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Route, Step
from framing.engine.study.supplement import Supplement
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

    @property
    def stages(self) -> dict[str, Stage]:
        return {stage.key: stage for run in self.runs for stage in run.path}


@dataclass
class _Branch:
    """The routes of one system that share their ingredients."""

    system: str
    ingredients: Ingredients
    routes: list[tuple[str, Route]]


def build_plan(
    study: Study,
    systems: list[System],
    read_corpus: Callable[[Settings], Corpus],
    gather: Callable[[Settings], Ingredients],
) -> Plan:
    """`read_corpus` and `gather` do the reading, so that this stays pure."""
    routed = [(system.name, *group) for system in systems for group in _routes(system, read_corpus, study.seeds)]
    branches = [_Branch(name, gather(settings), routes) for name, settings, routes in routed]
    plan = Plan(study)
    rows = [Rows(b.ingredients.corpus, b.ingredients.supplement, b.ingredients.settings) for b in branches]
    stage_keys: set[str] = set()
    for seed in range(study.seeds):
        first = len(plan.runs)
        for branch, branch_rows in zip(branches, rows, strict=True):
            plan.corpora[branch_rows.corpus.key] = branch_rows.corpus
            plan.supplements[branch_rows.supplement.key] = branch_rows.supplement
            for run in _runs(branch, branch_rows, seed):
                plan.runs.append(run)
                stage_keys.update(stage.key for stage in run.path)
                if len(stage_keys) * (1 if seed else study.seeds) > MAX_STAGES:
                    raise too_large("This study")
        plan.runs += [_fusion(fusion, plan.runs, first) for fusion in study.fusions]
    return plan


def _routes(
    system: System, read_corpus: Callable[[Settings], Corpus], seeds: int
) -> list[tuple[Settings, list[tuple[str, Route]]]]:
    settings = system.resolved_settings()
    trainable = read_corpus(settings).training_languages
    check_trainable(settings.languages, trainable)
    orders = expand_orders(system.orders, settings.languages or trainable, trainable)
    if "ordered" in system.arms:
        prefixes = {order[:length] for order in orders for length in range(1, len(order) + 1)}
        if len(prefixes) * seeds > MAX_STAGES:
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


def _runs(branch: _Branch, rows: Rows, seed: int) -> Iterator[PlannedRun]:
    settings, corpus = rows.settings, rows.corpus
    stage_data = StageData(rows, choose_validation(corpus, settings, seed), seed)
    setup = make_setup(stage_data, branch.ingredients.revision)
    for language in {name for _, route in branch.routes for name in (*route.languages, *route.steps[0].languages)}:
        if (language, "train") not in stage_data.parts or (language, "validation") not in stage_data.parts:
            raise InputError(
                f"{language} has too few training documents to split for validation. "
                "Leave it out of the order, or add documents."
            )
    grown: dict[tuple[str | None, Step], Stage] = {}
    for arm, route in branch.routes:
        path: list[Stage] = []
        for step in route.steps:
            parent = path[-1] if path else None
            if (place := (parent.key if parent else None, step)) not in grown:
                grown[place] = grow(path, step, setup, stage_data)
            path.append(grown[place])
        name = _name(branch, arm, route, corpus)
        yield PlannedRun(name, branch.system, arm, route.order, route.languages, setup, tuple(path))


def _name(branch: _Branch, arm: str, route: Route, corpus: Corpus) -> str:
    if branch.system and len(branch.routes) == 1:
        return branch.system
    words = [branch.system, arm, ",".join(route.order)]
    if set(route.order) != set(route.languages) and route.languages != corpus.training_languages:
        words.append(f"({'+'.join(route.languages)})")
    return " ".join(word for word in words if word)


def _fusion(fusion: Fusion, runs: list[PlannedRun], first: int) -> PlannedRun:
    members = [place for place in range(first, len(runs)) if runs[place].system in fusion.systems]
    if len(members) != len(set(fusion.systems)):
        raise InputError(
            f"The fusion {fusion.name!r} needs one run a seed from each of its systems. "
            'Give each a single arm and order, such as arms = ["shuffled"].'
        )
    languages = study_languages([runs[place].languages for place in members])
    return PlannedRun(fusion.name, "", FUSION, (), languages, runs[members[0]].setup, (), tuple(members))

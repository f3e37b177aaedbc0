"""Planning a study, and saying what it will cost. The heavy imports wait here until after the first paint."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from framing.data.errors import AmbiguousColumn, InputError, NeedsConsent
from framing.data.languages import language_name
from framing.data.options import ReadOptions
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.definition import Study
from framing.engine.study.settings import Settings

if TYPE_CHECKING:
    from framing.engine.planning.forecast import Forecast
    from framing.engine.planning.placement import Placement
    from framing.engine.study.plan import Plan

CHOICES = [name for name in ReadOptions.model_fields if name.endswith(("_column", "subsets"))]
_MOST_RUNS = 200


class Language(NamedTuple):
    code: str
    name: str
    documents: int
    """Training documents, or test documents where it cannot train."""
    trains: bool


class Contents(NamedTuple):
    languages: list[Language]
    summary: str
    notice: str


class RunPreview(NamedTuple):
    title: str
    seed: int
    stages: tuple[tuple[str, bool], ...]
    """Each stage's label, and whether it has been trained."""


class Preview(NamedTuple):
    forecast: "Forecast"
    warnings: tuple[str, ...]
    runs: tuple[RunPreview, ...]
    """The first of them."""


class ModelUse(NamedTuple):
    """Of a study with several systems, the largest of each."""

    trained_parameters: int
    cut_share: float | None

    @property
    def cut_notes(self) -> tuple[str, ...]:
        advice = "To read more of them, use --set long_texts=windows, or raise max_length or max_windows."
        return (f"{self.cut_share:.0%} of the texts are cut. {advice}",) if (self.cut_share or 0) >= 0.005 else ()


def read_contents(source: str, reading: dict[str, str]) -> Contents:
    from framing.data.cache import recall_corpus
    from framing.engine.study.settings import make_settings

    corpus = recall_corpus(source, make_settings(reading).reading)
    labelled = Counter((d.language, d.split) for d in corpus.documents if d.labels is not None)
    languages = [
        Language(code, language_name(corpus.variety(code)), size, trains)
        for code in corpus.languages
        for trains in [code in corpus.training_languages]
        if (size := labelled[code, "train" if trains else corpus.scored_split])
    ]
    kind = "labels" if corpus.task == "multi-label" else "classes"
    return Contents(languages, f"{len(corpus.labels)} {kind}", corpus.notice)


def settled_doubts(source: str, reading: dict[str, str]) -> list[AmbiguousColumn]:
    """The questions that these settings have answered."""
    doubts = []
    for name in (name for name in CHOICES if reading[name]):
        try:
            read_contents(source, reading | {name: ""})
        except InputError as error:
            doubts += [error] if isinstance(error, AmbiguousColumn) and error.setting == name else []
    return doubts


def read_default_preset(source: str) -> str:
    from framing.engine.planning.planner import default_preset

    return default_preset(source)


def make_plan(study: Study) -> "Plan":
    from framing.engine.planning.planner import plan_study

    return plan_study(study)


def plan_with_model_use(study: Study) -> tuple["Plan", ModelUse]:
    """The tokenizer of its first model loads while the corpus is read."""
    from framing.engine.hub.token_counts import loading_ahead
    from framing.engine.planning.planner import default_preset, with_models_anchored

    first, *_ = study.resolved_systems(default_preset(study.data))
    with first.named_in_errors():
        settings = with_models_anchored(first.resolved_settings(), Path.cwd())
    with loading_ahead(settings.model):
        return (plan := make_plan(study)), model_use(plan)


def look_ahead(db: Database, study: Study) -> tuple["Plan", Preview]:
    plan = make_plan(study)
    return plan, whole_preview(db, plan)


def whole_preview(db: Database, plan: "Plan") -> Preview:
    """It may have to fetch the tokenizer, and count tokens."""
    preview = preview_of(db, plan)
    return preview._replace(warnings=(*preview.warnings, *model_use(plan).cut_notes))


def model_use(plan: "Plan") -> ModelUse:
    from framing.engine.planning.cut_texts import cut_share
    from framing.engine.planning.placement import trained_parameters

    setups = {run.setup.recipe: run.setup for run in plan.runs}.values()
    shares = [share for s in setups if (share := cut_share(plan.corpora[s.corpus], s.settings)) is not None]
    return ModelUse(max(trained_parameters(setup.settings) for setup in setups), max(shares, default=None))


def preview_of(db: Database, plan: "Plan") -> Preview:
    from framing.engine.planning.forecast import forecast
    from framing.engine.planning.placement import in_one_precision

    plan = in_one_precision(db, plan)
    first = plan.runs[:_MOST_RUNS]
    stored = reads.stages(db, {stage.key for run in first for stage in run.path})
    trained = {key for key, stage in stored.items() if stage.finished}
    runs = tuple(
        RunPreview(
            f"{run.system} {run.arm}".strip() if run.path else run.name,
            run.setup.seed,
            tuple((stage.step.label, stage.key in trained) for stage in run.path),
        )
        for run in first
    )
    cost = forecast(db, plan)
    devices = [text for placement in _placements(plan, cost) for text in placement.warnings]
    return Preview(cost, (*devices, *plan.warnings), runs)


def _placements(plan: "Plan", cost: "Forecast") -> list["Placement"]:
    from framing.engine.planning.placement import expected_placement

    by_workers: dict[object, dict[str, Settings]] = {}
    for run in plan.runs if cost.stages_to_train + cost.stages_to_rebuild else ():
        settings = run.setup.settings
        by_workers.setdefault((settings.device, settings.cluster), {})[run.setup.recipe] = settings
    return [expected_placement(list(systems.values())) for systems in by_workers.values()]


def launch(db: Database, plan: "Plan", *, agreed: bool) -> int:
    """Unless `agreed`, raises NeedsConsent where a card is there and torch cannot use it."""
    from framing.engine.planning.forecast import forecast
    from framing.engine.services import control

    for placement in () if agreed else _placements(plan, forecast(db, plan)):
        if placement.no_usable_card:
            raise NeedsConsent(placement.warnings[0])
    return control.launch(db, plan)

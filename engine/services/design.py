"""Plans a study, says what it will cost, and launches it. The Design pane, `run` and the Python API all use this.

The planner and the readers take a while to import. Each function imports them itself, so that the Design pane is drawn
before they have loaded.
"""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from framing.data.errors import AmbiguousColumn, InputError, NeedsConsent
from framing.data.languages import language_name
from framing.data.notes import Note, SetSettings, as_note
from framing.data.options import ReadOptions
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.study.definition import Study
from framing.engine.study.settings import Settings, assignment_line, make_settings

if TYPE_CHECKING:
    from framing.engine.planning.forecast import Forecast
    from framing.engine.planning.placement import Placement
    from framing.engine.study.plan import Plan

COLUMN_CHOICES = [
    name for name in ReadOptions.model_fields if name.endswith(("_column", "subsets")) and name != "order_column"
]
"""The settings that a reader may ask about, when it cannot tell which column or subset is meant."""

_MOST_LISTED_RUNS = 200
_LEAST_NOTED_CUT_SHARE = 0.005


class Language(NamedTuple):
    """One of the things that can be ordered: a language, or a value of the column `order_column`."""

    code: str
    name: str
    """The language's name in English. It is empty for a column's value."""
    documents: int
    """The number of training documents, or of test documents if it cannot train."""
    trains: bool


class Contents(NamedTuple):
    """What the Design pane shows of a corpus."""

    languages: list[Language]
    unit: str
    """What is ordered: "language", or the name of a column."""
    summary: str
    notice: str
    """What must be said wherever this corpus is used."""


class StagePreview(NamedTuple):
    label: str
    language: str
    """The language that it trains on. It is empty if the stage has several, or does not fine-tune."""
    trained: bool


class RunPreview(NamedTuple):
    title: str
    seed: int
    stages: tuple[StagePreview, ...]


class Preview(NamedTuple):
    """Holds a plan's forecast, its warnings and its first runs. Making one needs no tokenizer."""

    forecast: "Forecast"
    warnings: tuple[str, ...]
    runs: tuple[RunPreview, ...]
    """The study's runs. Of a large study, only the first are listed."""


class Outlook(NamedTuple):
    """Everything that the Design pane shows of a study before its launch."""

    plan: "Plan"
    preview: Preview
    name: str


class ModelUse(NamedTuple):
    """How a study uses its model. If it has several systems, each figure is the largest of theirs."""

    trained_parameters: int
    cut_share: float | None
    """The share of the texts that are longer than the model reads, or None if it could not be measured."""

    @property
    def cut_notes(self) -> tuple[Note, ...]:
        if self.cut_share is None or self.cut_share < _LEAST_NOTED_CUT_SHARE:
            return ()
        text = f"{self.cut_share:.0%} of the texts are cut. A higher max_length or max_windows reads more of them."
        return (Note("caveat", text, SetSettings({"long_texts": "windows"}, purpose="To read them in windows")),)


def read_contents(source: str, reading: dict[str, str]) -> Contents:
    """Read the corpus, or take it from the cache, and summarise it. `reading` holds the reading settings as typed."""
    from framing.data.cache import recall_corpus

    corpus = recall_corpus(source, make_settings(reading).reading)
    labelled = Counter(
        (document.language, document.split) for document in corpus.documents if document.labels is not None
    )
    languages = []
    for code in corpus.languages:
        trains = code in corpus.training_languages
        documents = labelled[code, "train" if trains else corpus.scored_split]
        name = "" if corpus.order_column else language_name(corpus.variety(code))
        if documents:
            languages.append(Language(code, name, documents, trains))

    summary = f"{len(corpus.labels)} {'labels' if corpus.task == 'multi-label' else 'classes'}"
    if corpus.has_pairs:
        summary += ", pairs"
    if corpus.parallel:  # One of the corpus's warnings says what follows from that.
        summary += f", translations {corpus.parallel}"
    return Contents(languages, corpus.unit, summary, corpus.notice)


def orderable_columns(source: str, reading: dict[str, str]) -> dict[str, str]:
    """Return the columns whose values could be ordered, each with a few words on its values. Fewest values come first.

    This works even if the corpus is refused as it is now read, for example because it names no language.
    """
    from framing.data.sources import columns_of

    columns = columns_of(source, make_settings(reading).reading)
    described = {}
    for column in sorted(columns, key=lambda column: column.distinct):
        if column.role in ("unused", "order", "group") and column.distinct > 1:
            described[column.name] = f"{column.distinct:,} values, such as {' · '.join(column.examples)}"
    return described


def settled_doubts(source: str, reading: dict[str, str]) -> list[AmbiguousColumn]:
    """Return the questions about columns that the reader would ask if `reading` did not already answer them.

    Each setting is cleared in turn to see whether the reader then asks. This lets the user change an earlier answer.
    """
    doubts = []
    for name in COLUMN_CHOICES:
        if not reading[name]:
            continue
        try:
            read_contents(source, reading | {name: ""})
        except InputError as error:
            if isinstance(error, AmbiguousColumn) and error.setting == name:
                doubts.append(error)
    return doubts


def read_default_preset(source: str) -> str:
    from framing.engine.planning.planner import default_preset

    return default_preset(source)


def make_plan(study: Study) -> "Plan":
    from framing.engine.planning.planner import plan_study

    return plan_study(study)


def plan_with_model_use(study: Study) -> tuple["Plan", ModelUse]:
    """Plan a study for a dry run. The tokenizer of its first model loads while the corpus is read."""
    from framing.engine.hub.token_counts import loading_ahead
    from framing.engine.planning.planner import default_preset, with_models_anchored

    first = study.resolved_systems(default_preset(study.data))[0]
    with first.named_in_errors():
        settings = with_models_anchored(first.resolved_settings(), Path.cwd())
    with loading_ahead(settings.model):
        plan = make_plan(study)
        return plan, model_use(plan)


def look_ahead(db: Database, study: Study) -> Outlook:
    """Plan the study, and return all that the Design pane shows before a launch."""
    return outlook_of(db, make_plan(study))


def outlook_of(db: Database, plan: "Plan") -> Outlook:
    """Return the plan's preview and name, with a warning if texts are cut. This may download the tokenizer."""
    preview = preview_of(db, plan)
    warnings = (*preview.warnings, *model_use(plan).cut_notes)
    return Outlook(plan, preview._replace(warnings=warnings), study_name(db, plan))


def study_name(db: Database, plan: "Plan") -> str:
    """Return the name that `launch` will give the study."""
    from framing.engine.services.cloning import distinct_name

    return distinct_name(db, plan)


def model_use(plan: "Plan") -> ModelUse:
    from framing.engine.planning.cut_texts import cut_share
    from framing.engine.planning.placement import trained_parameters

    # Setups with one recipe differ only in their seed, so one of each is enough.
    setups = {run.setup.recipe: run.setup for run in plan.runs}.values()
    shares = [cut_share(plan.corpora[setup.corpus], setup.settings) for setup in setups]
    measured = [share for share in shares if share is not None]
    return ModelUse(max(trained_parameters(setup.settings) for setup in setups), max(measured, default=None))


def preview_of(db: Database, plan: "Plan") -> Preview:
    from framing.engine.planning.forecast import forecast
    from framing.engine.planning.placement import in_one_precision

    # With precision=auto, this may state a precision, and so change which stored stages are reused.
    plan = in_one_precision(db, plan)
    cost = forecast(db, plan)
    about_devices = [warning for placement in _placements(plan, cost) for warning in placement.warnings]
    return Preview(cost, (*about_devices, *plan.warnings), _first_runs(db, plan))


def launch(db: Database, plan: "Plan", *, agreed: bool) -> int:
    """Return the queued study's id. Unless `agreed`, raise NeedsConsent if torch cannot use this machine's GPU."""
    from framing.engine.planning.forecast import forecast
    from framing.engine.services import control

    if not agreed:
        for placement in _placements(plan, forecast(db, plan)):
            if placement.no_usable_card:
                reason = as_note(placement.warnings[0])
                raise NeedsConsent(reason.text, *reason.fixes)
    named = plan.study.model_copy(update={"name": study_name(db, plan)})
    return control.launch(db, replace(plan, study=named))


def tell_when_finished(db: Database, study_id: int, command: str | None) -> None:
    """Have the user's command, or else $FRAMING_ON_FINISH, run when the study ends."""
    from framing.engine.services.on_finish import run_when_finished

    run_when_finished(db, study_id, command)


def _first_runs(db: Database, plan: "Plan") -> tuple[RunPreview, ...]:
    runs = plan.runs[:_MOST_LISTED_RUNS]
    stored = reads.stages(db, {stage.key for run in runs for stage in run.path})
    trained = {key for key, stage in stored.items() if stage.finished}
    previews = []
    for run in runs:
        stages = []
        for stage in run.path:
            step = stage.step
            has_one_language = step.kind == "fine-tune" and len(step.languages) == 1
            stages.append(StagePreview(step.label, step.languages[0] if has_one_language else "", stage.key in trained))
        swept = assignment_line(run.setup.settings.model_dump(mode="json", include=set(plan.study.sweep)))
        title = f"{run.system} {run.arm} {swept}".strip() if run.path else run.name
        previews.append(RunPreview(title, run.setup.seed, tuple(stages)))
    return tuple(previews)


def _placements(plan: "Plan", cost: "Forecast") -> list["Placement"]:
    """Return where the study would train, with a placement for each distinct choice of device and cluster."""
    from framing.engine.planning.placement import expected_placement

    if cost.stages_to_train + cost.stages_to_rebuild == 0:
        return []
    by_devices: dict[tuple[str, str], dict[str, Settings]] = {}
    for run in plan.runs:
        settings = run.setup.settings
        by_devices.setdefault((settings.device, settings.cluster), {})[run.setup.recipe] = settings
    return [expected_placement(list(systems.values())) for systems in by_devices.values()]

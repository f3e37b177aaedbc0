"""Stages and their keys. A key is a hash of what decides a stage's weights, and of nothing else."""

from dataclasses import dataclass

from framing.engine.study.hashing import digest
from framing.engine.study.partition import Role
from framing.engine.study.settings import (
    PATH_SETTINGS,
    FineTuning,
    Inputs,
    MaskedLanguageModel,
    Operation,
    Settings,
    SharedTraining,
)
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step

TRAINING_VERSION = 1
"""Raise it with any change that makes the same stage train to other weights, so that old stages are not reused."""

_NOT_IN_A_RECIPE = {*PATH_SETTINGS, "languages", "extra_label_column", "extra_labels"}
"""The revision, the supplement and a run's own languages stand for these. Every other input keeps runs unpaired."""


@dataclass(frozen=True)
class Setup:
    """What the runs of one seed share: data, settings, model and split."""

    id: str
    recipe: str
    """Equal for setups that differ in their seed alone. Only runs of one recipe may be paired or averaged."""
    scope: str
    """Names the set of texts scored. A stage trained for one scope may still need scoring for another."""
    corpus: str
    supplement: str
    settings: Settings
    revision: str
    seed: int
    validation: tuple[int, ...]
    blocks: tuple[tuple[str, Role, str], ...]
    """Each language and role that is scored, with the digest under which its probabilities are stored."""

    @property
    def fingerprint(self) -> str:
        """The corpus's, as `framing-tui data` gives it."""
        return self.corpus.partition("-")[0]


def make_setup(stage_data: StageData, revision: str) -> Setup:
    rows, seed, blocks = stage_data.rows, stage_data.seed, tuple(stage_data.blocks())
    settings, corpus, supplement = rows.settings, rows.corpus.key, rows.supplement.key
    training = settings.of(SharedTraining, FineTuning) | (
        settings.of(MaskedLanguageModel) if settings.mlm_epochs else {}
    )
    inputs = [name for name in Inputs.model_fields if name not in _NOT_IN_A_RECIPE]
    others = [getattr(settings, name) for name in (*inputs, "threshold_on")]
    recipe = digest(TRAINING_VERSION, corpus, supplement, revision, training, others)
    stated = settings.model_dump(mode="json", exclude=set(Operation.model_fields))
    identity = digest(recipe, stated, seed, stage_data.validation, blocks)
    scope = digest(sorted(texts for _, _, texts in blocks))
    return Setup(identity, recipe, scope, corpus, supplement, settings, revision, seed, stage_data.validation, blocks)


@dataclass(frozen=True)
class Stage:
    key: str
    parent: str | None
    base: str | None
    """The masked-language-model stage that stands in for the pretrained model, if there is one."""
    step: Step
    stream: str
    """The path from the root, which seeds the stage's random streams."""
    size: int
    """Examples an epoch."""
    profile: str
    """Equal for stages that cost about the same per example, for time estimates."""


def grow(parent: Stage | None, step: Step, setup: Setup, stage_data: StageData) -> Stage:
    settings, corpus = setup.settings, stage_data.rows.corpus
    rows, size = stage_data.summary(step)
    stream = f"{parent.stream}/{step.label}" if parent else step.label
    if step.kind == "mlm":
        recipe: list[object] = [settings.of(SharedTraining, MaskedLanguageModel)]
    else:
        recipe = [settings.of(SharedTraining, FineTuning), corpus.task, corpus.trained_labels]
    return Stage(
        key=digest(
            TRAINING_VERSION, parent and parent.key, setup.revision, setup.seed, stream, step.languages, recipe, rows
        ),
        parent=parent.key if parent else None,
        base=(parent.key if parent.step.kind == "mlm" else parent.base) if parent else None,
        step=step,
        stream=stream,
        size=size,
        profile=digest(setup.revision, setup.corpus, recipe, step.kind, settings.watch, settings.device),
    )


@dataclass(frozen=True)
class PlannedRun:
    name: str
    system: str
    arm: str
    order: tuple[str, ...]
    languages: tuple[str, ...]
    setup: Setup
    path: tuple[Stage, ...]
    members: tuple[int, ...] = ()
    """For a fusion, the places in the plan of the runs that it fuses."""

"""Defines a planned stage, a planned run, and the setup that the runs of one seed share. Stages form a tree."""

from collections.abc import Sequence
from dataclasses import dataclass

from framing.data.corpus import Corpus
from framing.engine.study import identity
from framing.engine.study.partition import Partition, Role, partition
from framing.engine.study.settings import Settings
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step


@dataclass(frozen=True)
class Setup:
    """Holds what the runs of one seed share: the data, the settings, the model and the split."""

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
        """The corpus's fingerprint, as the `data` command shows it."""
        return self.corpus.partition("-")[0]

    @property
    def checked_for_leaks(self) -> bool:
        """Whether a stored setup's corpus was read with `overlap=drop`. Earlier releases did not store that setting."""
        return "overlap" in self.settings.model_fields_set and self.settings.overlap == "drop"

    def parts(self, corpus: Corpus) -> Partition:
        return partition(corpus, self.validation, self.settings.max_per_language, self.seed)


def make_setup(stage_data: StageData, revision: str) -> Setup:
    settings, seed, validation = stage_data.rows.settings, stage_data.seed, stage_data.validation
    corpus, supplement = stage_data.rows.corpus.key, stage_data.rows.supplement.key
    blocks = tuple(stage_data.blocks())
    recipe = identity.recipe(corpus, supplement, revision, settings)
    setup_id = identity.setup_id(recipe, settings, seed, validation, blocks)
    scope = identity.scope(texts for _, _, texts in blocks)
    return Setup(setup_id, recipe, scope, corpus, supplement, settings, revision, seed, validation, blocks)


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
    """The number of examples in each epoch."""
    profile: str
    """Equal for stages that cost about the same per example, for time estimates."""


def grow(ancestors: Sequence[Stage], step: Step, setup: Setup, stage_data: StageData) -> Stage:
    """Plan the stage that takes this step after these ancestors."""
    parent = ancestors[-1].key if ancestors else None
    path = [*(stage.step for stage in ancestors), step]
    rows, size = stage_data.summary(step)
    deciding = identity.weight_settings(path, setup.settings, stage_data.rows.corpus)
    return Stage(
        key=identity.stage_key(parent, setup.revision, setup.seed, path, deciding, rows),
        parent=parent,
        base=next((stage.key for stage in ancestors if stage.step.kind == "mlm"), None),
        step=step,
        stream=identity.stream(path),
        size=size,
        profile=identity.profile(setup.revision, setup.corpus, step, deciding, setup.settings),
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

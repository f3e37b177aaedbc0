"""Computes the hashes that say when two things are the same.

A stage's key names what decides its weights. A recipe names the data, model and settings that runs must share to be
compared. A scope names the texts that are scored.

Users' stored results depend on these hashes, so they never change, and a test pins them. A setting that came
later enters a hash only where it differs from its default, which must be the value that changes nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from framing.data.corpus import Corpus
from framing.data.hashing import digest
from framing.engine.study.settings import (
    PATH_SETTINGS,
    AgainstForgetting,
    FineTuning,
    Inputs,
    Losses,
    MaskedLanguageModel,
    Operation,
    Scoring,
    Settings,
    SharedTraining,
)
from framing.engine.study.steps import Step

TRAINING_VERSION = 1
"""Raising this would retrain every stored stage. A fix that changes weights must give new keys to just those."""

WEIGHT_GROUPS: dict[type[BaseModel], Callable[[Sequence[Step]], bool]] = {
    SharedTraining: lambda path: True,
    FineTuning: lambda path: path[-1].kind != "mlm",
    Losses: lambda path: path[-1].kind == "fine-tune",
    AgainstForgetting: lambda path: sum(step.kind == "fine-tune" for step in path) > 1,
    MaskedLanguageModel: lambda path: path[-1].kind == "mlm",
}
"""Maps each group of settings that decides weights to a test of whether it affects the last stage of a path."""

NOT_IN_A_RECIPE = frozenset(
    {
        *(*PATH_SETTINGS, "extra_label_column", "extra_labels"),  # the revision and the supplement stand for these
        *("languages", "mlm_languages"),  # a run's own steps stand for these
        *("headline", "coarse_labels", "score_training", "margin"),  # they change no prediction
    }
)
"""Runs that differ in any other setting of Inputs or Scoring are not paired."""

_HASHED_BY_POSITION = (
    *("validation_share", "stratify", "replay", "cleaning", "scoring_cleaning", "translate_to", "augment"),
    "threshold_on",
)
_HASHED_EVEN_AT_THEIR_DEFAULT = frozenset(
    {
        *_HASHED_BY_POSITION,
        *("max_length", "weight_decay", "adam_epsilon", "clip_norm", "precision"),
        *("learning_rate", "head_learning_rate", "batch_size", "max_epochs", "patience", "stop_on", "restore_best"),
        *("trainable_layers", "optimizer", "warmup_steps", "schedule"),
        *("mlm_epochs", "mlm_learning_rate", "mlm_batch_size", "mlm_probability"),
        *("model", "english_model", "languages", "translations", "translator", "mlm_data", "extra_data"),
        *("extra_label_column", "extra_labels", "score_training", "headline", "coarse_labels"),
        *("text_column", "label_column", "id_column", "language_column", "split_column", "group_column", "language"),
        *("task", "label_separator", "subtask", "test_share", "encoding", "quoting", "subsets"),
    }
)
"""The settings of the first release. Nothing is ever added here."""


def _hashed(settings: Settings, names: Iterable[str]) -> dict[str, Any]:
    fields = type(settings).model_fields
    stated = {n for n in names if n in _HASHED_EVEN_AT_THEIR_DEFAULT or getattr(settings, n) != fields[n].default}
    return settings.model_dump(mode="json", include=stated)


def _names(groups: Iterable[type[BaseModel]]) -> set[str]:
    return {name for group in groups for name in group.model_fields}


def stream(path: Sequence[Step]) -> str:
    """Name the path. The name seeds the random numbers of its last stage."""
    return "/".join(step.label for step in path)


def weight_settings(path: Sequence[Step], settings: Settings, corpus: Corpus) -> list[object]:
    """Return what decides the weights of the path's last stage, besides its parent, model, seed and rows."""
    values = _hashed(settings, _names(group for group, affects in WEIGHT_GROUPS.items() if affects(path)))
    return [values] if path[-1].kind == "mlm" else [values, corpus.task, corpus.trained_labels]


def stage_key(
    parent: str | None, revision: str, seed: int, path: Sequence[Step], deciding: list[object], rows: str
) -> str:
    """Hash what decides a stage's weights, and nothing else. `deciding` comes from `weight_settings`."""
    return digest(TRAINING_VERSION, parent, revision, seed, stream(path), path[-1].languages, deciding, rows)


def profile(revision: str, corpus: str, step: Step, deciding: list[object], settings: Settings) -> str:
    """Return a hash that is equal for stages that take about the same time for each example."""
    return digest(revision, corpus, deciding, step.kind, settings.watch, settings.device)


def recipe(corpus: str, supplement: str, revision: str, settings: Settings) -> str:
    """Return a hash that is equal for setups that differ only in their seed."""
    groups = [group for group in WEIGHT_GROUPS if settings.mlm_epochs or group is not MaskedLanguageModel]
    later = _names([Inputs, Scoring]) - NOT_IN_A_RECIPE - set(_HASHED_BY_POSITION)
    if settings.copies == "together":  # its other values split as the first release did
        later.add("copies")
    by_position = [getattr(settings, name) for name in _HASHED_BY_POSITION]
    return digest(
        TRAINING_VERSION, corpus, supplement, revision, _hashed(settings, _names(groups) | later), by_position
    )


def setup_id(recipe: str, settings: Settings, seed: int, validation: Sequence[int], blocks: Sequence[object]) -> str:
    stated = _hashed(settings, type(settings).model_fields.keys() - Operation.model_fields.keys())
    return digest(recipe, stated, seed, validation, blocks)


def scope(texts: Iterable[str]) -> str:
    """Name the set of texts that are scored, given the digest of each block of them."""
    return digest(sorted(texts))


def pairing(recipe: str, first: Step) -> str:
    """Return a name that is equal for runs that may be paired or averaged, if they train on the same languages.

    A masked-language-model stage reads all of its study's languages, which the recipe does not name.
    """
    return recipe + (",".join(first.languages) if first.kind == "mlm" else "")


class FusionMember(NamedTuple):
    pairing: str
    arm: str
    order: tuple[str, ...]
    languages: tuple[str, ...]
    seed: int


def fusion_pairing(members: Sequence[FusionMember]) -> str:
    """Return a name that is equal for fusions that differ only in their seed, and so may be averaged.

    A fusion of runs with different seeds may share members with another such fusion. The two are not independent, so
    each gets a name of its own.
    """
    across_seeds = len({member.seed for member in members}) > 1
    return digest(sorted(members if across_seeds else [member[:4] for member in members]))

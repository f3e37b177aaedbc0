"""Declares every setting once. Flags, study files, the Design pane and the manual's reference all follow from this.

The class that a setting stands in decides which hashes it enters: see identity.py.
"""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from framing.data.cleaning import Cleaning
from framing.data.errors import InputError
from framing.data.languages import normalise_language
from framing.data.notes import SetSettings
from framing.data.options import NameMap, Names, ReadOptions, as_values
from framing.data.order_text import split_values
from framing.data.varieties import find_variety
from framing.engine.metrics import Metric


def _as_languages(value: Any) -> Any:
    listed = as_values(value)
    if not isinstance(listed, list | tuple):
        return listed
    return list(dict.fromkeys(_as_language(name) for name in listed))


def _as_language(value: Any) -> Any:
    try:
        return (find_variety(value) or normalise_language(value)) if value and isinstance(value, str) else value
    except InputError as error:
        raise ValueError(str(error)) from None


def _as_values(value: Any) -> Any:
    """Leave the names as they were typed. Only the corpus can tell whether they are languages."""
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return split_values(value)
    listed = as_values(value)
    return [str(name) for name in listed] if isinstance(listed, list | tuple) else listed


Languages = Annotated[tuple[str, ...], BeforeValidator(_as_languages)]
OrderedValues = Annotated[tuple[str, ...], BeforeValidator(_as_values)]
CoarseRule = Literal["mapped", "summed"]


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SharedTraining(_Group):
    """These settings decide the weights of every stage."""

    max_length: int = Field(512, ge=4, le=32768, description="Tokens kept of each text, up to the model's own limit.")
    weight_decay: float = Field(0.01, ge=0, le=1, description="AdamW's decay. Biases and layer norms have none.")
    adam_epsilon: float = Field(1e-8, gt=0, description="The optimiser's epsilon.")
    clip_norm: float = Field(1.0, ge=0, description="The largest gradient norm; 0 turns clipping off.")
    precision: Literal["auto", "fp32", "bf16", "fp16"] = Field(
        "auto", description="auto is bf16 on GPUs that have it, fp16 with loss scaling on older ones, else fp32."
    )


class FineTuning(_Group):
    """These settings decide the weights of a fine-tuning stage."""

    learning_rate: float = Field(1e-5, gt=0, description="The encoder's learning rate.")
    head_learning_rate: Annotated[float, Field(gt=0)] | Literal["same"] = Field(
        "same", description="The classification head's learning rate, or same."
    )
    batch_size: int = Field(16, ge=1, description="The number of documents in each training step.")
    max_epochs: int = Field(50, ge=1, description="The largest number of epochs in one stage.")
    patience: int = Field(3, ge=0, description="Epochs without improvement that end a stage; 0 trains max_epochs.")
    stop_on: Literal["loss", "f1", "macro_f1"] = Field(
        "loss", description="The validation signal that early stopping follows. f1 is micro-F1."
    )
    restore_best: bool = Field(True, description="After early stopping, go back to the best epoch's weights.")
    trainable_layers: Annotated[int, Field(ge=0)] | Literal["all"] = Field(
        "all", description="How many top layers train: a number (0 is the head alone), or all, with the embeddings."
    )
    optimizer: Literal["adamw", "adam"] = Field("adamw", description="adam applies no weight decay.")
    warmup_steps: int = Field(0, ge=0, description="Steps over which the rate rises from zero, in each stage.")
    schedule: Literal["constant", "linear"] = Field("constant", description="linear falls to zero at max_epochs.")
    long_texts: Literal["head", "head-tail", "windows"] = Field(
        "head", description="What is read of a text beyond max_length: its start, both ends, or several windows."
    )
    max_windows: int = Field(4, ge=1, le=64, description="The most windows of a text, with long_texts=windows.")
    freezing: Literal["by-name", "by-depth"] = Field(
        "by-name", description="How the frozen layers are found. A launch works this out from the model."
    )
    lora_rank: int = Field(
        0, ge=0, le=1024, description="Train adapters of this rank in place of the layers; 0 is off."
    )


class Losses(_Group):
    """These settings decide the weights of a fine-tuning stage that trains."""

    class_weights: Literal["none", "balanced"] = Field("none", description="balanced weighs rare labels more.")
    contrastive_weight: float = Field(
        0, ge=0, description="The weight of a contrastive loss, which separates texts with different labels."
    )


class AgainstForgetting(_Group):
    """These settings decide the weights of a run's second and later fine-tuning stages."""

    stage_rate_decay: float = Field(
        1, gt=0, le=1, description="Each stage trains at this share of the last one's rate."
    )
    parent_average: float = Field(
        0, ge=0, lt=1, description="After each stage, mix in this share of the weights from before it."
    )
    distillation: float = Field(0, ge=0, description="The weight of a loss against the previous stage's predictions.")


class MaskedLanguageModel(_Group):
    """These settings decide the weights of a masked-language-model stage."""

    mlm_epochs: int = Field(0, ge=0, description="Epochs of masked-language-model training before any arm.")
    mlm_learning_rate: float = Field(5e-5, gt=0, description="Its learning rate.")
    mlm_batch_size: int = Field(16, ge=1, description="Its number of documents in each step.")
    mlm_probability: float = Field(0.15, gt=0, lt=1, description="The share of tokens that it masks.")


class Inputs(_Group):
    """These settings choose the model and the rows. Keys hold the model's revision and the rows themselves."""

    model: str = Field(
        "FacebookAI/xlm-roberta-base", min_length=1, description="A Hugging Face name, name@revision, or a folder."
    )
    english_model: str = Field(
        "google-bert/bert-base-uncased", min_length=1, description="The model of english-only and translated."
    )
    languages: OrderedValues = Field(
        (), description="The languages that a named order arranges. By default, all that can train."
    )
    validation_share: float = Field(0.3, gt=0, lt=1, description="The share of training data held out for validation.")
    stratify: bool = Field(True, description="Split by iterative stratification; false splits at random.")
    max_per_language: int = Field(
        0, ge=0, description="Train each language on a stratified sample of this many documents. 0 uses all."
    )
    replay: float = Field(0.0, ge=0, le=1, description="The share of each earlier language mixed into later stages.")
    cleaning: Cleaning = Field("none", description="What is removed from texts, after any translation.")
    scoring_cleaning: Cleaning | Literal["same"] = Field("same", description="The cleaning of texts that are scored.")
    translate_to: Annotated[str, BeforeValidator(_as_language)] = Field(
        "", description="Translate every text into this language. The arm translated sets it to en."
    )
    augment: Languages = Field((), description="Add training texts' translations between these languages, as en,es.")
    translations: str = Field("", description="A file of supplied translations (id, text), in place of the translator.")
    translator: str = Field("facebook/m2m100_418M", description="An M2M100, NLLB, Marian or T5 model, or its folder.")
    mlm_languages: OrderedValues = Field(
        (), description="The languages of masked-language-model training; those of the study's orders when empty."
    )
    mlm_data: Names = Field((), description="Further corpora for masked-language-model training.")
    extra_data: Names = Field((), description="Further labelled corpora, added to the training data.")
    extra_label_column: str = Field("", description="Their label column. Found by its name when empty.")
    extra_labels: NameMap = Field(
        {}, description="Their labels as the task's, such as 1:sexist,0:non-sexist,doubtful: (nothing leaves rows out)."
    )


class Scoring(_Group):
    """These settings turn stored probabilities into scores, and never change weights."""

    threshold_on: Literal["train", "validation"] = Field(
        "validation", description="The split on which a multi-label threshold is tuned for micro-F1."
    )
    thresholds: Literal["shared", "per-label"] = Field(
        "shared", description="per-label gives each label with five positives or more the threshold of its best F1."
    )
    score_training: bool = Field(True, description="Score the training split after every stage too; false is faster.")
    headline: Metric = Field("micro_f1", description="The score that tables and the verdict show.")
    margin: float = Field(
        0, ge=0, le=100, description="The smallest effect that matters, in points. A verdict can then rule it out."
    )
    coarse_labels: NameMap = Field(
        {}, description="Also score a coarser task, such as non-sexist:non-sexist,*:sexist (* is every other label)."
    )
    coarse_rule: CoarseRule = Field(
        "mapped", description="mapped renames the predicted label; summed takes the largest sum of probabilities."
    )


class Operation(_Group):
    """These settings say where and how the work is done. They enter no key, and `resume` can change them."""

    device: str = Field("auto", description="auto, cpu, mps, cuda, or a list such as cuda:0,cuda:2.")
    workers: int = Field(
        1, ge=1, le=256, description="The number of workers on each device, or on each GPU of a cluster."
    )
    threads: int = Field(
        0, ge=0, le=1024, description="CPU threads for each worker. 0 divides the cores among the workers."
    )
    cluster: str = Field("", description="The address of a Ray cluster to train on.")
    watch: Literal["all", "current"] = Field("all", description="Which languages are validated after each epoch.")
    piece_tokens: int = Field(
        0, ge=0, description="The most tokens in one micro-batch. 0 chooses a size for the device."
    )
    deterministic: bool = Field(True, description="On CUDA, use only kernels that give the same bits each time.")
    checkpoint_seconds: float = Field(
        60, ge=0, description="Seconds of training between saves. A crash loses at most about this much."
    )
    weights_cache_gb: float = Field(
        20, ge=0, description="Disk space, in GB, for weights that no queued or pinned run needs."
    )
    keep_runs: int = Field(20, ge=0, description="How many recent runs keep their final weights.")
    frozen_cache_gb: float = Field(
        4, ge=0, description="Memory, in GB, in which a worker keeps the frozen layers' output."
    )

    @field_validator("device")
    @classmethod
    def _known_device(cls, value: str) -> str:
        value = value.replace(" ", "").lower()
        if not re.fullmatch(r"auto|cpu|mps|cuda|cuda:\d+(,cuda:\d+)*", value):
            raise ValueError("use auto, cpu, mps, cuda, or a list such as cuda:0,cuda:2")
        return value


class Settings(
    Operation, Scoring, MaskedLanguageModel, SharedTraining, AgainstForgetting, Losses, FineTuning, Inputs, ReadOptions
):
    @property
    def reading(self) -> ReadOptions:
        return ReadOptions.model_validate(self.of(ReadOptions))

    def of(self, *groups: type[BaseModel]) -> dict[str, Any]:
        """The values of the settings that these groups declare."""
        return self.model_dump(mode="json", include={name for group in groups for name in group.model_fields})


SETTING_GROUPS: dict[str, type[BaseModel]] = {
    "Model and rows": Inputs,
    "Fine-tuning": FineTuning,
    "Losses": Losses,
    "Against forgetting": AgainstForgetting,
    "All training": SharedTraining,
    "Masked-language-model training": MaskedLanguageModel,
    "Scoring": Scoring,
    "Reading": ReadOptions,
    "Operation": Operation,
}
INTERNAL_SETTINGS = ("copies", "freezing")
"""A launch works these out, and stores them so that stages of earlier releases keep their keys. Nobody types them."""
TYPED_SETTINGS = tuple(name for name in Settings.model_fields if name not in INTERNAL_SETTINGS)
PATH_SETTINGS = ("model", "english_model", "translator", "translations", "mlm_data", "extra_data")


def nearest(word: str, known: list[str]) -> str:
    return difflib.get_close_matches(word, known, n=1, cutoff=0)[0]


def refuse_internal(names: Iterable[str]) -> None:
    for name in names:
        if name in INTERNAL_SETTINGS:
            raise InputError(f"{name} is not a setting any more, since the tool works it out. Remove it.")


def make_settings(*layers: Mapping[str, Any]) -> Settings:
    """Validate layers of values, later ones winning. Values may be text, as typed."""
    values = {key: value for layer in layers for key, value in layer.items()}
    for key in values:
        if key not in Settings.model_fields:
            raise InputError(f"Unknown setting {key!r}. Did you mean {nearest(key, list(TYPED_SETTINGS))}?")
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
        key = str(faults[0]["loc"][0]) if faults[0]["loc"] else ""
        reasons = [fault["msg"].removeprefix("Value error, ") for fault in faults if fault["loc"][:1] == (key,)]
        reason = ", or ".join(reasons).replace("Input should", "it should").rstrip(".")
        raise InputError(f"Setting {key} cannot be {values.get(key)!r}: {reason or faults[0]['msg']}.") from None
    if settings.threshold_on == "train" and not settings.score_training:
        raise InputError("threshold_on=train needs score_training=true. Change one of them.")
    if settings.lora_rank and settings.trainable_layers == 0:
        raise InputError("lora_rank needs layers to adapt, and trainable_layers is 0. Change one of them.")
    return settings


def typed_value(name: str, value: Any) -> Any:
    """Return a setting's value as JSON holds it, however it was written. So 1e-6 equals 0.000001."""
    return make_settings({name: value}).model_dump(mode="json", include={name})[name]


def assignment_line(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={as_typed(value)}" for name, value in values.items())


def as_typed(value: Any) -> str:
    """Write a setting's value as text that `make_settings` can read back."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return (
            json.dumps(value, ensure_ascii=False)
            if any("," in item or '"' in item for item in value)
            else ",".join(value)
        )
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return str(value)


def auto_precision(capability: tuple[int, int] | None) -> Literal["fp32", "bf16", "fp16"]:
    """Return what precision=auto means on a CUDA card of this compute capability. None is any other device."""
    if capability is None:
        return "fp32"
    return "bf16" if capability >= (8, 0) else "fp16"


def check_precision(precision: str, device: str, capability: tuple[int, int] | None) -> None:
    """Refuse bf16 on a card without it, such as a V100 or a T4. torch would emulate it, many times more slowly."""
    if precision == "bf16" and auto_precision(capability) == "fp16":
        raise InputError(
            f"{device} cannot compute in bf16, which needs an Ampere card or later.",
            SetSettings({"precision": "fp16"}, purpose="To train on this card"),
        )

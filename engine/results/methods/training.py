"""Describes a model and its training for a methods section, and how the settings differ from a paper's preset.

No setting that can change a result goes unmentioned. One that no sentence states is listed at the end by its name.
"""

from collections.abc import Collection, Sequence

from framing.data.corpus import Corpus
from framing.data.languages import language_name
from framing.data.options import ReadOptions
from framing.data.wording import counted
from framing.engine.results.methods.data import file_names, languages_with_dev, mapping_text
from framing.engine.results.methods.sentences import (
    ADAMW,
    AIT_FHSTP,
    BERTASTIC,
    LORA,
    Paragraph,
    Reference,
    listed,
    number_text,
    percent,
    sentence,
)
from framing.engine.results.selection import plural
from framing.engine.study.presets import preset_values
from framing.engine.study.settings import PATH_SETTINGS, Operation, Settings, as_typed, make_settings
from framing.engine.study.tree import Setup

_PAPERS = {
    "bertastic": ("BERTastic", BERTASTIC),
    "exist-mbert": ("AIT FHSTP's multilingual BERT system", AIT_FHSTP),
    "exist-xlmr": ("AIT FHSTP's XLM-R system", AIT_FHSTP),
}
_NOT_A_RECIPE = {
    *Operation.model_fields,
    *ReadOptions.model_fields,
    *("languages", "english_model", "freezing", "precision", "score_training", "margin", "mlm_languages"),
}
"""These say how the data is read or the work is done, or are described with the comparison or the machines."""
_STATED_ELSEWHERE = {"model", "validation_share", "stratify", "max_per_language", "headline"}
_REMOVED_BY_CLEANING = {
    "hashtags": "hashtags",
    "punctuation": "punctuation",
    "mentions-hashtags-links": "mentions, hashtags and links",
    "all": "mentions, hashtags, links, punctuation, digits and non-ASCII characters",
}
_SPOKEN_NAMES = {
    "model": "model",
    "learning_rate": "learning rate",
    "head_learning_rate": "head's learning rate",
    "batch_size": "batch size",
    "max_epochs": "limit on epochs",
    "max_length": "limit on tokens",
    "patience": "patience",
    "trainable_layers": "number of trained layers",
    "optimizer": "optimiser",
    "adam_epsilon": "optimiser's epsilon",
    "weight_decay": "weight decay",
    "warmup_steps": "number of warm-up steps",
    "lora_rank": "LoRA rank",
    "replay": "share of replayed data",
    "validation_share": "validation share",
    "threshold_on": "split for tuning thresholds",
    "mlm_epochs": "number of masked-language-model epochs",
    "headline": "reported metric",
}
_STOPPING_SIGNALS = {"loss": "loss", "f1": "micro-F1", "macro_f1": "macro-F1"}


def spoken(name: str) -> str:
    """Return a setting's name as a sentence has it."""
    return f"the {_SPOKEN_NAMES.get(name, f'setting {name}')}"


def value_text(name: str, value: object) -> str:
    if isinstance(value, float):
        return number_text(value)
    if name in PATH_SETTINGS and value:
        return file_names([value] if isinstance(value, str) else list(map(str, value)))  # type: ignore[call-overload]
    return as_typed(value) or "unset"


def model_names(setups: Sequence[Setup]) -> str:
    names = []
    for setup in setups:
        model = setup.settings.model
        if setup.revision.startswith("sha256:"):  # a folder has the hash of its files for a revision
            names.append(f"a local model ({file_names([model])})")
        else:
            names.append(f"{model.partition('@')[0]} (revision {setup.revision.rpartition('@')[2][:12]})")
    return listed(names)


class TrainingText:
    """Words one system's settings. A phrase that depends on a swept setting is left out, since it would be untrue."""

    def __init__(self, settings: Settings, corpus: Corpus, swept: Collection[str], staged: bool) -> None:
        """`staged` says whether any run has several fine-tuning stages."""
        self._settings, self._corpus, self._swept, self._staged = settings, corpus, set(swept), staged
        self._stated: set[str] = set()

    def _states(self, *names: str) -> bool:
        """Return whether a phrase may state these settings, and if so remember that it did."""
        if self._swept.intersection(names):
            return False
        self._stated.update(names)
        return True

    def training(self) -> Paragraph:
        described = [*self._inputs(), *self._masked_language_model(), *self._optimisation(), *self._stopping()]
        return [*described, *self._losses(), *self.scoring(), *self._others()]

    def _inputs(self) -> Paragraph:
        settings, paragraph = self._settings, []
        if settings.extra_data and self._states("extra_data", "extra_label_column", "extra_labels"):
            mapped = f", with its labels mapped as follows: {mapping_text(settings.extra_labels)}"
            text = f"We added {file_names(settings.extra_data)} to the training data"
            paragraph.append(sentence(text + (mapped if settings.extra_labels else "")))
        if settings.translate_to and self._states("translate_to"):
            text = f"All texts, the test texts too, were translated into {language_name(settings.translate_to)}"
            paragraph.append(sentence(text + self._translator()))
        if settings.augment and self._states("augment"):
            languages = listed(map(language_name, settings.augment))
            paragraph.append(
                sentence(f"We added translations of the training texts between {languages}{self._translator()}")
            )
        if settings.cleaning != "none" and self._states("cleaning"):
            texts = "all texts" if settings.scoring_cleaning == "same" else "the training texts"
            if "scoring_cleaning" in self._swept:
                texts = "the training texts"
            paragraph.append(sentence(f"We removed {_REMOVED_BY_CLEANING[settings.cleaning]} from {texts}"))
        if settings.scoring_cleaning not in ("same", "none") and self._states("scoring_cleaning"):
            removed = _REMOVED_BY_CLEANING[settings.scoring_cleaning]
            paragraph.append(sentence(f"We removed {removed} from the texts that were scored"))
        if self._states("max_length", "long_texts", "max_windows"):
            paragraph.append(sentence(self._length()))
        return paragraph

    def _translator(self) -> str:
        if not self._states("translations", "translator"):
            return ""
        if self._settings.translations:
            return f", using the translations in {file_names([self._settings.translations])}"
        return f", using {file_names([self._settings.translator])}"

    def _length(self) -> str:
        tokens = f"at most {self._settings.max_length:,} tokens"
        subject = "The two texts of a pair were encoded together, and" if self._corpus.has_pairs else "Texts were"
        if self._settings.long_texts == "windows":
            windows = counted(self._settings.max_windows, "window")
            return f"{subject} read in up to {windows} of {tokens}, whose vectors were pooled by their maximum"
        if self._settings.long_texts == "head-tail":
            return f"{subject} cut to {tokens}, a quarter from the start and the rest from the end"
        return f"{subject} cut to {tokens}"

    def _masked_language_model(self) -> Paragraph:
        settings = self._settings
        names = ("mlm_epochs", "mlm_learning_rate", "mlm_batch_size", "mlm_probability", "mlm_data")
        if not settings.mlm_epochs or not self._states(*names):
            return []
        further = f" and {file_names(settings.mlm_data)}" if settings.mlm_data else ""
        return [
            sentence(
                f"The model first had {counted(settings.mlm_epochs, 'epoch')} of masked-language-model training on the "
                f"training texts{further}, with a learning rate of {number_text(settings.mlm_learning_rate)}, batches "
                f"of {settings.mlm_batch_size} and {percent(settings.mlm_probability)} of the tokens masked"
            )
        ]

    def _trained_part(self) -> tuple[str | Reference, ...]:
        settings = self._settings
        if not self._states("trainable_layers", "lora_rank"):
            return ("the model",)
        layers = "all layers"
        if isinstance(settings.trainable_layers, int):
            layers = (
                "the top layer" if settings.trainable_layers == 1 else f"the top {settings.trainable_layers} layers"
            )
        if settings.lora_rank:
            return (f"the classification head and LoRA adapters of rank {settings.lora_rank}", LORA, f" in {layers}")
        if settings.trainable_layers == 0:
            return ("the classification head alone",)
        return (f"{layers} and the classification head",)

    def _optimisation(self) -> Paragraph:
        settings = self._settings
        optimiser: tuple[str | Reference, ...] = ("optimiser",)
        if self._states("optimizer"):
            optimiser = ("Adam optimiser",) if settings.optimizer == "adam" else ("AdamW optimiser", ADAMW)
        details = []
        # Where the head alone trains and has a rate of its own, the setting learning_rate has no effect.
        head_alone = settings.trainable_layers == 0 and "trainable_layers" not in self._swept
        only_head_rate = head_alone and settings.head_learning_rate != "same"
        rate_name = "head_learning_rate" if only_head_rate else "learning_rate"
        if only_head_rate:
            self._stated.add("learning_rate")
        if self._states(rate_name, "schedule"):
            rate = number_text(getattr(settings, rate_name))
            if settings.schedule == "linear":
                details.append(f"a learning rate falling linearly from {rate}")
            else:
                details.append(f"a constant learning rate of {rate}")
        if settings.head_learning_rate != "same" and not only_head_rate and self._states("head_learning_rate"):
            details.append(f"a rate of {number_text(settings.head_learning_rate)} for the head")
        if settings.warmup_steps and self._states("warmup_steps"):
            details.append(counted(settings.warmup_steps, "warm-up step"))
        if self._states("weight_decay", "optimizer") and settings.optimizer != "adam":
            details.append(f"a weight decay of {number_text(settings.weight_decay)}")
        if self._states("clip_norm") and settings.clip_norm:
            details.append(f"gradients clipped to a norm of {number_text(settings.clip_norm)}")
        if self._states("batch_size"):
            details.append(f"batches of {settings.batch_size}")
        using = f", using {listed(details)}" if details else ""
        return [sentence("Each stage trained ", *self._trained_part(), " with a fresh ", *optimiser, using)]

    def _stopping(self) -> Paragraph:
        settings, epochs = self._settings, counted(self._settings.max_epochs, "epoch")
        if not settings.patience and self._states("patience", "max_epochs"):
            return [sentence(f"Each stage ran for {epochs}, without early stopping")]
        if not settings.patience or not self._states("patience", "max_epochs", "stop_on", "restore_best"):
            return [sentence("Any early stopping followed the validation set, and never the test set")]
        patience, signal = counted(settings.patience, "epoch"), _STOPPING_SIGNALS[settings.stop_on]
        kept = "best" if settings.restore_best else "last"
        return [
            sentence(
                f"A stage stopped after {patience} without a better {signal} on the validation set of its own "
                f"{plural(self._corpus.unit)}, or after {epochs}, and kept the weights of its {kept} epoch"
            )
        ]

    def _losses(self) -> Paragraph:
        settings, paragraph = self._settings, []
        if settings.class_weights == "balanced" and self._states("class_weights"):
            paragraph.append(sentence("The training loss weighted rare labels more"))
        if settings.contrastive_weight and self._states("contrastive_weight"):
            weight = number_text(settings.contrastive_weight)
            paragraph.append(sentence(f"We added a label-aware contrastive loss with a weight of {weight}"))
        remedies = []
        if settings.replay and self._states("replay"):
            remedies.append(
                f"replayed {percent(settings.replay)} of the training data of each earlier {self._corpus.unit}"
            )
        if settings.stage_rate_decay != 1 and self._states("stage_rate_decay"):
            remedies.append(f"trained at {number_text(settings.stage_rate_decay)} times the previous stage's rate")
        if settings.distillation and self._states("distillation"):
            weight = number_text(settings.distillation)
            remedies.append(f"added a loss against the previous stage's predictions with a weight of {weight}")
        if settings.parent_average and self._states("parent_average"):
            share = percent(settings.parent_average)
            remedies.append(
                f"ended by averaging its weights with those that it began with, which had a share of {share}"
            )
        if remedies and self._staged:
            paragraph.append(sentence(f"Against forgetting, each later stage {listed(remedies)}"))
        return paragraph

    def scoring(self) -> Paragraph:
        settings, paragraph = self._settings, []
        if self._states("threshold_on", "thresholds") and self._corpus.task == "multi-label":
            split = "training" if settings.threshold_on == "train" else "validation"
            where = f"on the {split} set of the {plural(self._corpus.unit)} that it trained on"
            text = f"Each run had one decision threshold for all labels, tuned for micro-F1 {where}"
            if settings.thresholds == "per-label":
                text = (
                    f"Each run had a decision threshold for each label, tuned for that label's F1 {where}, while "
                    "labels with fewer than five positives shared one"
                )
            paragraph.append(sentence(text))
        if settings.coarse_labels and self._states("coarse_labels", "coarse_rule"):
            how = "summing the probabilities" if settings.coarse_rule == "summed" else "renaming the predicted label"
            paragraph.append(
                sentence(f"We also scored a coarser task by {how}: {mapping_text(settings.coarse_labels)}")
            )
        return paragraph

    def _others(self) -> Paragraph:
        skipped = {*_NOT_A_RECIPE, *_STATED_ELSEWHERE, *self._stated, *self._swept}
        others = self._settings.model_dump(mode="json", exclude_defaults=True, exclude=skipped)
        if not others:
            return []
        values = listed(f"{spoken(name)} was {value_text(name, value)}" for name, value in others.items())
        return [sentence(f"Furthermore, {values}")]

    def preset(self, name: str, trained: Sequence[str]) -> Paragraph:
        """Say which paper the settings follow, and name each that was changed."""
        if name not in _PAPERS:
            return []
        system, reference = _PAPERS[name]
        papers = make_settings(preset_values(name)).model_dump(mode="json", exclude=_NOT_A_RECIPE)
        ours = self._settings.model_dump(mode="json")
        changes = []
        if languages_with_dev(self._corpus, trained):
            changes.append("we validated on the corpus's development split")
        for key, value in papers.items():
            if key in self._swept:
                changes.append(f"{spoken(key)} was swept")
            elif ours[key] != value:
                changes.append(f"{spoken(key)} was {value_text(key, ours[key])} rather than {value_text(key, value)}")
        exceptions = f", except that {listed(changes)}" if changes else ""
        return [
            sentence(f"The settings follow {system}", reference, exceptions),
            sentence("Where that paper leaves a detail open, the choice is ours"),
        ]

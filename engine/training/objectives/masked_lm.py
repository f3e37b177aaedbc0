"""The masked-language-model objective, which adapts an encoder to the corpus's texts before any fine-tuning.

It computes logits only at the masked positions, since the vocabulary is large and the others have no loss.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from framing.data.errors import InputError
from framing.data.hashing import derive_seed
from framing.data.notes import SetSettings
from framing.engine.jobs.messages import LOADING_THE_MODEL, Progress
from framing.engine.store.folder import Folder
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.training.loop import Scores, Validation
from framing.engine.training.models import pretrained
from framing.engine.training.models.tokens import Integers, Tokens, micro_batches, on_device, tokenise
from framing.engine.training.models.word_table import Weights, copies
from framing.engine.training.runtime import Runtime
from framing.engine.training.translation import prepare_texts

_NO_TARGET = -100


class MaskedLMObjective:
    """Implements `loop.Objective` for a masked-language-model stage. A sentence pair is read as one input."""

    def __init__(self, source: str, stage_data: StageData, step: Step, folder: Folder, runtime: Runtime) -> None:
        self._settings = stage_data.rows.settings
        self._runtime = runtime
        self._seed = stage_data.seed
        self._model, self._tokenizer = self._load(source)

        texts = stage_data.mlm_texts(step)
        self.size = len(texts)
        self.languages = step.languages
        self.parameters = dict(self._model.named_parameters())
        self._validation_rows: dict[str, Integers] = {}
        for language in step.languages:
            held_out = stage_data.mlm_validation_texts(language)
            self._validation_rows[language] = np.arange(len(texts), len(texts) + len(held_out))
            texts += held_out
        prepared = prepare_texts(texts, self._settings.translator, folder.translations, runtime)
        start_only = self._settings.model_copy(update={"long_texts": "head"})
        self._tokens = tokenise(prepared, self._tokenizer, self._model, start_only, runtime.reporter)

    def _load(self, source: str) -> tuple[Any, Any]:
        """Return the model, on its device, and its tokenizer."""
        runtime, name = self._runtime, self._settings.model
        runtime.reporter.progress(Progress(LOADING_THE_MODEL))
        runtime.seed(derive_seed(self._seed, "mlm head"))
        model, fresh = pretrained.load_model(transformers.AutoModelForMaskedLM, source)
        if fresh:
            runtime.reporter.say(
                "warning",
                f"{name} has no pretrained language-model head. Masked-language-model training starts "
                "from a random one, which may harm the encoder. XLM-R, BERT and DistilBERT have one.",
            )
        tokenizer = pretrained.load_tokenizer(source)
        # Masking can replace a token with any entry of the tokenizer, so the model needs an embedding for each.
        pretrained.check_tokenizer_fits(source, model, len(tokenizer) - 1)
        if tokenizer.mask_token_id is None:
            raise InputError(
                f"The tokenizer of {name} has no mask token.",
                SetSettings({"mlm_epochs": "0"}, purpose="To launch the study without masked-language-model training"),
            )
        return runtime.allocate(lambda: model.to(runtime.device)), tokenizer

    def learning_rate(self, name: str) -> float:
        return self._settings.mlm_learning_rate

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        self._model.train()
        return self._loss_terms(examples, masking_seed=int(torch.randint(2**32, ())))

    def validate(self, report_progress: Callable[[], None]) -> Validation:
        """Measure each language's loss, with the same tokens masked every time."""
        self._model.eval()
        masking_seed = derive_seed(self._seed, "mlm validation") % 2**32

        def measure() -> dict[str, float]:
            losses = dict.fromkeys(self._validation_rows, 0.0)
            with torch.no_grad():
                for language, rows in self._validation_rows.items():
                    for term in self._loss_terms(rows, masking_seed):
                        losses[language] += float(term)
                        report_progress()
            return losses

        losses = self._runtime.within_memory(measure)
        scores = {language: Scores(loss) for language, loss in losses.items()}
        return Validation(sum(losses.values()) / len(losses), scores)

    def weights(self) -> Weights:
        """Return the encoder's weights, under the names that they have in a classifier."""
        return copies(dict(self._model.base_model.named_parameters(self._model.base_model_prefix)), "cpu")

    def _loss_terms(self, rows: Integers, masking_seed: int) -> Iterator[Tensor]:
        """Mask these rows, and yield each micro-batch's share of the mean loss over all masked tokens."""
        original = self._tokens.select(rows)
        shown, targets = mask_tokens(original.ids, self._tokenizer, self._settings.mlm_probability, masking_seed)
        batch = replace(original, ids=shown)
        masked_tokens = int((targets != _NO_TARGET).sum())
        for micro_batch in micro_batches(batch.lengths, self._runtime.micro_batch_tokens, padded=True):
            own_targets = targets[batch.places(micro_batch)]
            if (own_targets != _NO_TARGET).any():
                yield self._summed_loss(batch.select(micro_batch), own_targets) / masked_tokens

    def _summed_loss(self, tokens: Tokens, targets: Integers) -> Tensor:
        device = self._runtime.device
        padded_targets = tokens.padded(targets, _NO_TARGET).ravel()
        masked = np.flatnonzero(padded_targets != _NO_TARGET)

        def keep_masked_positions(encoder: object, arguments: object, output: Any) -> None:
            every_position = output["last_hidden_state"].flatten(0, 1)
            output["last_hidden_state"] = every_position[on_device(masked, device)][None]

        with self._model.base_model.register_forward_hook(keep_masked_positions), self._runtime.autocast():
            logits = self._model(**tokens.as_model_inputs(self._model, device)).logits
        return functional.cross_entropy(logits[0].float(), on_device(padded_targets[masked], device), reduction="sum")


def mask_tokens(ids: Integers, tokenizer: Any, probability: float, seed: int) -> tuple[Integers, Integers]:
    """Return the ids that the model is shown, and those that it must predict.

    As in BERT, 80% of the chosen tokens become the mask token, 10% become a random token, and 10% stay as they are.
    """
    random = np.random.RandomState(seed)
    # Adding 1 to a special token's draw keeps it from being chosen.
    draws = random.random_sample(len(ids)) + np.isin(ids, tokenizer.all_special_ids)
    chosen = draws < probability
    chosen[draws.argmin()] = True  # A batch with nothing to predict would have no loss.
    treatment = random.random_sample(len(ids))
    shown = np.where(chosen & (treatment < 0.8), tokenizer.mask_token_id, ids)
    shown = np.where(chosen & (treatment >= 0.9), random.randint(len(tokenizer), size=len(ids)), shown)
    return shown, np.where(chosen, ids, _NO_TARGET)

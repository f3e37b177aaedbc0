"""The masked-language-model objective, with logits at the masked positions only."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from framing.data.errors import InputError
from framing.data.hashing import derive_seed
from framing.engine.hub.models import length_limit
from framing.engine.jobs.messages import Progress
from framing.engine.store.folder import Folder
from framing.engine.study.stage_data import StageData
from framing.engine.study.steps import Step
from framing.engine.training.loop import Scores, Validation
from framing.engine.training.models import pretrained
from framing.engine.training.models.loading import finished_texts
from framing.engine.training.models.tokens import Integers, Tokens, on_device
from framing.engine.training.models.word_table import Weights
from framing.engine.training.runtime import Runtime

_IGNORED = -100


class MaskedLMObjective:
    def __init__(self, source: str, stage_data: StageData, step: Step, folder: Folder, runtime: Runtime) -> None:
        settings = stage_data.rows.settings
        self._settings, self._runtime, self._seed = settings, runtime, stage_data.seed
        runtime.reporter.progress(Progress("loading the model"))
        runtime.seed(derive_seed(stage_data.seed, "mlm head"))
        model, fresh = pretrained.load_model(transformers.AutoModelForMaskedLM, source)
        if fresh:
            runtime.reporter.say(
                "warning",
                f"{settings.model} has no pretrained language-model head. Masked-language-model training starts "
                "from a random one, which may harm the encoder. XLM-R, BERT and DistilBERT have one.",
            )
        self._tokenizer = pretrained.load_tokenizer(source)
        # Masking replaces some tokens by any entry of the tokenizer.
        pretrained.check_tokenizer_fits(source, model, len(self._tokenizer) - 1)
        self._model = runtime.allocate(lambda: model.to(runtime.device))
        if self._tokenizer.mask_token_id is None:
            raise InputError(f"The tokenizer of {settings.model} has no mask token. Set mlm_epochs=0.")
        texts = stage_data.mlm_texts(step)
        self.size, self.languages, self.parameters = len(texts), step.languages, dict(model.named_parameters())
        self._validating: dict[str, Integers] = {}
        for language in step.languages:
            held_out = stage_data.mlm_validation_texts(language)
            self._validating[language] = np.arange(len(texts), len(texts) + len(held_out))
            texts += held_out
        limit = length_limit(model.config.to_dict(), settings.max_length)
        self._tokens = Tokens.of(
            finished_texts(texts, settings, folder, runtime), self._tokenizer, limit, runtime.reporter
        )

    def rate_of(self, name: str) -> float:
        return self._settings.mlm_learning_rate

    def losses(self, examples: Integers) -> Iterator[Tensor]:
        self._model.train()
        return self._terms(examples, int(torch.randint(2**32, ())))

    def validate(self, still_here: Callable[[], None]) -> Validation:
        """Under the same masks every time."""
        self._model.eval()

        def loss(rows: Integers) -> float:
            total = 0.0
            with torch.no_grad():
                for term in self._terms(rows, derive_seed(self._seed, "mlm validation") % 2**32):
                    total += float(term)
                    still_here()
            return total

        losses = self._runtime.within_memory(lambda: {name: loss(rows) for name, rows in self._validating.items()})
        return Validation(sum(losses.values()) / len(losses), {name: Scores(value) for name, value in losses.items()})

    def weights(self) -> Weights:
        """The encoder's, under the names that they have in a classifier."""
        parameters = self._model.base_model.named_parameters(self._model.base_model_prefix)
        return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in parameters}

    def _terms(self, rows: Integers, seed: int) -> Iterator[Tensor]:
        batch = Tokens(self._tokens.ids[self._tokens.places(rows)], self._tokens.lengths[rows])
        shown, targets = mask_tokens(batch.ids, self._tokenizer, self._settings.mlm_probability, seed)
        masked = int((targets != _IGNORED).sum())
        for piece in batch.pieces(np.arange(len(rows)), self._runtime.piece_tokens, padded=True):
            places = batch.places(piece)
            if (targets[places] != _IGNORED).any():
                inputs = batch.padded(piece, shown[places], self._model.config.pad_token_id or 0)
                present = batch.padded(piece, np.ones_like(places), 0)
                yield (
                    self._summed_loss(inputs, present, batch.padded(piece, targets[places], _IGNORED).ravel()) / masked
                )

    def _summed_loss(self, inputs: Integers, present: Integers, targets: Integers) -> Tensor:
        device, places = self._runtime.device, np.flatnonzero(targets != _IGNORED)

        def keep_masked_positions(module: object, arguments: object, output: Any) -> None:
            output["last_hidden_state"] = output["last_hidden_state"].flatten(0, 1)[on_device(places, device)][None]

        with self._model.base_model.register_forward_hook(keep_masked_positions), self._runtime.autocast():
            logits = self._model(input_ids=on_device(inputs, device), attention_mask=on_device(present, device)).logits
        return functional.cross_entropy(logits[0].float(), on_device(targets[places], device), reduction="sum")


def mask_tokens(ids: Integers, tokenizer: Any, probability: float, seed: int) -> tuple[Integers, Integers]:
    """What the model is shown, and what it must find. Of the chosen tokens 80% are masked and 10% replaced."""
    random = np.random.RandomState(seed)
    draws = random.random_sample(len(ids)) + np.isin(ids, tokenizer.all_special_ids)
    chosen = draws < probability
    chosen[draws.argmin()] = True  # a batch with nothing to find would have no loss
    fate = random.random_sample(len(ids))
    shown = np.where(chosen & (fate < 0.8), tokenizer.mask_token_id, ids)
    shown = np.where(chosen & (fate >= 0.9), random.randint(len(tokenizer), size=len(ids)), shown)
    return shown, np.where(chosen, ids, _IGNORED)

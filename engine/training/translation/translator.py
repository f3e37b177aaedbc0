"""A sequence-to-sequence model as a translator."""

from itertools import islice
from typing import Any

import torch
import transformers

from framing.engine.hub import download
from framing.engine.hub.translator_codes import LANGUAGE_TOKEN, Direction, TranslatorCodes
from framing.engine.training.models import pretrained
from framing.engine.training.runtime import Runtime

_MOST_SOURCE_TOKENS = 200


def _dtype_for(family: str, runtime: Runtime) -> torch.dtype:
    """A GPU translates in the study's precision. T5's activations overflow float16, so it takes float32 there."""
    if runtime.device.type != "cuda" or (runtime.precision == "fp16" and family.endswith("t5")):
        return torch.float32
    return runtime.dtype


class Translator:
    def __init__(self, name: str, revision: str, runtime: Runtime) -> None:
        source = download.fetch(name, revision, runtime.reporter.count)
        self._runtime, self._tokenizer = runtime, pretrained.load_tokenizer(source)
        model, _ = pretrained.load_model(transformers.AutoModelForSeq2SeqLM, source)
        dtype = _dtype_for(model.config.model_type, runtime)
        self._source, self._model = source, runtime.allocate(lambda: model.to(runtime.device, dtype).eval())
        self._positions = int(getattr(model.config, "max_position_embeddings", 512))
        tokens = frozenset(filter(LANGUAGE_TOKEN.fullmatch, self._tokenizer.get_vocab()))
        tokens |= frozenset(getattr(self._tokenizer, "lang_token_to_id", ()))
        pair = getattr(self._tokenizer, "source_lang", None), getattr(self._tokenizer, "target_lang", None)
        self.direction = TranslatorCodes(name, model.config.model_type, tokens, pair).direction

    def translate(self, sentences: list[str], source: str, target: str) -> list[str]:
        """Greedy, so that it is repeatable. A sentence too long for the model goes in parts, and none is cut off."""
        direction = self.direction(source, target)
        if direction.source_code:
            self._tokenizer.src_lang = direction.source_code
        parts = [self._short_enough(sentence) for sentence in sentences]
        prompts = [direction.prefix + part for sentence in parts for part in sentence]
        translated = iter(self._runtime.within_memory(lambda: self._generate(prompts, direction)))
        return [" ".join(islice(translated, len(sentence))).strip() for sentence in parts]

    def _generate(self, prompts: list[str], direction: Direction) -> list[str]:
        rows = self._tokenizer(prompts)["input_ids"]
        longest, largest_id = max(map(len, rows)), max(map(max, rows))
        at_once = max(1, self._runtime.piece_tokens // longest)
        options: dict[str, Any] = {"num_beams": 1, "do_sample": False}
        options["max_length"] = min(self._positions - 2, 3 * longest + 8)
        if direction.first_token is not None:
            options["forced_bos_token_id"] = self._tokenizer.convert_tokens_to_ids(direction.first_token)
            largest_id = max(largest_id, options["forced_bos_token_id"])
        pretrained.check_tokenizer_fits(self._source, self._model, largest_id)
        translations: list[str] = []
        for start in range(0, len(prompts), at_once):
            self._runtime.reporter.check()
            batch = self._tokenizer(prompts[start : start + at_once], padding=True, return_tensors="pt")
            inputs = {name: batch[name].to(self._runtime.device) for name in ("input_ids", "attention_mask")}
            with torch.no_grad():
                output = self._model.generate(**inputs, **options)
            skipped = 1 if direction.first_token is None else 2
            translations += self._tokenizer.batch_decode(output[:, skipped:], skip_special_tokens=True)
        return translations

    def _short_enough(self, sentence: str) -> list[str]:
        if len(sentence) < 2 or len(self._tokenizer.tokenize(sentence)) <= min(
            _MOST_SOURCE_TOKENS, self._positions // 2
        ):
            return [sentence]
        middle = len(sentence) // 2
        cut = space if (space := sentence.rfind(" ", 0, middle + 1)) > middle // 2 else middle
        return self._short_enough(sentence[:cut].strip()) + self._short_enough(sentence[cut:].strip())

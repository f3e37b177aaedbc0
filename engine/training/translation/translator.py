"""A sequence-to-sequence model as a translator. Each family has its own way to be told the languages."""

from itertools import islice
from typing import Any, NamedTuple

import torch
import transformers
from langcodes import Language

from framing.data.errors import InputError
from framing.data.languages import language_name, normalise_language
from framing.engine.hub import download
from framing.engine.training.models import pretrained
from framing.engine.training.runtime import Runtime

_MOST_SOURCE_TOKENS = 200
# NLLB names one member where ISO 639-1 names a group of languages.
_NLLB_MEMBERS = {
    **{"ar": "arb", "az": "azj", "fa": "pes", "lv": "lvs", "mg": "plt", "mn": "khk", "ms": "zsm", "ne": "npi"},
    **{"no": "nob", "or": "ory", "ps": "pbt", "sq": "als", "sw": "swh", "uz": "uzn", "yi": "ydd", "ku": "kmr"},
}


class Direction(NamedTuple):
    prefix: str = ""
    source_code: str | None = None
    first_token: int | None = None


class Translator:
    def __init__(self, name: str, revision: str, runtime: Runtime) -> None:
        source = download.fetch(name, revision, runtime.reporter.count)
        self._name, self._runtime, self._tokenizer = name, runtime, pretrained.load_tokenizer(source)
        model, _ = pretrained.load_model(transformers.AutoModelForSeq2SeqLM, source)
        self._model = model.to(runtime.device).eval()
        self._positions = int(getattr(model.config, "max_position_embeddings", 512))

    def direction(self, source: str, target: str) -> Direction:
        family, tokenizer = self._model.config.model_type, self._tokenizer
        if family in ("t5", "mt5"):
            return Direction(f"translate {language_name(source)} to {language_name(target)}: ")
        if family == "marian":
            return self._marian_direction(source, target)
        if family != "m2m_100":
            raise InputError(f"The translator {self._name} is a {family} model. Use an M2M100, NLLB, Marian or T5 one.")
        if hasattr(tokenizer, "get_lang_id"):
            for language in {source, target} - tokenizer.lang_code_to_id.keys():
                raise self._lacks(language)
            return Direction("", source, tokenizer.get_lang_id(target))
        return Direction("", self._nllb_code(source), tokenizer.convert_tokens_to_ids(self._nllb_code(target)))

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
        longest = max(map(len, self._tokenizer(prompts)["input_ids"]))
        at_once = max(1, self._runtime.piece_tokens // longest)
        options: dict[str, Any] = {"num_beams": 1, "do_sample": False}
        options["max_length"] = min(self._positions - 2, 3 * longest + 8)
        if direction.first_token is not None:
            options["forced_bos_token_id"] = direction.first_token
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

    def _marian_direction(self, source: str, target: str) -> Direction:
        """One model serves one pair, or one group of languages with a tag for the target."""
        tags = [token for token in self._tokenizer.get_vocab() if token.startswith(">>") and token.endswith("<<")]
        for stated, wanted in ((self._tokenizer.source_lang, source), (self._tokenizer.target_lang, target)):
            if stated and len(stated) == 2 and _as_language(stated) not in (None, wanted):
                raise self._lacks(wanted)
        if not tags:
            return Direction()
        if not (matching := sorted((tag for tag in tags if _as_language(tag[2:-2]) == target), key=len)):
            raise self._lacks(target)
        return Direction(f"{matching[0]} ")

    def _nllb_code(self, language: str) -> str:
        parsed = Language.get(language)
        start, vocabulary = f"{_NLLB_MEMBERS.get(language) or parsed.to_alpha3()}_", self._tokenizer.get_vocab()
        codes = sorted(token for token in vocabulary if token.startswith(start) and len(token) == len(start) + 4)
        if not codes:
            raise self._lacks(language)
        return usual if (usual := f"{start}{parsed.maximize().script}") in codes else str(codes[0])

    def _lacks(self, language: str) -> InputError:
        return InputError(
            f"The translator {self._name} does not translate {language_name(language)} in this direction. "
            "Choose another translator, or supply a file with the setting translations."
        )


def _as_language(code: str) -> str | None:
    try:
        return normalise_language(code)
    except InputError:
        return None

"""Prepares texts for the model: it translates those that need it, and then cleans them.

A local sequence-to-sequence model translates sentence by sentence, so that a long article is translated whole. Each
sentence goes into a cache on disk, which all workers share, so an interrupted job continues where it was.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import transformers
from filelock import FileLock, Timeout

from framing.data.cleaning import clean
from framing.data.hashing import digest
from framing.engine.hub import download
from framing.engine.hub.translator_codes import LANGUAGE_TOKEN, Direction, TranslatorCodes
from framing.engine.jobs.messages import Countdown, Progress, Reporter
from framing.engine.study.rows import Text
from framing.engine.training.models import pretrained
from framing.engine.training.models.tokens import ModelText
from framing.engine.training.runtime import Runtime, release_memory

_SENTENCE_END = re.compile(r"(?<=[.!?…؟।])\s+|(?<=[.!?…][\"'”»)])\s+|(?<=[。！？])")
_ABBREVIATION = re.compile(r"(?:^|[\s(.])(?:\d{1,2}|\w|[A-Z][a-z]{1,2}|Prof)\.$")
_SENTENCES_AT_ONCE = 64
_MOST_SOURCE_TOKENS = 200

Sentence = tuple[str, str, str]
"""This holds the source language, the target language and the sentence."""


def prepare_texts(texts: Sequence[Text], translator: str, cache_folder: Path, runtime: Runtime) -> list[ModelText]:
    """Return each text as the tokenizer gets it. The two texts of a pair are translated and cleaned separately."""
    known = _translate_sentences(texts, translator, cache_folder, runtime)
    prepared: list[ModelText] = []
    for text in texts:
        first = clean(_translated(text.content, text, known), text.cleaning)
        if text.pair is None:
            prepared.append(first)
        else:
            prepared.append((first, clean(_translated(text.pair, text, known), text.cleaning)))
    return prepared


def split_sentences(line: str) -> list[str]:
    """Split a line. A full stop after an initial, a title or an ordinal, or before a small letter, ends no sentence."""
    sentences: list[str] = []
    for untrimmed in _SENTENCE_END.split(line):
        part = untrimmed.strip()
        if not part:
            continue
        # Georgian letters count as small, but a sentence begins with one, as they have no title case.
        starts_small = part[0].islower() and part[0].title() != part[0]
        if sentences and (_ABBREVIATION.search(sentences[-1]) or starts_small):
            sentences[-1] += f" {part}"
        else:
            sentences.append(part)
    return sentences


def _translated(content: str, text: Text, known: dict[Sentence, str]) -> str:
    """Join the translations of the sentences in `content`, if `text` is to be translated. Line breaks stay."""
    if not text.translate:
        return content
    source, target, _ = text.translate
    lines = []
    for line in content.splitlines():
        lines.append(" ".join(known[source, target, sentence] for sentence in split_sentences(line)))
    return "\n".join(lines)


def _translate_sentences(texts: Sequence[Text], model: str, folder: Path, runtime: Runtime) -> dict[Sentence, str]:
    """Return the translation of every sentence that these texts need, and translate those that the cache lacks."""
    wanted: set[Sentence] = set()
    revision = None
    for text in texts:
        if text.translate:
            source, target, revision = text.translate
            for line in [*text.content.splitlines(), *(text.pair or "").splitlines()]:
                wanted.update((source, target, sentence) for sentence in split_sentences(line))
    if revision is None:
        return {}
    folder.mkdir(parents=True, exist_ok=True)
    cache = folder / f"{digest(revision)}.jsonl"
    with _locked(cache, runtime.reporter):
        known = _read_cache(cache)
        missing = wanted - known.keys()
        if missing:
            known |= _add_to_cache(Translator(model, revision, runtime), missing, cache, runtime.reporter)
            release_memory()
    return known


def _add_to_cache(
    translator: "Translator", missing: set[Sentence], cache: Path, reporter: Reporter
) -> dict[Sentence, str]:
    """Translate these sentences, longest first within each direction, and append each batch to the cache."""
    by_direction: dict[tuple[str, str], list[str]] = defaultdict(list)
    for source, target, sentence in sorted(missing):
        by_direction[source, target].append(sentence)
    for (source, target), sentences in by_direction.items():
        sentences.sort(key=len, reverse=True)
        translator.direction(source, target)  # This refuses an unknown language before hours go into the others.

    translations: dict[Sentence, str] = {}
    countdown = Countdown(sum(len(sentence) for _, _, sentence in missing))
    with cache.open("a", encoding="utf-8") as file:
        for (source, target), sentences in by_direction.items():
            for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
                phase, left = f"translating {source} to {target}", countdown.seconds_left()
                reporter.progress(Progress(phase, len(translations), len(missing), preparation_left=left))
                batch = sentences[start : start + _SENTENCES_AT_ONCE]
                for sentence, translation in zip(batch, translator.translate(batch, source, target), strict=True):
                    translations[source, target, sentence] = translation
                    file.write(f"\n{json.dumps([source, target, sentence, translation])}")
                    countdown.advance(len(sentence))
                file.flush()
    return translations


def _read_cache(cache: Path) -> dict[Sentence, str]:
    if not cache.exists():
        return {}
    known = {}
    for line in cache.read_bytes().splitlines():
        with suppress(ValueError):  # If a kill cut this line short, its sentence is translated again.
            source, target, sentence, translation = json.loads(line)
            known[source, target, sentence] = translation
    return known


@contextmanager
def _locked(cache: Path, reporter: Reporter) -> Iterator[None]:
    """Keep other workers from the cache. The lock file gets its folder's permissions, so a group can share it."""
    lock = FileLock(cache.with_suffix(".lock"), mode=cache.parent.stat().st_mode & 0o666)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            reporter.progress(Progress("waiting for another worker's translations"))
    try:
        yield
    finally:
        lock.release()


class Translator:
    """Translates sentences with an M2M100, NLLB, Marian or T5 model."""

    def __init__(self, name: str, revision: str, runtime: Runtime) -> None:
        self._runtime = runtime
        self._source = download.fetch(name, revision, runtime.reporter.count)
        self._tokenizer = pretrained.load_tokenizer(self._source)
        model, _ = pretrained.load_model(transformers.AutoModelForSeq2SeqLM, self._source)
        dtype = _translation_dtype(model.config.model_type, runtime)
        self._model = runtime.allocate(lambda: model.to(runtime.device, dtype).eval())
        self._positions = int(getattr(model.config, "max_position_embeddings", 512))
        language_tokens = {token for token in self._tokenizer.get_vocab() if LANGUAGE_TOKEN.fullmatch(token)}
        language_tokens.update(getattr(self._tokenizer, "lang_token_to_id", ()))
        pair = getattr(self._tokenizer, "source_lang", None), getattr(self._tokenizer, "target_lang", None)
        self._codes = TranslatorCodes(name, model.config.model_type, frozenset(language_tokens), pair)

    def direction(self, source: str, target: str) -> Direction:
        """Return how the model is told these languages, or raise InputError if it lacks one."""
        return self._codes.direction(source, target)

    def translate(self, sentences: list[str], source: str, target: str) -> list[str]:
        """Translate with greedy decoding, which is repeatable. A sentence that is too long goes in parts."""
        direction = self.direction(source, target)
        if direction.source_code:
            self._tokenizer.src_lang = direction.source_code
        parts_of_each = [self._split_to_fit(sentence) for sentence in sentences]
        prompts = [direction.prefix + part for parts in parts_of_each for part in parts]
        translated = iter(self._runtime.within_memory(lambda: self._generate(prompts, direction)))
        return [" ".join(islice(translated, len(parts))).strip() for parts in parts_of_each]

    def _generate(self, prompts: list[str], direction: Direction) -> list[str]:
        rows = self._tokenizer(prompts)["input_ids"]
        longest = max(len(row) for row in rows)
        largest_id = max(max(row) for row in rows)
        options: dict[str, Any] = {"num_beams": 1, "do_sample": False}
        options["max_length"] = min(self._positions - 2, 3 * longest + 8)
        opening_tokens = 1  # The output opens with the decoder's start token, and then with any language token.
        if direction.first_token is not None:
            options["forced_bos_token_id"] = self._tokenizer.convert_tokens_to_ids(direction.first_token)
            largest_id = max(largest_id, options["forced_bos_token_id"])
            opening_tokens = 2
        pretrained.check_tokenizer_fits(self._source, self._model, largest_id)

        translations: list[str] = []
        at_once = max(1, self._runtime.micro_batch_tokens // longest)
        for start in range(0, len(prompts), at_once):
            self._runtime.reporter.check()
            batch = self._tokenizer(prompts[start : start + at_once], padding=True, return_tensors="pt")
            inputs = {name: batch[name].to(self._runtime.device) for name in ("input_ids", "attention_mask")}
            with torch.no_grad():
                output = self._model.generate(**inputs, **options)
            translations += self._tokenizer.batch_decode(output[:, opening_tokens:], skip_special_tokens=True)
        return translations

    def _split_to_fit(self, sentence: str) -> list[str]:
        """Halve the sentence, at a space if one is near its middle, until each part is short enough for the model."""
        most_tokens = min(_MOST_SOURCE_TOKENS, self._positions // 2)
        if len(sentence) < 2 or len(self._tokenizer.tokenize(sentence)) <= most_tokens:
            return [sentence]
        middle = len(sentence) // 2
        space = sentence.rfind(" ", 0, middle + 1)
        cut = space if space > middle // 2 else middle
        return self._split_to_fit(sentence[:cut].strip()) + self._split_to_fit(sentence[cut:].strip())


def _translation_dtype(family: str, runtime: Runtime) -> torch.dtype:
    """A GPU translates in the study's precision. T5's activations overflow float16, so it takes float32 instead."""
    if runtime.device.type != "cuda" or (runtime.precision == "fp16" and family.endswith("t5")):
        return torch.float32
    return runtime.dtype

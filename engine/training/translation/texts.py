"""Translating texts whole, sentence by sentence, through a cache on disk."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from framing.data.hashing import digest
from framing.engine.jobs.messages import Progress, Reporter
from framing.engine.study.rows import Text
from framing.engine.training.runtime import Runtime, release_memory
from framing.engine.training.translation.translator import Translator

_SENTENCE_END = re.compile(r"(?<=[.!?…؟।])\s+|(?<=[.!?…][\"'”»)])\s+|(?<=[。！？])")
_SHORT_FORM = re.compile(r"(?:^|[\s(.])(?:\d{1,2}|\w|[A-Z][a-z]{1,2}|Prof)\.$")
_BATCH_SENTENCES = 64

Sentence = tuple[str, str, str]
"""From, into, and the sentence."""


def split_sentences(line: str) -> list[str]:
    """A full stop after an initial, a title or an ordinal, or before a small letter, ends no sentence."""
    sentences: list[str] = []
    for part in filter(None, map(str.strip, _SENTENCE_END.split(line))):
        if sentences and (_SHORT_FORM.search(sentences[-1]) or (part[0].islower() and part[0].title() != part[0])):
            sentences[-1] += f" {part}"
        else:
            sentences.append(part)
    return sentences


def translate_all(texts: Sequence[Text], model: str, cache_folder: Path, runtime: Runtime) -> list[str]:
    """Each text's content, translated where it asks for that. Line breaks stay."""
    requests = [(text.content, *text.translate) for text in texts if text.translate]
    if not requests:
        return [text.content for text in texts]
    lines = {content: [split_sentences(line) for line in content.splitlines()] for content, *_ in requests}
    wanted = {(source, target, s) for content, source, target, _ in requests for line in lines[content] for s in line}
    revision = requests[0][3]
    cache_folder.mkdir(parents=True, exist_ok=True)
    cache = cache_folder / f"{digest(revision)}.jsonl"
    with _sole_use(cache, runtime.reporter):
        known = _read_cache(cache)
        if missing := wanted - known.keys():
            _translate(Translator(model, revision, runtime), missing, known, cache, runtime.reporter)
            release_memory()

    def whole(text: Text) -> str:
        if not text.translate:
            return text.content
        source, target, _ = text.translate
        return "\n".join(" ".join(known[source, target, sentence] for sentence in line) for line in lines[text.content])

    return [whole(text) for text in texts]


def _translate(
    translator: Translator, missing: set[Sentence], known: dict[Sentence, str], cache: Path, reporter: Reporter
) -> None:
    by_pair: dict[tuple[str, str], list[str]] = defaultdict(list)
    for source, target, sentence in sorted(missing, key=lambda entry: (entry[:2], -len(entry[2]), entry[2])):
        by_pair[source, target].append(sentence)
    for pair in by_pair:
        translator.direction(*pair)  # so that a language it lacks is found before hours are spent on the others
    done = 0
    with cache.open("a", encoding="utf-8") as file:
        for (source, target), sentences in by_pair.items():
            for start in range(0, len(sentences), _BATCH_SENTENCES):
                reporter.progress(Progress(f"translating {source} to {target}", done, len(missing)))
                batch = sentences[start : start + _BATCH_SENTENCES]
                for sentence, translation in zip(batch, translator.translate(batch, source, target), strict=True):
                    known[source, target, sentence] = translation
                    file.write(f"\n{json.dumps([source, target, sentence, translation])}")
                file.flush()
                done += len(batch)


def _read_cache(cache: Path) -> dict[Sentence, str]:
    known = {}
    for line in cache.read_bytes().splitlines() if cache.exists() else []:
        with suppress(ValueError):  # a line cut short by a kill is translated again
            source, target, sentence, translation = json.loads(line)
            known[source, target, sentence] = translation
    return known


@contextmanager
def _sole_use(cache: Path, reporter: Reporter) -> Iterator[None]:
    lock = FileLock(cache.with_suffix(".lock"), mode=cache.parent.stat().st_mode & 0o666)  # not its own 0644
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            reporter.progress(Progress("waiting for another worker's translations"))
    try:
        yield
    finally:
        lock.release()

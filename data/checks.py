"""Checks a corpus that has been read: it refuses a wrong language code, and notes whatever may mislead."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from framing.data.corpus import Corpus, Document
from framing.data.errors import InputError
from framing.data.languages import UNDETERMINED, language_name
from framing.data.notes import Note
from framing.data.options import ReadOptions
from framing.data.parsing.label_lists import split_cell
from framing.data.parsing.report import setting
from framing.data.scripts import foreign_script, likely_language, script_name
from framing.data.wording import counted, mapping_text, points, quote, some

SMALL_LANGUAGE = 10
NEARLY_PERFECT = 0.9
_TEXTS_SAMPLED_FOR_THEIR_SCRIPT = 200


def refuse_contradicting_scripts(corpus: Corpus, source: str, options: ReadOptions) -> None:
    """Refuse a language whose texts are in a script that it is not written in, as where `tw` stands for Taiwan."""
    texts = defaultdict(list)
    for document in corpus.documents:
        language = document.written_in if corpus.order_column else document.language
        if language and language != UNDETERMINED:
            texts[language].append(document.text)
    causes, renamed, respelt = [], {}, {}
    for language, own in texts.items():
        variety = corpus.variety(language)
        script = foreign_script(variety, own[:: max(1, len(own) // _TEXTS_SAMPLED_FOR_THEIR_SCRIPT)])
        if script is None:
            continue
        causes.append(f"{variety} is the code of {language_name(variety)}, but its texts are in {script_name(script)}")
        old = next((old for old, new in options.language_map.items() if new == variety), variety)
        respelt[old] = f"{variety.partition('-')[0]}-{script}"
        renamed[old] = likely_language(variety, script) or respelt[old]
    if not causes:
        return
    fixes = [setting("If the script is right", language_map=mapping_text(options.language_map | respelt))]
    if renamed != respelt:
        names = some([language_name(code) for code in renamed.values()])
        fixes.insert(0, setting(f"If they are {names}", language_map=mapping_text(options.language_map | renamed)))
    raise InputError(f"{source}: {'; '.join(causes)}. The setting language_map gives them their language.", *fixes)


def training_warnings(corpus: Corpus, options: ReadOptions) -> Iterator[Note]:
    """Yield a caveat for each trait of the corpus that could make its scores misleading."""
    yield from _constant_prediction(corpus)
    yield from _labels_by_language(corpus)
    if not options.label_separator:
        yield from _joined_labels(corpus)
    yield from _shared_texts(corpus)
    yield from _shared_groups(corpus)
    yield from _rare_labels(corpus)
    yield from _missing_labels(corpus)
    yield from _language_gaps(corpus)


def _names(documents: Sequence[Document]) -> str:
    return some([f"{document.language} {quote(document.id)}" for document in documents], 3)


def _carriers(corpus: Corpus, split: str | None = None, language: str | None = None) -> Counter[str]:
    """Count the documents that carry each label."""
    found: Counter[str] = Counter()
    for (own_language, own_split, labels), number in corpus.kinds.items():
        if split in (None, own_split) and language in (None, own_language):
            found.update(dict.fromkeys(labels or (), number))
    return found


def _constant_prediction(corpus: Corpus) -> Iterator[Note]:
    """Warn if giving every document the same commonest labels would already score nearly perfectly."""
    carriers, scored = _carriers(corpus, corpus.scored_split), corpus.sizes(corpus.scored_split).total()
    predicted: list[str] = []
    best_score, best_labels, hits = 0.0, "", 0
    for label, number in carriers.most_common(1 if corpus.task == "single-label" else None):
        predicted.append(quote(label))
        hits += number
        score = 2 * hits / (len(predicted) * scored + carriers.total())
        if score > best_score:
            best_score, best_labels = score, some(predicted)
    if best_score >= NEARLY_PERFECT:
        yield Note(
            "caveat",
            f"Giving every document {best_labels} scores a micro-F1 of {points(best_score, 1)}, so a high score will "
            "mean little. Check that the labels are read as you meant.",
            setting("To weigh every label alike", headline="macro_f1"),
        )


def _labels_by_language(corpus: Corpus) -> Iterator[Note]:
    """Warn of the languages whose documents mostly carry labels that no other language has."""
    carriers = {language: _carriers(corpus, None, language) for language in corpus.languages}
    carriers = {language: own for language, own in carriers.items() if own}
    users = Counter(label for own in carriers.values() for label in own)
    apart = []
    for language, own in carriers.items():
        alone = [label for label in own if users[label] == 1]
        if 2 * sum(own[label] for label in alone) > own.total():
            apart.append(f"{language} ({some([quote(label, 20) for label in alone], 3)})")
    if apart and len(carriers) > 1:
        yield Note(
            "caveat",
            f"These have labels that no other {corpus.unit} has, so they cannot learn from each other: "
            f"{some(apart, 4)}. If they are the same labels in other words, the setting label_map joins them.",
        )


def _joined_labels(corpus: Corpus) -> Iterator[Note]:
    """Warn of a label such as `sport+music`, which may be a list with an unusual separator."""
    for mark, name in ((" ", "space"), ("+", "+"), ("/", "/"), ("&", "&")):
        parts = {label: split_cell(label, [mark]) for label in corpus.labels}
        uses = Counter(part for own in parts.values() for part in set(own))
        compounds = [label for label, own in parts.items() if len(own) > 1]
        lists = [label for label in compounds if all(uses[part] > 1 for part in parts[label])]
        if 2 * len(lists) > len(compounds) or any(set(parts[label]) <= parts.keys() for label in lists):
            text = f"{quote(lists[0])} is read as one label, though its parts occur in others."
            yield Note("caveat", text, setting("If it lists several", label_separator=name))


def _shared_texts(corpus: Corpus) -> Iterator[Note]:
    """Warn of texts that are both trained on and scored, are trained on twice, or have conflicting labels."""
    repeated = {original for index, original in enumerate(corpus.originals) if original != index}
    copies = []
    for document, original in zip(corpus.documents, corpus.originals, strict=True):
        if original in repeated and document.labels is not None:
            copies.append((document, original))
    trained = Counter(original for document, original in copies if document.split == "train")
    split = corpus.scored_split
    leaked = [document for document, original in copies if document.split == split and original in trained]
    if leaked:
        yield Note(
            "caveat",
            f"The same text is in training and in {counted(len(leaked), f'{split} document')} ({_names(leaked)}), "
            "which flatters the scores.",
            setting("To leave out the training copies", overlap="drop"),
        )
    twice = [document for document, original in copies if document.split == "train" and trained[original] > 1]
    if twice:
        text = f"{len(twice):,} training documents share their text with another ({_names(twice)}). All are kept."
        yield Note("caveat", text, setting("To keep one of each", deduplicate="true"))
    first: dict[tuple[str, int], Document] = {}
    disputed = []
    for document, original in copies:
        if first.setdefault((document.language, original), document).labels != document.labels:
            disputed.append(document)
    if disputed:
        text = f"The same text has other labels in {counted(len(disputed), 'further row')} ({_names(disputed)})."
        yield Note("caveat", text, setting("If each row gives one of a document's labels", join_labels="true"))


def _shared_groups(corpus: Corpus) -> Iterator[Note]:
    """Warn of groups, such as a text's translations, that are both trained on and scored."""
    split = corpus.scored_split
    found = {(d.group, d.split) for d in corpus.documents if d.group and d.labels is not None}
    crossing = sorted(quote(group) for group, own in found if own == split and (group, "train") in found)
    if crossing:
        yield Note(
            "caveat",
            f"Both training and {split} have rows of {counted(len(crossing), 'group')} ({some(crossing, 3)}). "
            "If the groups are translations, this flatters the scores.",
            setting("If the column means something else", group_column="none"),
        )


def _rare_labels(corpus: Corpus) -> Iterator[Note]:
    """Warn of labels that training has once or never, and of labels that differ only in punctuation."""
    carriers, used = _carriers(corpus, "train"), _carriers(corpus)
    unseen = [quote(label) for label in corpus.labels if used[label] and not carriers[label]]
    if unseen:
        text = f"No model can learn {counted(len(unseen), 'label')} that training never has: {some(unseen)}."
        yield Note("caveat", text)
    lone = [quote(label) for label in corpus.labels if carriers[label] == 1]
    if lone and not corpus.official_labels:
        text = f"Training has only one document of {counted(len(lone), 'label')}, perhaps by a slip: {some(lone)}."
        yield Note("caveat", text)
    bare = {label: re.sub(r"(?<=\w)[\s_-]+|\.$", "", label.casefold()) for label in corpus.labels}
    lookalikes = Counter(bare.values())
    alike = [quote(label) for label in corpus.labels if lookalikes[bare[label]] > 1]
    if alike:
        text = f"These are kept as different labels, though only punctuation sets them apart: {some(alike, 6)}."
        yield Note("caveat", text)


def _missing_labels(corpus: Corpus) -> Iterator[Note]:
    empty = [document for document in corpus.documents if document.labels == ()]
    if empty:
        text = f"An empty list of labels is read as 'none applies', in {counted(len(empty), 'document')}"
        yield Note("caveat", f"{text}: {_names(empty)}.")
    missing = Counter(f"{d.language} {d.split}" for d in corpus.documents if d.labels is None)
    if missing:
        documents = counted(missing.total(), "document")
        text = f"There are no labels to train on or to score in {documents} ({some(list(missing), 9)})."
        yield Note("caveat", f"{text} Scores come from {corpus.scored_split}.")


def _language_gaps(corpus: Corpus) -> Iterator[Note]:
    """Warn of languages that have very few training documents, or none to be scored on."""
    sizes = corpus.sizes("train")
    small = [f"{language} ({size})" for language, size in sizes.items() if size < SMALL_LANGUAGE]
    if small:
        text = f"These are too small to split reliably, with under {SMALL_LANGUAGE} training documents"
        yield Note("caveat", f"{text}: {some(small, 9)}.")
    unscored = sorted(sizes.keys() - corpus.sizes(corpus.scored_split).keys())
    if unscored:
        text = f"These are trained on but not scored, because they have no labelled {corpus.scored_split} documents"
        yield Note("caveat", f"{text}: {some(unscored, 9)}.")

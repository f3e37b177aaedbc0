"""Reads what a study needs besides its corpus: further corpora, and translations from a file or a translator."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from framing.data.cleaning import clean
from framing.data.corpus import Corpus, Document
from framing.data.errors import InputError
from framing.data.notes import Note, SetSettings
from framing.data.options import ReadOptions
from framing.data.overlap import ties_to_corpus
from framing.data.sources import load_as_given
from framing.data.supplied_translations import load_translations
from framing.data.varieties import written_form
from framing.data.wording import counted, some
from framing.engine.hub.models import revision_of
from framing.engine.hub.translator_codes import TranslatorCodes
from framing.engine.study.resolve import target_named
from framing.engine.study.rows import Supplement, real_language, scoring_cleaning, translation_key, translations_needed
from framing.engine.study.settings import Settings

_MOST_EMPTIED_SHARE = 0.1


Needed = list[tuple[Document, str]]
"""Documents, each with the language that it is wanted in."""


def read_supplement(corpus: Corpus, settings: Settings, warnings: list[str]) -> Supplement:
    """Read and check the further corpora and translations. What was left out is added to `warnings`."""
    labelled: list[Document] = []
    ties: list[tuple[int, int]] = []
    for source in settings.extra_data:
        further = _further_labelled(source, corpus, settings, warnings)
        for document, tie in _without_held_out(further, source, corpus, settings, warnings):
            if tie is not None:
                ties.append((len(labelled), tie))
            labelled.append(document._replace(split="train"))
    unlabelled: list[str] = []
    if settings.mlm_epochs:
        for source in settings.mlm_data:
            texts = _read_further(source, ReadOptions(), labelled=False).documents
            for document, _ in _without_held_out(texts, source, corpus, settings, warnings):
                unlabelled += filter(None, (document.text, document.pair))
    own = [document for document in corpus.documents if document.labels is not None]
    _refuse_erased_languages(own, settings)
    warnings += emptied_by_cleaning(own, settings)
    if corpus.order_column and (settings.translate_to or settings.augment) and not all(d.written_in for d in own):
        raise InputError(
            "Translating needs the language of every text, and this corpus does not give it.",
            SetSettings({"language": "en"}, purpose="If they are all in English, for example"),
        )
    translations = plan_translations(list(translations_needed(own + labelled, settings)), corpus, settings)
    return replace(translations, labelled=tuple(labelled), unlabelled=tuple(unlabelled), ties=tuple(ties))


def _without_held_out(
    further: Sequence[Document], source: str, corpus: Corpus, settings: Settings, warnings: list[str]
) -> list[tuple[Document, int | None]]:
    """Leave out translations of held-out documents. Return each other row with the document that it is tied to.

    Plain copies of held-out texts stay here, and `StageData` leaves them out.
    """
    if settings.overlap == "keep":
        return [(document, None) for document in further]
    ties = ties_to_corpus(further, corpus, may_be_parallel=settings.may_be_parallel)
    kept: list[tuple[Document, int | None]] = []
    for document, tie in zip(further, ties, strict=True):
        original = None if tie is None else corpus.documents[tie]
        if original is None or original.labels is None or original.split == "train":
            kept.append((document, tie))
    if len(kept) < len(further):
        rows = counted(len(further) - len(kept), "row")
        text = f"{source}: left out {rows} that translate a held-out document, or are in its group."
        warnings.append(Note("caveat", text, SetSettings({"overlap": "keep"}, purpose="To train on them")))
    return kept


def _further_labelled(source: str, corpus: Corpus, settings: Settings, warnings: list[str]) -> list[Document]:
    """Read a further corpus, with its labels and languages named as in the study's own."""
    options = ReadOptions(label_column=settings.extra_label_column, order_column=corpus.order_column)
    further = _read_further(source, options, labelled=True)
    if further.has_pairs != corpus.has_pairs:
        with_pairs, without = (source, "the corpus") if further.has_pairs else ("The corpus", source)
        raise InputError(f"{with_pairs} holds sentence pairs and {without} does not, so they cannot train together.")
    mapping = _label_mapping(source, further, corpus, settings)
    languages = {name: name for name in further.languages}
    if not corpus.order_column:
        languages = {name: corpus.language_named(further.variety(name)) for name in further.languages}
        if len(corpus.training_languages) == 1:
            languages["und"] = corpus.training_languages[0]
    documents: list[Document] = []
    left_out: Counter[str] = Counter()
    for document in further.documents:
        language = languages[document.language]
        mapped = {mapping[label.casefold()] for label in document.labels or ()}
        if document.labels is None:
            left_out["without labels"] += 1
        elif "" in mapped:
            left_out[f"labelled {','.join(document.labels)}"] += 1
        elif language not in corpus.training_languages:
            left_out[f"in {language}, which the corpus does not train on"] += 1
        elif corpus.task == "single-label" and len(mapped) != 1:
            raise InputError(f"{source}: document {document.id} has {len(mapped)} labels, and the task takes one.")
        else:
            labels = tuple(label for label in corpus.trained_labels if label in mapped)
            documents.append(document._replace(language=language, labels=labels))
    if not documents:
        raise InputError(f"{source} adds no training row: all are {' or '.join(left_out)}.")
    warnings += [Note("caveat", f"{source}: left out {count} rows {reason}.") for reason, count in left_out.items()]
    own_texts = {document.content for document in corpus.documents}
    repeats = sum(document.content in own_texts for document in documents)
    if repeats:
        text = f"{source}: {repeats} rows repeat texts of the corpus, and are left out where those are held out."
        warnings.append(Note("caveat", text))
    return documents


def _read_further(source: str, options: ReadOptions, *, labelled: bool) -> Corpus:
    """Read a further corpus, and reword a refusal so that its advice works.

    The settings for reading apply to the study's own corpus only, so the reader's usual fixes would not help here.
    """
    try:
        return load_as_given(source, options, labelled=labelled)
    except InputError as error:
        fixes = [
            SetSettings({"extra_label_column": fix.values["label_column"]}, purpose=fix.purpose)
            for fix in error.fixes
            if isinstance(fix, SetSettings) and labelled and set(fix.values) == {"label_column"}
        ]
        advice = "" if fixes else " A further corpus is read without settings, so save it as one plain table."
        raise InputError(error.text + advice, *fixes) from None


def _label_mapping(source: str, further: Corpus, corpus: Corpus, settings: Settings) -> dict[str, str]:
    """Map each further label, in lower case, to the task's. An empty result leaves its rows out."""
    mapping = {label.casefold(): label for label in corpus.trained_labels}
    for old, new in settings.extra_labels.items():
        if new and new not in corpus.trained_labels:
            raise InputError(f"extra_labels maps {old} to {new}, which is none of {some(corpus.trained_labels, 20)}.")
        mapping[old.casefold()] = new
    unknown = [label for label in further.labels if label.casefold() not in mapping]
    if unknown:
        raise InputError(
            f"{source} has labels that the task lacks: {some(unknown)}. Map them with the setting extra_labels, as in "
            f"{unknown[0]}:{corpus.trained_labels[0]}. To leave a label's rows out, write nothing after its colon."
        )
    return mapping


class _Emptied(NamedTuple):
    """Counts the texts that one cleaning would leave empty. Both counters are by language."""

    setting: str
    cleaning: str
    emptied: Counter[str]
    sizes: Counter[str]

    @property
    def listed(self) -> str:
        return ", ".join(f"{name} {count:,} of {self.sizes[name]:,}" for name, count in self.emptied.items())


def emptied_by_cleaning(documents: Sequence[Document], settings: Settings) -> list[Note]:
    return [
        Note(
            "caveat", f"The cleaning {one.cleaning} leaves {counted(one.emptied.total(), 'text')} empty ({one.listed})."
        )
        for one in _emptied(documents, settings)
    ]


def _refuse_erased_languages(documents: Sequence[Document], settings: Settings) -> None:
    """Raise InputError if cleaning would empty too many of a language's texts for its scores to mean anything."""
    for one in _emptied(documents, settings):
        erased = [name for name, count in one.emptied.items() if count > _MOST_EMPTIED_SHARE * one.sizes[name]]
        if erased:
            milder = "mentions-hashtags-links" if one.cleaning == "all" else "none"
            mapping = settings.language_map | dict.fromkeys(erased, "")
            without = ",".join(f"{old}:{new}" for old, new in mapping.items())
            raise InputError(
                f"{one.setting}={one.cleaning} would leave too many texts empty ({one.listed}).",
                SetSettings({one.setting: milder}, purpose="To clean less"),
                SetSettings({"language_map": without}, purpose=f"To leave out {some(erased)}"),
            )


def _emptied(documents: Sequence[Document], settings: Settings) -> list[_Emptied]:
    untranslated = [document for document in documents if settings.translate_to in ("", real_language(document))]
    settings_by_cleaning = {scoring_cleaning(settings): "scoring_cleaning", settings.cleaning: "cleaning"}
    found = []
    for cleaning, setting in settings_by_cleaning.items():
        if cleaning == "none":
            continue
        emptied: Counter[str] = Counter()
        for document in untranslated:
            if not all(clean(text, cleaning).strip() for text in (document.text, document.pair) if text is not None):
                emptied[real_language(document)] += 1
        if emptied:
            found.append(_Emptied(setting, cleaning, emptied, Counter(map(real_language, untranslated))))
    return found


def plan_translations(needed: Needed, corpus: Corpus, settings: Settings) -> Supplement:
    """Take the translations from the supplied file, or else check that the translator has their languages."""
    if not needed:
        return Supplement()
    if settings.translations:
        translations = _supplied(settings.translations, needed, corpus, of_pair=False)
        if corpus.has_pairs:
            translations |= _supplied(settings.translations, needed, corpus, of_pair=True)
        return Supplement(translations=translations)
    revision = revision_of(settings.translator)
    codes = TranslatorCodes.of(settings.translator)
    written: dict[str, str] = {}
    for names in sorted({(real_language(document), target) for document, target in needed}):
        forms = [written_form(corpus.variety(name)) for name in names]
        if codes.listed and _same_direction(codes, names, forms):
            continue  # The plain names give the same translations, and leave the keys of stored stages as they are.
        written |= {name: form for name, form in zip(names, forms, strict=True) if form != written_form(name)}
    return Supplement(translator_revision=revision, written=written)


def _same_direction(codes: TranslatorCodes, names: Sequence[str], forms: Sequence[str]) -> bool:
    """Return whether the translator is told the same for the corpus's `names` as for their written `forms`.

    Each is a source and a target language. A form may add a script, as zh-Hant does to zh. Raise InputError if the
    translator lacks one of the forms.
    """
    direction = codes.direction(*forms)
    with suppress(InputError):
        return direction == codes.direction(*names)
    return False


def _supplied(path: str, needed: Needed, corpus: Corpus, *, of_pair: bool) -> dict[str, str]:
    """Return the file's translation of each document. One that is missing or ambiguous is an error."""
    supplied = {}
    for (source, document_id, target), text in load_translations(path, of_pair=of_pair).items():
        if source and not corpus.order_column:
            source = corpus.language_named(source)
        supplied[source, document_id, target and target_named(target, corpus)] = text
    found: dict[str, str] = {}
    users: dict[tuple[str, str, str], tuple[str, str]] = {}
    missing = []
    for document, target in needed:
        # The file need not name the source language or the target.
        sources = (real_language(document), "")
        keys = [(language, document.source_id, into) for language in sources for into in (target, "")]
        key = next((key for key in keys if key in supplied), None)
        if key is None:
            missing.append(f"{document.id} ({real_language(document)} to {target})")
        elif users.setdefault(key, (document.text, target)) != (document.text, target):
            raise InputError(
                f"{path}: the translation with id {document.id} could be of several documents, or into several "
                "languages. Add a language column (the original's) and a target column, or make the ids distinct."
            )
        else:
            found[translation_key(document, target, pair=of_pair)] = supplied[key]
    if missing:
        raise InputError(
            f"{path} lacks {len(missing)} of the translations needed, such as {some(missing, 5)}. Add them.",
            SetSettings({"translations": ""}, purpose="To use the translator instead"),
        )
    return found

"""Reading what a study needs besides its corpus: further corpora and translations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from framing.data.cleaning import clean
from framing.data.corpus import Corpus, Document, comparable
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.overlap import ties_to_corpus
from framing.data.sources import load_as_given
from framing.data.supplied_translations import load_translations
from framing.data.varieties import written_form
from framing.data.wording import counted
from framing.engine.hub.models import revision_of
from framing.engine.hub.translator_codes import TranslatorCodes
from framing.engine.study.resolve import target_named
from framing.engine.study.rows import Supplement, scoring_cleaning, translation_key, translations_needed
from framing.engine.study.settings import Settings

_MOST_EMPTIED_SHARE = 0.1


def read_supplement(corpus: Corpus, settings: Settings, warnings: list[str]) -> Supplement:
    labelled: list[Document] = []
    ties: list[tuple[int, int]] = []
    for source in settings.extra_data:
        further = _further_labelled(source, corpus, settings, warnings)
        for document, tie in _without_held_out(further, source, corpus, settings, warnings):
            if tie is not None:
                ties.append((len(labelled), tie))
            labelled.append(document._replace(split="train"))
    unlabelled = []
    for source in settings.mlm_data if settings.mlm_epochs else ():
        texts = load_as_given(source, ReadOptions(), labelled=False).documents
        unlabelled += [document.text for document, _ in _without_held_out(texts, source, corpus, settings, warnings)]
    own = [document for document in corpus.documents if document.labels is not None]
    _refuse_erased_languages(own, settings)
    warnings += emptied_by_cleaning(own, settings)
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
    kept: list[tuple[Document, int | None]] = []
    for document, tie in zip(
        further, ties_to_corpus(further, corpus, may_be_parallel=settings.may_be_parallel), strict=True
    ):
        original = None if tie is None else corpus.documents[tie]
        if original is None or original.labels is None or original.split == "train":
            kept.append((document, tie))
    if len(kept) < len(further):
        warnings.append(
            f"{source}: left out {counted(len(further) - len(kept), 'row')} that translate a held-out document, or "
            "are in its group. To train on them, use --set overlap=keep."
        )
    return kept


def _further_labelled(source: str, corpus: Corpus, settings: Settings, warnings: list[str]) -> list[Document]:
    only_language = corpus.training_languages[0] if len(corpus.training_languages) == 1 else ""
    further = load_as_given(source, ReadOptions(label_column=settings.extra_label_column), labelled=True)
    mapping = {label.casefold(): label for label in corpus.trained_labels}
    for old, new in settings.extra_labels.items():
        if new and new not in corpus.trained_labels:
            raise InputError(f"extra_labels maps {old} to {new}, which is none of {', '.join(corpus.trained_labels)}.")
        mapping[old.casefold()] = new
    if unknown := [label for label in further.labels if label.casefold() not in mapping]:
        raise InputError(
            f"{source} has labels that the task lacks: {', '.join(unknown[:8])}. Map them with the setting "
            f"extra_labels, as {unknown[0]}:{corpus.trained_labels[0]} (or as {unknown[0]}: to leave those rows out)."
        )
    names = {name: corpus.language_named(further.variety(name)) for name in further.languages}
    names |= {"und": only_language} if only_language else {}
    documents: list[Document] = []
    left_out: Counter[str] = Counter()
    for document in further.documents:
        language = names[document.language]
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
    warnings += [f"{source}: left out {count} rows {reason}." for reason, count in left_out.items()]
    own_texts = {comparable(document.text) for document in corpus.documents}
    if repeats := sum(comparable(document.text) in own_texts for document in documents):
        warnings.append(
            f"{source}: {repeats} rows repeat texts of the corpus, and are left out where those are held out."
        )
    if not documents:
        raise InputError(f"{source} adds no training row: all are {' or '.join(left_out)}.")
    return documents


def emptied_by_cleaning(documents: Sequence[Document], settings: Settings) -> list[str]:
    return [
        f"The cleaning {cleaning} leaves {counted(emptied.total(), 'text')} empty ({_listed(emptied, sizes)})."
        for _, cleaning, emptied, sizes in _emptied(documents, settings)
    ]


def _refuse_erased_languages(documents: Sequence[Document], settings: Settings) -> None:
    """The scores of a language whose texts are erased would mean nothing."""
    for name, cleaning, emptied, sizes in _emptied(documents, settings):
        erased = [language for language, count in emptied.items() if count > _MOST_EMPTIED_SHARE * sizes[language]]
        if erased:
            milder = "mentions-hashtags-links" if cleaning == "all" else "none"
            dropped = ",".join(f"{language}:" for language in erased)
            raise InputError(
                f"{name}={cleaning} would leave too many texts empty ({_listed(emptied, sizes)}). Leave out those "
                f"languages with --set language_map={dropped} or use --set {name}={milder}."
            )


def _emptied(
    documents: Sequence[Document], settings: Settings
) -> Iterator[tuple[str, str, Counter[str], Counter[str]]]:
    """Yield each setting that empties texts, its value, and by language the emptied texts and all texts."""
    untranslated = [document for document in documents if settings.translate_to in ("", document.language)]
    cleanings = {scoring_cleaning(settings): "scoring_cleaning", settings.cleaning: "cleaning"}
    for cleaning, name in cleanings.items():
        if cleaning != "none":
            emptied = Counter(d.language for d in untranslated if not clean(d.text, cleaning).strip())
            if emptied:
                yield name, cleaning, emptied, Counter(document.language for document in untranslated)


def _listed(emptied: Counter[str], sizes: Counter[str]) -> str:
    return ", ".join(f"{language} {count:,} of {sizes[language]:,}" for language, count in emptied.items())


Needed = list[tuple[Document, str]]
"""Documents, each with the language that it is wanted in."""


def plan_translations(needed: Needed, corpus: Corpus, settings: Settings) -> Supplement:
    if not needed:
        return Supplement()
    if settings.translations:
        return Supplement(translations=_supplied(settings.translations, needed, corpus))
    revision, codes = revision_of(settings.translator), TranslatorCodes.of(settings.translator)
    written: dict[str, str] = {}
    for pair in sorted({(document.language, target) for document, target in needed}):
        forms = [written_form(corpus.variety(name)) for name in pair]
        if codes.listed:
            told = codes.direction(*forms)
            with suppress(InputError):
                if told == codes.direction(*pair):  # so the stages that were trained on these translations stand
                    continue
        written |= {name: form for name, form in zip(pair, forms, strict=True) if form != written_form(name)}
    return Supplement(translator_revision=revision, written=written)


def _supplied(path: str, needed: Needed, corpus: Corpus) -> dict[str, str]:
    """The file's translation of each document into its target. A missing or ambiguous one is an error."""
    supplied = {
        (source and corpus.language_named(source), id_, target and target_named(target, corpus)): text
        for (source, id_, target), text in load_translations(path).items()
    }
    found: dict[str, str] = {}
    users: dict[tuple[str, str, str], tuple[str, str]] = {}
    missing = []
    for document, target in needed:
        keys = [(language, document.id, into) for language in (document.language, "") for into in (target, "")]
        if (key := next((key for key in keys if key in supplied), None)) is None:
            missing.append(f"{document.id} ({document.language} to {target})")
        elif users.setdefault(key, (document.text, target)) != (document.text, target):
            raise InputError(
                f"{path}: the translation with id {document.id} could be of several documents, or into several "
                "languages. Add a language column (the original's) and a target column, or make the ids distinct."
            )
        else:
            found[translation_key(document, target)] = supplied[key]
    if missing:
        raise InputError(
            f"{path} lacks {len(missing)} of the translations needed, such as {', '.join(missing[:5])}. "
            "Add them, or clear the setting translations to use the translator."
        )
    return found

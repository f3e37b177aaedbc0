"""Reading what a study needs besides its corpus: further corpora and translations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from framing.data.cleaning import clean
from framing.data.corpus import Corpus, Document, comparable
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.sources import load_as_given
from framing.engine.planning.translations import plan_translations
from framing.engine.study.rows import scoring_cleaning, translations_needed
from framing.engine.study.settings import Settings
from framing.engine.study.supplement import Supplement


def read_supplement(corpus: Corpus, settings: Settings, warnings: list[str]) -> Supplement:
    labelled = [
        document for source in settings.extra_data for document in _further_labelled(source, corpus, settings, warnings)
    ]
    unlabelled = [
        document.text
        for source in (settings.mlm_data if settings.mlm_epochs else ())
        for document in load_as_given(source, ReadOptions(), labelled=False).documents
    ]
    own = [document for document in corpus.documents if document.labels is not None]
    warnings += emptied_by_cleaning(own, settings)
    translations = plan_translations(list(translations_needed(own + labelled, settings)), corpus, settings)
    return replace(translations, labelled=tuple(labelled), unlabelled=tuple(unlabelled))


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
            documents.append(document._replace(language=language, split="train", labels=labels))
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
    language = settings.translate_to
    warnings = []
    for cleaning in sorted({settings.cleaning, scoring_cleaning(settings)} - {"none"}):
        untranslated = (document for document in documents if language in ("", document.language))
        emptied = Counter(d.language for d in untranslated if not clean(d.text, cleaning).strip())
        if emptied:
            counts = ", ".join(f"{language} {count}" for language, count in emptied.items())
            warnings.append(f"The cleaning {cleaning} leaves {emptied.total()} texts empty ({counts}).")
    return warnings

"""Where a study's translations come from: a supplied file, or a translator that has their languages."""

from contextlib import suppress

from framing.data.corpus import Corpus, Document
from framing.data.errors import InputError
from framing.data.supplied_translations import load_translations
from framing.data.varieties import written_form
from framing.engine.hub.models import revision_of
from framing.engine.hub.translator_codes import TranslatorCodes
from framing.engine.study.settings import Settings
from framing.engine.study.suiting import target_named
from framing.engine.study.supplement import Supplement, translation_key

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

"""Resolves the settings whose meaning depends on the corpus, such as the names of languages."""

from framing.data.corpus import Corpus
from framing.data.varieties import written_form
from framing.engine.study.orders import match_language
from framing.engine.study.settings import Settings


def resolve_settings(settings: Settings, corpus: Corpus) -> Settings:
    """Return the settings as they are stored with a run."""
    # The first release could put copies of one text on both sides of a split, and stored `copies=auto`.
    # `together` is stored only for a corpus in which that could happen, so that other stored stages stay reusable.
    return settings.model_copy(
        update={
            "copies": "together" if corpus.copies_to_split else "auto",
            "languages": _named_as_in(corpus, settings.languages),
            "mlm_languages": _named_as_in(corpus, settings.mlm_languages),
            "augment": tuple(dict.fromkeys(target_named(variety, corpus) for variety in settings.augment)),
            "translate_to": settings.translate_to and target_named(settings.translate_to, corpus),
        }
    )


def _named_as_in(corpus: Corpus, typed: tuple[str, ...]) -> tuple[str, ...]:
    if corpus.order_column:
        return tuple(dict.fromkeys(match_language(name, corpus.languages) for name in typed))
    return tuple(dict.fromkeys(corpus.language_named(name) for name in typed))


def target_named(variety: str, corpus: Corpus) -> str:
    """Return the corpus's own name for a language to translate into, so that its texts stay as they are."""
    form = written_form(variety)
    if corpus.order_column:
        return form
    name = corpus.language_named(variety)
    is_own = name in corpus.languages and (variety == name or written_form(corpus.variety(name)) == form)
    return name if is_own else form

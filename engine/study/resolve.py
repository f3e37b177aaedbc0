"""Settings whose meaning depends on the corpus."""

from framing.data.corpus import Corpus
from framing.data.varieties import written_form
from framing.engine.study.settings import Settings


def suited_to_corpus(settings: Settings, corpus: Corpus) -> Settings:
    """A stored `copies=auto` splits as the first release did, so `together` is stored wherever the two differ."""
    copies = "auto" if not corpus.copies_to_split else "apart" if settings.copies == "apart" else "together"
    return settings.model_copy(
        update={
            "copies": copies,
            "languages": tuple(dict.fromkeys(map(corpus.language_named, settings.languages))),
            "mlm_languages": tuple(dict.fromkeys(map(corpus.language_named, settings.mlm_languages))),
            "augment": tuple(dict.fromkeys(target_named(variety, corpus) for variety in settings.augment)),
            "translate_to": settings.translate_to and target_named(settings.translate_to, corpus),
        }
    )


def target_named(variety: str, corpus: Corpus) -> str:
    """The corpus's own name for a language to translate into, so that texts in that language stay as they are."""
    form, name = written_form(variety), corpus.language_named(variety)
    is_own = name in corpus.languages and (variety == name or written_form(corpus.variety(name)) == form)
    return name if is_own else form

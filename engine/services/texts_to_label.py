"""Reading new texts as the runs that are to label them read their own."""

from collections.abc import Mapping
from dataclasses import replace

from framing.data.corpus import Corpus
from framing.data.errors import AmbiguousColumn
from framing.data.languages import UNDETERMINED
from framing.data.sources import load_to_label
from framing.data.wording import quote
from framing.engine.results.formats.submissions import SourceRows
from framing.engine.services.predictor import Predictor
from framing.engine.study.settings import Settings, as_typed, make_settings

_INHERITED = ("text_column", "language_column", "id_column", "label_column", "label_separator", "label_map", "subtask")


def read_texts(source: str, predictor: Predictor, stated: Mapping[str, str]) -> tuple[Corpus, SourceRows]:
    given, inherited = make_settings({"task": predictor.task}, stated), _agreed(predictor, _INHERITED, stated)
    corpus, rows = _read(source, given, inherited)
    changed = dict(inherited)
    if UNDETERMINED in corpus.languages:
        changed |= _agreed(predictor, ("language",), stated)
    if not corpus.labels:  # any gold labels may be under a usual name
        changed.pop("label_column", None)
    return (corpus, rows) if changed == inherited else _read(source, given, changed)


def _agreed(predictor: Predictor, names: tuple[str, ...], stated: Mapping[str, str]) -> dict[str, object]:
    """What all the runs were told, and is not `stated` anew."""
    first, *others = (model.settings for model in predictor.models)
    return {
        name: value
        for name in set(names) - stated.keys()
        if all(getattr(other, name) == getattr(first, name) for other in others)
        and as_typed(value := getattr(first, name)).lower() not in ("", "none" * name.endswith("_column"))
    }


def _read(source: str, given: Settings, inherited: dict[str, object]) -> tuple[Corpus, SourceRows]:
    """A column that the source lacks is looked for by its usual names."""
    try:
        return load_to_label(source, given.model_copy(update=inherited))
    except AmbiguousColumn as error:
        if (lacking := error.setting) not in inherited:
            raise
    corpus, rows = _read(source, given, {name: column for name, column in inherited.items() if name != lacking})
    if lacking != "text_column":
        return corpus, rows
    warning = (
        f"The run was trained on the column {quote(str(inherited[lacking]))}, which {source} lacks. "
        "Its texts are taken from the column with a usual name. Choose another with --set text_column=NAME."
    )
    return replace(corpus, warnings=(*corpus.warnings, warning)), rows

"""Labelling new texts with finished runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from framing.data.corpus import Corpus, Document
from framing.data.errors import InputError
from framing.data.options import ReadOptions
from framing.data.wording import counted
from framing.engine.hub.models import OnProgress
from framing.engine.jobs.inference import FinishedModel, Label
from framing.engine.planning.extra_data import emptied_by_cleaning
from framing.engine.planning.placement import place
from framing.engine.planning.translations import plan_translations
from framing.engine.results.formats.files import write_text
from framing.engine.results.formats.submissions import Labelled, last_split, render_labelled
from framing.engine.results.gold_scores import gold_scores
from framing.engine.scoring.decisions import decide, decide_coarsely
from framing.engine.scoring.gold import coarsening
from framing.engine.services.predictor import Predictor, drift_warnings
from framing.engine.services.rebuilding import weights_at_hand
from framing.engine.services.texts_to_label import read_texts
from framing.engine.store.database import Database
from framing.engine.study.rows import Text, scoring_cleaning, text_of
from framing.engine.study.settings import Operation, Settings, make_settings
from framing.engine.workers.local.inference import run_inference

_TRANSLATION_SETTINGS = ("translations", "translator")


def predict(
    db: Database,
    run_ids: Sequence[int],
    source: str,
    settings: Mapping[str, str],
    progress: OnProgress,
    *,
    split: str = "all",
    coarse: bool = False,
) -> Labelled:
    """`settings` say how to read and translate `source`, and on which device. `split` may also be all or last."""
    given = make_settings(settings)
    changeable = (*_TRANSLATION_SETTINGS, "coarse_rule")
    allowed = [*ReadOptions.model_fields, *changeable, "device", "threads", "piece_tokens"]
    if fixed := sorted(settings.keys() - set(allowed)):
        raise InputError(f"{fixed[0]} is fixed by the run. Labelling can set {', '.join(allowed)}.")
    changes = given.of(Operation) | {name: getattr(given, name) for name in changeable if name in settings}
    predictor = Predictor.of(db, run_ids, changes)
    models, (mapping, rule) = predictor.models, predictor.coarse_task
    if coarse and not mapping:
        raise InputError("--coarse needs a run with the setting coarse_labels.")
    corpus, rows = read_texts(source, predictor, settings)
    documents = _chosen(list(corpus.documents), split, source)
    requests = [(model, _texts(documents, corpus, model)) for model in models]
    with weights_at_hand(db, predictor.runs, progress) as rebuilt:
        arrays = run_inference(Label(requests, _device(models[0].settings), given.threads), progress)
    emptied = {warning for model in models for warning in emptied_by_cleaning(documents, model.settings)}
    warnings = [*rebuilt, *drift_warnings(db, predictor.runs), *corpus.warnings, *emptied]
    labels, probabilities = predictor.fuse(arrays)
    marks = decide(probabilities, predictor.task, np.array(predictor.thresholds))
    if coarse and not predictor.is_coarse:
        labels, merge = coarsening(labels, mapping)
        probabilities, marks = probabilities @ merge, decide_coarsely(probabilities, merge, rule)
        if against := int((marks.argmax(axis=1) != probabilities.argmax(axis=1)).sum()):
            warnings.append(
                f"In {against:,} of {counted(len(marks), 'row')} the label is not the most probable one, since the "
                "fine label is mapped and the probabilities are summed. To go by the sums: --set coarse_rule=summed."
            )
    predicted = [tuple(compress(labels, row)) for row in marks]
    labelled = Labelled(predictor.task, labels, documents, probabilities, predicted, warnings, rows)
    scores = gold_scores(labelled, predictor.corpora, mapping if coarse or predictor.is_coarse else {})
    return replace(labelled, scores=scores)


def _chosen(documents: list[Document], split: str, source: str) -> list[Document]:
    split = last_split(documents) if split == "last" else split
    if not (chosen := [document for document in documents if split in ("all", document.split)]):
        raise InputError(f"{source} has no split {split!r}. It has {', '.join(sorted({d.split for d in documents}))}.")
    return chosen


def _texts(documents: list[Document], corpus: Corpus, model: FinishedModel) -> list[Text]:
    settings = model.settings
    needed = [(d, settings.translate_to) for d in documents if settings.translate_to not in ("", d.language)]
    if needed and not settings.translations and not settings.translator:
        raise InputError(
            f"Run {model.run} reads supplied translations. Supply these texts' with --set translations=FILE, "
            "or have them translated with --set translator=MODEL."
        )
    if not settings.translations and any(document.language == "und" for document, _ in needed):
        raise InputError(f"Run {model.run} translates its texts, so it needs their language: --set language=CODE.")
    supplement = plan_translations(needed, corpus, settings)
    return [text_of(document, settings.translate_to, scoring_cleaning(settings), supplement) for document in documents]


def _device(settings: Settings) -> str:
    try:
        return place([settings]).devices[0]
    except InputError:  # every GPU is busy, perhaps with our own engine
        if settings.device != "auto":
            raise
        return "cpu"


def write_labelled(labelled: Labelled, format: str, path: Path, check: Callable[[Path], object] = id) -> list[Path]:
    """Several files go into the folder `path` as en.txt, fr.txt…, or, given a file's name, beside it as name-en.txt…"""
    files = render_labelled(labelled, format)
    if format == "semeval" and (path.is_dir() or (len(files) > 1 and not path.suffix)):
        try:
            path.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"The folder {path} cannot be made: {error.strerror}. Choose another.") from None
        targets = [path / f"{language}.txt" for language in files]
    else:
        targets = [path.with_stem(f"{path.stem}-{language}") if len(files) > 1 else path for language in files]
    for target in targets:
        check(target)
    for target, text in zip(targets, files.values(), strict=True):
        write_text(text, target)
    return targets


def labelled_text(labelled: Labelled, format: str) -> str:
    """For standard output, which holds one file."""
    files = render_labelled(labelled, format)
    if len(files) > 1:
        raise InputError(f"A SemEval submission is a file a language ({', '.join(files)}). Give -o a folder for them.")
    return "".join(files.values())

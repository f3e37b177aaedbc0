"""Labelling new texts with finished runs, and exporting a run's model."""

from framing.engine.planning.translations import plan_translations
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from framing.data.corpus import Corpus, Document
from framing.data.errors import AmbiguousColumn, InputError
from framing.data.options import ReadOptions
from framing.data.sources import load_to_label
from framing.data.wording import quote
from framing.engine.hub.models import OnProgress, revision_of
from framing.engine.jobs.inference import Export, FinishedModel, Label
from framing.engine.planning.extra_data import emptied_by_cleaning
from framing.engine.planning.placement import place
from framing.engine.results.formats.files import write_text
from framing.engine.results.formats.submissions import Labelled, SourceRows, last_split, render_labelled
from framing.engine.results.fused import fuse_probabilities
from framing.engine.results.loader import threshold_of
from framing.engine.results.stage_notes import model_notes
from framing.engine.scoring.decisions import decide
from framing.engine.scoring.gold import coarsening
from framing.engine.services.fusion import fused_threshold, label_thresholds, models_of
from framing.engine.services.rebuilding import weights_at_hand
from framing.engine.store import contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.arms import FUSION
from framing.engine.study.rows import Text, scoring_cleaning, text_of
from framing.engine.study.settings import Operation, Settings, make_settings
from framing.engine.study.supplement import Supplement
from framing.engine.workers.local.inference import run_inference

_TRANSLATION_SETTINGS = ("translations", "translator")
_INHERITED_COLUMNS = ("text_column", "language_column", "id_column")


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
    allowed = [*ReadOptions.model_fields, *_TRANSLATION_SETTINGS, "device", "threads", "piece_tokens"]
    if fixed := sorted(settings.keys() - set(allowed)):
        raise InputError(f"{fixed[0]} is fixed by the run. Labelling can set {', '.join(allowed)}.")
    runs = models_of(db, reads.runs_by_id(db, run_ids))
    changes = {
        **given.of(Operation),
        **{name: getattr(given, name) for name in _TRANSLATION_SETTINGS if name in settings},
    }
    models = [_finished_model(db, run, changes) for run in runs]
    threshold = threshold_of(db, runs[0]) if len(runs) == 1 else fused_threshold(db, runs)
    corpora = [contents.corpus(db, contents.setup_of(db, run).corpus) for run in runs]
    mapping = next((m.settings.coarse_labels for m in models if m.settings.coarse_labels), {})
    if coarse and not mapping:
        raise InputError("--coarse needs a run with the setting coarse_labels.")
    corpus, rows = _read(source, given, _columns_of(models, settings))
    documents = _chosen(list(corpus.documents), split, source)
    requests = [(model, _texts(documents, corpus, model)) for model in models]
    with weights_at_hand(db, runs, progress) as rebuilt:
        arrays = run_inference(Label(requests, _device(models[0].settings), given.threads), progress)
    labels, probabilities = fuse_probabilities(
        [
            (c.trained_labels, array, m.settings.coarse_labels)
            for c, array, m in zip(corpora, arrays, models, strict=True)
        ]
    )
    own = label_thresholds(db, runs)
    marks = decide(probabilities, corpora[0].task, np.array([own[label] for label in labels]) if own else threshold)
    if coarse and not set(labels) <= set(mapping.values()):  # a fusion may have made them coarse already
        labels, merge = coarsening(labels, mapping)
        probabilities, marks = probabilities @ merge, marks @ merge > 0
    predicted = [tuple(label for label, marked in zip(labels, row, strict=True) if marked) for row in marks]
    emptied = {warning for model in models for warning in emptied_by_cleaning(documents, model.settings)}
    notes = [*rebuilt, *_model_notes(db, runs)]
    warnings = [*notes, *corpus.warnings, *emptied]
    return Labelled(corpora[0].task, labels, documents, probabilities, predicted, warnings, rows)


def export_model(db: Database, run_id: int, folder: Path, progress: OnProgress = lambda *_: None) -> list[str]:
    """Write a folder that `AutoModelForSequenceClassification` loads. Its configuration holds the threshold.

    Returns what its user must be warned of. The configuration holds any drift too.
    """
    [run] = reads.runs_by_id(db, [run_id])
    if run.arm == FUSION:
        members = ", ".join(str(member.id) for member in reads.fusion_members(db, run.id))
        raise InputError(f"Run {run.id} is a fusion, which is no one model. Export its members: runs {members}.")
    folder = folder.expanduser().resolve()
    if not folder.parent.is_dir() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise InputError(f"{folder} must be a new or empty folder, in one that exists. Nothing was written.")
    model = _finished_model(db, run, {})
    with weights_at_hand(db, [run], progress) as rebuilt:
        drifts = _model_notes(db, [run])
        facts = {
            "threshold": threshold_of(db, run),
            **({"label_thresholds": own} if (own := label_thresholds(db, [run])) else {}),
            "text_cleaning": scoring_cleaning(model.settings),
            "text_translated_to": model.settings.translate_to or None,
            **({"drift": " ".join(drifts)} if drifts else {}),
        }
        progress("building the whole model", 0, 0)
        run_inference(Export(model, folder, facts), lambda *_: None)
    long_texts = model.settings.long_texts
    cut = f"The run read long texts by {long_texts}, and a standard model reads their start, so its labels may differ."
    return [*rebuilt, *drifts, *[cut] * (long_texts != "head")]


def _model_notes(db: Database, runs: Sequence[RunRecord]) -> list[str]:
    ends = reads.drifted_ends(db, (run.id for run in runs))
    return [note for run_id, stage in ends.items() for note in model_notes(run_id, stage)]


def _finished_model(db: Database, run: RunRecord, changes: Mapping[str, object]) -> FinishedModel:
    if run.finished is None:
        raise InputError(f"Run {run.id} is {run.status}. Only a finished run can be used: wait for it, or resume it.")
    setup = contents.setup_of(db, run)
    settings, stage = setup.settings.model_copy(update=changes), reads.paths(db, [run.id])[run.id][-1]
    if "translator" in changes and "translations" not in changes:
        settings = settings.model_copy(update={"translations": ""})
    elif settings.translations and "translations" not in changes:
        settings = settings.model_copy(update={"translations": "", "translator": ""})  # that file is for other texts
    return FinishedModel(run.id, stage, settings, setup.revision, contents.snapshot(db, setup.corpus), db.folder)


def _columns_of(models: Sequence[FinishedModel], given: Mapping[str, str]) -> dict[str, str]:
    """The columns that all these runs were told to read, and that are not `given` anew."""
    named = {name: {getattr(model.settings, name) for model in models} for name in _INHERITED_COLUMNS}
    agreed = {name: columns.pop() for name, columns in named.items() if len(columns) == 1 and name not in given}
    return {name: column for name, column in agreed.items() if column.lower() not in ("", "none")}


def _read(source: str, given: Settings, inherited: dict[str, str]) -> tuple[Corpus, SourceRows]:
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
        f"The run was trained on the column {quote(inherited[lacking])}, which {source} lacks. "
        "Its texts are taken from the column with a usual name. Choose another with --set text_column=NAME."
    )
    return replace(corpus, warnings=(*corpus.warnings, warning)), rows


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


def write_labelled(labelled: Labelled, format: str, path: Path) -> list[Path]:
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
    for target, text in zip(targets, files.values(), strict=True):
        write_text(text, target)
    return targets


def labelled_text(labelled: Labelled, format: str) -> str:
    """For standard output, which holds one file."""
    files = render_labelled(labelled, format)
    if len(files) > 1:
        raise InputError(f"A SemEval submission is a file a language ({', '.join(files)}). Give -o a folder for them.")
    return "".join(files.values())

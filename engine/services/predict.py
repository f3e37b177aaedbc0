"""Labels new texts with finished runs.

The texts are read, translated and cleaned as the runs' own were, and get the runs' thresholds. Several runs are
*fused*: their probabilities are averaged before any label is chosen.

The setting `coarse_labels` maps a corpus's fine labels onto fewer, *coarse* ones. The user may ask for those instead.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from framing.data.corpus import Corpus, Document, Task
from framing.data.errors import AmbiguousColumn, InputError
from framing.data.languages import UNDETERMINED
from framing.data.notes import Note, SetSettings, UseFlag
from framing.data.options import ReadOptions
from framing.data.sources import load_to_label
from framing.data.wording import counted, quote
from framing.engine.hub.models import OnProgress
from framing.engine.jobs.messages import FinishedModel, Label
from framing.engine.planning.extra_data import emptied_by_cleaning, plan_translations
from framing.engine.planning.placement import place
from framing.engine.results.formats.submissions import Labelled, SourceRows, last_split, render_labelled
from framing.engine.results.fused import fuse_probabilities
from framing.engine.results.gold_scores import gold_scores
from framing.engine.results.loader import threshold_of
from framing.engine.results.notes import model_notes
from framing.engine.scoring.decisions import Floats, decide, decide_coarsely
from framing.engine.scoring.gold import coarsening
from framing.engine.services.export import write_text
from framing.engine.services.fusion import fused_threshold, label_thresholds, models_of
from framing.engine.services.rebuilding import weights_at_hand
from framing.engine.store import base_models, contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.rows import Text, real_language, scoring_cleaning, text_of
from framing.engine.study.settings import CoarseRule, Operation, Settings, as_typed, make_settings
from framing.engine.workers.local.inference import run_inference

_CHANGEABLE = ("translations", "translator", "coarse_rule")
"""These are the run's own settings that a user may change for labelling."""
_ALLOWED = (*ReadOptions.model_fields, *_CHANGEABLE, "device", "threads", "piece_tokens")
"""These are all the settings that a user may give for labelling. The run fixes every other one."""
_INHERITED = (
    "text_column",
    "pair_column",
    "language_column",
    "order_column",
    "id_column",
    "label_column",
    "label_separator",
    "label_map",
    "subtask",
)
"""New texts are read with these settings of the runs, unless the user gives others."""


@dataclass(frozen=True)
class Predictor:
    """Holds the trained runs that label together, with each one's model and corpus, and their common thresholds."""

    runs: list[RunRecord]
    models: list[FinishedModel]
    corpora: list[Corpus]
    threshold: float | None
    """This is None for a single-label task."""
    label_thresholds: dict[str, float]
    """A label that is listed here has its own threshold in place of `threshold`."""

    @classmethod
    def of(cls, db: Database, run_ids: Sequence[int], changes: Mapping[str, object]) -> "Predictor":
        """Read what is needed to label with these runs. `changes` override the runs' settings.

        A run that is itself a fusion is replaced by the runs that it fuses.
        """
        runs = models_of(db, reads.runs_by_id(db, run_ids))
        models = [_finished_model(db, run, changes) for run in runs]
        corpora = [Corpus.from_bytes(model.corpus) for model in models]
        if len({corpus.has_pairs for corpus in corpora}) > 1:
            raise InputError("Some of these runs read sentence pairs and others single texts. Use each by itself.")
        threshold = threshold_of(db, runs[0]) if len(runs) == 1 else fused_threshold(db, runs)
        return cls(runs, models, corpora, threshold, label_thresholds(db, runs))

    @property
    def task(self) -> Task:
        return self.corpora[0].task

    @property
    def reads_pairs(self) -> bool:
        return self.corpora[0].has_pairs

    @property
    def labels(self) -> tuple[str, ...]:
        """Return the labels that the runs give together. Fusing empty arrays finds them without running a model."""
        labels, _ = self.fuse([np.zeros((0, len(corpus.trained_labels))) for corpus in self.corpora])
        return labels

    @property
    def thresholds(self) -> list[float]:
        """Return one threshold for each label. A single-label task has none."""
        if self.threshold is None:
            return []
        return [self.label_thresholds.get(label, self.threshold) for label in self.labels]

    @property
    def coarse_task(self) -> tuple[Mapping[str, str], CoarseRule]:
        """Return the settings coarse_labels and coarse_rule of the first run that has coarse labels."""
        for model in self.models:
            if model.settings.coarse_labels:
                return model.settings.coarse_labels, model.settings.coarse_rule
        return {}, self.models[0].settings.coarse_rule

    @property
    def is_coarse(self) -> bool:
        """Return whether its labels are the coarse ones already, as they are after a fusion with a coarser run."""
        mapping, _ = self.coarse_task
        return set(self.labels) <= set(mapping.values())

    def fuse(self, arrays: Sequence[Floats]) -> tuple[tuple[str, ...], Floats]:
        """Given each model's probabilities, return the common labels and their mean probabilities."""
        members = []
        for corpus, probabilities, model in zip(self.corpora, arrays, self.models, strict=True):
            members.append((corpus.trained_labels, probabilities, model.settings.coarse_labels))
        return fuse_probabilities(members)


def _finished_model(db: Database, run: RunRecord, changes: Mapping[str, object]) -> FinishedModel:
    """Gather what another process needs to load the run's model, with `changes` applied to its settings."""
    if run.finished is None:
        raise InputError(f"Run {run.id} is {run.status}. Only a finished run can be used: wait for it, or resume it.")
    setup = contents.setup_of(db, run)
    changes = {**changes, "model": base_models.locate(db, setup)}
    if setup.settings.translations and "translations" not in changes:
        # The run's file holds translations of other texts. No translator replaces it unless the user names one.
        changes = {"translations": "", "translator": "", **changes}
    stage = reads.paths(db, [run.id])[run.id][-1]
    settings = setup.settings.model_copy(update=changes)
    return FinishedModel(run.id, stage, settings, setup.revision, contents.snapshot(db, setup.corpus), db.folder)


def drift_warnings(db: Database, runs: Sequence[RunRecord]) -> list[Note]:
    """Return a note for each run whose weights were rebuilt, and may not be the ones that were scored."""
    last_stages = reads.drifted_ends(db, (run.id for run in runs))
    return [note for run_id, stage in last_stages.items() for note in model_notes(run_id, stage)]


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
    """Label the texts of `source`, and score them if they have gold labels.

    `settings` say how to read and translate the source, and on which device to run. `split` is the name of a split,
    "all", or "last" for the one that a submission covers.
    """
    given = make_settings(settings)
    forbidden = sorted(settings.keys() - set(_ALLOWED))
    if forbidden:
        raise InputError(f"{forbidden[0]} is fixed by the run. Labelling can set {', '.join(_ALLOWED)}.")
    changes = given.of(Operation) | {name: getattr(given, name) for name in _CHANGEABLE if name in settings}
    predictor = Predictor.of(db, run_ids, changes)
    mapping, _ = predictor.coarse_task
    if coarse and not mapping:
        raise InputError("There are no coarse labels to give, because the run lacks the setting coarse_labels.")

    corpus, rows = _read_source(source, predictor, settings)
    _check_pairs(source, corpus, predictor)
    documents = _documents_of_split(list(corpus.documents), split, source)
    requests = [(model, _texts_for(model, documents, corpus)) for model in predictor.models]
    with weights_at_hand(db, predictor.runs, progress) as rebuild_notes:
        arrays = run_inference(Label(requests, _device(predictor.models[0].settings), given.threads), progress)

    warnings: list[str] = [*rebuild_notes, *drift_warnings(db, predictor.runs), *corpus.warnings]
    for model in predictor.models:
        warnings += [note for note in emptied_by_cleaning(documents, model.settings) if note not in warnings]
    labelled = _decide(predictor, arrays, documents, coarse=coarse and not predictor.is_coarse)
    labelled = replace(labelled, warnings=[*warnings, *labelled.warnings], rows=rows)
    gold_mapping = mapping if coarse or predictor.is_coarse else {}
    return replace(labelled, scores=list(gold_scores(labelled, predictor.corpora, gold_mapping)))


def _decide(predictor: Predictor, arrays: Sequence[Floats], documents: list[Document], *, coarse: bool) -> Labelled:
    """Fuse the models' probabilities, and choose each document's labels."""
    labels, probabilities = predictor.fuse(arrays)
    warnings: list[str] = []
    if coarse:
        mapping, rule = predictor.coarse_task
        labels, merge = coarsening(labels, mapping)  # `merge` is a matrix that maps fine labels to coarse ones.
        chosen = decide_coarsely(probabilities, merge, rule)
        probabilities = probabilities @ merge
        less_probable = int((chosen.argmax(axis=1) != probabilities.argmax(axis=1)).sum())
        if less_probable:
            text = (
                f"In {less_probable:,} of {counted(len(chosen), 'row')} the label is not the most probable one, since "
                "the fine label is mapped and the probabilities are summed."
            )
            warnings.append(Note("caveat", text, SetSettings({"coarse_rule": "summed"}, purpose="To go by the sums")))
    else:
        chosen = decide(probabilities, predictor.task, np.array(predictor.thresholds))
    predicted = [tuple(compress(labels, row)) for row in chosen]
    return Labelled(predictor.task, labels, documents, probabilities, predicted, warnings)


def _read_source(source: str, predictor: Predictor, stated: Mapping[str, str]) -> tuple[Corpus, SourceRows]:
    """Read the source with the settings that the user `stated`, and otherwise with the runs' own.

    It is read a second time in two cases. If some texts have no language, they get the runs' setting `language`. If no
    labels were found, the runs' `label_column` is dropped.
    """
    given = make_settings({"task": predictor.task}, stated)
    inherited = _common_settings(predictor, _INHERITED, stated)
    corpus, rows = _read_with(source, given, inherited)
    revised = dict(inherited)
    if any(_has_no_language(document, corpus) for document in corpus.documents):
        revised |= _common_settings(predictor, ("language",), stated)
    if not corpus.labels:  # The source may still have gold labels, under one of the usual names.
        revised.pop("label_column", None)
    if revised == inherited:
        return corpus, rows
    return _read_with(source, given, revised)


def _common_settings(predictor: Predictor, names: Sequence[str], stated: Mapping[str, str]) -> dict[str, object]:
    """Return those of these settings that all the runs were given alike, and that the user has not `stated` anew."""
    common = {}
    for name in names:
        value, *others = (getattr(model.settings, name) for model in predictor.models)
        typed = as_typed(value).lower()
        if name in stated or not typed or any(other != value for other in others):
            continue
        # A setting such as id_column=none is not inherited, so that the new texts' ids still reach the output.
        # But pair_column=none is, because a model that was trained on single texts cannot read pairs.
        if name.endswith("_column") and typed == "none" and name != "pair_column":
            continue
        common[name] = value
    return common


def _read_with(source: str, given: Settings, inherited: dict[str, object]) -> tuple[Corpus, SourceRows]:
    """Read the source. If it lacks a column that an inherited setting names, look for one with a usual name."""
    try:
        return load_to_label(source, given.model_copy(update=inherited))
    except AmbiguousColumn as error:
        if error.setting not in inherited:
            raise
        lacking = error.setting
    corpus, rows = _read_with(source, given, {name: value for name, value in inherited.items() if name != lacking})
    if lacking not in ("text_column", "pair_column"):
        return corpus, rows
    note = Note(
        "caveat",
        f"The run was trained on the column {quote(str(inherited[lacking]))}, which {source} lacks. "
        f"A column with a usual name takes its place. The setting {lacking} chooses another.",
    )
    return replace(corpus, warnings=(*corpus.warnings, note)), rows


def _check_pairs(source: str, corpus: Corpus, predictor: Predictor) -> None:
    """Refuse single texts for a model that was trained on pairs, and pairs for one that was not."""
    run = predictor.runs[0].id
    if predictor.reads_pairs and not corpus.has_pairs:
        raise InputError(
            f"Run {run} was trained on sentence pairs, but {source} gives only one text for each row. "
            "Name the column of the second text with the setting pair_column."
        )
    if corpus.has_pairs and not predictor.reads_pairs:
        raise InputError(
            f"Run {run} was trained on single texts, but {source} holds sentence pairs.",
            SetSettings({"pair_column": "none"}, purpose="To label only the first text of each"),
        )


def _has_no_language(document: Document, corpus: Corpus) -> bool:
    if corpus.order_column:
        return document.written_in is None
    return document.language == UNDETERMINED


def _documents_of_split(documents: list[Document], split: str, source: str) -> list[Document]:
    if split == "last":
        split = last_split(documents)
    chosen = [document for document in documents if split in ("all", document.split)]
    if not chosen:
        present = sorted({document.split for document in documents})
        raise InputError(f"{source} has no split {split!r}. It has {', '.join(present)}.")
    return chosen


def _texts_for(model: FinishedModel, documents: list[Document], corpus: Corpus) -> list[Text]:
    """Return the documents' texts, each with the translation and cleaning that this model needs."""
    settings = model.settings
    target = settings.translate_to
    foreign = [document for document in documents if target not in ("", real_language(document))]
    if foreign and not settings.translations and not settings.translator:
        raise InputError(
            f"Run {model.run} was trained on supplied translations, so these texts need translating too. "
            "Supply their translations with the setting translations=FILE.",
            SetSettings({"translator": Settings().translator}, purpose="To have a model translate them instead"),
        )
    # Supplied translations are found by id, so they need no language. The exception is a corpus with `order_column`:
    # there a text without a language falls back on that column's value, which could be mistaken for one, such as "en".
    needs_language = bool(target) and (not settings.translations or bool(corpus.order_column))
    if needs_language and any(_has_no_language(document, corpus) for document in documents):
        raise InputError(
            f"Run {model.run} translates its texts, so it needs to know their language. "
            "Add a column language, or name it with the setting language, as in language=de."
        )
    supplement = plan_translations([(document, target) for document in foreign], corpus, settings)
    return [text_of(document, target, scoring_cleaning(settings), supplement) for document in documents]


def _device(settings: Settings) -> str:
    """Choose the device to label on. With device=auto, the CPU is used if no GPU is free."""
    try:
        return place([settings]).devices[0]
    except InputError:  # Every GPU is busy, perhaps with our own engine.
        if settings.device != "auto":
            raise
        return "cpu"


def write_labelled(
    labelled: Labelled, format: str, path: Path, check: Callable[[Path], object] = lambda path: None
) -> list[Path]:
    """Write the labelled texts, and return the files. `check` may refuse a path before any file is written.

    A SemEval submission has a file for each language. If `path` is a folder, they go into it as en.txt, fr.txt and so
    on. If it is a file's name such as run.txt, they go beside it as run-en.txt and run-fr.txt.
    """
    files = render_labelled(labelled, format)
    if format == "semeval" and (path.is_dir() or (len(files) > 1 and not path.suffix)):
        try:
            path.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"The folder {path} cannot be made: {error.strerror}. Choose another.") from None
        targets = [path / f"{_in_a_file_name(language)}.txt" for language in files]
    elif len(files) > 1:
        targets = [path.with_stem(f"{path.stem}-{_in_a_file_name(language)}") for language in files]
    else:
        targets = [path]
    for target in targets:
        check(target)
    for target, text in zip(targets, files.values(), strict=True):
        write_text(text, target)
    return targets


def _in_a_file_name(value: str) -> str:
    """Escape what a file's name cannot hold. With `order_column`, a value is any text, such as "law/EU"."""
    escaped = []
    for character in value:
        is_unsafe = character in "%/\\" or not character.isprintable()
        escaped.append(f"%{ord(character):02X}" if is_unsafe else character)
    return "".join(escaped)


def labelled_text(labelled: Labelled, format: str) -> str:
    """Return the labelled texts for standard output, which can hold only one file."""
    files = render_labelled(labelled, format)
    if len(files) > 1:
        raise InputError(
            f"A SemEval submission has a file for each language ({', '.join(files)}).",
            UseFlag("output", "submission", purpose="To write them into a folder"),
        )
    return "".join(files.values())

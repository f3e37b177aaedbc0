"""Labels new texts with finished runs: it reads the texts as the runs read their own, and applies their thresholds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from framing.data.corpus import Corpus, Document, Task
from framing.data.errors import AmbiguousColumn, InputError
from framing.data.languages import UNDETERMINED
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
from framing.engine.results.stage_notes import model_notes
from framing.engine.scoring.decisions import Floats, decide, decide_coarsely
from framing.engine.scoring.gold import coarsening
from framing.engine.services.export import write_text
from framing.engine.services.fusion import fused_threshold, label_thresholds, models_of
from framing.engine.services.rebuilding import weights_at_hand
from framing.engine.store import base_models, contents, reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.rows import Text, scoring_cleaning, text_of
from framing.engine.study.settings import CoarseRule, Operation, Settings, as_typed, make_settings
from framing.engine.workers.local.inference import run_inference


@dataclass(frozen=True)
class Predictor:
    runs: list[RunRecord]
    models: list[FinishedModel]
    corpora: list[Corpus]
    threshold: float | None
    label_thresholds: dict[str, float]

    @classmethod
    def of(cls, db: Database, run_ids: Sequence[int], changes: Mapping[str, object]) -> "Predictor":
        runs = models_of(db, reads.runs_by_id(db, run_ids))
        models = [_finished_model(db, run, changes) for run in runs]
        threshold = threshold_of(db, runs[0]) if len(runs) == 1 else fused_threshold(db, runs)
        return cls(runs, models, [Corpus.from_bytes(m.corpus) for m in models], threshold, label_thresholds(db, runs))

    @property
    def task(self) -> Task:
        return self.corpora[0].task

    @property
    def labels(self) -> tuple[str, ...]:
        return self.fuse([np.zeros((0, len(corpus.trained_labels))) for corpus in self.corpora])[0]

    @property
    def thresholds(self) -> list[float]:
        """One for each label. A single-label task has none."""
        shared = self.threshold
        return [] if shared is None else [self.label_thresholds.get(label, shared) for label in self.labels]

    @property
    def coarse_task(self) -> tuple[Mapping[str, str], CoarseRule]:
        settings = next((m.settings for m in self.models if m.settings.coarse_labels), self.models[0].settings)
        return settings.coarse_labels, settings.coarse_rule

    @property
    def is_coarse(self) -> bool:
        """Whether its labels are the coarse ones already, as after a fusion with a coarser run."""
        return set(self.labels) <= set(self.coarse_task[0].values())

    def fuse(self, arrays: Sequence[Floats]) -> tuple[tuple[str, ...], Floats]:
        members = zip(self.corpora, arrays, self.models, strict=True)
        return fuse_probabilities([(c.trained_labels, array, m.settings.coarse_labels) for c, array, m in members])


def drift_warnings(db: Database, runs: Sequence[RunRecord]) -> list[str]:
    ends = reads.drifted_ends(db, (run.id for run in runs))
    return [note for run_id, stage in ends.items() for note in model_notes(run_id, stage)]


def _finished_model(db: Database, run: RunRecord, changes: Mapping[str, object]) -> FinishedModel:
    if run.finished is None:
        raise InputError(f"Run {run.id} is {run.status}. Only a finished run can be used: wait for it, or resume it.")
    setup = contents.setup_of(db, run)
    settings = setup.settings.model_copy(update={**changes, "model": base_models.locate(db, setup)})
    stage = reads.paths(db, [run.id])[run.id][-1]
    if "translator" in changes and "translations" not in changes:
        settings = settings.model_copy(update={"translations": ""})
    elif settings.translations and "translations" not in changes:
        settings = settings.model_copy(update={"translations": "", "translator": ""})  # that file is for other texts
    return FinishedModel(run.id, stage, settings, setup.revision, contents.snapshot(db, setup.corpus), db.folder)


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

"""Exports a run's model, or each member of a fusion, as a Hugging Face folder.

transformers' own pipeline knows nothing of a run's cleaning, thresholds or way of reading long texts. So the model card
(results/formats/model_card.jinja) holds a snippet that needs only transformers, and predicts as the run did.
"""

import json
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

import jinja2

from framing.data.cleaning import STEPS
from framing.data.errors import InputError
from framing.data.languages import UNDETERMINED, language_name
from framing.data.notes import Note
from framing.data.wording import some
from framing.engine.hub.models import OnProgress, hub_name
from framing.engine.jobs.messages import Export
from framing.engine.results.formats.plain import markdown_text
from framing.engine.services.predict import Predictor, drift_warnings
from framing.engine.services.rebuilding import weights_at_hand
from framing.engine.store import reads
from framing.engine.store.database import Database
from framing.engine.store.records import RunRecord
from framing.engine.study.rows import scoring_cleaning
from framing.engine.workers.local.inference import run_inference

_LONG_TEXTS = {
    "head": "cut a long text unless given truncation=True",
    "head-tail": "read both ends of a long text",
    "windows": "pool the windows of a long text",
}


def export_model(db: Database, run_id: int, folder: Path, progress: OnProgress = lambda *_: None) -> list[str]:
    """Write a folder that `AutoModelForSequenceClassification` loads, and return what its user should be warned of."""
    [run] = reads.runs_by_id(db, [run_id])
    folder = folder.expanduser().resolve()
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not folder.parent.is_dir() or not is_free:
        raise InputError(f"{folder} must be a new or empty folder, in one that exists. Nothing was written.")
    predictor = Predictor.of(db, [run.id], {})
    with weights_at_hand(db, predictor.runs, progress) as rebuilt:
        drifts = drift_warnings(db, predictor.runs)
        models = []
        for subfolder, model in zip(_subfolders(predictor), predictor.models, strict=True):
            models.append((subfolder, model, _config_fields(db, model.run)))
        progress("building the whole model", 0, 0)
        run_inference(Export(models, folder, _model_card(run, predictor, drifts)), lambda *_: None)
    use_snippet = Note("advice", f"{_missed_by_a_pipeline(predictor)} Use the snippet in README.md.")
    return [*rebuilt, *drifts, use_snippet, *_translation_notes(predictor)]


def _subfolders(predictor: Predictor) -> list[str]:
    if len(predictor.runs) == 1:
        return ["."]
    return [f"run-{run.id}" for run in predictor.runs]


def _config_fields(db: Database, run_id: int) -> dict[str, object]:
    """Return what is added to one model's config.json. These describe the model by itself, even within a fusion."""
    alone = Predictor.of(db, [run_id], {})
    settings = alone.models[0].settings
    fields: dict[str, object] = {
        "threshold": alone.threshold,
        "text_cleaning": scoring_cleaning(settings),
        "text_translated_to": settings.translate_to or None,
    }
    if alone.reads_pairs:
        fields["text_pairs"] = True
    if alone.label_thresholds:
        fields["label_thresholds"] = alone.label_thresholds
    drifts = drift_warnings(db, alone.runs)
    if drifts:
        fields["drift"] = " ".join(note.text for note in drifts)
    return fields


def _missed_by_a_pipeline(predictor: Predictor) -> str:
    """Say in one sentence what transformers' pipeline would do otherwise than the run."""
    missed = []
    if len(predictor.models) > 1:
        missed.append(f"fuse the {len(predictor.models)} models")
    for model in predictor.models:
        cleaning = scoring_cleaning(model.settings)
        if cleaning != "none":
            missed.append(f"clean texts (cleaning={cleaning})")
    missed += [_LONG_TEXTS[model.settings.long_texts] for model in predictor.models]
    if predictor.thresholds:
        distinct = list(dict.fromkeys(f"{threshold:.2f}" for threshold in predictor.thresholds))
        missed.append(f"give each label that reaches its threshold ({some(distinct, 4)})")
    mapping, _ = predictor.coarse_task
    if predictor.is_coarse:
        missed.append("sum the fine labels' probabilities into coarse ones")
    elif mapping:
        missed.append("give the coarse labels")
    return f"A bare pipeline would not {', nor '.join(dict.fromkeys(missed))}."


def _translation_notes(predictor: Predictor) -> list[Note]:
    notes = []
    for model in predictor.models:
        if model.settings.translate_to:
            text = (
                f"Run {model.run} reads texts translated into {language_name(model.settings.translate_to)}. "
                "Translate them first, because the snippet does not."
            )
            notes.append(Note("caveat", text))
    return notes


def _model_card(run: RunRecord, predictor: Predictor, drifts: Sequence[Note]) -> str:
    labels = predictor.labels
    members = []
    for folder, model, corpus in zip(_subfolders(predictor), predictor.models, predictor.corpora, strict=True):
        outputs = list(corpus.trained_labels)
        if set(outputs) != set(labels):  # The model is fused with a coarser one, so its outputs add up to those labels.
            outputs = _coarsened(outputs, model.settings.coarse_labels)
        is_local = model.revision.startswith("sha256:")
        members.append(
            {
                "folder": folder,
                "settings": model.settings,
                "cleaning": scoring_cleaning(model.settings),
                "base": "a local model" if is_local else hub_name(model.settings.model)[0],
                "corpus": corpus,
                "outputs": outputs,
            }
        )
    mapping, rule = predictor.coarse_task
    coarse = {}
    if mapping and not predictor.is_coarse:
        coarse = dict(zip(labels, _coarsened(labels, mapping), strict=True))
    notes = [note.text for note in (*_translation_notes(predictor), *drifts)]

    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"code": _as_python, "text": markdown_text}
    template = resources.files("framing.engine.results.formats").joinpath("model_card.jinja").read_text("utf-8")
    return environment.from_string(template).render(
        run=run,
        languages=json.dumps(_languages(run, predictor)),
        order_column=predictor.corpora[0].order_column,
        pairs=predictor.reads_pairs,
        members=members,
        labels=list(labels),
        thresholds=predictor.thresholds,
        coarse=coarse,
        rule=rule,
        steps=STEPS,
        long_texts={model.settings.long_texts for model in predictor.models},
        notes=[_missed_by_a_pipeline(predictor), *notes, predictor.corpora[0].notice],
    )


def _languages(run: RunRecord, predictor: Predictor) -> list[str]:
    """Return the known languages of the run's training texts. With `order_column`, `run.languages` are not those."""
    corpus = predictor.corpora[0]
    if not corpus.order_column:
        return [language for language in run.languages if language != UNDETERMINED]
    found = set()
    for document in corpus.documents:
        if document.split == "train" and document.language in run.languages and document.written_in:
            found.add(document.written_in)
    return sorted(found)


def _coarsened(labels: Sequence[str], mapping: Mapping[str, str]) -> list[str]:
    return [mapping.get(label, mapping.get("*", label)) for label in labels]


def _as_python(value: object) -> str:
    """Write a value as Python code. A backtick in a label is escaped, because it could end the card's code block."""
    return repr(value).replace("`", r"\x60")

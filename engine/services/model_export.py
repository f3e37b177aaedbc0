"""Exporting a run's model, or a fusion's members, with a model card that repeats its predictions."""

import json
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

import jinja2

from framing.data.cleaning import STEPS
from framing.data.errors import InputError
from framing.data.languages import language_name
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


def export_model(db: Database, run_id: int, folder: Path, progress: OnProgress = lambda *_: None) -> list[str]:
    """Each model is a folder that `AutoModelForSequenceClassification` loads. Returns what to warn its user of."""
    [run] = reads.runs_by_id(db, [run_id])
    folder = folder.expanduser().resolve()
    if not folder.parent.is_dir() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise InputError(f"{folder} must be a new or empty folder, in one that exists. Nothing was written.")
    predictor = Predictor.of(db, [run.id], {})
    with weights_at_hand(db, predictor.runs, progress) as rebuilt:
        drifts, parts = drift_warnings(db, predictor.runs), zip(subfolders(predictor), predictor.models, strict=True)
        models = [(name, model, _facts(db, model.run)) for name, model in parts]
        progress("building the whole model", 0, 0)
        run_inference(Export(models, folder, model_card(run, predictor, drifts)), lambda *_: None)
    missed = f"{missed_by_a_pipeline(predictor)} Use the snippet in README.md."
    return [*rebuilt, *drifts, missed, *translation_notes(predictor)]


def _facts(db: Database, run_id: int) -> dict[str, object]:
    alone = Predictor.of(db, [run_id], {})
    settings, drifts = alone.models[0].settings, drift_warnings(db, alone.runs)
    return {
        "threshold": alone.threshold,
        **({"label_thresholds": alone.label_thresholds} if alone.label_thresholds else {}),
        "text_cleaning": scoring_cleaning(settings),
        "text_translated_to": settings.translate_to or None,
        **({"drift": " ".join(drifts)} if drifts else {}),
    }


_LONG_TEXTS = {
    "head": "cut a long text unless given truncation=True",
    "head-tail": "read both ends of a long text",
    "windows": "pool the windows of a long text",
}


def subfolders(predictor: Predictor) -> list[str]:
    return ["."] if len(predictor.runs) == 1 else [f"run-{run.id}" for run in predictor.runs]


def missed_by_a_pipeline(predictor: Predictor) -> str:
    settings = [model.settings for model in predictor.models]
    cuts = some(list(dict.fromkeys(f"{threshold:.2f}" for threshold in predictor.thresholds)), 4)
    missed = [
        *[f"fuse the {len(settings)} models"] * (len(settings) > 1),
        *(f"clean texts (cleaning={cleaning})" for cleaning in map(scoring_cleaning, settings) if cleaning != "none"),
        *(_LONG_TEXTS[own.long_texts] for own in settings),
        *[f"give each label that reaches its threshold ({cuts})"] * bool(cuts),
        *["give the coarse labels"] * bool(predictor.coarse_task[0]),
    ]
    return f"A bare pipeline would not {', nor '.join(dict.fromkeys(missed))}."


def translation_notes(predictor: Predictor) -> list[str]:
    return [
        f"Run {model.run} reads texts translated into {language_name(target)}. Translate them first: no snippet does."
        for model in predictor.models
        if (target := model.settings.translate_to)
    ]


def model_card(run: RunRecord, predictor: Predictor, drifts: Sequence[str]) -> str:
    labels, (mapping, rule) = predictor.labels, predictor.coarse_task
    members = [
        {
            "folder": folder,
            "settings": model.settings,
            "cleaning": scoring_cleaning(model.settings),
            "base": "a local model" if model.revision.startswith("sha256:") else hub_name(model.settings.model)[0],
            "corpus": corpus,
            "outputs": _mapped(own, {} if set(own) == set(labels) else model.settings.coarse_labels),
        }
        for folder, model, corpus in zip(subfolders(predictor), predictor.models, predictor.corpora, strict=True)
        for own in [corpus.trained_labels]
    ]
    coarse = dict(zip(labels, _mapped(labels, mapping), strict=True)) if mapping and not predictor.is_coarse else {}
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"code": _code, "text": markdown_text}
    template = resources.files("framing.engine.results.formats").joinpath("model_card.jinja").read_text("utf-8")
    return environment.from_string(template).render(
        run=run,
        languages=json.dumps([language for language in run.languages if language != "und"]),
        members=members,
        labels=list(labels),
        thresholds=predictor.thresholds,
        coarse=coarse,
        rule=rule,
        steps=STEPS,
        long_texts={model.settings.long_texts for model in predictor.models},
        notes=[missed_by_a_pipeline(predictor), *translation_notes(predictor), *drifts, predictor.corpora[0].notice],
    )


def _mapped(labels: Sequence[str], mapping: Mapping[str, str]) -> list[str]:
    return [mapping.get(label, mapping.get("*", label)) for label in labels]


def _code(value: object) -> str:
    """A backtick in a label would end the block."""
    return repr(value).replace("`", r"\x60")

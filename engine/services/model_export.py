"""Exporting a run's model, or a fusion's members, with a model card that repeats its predictions."""

from pathlib import Path

from framing.data.errors import InputError
from framing.engine.hub.models import OnProgress
from framing.engine.jobs.inference import Export
from framing.engine.services.model_card import missed_by_a_pipeline, model_card, subfolders, translation_notes
from framing.engine.services.predictor import Predictor, drift_warnings
from framing.engine.services.rebuilding import weights_at_hand
from framing.engine.store import reads
from framing.engine.store.database import Database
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

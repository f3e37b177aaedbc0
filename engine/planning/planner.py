"""Reads everything that a study names, checks it, and plans the study. Nothing is written."""

from pathlib import Path
from typing import Any

from framing.data.cache import recall_corpus
from framing.data.corpus import DEMO, Corpus
from framing.data.errors import InputError
from framing.data.notes import Note, SetSettings
from framing.data.wording import some
from framing.engine.hub.models import config_of, revision_of
from framing.engine.planning.devices import check_cluster, visible_gpus
from framing.engine.planning.extra_data import read_supplement
from framing.engine.planning.placement import check_devices_have_precision
from framing.engine.study.definition import Study, checked_sweep
from framing.engine.study.plan import Ingredients, Plan, build_plan
from framing.engine.study.settings import PATH_SETTINGS, Settings, make_settings, refuse_internal

_FROZEN_BY_NAME = {
    *("bert", "big_bird", "camembert", "convbert", "data2vec-text", "deberta", "distilbert", "electra", "ernie", "esm"),
    *("fnet", "gte", "ibert", "jina_embeddings_v3", "layoutlm", "longformer", "luke", "megatron-bert", "mobilebert"),
    *("modernbert", "mra", "nomic_bert", "nystromformer", "rembert", "roberta", "roberta-prelayernorm", "roc_bert"),
    *("roformer", "squeezebert", "tapas", "xlm-roberta", "xlm-roberta-xl", "yoso"),
}
"""In these families, a module's name tells whether it lies beneath the trained layers. Others are frozen by depth."""
_WITH_A_LANGUAGE_MODEL_HEAD = ("ForMaskedLM", "LMHeadModel", "BertForPreTraining")
_CANNOT_TRAIN = {
    "xmod": "is X-MOD, which needs an adapter chosen for each text",
    "perceiver": "is a Perceiver, which reads bytes through an interface of its own",
}


def default_preset(source: str) -> str:
    return "bertastic" if source != DEMO and visible_gpus() else "demo"


def plan_study(study: Study) -> Plan:
    """Read and check all that the study names, and return its plan.

    This can take several seconds, since it reads the corpus and may ask the Hub for a model's revision.
    """
    refuse_internal([*study.settings, *study.sweep, *(name for system in study.systems for name in system.settings)])
    study = anchored(study, Path.cwd())
    study = study.model_copy(update={"preset": study.preset or default_preset(study.data)})
    corpora: dict[str, Corpus] = {}
    warnings: list[str] = []

    def read_corpus(settings: Settings) -> Corpus:
        key = settings.reading.model_dump_json(exclude={"copies"})
        if key not in corpora:
            corpora[key] = recall_corpus(study.data, settings.reading)
            warnings.extend(corpora[key].warnings)
        return corpora[key]

    def gather(settings: Settings) -> Ingredients:
        corpus = read_corpus(settings)
        settings = resolve_for_model(with_models_anchored(settings, Path.cwd()))
        _check_coarse_labels(corpus, settings)
        if settings.cluster:
            check_cluster(settings)
        check_devices_have_precision(settings)
        warnings.extend(masked_lm_warnings(settings))
        return Ingredients(settings, corpus, read_supplement(corpus, settings, warnings), revision_of(settings.model))

    plan = build_plan(study, study.resolved_systems(study.preset), read_corpus, gather)
    plan.warnings = list(dict.fromkeys([*warnings, *_pointless_parts(plan)]))
    plan.study = study.model_copy(update={"name": study.name or default_name(plan)})
    return plan


def default_name(plan: Plan) -> str:
    corpus = next(iter(plan.corpora.values()))
    arms = ", ".join(dict.fromkeys(run.arm for run in plan.runs))
    return f"{corpus.name}: {' '.join(plan.study.orders) or arms}"


def _pointless_parts(plan: Plan) -> list[Note]:
    notes = []
    for run in plan.runs:
        if run.arm == "ordered" and len(run.order) == 1:
            notes.append(Note("caveat", f"The order {run.order[0]} has one stage, so it can show no effect of order."))
    # Every swept value gives a new setup, but only one that changes a result gives a new recipe. So if there are
    # fewer recipes than setups, some values change nothing.
    recipes = {(run.setup.recipe, run.path[0].key) for run in plan.runs if run.path}
    setups = {(run.setup.id, run.path[0].key) for run in plan.runs if run.path}
    if plan.study.sweep and len(recipes) < len(setups):
        swept = ", ".join(plan.study.sweep)
        notes.append(Note("caveat", f"Some values of the sweep of {swept} change nothing under these settings."))
    return notes


def _check_coarse_labels(corpus: Corpus, settings: Settings) -> None:
    mapping = settings.coarse_labels
    if not mapping:
        return
    clear = SetSettings({"coarse_labels": ""}, purpose="To score no coarser task")
    if corpus.task != "single-label":
        raise InputError("coarse_labels needs a single-label corpus.", clear)
    unknown = sorted(mapping.keys() - {"*", *corpus.labels})
    if unknown:
        raise InputError(
            f"coarse_labels names {some(unknown)}, but the labels are {some(corpus.labels, 20)}. "
            "Map those, as in LABEL:COARSE,*:COARSE.",
            clear,
        )
    unmapped = sorted(set(corpus.labels) - mapping.keys())
    if unmapped and "*" not in mapping:
        raise InputError(f"coarse_labels leaves out {some(unmapped, 20)}. Map them, or add *:COARSE.")


def resolve_for_model(settings: Settings) -> Settings:
    """Work out how the model's lower layers are frozen. Raise InputError for a model that could not train."""
    config = config_of(settings.model)
    family = str(config.get("model_type"))
    reason = "is a sequence-to-sequence model" if config.get("is_encoder_decoder") else _CANNOT_TRAIN.get(family)
    if reason:
        raise InputError(f"{settings.model} {reason}. Choose an encoder, such as XLM-R or BERT.")
    if settings.trainable_layers in ("all", 0) or family in _FROZEN_BY_NAME:
        return settings
    if family == "albert":
        raise InputError(
            f"All layers of {settings.model} share their weights, so its top layers cannot train alone.",
            SetSettings({"trainable_layers": "all"}),
        )
    return settings.model_copy(update={"freezing": "by-depth"})


def masked_lm_warnings(settings: Settings) -> list[Note]:
    if not settings.mlm_epochs:
        return [Note("caveat", "mlm_data is not used, because mlm_epochs is 0.")] if settings.mlm_data else []
    architectures = config_of(settings.model).get("architectures") or []
    if any(name.endswith(_WITH_A_LANGUAGE_MODEL_HEAD) for name in architectures):
        return []
    text = (
        f"{settings.model} {'has' if architectures else 'may have'} no pretrained language-model head. "
        "Masked-language-model training would start from a random one, which may harm the encoder. XLM-R, BERT and "
        "DistilBERT have such a head."
    )
    return [Note("caveat", text, SetSettings({"mlm_epochs": "0"}, purpose="To keep this model"))]


def anchored(study: Study, folder: Path) -> Study:
    """Make each of the study's paths absolute, if it exists under `folder`. Names on the Hub stay as they are.

    The engine works in another folder than the command that launched the study.
    """
    systems = tuple(
        system.model_copy(update={"settings": _anchored_settings(system.settings, folder)}) for system in study.systems
    )
    sweep = {}
    for name, values in checked_sweep(study.sweep).items():
        sweep[name] = tuple(_anchored_settings({name: value}, folder)[name] for value in values)
    data = study.data if study.data == DEMO else _anchor(folder, study.data)
    settings = _anchored_settings(study.settings, folder)
    return study.model_copy(update={"data": data, "settings": settings, "systems": systems, "sweep": sweep})


def with_models_anchored(settings: Settings, folder: Path) -> Settings:
    """Make the paths of the model and the translator absolute, if they exist under `folder`.

    `anchored` sees only what the study states, but a model that a preset or a default names may be a local folder too.
    """
    return settings.model_copy(update={key: _anchor(folder, getattr(settings, key)) for key in ("model", "translator")})


def _anchor(folder: Path, name: str) -> str:
    path = folder / Path(name).expanduser()
    return str(path.resolve()) if name and path.exists() else name


def _anchored_settings(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the values with their paths made absolute. Values that were typed as text come back in their own types."""
    parsed = make_settings(values).model_dump(mode="json", include=set(values))
    for name in parsed.keys() & set(PATH_SETTINGS):
        if isinstance(parsed[name], str):
            parsed[name] = _anchor(folder, parsed[name])
        else:
            parsed[name] = [_anchor(folder, path) for path in parsed[name]]
    return parsed

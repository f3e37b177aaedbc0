"""Reading everything that a study names, and planning it. Nothing is written."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from framing.data.cache import recall_corpus
from framing.data.corpus import DEMO, Corpus
from framing.data.errors import InputError
from framing.data.wording import counted
from framing.engine.hub.models import config_of, revision_of
from framing.engine.planning.devices import check_cluster, visible_gpus
from framing.engine.planning.extra_data import read_supplement
from framing.engine.planning.placement import check_devices_have_precision
from framing.engine.study.definition import Study, checked_sweep
from framing.engine.study.plan import Ingredients, Plan, build_plan
from framing.engine.study.settings import PATH_SETTINGS, Settings, make_settings


def default_preset(source: str) -> str:
    return "bertastic" if source != DEMO and visible_gpus() else "demo"


def plan_study(study: Study) -> Plan:
    """Takes from a moment to several seconds, and may ask the Hub for a model's revision."""
    study = anchored(study, Path.cwd())
    study = study.model_copy(update={"preset": study.preset or default_preset(study.data)})
    corpora: dict[tuple[str, bool], Corpus] = {}
    warnings: list[str] = []

    def read_corpus(settings: Settings) -> Corpus:
        if (key := (settings.reading.model_dump_json(exclude={"copies"}), settings.copies == "apart")) not in corpora:
            corpora[key] = recall_corpus(study.data, settings.reading)
            warnings.extend(corpora[key].warnings)
        if settings.copies == "auto" and (copies := corpora[key].copies_to_split):
            warnings.append(
                f"Copies of a text stay on one side of every split ({counted(copies, 'copy', 'copies')}). The first "
                "release parted them, so any stage that it trained on this corpus trains again. For its split and "
                "its stages, use --set copies=apart."
            )
        return corpora[key]

    def gather(settings: Settings) -> Ingredients:
        corpus = read_corpus(settings)
        settings = suited_to_model(with_models_anchored(settings, Path.cwd()))
        _check(corpus, settings, warnings)
        return Ingredients(settings, corpus, read_supplement(corpus, settings, warnings), revision_of(settings.model))

    plan = build_plan(study, study.resolved_systems(study.preset), read_corpus, gather)
    if lone := next((run.order[0] for run in plan.runs if run.arm == "ordered" and len(run.order) == 1), None):
        warnings.append(f"The order {lone} has one language, so it can show no effect of order.")
    if study.sweep and len({(run.setup.recipe, run.path[0].key) for run in plan.runs if run.path}) < len(
        {(run.setup.id, run.path[0].key) for run in plan.runs if run.path}
    ):
        warnings.append(f"Some values of the sweep of {', '.join(study.sweep)} change nothing under these settings.")
    plan.warnings = list(dict.fromkeys(warnings))
    plan.study = study.model_copy(update={"name": study.name or _default_name(plan)})
    return plan


def _check(corpus: Corpus, settings: Settings, warnings: list[str]) -> None:
    if settings.coarse_labels and corpus.task != "single-label":
        raise InputError("coarse_labels needs a single-label corpus. Clear it with --set coarse_labels=.")
    if settings.coarse_labels:
        if unknown := sorted(settings.coarse_labels.keys() - {"*", *corpus.labels}):
            raise InputError(
                f"coarse_labels names {', '.join(unknown)}, but the labels are {', '.join(corpus.labels)}. "
                "Map those, as LABEL:COARSE,*:COARSE, or clear it with --set coarse_labels=."
            )
        if "*" not in settings.coarse_labels and (unmapped := set(corpus.labels) - settings.coarse_labels.keys()):
            raise InputError(f"coarse_labels leaves out {', '.join(sorted(unmapped))}. Map them, or add *:COARSE.")
    if settings.cluster:
        check_cluster(settings)
    check_devices_have_precision(settings)
    warnings += head_warnings(settings)
    if settings.mlm_data and not settings.mlm_epochs:
        warnings.append("mlm_data is not used, because mlm_epochs is 0.")


def _default_name(plan: Plan) -> str:
    corpus = next(iter(plan.corpora.values()))
    return f"{corpus.name}: {' '.join(plan.study.orders) or ', '.join(dict.fromkeys(run.arm for run in plan.runs))}"


_FROZEN_BY_NAME = {
    *("bert", "big_bird", "camembert", "convbert", "data2vec-text", "deberta", "distilbert", "electra", "ernie", "esm"),
    *("fnet", "gte", "ibert", "jina_embeddings_v3", "layoutlm", "longformer", "luke", "megatron-bert", "mobilebert"),
    *("modernbert", "mra", "nomic_bert", "nystromformer", "rembert", "roberta", "roberta-prelayernorm", "roc_bert"),
    *("roformer", "squeezebert", "tapas", "xlm-roberta", "xlm-roberta-xl", "yoso"),
}
"""In these the modules' names tell what lies beneath the trained layers, so their stages keep their released keys."""
_WITH_A_LANGUAGE_MODEL_HEAD = ("ForMaskedLM", "LMHeadModel", "BertForPreTraining")
_CANNOT_TRAIN = {
    "xmod": "is X-MOD, which needs an adapter chosen for each text",
    "perceiver": "is a Perceiver, which reads bytes through an interface of its own",
}


def suited_to_model(settings: Settings) -> Settings:
    """Raises InputError for a model that could not train."""
    config, layers = config_of(settings.model), settings.trainable_layers
    family = config.get("model_type")
    reason = "is a sequence-to-sequence model" if config.get("is_encoder_decoder") else _CANNOT_TRAIN.get(str(family))
    if reason:
        raise InputError(f"{settings.model} {reason}. Choose an encoder, such as XLM-R or BERT.")
    if layers in ("all", 0) or family in _FROZEN_BY_NAME or "freezing" in settings.model_fields_set:
        return settings
    if family == "albert":
        raise InputError(f"All layers of {settings.model} share their weights. Use --set trainable_layers=all, or 0.")
    return settings.model_copy(update={"freezing": "by-depth"})


def head_warnings(settings: Settings) -> list[str]:
    kinds = config_of(settings.model).get("architectures") or []
    if not settings.mlm_epochs or any(kind.endswith(_WITH_A_LANGUAGE_MODEL_HEAD) for kind in kinds):
        return []
    return [
        f"{settings.model} {'has' if kinds else 'may have'} no pretrained language-model head. Masked-language-model "
        "training would start from a random one, which may harm the encoder. Use XLM-R, BERT or DistilBERT, "
        "or --set mlm_epochs=0."
    ]


def anchored(study: Study, folder: Path) -> Study:
    """The study with every path that exists under `folder` made absolute. Hub names stay as they are."""
    anchor = partial(_anchor, folder)
    systems = tuple(
        system.model_copy(update={"settings": _mapped(system.settings, anchor)}) for system in study.systems
    )
    data = study.data if study.data == DEMO else anchor(study.data)
    sweep = {
        key: tuple(_mapped({key: value}, anchor)[key] for value in values)
        for key, values in checked_sweep(study.sweep).items()
    }
    settings = _mapped(study.settings, anchor)
    return study.model_copy(update={"data": data, "settings": settings, "systems": systems, "sweep": sweep})


def with_models_anchored(settings: Settings, folder: Path) -> Settings:
    """A model that a preset or a default names may be a folder too, and the engine may work in another place."""
    return settings.model_copy(update={key: _anchor(folder, getattr(settings, key)) for key in ("model", "translator")})


def _anchor(folder: Path, name: str) -> str:
    path = folder / Path(name).expanduser()
    return str(path.resolve()) if name and path.exists() else name


def _mapped(values: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Values that were typed as text come back in their own types."""
    parsed = make_settings(values).model_dump(mode="json", include=set(values))
    for name in parsed.keys() & set(PATH_SETTINGS):
        parsed[name] = change(parsed[name]) if isinstance(parsed[name], str) else [change(v) for v in parsed[name]]
    return parsed

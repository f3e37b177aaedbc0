"""Reading everything that a study names, and planning it. Nothing is written."""

from pathlib import Path

from framing.data.corpus import DEMO, Corpus
from framing.data.errors import InputError
from framing.data.remembered import recall_corpus
from framing.data.wording import counted
from framing.engine.hub.models import revision_of
from framing.engine.planning.cluster import check_cluster
from framing.engine.planning.devices import visible_gpus
from framing.engine.planning.encoders import head_warnings, suited_to_model
from framing.engine.planning.extra_data import read_supplement
from framing.engine.planning.paths import anchored, with_models_anchored
from framing.engine.planning.precision import check_devices_have_precision
from framing.engine.study.definition import Study
from framing.engine.study.plan import Ingredients, Plan, build_plan
from framing.engine.study.settings import Settings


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

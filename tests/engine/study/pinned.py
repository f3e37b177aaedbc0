"""Studies that between them use every kind of stage and every hashed setting.

pinned.json holds what commit 7387430 made of them, and never changes.
"""

from framing.data.corpus import Corpus, Document
from framing.engine.study.definition import Study
from framing.engine.study.partition import partition
from framing.engine.study.plan import Ingredients, build_plan
from framing.engine.study.rows import Supplement
from tests.support import tiny

ARMS = "shuffled,ordered,shuffled-then-target,shuffled-shards,single,untrained,english-only,translated"
CHANGED = {
    **{"max_length": 99, "weight_decay": 0.2, "adam_epsilon": 1e-6, "clip_norm": 2.0, "precision": "bf16"},
    **{"learning_rate": 3e-5, "head_learning_rate": "same", "batch_size": 5, "max_epochs": 7, "patience": 1},
    **{"stop_on": "f1", "restore_best": False, "trainable_layers": "all", "optimizer": "adam", "warmup_steps": 4},
    **{"schedule": "linear", "mlm_epochs": 2, "mlm_learning_rate": 2e-5, "mlm_batch_size": 3, "mlm_probability": 0.2},
    **{"validation_share": 0.4, "stratify": False, "replay": 0.5, "cleaning": "all", "scoring_cleaning": "none"},
    **{"augment": "en,fr", "threshold_on": "train", "headline": "macro_f1", "watch": "current", "device": "cpu"},
}
FURTHER = Supplement(
    (Document("en", "x", "train", "A further text.", ("money",)),), ("Raw text.",), {"fr>en fr-0": "Given."}, "m2m@1"
)
STUDIES = {
    "defaults": (False, Supplement(), {"orders": ["de,en"], "arms": ARMS}),
    "changed": (True, FURTHER, {"orders": ["fr,en", "de"], "arms": ARMS, "settings": CHANGED}),
    "second seed": (True, Supplement(), {"seeds": 2, "settings": {"score_training": False}}),
}


def corpus_of(multi_label):
    documents = tuple(
        Document(row["language"], row["id"], row["split"], row["text"], tuple(row["labels"].split(",")), group)
        for row in tiny.invent_rows(multi_label=multi_label, train=11, test=2)
        for group in ["shared" if row["id"].endswith("-3") else None]
    )
    return Corpus("pinned", "multi-label" if multi_label else "single-label", tiny.LABELS, documents)


def plan_of(name, **settings):
    multi_label, supplement, fields = STUDIES[name]
    study = Study(preset="demo", **{**fields, "settings": {**fields.get("settings", {}), **settings}})
    corpus = corpus_of(multi_label)
    return build_plan(
        study, study.resolved_systems("demo"), lambda _: corpus, lambda s: Ingredients(s, corpus, supplement, "model@1")
    )


def identity_of(plan):
    """Every hash of the plan, and the documents that each row of its stored probabilities stands for."""
    found = {}
    for setup in {run.setup.id: run.setup for run in plan.runs}.values():
        corpus = plan.corpora[setup.corpus]
        found[f"setup {setup.id}"] = " ".join((setup.recipe, setup.scope, setup.corpus, setup.supplement))
        for (language, role), rows in partition(corpus, setup.validation).items():
            found[f"rows {setup.seed} {language} {role}"] = " ".join(corpus.documents[row].id for row in rows)
    return found | {f"stage {key}": f"{stage.stream} {stage.profile}" for key, stage in plan.stages.items()}

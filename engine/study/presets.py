"""Defines the presets, which are named sets of settings. The papers' whole studies are files in examples/."""

from typing import Any

from framing.data.errors import InputError

_EXIST: dict[str, Any] = {
    "learning_rate": 1e-5,
    "batch_size": 8,
    "patience": 0,
    "validation_share": 0.1,
    "stratify": False,
    "headline": "macro_f1",
}

PRESETS: dict[str, dict[str, Any]] = {
    "demo": {
        "model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "trainable_layers": 2,
        "learning_rate": 1e-4,
        "head_learning_rate": 1e-3,
        "max_length": 128,
    },
    "bertastic": {
        "model": "FacebookAI/xlm-roberta-base",
        "learning_rate": 1e-5,
        "batch_size": 16,
        "max_length": 512,
        "patience": 3,
        "validation_share": 0.3,
        "threshold_on": "train",
    },
    "exist-mbert": {
        **_EXIST,
        "model": "google-bert/bert-base-multilingual-uncased",
        "augment": ["en", "es"],
        "cleaning": "all",
        "optimizer": "adam",
        "adam_epsilon": 1e-8,
        "max_length": 384,
        "max_epochs": 6,
    },
    "exist-xlmr": {
        **_EXIST,
        "model": "FacebookAI/xlm-roberta-base",
        "mlm_epochs": 25,
        "mlm_batch_size": 16,
        "mlm_learning_rate": 5e-5,
        "max_epochs": 3,
        "warmup_steps": 500,
        "schedule": "linear",
        "weight_decay": 0.01,
        "coarse_labels": {"non-sexist": "non-sexist", "*": "sexist"},
    },
}


def preset_values(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise InputError(f"Unknown preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]

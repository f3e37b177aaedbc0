"""Finds a model's files and its revision, in a local folder or on the Hugging Face Hub, without loading the model.

huggingface_hub is imported only where it is needed, because it is slow to import and a local model does not use it.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from framing.data.errors import InputError
from framing.data.progress_bars import lock_by_thread

OnProgress = Callable[[str, int, int], None]
"""This is told a phase, how much of it is done, and its total. A total of 0 means that it is not known."""

MODEL_FILES = ["*config.json", "model*.safetensors*", "*token*.json", "vocab.*", "merges.txt", "*.model", "*.spm"]
_POSITIONS_START_AFTER_PADDING = {
    "camembert",
    "data2vec-text",
    "esm",
    "ibert",
    "layoutlmv3",
    "lilt",
    "longformer",
    "luke",
    "markuplm",
    "mpnet",
    "roberta",
    "roberta-prelayernorm",
    "xlm-roberta",
    "xlm-roberta-xl",
    "xmod",
}


def is_local(model: str) -> bool:
    return Path(model).expanduser().is_dir()


def hub_name(model: str) -> tuple[str, str | None]:
    """Split `name@revision` into its two parts. The revision is a branch, a tag or a commit, and may be absent."""
    name, _, revision = model.partition("@")
    return name, revision or None


def local_files(model: str) -> list[Path]:
    return sorted({path for pattern in MODEL_FILES for path in Path(model).expanduser().glob(pattern)})


def revision_of(model: str) -> str:
    """Name the model's exact version: `sha256:HASH` for a folder, or `name@commit` for a model on the Hub.

    The Hub is asked only if the model is not yet in the cache.
    """
    config = model_file(model, "config.json")
    if not is_local(model):
        name, _ = hub_name(model)
        return f"{name}@{config.parent.name}"  # The cache names each snapshot's folder after its commit.
    files = local_files(model)
    if not any(path.suffix == ".safetensors" for path in files):
        raise InputError(
            f"{model} holds no model.safetensors. Pickled weights are never loaded: "
            "load the model with transformers and call save_pretrained to convert it."
        )
    hashes = [f"{path.name} {_file_hash(path, path.stat().st_mtime_ns, path.stat().st_size)}" for path in files]
    return "sha256:" + hashlib.sha256("\n".join(hashes).encode()).hexdigest()[:24]


def config_of(model: str) -> dict[str, Any]:
    path = model_file(model, "config.json")
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a model's configuration: {error}. Save or download the model again.") from None


def length_limit(config: Mapping[str, Any], max_length: int) -> int:
    """Return the most tokens that are read at once: `max_length`, or the model's own limit if that is lower."""
    positions = int(config.get("max_position_embeddings") or 0)
    if positions <= 0:  # XLNet states -1, because it has no limit.
        return max_length
    if config.get("model_type") in _POSITIONS_START_AFTER_PADDING:
        positions -= config.get("pad_token_id", 1) + 1
    return min(max_length, positions)


def model_file(model: str, name: str) -> Path:
    """Return the path of one of the model's files, and download that file if it is not in the cache."""
    if is_local(model):
        path = Path(model).expanduser() / name
        if not path.is_file():
            raise InputError(f"{model} holds no {name}. Give a folder written by save_pretrained.")
        return path
    if model.startswith(("/", ".", "~")):
        raise InputError(f"The model folder {model} does not exist. Give a folder or a Hugging Face name.")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    lock_by_thread()
    repository, revision = hub_name(model)
    try:
        cached = try_to_load_from_cache(repository, name, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        raise cannot_download(model, error) from None


def cannot_download(model: str, error: Exception) -> InputError:
    """Turn an error of the Hub's client into a message that says what to do."""
    from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError

    name, revision = hub_name(model)
    for reason in (error, error.__cause__):
        if isinstance(reason, GatedRepoError):
            return InputError(f"{name} is gated. Accept its terms on its Hugging Face page, and run `hf auth login`.")
        if isinstance(reason, RevisionNotFoundError) and revision:
            return InputError(
                f"{name} has no revision {revision}. After the @, give a branch, a tag or a whole commit."
            )
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return InputError(
        f"The model {model} is no local folder and cannot be downloaded ({cause}). "
        "Check its name and the network, or give a folder that holds it."
    )


@lru_cache(maxsize=64)
def _file_hash(path: Path, modified: int, size: int) -> str:
    """Hash a file. Its time and size are arguments only so that a changed file is not answered from the cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

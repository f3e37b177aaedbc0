"""Finding a model and its revision, without loading it."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from framing.data.errors import InputError
from framing.data.progress_bars import lock_by_thread

OnProgress = Callable[[str, int, int], None]
"""Told a phase, and how much of it is done out of how much."""

MODEL_FILES = ["*config.json", "model*.safetensors*", "*token*.json", "vocab.*", "merges.txt", "*.model", "*.spm"]
_POSITIONS_START_AFTER_PADDING = {
    *("camembert", "data2vec-text", "esm", "ibert", "layoutlmv3", "lilt", "longformer", "luke", "markuplm", "mpnet"),
    *("roberta", "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod"),
}


def is_local(model: str) -> bool:
    return Path(model).expanduser().is_dir()


def hub_name(model: str) -> tuple[str, str | None]:
    """Of `name` or `name@revision`: a branch, a tag or a commit."""
    name, _, revision = model.partition("@")
    return name, revision or None


def local_files(model: str) -> list[Path]:
    return sorted({path for pattern in MODEL_FILES for path in Path(model).expanduser().glob(pattern)})


def revision_of(model: str) -> str:
    """A folder's content hash, or the Hub commit in the cache. The Hub is asked only for a model not yet cached."""
    config = _config_path(model)
    if not is_local(model):
        return f"{hub_name(model)[0]}@{config.parent.name}"
    files = local_files(model)
    if not any(path.suffix == ".safetensors" for path in files):
        raise InputError(
            f"{model} holds no model.safetensors. Pickled weights are never loaded: "
            "load the model with transformers and call save_pretrained to convert it."
        )
    hashes = [f"{path.name} {_file_hash(path, path.stat().st_mtime_ns, path.stat().st_size)}" for path in files]
    return "sha256:" + hashlib.sha256("\n".join(hashes).encode()).hexdigest()[:24]


def config_of(model: str) -> dict[str, Any]:
    path = _config_path(model)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a model's configuration: {error}. Save or download the model again.") from None


def length_limit(config: Mapping[str, Any], max_length: int) -> int:
    """XLM-R and its kin take two tokens fewer than they have positions. XLNet states -1, for no limit."""
    if (positions := int(config.get("max_position_embeddings") or 0)) <= 0:
        return max_length
    if config.get("model_type") in _POSITIONS_START_AFTER_PADDING:
        positions -= config.get("pad_token_id", 1) + 1
    return min(max_length, positions)


def _config_path(model: str) -> Path:
    return model_file(model, "config.json")


def model_file(model: str, name: str) -> Path:
    if is_local(model):
        if not (path := Path(model).expanduser() / name).is_file():
            raise InputError(f"{model} holds no {name}. Give a folder written by save_pretrained.")
        return path
    if model.startswith(("/", ".", "~")):
        raise InputError(f"The model folder {model} does not exist. Give a folder or a Hugging Face name.")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    lock_by_thread()
    try:
        repository, revision = hub_name(model)
        cached = try_to_load_from_cache(repository, name, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        raise cannot_download(model, error) from None


def cannot_download(model: str, error: Exception) -> InputError:
    from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError

    name, revision = hub_name(model)
    for reason in (error, error.__cause__):
        if isinstance(reason, GatedRepoError):
            return InputError(f"{name} is gated. Accept its terms on its Hugging Face page, and run `hf auth login`.")
        if isinstance(reason, RevisionNotFoundError) and revision:
            return InputError(
                f"{name} has no revision {revision}. After the @, give a branch, a tag or a whole commit."
            )
    cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
    return InputError(
        f"The model {model} is no local folder and cannot be downloaded ({cause}). "
        "Check its name and the network, or give a folder that holds it."
    )


@lru_cache(maxsize=64)
def _file_hash(path: Path, modified: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

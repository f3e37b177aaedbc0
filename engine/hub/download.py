"""Downloads a model at the revision that its study was planned with, and reports the progress."""

import io
import json
from pathlib import Path
from typing import Any

from huggingface_hub import model_info, snapshot_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm

from framing.data.errors import InputError
from framing.engine.hub.models import MODEL_FILES, OnProgress, cannot_download, hub_name, is_local, revision_of

_LONGEST_SHOWN_NAME = 20  # A longer name would push the numbers after it off a line of 80 columns.


def fetch(model: str, revision: str, progress: OnProgress) -> str:
    """Return what to give `from_pretrained` for this revision of the model, which `revision_of` has named.

    That is a folder, unless the commit has no safetensors weights. Then it is the model's name, and transformers loads
    the Hub's own conversion of the weights.
    """
    if revision.startswith("sha256:"):
        if not is_local(model) or revision_of(model) != revision:
            raise InputError(f"The model in {model} has changed or gone since the launch. Put it back, or launch anew.")
        return str(Path(model).expanduser())

    name, _ = hub_name(model)
    commit = revision.rpartition("@")[2]
    cached = _cached_snapshot(name, commit)
    if cached and (cached / "tokenizer.json").exists():
        return str(cached)
    progress(f"downloading {_shown_name(name)}", 0, 0)
    bar = _reporting_bar(name, progress)
    try:
        folder = snapshot_download(
            name, revision=commit, allow_patterns=MODEL_FILES, ignore_patterns=["*/*"], tqdm_class=bar
        )
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        if cached:  # The cache may hold a tokenizer in another form. If not, loading it will say so.
            return str(cached)
        raise cannot_download(name, error) from None
    if any(Path(folder).glob("*.safetensors")):
        return str(folder)
    _check_is_newest(name, commit)
    return name


def _cached_snapshot(name: str, commit: str) -> Path | None:
    """Return the cache's folder for this commit, if it holds the configuration and all the weights."""
    config = try_to_load_from_cache(name, "config.json", revision=commit)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    index = folder / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return folder if all((folder / file).exists() for file in weights) else None


def _check_is_newest(name: str, commit: str) -> None:
    """Refuse an older commit, because transformers finds the Hub's conversion to safetensors for the newest only."""
    try:
        newest = model_info(name).sha
    except Exception as error:
        raise cannot_download(name, error) from None
    if newest != commit:
        raise InputError(
            f"{name} has no safetensors weights at commit {commit[:8]}, and has changed on the Hub since. "
            "Load the version that you want with transformers, call save_pretrained, and give that folder."
        )


def _shown_name(name: str) -> str:
    without_owner = name.rpartition("/")[2]
    return without_owner if len(without_owner) <= _LONGEST_SHOWN_NAME else "the model"


def _reporting_bar(name: str, progress: OnProgress) -> type[tqdm]:
    """Return a progress bar class for the Hub's client, which draws nothing and tells `progress` the megabytes."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options.update(file=io.StringIO(), disable=False, name=None)
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if self.unit == "B":
                progress(f"downloading {_shown_name(name)} (MB)", int(self.n / 1e6), int((self.total or 0) / 1e6))

    return Bar

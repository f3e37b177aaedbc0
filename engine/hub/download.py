"""Fetching a model at the revision that a study was planned with."""

import io
import json
from pathlib import Path
from typing import Any

from huggingface_hub import model_info, snapshot_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm

from framing.data.errors import InputError
from framing.engine.hub.models import MODEL_FILES, OnProgress, cannot_download, hub_name, is_local, revision_of


def fetch(model: str, revision: str, progress: OnProgress) -> str:
    """A folder that holds this revision of the model, or its Hub name where its safetensors lie on another branch."""
    if revision.startswith("sha256:"):
        if not is_local(model) or revision_of(model) != revision:
            raise InputError(f"The model in {model} has changed or gone since the launch. Put it back, or launch anew.")
        return str(Path(model).expanduser())
    options: dict[str, Any] = {"revision": revision.rpartition("@")[2], "allow_patterns": MODEL_FILES}
    options["ignore_patterns"] = ["*/*"]
    model = hub_name(model)[0]
    config = try_to_load_from_cache(model, "config.json", revision=options["revision"])
    cached = Path(config).parent if isinstance(config, str) and _has_weights(Path(config).parent) else None
    if cached and (cached / "tokenizer.json").exists():
        return str(cached)
    progress(f"downloading {_short(model)}", 0, 0)
    try:
        folder = Path(snapshot_download(model, tqdm_class=_reporting_bar(model, progress), **options))
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        if cached:  # a tokenizer of another form may be whole, and loading it says if it is not
            return str(cached)
        raise cannot_download(model, error) from None
    if any(folder.glob("*.safetensors")):
        return str(folder)
    _refuse_if_main_has_moved(model, options["revision"])
    return model


def _has_weights(folder: Path) -> bool:
    if not (index := folder / "model.safetensors.index.json").exists():
        return (folder / "model.safetensors").exists()
    return all((folder / shard).exists() for shard in json.loads(index.read_bytes())["weight_map"].values())


def _refuse_if_main_has_moved(model: str, commit: str) -> None:
    """transformers finds the Hub's conversion to safetensors for the newest commit only, whatever the study's is."""
    try:
        newest = model_info(model).sha
    except Exception as error:
        raise cannot_download(model, error) from None
    if newest != commit:
        raise InputError(
            f"{model} has no safetensors weights at commit {commit[:8]}, and has changed on the Hub since. "
            "Load the version that you want with transformers, call save_pretrained, and give that folder."
        )


def _short(model: str) -> str:
    """So that the numbers after it fit a line of 80 columns."""
    name = model.rpartition("/")[2]
    return name if len(name) <= 20 else "the model"


def _reporting_bar(model: str, progress: OnProgress) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options.update(file=io.StringIO(), disable=False, name=None)
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if self.unit == "B":
                progress(f"downloading {_short(model)} (MB)", int(self.n / 1e6), int((self.total or 0) / 1e6))

    return Bar

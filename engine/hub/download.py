"""Fetching a model at the revision that a study was planned with."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import model_info, snapshot_download
from huggingface_hub.utils.tqdm import tqdm

from framing.data.errors import InputError
from framing.engine.hub.models import MODEL_FILES, OnProgress, cannot_download, is_local, revision_of


def fetch(model: str, revision: str, progress: OnProgress) -> str:
    """A folder that holds this revision of the model, or its Hub name where its safetensors lie on another branch."""
    if revision.startswith("sha256:"):
        if not is_local(model) or revision_of(model) != revision:
            raise InputError(f"The model in {model} has changed or gone since the launch. Put it back, or launch anew.")
        return str(Path(model).expanduser())
    options: dict[str, Any] = {"revision": revision.rpartition("@")[2], "allow_patterns": MODEL_FILES}
    options["ignore_patterns"] = ["*/*"]
    with suppress(OSError):
        cached = Path(snapshot_download(model, local_files_only=True, **options))
        if (cached / "model.safetensors").exists() and (cached / "tokenizer.json").exists():
            return str(cached)
    progress(f"downloading {_short(model)}", 0, 0)
    try:
        folder = Path(snapshot_download(model, tqdm_class=_reporting_bar(model, progress), **options))
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        raise cannot_download(model, error) from None
    if any(folder.glob("*.safetensors")):
        return str(folder)
    _refuse_if_main_has_moved(model, options["revision"])
    return model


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

"""Loading pretrained models: safetensors only, and no remote code."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import model_info, snapshot_download
from huggingface_hub.utils.tqdm import tqdm

from framing.data.errors import InputError
from framing.engine.hub.models import MODEL_FILES, cannot_download, is_local, revision_of
from framing.engine.jobs.messages import Progress
from framing.engine.jobs.reporter import Reporter, Stopped


def fetch(model: str, revision: str, reporter: Reporter) -> str:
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
    reporter.progress(Progress(f"downloading {_short(model)}"))
    try:
        folder = Path(snapshot_download(model, tqdm_class=_reporting_bar(model, reporter), **options))
    except Stopped:
        raise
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


def _reporting_bar(model: str, reporter: Reporter) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options.update(file=io.StringIO(), disable=False, name=None)
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if self.unit == "B":
                reporter.progress(
                    Progress(f"downloading {_short(model)} (MB)", int(self.n / 1e6), int((self.total or 0) / 1e6))
                )

    return Bar


def load_tokenizer(source: str) -> Any:
    _quieten()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:
        raise InputError(f"The tokenizer in {source} cannot be loaded: {error}") from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes an empty one where files are missing
        raise InputError(f"{source} holds no tokenizer. Save the model's own there with save_pretrained.")
    return tokenizer


def load_model(auto_class: Any, source: str, **options: Any) -> tuple[Any, set[str]]:
    """The model in float32, and the names of the parameters for which the files had no weights."""
    _quieten()
    try:
        model, report = auto_class.from_pretrained(
            source,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    except MemoryError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The model in {source} cannot be loaded: {cause}. Download or save it again.") from error
    fresh = {*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])}
    fresh &= {name for name, _ in model.named_parameters()}
    if lost := sorted(
        name for name in fresh if name.startswith(f"{model.base_model_prefix}.") and "pooler" not in name
    ):
        raise InputError(f"{source} has no weights for {lost[0]} and {len(lost) - 1} more. Download or save it again.")
    return model, fresh


def _quieten() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

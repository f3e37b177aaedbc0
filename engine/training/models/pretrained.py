"""Loads pretrained models and their tokenizers. Only safetensors weights are read, and no downloaded code is run."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

from framing.data.errors import InputError
from framing.engine.hub.models import config_of

_SAVE_AGAIN = "Load it with transformers, call save_pretrained, and give that folder."


def load_tokenizer(source: str) -> Any:
    _silence_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:
        raise InputError(f"The tokenizer in {source} cannot be loaded: {error}") from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes an empty one if the files are missing.
        raise InputError(f"{source} holds no tokenizer. Save the model's own there with save_pretrained.")
    return tokenizer


def load_model(auto_class: Any, source: str, **options: Any) -> tuple[Any, set[str]]:
    """Return the model in float32, and the names of the parameters for which the files had no weights."""
    _silence_transformers()
    _refuse_unsafe_files(source)
    try:
        model, report = auto_class.from_pretrained(
            source,
            dtype=torch.float32,
            use_safetensors=True,
            weights_only=True,
            trust_remote_code=False,
            # Some versions download kernels from the Hub by default, as soon as the model reaches a GPU.
            use_kernels=False,
            # A model's config.json may name kernels on the Hub for these two. None takes transformers' own.
            attn_implementation=None,
            experts_implementation=None,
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
    # A head and a pooler may be new. Any other part of the encoder without weights means that the files are wrong.
    lost = sorted(name for name in fresh if name.startswith(f"{model.base_model_prefix}.") and "pooler" not in name)
    if lost:
        raise InputError(f"{source} has no weights for {lost[0]} and {len(lost) - 1} more. Download or save it again.")
    return model, fresh


def check_tokenizer_fits(source: str, model: Any, largest_id: int) -> None:
    """Refuse token ids that the model has no embedding for. Extra entries that no text uses do no harm."""
    embeddings = len(model.get_input_embeddings().weight)
    if largest_id >= embeddings:
        raise InputError(
            f"The tokenizer in {source} gives the token id {largest_id:,}, but the model has only {embeddings:,} "
            "embeddings. Save the model's own tokenizer there. If you added tokens, call resize_token_embeddings "
            "on the model and save it again."
        )


def _refuse_unsafe_files(source: str) -> None:
    """Refuse files that make `from_pretrained` fetch code or unpickle weights, whatever arguments it is given."""
    config, folder = config_of(source), Path(source)
    if config.get("quantization_config"):  # Quantisers fetch kernels of their own.
        raise InputError(f"{source} is a quantised model, which cannot be trained. Use its full-precision version.")
    if (folder / "adapter_config.json").exists():  # Its weights may be a pickle, and it may name any other model.
        raise InputError(
            f"{source} holds an adapter (adapter_config.json). Merge it into the model with peft's merge_and_unload, "
            "save the result in a new folder, and give that folder."
        )
    if any(key in config for key in ("_attn_implementation_internal", "_experts_implementation_internal")):
        raise InputError(f"The config.json of {source} forces a kernel through a private field. {_SAVE_AGAIN}")
    files = {config.get("transformers_weights") or "model.safetensors"}
    for index in folder.glob("*.safetensors.index.json"):
        files.discard(index.name)
        files.update(json.loads(index.read_bytes()).get("weight_map", {}).values())
    for name in sorted(files):
        if not name.endswith(".safetensors"):
            raise InputError(f"{source} keeps weights in {name}, and pickled weights are never loaded. {_SAVE_AGAIN}")


def _silence_transformers() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

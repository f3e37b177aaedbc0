"""Loading pretrained models: safetensors only, and no remote code."""

from typing import Any

import torch
import transformers

from framing.data.errors import InputError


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

"""What a model's family means for a study, as far as its configuration tells."""

from framing.data.errors import InputError
from framing.engine.hub.models import config_of
from framing.engine.study.settings import Settings

_FROZEN_BY_NAME = {
    *("bert", "big_bird", "camembert", "convbert", "data2vec-text", "deberta", "distilbert", "electra", "ernie", "esm"),
    *("fnet", "gte", "ibert", "jina_embeddings_v3", "layoutlm", "longformer", "luke", "megatron-bert", "mobilebert"),
    *("modernbert", "mra", "nomic_bert", "nystromformer", "rembert", "roberta", "roberta-prelayernorm", "roc_bert"),
    *("roformer", "squeezebert", "tapas", "xlm-roberta", "xlm-roberta-xl", "yoso"),
}
"""In these the modules' names tell what lies beneath the trained layers, so their stages keep their released keys."""
_WITH_A_LANGUAGE_MODEL_HEAD = ("ForMaskedLM", "LMHeadModel", "BertForPreTraining")
_CANNOT_TRAIN = {
    "xmod": "is X-MOD, which needs an adapter chosen for each text",
    "perceiver": "is a Perceiver, which reads bytes through an interface of its own",
}


def suited_to_model(settings: Settings) -> Settings:
    """Raises InputError for a model that could not train."""
    config, layers = config_of(settings.model), settings.trainable_layers
    family = config.get("model_type")
    reason = "is a sequence-to-sequence model" if config.get("is_encoder_decoder") else _CANNOT_TRAIN.get(str(family))
    if reason:
        raise InputError(f"{settings.model} {reason}. Choose an encoder, such as XLM-R or BERT.")
    if layers in ("all", 0) or family in _FROZEN_BY_NAME or "freezing" in settings.model_fields_set:
        return settings
    if family == "albert":
        raise InputError(f"All layers of {settings.model} share their weights. Use --set trainable_layers=all, or 0.")
    return settings.model_copy(update={"freezing": "by-depth"})


def head_warnings(settings: Settings) -> list[str]:
    kinds = config_of(settings.model).get("architectures") or []
    if not settings.mlm_epochs or any(kind.endswith(_WITH_A_LANGUAGE_MODEL_HEAD) for kind in kinds):
        return []
    return [
        f"{settings.model} {'has' if kinds else 'may have'} no pretrained language-model head. Masked-language-model "
        "training would start from a random one, which may harm the encoder. Use XLM-R, BERT or DistilBERT, "
        "or --set mlm_epochs=0."
    ]

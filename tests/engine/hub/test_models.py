import pytest
import torch
import transformers

from framing.engine.hub.models import length_limit


@pytest.mark.parametrize("family", ["bert", "electra", "xlm-roberta", "camembert", "mpnet", "data2vec-text"])
def test_the_length_limit_is_the_most_that_the_model_takes(family):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "vocab_size": 9}
    config = transformers.AutoConfig.for_model(family, max_position_embeddings=20, **sizes)
    model, limit = transformers.AutoModel.from_config(config), length_limit(config.to_dict(), 512)
    assert model(torch.full((1, limit), 5))[0].shape == (1, limit, 8)
    with pytest.raises((IndexError, RuntimeError)):
        model(torch.full((1, limit + 1), 5))
    assert length_limit(config.to_dict(), 7) == 7


@pytest.mark.parametrize("config", [{}, {"model_type": "xlnet", "max_position_embeddings": -1}])
def test_a_model_without_positions_takes_max_length(config):
    assert length_limit(config, 512) == 512

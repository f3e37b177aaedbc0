import pytest
import torch
from torch import nn

from framing.engine.training.models.dropout import drop


def test_dropout_drops_its_share_and_keeps_the_mean():
    values, dropout = torch.ones(1001, 999), nn.Dropout(0.1)
    torch.manual_seed(0)
    first, second = drop(values, dropout), drop(values, dropout)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.001)
    assert first.mean().item() == pytest.approx(1, abs=0.002)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.01, abs=0.001)
    assert torch.equal(drop(values, dropout.eval()), values)

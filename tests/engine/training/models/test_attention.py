import threading

import pytest
import torch
from torch import nn

from framing.engine.training.models.attention import attend
from framing.engine.training.models.dropout import Masks


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("length", [40, 301, 512])
def test_values_and_gradients_match_autograd_under_the_same_mask(length, padded, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(length)
    parts = [torch.randn(2, length, 4, 8, requires_grad=True) for _ in range(3)]
    query, key, value = (part.transpose(1, 2) for part in parts)
    pull, mask = torch.randn(2, 4, length, 8), torch.zeros(2, 1, 1, length)
    mask[1, ..., length - 7 * padded :] = -torch.inf

    torch.manual_seed(0)
    found = attend(query, key, value, mask if padded else None, nn.Dropout(0.3))
    torch.manual_seed(0)
    weights = (query @ key.mT / 8**0.5 + mask).softmax(-1)
    streams = 1 if length < 256 else len(weights)
    kept = torch.cat([Masks(0.3).draw(part.shape) for part in weights.chunk(streams)])
    expected = (weights * kept / 0.7) @ value

    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad(context, parts, pull) for context in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_long_rows_follow_float32_in_mixed_precision():
    torch.manual_seed(0)
    inputs, project = torch.randn(1, 2, 300, 8), nn.Linear(8, 24)

    def gradient(mixed):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            context = attend(*project(inputs).chunk(3, -1), None, nn.Dropout(0.1))
        return torch.autograd.grad(context.float().square().sum(), project.weight)[0]

    mixed, exact = gradient(True), gradient(False)
    assert 0 < (mixed - exact).norm() < 0.03 * exact.norm()


def test_a_later_step_starts_no_thread(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    parts = torch.randn(3, 2, 2, 300, 8)
    attend(*parts, None, nn.Dropout(0.1))
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("it would hang if memory ran out here"))
    assert attend(*parts, None, nn.Dropout(0.1)).shape == parts[0].shape

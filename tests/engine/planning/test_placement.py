"""A stranger's cards, against a stand-in for NVIDIA's library."""

import json

import pytest
import torch

from framing.data.errors import NeedsConsent
from framing.engine.planning import devices
from framing.engine.planning.placement import place
from framing.engine.services import control, design
from framing.engine.store import reads
from framing.engine.study.settings import make_settings
from framing.engine.workers.pool import open_pool
from tests.support.cards import CUDA_13, GB, install_torch
from tests.support.engine import tiny_study

OLD_DRIVER = CUDA_13._replace(sees_cuda=False, architectures=[])


@pytest.fixture
def xlm_r(tmp_path):
    shape = {"hidden_size": 768, "num_hidden_layers": 12, "vocab_size": 250_002, "max_position_embeddings": 514}
    (tmp_path / "config.json").write_text(json.dumps(shape))
    return lambda **values: [make_settings({"model": str(tmp_path), **values})]


@pytest.mark.skipif(not torch.__version__.startswith(devices.ADVISED_TORCH), reason="another release's table")
def test_the_builds_are_those_of_torchs_own_table():
    assert devices.BUILDS.items() <= torch.cuda.PYTORCH_RELEASES_CODE_CC.items()


@pytest.mark.parametrize(
    ("driver", "capability", "build", "cause", "advice"),
    [
        ("535.104.05", (8, 0), OLD_DRIVER, "needs driver 580, not 535", "+cu126"),
        ("550.54.15", (8, 9), OLD_DRIVER, "needs driver 580, not 550", "+cu126"),
        ("570.86", (12, 0), OLD_DRIVER, "needs driver 580", "+cu129"),
        ("470.57", (7, 0), OLD_DRIVER, "not 470", "Upgrade the NVIDIA driver to 525"),
        ("580.65", (7, 0), CUDA_13, "compute capability 7.0", "+cu126"),
        ("580.65", (6, 1), CUDA_13, "compute capability 6.1", "+cu126"),
        ("470.57", (3, 7), OLD_DRIVER, "not 470", "No build"),
        ("580.65", (9, 0), OLD_DRIVER._replace(cuda=None), "CPU-only", "+cu130"),
        ("580.65", (9, 0), OLD_DRIVER, "cannot start it", "Check nvidia-smi"),
    ],
)
def test_a_card_that_torch_cannot_use_gets_the_command_that_fits(
    driver, capability, build, cause, advice, cards, xlm_r, monkeypatch
):
    monkeypatch.setattr(devices.platform, "machine", lambda: "x86_64")
    del cards[1:]
    cards[0].driver, cards[0].capability = driver, capability
    install_torch(monkeypatch, build)
    placed, [warning], no_usable_card = place(xlm_r())
    assert (placed, no_usable_card) == (["cpu"], True)
    assert [text for text in (cause, advice, "The CPU trains") if text not in warning] == []
    assert place(xlm_r(device="cpu")) == (["cpu"], [], False)
    assert "will fail" in place(xlm_r(device="cuda:0")).warnings[0]


def test_an_old_or_small_card_is_left_out_beside_others(cards, xlm_r):
    cards[0].total, cards[1].capability, cards[2].capability = 4 * GB, (6, 1), (8, 9)
    devices, (old, small), no_usable_card = place(xlm_r())
    assert (devices, no_usable_card) == (["cuda:2", "cuda:3"], False)
    assert old.startswith("cuda:1 (ab, 40 GB) cannot be used")
    assert small.startswith("cuda:0 (aa, 4 GB) is left out")
    assert "cuda:0" in place(xlm_r(trainable_layers=2, frozen_cache_gb=1)).devices
    assert "cuda:0" not in place([*xlm_r(trainable_layers=2), *xlm_r()]).devices
    assert place(xlm_r(device="cuda:0")) == (["cuda:0"], [], False)
    pool = open_pool(xlm_r(), None)
    assert (len(pool.workers()), [event.text for _, event in pool.poll(0)]) == (2, [old, small])


def test_the_largest_card_is_tried_where_none_is_large_enough(cards, xlm_r):
    for card, size in zip(cards, (2, 4, 2, 2), strict=True):
        card.total = size * GB
    assert place(xlm_r()).devices == ["cuda:1"]


def test_a_launch_onto_the_cpu_needs_consent(db, cards, tiny_model, single_label_file, monkeypatch):
    install_torch(monkeypatch, OLD_DRIVER)
    monkeypatch.setattr(control, "launch", lambda db, plan: 1)
    plan = design.make_plan(tiny_study(single_label_file, tiny_model, settings={"device": "auto"}))
    assert "The CPU trains" in design.preview_of(db, plan).warnings[0]
    with pytest.raises(NeedsConsent, match="The CPU trains"):
        design.launch(db, plan, agreed=False)
    assert (reads.runs(db), design.launch(db, plan, agreed=True)) == ([], 1)

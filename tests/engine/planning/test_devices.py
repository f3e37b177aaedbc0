"""Choosing devices, against a stand-in for NVIDIA's library."""

import pynvml
import pytest

from framing.data.errors import InputError
from framing.engine.planning.devices import choose_devices, load_summary, visible_gpus
from framing.engine.study.settings import make_settings
from framing.engine.workers.pool import open_pool
from tests.support.cards import GB, mig_instance


@pytest.mark.parametrize(
    ("variable", "names"),
    [
        ("2,0", ["cc", "aa"]),
        ("GPU-dd, GPU-ab-0000", ["dd", "ab"]),
        ("1,9,2", ["ab"]),
        ("0,-1,2", ["aa"]),
        ("GPU-a", []),
        ("0,1,0", []),
        ("", []),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(cards, monkeypatch, variable, names):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert [(gpu.number, gpu.name) for gpu in visible_gpus()] == list(enumerate(names))


def test_cards_are_numbered_in_pci_order_whatever_nvml_says(cards):
    cards.reverse()
    assert [gpu.name for gpu in visible_gpus()] == ["aa", "ab", "cc", "dd"]
    for card in cards:
        card.bus = None
    assert [gpu.name for gpu in visible_gpus()] == ["dd", "cc", "ab", "aa"]


def test_a_forbidden_card_hides_no_other(cards):
    cards[0].allowed, cards[1].pids = False, [4242]
    assert [gpu.name for gpu in visible_gpus()] == ["ab", "cc", "dd"]
    assert choose_devices("auto", visible_gpus()) == ["cuda:1", "cuda:2"]


def test_the_drivers_reserve_is_not_counted_as_used(cards):
    cards[0].used = cards[1].used = GB
    cards[1].reserved = None  # an old driver
    assert [gpu.used_bytes for gpu in visible_gpus()] == [GB, GB, 0, 0]


def test_colleagues_cards_are_left_alone(cards):
    cards[0].pids = [4242]
    cards[1].used = GB // 2  # a desktop
    cards[2].used = 30 * GB  # by a process that a container hides
    assert choose_devices("auto", visible_gpus()) == choose_devices("cuda", visible_gpus()) == ["cuda:1", "cuda:3"]


@pytest.mark.parametrize(("used", "load", "free"), [(GB // 2, 1, True), (GB // 2, 60, False), (3 * GB, 0, False)])
def test_a_small_idle_process_does_not_take_a_card(cards, used, load, free):
    cards[0].pids, cards[0].used, cards[0].load = [4242], used, load
    assert ("cuda:0" in choose_devices("auto", visible_gpus())) == free


def test_free_cards_are_numbered_among_the_visible_ones(cards, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,1")
    cards[3].pids = [4242]
    assert choose_devices("auto", visible_gpus()) == ["cuda:1"]


def test_a_busy_card_is_taken_only_by_name(cards):
    for card in cards:
        card.pids = [4242]
    with pytest.raises(InputError, match="Every GPU is in use"):
        choose_devices("auto", visible_gpus())
    assert choose_devices("cuda:2,cuda:0,cuda:2", visible_gpus()) == ["cuda:2", "cuda:0"]
    assert choose_devices("cpu", visible_gpus()) == ["cpu"]


def test_a_card_that_does_not_exist_is_refused_before_any_stage_fails_on_it(cards):
    with pytest.raises(InputError, match=r"There is no cuda:4\. .* cuda:0, cuda:1, cuda:2, cuda:3"):
        choose_devices("cuda:0,cuda:4", visible_gpus())


def test_one_unreported_fact_hides_no_other(cards):
    cards[0].used, cards[0].pids = None, [4242]
    cards[1].pids, cards[1].load, cards[1].used = None, 87, 9.1 * GB
    assert "cuda:0" not in choose_devices("auto", visible_gpus())
    assert "GPU 1 87% 9.1 GB" in load_summary()


def test_without_a_driver_the_worker_settles_the_device(monkeypatch):
    def fail():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", fail)
    assert choose_devices("auto", visible_gpus()) == ["auto"]
    assert load_summary().startswith("CPU ")


def test_each_free_card_gets_its_workers(cards):
    cards[0].pids = [4242]
    assert len(open_pool([make_settings({"workers": 2, "model": "./gone"})], None).workers()) == 6


@pytest.mark.parametrize(
    ("variable", "names"),
    [
        ("MIG-m2-0000", ["m2"]),
        ("MIG-m2,MIG-m1", ["m2"]),
        ("1", ["m1"]),
        (None, ["m1"]),
        ("0,2,3", ["aa", "dd"]),
        ("4", []),
    ],
)
def test_a_card_in_mig_mode_is_used_through_one_instance(cards, monkeypatch, variable, names):
    cards[1].instances, cards[1].capability, cards[2].instances = [mig_instance("m1"), mig_instance("m2")], (9, 0), []
    if variable is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    gpus = visible_gpus()
    assert [(gpu.number, gpu.name) for gpu in gpus] == list(enumerate(names))
    if len(names) == 1:
        assert (gpus[0].total_bytes, gpus[0].capability) == (10 * GB, (9, 0))

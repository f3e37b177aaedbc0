import pytest
import torch

from framing.data.errors import InputError
from framing.engine.jobs.messages import Reporter
from framing.engine.study.settings import make_settings
from framing.engine.training import runtime as runtimes
from framing.engine.training.runtime import Runtime, set_deterministic
from tests.support import tiny


@pytest.fixture
def said():
    yield []
    set_deterministic(False)


@pytest.fixture
def runtime(said):
    return Runtime(torch.device(tiny.DEVICE), make_settings({"piece_tokens": 64}), Reporter(said.append))


def failing(*errors):
    left = list(errors)

    def work():
        if left:
            raise left.pop(0)
        return "done"

    return work


def test_cublas_running_out_halves_the_micro_batches(runtime):
    error = RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
    assert (runtime.within_memory(failing(error)), runtime.micro_batch_tokens) == ("done", 32)


def test_held_weights_leave_the_device_before_the_micro_batches_shrink(runtime):
    runtime.make_room = iter([True, False]).__next__
    runtime.within_memory(failing(MemoryError()))
    assert runtime.micro_batch_tokens == 64
    runtime.within_memory(failing(MemoryError()))
    assert runtime.micro_batch_tokens == 32


def test_an_operation_without_a_deterministic_form_warns_once_and_goes_on(runtime, said, monkeypatch):
    monkeypatch.setattr(runtimes, "_warned_operations", set())
    values, place = torch.zeros(2, device=runtime.device), torch.tensor([1], device=runtime.device)
    for _ in range(2):
        set_deterministic(True)
        assert runtime.within_memory(lambda: values.put_(place, values[:1] + 5)).tolist() == [0, 5]
    assert [(event.level, "put_ deterministically" in event.text) for event in said] == [("warning", True)]


@pytest.mark.parametrize(
    ("device", "setting", "strict"), [("cuda", True, True), ("cuda", False, False), ("cpu", True, False)]
)
def test_cuda_trains_deterministically_unless_told_not_to(device, setting, strict, said, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    settings = make_settings({"deterministic": setting, "precision": "fp32"})
    assert Runtime(torch.device(device), settings, Reporter(said.append)).conditions(0).deterministic == strict
    assert not torch.is_deterministic_algorithms_warn_only_enabled()


@pytest.mark.parametrize("capability", [(7, 0), (7, 5)], ids=["V100", "T4"])
def test_a_card_without_bf16_does_not_emulate_it(capability, said, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert Runtime(torch.device("cuda:0"), make_settings({}), Reporter(id)).precision == "fp16"
    with pytest.raises(InputError, match=r"cuda:0 cannot compute in bf16.*precision=fp16"):
        Runtime(torch.device("cuda:0"), make_settings({"precision": "bf16"}), Reporter(id))

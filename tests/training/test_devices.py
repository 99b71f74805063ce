"""Faults of other devices and systems, as far as a CPU can show them. GPUs are mocked."""

from unittest.mock import Mock

import pytest
import tiny
import torch

from wherewhat import devices
from wherewhat.errors import SettingsError
from wherewhat.sweeps.plan import read_sweep
from wherewhat.training import distributed
from wherewhat.training.machine import tuned_for_training


@pytest.fixture
def cuda(monkeypatch):
    """Four cards, and a torch that is built for 7.5 and up."""
    answers = {"is_available": True, "device_count": 4, "get_arch_list": ["sm_75", "sm_120"]}
    answers |= {"get_device_name": "GTX 1060", "get_device_capability": (8, 6), "set_device": None}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=answer))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    devices._is_built_for_the_card.cache_clear()
    yield torch.cuda
    devices._is_built_for_the_card.cache_clear()


@pytest.mark.parametrize(("card", "chosen"), [((6, 1), "cpu"), ((7, 5), "cuda"), ((12, 0), "cuda")])
def test_auto_passes_over_a_card_that_torch_cannot_use(cuda, card, chosen, caplog):
    cuda.get_device_capability.return_value = card
    assert devices.choose_device().type == chosen
    assert ("GTX 1060" in caplog.text) == (chosen == "cpu")


def test_processes_count_their_cards_from_the_one_named(cuda, monkeypatch):
    monkeypatch.setattr(distributed, "launched_size", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    cuda.set_device.side_effect = InterruptedError  # before any process group is formed
    with pytest.raises(InterruptedError), distributed.join_world(torch.device("cuda:2")):
        pass
    cuda.set_device.assert_called_once_with(torch.device("cuda:3"))
    with (
        pytest.raises(SettingsError, match="GPU 4"),
        distributed.join_world(torch.device("cuda:3")),
    ):
        pass


def test_a_caller_s_fp32_precision_is_no_error_and_comes_back():
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with tuned_for_training(tiny.config(runtime__precision="float32"), torch.device("cuda")):
            assert matmul.fp32_precision == torch.backends.cudnn.conv.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = before


def test_down_sampling_works_in_bfloat16():
    layers = ["Const:6 AdaIN-2 Conv-up-2 Conv-down-1 SC-2-2 Conv-up-1"]
    plain, reduced = (
        tiny.phase_gradients(tiny.trainer(generator__layers=layers, runtime__precision=precision))
        for precision in ("float32", "bfloat16")
    )
    for phase in plain:
        assert torch.cosine_similarity(plain[phase], reduced[phase], 0) > 0.9


@pytest.mark.parametrize("path", [r"C:\new\test", r"C:\Users\me"])
def test_a_windows_path_in_double_quotes_is_explained(tmp_path, path):
    (file := tmp_path / "sweep.toml").write_text(f'data = "{path}"')
    with pytest.raises(SettingsError, match="single quotes"):
        read_sweep(file)
    file.write_text(f"data = '{path}'")
    assert read_sweep(file).data == path

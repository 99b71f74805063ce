"""Real processes that talk over gloo on this machine's loopback address."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import safetensors.torch
import tiny
import torch

from wherewhat.errors import TrainingError
from wherewhat.training.distributed import World
from wherewhat.training.folder import RunFolder
from wherewhat.training.loop import Loop

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def test_two_processes_under_torchrun_have_the_gradients_of_one_and_its_buffers(tmp_path, port):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    subprocess.run(
        [*torchrun, *address, HERE / "distributed_gradients.py", tmp_path],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*HERE.parents[:2], *sys.path]))},
        check=True,
        timeout=300,
    )
    alone = tiny.phase_gradients(tiny.trainer(data__mirror=True))
    first, second = (safetensors.torch.load_file(tmp_path / f"{n}.safetensors") for n in (0, 1))
    assert set(first) == {"generator", "discriminator", "r1"}
    for name, gradient in alone.items():
        assert torch.equal(first[name], second[name])
        tiny.assert_near(first[name], gradient)
    for rank in (0, 1):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == [10, 11, 11]


def test_a_run_resumes_on_another_number_of_devices(train, run, tmp_path):
    slow = ("--set", "training.learning_rate=0.001", "--device", "cpu")
    train("--kimg", 0.008, *slow)
    assert train("--resume", "--devices", 2, "--kimg", 0.024, *slow).status == 0
    assert RunFolder(run).read_checkpoint().steps == 3
    train("--resume", *slow)
    train(*slow, out=tmp_path / "alone")
    found, wanted = (RunFolder(path).read_checkpoint() for path in (run, tmp_path / "alone"))
    for name in ("model.generator.const", "helpers.discriminator.layers.0.weight"):
        torch.testing.assert_close(found.tensors[name], wanted.tensors[name], rtol=0, atol=1e-4)


def test_when_one_process_dies_the_other_says_so(source, preset, run, port):
    flags = ["train", source, "--out", run, "--preset", preset, "--device=cpu", "--kimg=1000"]
    command = [sys.executable, "-m", "wherewhat", *flags, "--set=output.checkpoint_seconds=0"]
    shared = os.environ | {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    leader, other = (
        subprocess.Popen(command, env=shared | {"RANK": rank}, stderr=subprocess.PIPE, text=True)
        for rank in "01"
    )
    with leader, other:
        try:
            while not RunFolder(run).checkpoint_files() and leader.poll() is None:
                time.sleep(0.05)
            other.kill()
            message = leader.communicate(timeout=120)[1]
        finally:
            leader.kill()
    assert leader.returncode == 2
    assert "lost contact with another training process" in message
    assert "Traceback" not in message
    assert RunFolder(run).read_checkpoint().steps >= 1


def test_replicas_that_disagree_are_not_saved():
    class Drifted(World):
        def gather(self, values):
            return torch.stack([values, values + (values.dtype == torch.int64)])

        def average_gradients(self, gradients):
            pass

        def broadcast(self, tensors):
            pass

        def on_main(self, work):
            return None

    trainer = tiny.trainer(Drifted(tiny.CPU, rank=0, size=2))
    with pytest.raises(TrainingError, match="no longer agree"):
        Loop(trainer, 0.0, recorder=None).run()

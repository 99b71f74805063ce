"""Sweeps with real worker processes, stopped and killed as users and schedulers do it."""

import importlib.util
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from sweeps.toys import stamps, statuses, write_sweep

import wherewhat
from wherewhat.training.folder import RunFolder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /proc")

LONG = {"training.kimg": 6.4, "output.log_seconds": 0}


@contextmanager
def started(*command, **options):
    process = subprocess.Popen([sys.executable, *command], start_new_session=True, **options)
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def started_sweep(*arguments):
    return started("-m", "wherewhat", "sweep", *arguments, stderr=subprocess.PIPE, text=True)


def wait_for_a_step(process, run):
    log, deadline = RunFolder(run).log, time.monotonic() + 300
    while not (log.exists() and log.stat().st_size):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def workers_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    children = [child for listed in lists for child in listed.read_text().split()]
    return [int(c) for c in children if b"LokyProcess" in Path(f"/proc/{c}/cmdline").read_bytes()]


def test_an_interrupted_sweep_finishes_without_redoing_runs(tmp_path, in_process):
    variants = [{"name": "first"}, {"name": "second", "set": LONG}, {"name": "third"}]
    file, out = write_sweep(tmp_path, variants=variants), tmp_path / "out"
    first, second = out / "runs/first_seed=0", RunFolder(out / "runs/second_seed=0")
    with started_sweep(file, "--out", out, "--workers", "1") as process:
        wait_for_a_step(process, second.path)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode
    assert "Traceback" not in errors
    assert list(statuses(out).values()) == ["done", "pending", "pending"]
    assert 0 < second.read_checkpoint().steps < 400
    finished, logged = stamps(first), second.log.read_text()

    wherewhat.sweep(file, out)
    assert list(statuses(out).values()) == ["done"] * 3
    assert stamps(first) == finished
    assert in_process == ["second_seed=0", "third_seed=0"]
    log = second.log.read_text()
    assert log.startswith(logged)
    assert [json.loads(line)["step"] for line in log.splitlines()] == list(range(1, 401))


def test_a_killed_worker_is_one_failed_run_and_a_killed_sweep_still_saves(tmp_path):
    endless = LONG | {"training.kimg": 1e4}
    variants = [{"name": "a", "set": endless}, {"name": "b"}, {"name": "c", "set": endless}]
    file, out = write_sweep(tmp_path, variants=variants), tmp_path / "out"
    last = RunFolder(out / "runs/c_seed=0")
    with started_sweep(file, "--out", out, "--workers", "1") as process:
        wait_for_a_step(process, out / "runs/a_seed=0")
        (worker,) = workers_of(process)
        os.kill(worker, signal.SIGKILL)
        wait_for_a_step(process, last.path)
        process.kill()
        deadline = time.monotonic() + 30  # Sooner than a checkpoint would be due anyway.
        while not last.model.exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
    runs = {run["variant"]: run for run in wherewhat.sweep(file, out, dry_run=True).runs}
    assert [runs[name]["status"] for name in "abc"] == ["failed", "done", "pending"]
    assert "killed by signal 9" in runs["a"]["reason"]


# One node on loopback. Given its resources, Ray detects no accelerator.
RAY_NODE = """
import sys, ray
context = ray.init(
    "local", num_cpus=1, num_gpus=0, resources={"TPU": 0}, object_store_memory=80_000_000,
    include_dashboard=False, _node_ip_address="127.0.0.1", log_to_driver=False,
)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


def test_a_sweep_runs_on_a_ray_cluster(tmp_path, monkeypatch):
    if not importlib.util.find_spec("ray"):
        pytest.skip("the ray extra is not installed")
    # Without this file in its home, a head asks the cloud providers' metadata services where it is,
    # even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    environment = os.environ | {
        "HOME": str(tmp_path),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Or Ray swaps 127.0.0.1 for an outward address.
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    file = write_sweep(
        tmp_path, set={"vae.learning_rate": None}, grid={"vae.learning_rate": [1e30, 0.01]}
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # A socket's path must be short, which pytest's folders are not.
    with (
        tempfile.TemporaryDirectory() as short,
        started("-c", RAY_NODE, env=environment | {"RAY_TMPDIR": short}, **pipes) as node,
    ):
        address = node.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        with started_sweep(file, "--out", tmp_path / "out", "--ray", address) as process:
            errors = process.communicate(timeout=300)[1]
        node.communicate(timeout=60)
    assert process.returncode == 1, errors
    assert "is not finite" in errors
    assert statuses(tmp_path / "out") == {
        "beta-vae_vae.learning_rate=0.01_seed=0": "done",
        "beta-vae_vae.learning_rate=1e+30_seed=0": "failed",
    }

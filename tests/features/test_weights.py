"""Finding weights. The only server here is the test's own, on the loopback interface."""

import hashlib
import http.server
import os
import threading
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch

from wherewhat.errors import MissingDependencyError
from wherewhat.features import dinov2, inception, load_distance, lpips_vgg, resnet
from wherewhat.features.weights import HubModel, WeightFile

CONTENT = b"weights"
DIGEST = hashlib.sha256(CONTENT).hexdigest()[:16]
ON_HUB = WeightFile("toy", "toy.safetensors", HubModel("someone/toy", "a" * 40), DIGEST)


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """Empty caches, and a hub that answers every request with `hub.error`."""
    state = SimpleNamespace(error=ConnectionError("no route"), requests=0)

    def request(*_arguments, **_options):
        state.requests += 1
        raise state.error

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", request)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", request)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("WHEREWHAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WHEREWHAT_WEIGHTS", str(tmp_path))
    return state


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT) + (self.path == "/cut")))
            self.end_headers()
            self.wfile.write(CONTENT)

    requests = []
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{running.server_port}", requests=requests)
        running.shutdown()


def test_without_a_network_one_request_fails_and_says_what_to_get(hub):
    advice = r"no route.*timm/resnet18.*resnet18\.a1_in1k\.safetensors.*WHEREWHAT_WEIGHTS"
    with pytest.raises(MissingDependencyError, match=advice):
        load_distance("resnet18")
    assert hub.requests == 1


def test_a_refusal_shows_its_real_status(hub):
    hub.error.__cause__ = OSError()
    hub.error.__cause__.response = SimpleNamespace(status_code=403)
    with pytest.raises(MissingDependencyError, match="HTTP 403"):
        ON_HUB.fetch()


@pytest.mark.parametrize(
    "place", ["toy.safetensors", f"hub/models--someone--toy/snapshots/{'a' * 40}/model.safetensors"]
)
def test_weights_on_disk_need_no_request(place, hub, tmp_path):
    path = tmp_path / place
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(CONTENT)
    assert ON_HUB.fetch() == (path, DIGEST)
    assert hub.requests == 0


@pytest.mark.parametrize("module", [resnet, dinov2, lpips_vgg, inception])
def test_another_networks_weights_are_refused(tmp_path, module):
    (tmp_path / module.WEIGHTS.file_name).write_bytes(b"other")
    with pytest.raises(MissingDependencyError, match=f"not the published {module.WEIGHTS.network}"):
        module.WEIGHTS.fetch()


def test_a_download_happens_once_and_a_broken_one_is_not_kept(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(MissingDependencyError, match="broke off"):
        replace(ON_HUB, source=f"{server.url}/cut").fetch()
    whole = replace(ON_HUB, source=f"{server.url}/whole")
    assert whole.fetch()[1] == whole.fetch()[1] == DIGEST
    assert server.requests == ["/cut", "/whole"]


def test_a_pytorch_file_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    file = replace(ON_HUB, file_name="toy.pth", sha256_start="")
    torch.save({"weight": torch.ones(2)}, tmp_path / "toy.pth")
    with file.pytorch_tensors() as (state, _):
        assert state["weight"].tolist() == [1, 1]
    torch.save({"weight": MakesAFolder()}, tmp_path / "toy.pth")
    with pytest.raises(MissingDependencyError, match="damaged"), file.pytorch_tensors():
        pass
    assert not (tmp_path / "ran").exists()

import httpx
import pytest
import tiny

import wherewhat


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer") / "tiny"
    wherewhat.train(tiny.pixels(), out=folder, preset="quick-gan", set=tiny.SETTINGS)
    return folder


@pytest.fixture(scope="session")
def serve():
    """Starts a real server for a model; use the result as a context manager."""
    return lambda model: wherewhat.explore(
        model, port=0, browser=False, distance="pixel", device="cpu", wait=False
    )


@pytest.fixture(scope="session")
def explorer(run, serve):
    with serve(run) as running:
        yield running


@pytest.fixture
def model(run):
    """The served model. Whatever a test does to its file is undone afterwards."""
    file = run / "model.safetensors"
    before = file.read_bytes()
    yield wherewhat.load(run)
    file.write_bytes(before)


@pytest.fixture(scope="session")
def connect():
    # Proxy settings must not carry these requests off the machine.
    return lambda explorer: httpx.Client(base_url=explorer.url, timeout=120, trust_env=False)


@pytest.fixture
def client(explorer, connect):
    with connect(explorer) as connection:
        yield connection

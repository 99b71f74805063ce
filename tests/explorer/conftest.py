import httpx
import pytest
import tiny
from playwright.sync_api import expect

import wherewhat
from tests.chromium import NOT_FOUND, chromium, find_chromium

PATIENCE_MILLISECONDS = 90_000


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer") / "tiny"
    wherewhat.train(tiny.pixels(), out=folder, preset="quick-gan", set=tiny.SETTINGS)
    return folder


@pytest.fixture(scope="session")
def serve():
    """Starts a real server for a model; use the result as a context manager."""
    return lambda model, port=0: wherewhat.explore(
        model, port=port, browser=False, distance="pixel", device="cpu", wait=False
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


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        pytest.skip(NOT_FOUND)
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A page on which any script error, or breach of the security policy, fails the test."""
    problems = []
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems

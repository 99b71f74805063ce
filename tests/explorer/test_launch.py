"""Starting and stopping: the command, ports, and what may be missing."""

import json
import queue
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from reporting.toys import bars, read_bars

import wherewhat
from wherewhat.explorer import server

# A test run in the background would otherwise hand down that Ctrl-C is ignored.
COMMAND = """
import signal
from wherewhat.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


def test_the_command_serves_at_its_address_and_ends_quietly_on_ctrl_c(run):
    flags = ["--port", "0", "--no-browser", "--distance", "pixel", "--json"]
    command = [sys.executable, "-c", COMMAND, "explore", run, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            url = json.loads(b"".join(process.stdout.readline() for _ in range(3)))["url"]
            described = httpx.get(f"{url}api/model", timeout=120, trust_env=False).json()
        finally:
            process.send_signal(signal.SIGINT)
        rest, errors = process.communicate()
    assert urlsplit(url).hostname == "127.0.0.1"
    assert described["title"] == "tiny"
    assert (process.returncode, rest, b"Traceback" in errors) == (0, b"", False)


def test_a_busy_port_is_refused_when_asked_for_and_skipped_otherwise(
    cli, run, explorer, monkeypatch
):
    busy = urlsplit(explorer.url).port
    outcome = cli("explore", run, "--port", busy, "--no-browser")
    assert outcome.status == 2
    assert f"port {busy}: it is in use" in outcome.stderr

    monkeypatch.setattr(server, "USUAL_PORT", busy)
    with server.listen(None) as listener:
        host, port = listener.getsockname()
    assert host == "127.0.0.1"
    assert port != busy


def test_the_browsers_command_line_does_not_show_the_secret(monkeypatch):
    opened = queue.Queue()
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("webbrowser.open", opened.put)
    with wherewhat.explore(bars(), port=0, distance="pixel", wait=False) as explorer:
        address = opened.get(timeout=60)
    file = Path(urlsplit(address).path)
    assert urlsplit(explorer.url).path not in address
    assert explorer.url in file.read_text() and file.stat().st_mode & 0o777 == 0o600


def test_stopping_frees_the_port(serve):
    with serve(bars()) as explorer:
        port = urlsplit(explorer.url).port
    with server.listen(port) as listener:
        assert listener.getsockname()[1] == port


def test_a_missing_extra_is_named(cli, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    outcome = cli("explore", run)
    assert outcome.status == 2
    assert 'pip install ".[explorer]"' in outcome.stderr


def test_a_model_without_a_generator_says_so(serve):
    with pytest.raises(wherewhat.WherewhatError, match="cannot make pictures"):
        serve(wherewhat.wrap(encode=read_bars, latent_dim=3))

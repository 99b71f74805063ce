"""Each page's commands run in order, in an empty folder with the demo's run; its links resolve.

Training lasts two steps, the built-in sets have a few hundred pictures, and metrics take few draws.
DINOv2 has only its first two blocks.
"""

import re
import shutil
import sys
import webbrowser
from dataclasses import replace
from glob import glob
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import httpx
import numpy as np
import pytest
import typer
from manual.pages import PAGES, ROOT, anchors, blocks, commands, links
from sweeps.conftest import in_process  # noqa: F401

import wherewhat
from wherewhat import registry
from wherewhat.cli.main import app
from wherewhat.data import builtin
from wherewhat.data.readers.array import Stream
from wherewhat.explorer.server import Explorer
from wherewhat.features import dinov2
from wherewhat.methods.photos import method as photos
from wherewhat.methods.pictures import PictureSample
from wherewhat.metrics import catalogue, sizes
from wherewhat.training import run as training
from wherewhat.training.loop import Loop
from wherewhat.visualization import effort

PICTURES = 300
BACKBONE_PICTURES = 48
SPRITES_STRIDE = 149  # A prime, so that every factor varies.
SHORTCUTS = {"--steps": 3, "--samples": 40}
FEW = {"tpl_points": 4, "tpl_draws": 1, "ppl_samples": 20, "quality_images": 40}
FEW |= {"dci_rows": 45, "classifier_rows": 150, "votes": 60}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def thinned(whole_set, stride):
    def few():
        stream, labels = whole_set()
        pictures = (picture for block in stream.blocks() for picture in block)
        kept = np.stack(list(islice(pictures, 0, PICTURES * stride, stride)))
        return Stream.of(kept), labels.take(np.arange(PICTURES) * stride)

    return few


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Shrinks all the work, and gives a stand-in for the demo's run."""
    folder, typed_changes = tmp_path_factory.mktemp("manual"), training.typed_changes

    def without_report(settings, named):
        return {"output.report": False, **typed_changes(settings, named)}

    def small_sample(pictures, count):
        return PictureSample(pictures, min(count, BACKBONE_PICTURES))

    def visit_once(explorer):
        with explorer:
            httpx.get(explorer.url, trust_env=False).raise_for_status()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHEREWHAT_CACHE", str(folder / "cache"))
        for name, whole_set in builtin._SETS.items():
            stride = SPRITES_STRIDE if name == "sprites" else 1
            patch.setitem(builtin._SETS, name, thinned(whole_set, stride))
        for name, protocol in sizes.PROTOCOLS.items():
            patch.setitem(sizes.PROTOCOLS, name, replace(protocol, **FEW))
        patch.setattr(effort, "Effort", lambda: effort.GLANCE)
        patch.setattr(Loop, "_share_done", lambda loop: loop.trainer.steps / 2)
        patch.setattr(training, "typed_changes", without_report)
        patch.setattr(photos, "PictureSample", small_sample)
        patch.setattr(dinov2, "_DEPTH", 2)
        patch.setattr(webbrowser, "open", lambda url: True)
        patch.setattr(Explorer, "wait", visit_once)
        opened = {"dials.opening_kimg": 0}
        yield wherewhat.train("builtin:sprites", folder / "demo", "quick", set=opened).run_folder


def parsed(words):
    """The command that the words name. Raises if its arguments or flags are wrong."""
    command = typer.main.get_command(app)
    while words and words[0] in getattr(command, "commands", {}):
        command, words = command.commands[words[0]], words[1:]
    assert not hasattr(command, "commands"), f"There is no command {words}"
    command.make_context("wherewhat", list(words))
    return command


def run(command, cli):
    words = [found for word in command.words[1:] for found in sorted(glob(word)) or [word]]  # noqa: PTH207
    flags = {flag for parameter in parsed(words).params for flag in parameter.opts}
    words += [f"{flag}={value}" for flag, value in SHORTCUTS.items() if flag in flags]
    with pytest.MonkeyPatch.context() as patch:
        # As in a new process, nothing that an earlier command registered is known.
        patch.setattr(registry, "_registered", {})
        patch.setattr(catalogue, "_registered", {})
        for name, value in command.variables.items():
            patch.setenv(name, value)
        outcome = cli(*words)
    assert outcome.status == 0, f"{' '.join(command.words)}\n{outcome.stderr}"
    if command.output:
        Path(command.output).write_text(outcome.stdout, encoding="utf-8")


@each_page
@pytest.mark.usefixtures("in_process")
def test_its_commands_run(page, demo, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(catalogue, "_registered", {})
    shutil.copytree(demo, "runs/demo")
    for folder in ("examples", "studies"):
        shutil.copytree(ROOT / folder, folder)
    names = {}
    for block in blocks(page):
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "python":
            code = compile(block.text, page.name, "exec")
            if not block.slow:
                exec(code, names)
        elif block.language == "sh":
            for command in commands(block):
                if command.words[0] == "wherewhat" and block.slow:
                    parsed(command.words[1:])
                elif command.words[0] == "wherewhat":
                    run(command, cli)


def broken(targets, home):
    for target in targets:
        path, _, anchor = unquote(target).partition("#")
        file = home.parent / path if path else home
        if not file.exists() or (anchor and anchor not in anchors(file)):
            yield target


@each_page
def test_its_links_and_scripts_exist(page):
    scripts = re.findall(r"\bbenchmarks/[\w/]+\.py", page.read_text(encoding="utf-8"))
    assert [*broken(links(page), page), *broken(scripts, PAGES[0])] == []


def test_the_code_names_only_pages_that_exist():
    folders = ("src", "benchmarks", "examples", "studies")
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.*"))
    texts = (f.read_text("utf-8") for f in files if f.suffix in (".py", ".html", ".js", ".toml"))
    named = {
        target for text in texts for target in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text)
    }
    assert list(broken(named, PAGES[0])) == []


def test_every_page_and_picture_is_linked():
    linked = {
        (page.parent / to.partition("#")[0]).resolve() for page in PAGES for to in links(page)
    }
    assert {file for file in (ROOT / "docs").rglob("*.*") if file not in linked} == set()

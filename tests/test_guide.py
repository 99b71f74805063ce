import re
import shlex
import webbrowser
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

import wherewhat
from wherewhat.explorer.server import Explorer

GUIDE = Path(__file__).parents[1] / "docs" / "guide.md"
MINUTES_SCALE = 1 / 3000
# Added to the guide's commands, to keep the test short.
SHORTCUTS = {
    "train": ["--set", "output.report=false", "--set", "dials.opening_kimg=0"],
    "rank": ["--samples", 40, "--draws", 1, "--points", 5],
    "project": ["--steps", 5],
    "edit": ["--steps", 5],
}


def commands():
    blocks = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.S)
    for line in "".join(blocks).splitlines():
        program, *words = shlex.split(line)
        assert program == "wherewhat"
        if "--minutes" in words:
            at = words.index("--minutes") + 1
            words[at] = float(words[at]) * MINUTES_SCALE
        yield [*words, *SHORTCUTS.get(words[0], [])]


def test_the_guide_s_commands_run_in_order(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shoes").mkdir()
    rng = np.random.default_rng(0)
    for name in [*(f"shoes/{number}.jpg" for number in range(40)), "photo.jpg", "red.jpg"]:
        patches = rng.integers(256, size=(3, 4, 3), dtype=np.uint8)
        Image.fromarray(patches).resize((80, 60)).save(name)

    pages = []

    def visit_once(explorer):
        with explorer:
            pages.append(httpx.get(explorer.url, trust_env=False).status_code)

    monkeypatch.setattr(webbrowser, "open", lambda url: True)
    monkeypatch.setattr(Explorer, "wait", visit_once)
    for words in commands():
        outcome = cli(*words)
        assert outcome.status == 0, (words, outcome.stderr)

    assert pages == [200]
    assert wherewhat.load("runs/shoes/a").code_names == {"heel": [2], "colour": [1, 3]}
    for name in ("sheet.png", "pairs.png"):
        assert Path(name).stat().st_size
    with Image.open("higher.png") as drawn, Image.open("red-photo.jpg") as detailed:
        assert (drawn.size, detailed.size) == ((32, 32), (80, 60))

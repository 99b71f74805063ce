"""How long a slider move takes to show its picture, in the explorer and in the exported page.

python benchmarks/edits/explorer.py MODEL [--photograph FILE]

The clock runs in the browser: from the mouse event's own time stamp until the frame that holds
the new picture has been painted. The server is the real command, in its own process.
"""

import argparse
import base64
import io
import itertools
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import wherewhat

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.chromium import chromium, settle

TARGET_MILLISECONDS = 100

# A message posted from an animation frame is delivered once that frame has been painted.
STOPWATCH = """() => {
  let moved, report;
  addEventListener("pointermove", (event) => (moved = event.timeStamp), true);
  window.arm = () => { window.lap = new Promise((resolve) => (report = resolve)); };
  document.getElementById("picture").addEventListener("load", () => requestAnimationFrame(() => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => report?.(performance.now() - moved);
    port2.postMessage(null);
  }));
}"""


@contextmanager
def serving(model):
    command = [sys.executable, "-m", "wherewhat", "explore", model, "--port", "0"]
    with subprocess.Popen([*command, "--no-browser", "--json"], stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(b"".join(server.stdout.readline() for _ in range(3)))["url"]
        finally:
            server.terminate()


def dragging(page):
    """Drag the first slider to and fro without end, and yield each move's milliseconds."""
    settle(page)
    page.evaluate(STOPWATCH)
    box = page.locator("[type=range]").first.bounding_box()
    height = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] * 0.1, height)
    page.mouse.down()
    settle(page)
    rng = np.random.default_rng(0)
    for percent in itertools.cycle([*range(20, 80, 3), *range(80, 20, -3)]):
        time.sleep(rng.uniform(0.02, 0.02 + 1 / 60))  # at any moment of the screen's cycle
        page.evaluate("arm()")
        page.mouse.move(box["x"] + box["width"] * percent / 100, height)
        yield page.evaluate("lap")


def time_moves(title, page, count):
    median, slow = np.percentile(list(itertools.islice(dragging(page), count)), [50, 95])
    page.mouse.up()
    print(f"{title}: median {median:.0f} ms, 95th percentile {slow:.0f} ms")


@contextmanager
def timed(title):
    started = time.perf_counter()
    yield
    print(f"{title}: {time.perf_counter() - started:.1f} s")


def measure_explorer(browser, arguments):
    started = time.perf_counter()
    with serving(arguments.model) as url, browser.new_page() as page:
        print(f"start: {time.perf_counter() - started:.1f} s")
        page.goto(url)
        time_moves("slider, a sample", page, arguments.moves)
        if arguments.photograph:
            with timed("opening the photograph"):
                page.set_input_files("#base input", arguments.photograph)
                page.wait_for_selector("#download")
            time_moves("slider, the photograph", page, arguments.moves)
            with timed("download"), page.expect_download():
                page.click("#download")


def measure_export(browser, arguments):
    model = wherewhat.load(arguments.model)
    with tempfile.TemporaryDirectory() as folder, browser.new_page(offline=True) as page:
        with timed("export"):
            file = wherewhat.export(model, Path(folder, "page.html")).generator
        misses = []
        for codes in torch.randn(8, model.latent_dim, generator=torch.Generator().manual_seed(0)):
            codes = codes.round(decimals=3)
            page.goto(f"{file.as_uri()}#codes={','.join(map(str, codes.tolist()))}")
            settle(page)
            content = base64.b64decode(page.get_attribute("#picture", "src").partition(",")[2])
            shown = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
            drawn = (255 * model.generate(codes[None])[0]).round().movedim(0, -1).numpy()
            misses.append(np.abs(shown - drawn).max())
        print(f"page: {file.stat().st_size / 1e6:.1f} MB, off by at most {max(misses):.0f} of 255")
        time_moves("slider, the exported page", page, arguments.moves // 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--photograph")
    parser.add_argument("--moves", type=int, default=80)
    arguments = parser.parse_args()
    print(f"target: a slider answers within {TARGET_MILLISECONDS} ms")
    with chromium() as browser:
        measure_explorer(browser, arguments)
        measure_export(browser, arguments)


if __name__ == "__main__":
    main()

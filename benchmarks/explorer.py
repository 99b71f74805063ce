"""How long a slider move takes to show its picture, alone and while a projection runs.

python benchmarks/explorer.py MODEL

The clock runs in the browser: from the mouse event's own time stamp until the frame that holds
the new picture has been painted. The server is the real command, in its own process.
"""

import argparse
import io
import itertools
import json
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from explorer_browser import chromium, settle
from PIL import Image

TARGET_MILLISECONDS = 50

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


def upload(page):
    file = io.BytesIO()
    Image.radial_gradient("L").save(file, "png")
    picture = {"name": "disc.png", "mimeType": "image/png", "buffer": file.getvalue()}
    page.set_input_files("#second input", picture)
    page.wait_for_selector("#second.busy")


def summary(laps):
    median, slow = np.percentile(laps, [50, 95])
    return f"median {median:.1f} ms, 95th percentile {slow:.1f} ms, {len(laps)} moves"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--moves", type=int, default=150)
    arguments = parser.parse_args()
    started = time.perf_counter()
    with serving(arguments.model) as url:
        print(f"start: {time.perf_counter() - started:.1f} s")
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(url)
            settle(page)
            page.evaluate(STOPWATCH)
            moves = dragging(page)
            alone = list(itertools.islice(moves, arguments.moves))
            print(f"slider: {summary(alone)} (target: a median of {TARGET_MILLISECONDS} ms)")
            busy = []
            while len(busy) < arguments.moves / 3:
                upload(page)
                busy += itertools.takewhile(lambda _: page.is_visible("#second.busy"), moves)
            print(f"slider during a projection: {summary(busy)}")
            started = time.perf_counter()
            upload(page)
            settle(page)
            print(f"one projection: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()

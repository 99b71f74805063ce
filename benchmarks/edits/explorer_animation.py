"""The README's animation: pointing at places in a picture, and moving a slider of each.

python benchmarks/edits/explorer_animation.py MODEL docs/images/explorer.gif \
    --photograph astronaut.png --places 0.5,0.75,2 0.2,0.15,6

The README's is of a `photos` model of faces, and of NASA's public-domain portrait of Eileen
Collins, which scikit-image ships as astronaut.png.
"""

import argparse
import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import wherewhat

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.chromium import chromium, settle

WINDOW = {"width": 940, "height": 640}
ARROW = np.array([(0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12)])
REST_MILLISECONDS = 1500


class Film:
    """Screenshots, with the pointer that a headless browser does not draw."""

    def __init__(self, page):
        self.page, self.frames, self.durations = page, [], []
        self.pointer = np.array([WINDOW["width"] * 0.45, WINDOW["height"] * 0.7])

    def shoot(self, milliseconds, still=None):
        if still is None:
            settle(self.page)
            still = Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")
        self.still, frame = still, still.copy()
        ImageDraw.Draw(frame).polygon((ARROW + self.pointer).flatten().tolist(), "black", "white")
        self.frames.append(frame)
        self.durations.append(milliseconds)

    def hold(self, milliseconds):
        self.page.wait_for_timeout(REST_MILLISECONDS)  # for the previews
        self.shoot(milliseconds)

    def path_to(self, selector, x, y, steps):
        box = self.page.locator(selector).first.bounding_box()
        end = box["x"] + x * box["width"], box["y"] + y * box["height"]
        return np.linspace(self.pointer, end, steps + 1)[1:]

    def go(self, selector, x, y):
        for point in self.path_to(selector, x, y, 8):
            self.pointer = point
            self.shoot(40, self.still)
        self.page.mouse.move(*self.pointer)

    def drag(self, selector, x, steps):
        for point in self.path_to(selector, x, 0.5, steps):
            self.pointer = point
            self.page.mouse.move(*self.pointer)
            self.shoot(90)

    def save(self, out):
        """With one palette, so that a frame holds only what has changed."""
        held = [
            f for f, duration in zip(self.frames, self.durations, strict=True) if duration > 100
        ]
        palette = Image.fromarray(np.concatenate(held)).quantize(255, kmeans=2)
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in self.frames)
        first.save(out, save_all=True, append_images=rest, duration=self.durations, loop=0)


def perform(film, x, y, code=None):
    row = "#active" if code is None else f"[data-code='{code:.0f}']"
    page, slider = film.page, f"{row} [type=range]"
    film.go("#region", x, y)
    page.mouse.click(*film.pointer)
    film.hold(900)
    value, limit = page.locator(slider).first.evaluate("input => [+input.value, +input.max]")
    start = 0.5 + 0.47 * value / limit
    film.go(slider, start, 0.5)
    film.hold(900)
    page.mouse.down()
    for end, steps in ((start + (0.5 if start < 0.5 else -0.5), 6), (start, 4)):
        film.drag(slider, end, steps)
        film.durations[-1] = 700
    page.mouse.up()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("out")
    parser.add_argument("--photograph", help="by default, a sample")
    parser.add_argument("--places", nargs="+", default=["0.5,0.75", "0.5,0.2"], help="X,Y[,CODE]")
    arguments = parser.parse_args()
    with (
        wherewhat.explore(arguments.model, port=0, browser=False, wait=False) as explorer,
        chromium() as browser,
    ):
        page = browser.new_page(viewport=WINDOW)
        page.goto(explorer.url)
        settle(page)
        if arguments.photograph:
            page.set_input_files("#base input", arguments.photograph)
            page.wait_for_selector("#download")
            if page.is_visible("#zoom"):
                page.click("#zoom")
        film = Film(page)
        film.hold(1000)
        for place in arguments.places:
            perform(film, *map(float, place.split(",")))
    film.save(arguments.out)


if __name__ == "__main__":
    main()

"""Time and memory of `edit` on a 12-megapixel portrait, and of one slider move on it.

python benchmarks/edits/speed.py DATA MODEL

MODEL is a `photos` model of faces. The slider's time is the server's: the edit at the size that the
page asks for while a slider moves, and its JPEG. explorer.py times the whole way in a browser.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import wherewhat
from wherewhat.editing.photo import PhotoEditor
from wherewhat.explorer.images import quick_file


def timed(title, *arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", "wherewhat", "edit", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    print(
        f"{title}: {time.perf_counter() - started:.1f} s, {used.ru_utime + used.ru_stime:.1f} s "
        f"of CPU, {used.ru_maxrss / 1e6:.2f} GB",
        flush=True,
    )


def portrait(face, path):
    """3000×4000, off centre so that it is searched, and with a camera's grain."""
    page = Image.new("RGB", (3000, 4000), (90, 110, 100))
    page.paste(Image.open(face).resize((2300, 2817)), (0, 1100))
    grain = np.random.default_rng(0).integers(-5, 6, (4000, 3000, 1), np.int16)
    Image.fromarray((page + grain).clip(0, 255).astype(np.uint8)).save(path, quality=92)


def slider_milliseconds(model, path):
    photo, times = PhotoEditor(model).open(path), []
    photo.subject.prepare()
    photo.preview(photo.codes, 400)
    for code in range(12):
        codes, started = photo.codes.clone(), time.process_time()
        codes[code] += 2
        quick_file(photo.preview(codes, 400, draft=True))
        times.append(1000 * (time.process_time() - started))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "model"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "large.jpg")
        portrait(min((arguments.data / "celeba_identity_samples").glob("10_*.jpg")), large)
        options = ("--shift", "1=2", "--shift", "2=3", "--out", Path(folder, "edited.jpg"))
        timed("12 megapixels (target 10 s, 1.5 GB)", arguments.model, large, *options)
        times = slider_milliseconds(wherewhat.load(arguments.model), large)
        print(f"a slider (100 ms): median {np.median(times):.0f} ms of CPU, most {max(times):.0f}")


if __name__ == "__main__":
    main()

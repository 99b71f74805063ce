"""Time and memory of the command `edit`: one small picture, 12 megapixels, and a catalogue.

python benchmarks/edit_speed.py DATA FACES_RUN SHOES_RUN [--count 1000]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image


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
    """3000×4000, off centre, with a camera's grain. Nearly all of the face changes."""
    page = Image.new("RGB", (3000, 4000), (90, 110, 100))
    page.paste(Image.open(face).resize((2800, 3430)), (0, 500))
    grain = np.random.default_rng(0).integers(-5, 6, (4000, 3000, 1), np.int16)
    Image.fromarray((page + grain).clip(0, 255).astype(np.uint8)).save(path, quality=92)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "faces", "shoes"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=1000)
    arguments = parser.parse_args()

    face = min((arguments.data / "celeba_identity_samples").glob("10_*.jpg"))
    shoes = sorted((arguments.data / "dataset").glob("*/*.jpg"))[::10][: arguments.count]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        portrait(face, work / "large.jpg")
        for shoe in shoes:
            (work / "shoes" / shoe.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(shoe, work / "shoes" / shoe.parent.name)
        options = ("--shift", "1=1", "--shift", "8=2", "--out", work / "out")
        timed("one small picture (target 5 s)", arguments.faces, face, *options)
        timed("12 megapixels (10 s, 1.5 GB)", arguments.faces, work / "large.jpg", *options)
        title = f"{len(shoes)} shoes, reshaped (120 s for 1,000)"
        options = ("--shift", "3=1", "--keep-paths", "--out", work / "out")
        timed(title, arguments.shoes, work / "shoes", *options)


if __name__ == "__main__":
    main()

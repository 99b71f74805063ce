"""Time and peak memory of importing, each in a fresh process with an empty cache. Linux only.

python benchmarks/importing/pictures.py [--shrink 10] [--scratch FOLDER]

It needs 7 GB of disk, and exits with 1 if a target is missed.
"""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
import time
import zlib
from itertools import islice, product
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from wherewhat.data.builtin import rooms
from wherewhat.data.opening import open_dataset

CHUNK = (15_000, 4, 4, 1)
MOST_GIGABYTES = 1.5
MOST_TIME_FOR_TEN_TIMES = 12


def write_shapes3d(path: Path, pictures: np.ndarray, labels: np.ndarray) -> None:
    """3DShapes' layout. Every run of 15,000 rows holds the same pictures, compressed once."""
    with h5py.File(path, "w") as file:
        shape = (len(labels), 64, 64, 3)
        images = file.create_dataset("images", shape, "u1", chunks=CHUNK, compression="gzip")
        for y, x, channel in product(range(0, 64, 4), range(0, 64, 4), range(3)):
            packed = zlib.compress(pictures[:, y : y + 4, x : x + 4, channel].tobytes(), 4)
            for start in range(0, len(labels), CHUNK[0]):
                images.id.write_direct_chunk((start, y, x, channel), packed)
        file["labels"] = labels.astype(float)


def write_jpegs(folder: Path, pictures: np.ndarray, count: int) -> None:
    """Files of CelebA's size, with a labels.csv."""
    folder.mkdir()
    encoded = []
    for picture in pictures[::100]:
        Image.fromarray(picture).resize((178, 218)).save(buffer := io.BytesIO(), "JPEG", quality=90)
        encoded.append(buffer.getvalue())
    for index in range(count):
        (folder / f"{index:06}.jpg").write_bytes(encoded[index % len(encoded)])
    rows = (f"{index:06}.jpg,{index % 7},{index % 3}\n" for index in range(count))
    (folder / "labels.csv").write_text("file,a,b\n" + "".join(rows))


def import_once(source: str, resolution: int) -> None:
    start = time.perf_counter()
    count = len(open_dataset(source, resolution))
    imported = time.perf_counter()
    open_dataset(source, resolution)
    reopened = time.perf_counter()
    # The peak of all resident memory, which bounds the private part from above.
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(count, imported - start, reopened - imported, int(kilobytes) * 1024 / 1e9)


def measure(title: str, source: object, resolution: int, scratch: Path) -> tuple[float, float]:
    os.sync()
    with tempfile.TemporaryDirectory(dir=scratch) as cache:
        output = subprocess.check_output(
            [sys.executable, __file__, "--import-once", str(source), str(resolution)],
            env=os.environ | {"WHEREWHAT_CACHE": cache},
        )
    count, seconds, again, gigabytes = map(float, output.split())
    print(
        f"| {title} | {count:,.0f} | {resolution} | {seconds:.1f} s | {again:.2f} s "
        f"| {gigabytes:.2f} GB |",
        flush=True,
    )
    return seconds, gigabytes


def run(shrink: int, scratch: Path) -> bool:
    stream, labels = rooms.whole_set()
    pictures = np.concatenate(list(islice(stream.blocks(), 32)))[: CHUNK[0]]
    print("| source | pictures | px | import | opening again | peak memory |")
    print("| --- " * 6 + "|")
    # 45,000 and 450,000 are whole numbers of chunks, so neither unpacks rows it does not use.
    hdf5 = {}
    for count in (45_000, 450_000, 480_000):
        path = scratch / f"{count}.h5"
        write_shapes3d(path, pictures, labels.classes[: max(count // shrink, CHUNK[0])])
        hdf5[count] = measure("HDF5 in 3DShapes' layout", path, 64, scratch)
    jpeg = {}
    for count in (2_000, 20_000):
        write_jpegs(folder := scratch / str(count), pictures, count // shrink)
        jpeg[count] = measure("folder of 178×218 JPEGs", folder, 64, scratch)
    if shrink == 1:
        for name in ("sprites", "rooms", "objects-1", "objects-2"):
            measure(f"`builtin:{name}`", f"builtin:{name}", 32, scratch)

    ratios = hdf5[450_000][0] / hdf5[45_000][0], jpeg[20_000][0] / jpeg[2_000][0]
    gigabytes = hdf5[480_000][1]
    print(f"\nPeak memory for the largest HDF5 file: {gigabytes:.2f} GB (target: {MOST_GIGABYTES})")
    print(
        f"Ten times the pictures take {ratios[0]:.1f} (HDF5) and {ratios[1]:.1f} (JPEG) times as "
        f"long (target: {MOST_TIME_FOR_TEN_TIMES})"
    )
    return gigabytes < MOST_GIGABYTES and max(ratios) <= MOST_TIME_FOR_TEN_TIMES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes, for a trial")
    parser.add_argument("--scratch", type=Path, help="where to put the temporary files")
    parser.add_argument("--import-once", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.import_once:
        import_once(options.import_once[0], int(options.import_once[1]))
    else:
        with tempfile.TemporaryDirectory(dir=options.scratch) as temporary:
            sys.exit(not run(options.shrink, Path(temporary)))

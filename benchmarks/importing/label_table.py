"""CPU time and peak memory for ten times the rows of labels, each in a fresh process. Linux only.

python benchmarks/importing/label_table.py [--rows 20000]

It exits with 1 if ten times the rows take over twelve times as long, or half as much memory again.
"""

import argparse
import io
import os
import re
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow.parquet import write_table

MOST_TIME, MOST_MEMORY = 12, 1.5
ATTRIBUTES, CODES, PICTURES = 40, 10, 500
RNG = np.random.default_rng(0)


def jpeg() -> bytes:
    Image.fromarray(RNG.integers(256, size=(32, 32, 3), dtype="u1")).save(
        out := io.BytesIO(), "JPEG"
    )
    return out.getvalue()


def attribute_table(path: Path, rows: int, columns: int = ATTRIBUTES) -> Path:
    """CelebA's layout, shuffled and zipped."""
    cells = np.array(["0", "1"])[RNG.integers(2, size=(rows, columns))].tolist()
    lines = (
        f"{n:06}.jpg,{','.join(row)}\n" for n, row in zip(RNG.permutation(rows), cells, strict=True)
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        header = ",".join(["image_id", *(f"a{k}" for k in range(columns))])
        archive.writestr("attributes.csv", header + "\n" + "".join(lines))
    return path


def folder(path: Path, count: int) -> Path:
    path.mkdir()
    picture = jpeg()
    for n in range(count):
        (path / f"{n % 97}_{n:06}.jpg").write_bytes(picture)
    return path


def joined(scratch: Path, rows: int, pictures: int = PICTURES) -> tuple:
    options = {"labels": attribute_table(scratch / "t.zip", rows), "labels_from_path": "*_{id}.jpg"}
    return "open_dataset", (folder(scratch / "pictures", pictures),), options


def joined_to_as_many(scratch: Path, rows: int) -> tuple:
    return joined(scratch, rows, rows)


def parquet(scratch: Path, rows: int) -> tuple:
    pictures = [{"bytes": picture, "path": f"{n}.jpg"} for n, picture in enumerate([jpeg()] * rows)]
    table = pa.table({"image": pictures, "label": RNG.integers(10, size=rows)})
    write_table(table, scratch / "train.parquet", row_group_size=1000)
    return "open_dataset", (scratch / "train.parquet",), {}


def scored(scratch: Path, rows: int) -> tuple:
    codes = RNG.normal(size=(rows, CODES)).round(5).astype(str).tolist()
    header = ",".join(["file", *(f"code_{k}" for k in range(CODES))])
    lines = (f"{n:06}.jpg,{','.join(row)}\n" for n, row in enumerate(codes))
    (scratch / "codes.csv").write_text(header + "\n" + "".join(lines))
    return "score", (scratch / "codes.csv", attribute_table(scratch / "t.zip", rows, 5), "mig"), {}


def measure(name: str, arguments: tuple, options: dict, cache: Path) -> tuple[float, float]:
    """Seconds, less those of importing Python modules, and megabytes."""
    import wherewhat.data.filtering

    os.environ["WHEREWHAT_CACHE"] = str(cache)
    function = getattr(wherewhat, name)
    if name == "score":
        import sklearn.tree  # noqa: F401
    start = time.process_time()
    function(*arguments, **options)
    seconds = time.process_time() - start
    return seconds, int(
        re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    ) / 1e3


def run(rows: int) -> bool:
    cases = {
        f"a zipped table of {ATTRIBUTES} labels, joined to {PICTURES} files": (joined, rows),
        "the same, with a file for each row": (joined_to_as_many, rows // 10),
        "Parquet with a picture column": (parquet, rows // 10),
        f"`score`: two keyed tables, {CODES} codes": (scored, rows // 2),
    }
    met = True
    print("| input | rows | CPU time | peak memory |\n" + "| --- " * 4 + "|")
    for title, (write, count) in cases.items():
        found = []
        for size in (count, 10 * count):
            with (
                tempfile.TemporaryDirectory() as scratch,
                ProcessPoolExecutor(1, get_context("spawn")) as fresh,
            ):
                call = write(Path(scratch), size)
                found.append(fresh.submit(measure, *call, Path(scratch, "cache")).result())
        (short, small), (long, large) = found
        print(
            f"| {title} | {count:,} → {10 * count:,} | {short:.1f} → {long:.1f} s "
            f"({long / short:.1f}×) | {small:.0f} → {large:.0f} MB ({large / small:.2f}×) |",
            flush=True,
        )
        met &= long <= MOST_TIME * short and large <= MOST_MEMORY * small
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="of the smaller table")
    sys.exit(not run(parser.parse_args().rows))

"""What `browse` finds among planted pictures, and what it costs on a large collection.

    python benchmarks/pages/browse.py planted runs/shoes SHOES FACES --seeds 1 2 3
    python benchmarks/pages/browse.py large runs/faces FACES SHOES

`planted` puts 20 pictures of the second folder, and 20 resaved copies, among 2,000 of the first.
`large` takes 50,000 pictures from the folders, in order. Its time includes decoding them.
"""

import argparse
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

COLLECTION, PLANTED, WORST = 2_000, 20, 40
# The suffix, the quality and the scale of a copy.
RESAVINGS = [
    ("jpg", 90, 1),
    ("jpg", 75, 1),
    ("jpg", 50, 1),
    ("jpg", 30, 1),
    ("webp", 70, 1),
    ("png", 0, 1),
    ("jpg", 75, 0.5),
    ("jpg", 60, 0.75),
    ("jpg", 85, 0.9),
    ("jpg", 75, 2),
]


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".png"))


def plant(folder, usual, strangers, seed):
    """Fill the folder, and return the strangers' names and each copy's original."""
    rng = random.Random(seed)
    folder.mkdir()
    for kind, source, count in (("usual", usual, COLLECTION), ("stranger", strangers, PLANTED)):
        for number, path in enumerate(rng.sample(files_in(source), count)):
            shutil.copy(path, folder / f"{kind}-{number}{path.suffix}")
    originals = {}
    for number, path in enumerate(rng.sample(sorted(folder.glob("usual-*")), PLANTED)):
        suffix, quality, scale = RESAVINGS[number % len(RESAVINGS)]
        image = Image.open(path).convert("RGB")
        image = image.resize([round(side * scale) for side in image.size])
        image.save(folder / f"copy-{number}.{suffix}", quality=quality)
        originals[f"copy-{number}.{suffix}"] = path.name
    return {path.name for path in folder.glob("stranger-*")}, originals


def browse(model, folder, scratch):
    """The command's lists, and what it cost, with an empty cache."""
    page = scratch / "page.html"
    command = [sys.executable, "-m", "wherewhat", "browse", model, folder, "--out", page, "--json"]
    variables = os.environ | {"WHEREWHAT_CACHE": str(scratch / "cache")}
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    printed = subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE).stdout
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    cost = (
        f"{seconds:.0f} s, {processor:.0f} s of CPU, {after.ru_maxrss / 1000:.0f} MB of memory, "
        f"a page of {page.stat().st_size / 1e6:.1f} MB"
    )
    return json.loads(printed), cost


def planted(model, usual, strangers, seed, scratch):
    odd, originals = plant(scratch / "pictures", usual, strangers, seed)
    found, cost = browse(model, scratch / "pictures", scratch)
    worst = {entry["name"] for entry in found["worst_fits"][:WORST]}
    groups = [{entry["name"] for entry in group} for group in found["duplicates"]]
    copies = sum(any(set(pair) <= group for group in groups) for pair in originals.items())
    others = sum(not group & originals.keys() for group in groups)
    print(
        f"seed {seed}: {len(odd & worst)} of {PLANTED} strangers among the {WORST} worst fits; "
        f"{copies} of {PLANTED} copies found, and {others} other groups; {cost}"
    )


def large(model, folders, count, scratch):
    files = [path for folder in folders for path in files_in(folder)][:count]
    (scratch / "pictures").mkdir()
    for number, path in enumerate(files):
        shutil.copy(path, scratch / "pictures" / f"{number}{path.suffix}")
    found, cost = browse(model, scratch / "pictures", scratch)
    print(f"{found['count']:,} pictures, {len(found['duplicates'])} groups of copies: {cost}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=("planted", "large"))
    parser.add_argument("model")
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--count", type=int, default=50_000)
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            if arguments.measure == "planted":
                planted(arguments.model, *arguments.folders, seed, Path(scratch))
            else:
                large(arguments.model, arguments.folders, arguments.count, Path(scratch))


if __name__ == "__main__":
    main()

"""Run one of the paper's studies, or go on with it, and write its results into docs/results.md.

python benchmarks/selection_studies.py studies/selection-cpu.toml --data dsprites_46k.npz

The results replace what stands between <!-- NAME --> and <!-- /NAME -->, for the file NAME.toml.
A study with no such place gets one at the end of the page.
"""

import argparse
import logging
import os
import platform
import re
from pathlib import Path

import torch
from selection_figures import criteria, markdown

import wherewhat
from wherewhat.files import write_atomic
from wherewhat.sweeps.figures import scatter_file
from wherewhat.sweeps.summary import measured, over_seeds

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def results(name: str, table: dict, page: Path) -> str:
    done = [run for run in table["runs"] if run["status"] == "done"]
    if name.startswith("selection"):
        plot = Path("figures", f"{name}.png")
        write_atomic(page.parent / plot, scatter_file(done, table["correlations"]))
        return f"{criteria(table)}\n\n![Each score against the rank by TPL]({plot.as_posix()})"
    columns = measured(done)
    rows = [
        [group.label, group.seeds, *(group.cells.get(score, "–") for score in columns)]
        for group in over_seeds(done)
    ]
    return markdown(["setting", "seeds", *columns.values()], rows)


def conditions(table: dict, hardware: str) -> str:
    runs = table["runs"]
    failed = [f"`{run['name']}`" for run in runs if run["status"] == "failed"]
    hours = sum(sum(run["seconds"].values()) for run in runs) / 3600
    return (
        f"{len(runs) - len(failed)} runs on `{Path(table['data']).name}`, {hours:.1f} hours in "
        f"all, on {hardware} with torch {torch.__version__}."
        + (f" Failed: {', '.join(failed)}." if failed else "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--data", help="in place of the file's")
    parser.add_argument("--out", help="default: runs/NAME")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--hardware", default=f"{os.cpu_count()} {platform.machine()} cores")
    parser.add_argument("--page", type=Path, default=PAGE)
    arguments = parser.parse_args()
    name, page = arguments.file.stem, arguments.page
    block = re.compile(f"(?<=<!-- {re.escape(name)} -->\n).*(?=<!-- /{re.escape(name)} -->)", re.S)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("wherewhat").setLevel(logging.INFO)
    out = arguments.out or f"runs/{name}"
    try:
        found = wherewhat.sweep(arguments.file, out, data=arguments.data, workers=arguments.workers)
    except wherewhat.WherewhatError as error:
        raise SystemExit(str(error)) from None
    if len(found.failed) == len(found.runs):
        raise SystemExit("Every run failed, so the page stays as it is.")
    table = found.to_dict()
    text = f"{conditions(table, arguments.hardware)}\n\n{results(name, table, page)}\n"
    if not block.search(before := page.read_text(encoding="utf-8")):
        before += f"\n### {found.description}\n\n<!-- {name} -->\n<!-- /{name} -->\n"
    write_atomic(page, block.sub(lambda _: text, before))
    print(text)


if __name__ == "__main__":
    main()

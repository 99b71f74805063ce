"""Run one of the paper's studies, or go on with it, and write its results into docs/paper.md.

python benchmarks/paper/study.py studies/selection-cpu.toml --data dsprites_46k.npz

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
from criteria import criteria, markdown

import wherewhat
from wherewhat.files import write_atomic
from wherewhat.sweeps.figures import correlation_text, scatter_file
from wherewhat.sweeps.summary import SUPERVISED, comparisons, measured, over_seeds

PAGE = Path(__file__).parents[2] / "docs" / "paper.md"


def results(name: str, table: dict, page: Path) -> str:
    done = [run for run in table["runs"] if run["status"] == "done"]
    if name.startswith("selection"):
        return f"{criteria(table)}\n\n{tpl_against_scores(name, done, page)}"
    columns = measured(done)
    rows = [
        [group.label, group.seeds, *(group.cells.get(score, "–") for score in columns)]
        for group in over_seeds(done)
    ]
    return markdown(["setting", "seeds", *columns.values()], rows)


def tpl_against_scores(name: str, runs: list[dict], page: Path) -> str:
    """The paper's table and plot, for the models with more than 0, 3 and 4 active codes."""
    found, plot = comparisons(runs), Path("figures", f"{name}.png")
    write_atomic(page.parent / plot, scatter_file(runs, found))
    rows: dict[tuple[str, int], list[str]] = {}
    for each in found:
        rows.setdefault((each["among"], each["models"]), []).append(correlation_text(each))
    scores = dict.fromkeys(SUPERVISED[each["score"]] for each in found)
    table = markdown(["among", "models", *scores], [[*key, *cells] for key, cells in rows.items()])
    return f"{table}\n\n![Each score against the rank by TPL]({plot.as_posix()})"


def conditions(table: dict, hardware: str) -> str:
    runs = table["runs"]
    failed = [f"`{run['name']}`" for run in runs if run["status"] == "failed"]
    hours = sum(sum(run["seconds"].values()) for run in runs) / 3600
    return (
        f"{len(runs) - len(failed)} runs on `{Path(table['data']).name}`, {hours:.1f} hours in "
        f"all, on {hardware} with torch {torch.__version__}."
        + (f" Failed: {', '.join(failed)}." if failed else "")
    )


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("file", type=Path)
    arguments.add_argument("--data", help="in place of the file's")
    arguments.add_argument("--out", type=Path, help="default: runs/NAME")
    arguments.add_argument("--workers", type=int)
    arguments.add_argument("--hardware", default=f"{os.cpu_count()} {platform.machine()} cores")
    arguments.add_argument("--page", type=Path, default=PAGE)
    return arguments


def run_sweep(file: Path, out: Path, data: str | None, workers: int | None) -> dict:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wherewhat").setLevel(logging.INFO)
    try:
        found = wherewhat.sweep(file, out, data=data, workers=workers)
    except wherewhat.WherewhatError as error:
        raise SystemExit(str(error)) from None
    if len(found.failed) == len(found.runs):
        raise SystemExit("Every run failed, so the page stays as it is.")
    return found.to_dict()


def write_block(page: Path, name: str, table: dict, *paragraphs: str) -> None:
    text = "\n\n".join(paragraphs) + "\n"
    block = re.compile(f"(?<=<!-- {re.escape(name)} -->\n).*(?=<!-- /{re.escape(name)} -->)", re.S)
    if not block.search(before := page.read_text(encoding="utf-8")):
        before += f"\n## {table['description']}\n\n<!-- {name} -->\n<!-- /{name} -->\n"
    write_atomic(page, block.sub(lambda _: text, before))
    print(text)


def main() -> None:
    options = parser(__doc__).parse_args()
    name = options.file.stem
    table = run_sweep(
        options.file, options.out or Path("runs", name), options.data, options.workers
    )
    paragraphs = conditions(table, options.hardware), results(name, table, options.page)
    write_block(options.page, name, table, *paragraphs)


if __name__ == "__main__":
    main()

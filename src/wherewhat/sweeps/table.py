"""The one table of a sweep, gathered from its runs' folders, and its files."""

import json
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from wherewhat import display
from wherewhat.errors import SettingsError
from wherewhat.files import Ledger, check_outputs
from wherewhat.selection.criteria import AUTO, MERIT, order_without_labels, with_merit
from wherewhat.selection.ranking import Ranked, ranking_view
from wherewhat.selection.tables import csv_text
from wherewhat.sweeps.plan import Run, SweepFile
from wherewhat.sweeps.summary import comparisons, setting_text
from wherewhat.sweeps.task import Task

FORMAT_VERSION = 1
JSON_NAME, CSV_NAME, REPORT_NAME = "results.json", "results.csv", "report.html"


@dataclass(frozen=True, repr=False)
class SweepTable:
    description: str
    data: str
    evaluate: dict[str, Any]
    min_active: int
    max_fd: float | None
    runs: list[dict[str, Any]]
    """Finished runs best first, then the others in the file's order."""
    correlations: list[dict[str, Any]]
    """Of TPL with each supervised score."""
    doubts: list[str] = field(default_factory=list)
    """Why the scores cannot tell that the first run is the best, as sentences."""
    by: str = "tpl"
    """What orders the runs: merit if feature_gap and fd are measured, or else tpl."""
    merit_correlations: list[dict[str, Any]] = field(default_factory=list)
    """As `correlations`, if merit orders the runs."""
    holdout: float = 0.0
    """The share of the data, held out from training, that each run is scored on. 0 is all of it."""

    @property
    def best(self) -> str | None:
        """The folder of the first finished run, unless none passed the guards."""
        first = self.runs[0]
        return first["model"] if first["rank"] and not first["reason"] else None

    @property
    def failed(self) -> list[dict[str, Any]]:
        """The runs that failed, each with its `reason`."""
        return [run for run in self.runs if run["status"] == "failed"]

    @property
    def ranking(self) -> list[Ranked]:
        """The finished runs, as `rank` gives them."""
        done = (run for run in self.runs if run["status"] == "done")
        return [Ranked(run["rank"], run["name"], run["scores"], run["reason"]) for run in done]

    def __repr__(self) -> str:
        return f"<SweepTable: {self._progress}, best {self.best!r}>"

    def _repr_html_(self) -> str:
        ranking = self.ranking and ranking_view(self.ranking, self.by)
        failed = [(run["name"], run["reason"]) for run in self.failed]
        failures = failed and display.table(("failed", "reason"), failed, most=5)
        return display.block(self._progress, ranking or None, *self.doubts, failures or None)

    @property
    def _progress(self) -> str:
        return f"{len(self.ranking)} of {len(self.runs)} runs finished, {len(self.failed)} failed"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as --json prints it."""
        header = {"wherewhat": "sweep", "format_version": FORMAT_VERSION, "best": self.best}
        return header | asdict(self)


def gather(sweep: SweepFile, runs: Sequence[Run], tasks: Sequence[Task]) -> SweepTable:
    rows = [_row(run, task) for run, task in zip(runs, tasks, strict=True)]
    done = [row for row in rows if row["status"] == "done"]
    scores, guards = [row["scores"] for row in done], sweep.rank
    by, verdict = order_without_labels(scores, AUTO, guards.min_active, guards.max_fd_ratio)
    ranked = [
        done[index] | {"rank": place, "reason": verdict.reasons[index]}
        for place, index in enumerate(verdict.order, 1)
    ]
    return SweepTable(
        description=sweep.description,
        data=tasks[0].data,
        evaluate=tasks[0].measuring.model_dump(exclude_none=True),
        min_active=verdict.min_active,
        max_fd=verdict.max_fd,
        runs=ranked + [row for row in rows if row["status"] != "done"],
        correlations=comparisons(ranked),
        doubts=verdict.doubts,
        by=by,
        merit_correlations=comparisons(ranked, by) if by == MERIT else [],
        holdout=tasks[0].holdout,
    )


def _row(run: Run, task: Task) -> dict[str, Any]:
    row: dict[str, Any] = {
        "rank": None,
        "name": run.name,
        "status": "pending",
        "reason": None,
        "variant": run.variant,
        "method": run.config.method,
        "seed": run.config.seed,
        "kimg": None,
        "settings": run.values,
        "scores": {},
        "seconds": {},
        "model": str(task.folder),
    }
    if (record := task.finished()) and record.result:
        scores, seconds = with_merit(record.result.scores), record.result.seconds
        return row | {"status": "done", "kimg": record.kimg, "scores": scores, "seconds": seconds}
    with suppress(FileNotFoundError):
        reason = task.error_file.read_text(encoding="utf-8", errors="replace").strip()
        return row | {"status": "failed", "reason": reason}
    return row


def refuse_foreign_files(out: Path, inputs: Iterable[Path], force: bool) -> None:
    """A sweep writes its own table anew, but not one that someone else wrote or changed."""
    if out.exists() and not out.is_dir():
        raise SettingsError(f"{out} is a file. --out takes a folder for the sweep.")
    # Listed before the JSON file is read: another shard may be writing them, and that one first.
    present = [out / name for name in (JSON_NAME, CSV_NAME, REPORT_NAME) if (out / name).exists()]
    version = None
    with suppress(OSError, ValueError, LookupError, TypeError):
        content = json.loads((out / JSON_NAME).read_bytes())
        version = int(content["format_version"]) if content["wherewhat"] == "sweep" else None
    if version and version > FORMAT_VERSION:
        raise SettingsError(f"A newer wherewhat wrote {out / JSON_NAME}. Upgrade wherewhat.")

    def is_own(path: Path) -> bool:
        ledger = Ledger(out)  # Sweeps from the first releases have none.
        return ledger.wrote(path) if ledger.lists(path) else bool(version)

    # Under the lock, no other shard replaces a file between the reading of its hash and of it.
    with table_lock(out) if present and version else nullcontext():
        check_outputs(present, inputs, force=force, is_own=is_own, cure="Move it away")


def table_lock(out: Path) -> BaseFileLock:
    return FileLock(out / ".table.lock")


def stored_evaluate(out: Path) -> dict[str, Any]:
    """How the runs in the folder's table were scored. Empty if it has none."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return dict(json.loads((out / JSON_NAME).read_bytes())["evaluate"])
    return {}


def write_table(table: SweepTable, out: Path) -> None:
    ledger = Ledger(out)
    whole = json.dumps(table.to_dict(), indent=2, allow_nan=False) + "\n"
    ledger.write(out / JSON_NAME, whole.encode())
    rows = [
        {key: run[key] for key in ("rank", "name", "status", "reason", "variant", "method", "seed")}
        | {name: _setting_cell(value) for name, value in run["settings"].items()}
        for run in table.runs
    ]
    results = [
        {"kimg": run["kimg"]}
        | run["scores"]
        | {f"seconds_{name}": value for name, value in run["seconds"].items()}
        for run in table.runs
    ]
    columns = dict.fromkeys(key for row in rows + results for key in row)
    text = csv_text(columns, (row | result for row, result in zip(rows, results, strict=True)))
    ledger.write(out / CSV_NAME, text.encode(errors="replace"))


def _setting_cell(value: Any) -> Any:
    return setting_text(value) if isinstance(value, list | bool) else value

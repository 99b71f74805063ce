"""`report`: measure a model, and write the page."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from wherewhat.api.outputs import output_path
from wherewhat.data.for_model import given_or_training_data
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.display import shown_path
from wherewhat.files import Ledger, PathLike
from wherewhat.metrics.batches import require_seed
from wherewhat.model.loading import as_generator
from wherewhat.protocols import CodeModel
from wherewhat.reporting.report import write_report
from wherewhat.training.folder import is_own_report


@takes_data_options
def report(
    model: CodeModel | PathLike,
    data: Any = None,
    *,
    out: PathLike | None = None,
    distance: str | None = None,
    metrics: str | Iterable[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Path:
    """Write one self-contained HTML page with a verdict, where each code acts and what it changes.

    `data` adds real pictures and, if it has labels, scores; it defaults to the training data.
    `out` defaults to report.html in the run folder, which is replaced without `force` unless you
    changed it. `distance` defaults to resnet18, or to pixel where its weights cannot be had.
    `metrics` adds their scores to the page; by default, those that you have registered.
    """
    require_seed(seed)
    model = as_generator(model, device)
    run_folder = model.run_folder
    is_runs_report = run_folder is not None and (
        out is None or Path(out).resolve() == Path(run_folder, "report.html").resolve()
    )
    inputs = source_files(data, options.get("labels"))
    is_own = is_own_report if is_runs_report else None
    path = output_path(model, out, "report.html", (".html", ".htm"), force, inputs, is_own)
    pictures = given_or_training_data(model, data, **options)
    verdict = write_report(model, pictures, path, distance, seed, metrics)
    if is_runs_report:
        Ledger(path.parent).record(path, path.read_bytes())
    return shown_path(path, verdict.view())

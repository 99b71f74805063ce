"""`report`: measure a model, and write the page."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data.for_model import given_or_training_data
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.display import shown_path
from wherewhat.errors import require_seed
from wherewhat.files import Ledger, PathLike
from wherewhat.model.loading import as_generator
from wherewhat.model.outputs import output_path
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
    names: bool = True,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Path:
    """Write one self-contained HTML page that shows a model's controls, with a verdict on them.

    model: a model with a generator, or its run folder or file.
    data: real pictures, and perhaps labels; by default the training data. It takes the options
        of `open_dataset`.
    out: the page; by default report.html in the run folder, which is replaced without `force`
        unless you changed it.
    distance: for TPL; by default resnet18, or pixel where its weights cannot be had.
    metrics: further scores for the page; by default, those that you have registered.
    names: whether SigLIP suggests names for the controls of a `photos` model, if the `words`
        extra is installed. They are shown as model-labelled, and are not stored.
    seed: chooses the pictures and the random codes.

    Returns the page's path. A notebook shows it as the verdict.

    >>> report("runs/cells", "new-cells", out="new-cells.html")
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
    verdict = write_report(model, pictures, path, distance, seed, metrics, names)
    if is_runs_report:
        Ledger(path.parent).record(path, path.read_bytes())
    return shown_path(path, verdict.view())

"""`compare`: one table of several models' scores."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import SettingsError
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.files import PathLike, check_outputs, write_atomic
from wherewhat.metrics.batches import require_count, require_seed
from wherewhat.selection.comparison import Comparison, compare_models
from wherewhat.selection.tables import FORMATS


@takes_data_options
def compare(
    models: Any,
    data: Any,
    *,
    metrics: str | Iterable[str] | None = None,
    seeds: int = 1,
    out: PathLike | Sequence[PathLike] | None = None,
    distance: str = "resnet18",
    embedding: str = "dinov2-fast",
    protocol: str = "quick",
    points: int | None = None,
    draws: int | None = None,
    threshold: float | None = None,
    samples: int | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Comparison:
    """Score several models on the same pictures, for a table to publish.

    models: a list of models, paths and folders of runs, or a mapping from a row's title to its
        models. Runs whose names differ only in a closing seed=N share a row, and so do those given
        as "TITLE=PATH".
    data: the pictures, perhaps labelled.
    metrics: as in `evaluate`. By default those of tpl, fd, mig, dci_fast and tad that apply, and
        obedience for a model with detail codes.
    seeds: how many times each model is scored, with the seeds from `seed` on.
    out: a .csv, .md or .tex file to write, or several.

    The other settings are those of `evaluate`, and the options from `labels` on those of
    `open_dataset`.

    Returns a `Comparison`. Each of its `rows` has the `mean` and `deviation` of every score.

    >>> compare({"ours": "runs/demo", "VAE": "sweeps/vae"}, "builtin:sprites", out="table.tex")
    """
    first = ScoreSettings.checked(
        distance=distance,
        embedding=embedding,
        protocol=protocol,
        points=points,
        draws=draws,
        threshold=threshold,
        samples=samples,
        seed=seed,
    )
    require_count("seeds", seeds, 1, 1000)
    scorings = [first.model_copy(update={"seed": seed + n}) for n in range(seeds)]
    require_seed(scorings[-1].seed)
    files = [out] if isinstance(out, str) else out if isinstance(out, Sequence) else [out]
    paths = [Path(file).expanduser() for file in files if file is not None]
    for path in paths:
        if path.suffix.lower() not in FORMATS:
            raise SettingsError(
                f"--out takes a file that ends in {', '.join(FORMATS)}: not {path}."
            )
    check_outputs(paths, source_files(models, data, options.get("labels")), force=force)
    result = compare_models(models, data, options, metrics, scorings, device)
    for path in paths:
        text = FORMATS[path.suffix.lower()](result.table())
        write_atomic(path, text.encode(errors="replace"))
    return result

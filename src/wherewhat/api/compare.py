"""`compare`: one table of several models' scores."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.sources import source_files
from wherewhat.errors import SettingsError
from wherewhat.evaluation.settings import ScoreSettings
from wherewhat.files import PathLike, check_outputs, write_atomic
from wherewhat.metrics.batches import require_count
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
    """Score models on the same pictures, and give each score's mean and deviation over seeds.

    `models` lists models, paths and folders of runs, or maps a row's title to its models. Runs
    whose names differ only in a closing seed=N share a row, as do those given as "TITLE=PATH".
    Each is scored `seeds` times, from `seed` on. Without `metrics`, those of tpl, fd, mig, dci_fast
    and tad that apply are run. `out` is a .csv, .md or .tex file, or several. The other settings
    are `evaluate`'s, and the options from `labels` on are `open_dataset`'s.
    """
    arguments = dict(locals())
    first = ScoreSettings.among(arguments)
    require_count("seeds", seeds, 1, 1000)
    scorings = [first, *(first.among(arguments | {"seed": seed + n}) for n in range(1, seeds))]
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
        text = getattr(result.table(), FORMATS[path.suffix.lower()])()
        write_atomic(path, text.encode(errors="replace"))
    return result

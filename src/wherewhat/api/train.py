"""`train` and `demo`: from pictures and settings to a run folder with a model and its report."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from wherewhat.data.cropping import CropLike
from wherewhat.data.options import DataOptions, Options, takes_data_options
from wherewhat.errors import SettingsError
from wherewhat.files import PathLike
from wherewhat.methods.settings import Config, Preset
from wherewhat.model import hub
from wherewhat.model.trained import Model
from wherewhat.sizes import ResolutionLike
from wherewhat.training.run import train_run
from wherewhat.training.settings import typed_changes


@takes_data_options
def train(
    data: Any,
    out: PathLike,
    preset: Preset | Config | None = None,
    *,
    method: str | None = None,
    resolution: ResolutionLike | None = None,
    fit: str | None = None,
    crop: CropLike | None = None,
    kimg: float | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    devices: int = 1,
    set: Mapping[str, Any] | None = None,
    resume: bool = False,
    init_from: PathLike | None = None,
    holdout: float | None = None,
    use_channels: str | int | Sequence[int] | None = None,
    layout: str | None = None,
    value_range: str | Sequence[float] | None = None,
    strict: bool = False,
    force: bool = False,
    **options: Unpack[DataOptions],
) -> Model:
    """Train a model on pictures, without their labels, and write a run folder with a report.

    data: a Dataset, or anything that `open_dataset` opens.
    out: the run folder.
    preset: a preset's name, a TOML file, or a mapping such as `presets(name)["settings"]`. By
        default the settings are those of the run being resumed, of the model in `init_from`, of
        the method's own preset, or of the preset that suits the pictures, in that order.
    method: a method's name, or "package.module:name" for one of your own.
    resolution: the pictures' side, or a size such as "128x96".
    fit, crop: as in `open_dataset`. With neither, the preset photos chooses both itself.
    kimg, minutes: the length, in thousands of pictures or in minutes. It is the total, also under
        `resume`.
    devices: the number of GPUs, or of CPU processes, on this machine.
    set: changes to any settings, by dotted name. The other arguments win over it.
    resume: go on with the run in `out`.
    init_from: a model to fine-tune.
    holdout: the share of the pictures to keep out of training, for scoring.
    force: replace the run in `out`. Files that no run wrote stay.

    The other arguments are those of `open_dataset`. Returns the trained model.

    >>> model = train("builtin:sprites", "runs/a", minutes=5, set={"dials.kl_weight": 0.02})
    >>> model = train("builtin:sprites", "runs/a", minutes=15, resume=True)
    """
    if kimg is not None and minutes is not None:
        raise SettingsError("Give --kimg or --minutes, not both.")
    if resume and init_from is not None:
        raise SettingsError("Give --resume or --init-from, not both: a run knows where it began.")
    named = {
        "method": method,
        "seed": seed,
        "data.resolution": resolution,
        "data.fit": fit,
        "data.crop": crop,
        "data.holdout": holdout,
        "data.use_channels": use_channels,
        "data.layout": layout,
        "data.value_range": value_range,
        "data.strict": strict or None,
        "training.kimg": kimg,
        "training.minutes": minutes,
        "training.init_from": None if init_from is None else _lasting_address(init_from),
    }
    named |= {f"data.{name}": value for name, value in Options.of(options).given().items()}
    changes = typed_changes(set, named)
    return train_run(
        data,
        out,
        preset,
        changes,
        device=device,
        devices=devices,
        resume=resume,
        force=force,
    )


def _lasting_address(model: PathLike) -> str:
    """The config names the model so that it is found from any folder."""
    return str(model) if hub.is_hub_address(str(model)) else str(Path(model).expanduser().resolve())


def demo(
    out: PathLike | None = None,
    *,
    minutes: float = 2.5,
    device: str = "auto",
    force: bool = False,
) -> Model:
    """Train the preset `quick` on builtin:sprites, which needs no download.

    out: the run folder. By default it is runs/demo, or the next free name such as runs/demo-2.
    minutes: the length of training.
    force: replace the run in `out`.

    Returns the trained model. Its report is report.html in `model.run_folder`.

    >>> demo(minutes=1).run_folder
    """
    if out is None:
        names = (f"runs/demo-{number}" if number > 1 else "runs/demo" for number in count(1))
        out = next(name for name in names if force or not Path(name).exists())
    return train("builtin:sprites", out, "quick", minutes=minutes, device=device, force=force)

"""`demo`: a short run on built-in pictures, for a first look."""

from itertools import count
from pathlib import Path

from wherewhat.api.train import train
from wherewhat.files import PathLike
from wherewhat.model.trained import Model

DEFAULT_FOLDER = "runs/demo"
# With start-up and the report, about three minutes in all.
DEFAULT_MINUTES = 2.5


def demo(
    out: PathLike | None = None,
    *,
    minutes: float = DEFAULT_MINUTES,
    device: str = "auto",
    force: bool = False,
) -> Model:
    """Train `quick` on builtin:sprites. Without `out`, in runs/demo or the next free name."""
    if out is None:
        names = (DEFAULT_FOLDER + (f"-{number}" if number > 1 else "") for number in count(1))
        out = next(name for name in names if force or not Path(name).exists())
    return train("builtin:sprites", out, "quick", minutes=minutes, device=device, force=force)

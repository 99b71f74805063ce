"""Learn understandable controls from unlabelled pictures, and measure how well that worked."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from wherewhat.errors import WherewhatError

if TYPE_CHECKING:
    from wherewhat.data import open_dataset
    from wherewhat.explorer.launch import explore
    from wherewhat.model.wrapped import wrap
    from wherewhat.workflows.data import data_import, data_info
    from wherewhat.workflows.demo import demo
    from wherewhat.workflows.encode import encode
    from wherewhat.workflows.evaluate import evaluate, tpl
    from wherewhat.workflows.load import load
    from wherewhat.workflows.pictures import sample, traverse
    from wherewhat.workflows.presets import presets
    from wherewhat.workflows.rank import rank
    from wherewhat.workflows.rotate import rotate
    from wherewhat.workflows.score import score, score_codes
    from wherewhat.workflows.sweep.command import sweep
    from wherewhat.workflows.train import train

__version__ = "0.1.0"

__all__ = [
    "WherewhatError",
    "data_import",
    "data_info",
    "demo",
    "encode",
    "evaluate",
    "explore",
    "load",
    "open_dataset",
    "presets",
    "rank",
    "report",
    "rotate",
    "sample",
    "score",
    "score_codes",
    "sweep",
    "tpl",
    "train",
    "traverse",
    "wrap",
]

# Names load on first use, so that `wherewhat --help` does not wait for torch.
_HOMES = {
    "data_import": "workflows.data",
    "data_info": "workflows.data",
    "demo": "workflows.demo",
    "encode": "workflows.encode",
    "evaluate": "workflows.evaluate",
    "explore": "explorer.launch",
    "load": "workflows.load",
    "open_dataset": "data",
    "presets": "workflows.presets",
    "rank": "workflows.rank",
    "report": "workflows.report",
    "rotate": "workflows.rotate",
    "sample": "workflows.pictures",
    "score": "workflows.score",
    "score_codes": "workflows.score",
    "sweep": "workflows.sweep.command",
    "tpl": "workflows.evaluate",
    "train": "workflows.train",
    "traverse": "workflows.pictures",
    "wrap": "model.wrapped",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wherewhat' has no attribute {name!r}")
    return getattr(importlib.import_module(f"wherewhat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)


class _Package(ModuleType):
    """Keeps `wherewhat.report` the function: importing the subpackage would rebind the name."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package

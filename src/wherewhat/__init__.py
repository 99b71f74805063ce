"""Learn understandable controls from unlabelled pictures, and measure how well that worked."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from wherewhat.errors import WherewhatError
from wherewhat.version import __version__ as __version__

if TYPE_CHECKING:
    from wherewhat.data import open_dataset
    from wherewhat.explorer.launch import explore
    from wherewhat.model.wrapped import wrap
    from wherewhat.registry import register_method
    from wherewhat.workflows.align import align
    from wherewhat.workflows.data import data_import, data_info
    from wherewhat.workflows.demo import demo
    from wherewhat.workflows.edit import edit
    from wherewhat.workflows.encode import encode
    from wherewhat.workflows.evaluate import evaluate, tpl
    from wherewhat.workflows.export import export
    from wherewhat.workflows.load import load
    from wherewhat.workflows.name import name
    from wherewhat.workflows.pictures import sample, traverse
    from wherewhat.workflows.presets import presets
    from wherewhat.workflows.project import project
    from wherewhat.workflows.rank import rank
    from wherewhat.workflows.rotate import rotate
    from wherewhat.workflows.score import score, score_codes
    from wherewhat.workflows.sweep.command import sweep
    from wherewhat.workflows.train import train

__all__ = [
    "WherewhatError",
    "align",
    "data_import",
    "data_info",
    "demo",
    "edit",
    "encode",
    "evaluate",
    "explore",
    "export",
    "load",
    "name",
    "open_dataset",
    "presets",
    "project",
    "rank",
    "register_method",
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
    "align": "workflows.align",
    "data_import": "workflows.data",
    "data_info": "workflows.data",
    "demo": "workflows.demo",
    "edit": "workflows.edit",
    "encode": "workflows.encode",
    "evaluate": "workflows.evaluate",
    "explore": "explorer.launch",
    "export": "workflows.export",
    "load": "workflows.load",
    "name": "workflows.name",
    "open_dataset": "data",
    "presets": "workflows.presets",
    "project": "workflows.project",
    "rank": "workflows.rank",
    "register_method": "registry",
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

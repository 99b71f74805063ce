"""Learn understandable controls from unlabelled pictures, and measure how well that worked."""

import importlib
from typing import TYPE_CHECKING, Any

from wherewhat.errors import WherewhatError
from wherewhat.version import __version__ as __version__

if TYPE_CHECKING:
    from wherewhat.api.align import align
    from wherewhat.api.browse import browse
    from wherewhat.api.compare import compare
    from wherewhat.api.data import data_import, data_info
    from wherewhat.api.edit import edit
    from wherewhat.api.encode import encode
    from wherewhat.api.evaluate import evaluate, tpl
    from wherewhat.api.export import export
    from wherewhat.api.name import name
    from wherewhat.api.pictures import sample, traverse
    from wherewhat.api.presets import presets
    from wherewhat.api.project import project
    from wherewhat.api.rank import rank
    from wherewhat.api.report import report
    from wherewhat.api.rotate import rotate
    from wherewhat.api.score import score, score_codes
    from wherewhat.api.sweep import sweep
    from wherewhat.api.teach import teach
    from wherewhat.api.train import demo, train
    from wherewhat.data import open_dataset
    from wherewhat.explorer.launch import explore
    from wherewhat.metrics.catalogue import register_metric
    from wherewhat.model.loading import load
    from wherewhat.model.wrapped import wrap
    from wherewhat.registry import register_method

__all__ = [
    "WherewhatError",
    "align",
    "browse",
    "compare",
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
    "register_metric",
    "report",
    "rotate",
    "sample",
    "score",
    "score_codes",
    "sweep",
    "teach",
    "tpl",
    "train",
    "traverse",
    "wrap",
]

# Names load on first use, so that `wherewhat --help` does not wait for torch.
_HOMES = {
    "align": "api.align",
    "browse": "api.browse",
    "compare": "api.compare",
    "data_import": "api.data",
    "data_info": "api.data",
    "demo": "api.train",
    "edit": "api.edit",
    "encode": "api.encode",
    "evaluate": "api.evaluate",
    "explore": "explorer.launch",
    "export": "api.export",
    "load": "model.loading",
    "name": "api.name",
    "open_dataset": "data",
    "presets": "api.presets",
    "project": "api.project",
    "rank": "api.rank",
    "register_method": "registry",
    "register_metric": "metrics.catalogue",
    "report": "api.report",
    "rotate": "api.rotate",
    "sample": "api.pictures",
    "score": "api.score",
    "score_codes": "api.score",
    "sweep": "api.sweep",
    "teach": "api.teach",
    "tpl": "api.evaluate",
    "train": "api.train",
    "traverse": "api.pictures",
    "wrap": "model.wrapped",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wherewhat' has no attribute {name!r}")
    return getattr(importlib.import_module(f"wherewhat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)

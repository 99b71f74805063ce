"""Any optimizer's state as named tensors, for a checkpoint.

A parameter's tensors are stored as INDEX.KEY. All else that the optimizer keeps, such as numbers
and lists, goes into one JSON text, which refers to further tensors by name.
"""

import copy
import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

_REST = "json"
_REFERENCE = "$tensor"


class OptimizerState:
    def __init__(self, optimizer: torch.optim.Optimizer, prefix: str) -> None:
        self._optimizer, self._prefix = optimizer, prefix
        self._built_with = copy.deepcopy(optimizer.state_dict()["param_groups"])

    def tensors(self) -> dict[str, Tensor]:
        saved = self._optimizer.state_dict()
        found: dict[str, Tensor] = {}
        rest = []
        for index, entries in saved["state"].items():
            for key, value in entries.items():
                packed = _pack(value, f"{index}.{key}", found)
                if not isinstance(value, Tensor):
                    rest.append(["state", index, key, packed])
        # Only what training has changed in a group, so that a resume may set another rate.
        groups = zip(saved["param_groups"], self._built_with, strict=False)
        for index, (group, first) in enumerate(groups):
            for key, value in group.items():
                if key not in first or not _same(value, first[key]):
                    packed = _pack(value, f"group/{index}/{key}", found)
                    rest.append(["param_groups", index, key, packed])
        if rest:
            found[_REST] = torch.tensor(list(json.dumps(rest).encode()), dtype=torch.uint8)
        return {self._prefix + name: tensor for name, tensor in found.items()}

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        own = {
            name.removeprefix(self._prefix): tensor.clone()
            for name, tensor in tensors.items()
            if name.startswith(self._prefix)
        }
        rest = json.loads(bytes(own.pop(_REST).tolist())) if _REST in own else []
        saved = self._optimizer.state_dict()
        for part, index, key, packed in rest:
            entries = saved[part].setdefault(index, {}) if part == "state" else saved[part][index]
            entries[key] = _unpack(packed, own)
        parameters = [p for group in self._optimizer.param_groups for p in group["params"]]
        for name, tensor in own.items():
            index, _, key = name.partition(".")
            if key != "step" and tensor.shape == (parameter := parameters[int(index)]).shape:
                # A fused optimizer walks a weight and its moments in memory order.
                tensor = torch.empty_like(parameter).copy_(tensor)
            saved["state"].setdefault(int(index), {})[key] = tensor
        self._optimizer.load_state_dict(saved)


def _same(value: Any, other: Any) -> bool:
    return torch.equal(value, other) if isinstance(value, Tensor) else value == other


def _pack(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """The value for JSON, with each tensor in it moved to `tensors`."""
    if isinstance(value, Tensor):
        tensors[name] = value
        return {_REFERENCE: name}
    if isinstance(value, dict):
        return {key: _pack(item, f"{name}/{key}", tensors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_pack(item, f"{name}/{place}", tensors) for place, item in enumerate(value)]
    return value


def _unpack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """The inverse of `_pack`. It takes the tensors that it uses out of `tensors`."""
    if isinstance(value, dict) and _REFERENCE in value:
        return tensors.pop(value[_REFERENCE])
    if isinstance(value, dict):
        return {key: _unpack(item, tensors) for key, item in value.items()}
    return [_unpack(item, tensors) for item in value] if isinstance(value, list) else value

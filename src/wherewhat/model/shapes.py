"""Checking a file's weights against the networks that its header claims."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from wherewhat.nets.architecture import Architecture
from wherewhat.nets.build import seeded_weights

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
# For tensors that a network makes and does not store.
_SPARE_VALUES = 2**25


def weights_fit(architecture: Architecture, weights: Mapping[str, Tensor]) -> bool:
    """Building stops before it takes much more memory than the weights do.

    The meta device would take none, but it imports torch's compiler, which doubles a short command.
    """
    try:
        with (
            seeded_weights(0),
            _Budget(2 * sum(map(torch.numel, weights.values())) + _SPARE_VALUES),
        ):
            expected = architecture.build().state_dict()
    except MemoryError:
        return False
    return _shapes(expected) == _shapes(weights)


class _Budget(TorchFunctionMode):
    def __init__(self, values: int) -> None:
        super().__init__()
        self._left = values

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _FACTORIES:
            self._left -= torch.empty(*(args or [kwargs["size"]]), device="meta").numel()
            if self._left < 0:
                raise MemoryError
        return function(*args, **(kwargs or {}))


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}

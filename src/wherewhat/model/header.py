"""What a model file says beside its weights, and whether the two agree."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, SerializeAsAny, field_validator, model_validator
from torch import Tensor
from torch.overrides import TorchFunctionMode

from wherewhat.data.settings import Preprocessing
from wherewhat.model.controls import Control
from wherewhat.model.provenance import Provenance
from wherewhat.nets.architecture import Architecture
from wherewhat.nets.build import seeded_weights
from wherewhat.registry import architecture_for

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
# For tensors that a network makes and does not store.
_SPARE_VALUES = 2**25


class UnregisteredError(LookupError):
    """No registered method has an architecture of this kind."""


class Header(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    architecture: SerializeAsAny[Architecture]
    preprocessing: Preprocessing
    code_names: dict[str, list[int]] = {}
    code_ends: dict[str, tuple[str, str]] = {}
    """For each model-labelled name, what a low and a high value show."""
    controls: dict[str, Control] = {}
    rotation: list[list[float]] | None = None
    """An orthogonal R, by rows: the networks see R·c where the user sees c.

    With fewer columns than rows, the user sees that many codes.
    """
    typical_distance: dict[str, float] = {}
    provenance: Provenance = Provenance()

    @field_validator("architecture", mode="before")
    @classmethod
    def _as_its_class(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if (found := architecture_for(fields.get("kind"))) is None:
            raise UnregisteredError(fields.get("kind"))
        return found.model_validate(fields)

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        dim = self.architecture.latent_dim
        if self.rotation is not None:
            if not is_rotation(np.array(self.rotation), dim):
                raise ValueError("the rotation is not an orthogonal matrix of the codes")
            dim = len(self.rotation[0])
        for codes in [*self.code_names.values(), *(c.codes for c in self.controls.values())]:
            if not codes or min(codes) < 0 or max(codes) >= dim:
                raise ValueError("a name stands for codes that the model lacks")
        return self


def is_rotation(matrix: np.ndarray, dim: int) -> bool:
    """Whether it has `dim` rows, and orthonormal columns."""
    if matrix.ndim != 2 or matrix.dtype.kind != "f" or not 1 <= matrix.shape[1] <= len(matrix):
        return False
    return len(matrix) == dim and np.allclose(matrix.T @ matrix, np.eye(matrix.shape[1]), atol=1e-4)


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

"""What a model file says beside its weights."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, SerializeAsAny, field_validator, model_validator

from wherewhat.data import Preprocessing
from wherewhat.model.controls import Control
from wherewhat.model.provenance import Provenance
from wherewhat.nets.architecture import Architecture
from wherewhat.registry import architecture_for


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

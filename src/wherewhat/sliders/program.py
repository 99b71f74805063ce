"""A generator as a list of steps over strided arrays, which static/machine.js runs.

An array is a view of a flat store, as in torch, so reshaping and slicing need no step. A step is
a function applied to each element, "take" (a look-up by offset), or "product" (of matrices).
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

_STORED_AS = {8: "<i1", 16: "<i2", 32: "<f4"}


@dataclass(frozen=True, eq=False)
class Buffer:
    """Room for values that depend on the codes."""

    size: int


@dataclass(frozen=True)
class Constant:
    """Floats; or, below 32 bits, whole numbers that are multiplied by one scale a row."""

    bits: int
    values: bytes
    scales: bytes = b""

    @classmethod
    def of(cls, values: Tensor, bits: int = 32, scales: Tensor | None = None) -> "Constant":
        return cls(bits, _packed(values, bits), b"" if scales is None else _packed(scales, 32))


@dataclass(frozen=True)
class View:
    store: Buffer | Constant
    offset: int
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Step:
    """For each index below `shape`, in rising order: target = kind(*sources).

    A target with a stride of 0 that is also a source adds up, so sums need no kind of their own.
    """

    kind: str
    shape: tuple[int, ...]
    target: View
    sources: tuple[View, ...]


def quantized(rows: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Whole numbers, and the scale of each row along the last axis."""
    scales = rows.float().abs().amax(-1, keepdim=True).clamp_min(1e-30) / (2 ** (bits - 1) - 1)
    return (rows / scales).round(), scales


def needed_steps(steps: Sequence[Step]) -> list[Step]:
    """Those that the last one depends on. Checks of the result, say, are left out."""
    needed, kept = {steps[-1].target.store}, []
    for step in reversed(steps):
        if step.target.store in needed:
            needed.update(view.store for view in step.sources)
            kept.append(step)
    return kept[::-1]


def as_json(codes: Buffer, steps: Sequence[Step]) -> dict[str, Any]:
    """Store 0 takes the codes, and the last step writes the picture."""
    slots, stores = _allocated(codes, steps)
    return {
        "stores": [
            {"size": store.size}
            if isinstance(store, Buffer)
            else {"bits": store.bits, "values": _text(store.values), "scales": _text(store.scales)}
            for store in stores
        ],
        "steps": [
            {
                "kind": step.kind,
                "shape": step.shape,
                "views": [[slots[v.store], v.offset, v.strides] for v in _views(step)],
            }
            for step in steps
        ],
    }


def _allocated(
    codes: Buffer, steps: Sequence[Step]
) -> tuple[dict[Buffer | Constant, int], list[Buffer | Constant]]:
    """Each store's slot, and the slots. A buffer takes over one of its size that is done with."""
    last_use = {view.store: step for step in steps for view in _views(step)}
    slots: dict[Buffer | Constant, int] = {codes: 0}
    stores: list[Buffer | Constant] = [codes]
    free: dict[int, list[int]] = {}
    for step in steps:
        used = dict.fromkeys(view.store for view in _views(step))
        for store in used:
            if store in slots:
                continue
            if isinstance(store, Buffer) and free.get(store.size):
                slots[store] = free[store.size].pop()
            else:
                slots[store] = len(stores)
                stores.append(store)
        for store in used:
            if isinstance(store, Buffer) and last_use[store] is step:
                free.setdefault(store.size, []).append(slots[store])
    return slots, stores


def _views(step: Step) -> tuple[View, ...]:
    return (step.target, *step.sources)


def _packed(values: Tensor, bits: int) -> bytes:
    return np.asarray(values.detach().to("cpu", torch.float32), _STORED_AS[bits]).tobytes()


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()

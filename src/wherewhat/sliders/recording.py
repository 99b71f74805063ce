"""Watching torch draw one picture, and writing down the steps that depend on the codes.

Whatever does not depend on them, such as scaled weights or a fixed noise, becomes a constant.
No network is looked into, so a user's own method or wrapped generator is recorded like ours.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from wherewhat.errors import ModelError
from wherewhat.protocols import CodeModel
from wherewhat.sliders.lowering import LOWERINGS
from wherewhat.sliders.program import (
    Buffer,
    Constant,
    Step,
    View,
    as_json,
    needed_steps,
    quantized,
)

# The functions of static/machine.js.
ELEMENTWISE = frozenset(
    "abs add atan2 bitwise_and bitwise_or bitwise_xor ceil cos div eq erf exp expm1 floor fmod ge "  # noqa: SIM905
    "gt le leaky_relu log log1p logical_not lt maximum minimum mul ne neg pow reciprocal relu "
    "remainder round rsqrt sigmoid sign silu sin sqrt sub tanh trunc where".split()
)
# The page computes in doubles. Before these, the last bit of a float32 decides the result.
_DISCONTINUOUS = frozenset("ceil eq floor fmod ge gt le lt ne remainder round sign trunc".split())  # noqa: SIM905
_COPIES = ("clone", "_to_copy")
# How two values are combined, and the value to start from.
_REDUCTIONS = {"sum": ("add", 0.0), "amax": ("maximum", -math.inf), "amin": ("minimum", math.inf)}
_KINDS = ELEMENTWISE | {"copy", "fround", "truth", "wrap", "take", "product"}
# Keywords that leave an operation as the page knows it.
_USUAL = {"alpha": 1, "rounding_mode": None, "decimals": 0}
# Up to this, a float32 constant holds every whole number, and a double every product of two.
_LARGEST_INTEGER = 2**24
_FEWEST_QUANTIZED = 4096


def record(model: CodeModel, codes: Tensor, bits: int) -> tuple[dict[str, Any], Tensor]:
    """The program, with its large matrices in 8 or 16 `bits`, and its picture for d `codes`."""
    codes = codes[None].clone()
    recorder = _Recorder(bits)
    start = recorder.buffer_for(codes)
    with torch.no_grad(), recorder:
        picture = model.generate(codes)[0].clone(memory_format=torch.contiguous_format)
    if not recorder.follows(picture):
        raise unrecordable("it does not draw with torch alone, but with NumPy or the like")
    steps = needed_steps(recorder.steps)
    if unknown := sorted({step.kind for step in steps} - _KINDS):
        raise unrecordable(f"a page cannot compute {', '.join(unknown)}")
    return as_json(start, steps), picture


def unrecordable(reason: str) -> ModelError:
    return ModelError(
        f"This generator cannot run in a page: {reason}. "
        "`wherewhat report` writes a page with an animation of each code instead."
    )


class _Recorder(TorchDispatchMode):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._bits = bits
        self._lowering: list[Any] = []  # the operations being split up, outermost first
        # By address. The tensor is kept, so that its address is not given out again.
        self._buffers: dict[int, tuple[Buffer, Tensor]] = {}

    def follows(self, value: Any) -> bool:
        """Whether it depends on the codes."""
        return isinstance(value, Tensor) and _address(value) in self._buffers

    def buffer_for(self, tensor: Tensor) -> Buffer:
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        return self._buffers.setdefault(_address(tensor), (Buffer(size), tensor))[0]

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        if not any(map(self.follows, tree_leaves((args, kwargs)))):
            return op(*args, **kwargs)
        if _reads_no_values(op, name):
            result = op(*args, **kwargs)
            if op.is_view and isinstance(result, Tensor) and result.dtype != args[0].dtype:
                return self._unknown(op, result.clone(), " to another type")
            return result
        if name in ("copy_", "bmm") and not kwargs:
            result = self._copy_into(*args[:2]) if name == "copy_" else self._product(*args)
        elif _is_plain(name, args, kwargs):
            result = op(*args, **kwargs)
            self._write_down(name, result, *args)
        else:
            return self._lowered(op, name, args, kwargs)
        if reason := _inexact([result, *args]):
            self._unknown(op, result, reason)
        return result

    def _lowered(self, op: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        result = NotImplemented
        if op not in self._lowering:  # Some of torch's decompositions lead back to themselves.
            self._lowering.append(op)
            try:
                with self:
                    result = _in_smaller_steps(op, name, args, kwargs)
            finally:
                self._lowering.pop()
        if result is NotImplemented:
            return self._unknown(op, op(*args, **kwargs))
        # The lowerings are written for floats, so with other types they are checked.
        tensors = [leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor)]
        if not op._schema.is_mutable and not all(t.is_floating_point() for t in tensors):
            expected = op(*args, **kwargs)
            if isinstance(expected, Tensor) and not _agree(result, expected):
                return self._unknown(op, expected, " on these types")
        return result

    def _unknown(self, op: Any, result: Any, detail: str = "") -> Any:
        """It is refused later, and only if the picture turns out to depend on the result."""
        called = self._lowering[0] if self._lowering else op
        kind = f"torch's {called.overloadpacket.__name__}{detail}"
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor) and tensor.numel():
                self.steps.append(Step(kind, (), self._target(tensor), ()))
        return result

    def _write_down(self, name: str, result: Tensor, x: Any, *rest: Any) -> None:
        if name in _COPIES:
            self._convert(result, x)
        elif name in _REDUCTIONS:
            kind, start = _REDUCTIONS[name]
            axes = [axis % x.ndim for axis in rest[0]] if rest and rest[0] else range(x.ndim)
            kept = result.view([1 if axis in axes else n for axis, n in enumerate(x.shape)])
            self._apply("copy", result, start)
            self._apply(kind, kept.expand(x.shape), kept, x)
        elif name == "cumsum":
            running = result.movedim(rest[0], 0)
            self._apply("copy", result, x)
            self._apply("add", running[1:], running[1:], running[:-1])
        elif name == "gather":
            axis, source = rest[0] % x.ndim, self._view(x)
            strides = [0 if other == axis else step for other, step in enumerate(source.strides)]
            first = View(source.store, source.offset, tuple(strides))
            self._apply("take", result, first, rest[1], source.strides[axis])
        elif name == "leaky_relu" and not rest:
            self._apply(name, result, x, 0.01)
        else:
            self._apply(name, result, *self._operands(name, x, *rest))
        self._keep_in_range(result)

    def _operands(self, name: str, *operands: Any) -> Sequence[Any]:
        """As torch sees them: a number takes the type of the tensor that it meets."""
        if name in _DISCONTINUOUS:
            for operand in operands:
                self._round_to_float32(operand)
        if len(operands) != 2 or name == "div":
            return operands
        kind = torch.result_type(*operands)
        return [x if self.follows(x) else torch.as_tensor(x).to(kind) for x in operands]

    def _round_to_float32(self, value: Any) -> None:
        if self.follows(value) and value.dtype == torch.float32:
            self._apply("fround", value, value)

    def _convert(self, target: Tensor, source: Any) -> None:
        """Every store holds floats, so a change of type is a change of value."""
        if not target.is_floating_point():
            self._round_to_float32(source)
        is_whole = not target.is_floating_point() and target.dtype != torch.bool
        self._apply("trunc" if is_whole else "copy", target, source)

    def _keep_in_range(self, result: Tensor) -> None:
        """True + True is True, and a uint8 past 255 starts again at 0."""
        if result.dtype == torch.bool:
            self._apply("truth", result, result)
        elif result.dtype in (torch.uint8, torch.int8, torch.int16, torch.int32):
            limits = torch.iinfo(result.dtype)
            self._apply("wrap", result, result, limits.min, 2**limits.bits)

    def _apply(self, kind: str, target: Tensor, *sources: Any) -> None:
        if target.numel():
            views = [s if isinstance(s, View) else self._view(s, target.shape) for s in sources]
            self.steps.append(Step(kind, tuple(target.shape), self._target(target), tuple(views)))

    def _copy_into(self, target: Tensor, source: Any) -> Tensor:
        if target.numel() and not self.follows(target):
            size = target.untyped_storage().nbytes() // target.element_size()
            before = target.as_strided((size,), (1,), 0)
            self._apply("copy", before, before[0] if (before == before[0]).all() else before)
        self._convert(target, source)
        self._keep_in_range(target)
        return target.copy_(source)

    def _product(self, a: Tensor, b: Tensor) -> Tensor:
        (a, rows), (b, columns) = self._as_rows(a), self._as_rows(b.mT)
        result = torch.bmm(a, b.mT)
        shape = (*result.shape, a.shape[2])
        self.steps.append(Step("product", shape, self._target(result), (rows, columns)))
        self._keep_in_range(result)
        return result

    def _as_rows(self, matrices: Tensor) -> tuple[Tensor, View]:
        """With each row in one piece. Weights come back as the page will hold them."""
        if self.follows(matrices):
            with self:
                matrices = matrices if matrices.stride(2) == 1 else matrices.contiguous()
            return matrices, self._view(matrices)
        if matrices.numel() < _FEWEST_QUANTIZED or not matrices.is_floating_point():
            constant = Constant.of(matrices)
        else:
            whole, scales = quantized(matrices, self._bits)
            constant = Constant.of(whole, self._bits, scales)
            matrices = (whole * scales).to(matrices)
        return matrices, View(constant, 0, (matrices[0].numel(), matrices.shape[2], 1))

    def _target(self, tensor: Tensor) -> View:
        return View(self.buffer_for(tensor), int(tensor.storage_offset()), tensor.stride())

    def _view(self, value: Any, shape: Sequence[int] | None = None) -> View:
        tensor = torch.as_tensor(value)
        shape = tensor.shape if shape is None else shape
        if self.follows(tensor):
            return self._target(tensor.expand(shape))
        distinct = tensor[tuple(slice(None if step else 1) for step in tensor.stride())]
        return View(Constant.of(distinct), 0, distinct.contiguous().expand(shape).stride())


def _in_smaller_steps(op: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    if "out" in kwargs:
        return NotImplemented
    if name.endswith("_") and hasattr(torch.ops.aten, name[:-1]):
        return args[0].copy_(getattr(torch.ops.aten, name[:-1])(*args, **kwargs))
    if name in ("add", "sub") and "alpha" in kwargs:
        return op.overloadpacket(args[0], args[1] * kwargs["alpha"])
    if name in LOWERINGS:
        return LOWERINGS[name](*args, **kwargs)
    if op.namespace == "prims":
        return op.impl_aten(*args, **kwargs)
    if op in decomposition_table and name not in ELEMENTWISE:
        return decomposition_table[op](*args, **kwargs)
    return op.decompose(*args, **kwargs)


def _reads_no_values(op: Any, name: str) -> bool:
    """Views, and new tensors that take only their shape or type from another."""
    composite = op.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
    is_view = (op.is_view and not composite) or torch.Tag.inplace_view in op.tags
    return is_view or name == "_unsafe_view" or name.startswith("new_") or name.endswith("_like")


def _is_plain(name: str, args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether `_write_down` can take the operation as it is called."""
    if "out" in kwargs or any(kwargs.get(key, usual) != usual for key, usual in _USUAL.items()):
        return False
    if name in (*_REDUCTIONS, "cumsum"):
        # A sum of floats as integers would have to round each of them first.
        as_integers = kwargs.get("dtype") is not None and not kwargs["dtype"].is_floating_point
        return args[0].ndim > 0 and not (as_integers and args[0].is_floating_point())
    return name in (*ELEMENTWISE, *_COPIES, "gather")


def _inexact(values: Sequence[Any]) -> str | None:
    """Why the page's doubles would not give torch's result for these operands, if so."""
    for value in values:
        tensor = torch.as_tensor(value) if isinstance(value, int | complex) else value
        if not isinstance(tensor, Tensor) or not tensor.numel():
            continue
        if tensor.is_complex() or (tensor.is_floating_point() and tensor.element_size() < 4):
            return f" in {tensor.dtype}"
        if not tensor.is_floating_point() and tensor.double().abs().max() > _LARGEST_INTEGER:
            return " on very large integers"
    return None


def _agree(result: Tensor, expected: Tensor) -> bool:
    if (result.dtype, result.shape) != (expected.dtype, expected.shape):
        return False
    return torch.allclose(result.double(), expected.double(), atol=1e-4, equal_nan=True)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()

"""A stand-in for a GPU: tensors that say that they are on `meta`, and compute on the CPU.

Plain `meta` tensors have no values, so nothing could be saved or edited. These can run a whole
command. They fail where a GPU would, and note each operation and each wait of the host.
"""

import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.resources import files
from unittest.mock import patch

import numpy as np
import torch
import yaml
from torch.overrides import TorchFunctionMode
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from wherewhat import devices

DEVICE = torch.device("meta")
_COPIES = ("copy_", "_to_copy")
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")
# The host needs the values to go on, or to know the result's shape.
_READS = ("_local_scalar_dense", "equal", "nonzero", "masked_select", "_linalg_check_errors")


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, on_cpu):
        layout = {"strides": on_cpu.stride(), "storage_offset": on_cpu.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, on_cpu.shape, dtype=on_cpu.dtype, device=DEVICE, **layout
        )
        self.on_cpu = on_cpu
        return self

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise RuntimeError("This tensor has outlived its simulated GPU.")

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        assert force, "Only a tensor on the CPU becomes an array."
        return self.cpu().numpy(force=True)

    def __format__(self, spec):
        return format(self.cpu(), spec)


class SimulatedGpu(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.waits = Counter(), Counter()

    @property
    def kernels(self):
        """How many operations did more than make a view."""
        return sum(count for operation, count in self.operations.items() if not operation.is_view)

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        leaves, structure = tree_flatten((arguments, keywords))
        inputs = [leaf for leaf in leaves if isinstance(leaf, DeviceTensor)]
        target = keywords.get("device")
        if not inputs and target != DEVICE:
            return function(*arguments, **keywords)
        self._note(function, leaves, keywords)
        arguments, keywords = tree_unflatten(list(map(_on_cpu, leaves)), structure)
        result = function(*arguments, **keywords)
        if target not in (None, DEVICE):
            return result
        given = {id(_on_cpu(leaf)): leaf for leaf in leaves if isinstance(leaf, torch.Tensor)}

        def on_device(tensor):
            if function._schema.is_mutable and id(tensor) in given:
                return _following(given[id(tensor)], function)
            assert tensor.dtype != torch.float64, f"{function} gives float64, which MPS lacks."
            return DeviceTensor(tensor)

        return tree_map_only(torch.Tensor, on_device, result)

    def _note(self, function, leaves, keywords):
        name = function.overloadpacket.__name__
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        from_host = any(not isinstance(t, DeviceTensor) and t.ndim for t in tensors)
        assert not from_host or name in _COPIES + _INDEXING, f"{function} mixes two devices."
        self.operations[function] += 1
        to_host = keywords.get("device") not in (None, DEVICE)
        by_mask = name in _INDEXING and any(t.dtype == torch.bool for t in tensors[1:])
        if name in _READS or to_host or by_mask or (from_host and not keywords.get("non_blocking")):
            self.waits[name] += 1


def _on_cpu(leaf):
    if isinstance(leaf, DeviceTensor):
        return leaf.on_cpu
    return torch.device("cpu") if isinstance(leaf, torch.device) else leaf


def _following(tensor, function):
    """An operation such as `unsqueeze_` changes the shape in place."""
    if torch.Tag.inplace_view in function.tags:
        with no_dispatch():
            tensor.as_strided_(tensor.on_cpu.shape, tensor.on_cpu.stride())
    return tensor


class _FromPython(TorchFunctionMode):
    """torch drops the values of a list that it puts on `meta`, before any dispatch."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        on_device = bool(arguments) and isinstance(arguments[0], DeviceTensor)
        if function is torch.Tensor.new_tensor and on_device:
            return torch.tensor(arguments[1], **{"dtype": arguments[0].dtype} | keywords).to(DEVICE)
        if function in (torch.tensor, torch.as_tensor) and keywords.get("device") == DEVICE:
            return function(*arguments, **keywords | {"device": "cpu"}).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and on_device:
            parts = arguments[1] if isinstance(arguments[1], tuple) else (arguments[1],)
            index = (torch.tensor(p) if isinstance(p, list | np.ndarray) else p for p in parts)
            arguments = (arguments[0], tuple(index), *arguments[2:])
        return function(*arguments, **keywords)


class _Generator(torch.Generator):
    device = None

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.device = torch.device(device)


@contextmanager
def simulated_gpu():
    """In the block, every command takes the stand-in as its device, unless it asks for the CPU."""
    autocast, choose_device = torch.autocast, devices.choose_device

    def chosen(name="auto"):
        return choose_device(name) if str(name) == "cpu" else DEVICE

    replacements = {
        "torch.Generator": _Generator,
        "torch.autocast": lambda *_, **__: autocast("cpu", enabled=False),
        "torch.optim.adam._device_dtype_check_for_fused": lambda *_: None,
    }
    for name, module in list(sys.modules.items()):
        if name.startswith("wherewhat.") and vars(module).get("choose_device") is choose_device:
            replacements[f"{name}.choose_device"] = chosen
    del replacements["wherewhat.devices.choose_device"]
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        stack.enter_context(_FromPython())
        yield stack.enter_context(SimulatedGpu())


def lacks_mps_kernel(operation):
    """By the table of kernels that ships with torch."""
    name = str(operation).removeprefix("aten.").removesuffix(".default")
    if (entry := _native_functions().get(name)) is None:
        return False  # Not a kernel, such as the profiler's marks.
    entries = [entry, _native_functions().get(entry.get("structured_delegate"), {})]
    backends = " ".join(key for each in entries for key in each.get("dispatch", {}))
    return bool(backends) and not {"MPS", "CompositeExplicitAutograd"} & set(
        backends.replace(",", " ").replace("NonFunctional", "").split()
    )


@cache
def _native_functions():
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(table.read_bytes(), yaml.CSafeLoader)
    return {entry["func"].partition("(")[0]: entry for entry in entries}

"""Choosing where to compute."""

import ctypes
import logging
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from wherewhat.errors import SettingsError, unknown_name

logger = logging.getLogger(__name__)

# glibc's mallopt parameters
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, checked to exist. "auto" takes CUDA, then MPS, then the CPU."""
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        if counts["cuda"] and not _is_built_for_the_card():
            counts["cuda"] = 0
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, index = str(name).partition(":")
    if kind not in counts or (index and not index.isdecimal()):
        raise unknown_name("device", str(name), ["auto", "cpu", "cuda", "cuda:0", "mps"])
    if int(index or 0) >= counts[kind]:
        raise SettingsError(f"This machine has no device {str(name)!r}. Use --device auto or cpu.")
    return torch.device(name)


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a CPU tensor to the device, without waiting for the work that is queued there."""
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    # MPS might read the tensor after it has been freed.
    return tensor.to(device, non_blocking=device.type != "mps")


def computing_type(device: torch.device) -> torch.dtype:
    """The type in which convolutions and matrix products run here and now."""
    reduced = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(
        device.type
    )
    return torch.get_autocast_dtype(device.type) if reduced else torch.float32


@contextmanager
def cuda_precision(precision: str) -> Iterator[None]:
    """Set tf32 or ieee by `fp32_precision`: torch raises if that is mixed with `allow_tf32`."""
    conv, matmul = torch.backends.cudnn.conv, torch.backends.cuda.matmul  # type: ignore[attr-defined]
    before = conv.fp32_precision, matmul.fp32_precision
    conv.fp32_precision = matmul.fp32_precision = precision
    try:
        yield
    finally:
        conv.fp32_precision, matmul.fp32_precision = before


@cache
def _is_built_for_the_card() -> bool:
    """A card that is too old for this torch is listed, and fails at its first kernel."""
    built = [int(found) for found in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    if not built or torch.cuda.get_device_capability() >= divmod(min(built), 10):
        return True
    logger.warning(
        "This torch cannot use the %s, so the CPU computes.", torch.cuda.get_device_name()
    )
    return False


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)

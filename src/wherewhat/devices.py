"""Choosing where to compute."""

import torch

from wherewhat.errors import SettingsError, unknown_name


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, checked to exist. "auto" takes CUDA, then MPS, then the CPU."""
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, index = str(name).partition(":")
    if kind not in counts or (index and not index.isdecimal()):
        raise unknown_name("device", str(name), ["auto", "cpu", "cuda", "cuda:0", "mps"])
    if int(index or 0) >= counts[kind]:
        raise SettingsError(f"This machine has no device {str(name)!r}. Use --device auto or cpu.")
    return torch.device(name)

"""Seeding networks' first weights, and placing them on a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import nn

Network = TypeVar("Network", bound=nn.Module)


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Networks built in the block start from `seed`; the caller's random state is left alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def place(network: Network, device: torch.device) -> Network:
    """Move to the device, channels last: convolutions then need no reordering."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

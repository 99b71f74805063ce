"""From an architecture to the networks that a model file holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import nn

from wherewhat.nets.architecture import Architecture, VaeArchitecture
from wherewhat.nets.critic import Critic
from wherewhat.nets.dial_reader import DialReader
from wherewhat.nets.generator import DialGenerator, Generator
from wherewhat.nets.vae import Decoder, Encoder

Network = TypeVar("Network", bound=nn.Module)


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Networks built in the block start from `seed`; the caller's random state is left alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def build_networks(architecture: Architecture) -> nn.ModuleDict:
    """The "generator" and, where the architecture has one, the "recognizer"."""
    if isinstance(architecture, VaeArchitecture):
        return nn.ModuleDict(
            {"generator": Decoder(architecture), "recognizer": Encoder(architecture)}
        )
    if architecture.dials and architecture.recognizer:
        generator = DialGenerator(architecture)
        reader = DialReader(architecture, architecture.recognizer, generator.dials)
        return nn.ModuleDict({"generator": generator, "recognizer": reader})
    networks = nn.ModuleDict({"generator": Generator(architecture)})
    if shape := architecture.recognizer:
        networks["recognizer"] = Critic(
            shape, architecture.channels, architecture.resolution, architecture.latent_dim
        )
    return networks


def place(network: Network, device: torch.device) -> Network:
    """Move to the device, channels last: convolutions then need no reordering."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

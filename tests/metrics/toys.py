"""Models and data simple enough that their scores are known."""

from pathlib import Path

import numpy as np
import pytest
import torch

import wherewhat
from wherewhat.errors import MissingDependencyError
from wherewhat.features import load_distance, load_embedding

REFERENCE = Path(__file__).parents[1] / "reference"


def directions(*strengths, side=8):
    """One random pattern per code, small enough that ½ + Σ c·a stays in [0, 1]."""
    patterns = torch.rand(len(strengths), 1, side, side, generator=torch.Generator().manual_seed(1))
    return (patterns - 0.5) * 0.05 * torch.tensor(strengths).view(-1, 1, 1, 1)


def linear(patterns, **options):
    def generate(codes):
        return 0.5 + torch.einsum("nd,dchw->nchw", codes, patterns)

    return wherewhat.wrap(generate=generate, latent_dim=len(patterns), **options)


def draw_blobs(codes):
    """A 16 px blob whose x, y and brightness follow three codes."""
    x, y, brightness = (code.view(-1, 1, 1, 1) for code in codes.T)
    axis = torch.linspace(-4, 4, 16)
    falloff = ((axis - x) ** 2 + (axis[:, None] - y) ** 2) / 2
    return (brightness / 2).sigmoid() * (-falloff).exp()


def read_blobs(images):
    axis, mass = torch.linspace(-4, 4, 16), images.sum((1, 2, 3))
    x, y = ((images * along).sum((1, 2, 3)) / mass for along in (axis, axis[:, None]))
    return torch.stack([x, y, mass / 4], dim=1)


def blobs():
    return wherewhat.wrap(generate=draw_blobs, encode=read_blobs, latent_dim=3)


def write_blob_data(path):
    """A complete 4×4×3 grid of blobs, five times over, as a labelled npz file."""
    classes = np.tile(np.indices((4, 4, 3)).reshape(3, -1).T, (5, 1))
    images = draw_blobs(torch.tensor(classes - [1.5, 1.5, 1.0], dtype=torch.float32))
    np.savez(path, imgs=(images[:, 0] * 255).round().byte().numpy(), factors=classes)
    return path


def resnet_or_skip():
    try:
        return load_distance("resnet18")
    except MissingDependencyError as error:
        pytest.skip(str(error))


def dinov2_or_skip():
    try:
        return load_embedding("dinov2-fast")
    except MissingDependencyError as error:
        pytest.skip(str(error))


def _weave_parts():
    """A grain, and three patterns at right angles to each other: stripes, a tint and a disc."""
    axis = torch.arange(32.0)
    stripes = (axis * torch.pi / 2).sin().expand(3, 32, 32) * (axis[:, None] < 12)
    tint = torch.tensor([1.0, 0, -1]).view(3, 1, 1).expand(3, 32, 32)
    disc = ((axis - 16) ** 2 + (axis[:, None] - 22) ** 2 < 64).expand(3, 32, 32)
    grain = 0.5 + 0.02 * torch.randn(3, 32, 32, generator=torch.Generator().manual_seed(0))
    return grain, 0.08 * torch.stack([stripes, tint, disc]).flatten(1)


def draw_weave(codes):
    """32 px pictures with grain enough to pass for photographs."""
    grain, patterns = _weave_parts()
    return (grain + (codes @ patterns).view(-1, 3, 32, 32)).clamp(0, 1)


def read_weave(images):
    grain, patterns = _weave_parts()
    return (images - grain).flatten(1) @ patterns.T / patterns.square().sum(1)


def weave_pictures(count):
    return draw_weave(torch.randn(count, 3, generator=torch.Generator().manual_seed(5)))

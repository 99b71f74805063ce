"""Analytic models whose every measure can be worked out by hand."""

import math

import torch
from PIL import Image

import wherewhat


def draw_bars(codes, side=16, gains=(1.0, 0.8, 0.0)):
    """Code i fills band i of the picture from the left: empty at −6, full at 6.

    The squared pixel change is about proportional to Σ gain_i² · |Δc_i|.
    """
    lengths = (codes[:, :, None] + 6) / 12 * side
    bars = (lengths - torch.arange(side)).clamp(0, 1) * torch.tensor(gains)[:, None]
    return bars[:, torch.arange(side) * len(gains) // side][:, None]


def read_bars(images, gains=(1.0, 0.8, 0.0)):
    side = images.shape[-1]
    rows = [math.ceil(band * side / len(gains)) for band in range(len(gains))]
    return images[:, 0, rows].mean(dim=2) / torch.tensor(gains).clamp(min=1e-6) * 12 - 6


def bars(side=16, gains=(1.0, 0.8, 0.0), *, encoder=True, prior="normal"):
    return wherewhat.wrap(
        generate=lambda codes: draw_bars(codes, side, gains),
        encode=(lambda images: read_bars(images, gains)) if encoder else None,
        latent_dim=len(gains),
        prior=prior,
    )


def linear(directions):
    """G(c) = ½ + Σ c_i · a_i, for directions a of d×C×H×W."""
    return wherewhat.wrap(
        generate=lambda codes: 0.5 + torch.tensordot(codes, directions, dims=1),
        latent_dim=len(directions),
    )


def with_masks(model, masks, has_mask):
    """Give a wrapped model fixed d×H×W masks."""
    model.has_mask = torch.tensor(has_mask)
    model.masks = lambda codes: masks.expand(len(codes), -1, -1, -1)
    return model


def write_pictures(folder, pixels):
    folder.mkdir(parents=True)
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(folder / f"{number:03d}.png")
    return folder

"""Discs whose three controls can be read exactly: a spot, the stain and the size."""

import numpy as np
import torch

import wherewhat

SIDE = 16
_RADII = torch.hypot(*torch.meshgrid(*[torch.arange(SIDE) - 7.5] * 2, indexing="ij"))
SPOT, STAIN, SIZE = range(3)


def draw(codes):
    spot, stain, size = codes.clamp(-4, 4).T[..., None, None]
    inside = (6 + 0.2 * size - _RADII).clamp(0, 1)
    green = 0.5 - (0.2 + 0.05 * spot) * (_RADII < 2)
    return (
        torch.stack(torch.broadcast_tensors(0.6 + 0.05 * stain, green, 0 * green + 0.7), 1)
        * inside[:, None]
    )


def read(images):
    spot = (0.3 - images[:, 1, 7, 7]) / 0.05
    stain = (images[:, 0, 7, 7] - 0.6) / 0.05
    area = images[:, 2, 2:-2].sum((1, 2)) / 0.7
    return torch.stack([spot, stain, (area - 95) / 6], dim=1)


def model():
    return wherewhat.wrap(draw, read, latent_dim=3)


def pixels(codes):
    images = draw(torch.as_tensor(codes, dtype=torch.float32))
    return (images * 255).round().byte().movedim(1, -1).numpy()


def read_codes(pictures):
    return read(torch.from_numpy(pictures).movedim(-1, 1) / 255).numpy()


def saved(folder, pictures, **columns):
    """The data and the `labels` of `contrast`."""
    np.save(folder / "discs.npy", pictures)
    lines = [columns, *zip(*columns.values(), strict=True)]
    table = "\n".join(",".join(map(str, line)) for line in lines)
    (folder / "table.csv").write_text(table, encoding="utf-8")
    return {"data": folder / "discs.npy", "labels": folder / "table.csv"}

"""Models whose right answers are known: a soft disc, and a tiny network with random weights."""

import numpy as np
import tiny
import torch
from PIL import Image

import wherewhat
from wherewhat.model.trained import Header, Model
from wherewhat.nets.build import seeded_weights

SIDE = 24


def draw_disc(codes):
    """Codes 0 and 1 place a disc, at 3 px a unit; code 2 sets its radius."""
    places = torch.arange(SIDE) - (SIDE - 1) / 2
    x, y, size = codes[:, :3, None, None].unbind(1)
    distance = ((places - 3 * x) ** 2 + (places[:, None] - 3 * y) ** 2 + 1e-6).sqrt()
    return (2.5 + 0.4 * size - distance + 0.5).clamp(0, 1)[:, None]


def disc(encode=None, **options):
    return wherewhat.wrap(draw_disc, encode, latent_dim=3, **options)


def centre(image):
    """The centre of mass of a picture of the disc, in units of the codes."""
    places = (torch.arange(SIDE) - (SIDE - 1) / 2) / 3
    return [float(image[0].sum(axis) @ places / image.sum()) for axis in (0, 1)]


def untrained(**changes):
    """A model with every kind of layer, and noise that shows."""
    config = tiny.config(data__channels=3, **changes)
    architecture = config.spec.architecture(config)
    with seeded_weights(1):
        weights = architecture.build().state_dict()
    for name, weight in weights.items():
        if name.endswith("strength"):
            weight.fill_(0.2)
        elif "to_image" in name:
            weight.mul_(0.15)
    preprocessing = wherewhat.open_dataset(tiny.pixels(2)).preprocessing
    return Model(Header(architecture=architecture, preprocessing=preprocessing), weights)


def random_codes(count, dim, seed=0):
    return torch.randn(count, dim, generator=torch.Generator().manual_seed(seed))


def random_rotation(dim, seed=0):
    return torch.linalg.qr(random_codes(dim, dim, seed)).Q


def save_picture(path, image):
    pixels = (image * 255).round().byte().movedim(0, -1).numpy()
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.squeeze(pixels)).save(path)
    return path


def read_picture(path):
    with Image.open(path) as picture:
        return np.asarray(picture).astype(int)

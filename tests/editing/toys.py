"""Models whose right answers are known: a soft disc, and a tiny network with random weights."""

import io

import numpy as np
import tiny
import torch
from PIL import Image

import wherewhat
from wherewhat.model.trained import Header, Model
from wherewhat.nets.build import seeded_weights
from wherewhat.registry import method_of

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
    architecture = method_of(config).architecture(config)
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


def result_of(photo, codes):
    return np.asarray(Image.open(io.BytesIO(photo.file(torch.as_tensor(codes))[0])), int)


def draw_ball(codes, side=32):
    """On grey, a dark ball. Codes 0 and 1 place it, at 1/16 of the side a unit; 2 reddens it."""
    places = (torch.arange(side) + 0.5) * 32 / side - 16
    x, y, red = codes[:, :3, None, None].unbind(1)
    distance = ((places - 2 * x) ** 2 + (places[:, None] - 2 * y) ** 2 + 1e-6).sqrt()
    inside = ((6 - distance) / 2 + 0.5).clamp(0, 1)
    colour = torch.stack([0.35 + 0.1 * red, 0.2 + 0 * red, 0.2 + 0 * red], 1)
    return torch.lerp(torch.tensor(0.7), colour, inside[:, None])


def read_ball(images):
    inside = ((0.65 - images[:, 1]) / 0.45).clamp(0, 1) + 1e-6
    places = (torch.arange(images.shape[-1]) + 0.5) * 32 / images.shape[-1] - 16
    x, y = (inside.sum(axis) @ places / inside.sum((1, 2)) / 2 for axis in (1, 2))
    red = ((images[:, 0] - images[:, 1]) * inside**8).sum((1, 2)) / (inside**8).sum((1, 2))
    return torch.stack([x, y, (red.nan_to_num() - 0.15) * 10], 1)


def ball():
    model = wherewhat.wrap(draw_ball, read_ball, 3)
    wherewhat.name(model, {"x": 0, "y": 1, "red": 2})
    return model


def ball_photo(codes=(0, 0, 0), side=128):
    """H×W×3 in [0, 1], with rings on the ball that are too fine for the model to draw."""
    image = draw_ball(torch.tensor([codes], dtype=torch.float32), side)[0].movedim(0, -1).numpy()
    y, x = (np.indices((side, side)) + 0.5) * 32 / side - 16
    radius = np.hypot(x - 2 * codes[0], y - 2 * codes[1])
    return image + (0.06 * np.cos(radius * 5) * (radius < 4.5))[..., None]


untrained_photos = tiny.untrained_photos

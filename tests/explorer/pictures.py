"""Pictures as the tests compare them: H×W×3 integers."""

import io

import numpy as np
import torch
from PIL import Image


def drawn(model, codes):
    image = model.generate(torch.tensor([codes], dtype=torch.float32))[0].expand(3, -1, -1)
    return (image * 255).round().movedim(0, -1).int().numpy()


def decoded(content, mode="RGB"):
    return np.asarray(Image.open(io.BytesIO(content)).convert(mode)).astype(int)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "png")
    return file.getvalue()


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1)

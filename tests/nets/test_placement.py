import math

import numpy as np
import pytest
import tiny
import torch
from scipy import ndimage

import wherewhat
from wherewhat.nets.placement import Placement

SIDE = 20


def placed(picture, right=0.0, down=0.0, zoom=1.0):
    layer = Placement().requires_grad_(False)
    layer.reach.fill_(1)
    codes = torch.tensor([[right / SIDE / 0.1, down / SIDE / 0.1, math.log(zoom) / 0.2]])
    return layer(torch.from_numpy(picture)[None, None], codes)[0, 0].numpy()


@pytest.mark.parametrize(
    ("right", "down", "zoom"), [(0, 0, 1), (3, -2, 1), (-0.3, 4.6, 1), (1.5, 0.25, 1.7)]
)
def test_moving_and_enlarging_is_linear_interpolation(right, down, zoom):
    picture = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    centre = (SIDE - 1) / 2
    offset = centre - (centre + np.array([down, right])) / zoom
    expected = ndimage.affine_transform(picture, np.eye(2) / zoom, offset, order=1, mode="nearest")
    np.testing.assert_allclose(placed(picture, right, down, zoom), expected, atol=1e-5)


def test_shrinking_averages_the_pixels():
    picture = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    expected = picture.reshape(10, 2, 10, 2).mean((1, 3))
    np.testing.assert_allclose(placed(picture, zoom=0.5)[5:15, 5:15], expected, atol=1e-5)


def test_the_last_three_codes_move_the_picture_and_its_masks(tmp_path):
    settings = tiny.SETTINGS | tiny.dotted(tiny.PLACED) | {"generator.squash_codes": False}
    wherewhat.train(tiny.pixels(), tmp_path, set=settings)
    model = wherewhat.load(tmp_path)
    assert model.has_mask.tolist() == [False, True, True, False, False, False]
    layer = model.networks["generator"].placement
    layer.zoom.zero_()
    codes = torch.zeros(2, 6)
    codes[1, 3] = 2 / 16 / 0.1 / layer.reach[0]  # two pixels to the right
    for before, after in (model.generate(codes), model.masks(codes)):
        assert not torch.allclose(after, before, atol=1e-3)
        torch.testing.assert_close(after[..., 3:-1], before[..., 1:-3], atol=1e-4, rtol=0)


@pytest.mark.parametrize("layers", ["Const:4 Place Conv-up-2", "Const:4 Conv-up-2 Place Place"])
def test_it_comes_last(layers):
    with pytest.raises(wherewhat.WherewhatError, match=r"Place .* last"):
        tiny.config(generator__layers=[layers])

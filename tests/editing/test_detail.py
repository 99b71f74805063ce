"""New content gets crisp edges, and the texture of what looks like it in the photograph."""

import math

import numpy as np
import pytest
import torch
from PIL import Image

from wherewhat.editing import detail
from wherewhat.editing.filters import blurred, pixel_centres, resampled
from wherewhat.editing.samples import Samples
from wherewhat.editing.sharpening import sharpened
from wherewhat.editing.texture import texture
from wherewhat.imagefiles.raster import Raster

ZOOM = 4
RED, BLUE = torch.tensor([[0.7, 0.3, 0.3], [0.3, 0.3, 0.7]])[..., None, None]


def grain(side, seed=0):
    noise = blurred(torch.randn(side, side, generator=torch.Generator().manual_seed(seed)), 0.7)
    return 0.04 * (noise - blurred(noise, 2)) / (noise - blurred(noise, 2)).std()


def halves(left, right, side=96):
    return torch.where(torch.arange(side) < side // 2, left, right).expand(3, side, side)


def waves(degrees, period, side=96):
    x, y = pixel_centres(side, side)
    angle = math.radians(degrees)
    return torch.sin(2 * torch.pi * (x * math.cos(angle) + y * math.sin(angle)) / period)


def test_texture_comes_from_the_thing_of_the_same_colour():
    photograph = halves(RED + grain(96), BLUE)
    added = texture(halves(BLUE, RED), torch.ones(96, 96), photograph, ZOOM)[0]
    assert added[:, 64:].std() == pytest.approx(0.04, rel=0.35)
    assert added[:, :32].std() < 0.004


def test_strands_are_turned_to_run_along_the_new_ones():
    hair = 0.5 + 0.1 * waves(40, 24) + 0.04 * waves(40, 4)
    fringe = 0.5 + 0.1 * waves(0, 24)
    added = texture(fringe[None], torch.ones(96, 96), hair[None], ZOOM)[0, 16:80, 16:80]
    across, along = (added.diff(dim=axis).std() for axis in (1, 0))
    assert across > 0.02 and along < across / 3


def test_an_enlarged_edge_becomes_steeper_where_it_is():
    step = halves(torch.tensor(0.3), torch.tensor(0.7), 24)
    soft = resampled(blurred(step, 0.6), 96, 96)
    before, after = soft[0, 48], sharpened(soft, ZOOM)[0, 48]
    assert after.diff().max() > 1.8 * before.diff().max()
    assert after[47] < 0.5 < after[48]
    assert (after - step[0, 0].repeat_interleave(4)).abs()[np.r_[:44, 52:96]].max() < 0.03


def staged(zoom=ZOOM, mask=None, white=255, channels=3):
    """What the stage adds where the middle of a grainy picture has become smooth."""
    kind, space = np.uint8 if white == 255 else np.uint16, "rgb" if channels == 3 else "grey"
    values = ((0.5 + grain(160)[..., None].repeat(1, 1, channels)).numpy() * white).astype(kind)
    smooth, replaced = values.copy(), torch.zeros(40, 40)
    smooth[60:100, 60:100], replaced[15:25, 15:25] = white // 2, 1
    before, after = (Raster(each, space, value_range=(0, white)) for each in (values, smooth))
    samples = Samples(before, "white", is_grey=False)
    result = detail.detailed(samples, after, replaced, (0, 0, 160, 160), zoom, mask)
    assert result.values.dtype == kind
    return (result.values.astype(float) - smooth) / white


@pytest.mark.parametrize("options", [{}, {"white": 65535, "channels": 1}])
def test_only_what_was_replaced_gets_grain(options):
    added = staged(**options)
    assert added[66:94, 66:94].std() == pytest.approx(0.04, rel=0.4)
    added[52:108, 52:108] = 0
    assert not added.any()


def test_a_photograph_of_the_models_own_size_gets_nothing():
    assert not staged(zoom=1).any()


def test_the_mask_holds_for_the_detail_too():
    mask = Image.new("L", (160, 160))
    mask.paste(255, (80, 0, 160, 160))
    added = staged(mask=mask)
    assert not added[:, :80].any() and added[66:94, 80:94].std() > 0.02


def test_a_huge_part_gets_its_detail_at_a_lower_resolution(monkeypatch):
    monkeypatch.setattr(detail, "_MOST_PIXELS", 80**2)
    added = staged()
    assert added[66:94, 66:94].std() > 0.015
    added[48:112, 48:112] = 0
    assert not added.any()

"""The rendered sets. Their pixels are pinned, because scores on them must stay comparable."""

import colorsys
import zlib
from itertools import product

import numpy as np
import pytest
from data.samples import everything

from wherewhat.data.builtin import objects, rooms, sprites
from wherewhat.data.opening import open_dataset


@pytest.mark.parametrize(
    ("whole_set", "count", "checksums"),
    [
        (sprites.whole_set, 46_080, (0xFEB8146B, 0x4952201E)),
        (rooms.whole_set, 480_000, (0x4705CA50, 0xF034574F)),
        (objects.one_object, 9_600, (0xD5A43292, 0x7FD3F464)),
        (objects.two_objects, 50_000, (0x8D0D8D15, 0x0CC0D8E4)),
    ],
)
def test_every_pixel_and_label_is_pinned(whole_set, count, checksums):
    stream, labels = whole_set()
    checksum = rows = 0
    for block in stream.blocks():
        checksum, rows = zlib.crc32(block, checksum), rows + len(block)
    assert rows == len(labels.classes) == count
    assert (checksum, zlib.crc32(labels.classes.astype("u1"))) == checksums


def test_sprites_match_the_real_dsprites(shared):
    ours = open_dataset("builtin:sprites")
    with np.load(shared / "data/dsprites_46k.npz") as real:
        lit = real["imgs"].view(bool)
        assert np.array_equal(ours.factors, real["latents_classes"])
    differing = np.count_nonzero((everything(ours)[..., 0] > 0) != lit)
    assert differing / np.count_nonzero(lit) < 0.01


def test_a_sprite_off_the_grid_has_the_right_area_and_place():
    rows, columns = np.nonzero(sprites.render("ellipse", 0.83, 0.4, x=0.21, y=0.9)[0])
    assert len(rows) == pytest.approx(np.pi * 12.8 * 7.2 * 0.83**2, rel=0.02)
    assert columns.mean() + 0.5 == pytest.approx(16 + 32 * 0.21, abs=0.2)
    assert rows.mean() + 0.5 == pytest.approx(16 + 32 * 0.9, abs=0.2)


def test_each_hue_of_a_room_colours_its_own_region():
    for scale, shape, orientation in product((0, 7), range(4), (0, 14)):
        cover = rooms.regions(scale, shape, orientation)
        assert np.allclose(cover.sum(axis=0), 1)
        assert not cover[2, [0, -1]].any()  # the object is wholly in view
        layers = rooms.tinted_layers(scale, shape, orientation).astype(int)
        assert layers.max(axis=1).sum(axis=0).max() <= 255
        picture = layers[0, 2] + layers[1, 5] + layers[2, 8]
        for region, hue in enumerate((0.2, 0.5, 0.8)):
            mean = picture[cover[region] == 1].mean(axis=0)
            assert colorsys.rgb_to_hsv(*mean)[0] == pytest.approx(hue, abs=0.01)


def test_the_labels_of_two_objects_describe_the_picture():
    stream, labels = objects.two_objects()
    blocks = stream.blocks()
    pictures = np.concatenate([next(blocks) for _ in range(4)]).astype(float)
    hues = np.array([colorsys.rgb_to_hsv(*rgb)[0] for rgb in objects.COLOURS.values()])
    for half, classes in zip(
        np.split(pictures, 2, axis=2), np.hsplit(labels.classes[:256], 2), strict=True
    ):
        coloured = np.ptp(half, axis=-1) > 25
        seen = [
            colorsys.rgb_to_hsv(*p[c].mean(axis=0))[0] for p, c in zip(half, coloured, strict=True)
        ]
        assert np.allclose(seen, hues[classes[:, 0]], atol=0.01)
        area = coloured.sum(axis=(1, 2))
        x, y = (coloured.sum(axis=axis) @ np.arange(n) / area for axis, n in ((1, 32), (2, 64)))
        for measured, factor in ((area, 2), (x, 3), (y, 4)):
            assert np.corrcoef(measured, classes[:, factor])[0, 1] > 0.7

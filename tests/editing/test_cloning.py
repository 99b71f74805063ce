"""New content replaces the photograph's pixels, in the photograph's light."""

import numpy as np
import pytest
import torch
from PIL import Image

import wherewhat
from tests.editing.toys import result_of
from wherewhat.editing.cloning import Part, matched, novelty
from wherewhat.editing.photo import PhotoEditor
from wherewhat.nets.layout import Layout
from wherewhat.nets.photos.descriptions import FACING, KINDS, Descriptions

PATCH, FAR = np.s_[8:16, 10:22], np.s_[26:30, 4:28]


class Aids:
    """Code 0 is local, and code 1 is not. The sharp picture has a darker patch."""

    backdrop, pose_controls, local_controls = None, (), (0,)

    def sharp(self, codes):
        return patch(codes * 1.5)

    def flow(self, before, after, points):
        return torch.zeros(len(before), *points.shape)

    def typicality(self, images):
        return torch.ones(len(images))

    def features(self, images, rows, columns):
        return torch.ones(1, 2, rows, columns) + torch.eye(rows, columns)

    def centrality(self, features=None):
        return torch.ones((4, 4) if features is None else features.shape[1:])


def patch(codes):
    """Either code darkens one patch of a ramp. Code 0 stirs a far part too."""
    image = torch.linspace(0.45, 0.75, 32).expand(len(codes), 3, 32, 32).clone()
    image[:, :, *PATCH] -= 0.2 * codes.sum(1).view(-1, 1, 1, 1)
    image[:, :, *FAR] += 0.15 * codes[:, 0].view(-1, 1, 1, 1)
    return image


@pytest.fixture
def edit():
    """Of a photograph that is lighter than the model's picture, and has stripes too fine for it."""
    model = wherewhat.wrap(patch, lambda images: torch.zeros(len(images), 2), 2)
    model.photographic, model.aids = True, Aids()
    model.masks = lambda codes: (torch.arange(32) < 20).float()[:, None].expand(1, 2, 32, 32)
    ramp = patch(torch.zeros(1, 2))[0].movedim(0, -1).numpy().repeat(4, 0).repeat(4, 1)
    before = np.rint((ramp + 0.05) * 255 + 10 * (-1) ** np.arange(128)[:, None, None])
    photo = PhotoEditor(model).open(Image.fromarray(before.astype(np.uint8)), "whole")

    def edited(*codes, fit=1.0, draft=True):
        photo.fit = fit
        photo.release()
        if draft:
            return before, np.asarray(photo.preview(torch.tensor(codes), draft=True), int)
        return before, result_of(photo, codes)

    return edited


def stripes(pixels):
    return np.abs(np.diff(pixels[42:54, 54:74], axis=0)).mean()


def test_a_shape_is_cloned_from_the_sharp_picture_where_its_control_acts(edit):
    before, after = edit(1.0, 0.0)
    assert (after - before)[42:54, 54:74].mean() == pytest.approx(-0.3 * 255, abs=6)
    assert stripes(after) < 0.1 * stripes(before)
    assert np.abs(after - before)[108:].max() <= 2


def test_the_written_file_has_the_photographs_texture_on_the_cloned_shape(edit):
    before, after = edit(1.0, 0.0, draft=False)
    assert (after - before)[42:54, 54:74].mean() == pytest.approx(-0.3 * 255, abs=8)
    assert stripes(after) > 0.3 * stripes(before)


def test_a_shape_that_the_photograph_already_has_is_not_cloned():
    photograph = torch.full((3, 64, 64), 0.6)
    photograph[:, 14:18, 8:24] = 0.2
    source = photograph + 0.1
    source[:, 46:50, 40:56] = 0.2
    new = novelty(source, photograph)
    assert not new[:32].any() and new[46:50, 40:56].min() == 1


def test_a_slight_move_changes_the_photograph_slightly(edit):
    before, after = edit(0.05, 0.0)
    assert 1 < np.abs(after - before).max() < 6


@pytest.mark.parametrize(("codes", "fit"), [((0.0, 1.0), 1.0), ((1.0, 0.0), 0.5)])
def test_another_control_or_a_loose_fit_keeps_the_detail(edit, codes, fit):
    before, after = edit(*codes, fit=fit)
    assert (after - before)[42:54, 54:74].mean() < -25
    assert stripes(after) > 0.5 * stripes(before)


@pytest.mark.parametrize(("contrast", "expected"), [(0.02, 1), (0.3, 0)])
def test_a_part_is_not_cloned_over_detail_that_is_stronger_than_it(contrast, expected):
    change = patch(torch.tensor([[0.0, 0.5]]))[0] - patch(torch.zeros(1, 2))[0]
    fur = contrast * (-1.0) ** torch.arange(32).expand(3, 32, 32)
    part = Part(change, torch.ones(32, 32), change, fit=1.0, is_whole_edit=True)
    assert part.share(change, fur, several=False)[12, 16] == expected


def test_only_shapes_and_textures_with_a_small_place_are_local():
    notes = Descriptions(Layout(3, 64, 64), 4)
    notes.kinds.copy_(torch.tensor([KINDS.index(k) for k in ("shape", "colour", FACING, "shape")]))
    notes.places[:3, 3:] = 0
    assert notes.local_controls() == [0]


def test_matching_takes_the_light_of_the_surroundings_but_not_another_things_colour():
    source, share = torch.full((3, 32, 32), 0.4), torch.zeros(32, 32)
    target = source + 0.04
    share[8:24, 8:24], target[:, 8:24, 8:24], target[0, :, :6] = 1, 0.0, 1.0
    assert (matched(source, target, share)[:, 8:24, 10:24] - 0.44).abs().max() < 0.02

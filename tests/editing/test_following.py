"""An edit follows the thing: beyond the box, inside a mask, with the model's own motion."""

import numpy as np
import pytest
import tiny
import torch
from PIL import Image

import wherewhat
from tests.editing import toys
from tests.editing.toys import result_of
from wherewhat.editing.frames import Placement
from wherewhat.editing.locating import overlap
from wherewhat.editing.photo import PhotoEditor
from wherewhat.editing.propagation import colour_vote, foreground
from wherewhat.editing.spots import Spots
from wherewhat.errors import DataError, SettingsError

HAIR, SKIN, WALL = (0.2, 0.15, 0.1), (0.8, 0.6, 0.5), (0.3, 0.5, 0.9)


def head(codes):
    """Hair above skin, beside a wall. The code lightens the hair, and the skin a little."""
    image = torch.tensor(SKIN).view(1, 3, 1, 1).repeat(len(codes), 1, 32, 32)
    image[..., :12, :] = torch.tensor(HAIR).view(3, 1, 1) + 0.26 * codes[..., None, None]
    image[..., 24:] = torch.tensor(WALL).view(3, 1, 1)
    image[..., :24] += 0.04 * codes[..., None, None]
    return image.clamp(0, 1)


def edited_head(draw, code):
    """A photograph with hair beyond the box, and what the edit adds to it."""
    model = wherewhat.wrap(draw, lambda images: torch.zeros(len(images), 1), 1)
    model.photographic = True
    pixels = np.empty((192, 192, 3))
    pixels[:], pixels[8:72, 8:128], pixels[72:, 8:128] = WALL, HAIR, SKIN
    before = np.rint(pixels * 255).astype(np.uint8)
    photo = PhotoEditor(model).open(Image.fromarray(before), (32, 24, 160, 152))
    return before, result_of(photo, [code]) - before


def test_a_colour_reaches_the_thing_outside_the_box_and_spares_the_others():
    _, change = edited_head(head, 1.0)
    inside, outside = change[40:60, 50:110], change[14:22, 16:28]
    assert inside.min() > 60 and np.abs(outside - inside.mean((0, 1))).max() < 6
    assert np.abs(change[88:]).max() <= 2 and np.abs(change[:, 140:]).max() <= 2


@pytest.mark.parametrize(("skin", "expected"), [(-0.04, [0.16, 0]), (-0.12, [0.12, -0.12])])
def test_hair_goes_further_only_by_what_the_skin_is_spared(skin, expected):
    def opposed(codes):
        image = head(0 * codes)
        image[..., :12, :24] += 0.12 * codes[..., None, None]
        image[..., 12:, :24] += skin * codes[..., None, None]
        return image

    _, change = edited_head(opposed, 1.0)
    means = [change[rows, 50:110].mean() / 255 for rows in (np.s_[40:60], np.s_[95:130])]
    assert means == pytest.approx(expected, abs=0.025)


def test_darkened_hair_stops_short_of_black():
    before, change = edited_head(head, -2.0)
    left = (before + change)[40:60, 50:110].mean((0, 1)) / before[50, 80]
    assert np.all((left > 0.1) & (left < 0.4))


def test_the_foreground_is_the_side_of_the_cut_that_holds_the_middle():
    kinds, middle = torch.zeros(8, 8, dtype=torch.long), torch.zeros(8, 8)
    kinds[1:7, 2:6], kinds[3:5, 3:5], middle[3:5, 3:5] = 1, 2, 1
    wall, hair, face = torch.tensor([[1.0, 0, 0], [0.2, 1, 0.5], [0.2, 0.5, 1]])
    tokens = torch.stack([wall, hair, face])[kinds].movedim(-1, 0)
    assert torch.equal(foreground(tokens, middle) > 0.5, kinds > 0)


def test_background_in_the_subjects_outermost_cells_is_told_apart_by_its_colour():
    image, subject = torch.tensor(WALL).view(3, 1, 1).repeat(1, 48, 48), torch.zeros(1, 8, 8)
    image[:, 10:38, 10:38], subject[:, 1:7, 1:7] = torch.tensor(HAIR).view(3, 1, 1), 1
    voted = colour_vote(image, subject, 32)
    assert voted[10:38, 10:38].min() > 0.9 and voted[6:9, 6:42].max() < 0.3


def test_a_pose_turns_the_photographs_own_pixels():
    model = tiny.untrained_photos(framing="turning")
    geometry, reader = model.networks["generator"].geometry, model.networks["recognizer"].controls
    geometry.flow.zero_(), geometry.backdrop.fill_(-1), reader.finder.backdrop.fill_(-1)
    geometry.to_pose[5, 3] = torch.pi / 2
    model = type(model)(model.header, model.networks.state_dict())
    before = np.zeros((64, 64, 3), np.uint8)
    before[24:40, 16:48] = np.random.default_rng(0).integers(100, 256, (16, 32, 3))
    photo = PhotoEditor(model).open(Image.fromarray(before), "whole")
    after = result_of(photo, photo.codes + torch.eye(8)[5])
    assert np.abs(after - np.rot90(before, -1)).max() <= 1


def test_the_known_flow_leads_from_one_decoded_picture_to_the_other():
    model = tiny.untrained_photos(resolution=32)
    geometry, points = model.networks["generator"].geometry, torch.rand(2, 5, 5) * 16 + 8
    geometry.flow.zero_()[0, :49] = 1.25  # An eighth of the half width, across.
    flow = model.aids.flow(torch.zeros(1, 8), torch.eye(8)[:1], points)[0]
    torch.testing.assert_close(flow, torch.tensor([2.0, 0]).view(2, 1, 1).expand(2, 5, 5))


def test_only_the_spot_that_carries_the_control_is_removed():
    def spots(images):
        gaps = images[:, 0] - 0.6
        return torch.stack([(-gaps).amax((1, 2)), gaps.amax((1, 2))], 1) * 5

    seen = torch.full((3, 64, 64), 0.6)
    seen[:, 10:14, 40:44], seen[:, 44:48, 20:24] = 0.2, 0.9
    found = Spots(wherewhat.wrap(encode=spots, latent_dim=2), seen, None)
    dark, half = (found.removed_by(torch.tensor([step, 0]))[0] for step in (-2.0, -1.0))
    assert dark[10:14, 40:44].min() > 0.99 and not dark[24:].any()
    assert half.max() == pytest.approx(0.5, abs=0.02)
    assert found.removed_by(torch.tensor([1.0, 0])) is None


def flag(codes):
    """Three bars, which show every tilt. The code lightens the left one."""
    x = torch.arange(32)
    image = torch.full((len(codes), 3, 32, 32), 0.5)
    image[..., 6:26, 5:10], image[..., 6:12, 14:27], image[..., 18:26, 19:23] = 0.1, 0.9, 0.2
    image += 0.07 * codes[..., None, None] * (x < 16) * (image < 0.3)
    return image.clamp(0, 1)


@pytest.mark.parametrize("box", [None, "52,32,148,128,30"])
def test_a_tilted_subject_is_found_and_edited_in_place(box):
    model = wherewhat.wrap(flag, lambda images: torch.zeros(len(images), 1), 1)

    def photograph(code):
        tile = (flag(torch.tensor([[code]]))[0].movedim(0, -1) * 255).round().byte().numpy()
        page = Image.new("RGB", (200, 160), (128,) * 3)
        page.paste(Image.fromarray(tile).resize((96, 96)), (52, 32))
        return page.rotate(-30, Image.Resampling.BICUBIC, fillcolor=(128,) * 3)

    photo = PhotoEditor(model, steps=0).open(photograph(0.0), box)
    assert photo.frame.tilt == pytest.approx(30, abs=4)
    assert overlap(torch.tensor(photo.box), torch.tensor([52, 32, 148, 128])) > 0.85
    assert str(Placement((1, 2, 3, 4), 30)) == "1,2,3,4,30"
    before, wanted = (np.asarray(photograph(code), int) for code in (0.0, 3.0))
    assert np.abs(result_of(photo, [3.0]) - wanted).sum() < 0.45 * np.abs(before - wanted).sum()


def test_a_mask_limits_the_edit(tmp_path):
    before = np.rint(toys.ball_photo() * 255).astype(np.uint8)
    mask = np.zeros((64, 64), np.uint8)
    mask[:, 32:], mask[32:, 32:] = 255, 128
    Image.fromarray(mask).save(file := tmp_path / "mask.png")

    def edit(out, **options):
        picture = Image.fromarray(before)
        return wherewhat.edit(toys.ball(), picture, shift={"red": 2}, steps=0, out=out, **options)

    result = edit(tmp_path / "a.png", mask=file)
    change = toys.read_picture(tmp_path / "a.png") - before
    assert not change[:, :62].any()
    assert change[[56, 72], 72, 0].tolist() == pytest.approx([51, 26], abs=4)
    assert result.images[0, 0, 14, [13, 18]].diff() == pytest.approx(0.2, abs=0.04)
    with pytest.raises(DataError, match="64×32 pixels and picture 0 has 128×128"):
        edit(None, mask=mask[:32] / 255)
    with pytest.raises(DataError, match="all black"):
        edit(None, mask=Image.new("RGBA", (8, 8), (255, 255, 255, 0)))
    with pytest.raises(SettingsError, match="one picture file"):
        edit(None, mask=7)
    with pytest.raises(wherewhat.WherewhatError, match="would replace the original"):
        edit(file, mask=file, force=True)


@pytest.mark.parametrize("mask_is_turned", [False, True])
def test_a_mask_and_a_photograph_are_each_turned_upright(tmp_path, mask_is_turned):
    exif = Image.Exif()
    exif[0x0112] = 6
    before = np.rint(toys.ball_photo()[16:112] * 255).astype(np.uint8)
    Image.fromarray(np.rot90(before)).save(photo := tmp_path / "photo.png", exif=exif)
    mask = np.zeros((48, 64), np.uint8)
    mask[:, 32:] = 255
    if mask_is_turned:
        Image.fromarray(np.rot90(mask)).save(tmp_path / "mask.png", exif=exif)
    else:
        Image.fromarray(mask).save(tmp_path / "mask.png")
    options = {"shift": {"red": 2}, "steps": 0, "box": "whole"}
    out = tmp_path / "out.png"
    wherewhat.edit(toys.ball(), photo, mask=tmp_path / "mask.png", out=out, **options)
    change = toys.read_picture(out) - before
    assert not change[:, :62].any() and change[48, 72, 0] > 30
    with pytest.raises(DataError, match=r"48×64 pixels and .* has 128×96"):
        wherewhat.edit(toys.ball(), photo, mask=np.rot90(mask) / 255, out=None, **options)

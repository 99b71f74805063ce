"""A box that is a little off is moved onto the subject."""

import pytest
import torch
from PIL import Image

import wherewhat
from tests.editing.test_cloning import Aids
from wherewhat.editing.frames import Placement
from wherewhat.editing.locating import Locator
from wherewhat.editing.photo import PhotoEditor
from wherewhat.editing.registration import similarity
from wherewhat.editing.samples import as_tensor


def face(side, shift=(0, 0), zoom=1, tilt=0):
    """Two eyes and a mouth. The shift is a share of the side."""
    picture = Image.new("RGB", (400, 400), (200, 170, 150))
    for box in ((120, 140, 170, 170), (230, 140, 280, 170), (150, 250, 250, 275)):
        picture.paste((60, 40, 40), box)
    fill, shift = (200, 170, 150), [400 * each for each in shift]
    picture = picture.rotate(-tilt, Image.Resampling.BICUBIC, fillcolor=fill)
    left, top = (200 - (200 + each) / zoom for each in shift)
    extent = (left, top, left + 400 / zoom, top + 400 / zoom)
    picture = picture.transform((400, 400), Image.Transform.EXTENT, extent, fillcolor=fill)
    return picture.resize((side, side))


def test_a_known_shift_zoom_and_tilt_are_found_whatever_the_contrast():
    image, target = as_tensor(face(128, (0.04, -0.03), 1.1, 6), 3), as_tensor(face(128), 3)
    shift, zoom, tilt = similarity(image, 0.5 * target + 0.2)
    assert shift.tolist() == pytest.approx([0.04, -0.03], abs=0.004)
    assert zoom == pytest.approx(1.1, abs=0.02) and tilt == pytest.approx(6, abs=1)


def test_a_blank_picture_is_left_where_it_is():
    shift, zoom, tilt = similarity(torch.ones(3, 32, 32), torch.ones(3, 32, 32))
    assert [*shift.tolist(), zoom, tilt] == pytest.approx([0, 0, 1, 0], abs=1e-3)


@pytest.fixture
def editor():
    usual = as_tensor(face(64), 3)
    model = wherewhat.wrap(
        lambda codes: usual.expand(len(codes), -1, -1, -1),
        lambda images: torch.zeros(len(images), 2),
        2,
    )
    model.photographic, model.aids = True, Aids()
    return PhotoEditor(model)


@pytest.mark.parametrize(
    ("shift", "zoom", "box"), [((0, 0), 1, (0, 0, 200, 200)), ((0.02, 0), 0.92, (12, 8, 196, 192))]
)
def test_a_subject_that_fits_well_enough_is_still_aligned(editor, shift, zoom, box):
    assert editor.open(face(200, shift, zoom)).box == pytest.approx(box, abs=2)


def test_alignment_does_not_lift_a_poor_fit_past_the_warning(editor, monkeypatch):
    monkeypatch.setattr(Locator, "_search", lambda *_: Placement((0, 0, 200, 200)))
    editor.fitter.fit = lambda pictures, *_: torch.tensor([next(fits)])
    fits = iter([0.1, 0.44, 0.5])  # As it was cut, as it was found, and if it were aligned.
    assert editor.open(face(200, (0.02, 0), 0.92)).fit == pytest.approx(0.44)

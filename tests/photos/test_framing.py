import logging

import numpy as np
import pytest
from PIL import Image
from tiny import PHOTOS

import wherewhat
from wherewhat.data.cropping import crop_box
from wherewhat.training.choosing import choose_preset
from wherewhat.training.folder import RunFolder

COUNT = 24


@pytest.fixture
def frame(tmp_path, caplog):
    caplog.set_level(logging.INFO, "wherewhat")

    def run(source, **given):
        changes = {f"data.{name}": value for name, value in given.items()}
        changes = choose_preset(
            source, RunFolder(tmp_path / "run"), "photos", changes, resume=False
        )[1]
        return {name.removeprefix("data."): value for name, value in changes.items()}

    return run


def ellipses(size, centres, radii, backdrop=20, colour=180):
    """A noisy ellipse in each picture, and a speck."""
    rng, (y, x) = np.random.default_rng(0), np.indices(size[::-1])
    pictures = []
    for across, down in np.broadcast_to(centres, (COUNT, 2)):
        inside = np.hypot((x - across) / radii[0], (y - down) / radii[1]) < 1
        picture = np.where(inside, colour, backdrop) + rng.normal(0, 2, inside.shape)
        picture[rng.integers(size[1]), rng.integers(size[0])] = 255
        pictures.append(picture)
    return np.stack(pictures).clip(0, 255).astype(np.uint8)


def scenes(size):
    coarse = np.random.default_rng(0).integers(0, 256, (COUNT, 40, 40), np.uint8)
    return np.stack([Image.fromarray(each[5:, 7:]).resize(size) for each in coarse]).copy()


def holds(outer, inner, slack):
    margins = (np.array(inner) - outer) * [1, 1, -1, -1]
    return margins.min() >= 0 and margins.max() <= slack


def test_a_small_subject_off_centre_is_cropped(frame, caplog):
    chosen = frame(ellipses((240, 160), (170, 50), (30, 30)))
    assert holds(crop_box((240, 160), chosen["crop"]), (140, 20, 200, 80), slack=12)
    assert chosen["resolution"] == 64
    assert f"Chose --crop {chosen['crop']}: the subjects fill a small part" in caplog.text


def test_a_pale_subject_is_not_cropped_to_its_dark_spot(frame):
    pictures = ellipses((200, 200), (100, 100), (50, 50), backdrop=250, colour=220)
    pictures[:, 90:110, 90:110] = 0
    assert holds(crop_box((200, 200), frame(pictures)["crop"]), (50, 50, 150, 150), slack=14)


def test_a_wandering_subject_is_followed(frame):
    centres = np.random.default_rng(1).integers(30, 170, (COUNT, 2))
    pictures = ellipses((200, 200), centres, (18, 18))
    chosen = frame(pictures)
    assert 0.18 < float(chosen["crop"].removeprefix("subject:")) < 0.27
    for pixels in wherewhat.open_dataset(pictures, **chosen).pixels(slice(None)):
        centre = np.argwhere(pixels[..., 0] > 140).mean(0)
        assert centre == pytest.approx((len(pixels) - 1) / 2, abs=2)


def test_an_elongated_subject_stays_whole(frame):
    assert frame(ellipses((400, 100), (200, 50), (190, 45))) == {"resolution": "128x32"}
    chosen = frame(ellipses((300, 300), (150, 150), (120, 25)))
    assert holds(crop_box((300, 300), chosen["crop"]), (30, 125, 270, 175), slack=25)
    width, height = map(int, chosen["resolution"].split("x"))
    assert height == 32 and width >= 128


def test_mixed_shapes_are_padded_with_the_backdrop(frame):
    lying = ellipses((120, 70), (60, 35), (60, 35))
    pictures = [Image.fromarray(p.T if n % 2 else p) for n, p in enumerate(lying)]
    assert frame(pictures) == {"resolution": 64, "fit": "pad", "background": "#141414"}
    assert frame(pictures, background="red")["background"] == "red"


def test_aligned_subjects_in_a_scene_are_cropped(frame):
    pictures, rng = scenes((160, 200)), np.random.default_rng(1)
    for picture in pictures:
        picture[80:150, 45:115] = rng.integers(90, 256)
        for y, x in ((95, 58), (95, 90), (128, 74)):
            picture[y : y + 10, x : x + 12] //= 3
    chosen = frame(pictures)
    assert holds(crop_box((160, 200), chosen["crop"]), (58, 95, 102, 138), slack=50)
    assert chosen["resolution"] == 64


def test_in_doubt_pictures_stay_whole(frame, caplog):
    marked = scenes((160, 160))
    marked[:, 50:110, 50:110] = np.indices((60, 60)).sum(0) // 10 % 2 * 255
    pairs = np.maximum(*(ellipses((160, 160), (x, 80), (r, r)) for x, r in ((30, 20), (130, 19))))
    few = ellipses((160, 160), (80, 80), (20, 20))[:5]
    blank = np.full((COUNT, 160, 160), 90, np.uint8)
    for pictures in (scenes((160, 160)), marked, pairs, few, blank):
        assert frame(pictures) == {"resolution": 64}
    assert "--crop" not in caplog.text


def test_what_the_user_gave_stays(frame):
    pictures = ellipses((240, 160), (170, 50), (30, 30))
    assert frame(pictures, crop=1) == {"resolution": "64x40", "crop": 1}
    assert frame(pictures, fit="stretch") == {"resolution": "64x40", "fit": "stretch"}
    assert frame(pictures, crop="0,0,80,160")["resolution"] == "32x64"
    assert frame(wherewhat.open_dataset(pictures, "96x64")) == {"resolution": "64x40"}
    chosen = frame(pictures, resolution="64x32")
    left, top, right, bottom = crop_box((240, 160), chosen["crop"])
    assert right - left == pytest.approx(2 * (bottom - top), abs=2)


def test_resuming_and_tuning_keep_the_framing(tmp_path, resnet):
    pictures, run = ellipses((240, 160), (170, 50), (30, 30)), tmp_path / "run"
    how = {"resolution": 16, "set": PHOTOS}
    first = wherewhat.train(pictures, run, "photos", kimg=0.008, **how).preprocessing
    assert first.crop != "1"
    again = wherewhat.train(pictures, run, "photos", kimg=0.016, resume=True, **how)
    assert again.preprocessing == first
    tuning = {"training.init_from": str(run)}
    changes = choose_preset(pictures[:, ::-1], RunFolder(tmp_path), "photos", tuning, resume=False)[
        1
    ]
    assert changes["data.crop"] == first.crop

"""What the server draws and stores."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch
from explorer.pictures import assert_same, decoded, drawn, png
from PIL import Image
from reporting.toys import bars, draw_bars, read_bars

import wherewhat
from wherewhat.explorer import photographs
from wherewhat.explorer.requests import Brushed, Stroke


def renaming(client):
    identity = client.get("/api/model").json()["identity"]
    return lambda code, text: client.post(
        "/api/name", json={"code": code, "text": text, "identity": identity}
    )


def test_the_grid_and_the_change_map_show_their_codes(serve, connect):
    toy = bars(gains=(1.0, 0.8, 0.6))
    with serve(toy) as explorer, connect(explorer) as client:
        asked = {"codes": [0, 1, 0], "across": 2, "down": 0, "code": 2}
        grid = decoded(client.post("/api/grid", json=asked).content)
        opacity = decoded(client.post("/api/change", json=asked).content, "RGBA")[..., 3]
    top_right = grid[2:66:4, -66:-2:4]
    assert_same(top_right, drawn(toy, [-2, 1, 2]))
    # The third bar takes rows 11 to 15, and its end moves from column 5.3 to 10.7.
    expected = np.zeros((16, 16), bool)
    expected[11:, 5:11] = True
    np.testing.assert_array_equal(opacity > 0, expected)


def test_the_mask_overlay_is_densest_where_the_mask_is(client, model):
    code, codes = int(model.has_mask.nonzero()[0]), torch.ones(1, model.latent_dim)
    answer = client.post("/api/mask", json={"codes": codes[0].tolist(), "code": code})
    opacity = decoded(answer.content, "RGBA")[..., 3]
    mask = model.masks(codes)[0, code].numpy()
    assert np.ptp(opacity) > 10
    np.testing.assert_allclose((opacity / opacity.max()) ** 2, mask / mask.max(), atol=0.02)


def test_a_shared_name_makes_a_group_and_an_empty_field_leaves_it(client, model, run):
    rename = renaming(client)
    wherewhat.name(model, {"elsewhere": 1})
    for code, text in [(1, "hair, elsewhere"), (3, " hair "), (2, "smile"), (2, "mouth")]:
        assert rename(code, text).is_success
    assert wherewhat.load(run).code_names == {"elsewhere": [1], "hair": [1, 3], "mouth": [2]}
    rename(1, "")
    assert wherewhat.load(run).code_names == {"hair": [3], "mouth": [2]}


def test_a_failed_rename_leaves_the_file_as_it_was(client, model, monkeypatch):
    rename, before = renaming(client), model.path.read_bytes()
    for code, text, message in [(0, "7", "number"), (0, "x" * 99, "at most"), (99, "a", "no code")]:
        assert message in rename(code, text).json()["error"]
    stale = client.post("/api/name", json={"code": 0, "text": "a", "identity": "another"})
    assert "another model" in stale.json()["error"]

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    assert "No space left" in rename(0, "smile").json()["error"]
    assert model.path.read_bytes() == before
    assert client.get("/api/model").json()["names"] == []


def test_a_slider_is_answered_while_a_projection_runs(serve, connect):
    projecting, released = threading.Event(), threading.Event()

    def encode(images):
        projecting.set()
        assert released.wait(120)
        return read_bars(images)

    toy = wherewhat.wrap(draw_bars, encode, latent_dim=3)
    picture = png(drawn(toy, [1, -1, 0]))
    with serve(toy) as explorer, connect(explorer) as client, ThreadPoolExecutor() as pool:
        upload = pool.submit(client.post, "/api/example", content=picture)
        assert projecting.wait(120)
        answer = client.post("/api/picture", json={"codes": [2, 0, 0]})
        assert not upload.done()
        released.set()
        assert upload.result().json()["codes"][:2] == pytest.approx([1, -1], abs=0.1)
    assert_same(decoded(answer.content), drawn(toy, [2, 0, 0]))


def test_a_model_without_an_encoder_still_projects(serve, connect):
    toy = bars(gains=(1.0,), encoder=False, prior="uniform")
    with serve(toy) as explorer, connect(explorer) as client:
        assert client.get("/api/model").json()["slider_limit"] == 2
        found = client.post("/api/example", content=png(drawn(toy, [1.2]))).json()
        assert "model file" in renaming(client)(0, "length").json()["error"]
    assert found["codes"] == pytest.approx([1.2], abs=0.1)


def test_a_vae_is_served_and_named(serve, connect, tmp_path):
    settings = {"training.kimg": 0.032, "training.batch": 8, "output.report": False}
    settings |= {"data.resolution": 16, "evaluation.distance": "pixel"}
    vae = wherewhat.train(
        tiny.pixels(channels=1), out=tmp_path / "vae", method="beta-vae", set=settings
    )
    codes = [0.5] * vae.latent_dim
    with serve(vae) as explorer, connect(explorer) as client:
        assert not client.get("/api/model").json()["has_masks"]
        picture = client.post("/api/picture", json={"codes": codes}).content
        renaming(client)(0, "size")
    assert_same(decoded(picture), drawn(vae, codes))
    assert wherewhat.load(tmp_path / "vae").code_names == {"size": [0]}


def test_a_gif_moves_one_code_there_and_back(serve, connect):
    toy = bars()
    with serve(toy) as explorer, connect(explorer) as client:
        content = client.post("/api/animation", json={"codes": [1, 0, 0], "code": 1}).content
    gif = Image.open(io.BytesIO(content))
    for frame, value in [(0, -2), (24, 2), (36, 0)]:
        gif.seek(frame)
        assert_same(np.asarray(gif.convert("RGB"))[::16, ::16], drawn(toy, [1, value, 0]))


def test_an_unlike_picture_gets_a_warning(serve, connect):
    toy = bars()
    own, unlike = drawn(toy, [1, -1, 0]), tiny.pixels(1)[0]
    with serve(toy) as explorer, connect(explorer) as client:
        for path in ("/api/example", "/api/photograph"):
            assert client.post(path, content=png(own)).json()["warning"] is None
            assert "its fit is" in client.post(path, content=png(unlike)).json()["warning"]
        extreme = client.post("/api/example", content=png(drawn(toy, [5, 0, 0]))).json()
    assert "1 of its 3 codes" in extreme["warning"]


def test_only_the_last_photographs_are_held(serve, connect, monkeypatch):
    monkeypatch.setattr(photographs, "MOST_HELD", 2)
    toy = bars()
    with serve(toy) as explorer, connect(explorer) as client:
        files = [png(drawn(toy, [value, 0, 0])) for value in (-1, 0, 1)]
        keys = [client.post("/api/photograph", content=file).json()["key"] for file in files]
        assert [client.get(f"/api/photograph/{key}").status_code for key in keys] == [404, 200, 200]
        assert client.post("/api/photograph", content=files[0]).json()["key"] == keys[0]
        refused = client.post("/api/photograph?box=9,9,0,0", content=files[0])
    assert "LEFT,TOP,RIGHT,BOTTOM" in refused.json()["error"]


def test_a_small_subject_has_a_closeup(serve, connect):
    photograph = np.random.default_rng(0).integers(0, 256, (120, 200, 3))
    with serve(bars()) as explorer, connect(explorer) as client:
        about = client.post("/api/photograph?box=145,20,195,70", content=png(photograph)).json()
        path, asked = f"/api/photograph/{about['key']}", {"codes": about["codes"]}
        close = client.post(f"{path}/picture", json=asked | {"close": True})
        gif = client.post(f"{path}/animation", json=asked | {"code": 0})
    np.testing.assert_array_equal(decoded(close.content), photograph[5:85, 130:200])
    assert Image.open(io.BytesIO(gif.content)).size == (4 * 70, 4 * 80)


def test_a_brush_paints_and_erases():
    paint = Stroke(points=[(0.1, 0.5), (0.9, 0.5)], radius=0.05)
    erase = Stroke(points=[(0.5, 0.5)], radius=0.1, erases=True)
    places = ([128, 128, 20], [100, 256, 100])
    for strokes, expected in ([paint, erase], [255, 0, 0]), ([erase], [255, 0, 255]):
        assert np.asarray(Brushed(strokes=strokes).mask((200, 100)))[places].tolist() == expected

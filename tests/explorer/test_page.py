"""The page in headless Chromium, against the real server."""

import io
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import torch
from explorer.browsing import (
    click_at,
    downloaded,
    drop,
    pixels_of,
    shown,
    slider_values,
    strongest,
    visit,
)
from explorer.pictures import assert_same, decoded, drawn, png
from explorer.toys import untrained_photos
from PIL import Image
from playwright.sync_api import expect
from reporting.toys import bars

import wherewhat
from tests.chromium import settle


def test_the_picture_follows_a_drag_which_back_undoes(page, explorer, model):
    start = [0.0] * model.latent_dim
    visit(page, explorer.url, codes=start)
    assert_same(shown(page), drawn(model, start))
    [(row, code)] = strongest(page, 1)
    box = row.get_by_role("slider").bounding_box()
    requests, held = [], []
    page.on("request", lambda sent: "api/picture" in sent.url and requests.append(sent))
    page.route("**/api/picture", lambda route: route.continue_() if held else held.append(route))

    with page.expect_request("**/api/picture"):
        page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + box["height"] / 2)
        page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 20, box["y"] + box["height"] / 2, steps=12)
    page.mouse.up()
    expect(row.locator(".value")).to_have_text("+3.00")
    held[0].continue_()

    end = [3.0 * (index == code) for index in range(model.latent_dim)]
    assert np.abs(drawn(model, end) - drawn(model, start)).max() > 10
    assert_same(shown(page), drawn(model, end))
    assert len(requests) == 2
    page.reload()
    assert_same(shown(page), drawn(model, end))
    page.go_back()
    assert_same(shown(page), drawn(model, start))


def test_a_name_survives_a_reload_and_stays_text(page, explorer, model, run):
    name = "<i>größe</i> & 'co'"
    visit(page, explorer.url)
    [(row, code)] = strongest(page, 1)
    row.get_by_role("textbox").fill(name)
    page.keyboard.press("Enter")
    expect(row.get_by_role("slider")).to_have_attribute("aria-label", name)
    page.reload()
    page.get_by_label("Change", exact=True).check()
    expect(page.locator("#caption")).to_contain_text(name)
    expect(row.get_by_role("textbox")).to_have_value(name)

    row.get_by_role("textbox").fill("a=b")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot hold '='")
    expect(row.get_by_role("textbox")).to_have_value("a=b")
    assert wherewhat.load(run).code_names == {name: [code]}

    wherewhat.name(model, {"from another tab": code})
    row.get_by_role("textbox").fill("mine")
    page.keyboard.press("Enter")
    expect(row.get_by_role("textbox")).to_have_value("from another tab, mine")


def test_bad_uploads_get_a_message_and_a_good_one_is_projected(page, explorer, model):
    visit(page, explorer.url)
    screen, alert = page.locator(".screen"), page.get_by_role("alert")
    drop(screen, {"<b>notes.txt": b"not a picture"})
    expect(alert).to_contain_text("Cannot read <b>notes.txt")
    drop(screen, {"huge.png": b""}, padding=100 * 10**6 + 1)
    expect(alert).to_contain_text("huge.png is larger than the limit of 100 MB")

    target = drawn(model, np.linspace(-1.5, 1.5, model.latent_dim).tolist())
    before = np.mean((shown(page) - target) ** 2)
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Open a picture to start from").click()
    chooser.value.set_files({"name": "mine.png", "mimeType": "image/png", "buffer": png(target)})
    expect(page.locator("#base .about")).to_contain_text("· mine.png")
    expect(alert).to_be_hidden()
    assert_same(shown(page), target)
    page.get_by_label("Picture", exact=True).check()
    assert np.mean((shown(page) - target) ** 2) < before / 5


def test_codes_and_named_groups_are_taken_from_a_second_picture(page, explorer, model):
    wherewhat.name(model, {"pair": [0, 1]})
    own, other = [-1.0] * model.latent_dim, np.linspace(0.5, 2.5, model.latent_dim).round(2)
    visit(page, explorer.url, codes=own, second=other)
    [(row, code)] = strongest(page, 1)
    row.locator(".take").click()
    mixed = [other[index] if index == code else -1.0 for index in range(model.latent_dim)]
    assert_same(shown(page), drawn(model, mixed))
    page.go_back()
    assert_same(shown(page), drawn(model, own))
    row.get_by_role("slider").press("End")
    for _ in range(2):
        row.locator(".take").click()
    assert slider_values(page)[code] == 3
    page.get_by_role("button", name="Reset").click()
    page.get_by_role("button", name="Take pair (0, 1)").click()
    assert_same(shown(page), drawn(model, [*other[:2], *own[2:]]))

    drop(page.locator("#second"), {"other.png": png(drawn(model, own))})
    expect(page.locator("#second .about")).to_contain_text("· other.png")
    assert slider_values(page) == pytest.approx([*other[:2], *own[2:]])


def test_a_cell_of_the_grid_is_chosen_and_saved(page, explorer, model):
    visit(page, explorer.url, codes=[0] * model.latent_dim)
    (_, across), (row, down) = strongest(page, 2)
    page.get_by_label("Grid", exact=True).check()
    settle(page)
    click_at(page.locator("#grid"), 0.95, 0.05)
    page.get_by_label("Picture", exact=True).check()
    corner = [{across: 2.0, down: -2.0}.get(index, 0.0) for index in range(model.latent_dim)]
    _, saved = downloaded(page, page.get_by_role("button", name="Save PNG").click)
    assert_same(decoded(saved)[::16, ::16], drawn(model, corner))

    row.get_by_role("slider").press("Tab")
    name, saved = downloaded(page, lambda: page.keyboard.press("Enter"))
    assert name == f"tiny-code-{down}.gif" and Image.open(io.BytesIO(saved)).n_frames > 20


def test_a_wrapped_model_by_keyboard_on_a_phone_and_after_a_restart(page, serve):
    toy = bars(gains=(0.5, 0.0, 1.0), encoder=False)
    page.set_viewport_size({"width": 375, "height": 600})
    with serve(toy) as explorer:
        visit(page, explorer.url, codes=[0, 0])
        expect(page.get_by_role("alert")).to_contain_text("another model")
        expect(page.locator(".code:visible .number")).to_have_text(["2", "0"])
        expect(page.get_by_label("Mask", exact=True)).to_be_hidden()
        for part in (page.locator("#picture"), page.get_by_role("slider").first):
            expect(part).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

        start = slider_values(page)
        page.get_by_role("button", name="Teach…").press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("this model has none")
        for key in ("Escape", "Tab", "End", "ArrowLeft", "Shift+ArrowLeft"):
            page.keyboard.press(key)
        assert_same(shown(page), drawn(toy, [*start[:2], 2.89]))
        page.wait_for_url(lambda url: parse_qs(url)["codes"][0].endswith(",2.89"))
    page.keyboard.press("Home")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    with serve(toy, urlsplit(explorer.url).port):
        expect(page.get_by_role("alert")).to_be_hidden()
        assert_same(shown(page), drawn(toy, [*start[:2], -3]))


def test_a_new_sample_wins_over_a_slow_upload(page, explorer):
    visit(page, explorer.url)
    first, held = slider_values(page), []
    page.route("**/api/photograph?*", lambda route: held.append(route))
    with page.expect_request("**/api/photograph?*"):
        drop(page.locator(".screen"), {"slow.png": png(np.zeros((16, 16, 3)))})
    page.get_by_role("button", name="New sample").click()
    settle(page)
    sampled = slider_values(page)
    with page.expect_request_finished(lambda request: "api/photograph?" in request.url):
        held[0].continue_()
    settle(page)
    assert slider_values(page) == sampled != first
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#base .about")).to_have_text("Sample 0")
    assert slider_values(page) == first


def test_the_brush_limits_the_edit_on_the_page_and_in_the_download(page, serve):
    toy = bars(gains=(1.0, 0.8, 0.6))
    photograph = drawn(toy, [0, 0, 0]).repeat(10, 0).repeat(10, 1)
    with serve(toy) as explorer:
        visit(page, explorer.url)
        drop(page.locator(".screen"), {"mine.png": png(photograph)})
        page.get_by_role("button", name="Brush").click()
        page.locator("[data-code='0'] [type=range]").press("End")
        whole = shown(page)
        page.locator("#brush-size").press("End")
        page.get_by_role("button", name="Erase").click()
        click_at(page.locator("#paint"), 0.65, 0.2)
        limited = shown(page)
        content = downloaded(page, page.get_by_role("button", name="Download").click)[1]
        page.get_by_role("button", name="Clear").click()
        assert_same(shown(page), whole)
    assert_same(decoded(content), limited)
    assert whole[28:36, 100:108].mean() > 200 and limited[28:36, 100:108].max() <= 2


def test_a_photograph_is_boxed_edited_and_downloaded_at_its_own_size(page, serve):
    toy = bars(gains=(1.0, 0.8, 0.6))
    photograph = np.full((200, 200, 3), 90)
    photograph[:160, :160] = drawn(toy, [0, 0, 0]).repeat(10, 0).repeat(10, 1)
    with serve(toy) as explorer:
        visit(page, explorer.url)
        drop(page.locator(".screen"), {"<b>mine.png": png(photograph)})
        page.get_by_role("button", name="Adjust box").click()
        for key in "+" * 4:
            page.keyboard.press(key)
        frame = page.locator("#frame").bounding_box()
        page.locator("[data-corner='1 1']").hover()
        page.mouse.down()
        page.mouse.move(frame["x"] + 0.8 * frame["width"], frame["y"] + 0.8 * frame["height"])
        with page.expect_response("**/api/photograph?*") as answer:
            page.mouse.up()
        assert answer.value.json()["box"] == [0, 0, 160, 160]
        settle(page)
        page.keyboard.press("Enter")
        download = page.get_by_role("button", name="Download").click
        assert downloaded(page, download)[1] == png(photograph)

        click_at(page.locator("#frame"), 0.4, 0.1)
        expect(page.locator(".code:visible .number")).to_have_text(["0"])
        page.get_by_role("slider").press("End")
        page.get_by_label("Both").check()
        after = shown(page)
        assert_same(pixels_of(page.locator("#before")), photograph)
        name, content = downloaded(page, download)
    assert name.endswith("mine-edited.png")
    assert_same(decoded(content), after)
    # The top bar, which ended at column 80, now reaches 120. Nothing changes outside the box.
    assert after[20:40, 90:110].mean() > 200 and photograph[20:40, 90:110].max() == 0
    assert (after[160:] == 90).all() and (after[:, 160:] == 90).all()


def test_a_control_is_taught_by_dropping_examples(page, serve, tmp_path):
    model, file = untrained_photos(), tmp_path / "photos.safetensors"
    model.save(file)
    greys = {"#with": (230, 240, 250), "#without": (10, 20, 30)}
    with serve(file) as explorer:
        visit(page, explorer.url, codes=[0] * 8)
        page.get_by_role("button", name="Teach…").click()
        page.get_by_label("Its name").fill("<b>light")
        page.keyboard.press("Enter")
        expect(page.locator("#lesson-note")).to_contain_text("both sides")
        for side, levels in greys.items():
            files = {f"{level}.png": png(np.full((16, 16, 3), level)) for level in levels}
            drop(page.locator(side), files | {"notes.txt": b"no picture"})
            expect(page.locator(f"{side} img")).to_have_count(3)
        expect(page.locator("#lesson-note")).to_contain_text("notes.txt")
        page.keyboard.press("Enter")
        expect(page.get_by_role("slider", name="<b>light")).to_be_focused()
        page.keyboard.press("End")
        moved = shown(page)

        page.get_by_label("Name of a taught control").fill("renamed")
        page.keyboard.press("Enter")
        expect(page.get_by_role("slider", name="renamed")).to_have_value("2")
    [(name, control)] = wherewhat.load(file).controls.items()
    light, dark = (
        model.encode(torch.tensor(levels).view(3, 1, 1, 1).expand(3, 3, 16, 16) / 255).mean(0)
        for levels in greys.values()
    )
    unit = torch.where(torch.isin(torch.arange(8), torch.tensor(control.codes)), light - dark, 0)
    assert name == "renamed" and unit.abs().max() > 0.01
    assert_same(moved, drawn(model, (2 * unit).tolist()))

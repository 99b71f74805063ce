"""The page keeps what its user did: through renames, restarts, Undo, and under a finger."""

from urllib.parse import urlsplit

import numpy as np
import pytest
from explorer.browsing import click_at, drop, pixels_of, shown, slider_values, strongest, visit
from explorer.pictures import assert_same, drawn, png
from playwright.sync_api import expect
from reporting.toys import bars

import wherewhat
from tests.chromium import settle
from wherewhat.model.controls import Control


@pytest.fixture
def taught(model):
    """The served model, with a control that adds 0.5 a unit to every code."""
    count = model.latent_dim
    model.controls = {"all": Control(codes=range(count), groups=([0] * count, [0.5] * count))}
    model.save(model.path)
    return model


def test_by_touch_take_takes(browser, explorer, model):
    size, count = {"width": 375, "height": 667}, model.latent_dim
    with browser.new_page(viewport=size, has_touch=True, is_mobile=True) as page:
        visit(page, explorer.url, codes=[0] * count, second=[1] * count)
        [(row, code)] = strongest(page, 1)
        row.locator(".take").scroll_into_view_if_needed()
        box = row.locator(".take").bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(row.locator(".value")).to_have_text("+1.00")
        assert slider_values(page) == [float(index == code) for index in range(count)]
        assert row.locator(".take").bounding_box()["x"] == box["x"]


def test_a_taught_control_outlasts_its_name_and_shows_in_the_grid(page, explorer, taught):
    count = taught.latent_dim
    visit(page, explorer.url, codes=[0] * count)
    for key in ("End", "Home"):
        page.get_by_role("slider", name="all").press(key)
    address = page.url
    page.get_by_label("Name of a taught control").fill("renamed")
    page.keyboard.press("Enter")
    expect(page.locator("[data-taught=renamed] .name")).to_be_focused()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("slider", name="renamed")).to_have_value("2")
    assert_same(shown(page), drawn(taught, [1] * count))
    page.goto("about:blank")
    page.goto(address)
    assert_same(shown(page), drawn(taught, [-1] * count))

    (_, across), (_, down) = strongest(page, 2)
    page.get_by_label("Grid", exact=True).check()
    settle(page)
    corner = drawn(taught, [{across: 1, down: -3}.get(code, -1) for code in range(count)])
    assert_same(pixels_of(page.locator("#grid"))[2:66:4, -66:-2:4], corner)
    click_at(page.locator("#grid"), 0.95, 0.05)
    page.get_by_label("Picture", exact=True).check()
    assert_same(shown(page), corner)
    page.go_back()
    expect(page.locator("#grid")).to_be_visible()


def test_undo_takes_back_a_whole_double_click(page, explorer, model):
    visit(page, explorer.url, codes=[2] * model.latent_dim, base=[-1] * model.latent_dim)
    [(row, _)] = strongest(page, 1)
    row.get_by_role("slider").dblclick()
    expect(row.locator(".value")).to_have_text("−1.00")
    page.get_by_role("button", name="Undo").click()
    expect(row.locator(".value")).to_have_text("+2.00")


def test_no_preview_shows_an_earlier_picture(page, explorer, model):
    visit(page, explorer.url)
    [(row, code)], held = strongest(page, 1), []
    page.route("**/api/previews", lambda route: held.append(route))
    with page.expect_request("**/api/previews"):
        page.get_by_role("button", name="New sample").click()
        expect(page.locator("#base .about")).not_to_have_text("Sample 0")
        settle(page)
    expect(page.locator(".end img[src]")).to_have_count(0)
    page.unroute("**/api/previews")
    expect(row.locator(".low img")).to_be_visible()
    low = [-2 if index == code else value for index, value in enumerate(slider_values(page))]
    assert_same(pixels_of(row.locator(".low img")), drawn(model, low))


def test_every_bad_example_is_named(page, explorer):
    visit(page, explorer.url)
    page.get_by_role("button", name="Teach…").click()
    drop(page.locator("#with"), {"a.txt": b"no", "b.png": b""})
    drop(page.locator("#without"), {"c.jpg": b"no"})
    for name in ("c.jpg", "b.png", "a.txt"):
        expect(page.locator("#lesson-note")).to_contain_text(name)


def test_a_name_typed_during_an_outage_is_stored_afterwards(page, serve, run, model):
    with serve(run) as explorer:
        visit(page, explorer.url)
    [(row, code)] = strongest(page, 1)
    row.get_by_role("textbox").fill("late")
    page.keyboard.press("Enter")
    expect(row.get_by_role("textbox")).to_have_attribute("aria-invalid", "true")
    with serve(run, urlsplit(explorer.url).port):
        expect(row.get_by_role("slider")).to_have_attribute("aria-label", "late")
    assert wherewhat.load(run).code_names == {"late": [code]}


def test_a_photograph_opened_again_after_a_restart_keeps_its_box_and_edit(page, serve):
    toy = bars(gains=(1.0, 0.8, 0.6))
    files = {"mine.png": png(drawn(toy, [0, 0, 0]).repeat(4, 0).repeat(4, 1))}
    with serve(toy) as explorer:
        visit(page, explorer.url)
        drop(page.locator(".screen"), files)
        page.get_by_role("button", name="Adjust box").click()
        page.keyboard.press("-")
        with page.expect_response("**/api/photograph?*"):
            page.keyboard.press("Enter")
        unedited = shown(page)
        page.get_by_role("slider").first.press("End")
        edited = shown(page)
    # Until it is reloaded the page has the file, and a late preview would have it sent again.
    page.route("**/api/photograph?*", lambda route: route.abort())
    with serve(toy, urlsplit(explorer.url).port):
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("Open it again")
        page.unroute("**/api/photograph?*")
        drop(page.locator(".screen"), files)
        expect(page.locator("#base .about")).to_contain_text("mine.png")
        assert_same(shown(page), edited)
    assert np.abs(edited - unedited).max() > 100

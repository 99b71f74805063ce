"""The report and the page of `browse` in Chromium: wide and narrow, by mouse and by keyboard."""

import numpy as np
import pytest
from PIL import Image

import wherewhat
from benchmarks.explorer_browser import NOT_FOUND, chromium, find_chromium
from tests.reporting import toys
from tests.reporting.test_browse import GAINS, bars
from tests.reporting.test_many_codes import columns

MARKUP = "</script><img src=x onerror=alert(1)>"
FILE = "<img src=x onerror=alert(1)> 笑顔.png"
LONG = "a rather long name for a code, " * 3


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        pytest.skip(NOT_FOUND)
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

        def opened(path, width):
            page.set_viewport_size({"width": width, "height": 667})
            page.goto(path.as_uri())
            return page

        yield opened
    assert faults == []


def cut_off(page):
    """The page itself if it is too wide, and every caption with more text than room."""
    return page.evaluate("""[...document.querySelectorAll("html, figcaption, small, h3, pre, th")]
        .filter((e) => e.clientWidth && e.scrollWidth > e.clientWidth + 1)
        .map((e) => e.textContent.slice(0, 40))""")


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browse")
    codes, pixels = bars(60)
    for number, (picture, row) in enumerate(zip(pixels, codes, strict=True)):
        kind = folder / "bars" / ("long" if row[2] > 0 else "<i>short")
        kind.mkdir(parents=True, exist_ok=True)
        name = FILE if number == codes[:, 0].argmin() else f"{number}.png"
        Image.fromarray(picture).save(kind / name)
    model = toys.bars(gains=GAINS)
    model.code_names = {MARKUP: [0], LONG: [1]}
    labels = {"labels_from_path": "{kind}/{id}.png", "factors": "kind"}
    return wherewhat.browse(model, folder / "bars", out=folder / "b.html", **labels)


def test_the_keyboard_walks_along_a_code_and_through_the_scatter(visit, collection):
    page = visit(collection.path, 1280)
    page.fill("#search", "ONERROR")
    assert page.locator("#strips h3").all_inner_texts() == [f"Code 0 {MARKUP}"]
    names = [entry["name"] for entry in collection.along_codes[0]["pictures"]]
    for key in ("Tab", "Tab"):
        page.keyboard.press(key)
    assert page.inner_text("#detail b") == names[0] and names[0].endswith(FILE)
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#detail b") == names[1]
    page.keyboard.press("Escape")
    assert page.is_hidden("#detail")

    page.press("#best", "Enter")
    assert page.input_value("#across") == "Code 2"
    assert page.locator("#legend li").all_inner_texts() == ["<i>short", "long"]
    page.evaluate("new Promise(requestAnimationFrame)")
    across = []
    for _ in range(3):
        page.press("#plot", "ArrowRight")
        across.append(
            collection.codes[collection.pictures.names.index(page.inner_text("#detail b"))]
        )
    assert (np.diff(across, axis=0)[:, 2] > 0).all()


def test_a_phone_shows_every_picture_of_a_code_in_order(visit, collection):
    page = visit(collection.path, 375)
    row = page.locator("#strips article", has_text="Code 2")
    row.get_by_role("button").click()
    shown = row.locator("figure img").evaluate_all("(all) => all.map((image) => image.alt)")
    assert shown == [
        collection.pictures.names[i] for i in collection.codes[:, 2].argsort(kind="stable")
    ]
    page.check("#as-pictures")
    page.click("#more-fits")
    assert page.locator("#fits figure").count() == 60 and cut_off(page) == []


def test_a_report_opens_with_its_verdict_and_cuts_nothing_off(visit, tmp_path):
    model = columns()
    model.code_names = {MARKUP: [0], LONG: [1, 3]}
    model.run_folder = tmp_path
    report = wherewhat.report(model, distance="pixel")
    for width in (1280, 375):
        page = visit(report, width)
        command = page.locator("#next-step").bounding_box()
        assert command["y"] + command["height"] < 667 and page.is_hidden("#code-3")
        page.press("summary >> nth=1", "Enter")
        assert f"{LONG.strip()} 2/2" in page.inner_text("#code-3") and cut_off(page) == []
        assert MARKUP in page.inner_text("#code-0 h3")

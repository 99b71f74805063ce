"""The report and the page of `browse` in Chromium: wide and narrow, by mouse and by keyboard."""

from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import wherewhat
from tests.chromium import NOT_FOUND, chromium, find_chromium
from tests.reporting import toys
from tests.reporting.test_browse import GAINS, bars
from tests.reporting.test_controls import data, described  # noqa: F401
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
    with browser.new_context(has_touch=True) as context:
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
    assert page.locator("#strips h3").all_inner_texts() == [f"Control 0 {MARKUP}"]
    names = [entry["name"] for entry in collection.along_codes[0]["pictures"]]
    for key in ("Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    assert page.inner_text("#detail b") == names[0] and names[0].endswith(FILE)
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#detail b") == names[1]
    page.keyboard.press("Escape")
    assert page.is_hidden("#detail")

    page.press("#best", "Enter")
    assert page.input_value("#across") == "Control 2"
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
    row = page.locator("#strips article", has_text="Control 2")
    row.get_by_role("button", name="All in order").click()
    shown = row.locator("figure img").evaluate_all("(all) => all.map((image) => image.alt)")
    assert shown == [
        collection.pictures.names[i] for i in collection.codes[:, 2].argsort(kind="stable")
    ]
    page.check("#as-pictures")
    page.click("#more-fits")
    assert page.locator("#fits figure").count() == 60 and cut_off(page) == []


def test_marks_are_made_by_touch_and_keyboard_kept_and_taken_out(visit, collection):
    page = visit(collection.path, 375)
    names = [entry["name"] for entry in collection.along_codes[2]["pictures"]]
    tiles = page.locator("#strips article", has_text="Control 2").locator("figure")
    tiles.nth(0).tap()
    tiles.nth(3).hover()  # on the way to the panel
    page.tap("#detail-mark")
    tiles.nth(1).press("Space")
    page.reload()
    expected = f"{names[0]}\n{names[1]}\n"
    assert (
        page.input_value("#marked-names") == expected and tiles.nth(0).locator("input").is_checked()
    )
    page.tap("#clear")
    assert page.inner_text("#mark-count") == "0"
    page.tap("text=Undo")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.tap("#copy")
    page.wait_for_selector("text=Copied.")
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == names[:2]
    assert saved(page, "#save").read_text("utf-8") == expected


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def test_a_click_finds_similar_pictures_and_choices_survive_a_reload(visit, collection):
    page = visit(collection.path, 1280)
    row = collection.along_codes[2]["pictures"][5]["index"]
    page.locator("#strips article", has_text="Control 2").locator("figure").nth(5).click()
    page.click("#more-like")
    page.select_option("#up", "Control 2")
    page.select_option("#value", "<i>short")
    page.click("#add-value")
    page.reload()
    nearest = np.linalg.norm(collection.codes - collection.codes[row], axis=1).argsort()[1:6]
    shown = page.locator("#similar-pictures img").evaluate_all("(all) => all.map((i) => i.alt)")
    assert shown[:5] == [collection.pictures.names[at] for at in nearest]
    assert page.input_value("#up") == "Control 2"
    assert page.locator("#legend li").all_inner_texts() == ["<i>short", "other"]

    figure = ElementTree.parse(saved(page, "#scatter-svg"))
    assert {"<i>short", "Control 2"} <= {text.text for text in figure.iterfind("{*}text")}
    strong = [dot for dot in figure.iterfind("{*}circle") if dot.get("opacity") == "0.9"]
    assert len(strong) == (collection.pictures.label("kind") == "<i>short").sum()
    with Image.open(saved(page, "#scatter-png")) as image:
        assert image.width == 2160 and image.getpixel((0, 0)) == (255, 255, 255, 255)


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


def test_a_report_of_controls_fits_and_folds_its_detail_codes(visit, data, tmp_path):  # noqa: F811
    model = described()
    model.code_names = {LONG: [0]}
    report = wherewhat.report(model, data, out=tmp_path / "r.html", names=False)
    for width in (1280, 375):
        page = visit(report, width)
        page.tap(".overview a >> nth=1")
        assert page.url.endswith("#code-1") and page.is_hidden("#detail-codes img >> nth=0")
        page.press("#detail-codes summary", "Enter")
        assert page.is_visible("#detail-codes img >> nth=0") and cut_off(page) == []

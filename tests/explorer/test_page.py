"""The page in headless Chromium, against the real server."""

import io
from urllib.parse import parse_qs

import numpy as np
import pytest
from explorer.pictures import assert_same, decoded, drawn, png
from PIL import Image
from playwright.sync_api import expect
from reporting.toys import bars

import wherewhat
from benchmarks.explorer_browser import NOT_FOUND, chromium, find_chromium, settle

PATIENCE_MILLISECONDS = 90_000

PIXELS = """(image) => {
  const { naturalWidth: width, naturalHeight: height } = image;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(image, 0, 0);
  return [...context.getImageData(0, 0, width, height).data];
}"""
DROP = """(target, [name, bytes, padding]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes), new Uint8Array(padding)], name));
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        pytest.skip(NOT_FOUND)
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A page on which any script error, or breach of the security policy, fails the test."""
    problems = []
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems


def visit(page, explorer, **vectors):
    fields = "&".join(f"{key}={','.join(map(str, codes))}" for key, codes in vectors.items())
    page.goto(f"{explorer.url}#{fields}")
    settle(page)


def shown(page):
    settle(page)
    pixels = np.array(page.locator("#picture").evaluate(PIXELS))
    return pixels.reshape(16, 16, 4)[..., :3]


def slider_values(page):
    pairs = page.locator(".code").evaluate_all(
        "rows => rows.map(r => [+r.dataset.code, +r.querySelector('[type=range]').value])"
    )
    return [value for _, value in sorted(pairs)]


def strongest(page, count):
    rows = page.locator("#active .code")
    return [(rows.nth(i), int(rows.nth(i).get_attribute("data-code"))) for i in range(count)]


def test_the_picture_follows_a_drag_and_skips_what_is_overtaken(page, explorer, model):
    start = [0.0] * model.latent_dim
    visit(page, explorer, codes=start)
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


def test_a_name_survives_a_reload_and_stays_text(page, explorer, model, run):
    name = "<i>größe</i> & 'co'"
    visit(page, explorer)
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
    expect(row.get_by_role("textbox")).to_have_value(name)
    assert wherewhat.load(run).code_names == {name: [code]}


def test_bad_uploads_get_a_message_and_a_good_one_is_projected(page, explorer, model):
    visit(page, explorer)
    screen, alert = page.locator(".screen"), page.get_by_role("alert")
    screen.evaluate(DROP, ["<b>notes.txt", list(b"not a picture"), 0])
    expect(alert).to_contain_text("Cannot read <b>notes.txt")
    screen.evaluate(DROP, ["huge.png", [], 100 * 10**6 + 1])
    expect(alert).to_contain_text("huge.png is larger than the limit of 100 MB")

    target = drawn(model, np.linspace(-1.5, 1.5, model.latent_dim).tolist())
    before = np.mean((shown(page) - target) ** 2)
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Open a picture to start from").click()
    chooser.value.set_files({"name": "mine.png", "mimeType": "image/png", "buffer": png(target)})
    expect(page.locator("#base .about")).to_contain_text("Fit error")
    expect(alert).to_be_hidden()
    assert np.mean((shown(page) - target) ** 2) < before / 5


def test_codes_and_named_groups_are_taken_from_a_second_picture(page, explorer, model):
    wherewhat.name(model, {"pair": [0, 1]})
    own, other = [-1.0] * model.latent_dim, np.linspace(0.5, 2.5, model.latent_dim).round(2)
    visit(page, explorer, codes=own, second=other)
    [(row, code)] = strongest(page, 1)
    row.locator(".take").click()
    mixed = [other[index] if index == code else -1.0 for index in range(model.latent_dim)]
    assert_same(shown(page), drawn(model, mixed))
    page.go_back()
    assert_same(shown(page), drawn(model, own))
    page.get_by_role("button", name="Take pair (0, 1)").click()
    assert_same(shown(page), drawn(model, [*other[:2], *own[2:]]))

    page.locator("#second").evaluate(DROP, ["other.png", list(png(drawn(model, own))), 0])
    expect(page.locator("#second .about")).to_contain_text("other.png")
    assert slider_values(page) == pytest.approx([*other[:2], *own[2:]])


def test_a_cell_of_the_grid_is_chosen_and_saved(page, explorer, model):
    visit(page, explorer, codes=[0] * model.latent_dim)
    (_, across), (_, down) = strongest(page, 2)
    page.get_by_label("Grid", exact=True).check()
    settle(page)
    side = page.locator("#grid").bounding_box()["width"]
    page.locator("#grid").click(position={"x": side * 0.95, "y": side * 0.05})
    page.get_by_label("Picture", exact=True).check()
    corner = [{across: 2.0, down: -2.0}.get(index, 0.0) for index in range(model.latent_dim)]
    saved = {}
    for kind in ("PNG", "GIF"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Save {kind}").click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    assert_same(decoded(saved["tiny.png"])[::16, ::16], drawn(model, corner))
    assert Image.open(io.BytesIO(saved[f"tiny-code-{across}.gif"])).n_frames > 20


def test_a_wrapped_model_by_keyboard_in_a_narrow_window(page, serve):
    toy = bars(gains=(0.5, 0.0, 1.0), encoder=False)
    page.set_viewport_size({"width": 360, "height": 640})
    with serve(toy) as explorer:
        visit(page, explorer, codes=[0, 0])
        expect(page.get_by_role("alert")).to_contain_text("another model")
        expect(page.locator(".code:visible .number")).to_have_text(["2", "0"])
        expect(page.locator("summary")).to_contain_text("1 dead code,")
        expect(page.get_by_label("Mask", exact=True)).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        start = slider_values(page)
        page.get_by_role("button", name="Reset").focus()
        for key in ("Tab", "x"):
            page.keyboard.press(key)
        expect(page.get_by_role("alert")).to_contain_text("this model has none")
        for key in ("Escape", "Tab", "End", "ArrowLeft", "Shift+ArrowLeft"):
            page.keyboard.press(key)
        assert_same(shown(page), drawn(toy, [*start[:2], 2.89]))
        expect(page.locator("#picture")).to_be_in_viewport(ratio=1)
        page.wait_for_url(lambda url: parse_qs(url)["codes"][0].endswith(",2.89"))
    page.keyboard.press("Home")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")

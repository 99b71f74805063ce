"""Reading and working the page in Chromium."""

import base64

from explorer.pictures import decoded

from tests.chromium import settle

DROP = """(target, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, text, padding] of files) {
    const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt());
    dataTransfer.items.add(new File([bytes, new Uint8Array(padding)], name));
  }
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def visit(page, url, **vectors):
    fields = "&".join(f"{key}={','.join(map(str, codes))}" for key, codes in vectors.items())
    page.goto(f"{url}#{fields}")
    settle(page)


def pixels_of(image):
    return decoded(base64.b64decode(image.get_attribute("src").partition(",")[2]))


def shown(page):
    settle(page)
    return pixels_of(page.locator("#picture"))


def drop(target, files, padding=0):
    """`files` maps names to contents."""
    listed = [[name, base64.b64encode(data).decode(), padding] for name, data in files.items()]
    target.evaluate(DROP, listed)


def downloaded(page, action):
    """The file's name and content."""
    with page.expect_download() as download:
        action()
    return download.value.suggested_filename, download.value.path().read_bytes()


def click_at(element, x, y):
    """At shares of its width and height."""
    box = element.bounding_box()
    element.click(position={"x": x * box["width"], "y": y * box["height"]})


def slider_values(page):
    pairs = page.locator("[data-code]").evaluate_all(
        "rows => rows.map(r => [+r.dataset.code, +r.querySelector('[type=range]').value])"
    )
    return [value for _, value in sorted(pairs)]


def strongest(page, count):
    rows = page.locator("#active [data-code]")
    codes = [int(rows.nth(place).get_attribute("data-code")) for place in range(count)]
    return [(page.locator(f"[data-code='{code}']"), code) for code in codes]

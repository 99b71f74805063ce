"""The explorer's picture for the README: a sample that has taken a code from a second one.

python benchmarks/explorer_screenshot.py MODEL docs/images/explorer.png
"""

import argparse

from explorer_browser import chromium, settle

import wherewhat
from wherewhat.explorer.survey import sample_codes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("out")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 1], help="of the two samples")
    parser.add_argument("--row", type=int, default=0, help="of the code that is taken")
    parser.add_argument("--overlay", choices=["off", "mask", "change"], default="change")
    arguments = parser.parse_args()
    model = wherewhat.load(arguments.model)
    codes, second = (",".join(map(str, sample_codes(model, seed))) for seed in arguments.seeds)
    state = f"codes={codes}&second={second}&seed={arguments.seeds[0]}&overlay={arguments.overlay}"
    with (
        wherewhat.explore(model, port=0, browser=False, wait=False) as explorer,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 700}, device_scale_factor=1.5)
        page.goto(f"{explorer.url}#{state}")
        page.locator(".code .take").nth(arguments.row).click()
        page.mouse.move(0, 0)
        settle(page)
        page.screenshot(path=arguments.out)


if __name__ == "__main__":
    main()

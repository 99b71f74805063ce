"""`explore`: start the server for a model, and open the page."""

import os
import sys
import threading
import webbrowser
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from wherewhat.errors import import_extra
from wherewhat.features import preferred_distance
from wherewhat.files import PathLike, cache_dir, write_atomic
from wherewhat.model.loading import as_generator
from wherewhat.protocols import CodeModel

if TYPE_CHECKING:
    from wherewhat.explorer.server import Explorer


def explore(
    model: CodeModel | PathLike,
    *,
    port: int | None = None,
    browser: bool = True,
    distance: str | None = None,
    device: str = "auto",
    wait: bool = True,
) -> "Explorer":
    """Serve a page with a slider for each code at 127.0.0.1, until Ctrl-C.

    model: a model, or the path of a run or a model file.
    browser: open the page in the default browser.
    port: by default 8642 or the next free one; 0 takes any free one.
    distance: orders the codes and guides projection; resnet18, or pixel without its weights.
    wait: with False, return at once, as a notebook needs.

    Returns the server, with `.url` and `.stop()`. It is also a context manager.

    >>> explorer = wherewhat.explore("runs/demo", wait=False)
    """
    for module in ("fastapi", "uvicorn"):
        import_extra(module, "explorer", "The explorer")
    from wherewhat.explorer.app import build_app
    from wherewhat.explorer.server import Explorer, listen

    model = as_generator(model, device)
    listener = listen(port)  # before measuring, so that a busy port costs no time
    try:
        explorer = Explorer(build_app(model, preferred_distance(distance, model.device)), listener)
    except BaseException:
        listener.close()
        raise
    if browser and _has_screen():
        # Some browsers' commands return only once the browser is closed.
        threading.Thread(target=_open_browser, args=[explorer.url], daemon=True).start()
    if wait:
        print(f"Exploring at {explorer.url} (Ctrl-C stops)", flush=True)
        explorer.wait()
    return explorer


def _open_browser(url: str) -> None:
    """By way of a private file, since every user can read a browser's command line."""
    file = cache_dir().absolute() / f"explorer-{urlsplit(url).port}.html"
    page = f'<meta http-equiv="refresh" content="0; url={url}"><a href="{url}">The explorer</a>'
    write_atomic(file, page, mode=0o600)
    webbrowser.open(file.as_uri())


def _has_screen() -> bool:
    """Without one, as over SSH, `webbrowser` would fill the terminal with a text browser."""
    return sys.platform != "linux" or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )

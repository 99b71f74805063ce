"""The page's markup: as the explorer serves it, or as one file that holds the generator too."""

import json
import logging
from importlib import resources
from typing import Any

import torch

from wherewhat.data.limits import format_bytes
from wherewhat.features import Distance
from wherewhat.protocols import CodeModel
from wherewhat.sliders.recording import record, unrecordable
from wherewhat.sliders.survey import LARGEST_PREVIEW, current_names, describe, slider_limit
from wherewhat.visualization import inline, tiles
from wherewhat.visualization.templating import load_template

logger = logging.getLogger(__name__)

STATIC = resources.files("wherewhat.sliders") / "static"
MAILABLE_BYTES = 15 * 10**6
# Above this, a browser takes seconds for a picture, and gigabytes to hold the weights.
LARGEST_BYTES = 100 * 10**6

_STYLES = ("theme.css", "widgets.css", "layout.css")
_LEVELS_UNNOTICED = 2
_SAMPLES = 32


def served_page() -> str:
    """The explorer's page, which gets its scripts and pictures from the server."""
    return load_template(__package__, "sliders.html").render(served=True, styles=_STYLES)


def standalone_page(model: CodeModel, distance: Distance) -> bytes:
    """Weights take 16 bits each, or 8 where the page would otherwise be too large to mail."""
    program, levels = _checked_program(model, bits=16)
    samples = _typical_samples(model)
    description = describe(model, distance, samples[0]) | current_names(model)
    description["typical_samples"] = samples
    page = _filled(description, program)
    if len(page) >= MAILABLE_BYTES:
        program, levels = _checked_program(model, bits=8)
        page = _filled(description, program)
    if len(page) >= MAILABLE_BYTES:
        logger.warning("The page takes %s, and may be too large to mail.", format_bytes(len(page)))
    if levels > _LEVELS_UNNOTICED:
        logger.warning(
            "The page's weights are rounded to save space. "
            "Its pixels differ from the model's by up to %.0f of 255 levels.",
            levels,
        )
    return page


def _typical_samples(model: CodeModel) -> list[list[float]]:
    """Their codes, beginning with the picture that is nearest to the mean of them all."""
    codes = tiles.typical_codes(model, _SAMPLES, seed=0)
    pictures = tiles.generate_tiles(model, codes, LARGEST_PREVIEW).astype(float)
    distances = ((pictures - pictures.mean(0)) ** 2).mean((1, 2, 3))
    return codes[distances.argsort()].double().round(decimals=3).tolist()


@torch.no_grad()
def _checked_program(model: CodeModel, bits: int) -> tuple[dict[str, Any], float]:
    """The program, and by how many levels it misses the model's pictures of some trial codes."""
    codes = tiles.random_codes(model, 2, seed=0)
    ends = torch.full_like(codes[:1], slider_limit(model))
    trials = torch.cat([codes, -codes, ends, -ends])
    expected = model.generate(trials)
    program, picture = record(model, trials[0], bits)
    weights = sum(len(store.get("values", "")) for store in program["stores"])
    if (size := weights * 8 // bits) > LARGEST_BYTES:
        raise unrecordable(
            f"its weights take {format_bytes(size)}, and the limit is {format_bytes(LARGEST_BYTES)}"
        )
    pictures = [picture]
    for trial in trials[1:]:
        other, picture = record(model, trial, bits)
        if other != program:
            raise unrecordable(
                "it computes each picture in another way, as a fresh noise, a branch on a code's "
                "value or a step outside torch would make it"
            )
        pictures.append(picture)
    return program, 255 * float((torch.stack(pictures) - expected).abs().max())


def _filled(description: dict[str, Any], program: dict[str, Any]) -> bytes:
    texts = {file.name: file.read_text("utf-8") for file in STATIC.iterdir() if file.is_file()}
    # A module in a data URL has no folder for "./" to mean, so they find each other by name.
    modules = {
        name: _data_url("text/javascript", text.replace('from "./', 'from "'))
        for name, text in sorted(texts.items())
        if name.endswith(".js")
    }
    page = load_template(__package__, "sliders.html").render(
        served=False,
        title=description["title"],
        icon=_data_url("image/svg+xml", texts["icon.svg"]),
        style="\n".join(texts[name] for name in _STYLES),
        modules=modules,
        description=description,
        program=json.dumps(program, separators=(",", ":")),
    )
    return page.encode()


def _data_url(media_type: str, text: str) -> str:
    return inline.data_uri(f"{media_type};charset=utf-8", text.encode())

"""A model as a notebook shows it: some samples, and its names."""

from collections.abc import Mapping, Sequence

import torch

from wherewhat import display
from wherewhat.model.controls import Control
from wherewhat.protocols import CodeModel

_SAMPLES = 6
_LARGEST_SAMPLE = 96
_LISTED_VALUES = 8


def model_view(model: CodeModel) -> str:
    samples = []
    if model.can_generate:
        with torch.no_grad():
            images = model.generate(model.prior_codes(_SAMPLES, seed=0))
        samples = [display.picture(image, largest=_LARGEST_SAMPLE) for image in images]
    rows = name_rows(model.code_names, model.code_ends, model.controls)
    return display.block(
        display.heading(repr(model).strip("<>")),
        display.row(samples),
        display.table(("name", "codes", ""), rows) if rows else None,
    )


def name_rows(
    names: Mapping[str, Sequence[int]],
    ends: Mapping[str, tuple[str, str]],
    controls: Mapping[str, Control],
) -> list[tuple[str, str, str]]:
    """Each name, its codes, and where it came from."""
    named = [(name, codes, ends_text(ends.get(name))) for name, codes in names.items()]
    named += [(name, control.codes, _control_text(control)) for name, control in controls.items()]
    return [(name, ",".join(map(str, codes)), note) for name, codes, note in named]


def ends_text(ends: tuple[str, str] | None) -> str:
    return f"model-labelled; low: {ends[0]}; high: {ends[1]}" if ends else ""


def _control_text(control: Control) -> str:
    if control.model_labelled:
        return f"taught, {ends_text(control.ends)}"
    values = list(control.values)
    shown = values[:_LISTED_VALUES] + ["…"] * (len(values) > _LISTED_VALUES)
    return f"taught; values: {', '.join(shown)}" if values else "taught"

"""What an edit asks for: take codes from other pictures, then set codes, then shift codes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wherewhat.editing.frames import WHOLE, parse_box
from wherewhat.editing.inputs import InputImage, listed, read_inputs
from wherewhat.editing.masks import read_mask
from wherewhat.editing.transfer import (
    Values,
    listed_values,
    set_codes,
    shift_codes,
    take_codes,
    value_text,
)
from wherewhat.errors import SettingsError
from wherewhat.model.names import Selection, entries, resolve_codes
from wherewhat.protocols import CodeModel

MOST_VARIANTS = 256


@dataclass(frozen=True)
class Variant:
    title: str
    """Such as "smile=2": the values that tell it from the others. Empty if it is the only one."""
    set: Values
    shift: Values

    def applied(self, model: CodeModel, codes: Tensor) -> Tensor:
        return shift_codes(model, set_codes(model, codes, self.set), self.shift)


class EditPlan:
    """Lists the pictures and checks the request, so that a mistake shows before the slow part."""

    def __init__(
        self,
        model: CodeModel,
        images: Any,
        set: Values | None,
        shift: Values | None,
        from_: Any,
        take: Selection,
        *,
        grid: bool,
        keep_detail: bool,
        box: str | Sequence[float] | None,
        mask: Any,
        out: Path | None,
    ) -> None:
        if not isinstance(set, Mapping | None) or not isinstance(shift, Mapping | None):
            raise SettingsError("set and shift must be mappings, such as {'smile': 1.5}.")
        self._model, self.grid = model, grid
        self.variants = _variants(model, set or {}, shift or {})
        self.targets = read_inputs(model, images, out)
        self.sources, self._takes = _paired(read_inputs(model, from_, out), listed(take))
        if not self.targets:
            raise SettingsError("No picture was given. Give a file, or a seed such as seed:7.")
        if not (self.sources or set or shift):
            raise SettingsError(
                "There is nothing to change. Give --set, --shift, or --from and --take."
            )
        where = parse_box(box)
        if isinstance(where, tuple) and not all(target.is_file for target in self.targets):
            raise SettingsError(
                "A box goes with picture files and Pillow images. Leave it out here."
            )
        self._check_takes()
        self.keep_detail = keep_detail or model.photographic or mask is not None
        # A decoded picture does not show which part of the photograph it is, so none is looked for.
        self.box = where or (None if self.keep_detail else WHOLE)
        self.mask = None if mask is None else read_mask(model, mask)

    @property
    def titles(self) -> list[str]:
        """Of the results for one target: each variant, and in a grid, of each source."""
        taken = [", ".join(entries(take)) for take in self._takes if self.grid] or [""]
        return [f"{take} {each.title}".strip() for take in taken for each in self.variants]

    def results(self, codes: Tensor, given: Sequence[Tensor]) -> Tensor:
        """len(titles)×d, from a target's codes and the sources'."""
        model, columns, combined = self._model, [], codes
        for source, take in zip(given, self._takes, strict=True):
            columns.append(take_codes(model, codes, source, take))
            combined = take_codes(model, combined, source, take)
        starts = columns if self.grid and columns else [combined]
        return torch.stack([v.applied(model, start) for start in starts for v in self.variants])

    def _check_takes(self) -> None:
        giver: dict[int, InputImage] = {}
        for source, selection in zip(self.sources, self._takes, strict=True):
            for code in resolve_codes(self._model, selection):
                if giver.setdefault(code, source) is not source and not self.grid:
                    raise SettingsError(
                        f"Code {code} cannot come from both {giver[code].label} and "
                        f"{source.label}. Add --grid to see each, or give each its own --take."
                    )


def _variants(model: CodeModel, set: Values, shift: Values) -> list[Variant]:
    """One for each combination of the values."""
    keys = [*set, *shift]
    choices = [listed_values(model, *asked) for asked in (*set.items(), *shift.items())]
    if (count := math.prod(map(len, choices))) > MOST_VARIANTS:
        raise SettingsError(
            f"These values give {count:,} variants of each picture, past the limit of "
            f"{MOST_VARIANTS}. Give fewer at a time."
        )
    variants: dict[str, Variant] = {}
    for values in itertools.product(*choices):
        pairs = list(zip(keys, values, strict=True))
        title = " ".join(
            f"{','.join(entries(key))}={value_text(model, key, value)}"
            for (key, value), choice in zip(pairs, choices, strict=True)
            if len(choice) > 1
        )
        variant = Variant(title, dict(pairs[: len(set)]), dict(pairs[len(set) :]))
        variant.applied(model, torch.zeros(model.latent_dim))
        if variants.setdefault(title, variant) is not variant:
            raise SettingsError(f"The variant {title} is asked for twice. Give each value once.")
    return list(variants.values())


def _paired(
    sources: list[InputImage], takes: list[Any]
) -> tuple[list[InputImage], list[Selection]]:
    """As many of each: a single source or a single selection serves all of the other."""
    if bool(sources) != bool(takes):
        raise SettingsError("--from and --take go together: a picture, and what to take from it.")
    if len(sources) == 1:
        return sources * len(takes), takes
    if len(takes) not in (1, len(sources)):
        raise SettingsError(
            f"There are {len(sources)} pictures to take from, and {len(takes)} --take. "
            "Give one --take for them all, or one for each."
        )
    return sources, takes * len(sources) if len(takes) == 1 else takes

"""Saying how a model's pictures were cropped and fitted, and whether their pose was taken out."""

from wherewhat.data.cropping import AROUND_SUBJECT, UNCROPPED, is_in_pixels
from wherewhat.protocols import CodeModel
from wherewhat.sizes import size_text

_FITS = {
    "crop": "cutting the sides off any of another shape",
    "pad": "padding any of another shape with {background}",
    "stretch": "stretching any of another shape",
}
_COLOURS = {"#000000": "black", "#ffffff": "white"}
_POSES = {
    "fixed": "The subject is taken to be upright, and in about the same place in each picture.",
    "moving": "The subject is upright but lies anywhere on a plain backdrop. Its position and size "
    "are controls of their own, and are taken out before the others are read.",
    "turning": "The subject has no upright, and lies on a plain backdrop. Its position, size and "
    "angle are controls of their own, and are taken out before the others are read.",
}


def framing_of(model: CodeModel) -> str:
    """A few sentences, or "" for a model that was not trained here."""
    if (prepared := model.preprocessing) is None:
        return ""
    recipe = f", after the recipe {prepared.recipe}" if prepared.recipe != "none" else ""
    background = _COLOURS.get(prepared.background, prepared.background)
    sentences = (
        f"The model sees {_crop(prepared.crop)}{recipe}. It scales that to "
        f"{size_text(prepared.resolution)}, {_FITS[prepared.fit].format(background=background)}."
    )
    if model.descriptions and (pose := model.provenance.config.get("photos", {}).get("pose")):
        sentences += f" {_POSES.get(pose, '')}"
    return sentences.strip()


def _crop(crop: str) -> str:
    if crop == UNCROPPED:
        return "the whole of each picture"
    numbers = [float(number) for number in crop.removeprefix(AROUND_SUBJECT).split(",")]
    if crop.startswith(AROUND_SUBJECT):
        part = f"a square around each picture's subject, {numbers[0]:.0%} of the shorter side"
    elif len(numbers) == 1:
        part = f"the middle {numbers[0]:.0%} of each picture's width and height"
    else:
        style = "{:.0f} px" if is_in_pixels(crop) else "{:.0%}"
        left, top, right, bottom = map(style.format, numbers)
        part = f"each picture from {left} to {right} across, and from {top} to {bottom} down"
    return f"{part} (--crop {crop})"

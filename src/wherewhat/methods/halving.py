"""Fitting a network that halves or doubles its pictures to a resolution."""

from wherewhat.errors import SettingsError

SMALLEST_SIZES = range(4, 8)
_MAX_ADAPTED_RESOLUTION = 256


def resized_widths(widths: list[int], missing: int) -> list[int]:
    """The first width repeated `missing` more times, or so many dropped if that is negative."""
    return widths[:1] * missing + widths[max(-missing, 0) :]


def check_resolution(resolution: int, least_doublings: int) -> None:
    sizes = [size << more for more in range(least_doublings, 8) for size in SMALLEST_SIZES]
    sizes = [size for size in sizes if size <= _MAX_ADAPTED_RESOLUTION]
    if resolution not in sizes:
        raise SettingsError(
            f"This preset cannot make pictures of {resolution} px. "
            f"Choose a resolution from {', '.join(map(str, sizes))}."
        )


def halvings(resolution: int) -> int:
    """How often the resolution is halved on the way to one of the smallest sizes."""
    return (resolution // SMALLEST_SIZES[0]).bit_length() - 1

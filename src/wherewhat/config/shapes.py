"""From a run's settings to the shapes of its networks."""

from dataclasses import replace

from pydantic import ValidationError

from wherewhat.config.schema import Config, GeneratorSettings
from wherewhat.errors import SettingsError
from wherewhat.nets.architecture import Architecture, CriticShape, GanArchitecture, VaeArchitecture
from wherewhat.nets.rows import CODE_KINDS, MAX_WIDTH, Row, parse_rows

_SMALLEST_SIZES = range(4, 8)
_MAX_ADAPTED_RESOLUTION = 256
_DEFAULT_RECTANGLES = 2


def architecture_of(config: Config) -> Architecture:
    """The model that these settings train; colour, until the data has settled the channels."""
    if config.is_vae:
        return _vae_architecture(config)
    rows = [
        replace(_with_code_layer(row, config.generator), width=_widened(row.width, config) or None)
        for row in _rows_at_resolution(config)
        if _is_kept(row, config)
    ]
    try:
        return GanArchitecture(
            resolution=config.data.resolution,
            channels=config.data.channels or 3,
            prior=config.generator.prior,
            squash_codes=config.generator.squash_codes,
            dials=config.has_dials,
            layers=[str(row) for row in rows],
            recognizer=None if config.method == "gan" else critic_of(config, "recognizer"),
        )
    except ValidationError as error:
        raise SettingsError(f"generator.layers: {error.errors()[0]['ctx']['error']}") from None


def _is_kept(row: Row, config: Config) -> bool:
    """An "auto" row counts as kept until the pictures have settled it."""
    generator = config.generator
    switches = {
        "Place": generator.place,
        "Paint": config.has_dials and generator.paint,
        "Turn": config.has_dials and generator.place and generator.turn,
    }
    return bool(switches.get(row.kind, True))


def critic_of(config: Config, name: str) -> CriticShape:
    """The "discriminator" or "recognizer". One that adapts repeats or drops its first width."""
    shape: CriticShape = getattr(config, name)
    resolution = config.data.resolution
    missing = _halvings(resolution) - shape.halvings
    if missing and config.generator.repeat_line is None:
        raise SettingsError(
            f"{name}.widths lists {len(shape.widths)} widths; "
            f"at {resolution} px it needs {len(shape.widths) + missing}."
        )
    widths = [_widened(width, config) for width in _stretched(shape.widths, missing)]
    return CriticShape(kind=shape.kind, widths=widths)


def _widened(width: int | None, config: Config) -> int:
    """An "auto" factor counts as 1 until the device has settled it."""
    return min((width or 0) * (1 if config.width == "auto" else config.width), MAX_WIDTH)


def _vae_architecture(config: Config) -> VaeArchitecture:
    vae, resolution = config.vae, config.data.resolution
    _check_adapts(resolution, least_doublings=1)
    return VaeArchitecture(
        resolution=resolution,
        channels=config.data.channels or 3,
        latent_dim=vae.latent_dim,
        widths=_stretched(vae.widths, _halvings(resolution) - len(vae.widths)),
        hidden=vae.hidden,
    )


def _stretched(widths: list[int], missing: int) -> list[int]:
    return widths[:1] * missing + widths[max(-missing, 0) :]


def _check_adapts(resolution: int, least_doublings: int) -> None:
    sizes = [size << more for more in range(least_doublings, 8) for size in _SMALLEST_SIZES]
    sizes = [size for size in sizes if size <= _MAX_ADAPTED_RESOLUTION]
    if resolution not in sizes:
        raise SettingsError(
            f"This preset cannot make pictures of {resolution} px. "
            f"Choose a resolution from {', '.join(map(str, sizes))}."
        )


def _halvings(resolution: int) -> int:
    return (resolution // _SMALLEST_SIZES[0]).bit_length() - 1


def _rows_at_resolution(config: Config) -> list[Row]:
    lines, repeated = config.generator.layers, config.generator.repeat_line
    resolution = config.data.resolution
    fixed = [line for index, line in enumerate(lines) if index != repeated]
    doublings = max(sum(row.doublings for row in parse_rows(fixed)), 0)
    if repeated is None:
        if resolution not in [size << doublings for size in _SMALLEST_SIZES]:
            raise SettingsError(
                f"These layers make pictures of {_SMALLEST_SIZES[0] << doublings} px, not "
                f"{resolution}. Change generator.layers, or take the quick preset, which adapts."
            )
        return parse_rows(lines)
    if sum(row.doublings for row in parse_rows(lines[repeated : repeated + 1])) != 1:
        raise SettingsError("generator.repeat_line must count, from 0, to a line that doubles.")
    _check_adapts(resolution, doublings)
    repeats = [lines[repeated]] * (_halvings(resolution) - doublings)
    return parse_rows(lines[:repeated] + repeats + lines[repeated + 1 :])


def _with_code_layer(row: Row, settings: GeneratorSettings) -> Row:
    if row.kind not in CODE_KINDS:
        return row
    kind = {"sc": "SC", "adain": "AdaIN", "softmax": "Softmax"}.get(settings.code_layer, row.kind)
    listed = row.rectangles if row.kind == "SC" else _DEFAULT_RECTANGLES
    return replace(row, kind=kind, rectangles=settings.rectangles or listed)

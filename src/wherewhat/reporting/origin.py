"""Where a model comes from: its run, its settings and its pictures."""

from contextlib import suppress
from pathlib import Path

from wherewhat.config.toml import read_toml
from wherewhat.config.validate import validate
from wherewhat.data import builtin
from wherewhat.data.dataset import Dataset
from wherewhat.data.opening import peek
from wherewhat.data.texture import LOOKED_AT, looks_photographic
from wherewhat.errors import SettingsError
from wherewhat.metrics.batches import generated_resolution
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting.diagnosis import Run
from wherewhat.reporting.history import read_history
from wherewhat.sizes import height_width, size_text

_SIDE_FOR_TEXTURE = 64


def are_photographs(pictures: Dataset) -> bool:
    """Judged at 64 px: at 32, drawings pass for photographs."""
    side = min(pictures.manifest.own_resolution, _SIDE_FOR_TEXTURE)
    if min(height_width(pictures.resolution)) >= side:
        return looks_photographic(pictures)
    if pictures.source is None or pictures.source.startswith(builtin.PREFIX):
        return False
    how = pictures.preprocessing.model_dump(exclude={"resolution"}) | pictures.read_options
    return looks_photographic(peek(pictures.source, LOOKED_AT, side, **how))


def run_of(model: CodeModel, picture_count: int | None) -> Run:
    provenance, folder = getattr(model, "provenance", {}), getattr(model, "run_folder", None)
    history = read_history(Path(folder, "log.jsonl")) if folder else {}
    config, is_on_the_clock = None, False
    with suppress(KeyError, SettingsError):
        config = validate(provenance["config"])
        if folder and config.training.minutes:
            # A run that ends writes the length that it reached in place of its minutes.
            is_on_the_clock = "minutes" in read_toml(Path(folder, "config.toml"))["training"]
    return Run(config, history, provenance.get("kimg"), picture_count, is_on_the_clock)


def facts_of(model: CodeModel, pictures: Pictures | None) -> dict[str, str]:
    provenance = getattr(model, "provenance", {})
    kimg = provenance.get("kimg")
    facts = {
        "Method": provenance.get("method"),
        # Only the last part of the path: a report is made to be passed on.
        "Trained on": Path(str(provenance.get("data") or "")).name or None,
        "Pictures seen": f"{kimg * 1000:,.0f}" if isinstance(kimg, int | float) else None,
        "Training seed": provenance.get("seed"),
        "Codes": f"{model.latent_dim}, from a {model.prior} prior",
        "Picture size": size_text(generated_resolution(model)),
        "Real pictures": pictures and f"{len(pictures):,}, hash {pictures.fingerprint[:16]}",
    }
    return {label: str(value) for label, value in facts.items() if value is not None}

"""Where a model comes from: its run, its settings and its pictures."""

from contextlib import suppress
from pathlib import Path

from wherewhat.config.toml import read_toml
from wherewhat.config.validate import validate
from wherewhat.errors import SettingsError
from wherewhat.metrics.batches import generated_resolution
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting.diagnosis import Run
from wherewhat.reporting.history import read_history
from wherewhat.sizes import size_text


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

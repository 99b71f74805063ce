"""Where a model comes from: its run, its settings and its pictures."""

from contextlib import suppress
from pathlib import Path

from wherewhat.config.toml import load_config, read_toml
from wherewhat.errors import SettingsError
from wherewhat.metrics.batches import generated_resolution
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.reporting.diagnosis import Run
from wherewhat.reporting.history import read_history
from wherewhat.sizes import size_text


def run_of(model: CodeModel, picture_count: int | None) -> Run:
    provenance, folder = model.provenance, model.run_folder
    history = read_history(Path(folder, "log.jsonl")) if folder else {}
    config, is_on_the_clock = None, False
    with suppress(SettingsError):
        config = load_config(provenance.config)
        if folder and config.training.minutes:
            # A run that ends writes the length that it reached in place of its minutes.
            is_on_the_clock = "minutes" in read_toml(Path(folder, "config.toml"))["training"]
    return Run(config, history, provenance.kimg, picture_count, is_on_the_clock)


def facts_of(model: CodeModel, pictures: Pictures | None) -> dict[str, str]:
    provenance = model.provenance
    kimg = provenance.kimg
    facts = {
        "Method": provenance.method,
        "Trained on": provenance.data,
        "Pictures seen": f"{kimg * 1000:,.0f}" if kimg is not None else None,
        "Training seed": provenance.seed,
        "Codes": f"{model.latent_dim}, from a {model.prior} prior",
        "Picture size": size_text(generated_resolution(model)),
        "Real pictures": pictures and f"{len(pictures):,}, hash {pictures.fingerprint[:16]}",
    }
    return {label: str(value) for label, value in facts.items() if value is not None}

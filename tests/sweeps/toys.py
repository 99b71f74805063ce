"""Sweeps whose runs take a fraction of a second."""

import json

import tomli_w
from metrics.toys import write_blob_data

TINY = {
    "method": "beta-vae",
    "data.resolution": 16,
    "vae.widths": [4, 4],
    "vae.hidden": 16,
    "vae.latent_dim": 3,
    "vae.batch": 16,
    "vae.learning_rate": 0.01,
    "training.kimg": 0.16,
    "training.average_kimg": 0,
}
CHEAP = {"metrics": ["tpl"], "distance": "pixel", "points": 5, "draws": 2, "threshold": 0.0}


def write_sweep(folder, name="sweep", set=None, evaluate=None, **keys):
    """A sweep file beside its data. `set` and `evaluate` are added to the tiny settings."""
    if not (folder / "blobs.npz").exists():
        write_blob_data(folder / "blobs.npz")
    settings = {k: v for k, v in (TINY | (set or {})).items() if v is not None}
    content = {"data": "blobs.npz", "set": settings, "evaluate": CHEAP | (evaluate or {}), **keys}
    path = folder / f"{name}.toml"
    path.write_text(tomli_w.dumps(content), encoding="utf-8")
    return path


def statuses(out):
    return {r["name"]: r["status"] for r in json.loads((out / "results.json").read_text())["runs"]}


def stamps(folder):
    """When each of a run's files was last written."""
    files = [path for path in folder.rglob("[!.]*") if path.is_file()]
    assert files
    return {path: path.stat().st_mtime_ns for path in files}

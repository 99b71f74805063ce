"""Freeze a release: tiny runs, models, data and a sweep, their outputs, and the public surface.

    git archive COMMIT | tar x -C COPY
    PYTHONPATH=COPY/src python tests/release/freeze.py tests/release/COMMIT

The tests beside this file check every such folder. A folder is never changed once it is made.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from outputs import RESUMED_KIMG, outputs, weights
from safetensors.torch import save_file
from surface import surface

import wherewhat
from wherewhat.model.trained import MODEL_FORMAT

COMMON = {
    "data.resolution": 16,
    "training.kimg": 0.064,
    "output.report": False,
    "evaluation.distance": "pixel",
}
ADVERSARIAL = COMMON | {
    "generator.repeat_line": None,
    "discriminator.kind": "residual",
    "discriminator.widths": [3, 4, 4],
    "recognizer.widths": [4, 4],
    "loss.r1_interval": 2,
    "training.batch": 8,
    "training.learning_rate": 0.002,
}
PS_SC = ADVERSARIAL | {
    "generator.layers": [
        "Const:6 AdaIN-2:5 Noise-1",
        "ResConv-up-1:4 SC-2-2 Conv-up-1 Softmax-1 Noise-1:3 Place",
    ],
    "loss.reconstruction_start_kimg": 0.016,
}
# It stops within the second of two starts; the discriminator joins after the resume.
DIALS = ADVERSARIAL | {
    "generator.layers": [
        "Const:16 AdaIN-1 Conv-id-1 SC-2-1 Deconv-1:4 Noise-1",
        "Shuffle Paint-1 Turn Place",
    ],
    "generator.paint": True,
    "generator.turn": True,
    "generator.place": True,
    "dials.opening_kimg": 0.008,
    "dials.starts": 2,
    "dials.start_kimg": 0.04,
    "dials.sharpening_wait_kimg": 0.008,
}
VAE = COMMON | {
    "vae.widths": [4, 4],
    "vae.hidden": 8,
    "vae.latent_dim": 3,
    "vae.batch": 8,
    "vae.discriminator_width": 8,
}
RUNS = {
    "ps-sc": PS_SC | {"data.mirror": True, "data.holdout": 0.1},
    "gan": PS_SC,
    "dials": DIALS,
    "annealed-vae": VAE,
    "factor-vae": VAE,
}
SWEEP = """\
data = "data"
seeds = [0, 1]

[set]
method = "beta-vae"
data.resolution = 16
training.kimg = 0.032
vae = { widths = [4, 4], hidden = 8, latent_dim = 3, batch = 8 }

[evaluate]
metrics = ["tpl"]
distance = "pixel"
points = 5
draws = 2
threshold = 0.0
"""


def import_rooms(out, scratch):
    rooms = wherewhat.open_dataset("builtin:rooms", 16)
    rows = np.random.default_rng(0).choice(len(rooms), 48, replace=False)
    np.savez(scratch / "rooms.npz", images=rooms.pixels(rows), labels=rooms.factors[rows])
    data = wherewhat.data_import(scratch / "rooms.npz", out / "data")
    labels = {"names": data.factor_names, "factors": data.factors.tolist()}
    facts = {"fingerprint": data.fingerprint, "sum": int(data.pixels(range(48)).sum()), **labels}
    (out / "data.json").write_text(json.dumps(facts) + "\n")
    return data


def freeze_runs(out, data, scratch):
    images = data.images(range(4))
    (out / "outputs").mkdir()
    for method, settings in RUNS.items():
        run = out / "runs" / method
        model = wherewhat.train(out / "data", run, method=method, set=settings, device="cpu")
        save_file(outputs(model, images), out / "outputs" / f"{method}.safetensors")
        copy = shutil.copytree(run, scratch / method)
        longer = wherewhat.train(out / "data", copy, resume=True, kimg=RESUMED_KIMG, device="cpu")
        found = outputs(longer, images) | weights(longer)
        save_file(found, out / "outputs" / f"{method}.resumed.safetensors")
    (out / "models").mkdir()
    named, aligned = (out / "models" / f"{name}.safetensors" for name in ("named", "aligned"))
    shutil.copy(out / "runs/dials/model.safetensors", named)
    wherewhat.name(named, {"wall": 0, "位置": [4, 5]})
    wherewhat.align(out / "runs/factor-vae", "pixel", out=aligned, draws=16, device="cpu")
    for path in (named, aligned):
        save_file(outputs(wherewhat.load(path), images), out / "outputs" / path.name)


def scrub(out, scratch):
    """Drop what no test reads, and make each stored path relative."""
    for path in [*out.rglob("progress"), *out.rglob("evaluations")]:
        shutil.rmtree(path)
    for pattern in ("*.lock", "*.log", "*.html"):
        for path in out.rglob(pattern):
            path.unlink()

    def relative(text):
        return text.replace(f"{out}{os.sep}", "").replace(f"{scratch}{os.sep}", "")

    for path in (path for path in out.rglob("*") if path.is_file()):
        if path.suffix in (".json", ".toml", ".csv"):
            path.write_bytes(relative(path.read_bytes().decode()).encode())
        elif path.name == "model.safetensors" or path.parent.name == "models":
            tensors, header = MODEL_FORMAT.read(path)
            MODEL_FORMAT.write(path, tensors, json.loads(relative(json.dumps(header))))
        assert not any(str(place).encode() in path.read_bytes() for place in (out, scratch)), path


def freeze(out, scratch):
    torch.set_num_threads(1)
    out.mkdir()
    data = import_rooms(out, scratch)
    freeze_runs(out, data, scratch)
    (out / "sweep.toml").write_text(SWEEP)
    table = wherewhat.sweep(out / "sweep.toml", out / "sweep", workers=1, device="cpu")
    assert not table.failed
    found = surface(wherewhat.load(scratch / "ps-sc"), data, table, scratch)
    (out / "surface.json").write_text(json.dumps(found, indent=1) + "\n")
    scrub(out, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        freeze(Path(sys.argv[1]).resolve(), Path(folder).resolve())

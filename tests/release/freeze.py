"""Freeze a release: tiny runs, models, data and a sweep, their outputs, and the documented surface.

    git archive COMMIT | tar x -C COPY
    PYTHONPATH=COPY/src python tests/release/freeze.py tests/release/COMMIT

The tests beside this file check every such folder. A folder is never changed once it is made.
The script speaks to the newest release's code; its history has the versions for older ones.
"""

import json
import lzma
import os
import shutil
import signal
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from formats import formats
from outputs import RESUMED_KIMG, names_and_controls, outputs, weights
from safetensors.torch import save_file
from surface import documented, surface

import wherewhat
from wherewhat.model.file import MODEL_FORMAT
from wherewhat.training.trainer import Trainer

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
PHOTOGRAPHIC = COMMON | {"runtime.precision": "float32", "data.holdout": 0.1}
# Each is frozen twice: finished, and stopped by Ctrl-C halfway.
PHOTO_PRESETS = {
    "photos": PHOTOGRAPHIC
    | {
        "photos.codes": 8,
        "photos.perceptual_from_kimg": 0.008,
        "photos.samples_from_kimg": 0.016,
        "training.batch": 8,
    },
    "photos-gan": PHOTOGRAPHIC
    | {
        "generator.layers": ["Const:16 AdaIN-2", "Deconv-1 SC-2-2 Noise-1 SC-1-3", "Shuffle"],
        "generator.repeat_line": None,
        "discriminator.widths": [16, 4],
        "recognizer.widths": [16, 16],
        "autoencoder.alone_kimg": 0.016,
    },
}
HOME = "/home/ada/"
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


@contextmanager
def compressible_training(stop_at_kimg=None):
    """After each step, make every large tensor repeat its first values.

    No setting makes `photos` smaller than a million weights, which is 17 MB a run. Repeating
    values compress well, and a prime period still shows any change in their order.
    """
    step = Trainer.step

    def step_and_repeat(trainer):
        terms = step(trainer)
        moments = [
            tensor
            for phase in trainer.setup.phases
            for state in phase.optimizer.state.values()
            for tensor in state.values()
            if torch.is_tensor(tensor)
        ]
        for tensor in (*trainer.state().values(), *moments):
            if tensor.numel() > 2048:
                places = torch.arange(tensor.numel()) % 251
                tensor.data.copy_(tensor.flatten()[places].view(tensor.shape))
        if trainer.kimg == stop_at_kimg:
            signal.raise_signal(signal.SIGINT)
        return terms

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with mock.patch.object(Trainer, "step", step_and_repeat), suppress(KeyboardInterrupt):
        yield


def freeze_runs(out, data, scratch):
    for method, settings in RUNS.items():
        run = out / "runs" / method
        wherewhat.train(out / "data", run, method=method, set=settings, device="cpu")
    for preset, settings in PHOTO_PRESETS.items():
        for name, stop_at_kimg in ((preset, None), (f"{preset}-stopped", 0.032)):
            run = out / "runs" / name
            with compressible_training(stop_at_kimg):
                wherewhat.train(out / "data", run, preset, set=settings, device="cpu")
            name_and_teach(run, data)
    for run in sorted(out.glob("runs/*")):
        copy = shutil.copytree(run, scratch / run.name)
        longer = wherewhat.train(out / "data", copy, resume=True, kimg=RESUMED_KIMG, device="cpu")
        if longer.provenance.method != "photos":
            found = outputs(longer, data.images(range(4))) | weights(longer)
            save_file(found, out / "outputs" / f"{run.name}.resumed.safetensors")


def name_and_teach(model, data):
    wherewhat.name(model, {"wall": 0, "位置": [4, 5]})
    wherewhat.teach(model, "taught", data=data, label=data.factor_names[0], codes=3, device="cpu")


def freeze_models(out, data, scratch):
    (out / "models").mkdir()
    named, aligned, tuned = (
        out / "models" / f"{name}.safetensors" for name in ("named", "aligned", "tuned")
    )
    shutil.copy(out / "runs/dials/model.safetensors", named)
    name_and_teach(named, data)
    wherewhat.align(out / "runs/factor-vae", "pixel", out=aligned, draws=16, device="cpu")
    # This one records every kind of path: the data, the labels and the model it began from.
    labels = scratch / "labels.csv"
    labels.write_text("side\n" + "left\nright\n" * (len(data) // 2))
    source = out / "runs/factor-vae"
    wherewhat.train(out / "data", scratch / "tuned", init_from=source, labels=labels, kimg=0.008)
    shutil.copy(scratch / "tuned/model.safetensors", tuned)


def freeze_outputs(out, data):
    names = {}
    for path in sorted([*out.glob("runs/*"), *out.glob("models/*")]):
        model = wherewhat.load(path, device="cpu")
        found = outputs(model, data.images(range(4)))
        save_file(found, out / "outputs" / f"{path.stem}.safetensors")
        names[path.stem] = names_and_controls(model)
    (out / "names.json").write_text(json.dumps(names) + "\n")


def scrub(out, scratch):
    """Drop what no test reads, replace this machine's paths, and compress the large files."""
    for path in [*out.rglob("progress"), *out.rglob("evaluations")]:
        shutil.rmtree(path)
    for pattern in ("*.lock", "*.log", "*.html"):
        for path in out.rglob(pattern):
            path.unlink()

    def moved(text, home=""):
        return text.replace(f"{out}{os.sep}", home).replace(f"{scratch}{os.sep}", home)

    for path in [path for path in out.rglob("*") if path.is_file()]:
        if path.suffix in (".json", ".toml", ".csv"):
            path.write_bytes(moved(path.read_bytes().decode()).encode())
        elif path.name == "model.safetensors" or path.parent.name == "models":
            tensors, header = MODEL_FORMAT.read(path)
            home = HOME if path.parent.name == "models" else ""
            MODEL_FORMAT.write(path, tensors, json.loads(moved(json.dumps(header), home)))
        content = path.read_bytes()
        assert not any(str(place).encode() in content for place in (out, scratch)), path
        if len(content) > 100_000:
            path.with_name(f"{path.name}.xz").write_bytes(lzma.compress(content))
            path.unlink()


def freeze(out, scratch):
    torch.set_num_threads(1)
    out.mkdir()
    data = import_rooms(out, scratch)
    (out / "outputs").mkdir()
    freeze_runs(out, data, scratch)
    freeze_models(out, data, scratch)
    freeze_outputs(out, data)
    (out / "sweep.toml").write_text(SWEEP)
    table = wherewhat.sweep(out / "sweep.toml", out / "sweep", workers=1, device="cpu")
    assert not table.failed
    found = surface(wherewhat.load(scratch / "ps-sc"), data, table, scratch)
    shown = documented(found, Path(wherewhat.__file__).parents[2])
    (out / "surface.json").write_text(json.dumps(shown, indent=1) + "\n")
    (out / "formats.json").write_text(json.dumps(formats(), indent=1) + "\n")
    scrub(out, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        freeze(Path(sys.argv[1]).resolve(), Path(folder).resolve())

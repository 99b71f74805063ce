"""A model small enough to train for a few steps in a test, with every kind of layer in it."""

import numpy as np
import torch

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.model.trained import Header, Model
from wherewhat.nets.build import seeded_weights
from wherewhat.nets.photos.architecture import PhotoArchitecture
from wherewhat.registry import method_of
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

CPU = torch.device("cpu")
VAES = ("beta-vae", "factor-vae", "beta-tcvae", "dip-vae-i", "dip-vae-ii", "annealed-vae")

SETTINGS = {
    "method": "ps-sc",
    "data.resolution": 16,
    "generator.layers": [
        "Const:6 AdaIN-2:5 Noise-1",
        "ResConv-up-1:4 SC-2-2 ResConv-id-2 SC-3-1",
        "Conv-up-1 Softmax-1 Noise-1:3",
    ],
    "generator.repeat_line": None,
    "discriminator.kind": "residual",
    "discriminator.widths": [3, 4, 5],
    "recognizer.widths": [4, 6],
    "loss.r1_interval": 2,
    "loss.r1_gamma": 1.0,
    "loss.reconstruction_start_kimg": 0.016,
    "training.batch": 8,
    "training.kimg": 0.032,
    "output.report": False,
    "evaluation.distance": "pixel",
    "loss.augment_below": 0,
}
PLACED = {"generator__layers": ["Const:6 AdaIN-1 Conv-up-2 SC-2-2 Conv-id-1 Place"]}

# Two starts of five steps, a dial opening every two, and a step before D joins.
DIALS = {
    "method": "dials",
    "generator__layers": ["Const:16 SC-2-1 Deconv-1 Noise-1:4 Shuffle Paint-1 Turn Place"],
    "generator__paint": True,
    "generator__turn": True,
    "generator__place": True,
    "dials__opening_kimg": 0.016,
    "dials__starts": 2,
    "dials__start_kimg": 0.04,
    "dials__sharpening_wait_kimg": 0.008,
}

# One step as an autoencoder, and two as a GAN.
PHOTOS_GAN = {
    "data.resolution": 16,
    "generator.layers": ["Const:16 AdaIN-2", "Deconv-1 SC-2-2 Noise-1 SC-1-3", "Shuffle"],
    "generator.repeat_line": None,
    "discriminator.widths": [16, 4],
    "recognizer.widths": [16, 16],
    "autoencoder.alone_kimg": 0.016,
    "training.kimg": 0.048,
    "runtime.precision": "float32",
    "evaluation.distance": "pixel",
    "output.report": False,
}

# Four steps, of which the last three have the perceptual loss. Needs the ResNet's weights.
PHOTOS = {
    "photos.backbone": "resnet18",
    "photos.controls": 6,
    "photos.codes": 8,
    "photos.perceptual_from_kimg": 0.008,
    "photos.adversarial_weight": 0.007,
    "training.batch": 8,
    "training.kimg": 0.032,
    "runtime.precision": "float32",
    "evaluation.distance": "pixel",
    "output.report": False,
}


def pixels(count=20, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 16, 16, channels), np.uint8)


def untrained_photos(**changes):
    """A `photos` model with 6 controls and 2 detail codes. All is random, the backbone too."""
    shape = {"resolution": 16, "channels": 3, "latent_dim": 8, "controls": 6, "width": 1}
    shape |= {"framing": "scene", "backbone": "resnet18", "backbone_weights": "random"}
    architecture = PhotoArchitecture(**shape | changes)
    with seeded_weights(0):
        weights = architecture.build().state_dict()
        for name, weight in weights.items():
            if weight.is_floating_point() and not weight.any() and "pose" not in name:
                weight.normal_(0, 0.5 if name.endswith("to_latents") else 0.03)
    weights["recognizer.details.geometry.flow"] = weights["generator.geometry.flow"].clone()
    pictures = pixels(2, architecture.channels)
    preprocessing = wherewhat.open_dataset(pictures, architecture.resolution).preprocessing
    return Model(Header(architecture=architecture, preprocessing=preprocessing), weights)


def config(**changes):
    """Keywords name settings with "__" for the dot."""
    return load_config("quick-gan", SETTINGS | dotted(changes))


def automatic_settings(config, pictures, device):
    return method_of(config).automatic(config, pictures, device)


def dotted(changes):
    return {name.replace("__", "."): value for name, value in changes.items()}


def trainer(world=None, **changes):
    return Trainer(config(**changes), wherewhat.open_dataset(pixels()), world or World(CPU))


def phase_gradients(trainer):
    """Each phase's gradients on the first batch, as one flat tensor a phase."""
    batches, found = trainer.next_batches(), {}
    for phase in trainer.setup.phases:
        trainer.compute_gradients(phase, batches)
        found[phase.name] = torch.cat([weight.grad.flatten() for weight in phase.parameters])
    return found


def assert_near(actual, expected, tolerance=1e-4):
    """Equal within rounding, measured against the largest entry."""
    largest = float(expected.detach().abs().max())
    assert largest > 0
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * largest)

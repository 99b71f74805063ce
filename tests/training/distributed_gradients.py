"""Run under torchrun: each process saves the gradients that it would step with, and a buffer."""

import json
import sys
from pathlib import Path

import safetensors.torch
import tiny
import torch

import wherewhat
from examples.linear_autoencoder import Linear
from wherewhat.config.toml import load_config
from wherewhat.training.distributed import join_world
from wherewhat.training.trainer import Trainer


class Counting(Linear):
    def build(self, config, pictures, device):
        setup, rank = super().build(config, pictures, device), torch.distributed.get_rank()
        setup.model.register_buffer("count", torch.tensor(10 + rank))

        def count(*_):
            setup.model.count += 1 + rank

        setup.model["generator"].register_forward_hook(count)
        return setup


with join_world(tiny.CPU) as world:
    gradients = tiny.phase_gradients(tiny.trainer(world, data__mirror=True))
    safetensors.torch.save_file(gradients, Path(sys.argv[1]) / f"{world.rank}.safetensors")

    # A buffer that each process fills and updates differently.
    wherewhat.register_method(Counting)
    config = load_config(Linear.preset, {"method": "linear", "data.resolution": 16})
    trainer = Trainer(config, wherewhat.open_dataset(tiny.pixels()), world)
    trainer.prepare()
    counts = [int(trainer.setup.model.count)]
    trainer.step()
    counts += [int(trainer.setup.model.count), int(trainer.ema.count)]
    (Path(sys.argv[1]) / f"{world.rank}.json").write_text(json.dumps(counts))

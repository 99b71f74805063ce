"""Run under torchrun: each process saves the gradients that it would step with."""

import sys
from pathlib import Path

import safetensors.torch
import tiny

from wherewhat.training.distributed import join_world

with join_world(tiny.CPU) as world:
    gradients = tiny.phase_gradients(tiny.trainer(world, data__mirror=True))
    safetensors.torch.save_file(gradients, Path(sys.argv[1]) / f"{world.rank}.safetensors")

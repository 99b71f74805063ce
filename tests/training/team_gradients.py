"""Run under torchrun: each process saves the gradients that it would step with."""

import sys
from pathlib import Path

import safetensors.torch
import tiny

from wherewhat.training.team import join_team

with join_team(tiny.CPU) as team:
    gradients = tiny.phase_gradients(tiny.trainer(team, data__mirror=True))
    safetensors.torch.save_file(gradients, Path(sys.argv[1]) / f"{team.rank}.safetensors")

"""Training objectives. A method is its networks and a list of phases; one loop runs them all."""

from collections.abc import Callable

import torch

from wherewhat.config.schema import Config
from wherewhat.methods.adversarial import adversarial_method
from wherewhat.methods.infogan import infogan_term
from wherewhat.methods.perceptual_simplicity import perceptual_simplicity_term
from wherewhat.methods.phase import Method
from wherewhat.nets.build import seeded_weights

_BUILDERS: dict[str, Callable[[Config, torch.device], Method]] = {
    "ps-sc": lambda config, device: adversarial_method(config, device, perceptual_simplicity_term),
    "infogan": lambda config, device: adversarial_method(config, device, infogan_term),
    "gan": lambda config, device: adversarial_method(config, device, None),
}


def build_method(config: Config, device: torch.device) -> Method:
    with seeded_weights(config.seed):
        return _BUILDERS[config.method](config, device)

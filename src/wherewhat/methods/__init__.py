"""Training objectives. A method is its networks and a list of phases; one loop runs them all."""

from collections.abc import Callable
from functools import partial

import torch

from wherewhat.config.schema import Config
from wherewhat.methods.adversarial import adversarial_method
from wherewhat.methods.beta_tcvae import beta_tcvae
from wherewhat.methods.beta_vae import annealed_vae, beta_vae
from wherewhat.methods.dial_autoencoder import dial_method
from wherewhat.methods.dip_vae import dip_vae_i, dip_vae_ii
from wherewhat.methods.factor_vae import factor_vae_method
from wherewhat.methods.infogan import infogan_term
from wherewhat.methods.perceptual_simplicity import perceptual_simplicity_term
from wherewhat.methods.phase import Method
from wherewhat.methods.vae import vae_method
from wherewhat.nets.build import seeded_weights

_BUILDERS: dict[str, Callable[[Config, torch.device], Method]] = {
    "ps-sc": partial(adversarial_method, code_term=perceptual_simplicity_term),
    "infogan": partial(adversarial_method, code_term=infogan_term),
    "gan": partial(adversarial_method, code_term=None),
    "dials": dial_method,
    "beta-vae": partial(vae_method, regulariser=beta_vae),
    "factor-vae": factor_vae_method,
    "beta-tcvae": partial(vae_method, regulariser=beta_tcvae),
    "dip-vae-i": partial(vae_method, regulariser=dip_vae_i),
    "dip-vae-ii": partial(vae_method, regulariser=dip_vae_ii),
    "annealed-vae": partial(vae_method, regulariser=annealed_vae),
}


def build_method(config: Config, device: torch.device) -> Method:
    with seeded_weights(config.seed):
        return _BUILDERS[config.method](config, device)

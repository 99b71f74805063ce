"""FactorVAE: KL + γ · the codes' total correlation, as a discriminator estimates it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from wherewhat.config.schema import Config
from wherewhat.methods.draws import Draws
from wherewhat.methods.phase import Batch, Method, Phase, Terms
from wherewhat.methods.vae import Posterior, vae_method
from wherewhat.nets.vae import CodeDiscriminator


def factor_vae_method(config: Config, device: torch.device) -> Method:
    discriminator = CodeDiscriminator(config.vae.latent_dim, config.vae.discriminator_width)
    discriminator.to(device)

    def regulariser(posterior: Posterior, config: Config, batch: Batch) -> tuple[Tensor, Terms]:
        batch.kept["codes"] = posterior.sample.detach()
        correlation = discriminator(posterior.sample).mean()
        return posterior.kl + config.vae_strength * correlation, {"total_correlation": correlation}

    def discriminator_loss(batch: Batch, draws: Draws) -> tuple[Tensor, Terms]:
        joint = batch.kept["codes"]
        shuffled = joint.gather(0, draws.normal(joint.shape[1]).argsort(0))
        on_joint, on_shuffled = discriminator(torch.cat([joint, shuffled])).chunk(2)
        loss = (softplus(-on_joint) + softplus(on_shuffled)).mean() / 2
        return loss, {"discriminator": loss}

    autoencoder = vae_method(config, device, regulariser)
    weights = list(discriminator.parameters())
    adam = torch.optim.Adam(weights, config.vae.discriminator_rate, (0.5, 0.9), fused=True)
    phases = [*autoencoder.phases, Phase("discriminator", weights, adam, discriminator_loss)]
    return Method(autoencoder.model, nn.ModuleDict({"discriminator": discriminator}), phases)

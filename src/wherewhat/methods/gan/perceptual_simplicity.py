"""The Perceptual Simplicity loss: a change in one code must be readable as that code alone."""

import math

import torch
from torch import Tensor

from wherewhat.devices import upload
from wherewhat.methods.draws import Draws
from wherewhat.methods.gan.networks import GanNetworks
from wherewhat.methods.phase import Batch, Terms

IMAGES_PER_CYCLE_STEP = 1000


def perceptual_simplicity_loss(
    codes: Tensor, perturbed: Tensor, k: Tensor, predicted: Tensor, predicted_perturbed: Tensor
) -> Tensor:
    """½ Σ_i loss_i for each of N samples, from N×d codes and the N perturbed indices k.

    loss_k = (q_k − c_k)² + (q′_k − c′_k)², and loss_i = 2 · ((q_i + q′_i)/2 − c_i)² for i ≠ k.
    """
    error, error_perturbed = predicted - codes, predicted_perturbed - perturbed
    apart = error.square() + error_perturbed.square()
    together = (error + error_perturbed).square() / 2
    return torch.where(_is_k(k, codes), apart, together).sum(1) / 2


def change_size(images: Tensor, perturbed_images: Tensor) -> Tensor:
    """Our addition: the root mean square of what one code changed, for each of N pairs.

    The root makes it cheaper to give a factor to one code than to spread it over several.
    """
    return ((images - perturbed_images).float().square().mean((1, 2, 3)) + 1e-6).sqrt()


def perceptual_simplicity_term(
    nets: GanNetworks, batch: Batch, draws: Draws
) -> tuple[Tensor, Terms]:
    """The unperturbed images, and the mean of each term."""
    settings = nets.config.loss
    codes, noise = nets.sample_inputs(draws)
    if settings.choose_k == "cycle":
        turn = batch.images_seen // IMAGES_PER_CYCLE_STEP
        changed = torch.full((len(codes),), turn % nets.latent_dim)
    else:
        # The codes are independent of k, so sorting k over the batch changes no distribution.
        changed = draws.ascending_integers(nets.latent_dim)
    k = upload(changed, codes.device)
    perturbed = codes + _is_k(k, codes) * draws.normal(1) * math.sqrt(settings.p_var)
    images = nets.generate_pairs(
        codes, perturbed, noise, () if batch.fixed_shapes else changed.tolist()
    )
    predicted = nets.recognize(images, draws, copies=2).chunk(2)
    terms = {"codes": perceptual_simplicity_loss(codes, perturbed, k, *predicted).mean()}
    first, second = images.chunk(2)
    if settings.change_weight:
        terms["change"] = change_size(first, second).mean()
    return first, terms


def _is_k(k: Tensor, codes: Tensor) -> Tensor:
    return k[:, None] == torch.arange(codes.shape[1], device=codes.device)

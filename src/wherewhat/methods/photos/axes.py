"""The last step: turn the latents into codes that each act in one place, and order them.

Any rotation of white latents draws the same pictures and keeps the prior, so the rotation is free
to choose. The descriptors already have a meaning, and stay as they are.
"""

import torch
from torch import Tensor, nn

from wherewhat.methods.perception import Perception
from wherewhat.methods.photos.effects import drawn_grams, energies, places, seen_grams
from wherewhat.methods.photos.rotation import best_rotation, non_gaussianity, spread
from wherewhat.methods.photos.schedule import whitening_basis
from wherewhat.methods.pictures import TrainingPictures, sampled
from wherewhat.nets.layout import centre_weights
from wherewhat.nets.photos.autoencoder import parts, set_basis

_ENCODED_PICTURES, _SEEN_PICTURES, _DRAWN_PICTURES, _PLACE_PICTURES = 16384, 8192, 24, 12
_STEPS = 250
_SEEN_WEIGHT, _INDEPENDENCE_WEIGHT = 0.6, 4.0
# With fewer, ICA finds directions that single out one picture, so it is trusted less.
_PICTURES_PER_CODE = 64
_CENTRE_POWER = 4


@torch.no_grad()
def choose_axes(networks: nn.ModuleDict, pictures: TrainingPictures, seed: int) -> None:
    encoder, decoder = parts(networks)
    device, first = encoder.mean.device, encoder.descriptors.count
    perception = Perception(decoder.layout, device)
    chunks = [encoder.latents(x.to(device)) for x in sampled(pictures, _ENCODED_PICTURES, seed)]
    latents = torch.cat(chunks)
    mean, basis = latents.mean(0), whitening_basis(latents.T.cov(correction=0))
    set_basis(encoder, decoder, mean, basis)
    whitened = [(some - mean) @ encoder.to_codes for some in chunks]
    codes = torch.cat(whitened)
    # The same seed gives the same pictures first.
    images = (x.to(device) for x in sampled(pictures, _SEEN_PICTURES, seed))
    rotation = local_axes(
        drawn_grams(decoder, perception, codes[:_DRAWN_PICTURES])[..., first:, first:],
        seen_grams(perception, zip(images, whitened, strict=False))[..., first:, first:],
        codes[:, first:].contiguous(),
    )
    turn = torch.block_diag(torch.eye(first), rotation.cpu())
    set_basis(encoder, decoder, mean, turn.double().T @ basis)
    decoder.places.copy_(places(decoder, codes[:_PLACE_PICTURES] @ turn.to(device)))


def local_axes(drawn: Tensor, seen: Tensor, codes: Tensor) -> Tensor:
    """Orthogonal columns, those that change the subject most first, each with its rare end high."""
    drawn, seen, (rows, count) = _on_subject(drawn), _on_subject(seen), codes.shape
    trust = min(rows / (_PICTURES_PER_CODE * count), 1) ** 0.5

    def loss(rotation: Tensor) -> Tensor:
        locality = spread(drawn, rotation) + _SEEN_WEIGHT * spread(seen, rotation)
        return locality - trust * _INDEPENDENCE_WEIGHT * non_gaussianity(codes @ rotation)

    start = torch.linalg.qr(torch.randn(count, count)).Q.to(codes.device)
    rotation = best_rotation(loss, start, _STEPS)
    signs = torch.where((codes @ rotation).pow(3).mean(0) < 0, -1.0, 1.0)
    # Both, since a code may go with a change in photographs that the decoder hardly draws.
    importance = energies(seen, rotation).sum((1, 2)) * energies(drawn, rotation).sum((1, 2))
    return (rotation * signs)[:, importance.argsort(descending=True, stable=True)]


def _on_subject(grams: Tensor) -> Tensor:
    """Weighted towards the centre, with a mean energy of 1."""
    grams = grams * centre_weights(grams[..., 0, 0], _CENTRE_POWER)[..., None, None]
    return (grams / grams.diagonal(dim1=2, dim2=3).mean().clamp_min(1e-20)).contiguous()

"""The last step: turn the latents into codes that each act in one place, and order them.

Any rotation of white latents draws the same pictures and keeps the prior, so the rotation is free
to choose. The descriptors already have a meaning, and stay as they are.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from wherewhat.methods.photos.effects import drawn_grams, energies, places, seen_grams
from wherewhat.methods.photos.perception import Perception
from wherewhat.methods.photos.rotation import best_rotation, commonness, spread
from wherewhat.methods.photos.schedule import sampled, whitening_basis
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.nets.photos.autoencoder import parts, set_basis
from wherewhat.nets.photos.layout import centre_weights

_SEEN_PICTURES, _DRAWN_PICTURES, _PLACE_PICTURES = 8192, 24, 12
_STEPS = 250
_COMMONNESS_WEIGHT = 2.0
_CENTRE_POWER = 4


@torch.no_grad()
def choose_axes(networks: nn.ModuleDict, pictures: TrainingPictures, seed: int) -> None:
    encoder, decoder = parts(networks)
    device, first = encoder.mean.device, encoder.descriptors.count
    perception = Perception(decoder.layout, device)

    def images() -> Iterator[Tensor]:
        return (some.to(device) for some in sampled(pictures, _SEEN_PICTURES, seed))

    chunks = [encoder.latents(some) for some in images()]
    latents = torch.cat(chunks)
    mean, basis = latents.mean(0), whitening_basis(latents.T.cov(correction=0))
    set_basis(encoder, decoder, mean, basis)
    whitened = [(some - mean) @ encoder.to_codes for some in chunks]
    codes = torch.cat(whitened)
    free = (..., slice(first, None), slice(first, None))
    drawn = drawn_grams(decoder, perception, codes[:_DRAWN_PICTURES])
    seen = seen_grams(perception, zip(images(), whitened, strict=True))
    rotation = local_axes(drawn[free], [grams[free] for grams in seen], codes[:, first:])
    turn = torch.block_diag(torch.eye(first), rotation.cpu())
    set_basis(encoder, decoder, mean, turn.double().T @ basis)
    decoder.places.copy_(places(decoder, codes[:_PLACE_PICTURES] @ turn.to(device)))


def local_axes(drawn: Tensor, seen: Sequence[Tensor], codes: Tensor) -> Tensor:
    """Orthogonal columns, those that change the subject most first, each with its rare end high."""
    drawn, *seen = (_with_unit_energy(grams) for grams in (drawn, *seen))

    def loss(rotation: Tensor) -> Tensor:
        in_photographs = torch.stack([spread(grams, rotation) for grams in seen]).mean()
        independence = _COMMONNESS_WEIGHT * commonness(codes, rotation)
        return spread(drawn, rotation) + in_photographs + independence

    count = codes.shape[1]
    start = torch.linalg.qr(torch.randn(count, count)).Q.to(codes.device)
    rotation = best_rotation(loss, start, _STEPS)
    importance = torch.stack(
        [
            (energies(grams, rotation) * centre_weights(grams[..., 0, 0], _CENTRE_POWER)).mean(
                (1, 2)
            )
            for grams in seen
        ]
    ).sum(0)
    signs = torch.where((codes @ rotation).pow(3).mean(0) < 0, -1.0, 1.0)
    return (rotation * signs)[:, importance.argsort(descending=True, stable=True)]


def _with_unit_energy(grams: Tensor) -> Tensor:
    return (grams / grams.diagonal(dim1=2, dim2=3).mean().clamp_min(1e-20)).contiguous()

"""What happens before the first step: the controls are found, and read from every picture."""

import logging
from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor

from wherewhat.methods.photos.appearance import Appearance, places_and_kinds
from wherewhat.methods.photos.discovery import Controls, find_controls
from wherewhat.methods.photos.spots import Spot, find_spot
from wherewhat.methods.photos.summaries import (
    cache_key,
    fitted_summaries,
    mirrored_summaries,
    summaries,
)
from wherewhat.methods.pictures import PictureSample
from wherewhat.nets.photos.autoencoder import PhotoDecoder, PhotoEncoder
from wherewhat.nets.photos.controls import (
    MEASURED,
    MEASUREMENTS,
    POSE,
    ControlReader,
    Summary,
    has_pose,
)
from wherewhat.nets.photos.descriptions import KINDS, SPOT
from wherewhat.nets.photos.pose import Pose

logger = logging.getLogger(__name__)

_BATCH, _SPOT_BATCHES = 128, 16


def prepare(
    encoder: PhotoEncoder, decoder: PhotoDecoder, sample: PictureSample, values: Tensor
) -> None:
    """Fill `values` with the controls and spots' places of the sample, then of its mirror images.

    A model that is being fine-tuned keeps the controls that it has.
    """
    reader = encoder.controls
    if reader.feature_weights.any():
        summary = summaries(reader, sample, fit_statistics=False)
    else:
        backbone = reader.backbone.load_published()
        backbone.load_state_dict(backbone.state_dict())  # Rounded as in the model file.
        key = cache_key(reader, sample)
        summary = fitted_summaries(reader, sample, key)
        logger.info("Finding the controls.")
        _fix_controls(encoder, decoder, sample, summary, key)
    found = [_values(reader, sample, summary)]
    if len(values) > len(sample):
        mirrored = sample.mirrored()
        found.append(_values(reader, mirrored, summaries(reader, mirrored, fit_statistics=False)))
    values.copy_(torch.cat(found))


def _values(reader: ControlReader, sample: PictureSample, summary: Summary) -> Tensor:
    device, parts = reader.bias.device, []
    for rows in sample.batches(_BATCH):
        some = Summary(*(part[rows].to(device, torch.float32) for part in summary))
        controls, place = reader.with_spot(reader.controls(some), sample.images(rows).to(device))
        parts.append(torch.cat([controls, place], dim=1))
    return torch.cat(parts)


def _fix_controls(
    encoder: PhotoEncoder, decoder: PhotoDecoder, sample: PictureSample, summary: Summary, key: str
) -> None:
    reader, notes = encoder.controls, encoder.notes
    # The first measurements are the pose. The networks see the subject at its usual size.
    poses = summary.measurements[:, : len(POSE)].clone()
    poses[:, POSE.index("size")] -= reader.usual_log_size.cpu()
    poses *= torch.tensor([name in MEASURED[reader.framing] for name in POSE])
    backdrop = reader.finder.backdrop.cpu()

    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        for rows in sample.batches(_BATCH):
            images = sample.images(rows)
            is_posed = has_pose(reader.framing)
            yield images, Pose(*poses[rows].T).undo(images, backdrop) if is_posed else images

    mirrored = (
        None if has_pose(reader.framing) else mirrored_summaries(reader, sample, key).features
    )
    looks = Appearance.of(batches())
    found = find_controls(summary, mirrored, looks, reader.framing, len(reader.bias))
    reader.feature_weights.copy_(found.feature_weights)
    reader.measurement_weights.copy_(found.measurement_weights)
    reader.bias.copy_(found.bias)

    is_measured = torch.tensor([kind in MEASUREMENTS for kind in found.kinds])
    first = (images for images, _ in islice(batches(), _SPOT_BATCHES))
    if spot := find_spot(first, reader.layout, found.values[: _SPOT_BATCHES * _BATCH], is_measured):
        _fix_spot(reader, spot)
        found.kinds[spot.control] = SPOT
    for geometry in (encoder.details.geometry, decoder.geometry):
        geometry.to_pose.copy_(_to_pose(found, poses))
        geometry.usual_pose.copy_(poses.mean(0))
        geometry.backdrop.copy_(backdrop)
        geometry.is_spot.copy_(reader.spots.gains != 0)

    unposed = (images for _, images in batches())
    places, kinds = places_and_kinds(unposed, found.values, is_measured, notes.places.shape[1:])
    places[[name in POSE for name in found.kinds]] = 1  # A pose moves the whole picture.
    names = [name or kind for name, kind in zip(found.kinds, kinds, strict=True)]
    notes.kinds.copy_(torch.tensor([KINDS.index(name) for name in names]))
    notes.places.copy_(places)
    decoder.places.copy_(places)


def _fix_spot(reader: ControlReader, spot: Spot) -> None:
    for weights in (reader.feature_weights, reader.measurement_weights, reader.bias):
        weights[..., spot.control] *= spot.kept
    reader.bias[spot.control] += spot.bias
    reader.spots.weights.copy_(spot.weights)
    reader.spots.floor.copy_(spot.floor)
    reader.spots.gains[spot.control] = spot.gain


def _to_pose(found: Controls, poses: Tensor) -> Tensor:
    """Each control of the pose is that measurement, standardised."""
    is_its_own = torch.tensor([[name == part for part in POSE] for name in found.kinds])
    return is_its_own * poses.std(0).nan_to_num()

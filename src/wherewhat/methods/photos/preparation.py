"""What happens before the first step: the controls are found, and read from every picture."""

import logging
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from wherewhat.methods.photos.appearance import Appearance, appears_anywhere, places_and_kinds
from wherewhat.methods.photos.discovery import Controls, find_controls
from wherewhat.methods.photos.summaries import fitted_summaries, summaries
from wherewhat.methods.pictures import PictureSample
from wherewhat.nets.photos.autoencoder import PhotoDecoder, PhotoEncoder
from wherewhat.nets.photos.controls import MEASURED, POSE, Summary, has_pose
from wherewhat.nets.photos.descriptions import KINDS
from wherewhat.nets.photos.pose import Pose

logger = logging.getLogger(__name__)

_BATCH = 128


def prepare(
    encoder: PhotoEncoder, decoder: PhotoDecoder, sample: PictureSample, values: Tensor
) -> None:
    """Fill `values` with the controls of the sample, and of its mirror images if there is room.

    A model that is being fine-tuned keeps the controls that it has.
    """
    reader = encoder.controls
    if reader.feature_weights.any():
        summary = summaries(reader, sample, fit_statistics=False)
    else:
        backbone = reader.backbone.load_published()
        backbone.load_state_dict(backbone.state_dict())  # Rounded as in the model file.
        summary = fitted_summaries(reader, sample)
        logger.info("Finding the controls.")
        _fix_controls(encoder, decoder, sample, summary)
    found = [summary]
    if len(values) > len(sample):
        found.append(summaries(reader, sample.mirrored(), fit_statistics=False))
    device = values.device
    batches = (
        Summary(features.to(device, torch.float32), measurements.to(device))
        for each in found
        for features, measurements in zip(*(part.split(_BATCH) for part in each), strict=True)
    )
    values.copy_(torch.cat([reader.controls(batch) for batch in batches]))


def _fix_controls(
    encoder: PhotoEncoder, decoder: PhotoDecoder, sample: PictureSample, summary: Summary
) -> None:
    reader, notes = encoder.controls, encoder.notes
    # The first measurements are the pose. The networks see the subject at its usual size.
    poses = summary.measurements[:, : len(POSE)].clone()
    poses[:, POSE.index("size")] -= reader.usual_log_size.cpu()
    poses *= torch.tensor([name in MEASURED[reader.framing] for name in POSE])
    backdrop = reader.finder.backdrop.cpu()

    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        for rows in np.array_split(np.arange(len(sample)), -(-len(sample) // _BATCH)):
            images = sample.images(rows)
            is_posed = has_pose(reader.framing)
            yield images, Pose(*poses[rows].T).undo(images, backdrop) if is_posed else images

    found = find_controls(summary, Appearance.of(batches()), reader.framing, len(reader.bias))
    reader.feature_weights.copy_(found.feature_weights)
    reader.measurement_weights.copy_(found.measurement_weights)
    reader.bias.copy_(found.bias)
    for geometry in (encoder.details.geometry, decoder.geometry):
        geometry.to_pose.copy_(_to_pose(found, poses))
        geometry.usual_pose.copy_(poses.mean(0))
        geometry.backdrop.copy_(backdrop)

    is_measured = torch.tensor([name is not None for name in found.measured])
    unposed = (images for _, images in batches())
    places, kinds = places_and_kinds(unposed, found.values, is_measured, notes.places.shape[1:])
    places[[name in POSE for name in found.measured]] = 1  # A pose moves the whole picture.
    names = [name or kind for name, kind in zip(found.measured, kinds, strict=True)]
    notes.kinds.copy_(torch.tensor([KINDS.index(name) for name in names]))
    notes.anywhere.copy_(appears_anywhere(summary.features, found.feature_weights, found.values))
    notes.places.copy_(places)
    decoder.places.copy_(places)


def _to_pose(found: Controls, poses: Tensor) -> Tensor:
    """Each control of the pose is that measurement, standardised."""
    is_its_own = torch.tensor([[name == part for part in POSE] for name in found.measured])
    return is_its_own * poses.std(0).nan_to_num()

"""Passing the training pictures through the backbone, once. The result is cached."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional

from wherewhat.files import cache_dir, write_atomic
from wherewhat.methods.pictures import PictureSample
from wherewhat.nets.layout import centre_weights
from wherewhat.nets.photos.controls import ControlReader, Summary
from wherewhat.progress import progress_bar

logger = logging.getLogger(__name__)

# Raise this whenever the same pictures and settings would give other summaries.
_VERSION = 2
_CACHED_ENTRIES = 24
_BATCH, _EXAMPLES, _FOR_STATISTICS, _MIRRORED = 24, 32, 984, 600
_RIDGE = 3.0
_STATISTICS = ("usual_map", "to_channels", "subject_probe")


def fitted_summaries(reader: ControlReader, sample: PictureSample, key: str) -> Summary:
    """Fit all of the reader but its last, linear step, and summarise the pictures with it."""
    device = reader.bias.device
    images = sample.images(slice(_FOR_STATISTICS)).to(device)
    if reader.framing != "scene":
        reader.finder.fit(images)
        sizes = [reader.finder(some).log_size for some in images.split(_BATCH)]
        reader.usual_log_size.copy_(torch.cat(sizes).median())
    return _cached(reader, key, lambda: summaries(reader, sample, fit_statistics=True))


def mirrored_summaries(reader: ControlReader, sample: PictureSample, key: str) -> Summary:
    """Of the mirror images of the sample's first pictures, by a reader fitted to that sample."""
    first = PictureSample(sample.pictures, min(_MIRRORED, len(sample)), is_mirrored=True)
    key = f"{key}-mirrored"
    return _cached(reader, key, lambda: summaries(reader, first, fit_statistics=False))


def _cached(reader: ControlReader, key: str, compute: Callable[[], Summary]) -> Summary:
    """The reader's statistics are stored and restored with the summary."""
    path = cache_dir() / "features" / f"{key}.safetensors"
    with suppress(OSError, SafetensorError):  # A missing or damaged entry is computed again.
        stored = load_file(path)
        for name in _STATISTICS:
            reader.get_buffer(name).copy_(stored[name])
        path.touch()
        return Summary(stored["features"], stored["measurements"])
    summary = compute()
    stored = {name: reader.get_buffer(name).cpu() for name in _STATISTICS} | summary._asdict()
    write_atomic(path, save(stored))
    by_use = sorted(path.parent.glob("*.safetensors"), key=lambda entry: entry.stat().st_mtime)
    for unused in by_use[:-_CACHED_ENTRIES]:
        unused.unlink(missing_ok=True)
    return summary


def summaries(reader: ControlReader, sample: PictureSample, fit_statistics: bool) -> Summary:
    """Of every picture, on the CPU, with the features in float16."""
    device = reader.bias.device
    fast = reader.accelerated(sample.images(slice(_EXAMPLES)).to(device))
    batches = sample.batches(_BATCH)
    waiting, parts = [], []
    with progress_bar("Reading the pictures' features", len(sample)) as bar:
        for rows in batches:
            waiting.append(fast.view(sample.images(rows).to(device)))
            bar.advance(len(waiting[-1].images))
            if fit_statistics and (rows.stop >= _FOR_STATISTICS or rows == batches[-1]):
                _fit_statistics(reader, torch.cat([view.maps for view in waiting]).cpu())
                fit_statistics = False
            while waiting and not fit_statistics:
                features, measurements = reader.summary(waiting.pop(0))
                parts.append((features.to("cpu", torch.float16), measurements.cpu()))
    return Summary(*map(torch.cat, zip(*parts, strict=True)))


def _fit_statistics(reader: ControlReader, maps: Tensor) -> None:
    """The mean map, the channels that vary most, and a linear probe for the subject.

    The probe learns which features are usual in the middle of a picture. It then finds them
    wherever they are.
    """
    usual = maps.mean(0)
    deviations = (maps - usual).flatten(0, 2)
    channels = torch.linalg.eigh(deviations.T @ deviations).eigenvectors.flip(1)
    centre = centre_weights(usual[..., 0], power=2)
    targets, rows = (centre / centre.max()).expand(len(maps), -1, -1).flatten(), maps.flatten(0, 2)
    mean = rows.mean(0)
    gram = rows.T @ rows
    ridge = (_RIDGE * gram.diagonal().mean() + 1e-6) * torch.eye(len(gram))
    slope = torch.linalg.solve(
        gram - len(rows) * torch.outer(mean, mean) + ridge, rows.T @ (targets - targets.mean())
    )
    reader.usual_map.copy_(usual)
    reader.to_channels.copy_(channels[:, : reader.to_channels.shape[1]])
    reader.subject_probe.copy_(functional.pad(slope, (0, 1), value=targets.mean() - mean @ slope))


def cache_key(reader: ControlReader, sample: PictureSample) -> str:
    """It reads every picture of the sample."""
    backbone = reader.backbone.weight_file.sha256_start
    settings = (_VERSION, backbone, reader.layout, reader.framing, len(sample))
    digest = hashlib.sha256(repr(settings).encode())
    for rows in np.array_split(sample.rows, len(sample.rows) // 256 + 1):
        digest.update(np.ascontiguousarray(sample.pictures.pixels(rows)).data)
    return digest.hexdigest()[:32]

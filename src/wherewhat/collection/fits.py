"""Each picture's codes, and how badly the model reconstructs it from them."""

import numpy as np
from torch.nn import functional

from wherewhat.errors import ModelError
from wherewhat.metrics.batches import batch_for, measuring, require_finite, slices
from wherewhat.metrics.labelled import unusable_code
from wherewhat.progress import progress_bar
from wherewhat.protocols import CodeModel, Pictures
from wherewhat.sizes import height_width
from wherewhat.visualization import tiles

_CELLS = 8
# A cell that is nearly always perfect must not make a speck of dust the worst fit.
_FLOOR = 0.1


def encode_and_fit(model: CodeModel, pictures: Pictures) -> tuple[np.ndarray, np.ndarray | None]:
    """N×d codes, and N misfits if the model has a trained generator."""
    can_reconstruct = tiles.has_trained_generator(model)
    size = height_width(pictures.resolution)
    cells = (min(size[0], _CELLS), min(size[1], _CELLS))
    codes = np.empty((len(pictures), model.latent_dim), np.float32)
    errors = np.empty((len(pictures), cells[0] * cells[1]), np.float32)
    with measuring(), progress_bar("encoding", len(pictures)) as bar:
        for part in slices(len(pictures), batch_for(max(size), model.device)):
            images = pictures.images(np.arange(part.start, part.stop))
            read = model.encode(images)
            codes[part] = read.numpy(force=True)
            if bad := unusable_code(codes[part]):
                raise ModelError(
                    f"The encoder gives {codes[part][bad]} for code {bad[1]} of picture "
                    f"{part.start + bad[0]}. Codes must be finite."
                )
            if can_reconstruct:
                squared = (require_finite(model.generate(read)) - images).square().mean(1)
                errors[part] = functional.adaptive_avg_pool2d(squared, cells).flatten(1).numpy()
            bar.advance(len(images))
    return codes, misfits(errors) if can_reconstruct else None


def misfits(errors: np.ndarray) -> np.ndarray:
    """From N×cells squared errors: each picture's mean error, where a typical picture has 1.

    Each cell counts against its own usual error. So a picture that is wrong where the others are
    easy, as in the background, ranks above one that only has a busy pattern in the usual place.
    """
    usual = errors.mean(0)
    relative = (errors / (usual + _FLOOR * usual.mean() + 1e-12)).mean(1)
    return relative / (np.median(relative) or relative.mean() or 1)

"""What a `photos` model knows that helps to edit a photograph: its motion and its features."""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.nets.photos.autoencoder import PhotoDecoder, PhotoEncoder


class EditingAids:
    """Results lie on the CPU. Lengths are in pixels of the model's picture."""

    def __init__(self, encoder: PhotoEncoder, decoder: PhotoDecoder) -> None:
        self._reader, self._geometry = encoder.controls, decoder.geometry
        self._size = (decoder.layout.height, decoder.layout.width)
        self._device = self._reader.bias.device
        is_pose = self._geometry.to_pose.any(1)
        self.pose_controls: list[int] = is_pose.nonzero()[:, 0].tolist()
        """Those that shift, scale or turn the whole subject, and change nothing else."""
        colour = self._reader.finder.backdrop.cpu()[:, None, None] / 2 + 0.5
        self.backdrop = None if self._reader.framing == "scene" else colour
        """C×1×1: the colour behind the subject of the training pictures, if they have one."""

    @property
    def usual_features(self) -> Tensor:
        """F×h×w: the mean of `features` over the training pictures."""
        return self._reader.usual_map.movedim(-1, 0).cpu()

    @torch.no_grad()
    def features(self, images: Tensor, grid: tuple[int, int] | None = None) -> Tensor:
        """N×F×rows×columns: the backbone's view of N×C×H×W images of any size."""
        backbone, (rows, columns) = self._reader.backbone, grid or self._reader.grid
        *_, (_, stride) = backbone.feature_info.values()
        scaled = functional.interpolate(
            images.cpu(), (stride * rows, stride * columns), mode="bicubic", antialias=True
        )
        return backbone(scaled.clamp(0, 1).to(self._device)).cpu()

    @torch.no_grad()
    def flow(self, before: Tensor, after: Tensor, points: Tensor) -> Tensor:
        """N×2×h×w: from each point of the pictures `after` to where its content was `before`.

        The codes are N×d. The points are 2×h×w, across and down, and may lie beyond the picture.
        """
        unit, count = max(self._size) / 2, len(self._reader.bias)
        centre = torch.tensor(self._size[::-1])[:, None, None] / 2
        x, y = ((points - centre) / unit).to(self._device)
        old, new = (codes[:, :count].to(self._device) for codes in (before, after))
        origins = self._geometry.origins(x, y, old, new, self._size)
        return torch.stack(origins, dim=1).cpu() * unit + centre - points

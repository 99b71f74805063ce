"""What a `photos` model knows that helps to edit a photograph: its motion and its features."""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.nets.layout import centre_weights
from wherewhat.nets.photos.autoencoder import PhotoDecoder, PhotoEncoder

# The whole way to the discriminator's taste gives speckles and burnt highlights.
_SHARPNESS = 0.7


class PhotoAids:
    """Implements `EditingAids`, which explains each member."""

    def __init__(self, encoder: PhotoEncoder, decoder: PhotoDecoder) -> None:
        self._reader, self._geometry = encoder.controls, decoder.geometry
        self._decoder = decoder
        self._size = (decoder.layout.height, decoder.layout.width)
        self._device = self._reader.bias.device
        is_pose = self._geometry.to_pose.any(1)
        self.pose_controls: list[int] = is_pose.nonzero()[:, 0].tolist()
        self.local_controls = encoder.notes.local_controls() if decoder.mapping else []
        colour = self._reader.finder.backdrop.cpu()[:, None, None] / 2 + 0.5
        self.backdrop = None if self._reader.framing == "scene" else colour

    @torch.no_grad()
    def sharp(self, codes: Tensor) -> Tensor:
        images = self._decoder(codes.to(self._device), (), sharp=_SHARPNESS)
        return (images / 2 + 0.5).clamp(0, 1).cpu()

    @torch.no_grad()
    def typicality(self, images: Tensor) -> Tensor:
        usual = self._reader.usual_map
        mean, weights = usual.mean((0, 1)), centre_weights(usual[..., 0], power=1)[..., None]
        maps = self._reader.view(images.to(self._device) * 2 - 1).maps
        own, theirs = (((each - mean) * weights).flatten(-3) for each in (maps, usual))
        return functional.cosine_similarity(own, theirs[None]).cpu()

    @torch.no_grad()
    def features(self, images: Tensor, rows: int, columns: int) -> Tensor:
        backbone = self._reader.backbone
        *_, (_, stride) = backbone.feature_info.values()
        scaled = functional.interpolate(
            images.cpu(), (stride * rows, stride * columns), mode="bicubic", antialias=True
        )
        return backbone(scaled.clamp(0, 1).to(self._device)).cpu()

    def centrality(self, features: Tensor | None = None) -> Tensor:
        maps = self._reader.usual_map.cpu() if features is None else features.movedim(0, -1)
        probe = self._reader.subject_probe.cpu()
        return maps @ probe[:-1] + probe[-1]

    @torch.no_grad()
    def flow(self, before: Tensor, after: Tensor, points: Tensor) -> Tensor:
        unit, count = max(self._size) / 2, len(self._reader.bias)
        centre = torch.tensor(self._size[::-1])[:, None, None] / 2
        x, y = ((points - centre) / unit).to(self._device)
        old, new = (codes[:, :count].to(self._device) for codes in (before, after))
        origins = self._geometry.origins(x, y, old, new, self._size)
        return torch.stack(origins, dim=1).cpu() * unit + centre - points

"""The generator of `dials`: a list of layers, then Paint, Turn and Place."""

from torch import Tensor, nn

from wherewhat.nets import placement
from wherewhat.nets.dials.angles import Dials, angles_of
from wherewhat.nets.dials.paint import Paint
from wherewhat.nets.dials.turning import turned
from wherewhat.nets.generator import LayeredGenerator
from wherewhat.nets.layer_list import LayerList


class DialGenerator(LayeredGenerator):
    """Each code turns a dial. In place of codes it also takes their N×d×2 directions."""

    def __init__(self, architecture: LayerList) -> None:
        paint = architecture.row("Paint")
        super().__init__(architecture, axes=2, extra_planes=paint.codes if paint else 0)
        self.pose_codes = architecture.pose_codes
        self.paint_codes = slice(len(self.has_mask), architecture.latent_dim - self.pose_codes)
        self.paint = None
        if paint:
            self.paint = Paint(architecture.channels, paint.codes)
            self._add_finishing(paint, self.paint, masked=True)
        for row in filter(None, map(architecture.row, ("Turn", "Place"))):
            self._add_finishing(row)
        self.dials = Dials(architecture.latent_dim)

    def _inputs(self, codes: Tensor) -> Tensor:
        return codes if codes.dim() == 3 else self.dials.directions(codes)

    def _colour(self, planes: Tensor, inputs: Tensor) -> Tensor:
        return planes if self.paint is None else self.paint(planes, inputs[:, self.paint_codes])

    def _masks_of(self, layer: nn.Module, x: Tensor) -> Tensor | None:
        if layer is self.to_image and self.paint is not None:
            return self.paint.shares(layer(x))[:, 1:]
        return super()._masks_of(layer, x)

    def _move(self, x: Tensor, inputs: Tensor) -> Tensor:
        if not self.pose_codes:
            return x
        angles = angles_of(inputs[:, -self.pose_codes :])
        if self.pose_codes > placement.CODES:
            x = turned(x, angles[:, 0])
        return placement.apply_dials(x, angles[:, -placement.CODES :])

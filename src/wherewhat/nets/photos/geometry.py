"""How the controls move pixels: exactly for the pose, and by a learned flow for the others."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhat.nets.photos.controls import POSE
from wherewhat.nets.photos.pose import Pose, coordinates, sampled_at

_PRESENCE_SLOPE = 4.0
_FLOW_POINTS, _FLOW_GAIN, _INVERSION_STEPS = 7, 0.1, 4


class Geometry(nn.Module):
    """The networks work with pose and flow taken out, so detail moves along with the subject."""

    to_pose: Tensor
    usual_pose: Tensor
    backdrop: Tensor
    is_spot: Tensor

    def __init__(self, controls: int, channels: int, has_pose: bool) -> None:
        super().__init__()
        self.has_pose = has_pose
        self.flow = nn.Parameter(torch.zeros(controls, 2 * _FLOW_POINTS**2))
        self.register_buffer("to_pose", torch.zeros(controls, len(POSE)))
        self.register_buffer("usual_pose", torch.zeros(len(POSE)))
        self.register_buffer("backdrop", torch.zeros(channels))
        self.register_buffer("is_spot", torch.zeros(controls))

    @property
    def may_have_spot(self) -> bool:
        """False only where asking is free: a GPU would stall, and a traced graph cannot branch."""
        can_ask = self.training and self.is_spot.is_cpu and not torch.compiler.is_compiling()
        return not can_ask or bool(self.is_spot.any())

    def presence(self, controls: Tensor) -> Tensor:
        """N values from 0 to 1: how fully the spot is there."""
        return (_PRESENCE_SLOPE * (controls * self.is_spot).sum(1)).sigmoid() * self.is_spot.sum()

    def with_place(self, latents: Tensor, place: Tensor) -> Tensor:
        kept = torch.where(self.is_spot.sum() > 0, place, latents[:, -2:])
        return torch.cat([latents[:, :-2], kept], dim=1)

    def unposed_place(self, place: Tensor, controls: Tensor) -> Tensor:
        if not self.has_pose:
            return place
        return torch.cat(self._pose(controls).to_canonical(*place.T[..., None, None]), 1)[..., 0]

    def appearance(self, controls: Tensor) -> Tensor:
        """The controls with those of the pose at 0, so that nothing else can depend on them."""
        return controls * (self.to_pose.abs().sum(1) == 0) if self.has_pose else controls

    def unposed(self, images: Tensor, controls: Tensor) -> Tensor:
        return self._pose(controls).undo(images, self.backdrop) if self.has_pose else images

    def posed(self, images: Tensor, controls: Tensor) -> Tensor:
        return self._pose(controls).apply(images, self.backdrop) if self.has_pose else images

    def posed_maps(self, maps: Tensor, controls: Tensor) -> Tensor:
        return self._pose(controls).apply(maps, maps.new_zeros(1)) if self.has_pose else maps

    def flowed(self, images: Tensor, appearance: Tensor) -> Tensor:
        """The flow is smooth and linear in the controls, so their negative about undoes it."""
        with torch.autocast(images.device.type, enabled=False):
            flow, (x, y) = self._flow(appearance, images.shape[2:]), coordinates(images)
            return sampled_at(images.float(), x + flow[:, 0], y + flow[:, 1])

    def origins(
        self, x: Tensor, y: Tensor, before: Tensor, after: Tensor, size: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """N×h×w each: where h×w points of the pictures with the controls `after` were `before`."""
        x, y = self._pose(after).to_canonical(x, y)
        old, new = (self._flow(self.appearance(each), size) for each in (before, after))
        goal = torch.stack([x, y], dim=1) + sampled_at(new, x, y)
        for _ in range(_INVERSION_STEPS):
            x, y = (goal - sampled_at(old, x, y)).unbind(1)
        return self._pose(before).to_picture(x, y)

    def _flow(self, appearance: Tensor, size: Sequence[int]) -> Tensor:
        flow = (_FLOW_GAIN * appearance @ self.flow).unflatten(1, (2, _FLOW_POINTS, -1))
        return functional.interpolate(flow, tuple(size), mode="bilinear", align_corners=True)

    def _pose(self, controls: Tensor) -> Pose:
        with torch.autocast(controls.device.type, enabled=False):
            return Pose(*(self.usual_pose + controls @ self.to_pose).unbind(1))

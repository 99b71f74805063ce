"""A located subject, and the change that other codes make to it."""

from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from wherewhat.editing.backdrop import only_recolours, plain_backdrop, subject_share
from wherewhat.editing.canvas import Canvas
from wherewhat.editing.change import Change, Pose
from wherewhat.editing.cloning import Part
from wherewhat.editing.motion import optical_flow
from wherewhat.editing.propagation import Propagation
from wherewhat.editing.spots import Spots
from wherewhat.metrics.batches import decoded
from wherewhat.protocols import CodeModel

# Pictures that are decoded on the way to the new codes, for the optical flow.
_FLOW_STEPS, _FLOW_STEPS_IF_KNOWN = 6, 4
_TRIAL_STEP = 3.0


class Subject:
    def __init__(
        self, model: CodeModel, canvas: Canvas, codes: Tensor, reconstruction: Tensor, fit: float
    ) -> None:
        self._model = model
        self._canvas = canvas
        self._codes = codes
        self._old = reconstruction
        self._fit = fit
        self._seen = canvas.frame.seen
        self._usual_backdrop = model.aids.backdrop if model.aids else None
        self._backdrop = plain_backdrop(self._seen, self._usual_backdrop)

    def prepare(self) -> None:
        """Do now what the first change would, so that it is as quick as the others."""
        _ = self._propagation, self._model.aids and self._spots

    def change(self, codes: Tensor) -> Change:
        """The model first changes the subject's appearance where it is, and then its pose."""
        model, canvas, old = self._model, self._canvas, self._old
        codes, pose = self._without_pose(codes.to(self._codes))
        if torch.equal(codes, self._codes):
            return Change(canvas, old, old, pose=pose)
        step = codes - self._codes
        moved = set((step.abs() > 1e-6).nonzero()[:, 0].tolist())
        is_taught = any(moved <= set(each.codes) for each in model.controls.values())
        several = len(moved) > 1 and not is_taught
        removal = self._spots.removed_by(step) if model.aids else None
        change_to = partial(Change, canvas, old, removal=removal, pose=pose, several=several)
        if self._only_recolours(step):
            return change_to(decoded(model, codes[None])[0], backdrop=self._backdrop)
        steps = _FLOW_STEPS_IF_KNOWN if model.aids else _FLOW_STEPS
        path = torch.lerp(self._codes, codes, torch.linspace(0, 1, steps + 1)[:, None])
        images = torch.cat([old[None], decoded(model, path[1:])])
        known = None
        if model.aids:
            points = canvas.cropped(canvas.points)
            known = model.aids.flow(path[:-1], codes.expand(steps, -1), points)
        flow = optical_flow(images, known)
        new = images[-1]
        part = self._part(codes, moved, new)
        is_local = part is not None and part.is_whole_edit
        is_broad = bool(model.aids and model.aids.local_controls) and not is_local
        propagation = None if is_local else self._propagation
        return change_to(new, flow=flow, propagation=propagation, part=part, is_broad=is_broad)

    def _part(self, codes: Tensor, moved: set[int], new: Tensor) -> Part | None:
        model, aids = self._model, self._model.aids
        if not aids or not (local := sorted(moved.intersection(aids.local_controls))):
            return None
        is_whole_edit = len(local) == len(moved)
        without = self._old
        if not is_whole_edit:
            without = decoded(model, self._holding(codes, local)[None])[0]
        place = model.masks(codes[None])[0, local].amax(0)
        return Part(new - without, place, aids.sharp(codes[None])[0], self._fit, is_whole_edit)

    def _holding(self, codes: Tensor, controls: list[int]) -> Tensor:
        """The codes, with these controls back at the subject's own values."""
        held = codes.clone()
        held[controls] = self._codes[controls]
        return held

    def _without_pose(self, codes: Tensor) -> tuple[Tensor, Pose | None]:
        if not (aids := self._model.aids) or aids.backdrop is None:
            return codes, None
        held = self._holding(codes, aids.pose_controls)
        if torch.equal(held, codes):
            return codes, None
        flow = aids.flow(held[None], codes[None], self._canvas.points)[0]
        return held, Pose(flow, aids.backdrop if self._backdrop is None else self._backdrop)

    def _only_recolours(self, step: Tensor) -> bool:
        if self._backdrop is None or not subject_share(self._seen, self._backdrop).any():
            return False
        # Judged on the typical picture, since the model may decode this one's outline badly.
        half = normalize(step, dim=0) * _TRIAL_STEP / 2
        low, high = decoded(self._model, torch.stack([-half, half]))
        return only_recolours(low, high, self._usual_backdrop)

    @cached_property
    def _spots(self) -> Spots:
        return Spots(self._model, self._seen, self._backdrop)

    @cached_property
    def _propagation(self) -> Propagation | None:
        if not self._model.photographic or self._backdrop is not None:
            return None
        return Propagation(self._canvas, self._old, self._model.aids)

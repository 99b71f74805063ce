"""Whether a set of N×C×R×R pictures shows an object that turns."""

from torch import Tensor

from wherewhat.methods.adversarial.pose import total_variance
from wherewhat.nets import placement
from wherewhat.nets.dials.turning import best_turns, rings_of, turned

_LEFT_AFTER_TURNING = 0.6
_ROUNDS = 4


def object_turns(images: Tensor) -> bool:
    """True if the centred objects grow clearly more alike once each is turned to fit the rest."""
    centred = placement.undo_dials(images, placement.measure_dials(images))
    rings, upright = rings_of(centred), centred[:1]
    for _ in range(_ROUNDS):
        upright = turned(centred, -best_turns(rings, rings_of(upright).mean(0)))
    return total_variance(upright) < _LEFT_AFTER_TURNING * total_variance(centred)

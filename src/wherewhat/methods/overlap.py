"""Our addition: measure what a colour says that another dial says too.

Samples set each dial on its own. If two agree in all real pictures, as do two colours of the same
hair, samples show combinations that G has never drawn.
"""

import torch
from torch import Tensor, nn

SECTORS = 16
# The table remembers about a thousand pictures, some four for each pair of sectors.
_UPDATE = 0.03
_SMOOTHING = 2e-4


class Overlap(nn.Module):
    """A running table of how often each sector of a dial meets each sector of another.

    Only pairs with a colour count, the dials from `first_colour` on: a price on the overlap of
    two outlines made the rooms' codes worse.
    """

    table: Tensor
    counted: Tensor

    def __init__(self, count: int, first_colour: int) -> None:
        super().__init__()
        dial = torch.arange(count).repeat_interleave(SECTORS)
        counted = (dial[:, None] < dial) & (dial >= first_colour)
        self.register_buffer("counted", counted, persistent=False)
        self.register_buffer("table", torch.empty(counted.shape))
        self.forget()

    def forward(self, beliefs: Tensor) -> tuple[Tensor, Tensor]:
        """From N×d×bins log probabilities: the pairs' summed mutual information, and their table.

        The running table stands in for the batch's, which is too small to estimate one. That also
        lets the gradient add up over the pieces of a batch.
        """
        sectors = beliefs.exp().unflatten(2, (SECTORS, -1)).sum(3).flatten(1)
        with torch.autocast(sectors.device.type, enabled=False):
            meetings = sectors.T @ sectors / len(sectors)
        alone = self.table[:, :SECTORS].sum(1)
        surprise = ((self.table + _SMOOTHING) / (alone[:, None] * alone + _SMOOTHING)).log()
        return (meetings * surprise * self.counted).sum(), meetings

    def remember(self, meetings: Tensor) -> None:
        self.table.lerp_(meetings, _UPDATE)

    def forget(self) -> None:
        self.table.fill_(SECTORS**-2)

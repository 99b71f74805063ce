"""One pass through either network, between public codes and public images.

There are no checks and no branches on the batch here, so that the passes can be exported.
"""

from collections.abc import Sequence

from torch import Tensor, nn


class GeneratorPass(nn.Module):
    """G(R·c) in [0, 1]. Without a noise of its own, every row gets the fixed one."""

    def __init__(
        self, generator: nn.Module, rotation: Tensor | None, fixed_noise: Sequence[Tensor]
    ) -> None:
        super().__init__()
        self.generator, self.rotation, self.fixed_noise = generator, rotation, fixed_noise

    def forward(self, codes: Tensor, noise: Sequence[Tensor] | None = None) -> Tensor:
        if self.rotation is not None:
            codes = codes @ self.rotation.T
        raw = self.generator(codes, self.fixed_noise if noise is None else noise)
        return (raw / 2 + 0.5).clamp(0, 1)


class EncoderPass(nn.Module):
    """Rᵀ·Q(x), for x in [0, 1]."""

    def __init__(self, recognizer: nn.Module, rotation: Tensor | None) -> None:
        super().__init__()
        self.recognizer, self.rotation = recognizer, rotation

    def forward(self, images: Tensor) -> Tensor:
        codes = self.recognizer(images * 2 - 1)
        return codes if self.rotation is None else codes @ self.rotation

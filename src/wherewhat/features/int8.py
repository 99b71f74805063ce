"""Linear layers in 8-bit integers, for reading many pictures on an x86 CPU.

The scales are static, from a few example pictures, and are shared out between the inputs and the
weights as in SmoothQuant (Xiao et al. 2023).
"""

import platform

import torch
from torch import Tensor, nn

_ZERO_POINT = 128
# Seven bits, since AVX2 adds pairs of products in 16 bits and would saturate.
_LARGEST_WEIGHT = 63
# A transformer's first block would cause over half of all the error.
_EXACT_LAYERS = 4


def is_available(device: torch.device) -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, inputs: Tensor) -> None:
        super().__init__()
        low, high = inputs.aminmax(dim=0)
        centre, reach = (low + high) / 2, (high - low) / 2 + 1e-3
        step = (reach / layer.weight.norm(dim=0).clamp_min(1e-6)).sqrt()
        step = step * (reach / step).max() / (_ZERO_POINT - 1)
        # The half makes the conversion to bytes, which truncates, round.
        self._gain, self._offset = 1 / step, _ZERO_POINT + 0.5 - centre / step
        weight = layer.weight * step
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / _LARGEST_WEIGHT
        rounded = (weight / self._scales[:, None]).round()
        mean_error = (weight - rounded * self._scales[:, None]) @ ((inputs.mean(0) - centre) / step)
        self._bias = layer.bias + layer.weight @ centre + mean_error
        self._packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        levels = torch.addcmul(self._offset, x, self._gain).clamp_(0, 255)
        return torch.ops.onednn.qlinear_pointwise(
            *(levels.to(torch.uint8), 1.0, _ZERO_POINT),
            *(self._packed, self._scales, self._zeros, self._bias),
            *(1.0, 0, torch.float32, "none", [], ""),
        )


@torch.no_grad()
def quantize(network: nn.Module, examples: Tensor) -> None:
    """Replace the network's linear layers, for inputs like the examples."""
    layers: dict[nn.Module, Int8Linear] = {}

    def calibrate(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        layers[layer] = Int8Linear(layer, inputs[0].flatten(0, -2))

    linear = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    for layer in linear[_EXACT_LAYERS:]:
        layer.register_forward_pre_hook(calibrate)
    network(examples)
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if child in layers:
                setattr(parent, name, layers[child])

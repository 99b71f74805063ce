"""Whether a run computes in bfloat16."""

import torch

from wherewhat.config.schema import Config
from wherewhat.errors import SettingsError

_BFLOAT16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")


def uses_bfloat16(config: Config, device: torch.device) -> bool:
    runtime = config.runtime
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu" and config.spec.bfloat16_on_cpu(config):
        native = any(map(torch.cpu.get_capabilities().get, _BFLOAT16_INSTRUCTIONS))
    if runtime.precision == "bfloat16" and device.type == "cuda" and not native:
        raise SettingsError("This GPU has no bfloat16. Set runtime.precision to auto or float32.")
    return runtime.precision == "bfloat16" or (runtime.precision == "auto" and native)

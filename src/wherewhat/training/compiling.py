"""`torch.compile` for the networks, once a run has lasted long enough to repay it."""

import logging
import warnings
from collections.abc import Iterable
from functools import cache

import torch
from torch import nn

from wherewhat.methods.settings import RuntimeSettings

logger = logging.getLogger(__name__)

# Where "auto" switches, by kind of device. On a CPU it never does: compiled steps were no faster.
AUTO_COMPILE_STEP = {"cuda": 5_000}


class Compiler:
    def __init__(
        self, runtime: RuntimeSettings, networks: Iterable[nn.Module], device: torch.device
    ) -> None:
        self.active = False
        self._networks, self._device = list(networks), device
        automatic = AUTO_COMPILE_STEP.get(device.type)
        self._first_step = {True: 0, False: None, "auto": automatic}[runtime.compile]

    def prepare(self, steps: int) -> None:
        """Call before each step. Without a compiler on the machine, nothing changes."""
        if self._first_step is None or steps < self._first_step:
            return
        self._first_step = None
        if _compiler_works(self._device):
            logger.info("Compiling the networks, which takes a minute or two.")
            for network in self._networks:
                network.compile(dynamic=False)
                # The methods that training calls in place of the network itself.
                for name in getattr(network, "compiled_calls", ()):
                    setattr(network, name, torch.compile(getattr(network, name), dynamic=False))
            self.active = True


@cache
def _compiler_works(device: torch.device) -> bool:
    """Whether a small function compiles here: it takes a C++ compiler, or Triton on a GPU."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device=device))
    except Exception as error:  # Each missing piece of a toolchain fails in its own way.
        logger.debug("Training without torch.compile: %s", error)
        return False
    return True

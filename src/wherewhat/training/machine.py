"""Setting the process, the device and the compiler up for training, and running out of memory."""

import logging
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from torch import nn

from wherewhat.devices import cuda_precision, keep_freed_memory
from wherewhat.errors import TrainingError
from wherewhat.methods.settings import Config, RuntimeSettings
from wherewhat.registry import method_of

logger = logging.getLogger(__name__)

_OUT_OF_MEMORY_WORDS = ("out of memory", "can't allocate memory", "not enough memory")

# Where "auto" switches, by kind of device. On a CPU it never does: compiled steps were no faster.
AUTO_COMPILE_STEP = {"cuda": 5_000}


@contextmanager
def tuned_for_training(config: Config, device: torch.device) -> Iterator[None]:
    """Faster library settings while the block runs; running out of memory names the cure."""
    try:
        with torch.enable_grad(), ExitStack() as stack:
            if device.type == "cuda":
                exact, cudnn = config.runtime.precision == "float32", torch.backends.cudnn
                stack.enter_context(cuda_precision("ieee" if exact else "tf32"))
                stack.callback(setattr, cudnn, "benchmark", cudnn.benchmark)
                cudnn.benchmark = True
            elif device.type == "cpu":
                keep_freed_memory()
            yield
    except (RuntimeError, MemoryError) as error:
        if not _is_out_of_memory(error):
            raise
        raise TrainingError(f"Out of memory on {device}. {_memory_advice(config)}") from error


@contextmanager
def without_denormals() -> Iterator[None]:
    """Adam's moments of a dead unit decay into denormal numbers, which are slow on Intel CPUs."""
    flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushing)


def _is_out_of_memory(error: Exception) -> bool:
    typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return typed or any(words in str(error).lower() for words in _OUT_OF_MEMORY_WORDS)


def _memory_advice(config: Config) -> str:
    group = method_of(config).group(config)
    current = min(config.runtime.micro_batch or config.batch, config.batch)
    if current <= group:
        return "The batch cannot be split further: lower it, --resolution, or the networks' widths."
    lower = max(current // 2 // group, 1) * group
    return f"Add --resume --set runtime.micro_batch={lower}: the same batch, taken in pieces."


class Compiler:
    """`torch.compile` for the networks, once a run has lasted long enough to repay it."""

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

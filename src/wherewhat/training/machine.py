"""Setting the process and the device up for training, and telling when memory runs out."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from wherewhat.devices import cuda_precision, keep_freed_memory
from wherewhat.errors import TrainingError
from wherewhat.methods.settings import Config
from wherewhat.registry import method_of

_OUT_OF_MEMORY_WORDS = ("out of memory", "can't allocate memory", "not enough memory")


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

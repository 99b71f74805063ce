"""SigLIP, which places pictures and phrases in one space."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wherewhat.errors import MissingDependencyError, import_extra
from wherewhat.files import cache_dir, write_array
from wherewhat.progress import progress_bar

logger = logging.getLogger(__name__)

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"

# It was trained at 224 px. A model's pictures are smaller, and this takes a third of the time.
_SIDE = 128
_TOKENS = 64
_BATCH = 16


class Siglip:
    """Vectors have unit length. They are slow to compute on a processor, so they are cached."""

    def __init__(self, device: torch.device) -> None:
        self._transformers = import_extra("transformers", "words", "Going by words")
        import_extra("sentencepiece", "words", "Going by words")
        self._device = device

    def pictures(self, images: Tensor) -> np.ndarray:
        """N×F, for N×C×H×W in [0, 1]."""

        def embed(some: Tensor) -> Any:
            pixels = functional.interpolate(some, (_SIDE, _SIDE), mode="bicubic", antialias=True)
            pixels = pixels.clamp(0, 1).expand(-1, 3, -1, -1).to(self._device) * 2 - 1
            return self._network.vision_model(pixels, interpolate_pos_encoding=True)

        return self._cached("embedding pictures", embed, images, images.numpy(force=True).tobytes())

    def phrases(self, texts: Sequence[str]) -> np.ndarray:
        def embed(some: Sequence[str]) -> Any:
            # Its vector is that of the last token, so the padding must be as in its training.
            tokens = self._tokenizer(
                list(some), padding="max_length", max_length=_TOKENS, truncation=True
            )
            return self._network.text_model(torch.tensor(tokens["input_ids"], device=self._device))

        return self._cached("embedding phrases", embed, texts, ascii(list(texts)).encode())

    @torch.no_grad()
    def _cached(self, task: str, embed: Callable[[Any], Any], items: Any, key: bytes) -> np.ndarray:
        digest = hashlib.sha256(f"{REVISION} {_SIDE} {len(items)} {task}".encode() + key)
        path = cache_dir() / "siglip" / f"{digest.hexdigest()[:32]}.npy"
        if not path.exists():
            parts = []
            with progress_bar(task, len(items)) as bar, self._fastest_precision():
                for start in range(0, len(items), _BATCH):
                    parts.append(embed(items[start : start + _BATCH]).pooler_output.float().cpu())
                    bar.advance(len(parts[-1]))
            write_array(path, functional.normalize(torch.cat(parts)).numpy())
        return np.load(path)

    def _fastest_precision(self) -> torch.autocast:
        """On a CPU that has it, bfloat16 is over three times as fast, and agrees closely."""
        has_bfloat16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
        return torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16)

    @cached_property
    def _network(self) -> Any:
        logger.info("Loading %s (810 MB, fetched once).", REPOSITORY)
        return self._fetched(self._transformers.SiglipModel).to(self._device).eval()

    @cached_property
    def _tokenizer(self) -> Any:
        return self._fetched(self._transformers.SiglipTokenizer)

    def _fetched(self, kind: Any) -> Any:
        logs = self._transformers.logging
        level = logs.get_verbosity()
        logs.set_verbosity_error()  # It warns of token ids that SigLIP does not use.
        try:
            return kind.from_pretrained(REPOSITORY, revision=REVISION)
        except Exception as error:  # Each HTTP client, and a damaged file, has its own classes.
            reason = str(error).partition("\n")[0][:100]
            raise MissingDependencyError(
                f"{REPOSITORY} could not be fetched from the Hugging Face Hub. Connect once, or "
                f"set HF_HOME to a cache that holds it. ({reason})"
            ) from error
        finally:
            logs.set_verbosity(level)

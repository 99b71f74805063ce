"""Safetensors files with a versioned JSON header and a checksum: models, and checkpoints."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from wherewhat.errors import ModelError
from wherewhat.files import PathLike, write_atomic
from wherewhat.migration import Fields, Tensors, upgrade_model

_OUR_KEY = "wherewhat"
_MAX_HEADER_BYTES = 100_000_000


class DamagedFileError(ModelError):
    """The file is one of ours, but its bytes are no longer those that were written."""


@dataclass(frozen=True)
class FileFormat:
    """A kind of file, and the newest version of it: the one that is written."""

    kind: str
    version: int
    upgrade: Callable[[Tensors, Fields, int], tuple[Tensors, Fields]] | None = None
    """Brings the content of an older version up to date."""

    def write(
        self, path: PathLike, tensors: Mapping[str, Tensor], header: Mapping[str, Any]
    ) -> None:
        plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        text = json.dumps(header, allow_nan=False)
        metadata = {
            _OUR_KEY: self.kind,
            "format_version": str(self.version),
            "header": text,
            "sha256": digest(plain, text),
        }
        write_atomic(path, safetensors.torch.save(plain, metadata))

    def read(self, path: Path, is_ours: bool = False) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the header. A foreign, a newer and a damaged file each say so.

        A file that `is_ours` by its place and name counts as damaged when it looks foreign.
        """
        if not is_ours and not _looks_like_ours(path):
            raise ModelError(
                f"{path} is not a wherewhat {self.kind} file. "
                "Give a run folder, or the model.safetensors in one."
            )
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                self._check_kind_and_version(path, metadata, is_ours)
                # Copies, so that replacing the file later cannot touch them.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise self.damaged(path, "it is cut short or overwritten") from error
        if digest(tensors, metadata.get("header", "")) != metadata.get("sha256"):
            raise self.damaged(path, "its checksum does not match")
        header, version = json.loads(metadata["header"]), int(metadata["format_version"])
        if self.upgrade and version < self.version:
            return self.upgrade(tensors, header, version)
        return tensors, header

    def wrote(self, path: Path) -> bool:
        """Whether the file is marked as one of this kind."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                return (file.metadata() or {}).get(_OUR_KEY) == self.kind
        except (safetensors.SafetensorError, OSError):
            return False

    def damaged(self, path: Path, reason: str) -> DamagedFileError:
        return DamagedFileError(
            f"The {self.kind} file {path} is damaged: {reason}. Restore it from a copy."
        )

    def _check_kind_and_version(
        self, path: Path, metadata: Mapping[str, str], is_ours: bool
    ) -> None:
        if (kind := metadata.get(_OUR_KEY)) != self.kind:
            if is_ours:
                raise self.damaged(path, "another kind of file was copied over it")
            raise ModelError(
                f"{path} is not a wherewhat {self.kind} file"
                + (f" but a {kind}. Give its run folder instead." if kind else ".")
            )
        version = metadata.get("format_version", "")
        if not version.isdecimal():
            raise self.damaged(path, "it has no format version")
        if int(version) > self.version:
            raise ModelError(
                f"{path} has format {version}, from a newer wherewhat; "
                f"this one reads up to {self.version}. Upgrade wherewhat."
            )


MODEL_FORMAT = FileFormat("model", 2, upgrade_model)


def digest(tensors: Mapping[str, Tensor], text: str = "") -> str:
    """SHA-256 of the text and of each tensor's name, shape and bytes."""
    state = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        tensor = tensors[name].detach().cpu()
        state.update(f"{name}{tuple(tensor.shape)}".encode())
        state.update(tensor.flatten().view(torch.uint8).numpy().data)
    return state.hexdigest()


def _looks_like_ours(path: Path) -> bool:
    """False for another format, or for whole safetensors headers without our key.

    A file that breaks off inside its header, or is empty, may have been ours.
    """
    with path.open("rb") as file:
        start = file.read(9)
        if len(start) < 9 or not any(start):
            return not any(start)
        length = int.from_bytes(start[:8], "little")
        if start[8:] != b"{" or length > _MAX_HEADER_BYTES:
            return False
        header = file.read(max(length - 1, 0))
    return len(header) < length - 1 or f'"{_OUR_KEY}"'.encode() in header

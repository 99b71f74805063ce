"""Finding pretrained weights: in the user's folder, in a cache, or at their publisher."""

import hashlib
import logging
import os
import shutil
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from wherewhat.errors import MissingDependencyError
from wherewhat.files import atomic_path, cache_dir

logger = logging.getLogger(__name__)

FOLDER_VARIABLE = "WHEREWHAT_WEIGHTS"

_CONNECT_SECONDS = 5
_HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str

    def __str__(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{_HUB_FILE}"


@dataclass(frozen=True)
class WeightFile:
    network: str
    file_name: str
    """Its name in the user's folder."""
    source: HubModel | str
    sha256_start: str

    def fetch(self) -> tuple[Path, str]:
        """The file, and the first 16 digits of its SHA-256. Once found it needs no network."""
        path = self._local() or self._download()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if not digest.startswith(self.sha256_start):
            raise self._wrong_file(path)
        return path, digest[:16]

    @contextmanager
    def pytorch_tensors(self) -> Iterator[tuple[dict[str, Tensor], str]]:
        """A .pth file's tensors and hash, for a block that loads them. No code in the file runs."""
        path, digest = self.fetch()
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            yield {str(key): torch.as_tensor(value) for key, value in state.items()}, digest
        except Exception as error:  # A foreign or damaged pickle can fail in any way.
            raise self._wrong_file(path) from error

    def _wrong_file(self, path: Path) -> MissingDependencyError:
        return MissingDependencyError(
            f"{path} is damaged, or is not the published {self.network} network. "
            f"Replace it with {self.source}"
        )

    def _local(self) -> Path | None:
        folders = [cache_dir() / "weights"]
        if chosen := os.environ.get(FOLDER_VARIABLE):
            folders.insert(0, Path(chosen).expanduser())
        for folder in folders:
            if (folder / self.file_name).is_file():
                return folder / self.file_name
        if isinstance(self.source, str):
            return None
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(
            self.source.repository, _HUB_FILE, revision=self.source.revision
        )
        return Path(cached) if isinstance(cached, str) else None

    def _download(self) -> Path:
        logger.info("Fetching the %s weights (once).", self.network)
        try:
            if isinstance(self.source, HubModel):
                return _from_hub(self.source)
            return _from_url(self.source, cache_dir() / "weights" / self.file_name)
        except Exception as error:  # Each version of each HTTP client has its own classes.
            raise MissingDependencyError(
                f"The {self.network} weights could not be fetched ({_reason(error)}). "
                f"Download {self.source}, save it as {self.file_name} in a folder, "
                f"and set {FOLDER_VARIABLE} to that folder."
            ) from error


def _from_hub(model: HubModel) -> Path:
    import huggingface_hub as hub

    # The download retries for half a minute when there is no network; this request does not.
    url = hub.hf_hub_url(model.repository, _HUB_FILE, revision=model.revision)
    hub.get_hf_file_metadata(url, timeout=_CONNECT_SECONDS)
    return Path(hub.hf_hub_download(model.repository, _HUB_FILE, revision=model.revision))


def _from_url(url: str, target: Path) -> Path:
    with (
        urllib.request.urlopen(url, timeout=_CONNECT_SECONDS) as response,
        atomic_path(target) as partial,
        partial.open("wb") as file,
    ):
        shutil.copyfileobj(response, file)
        if response.length:
            raise ConnectionError("the download broke off")
    return target


def http_status(error: BaseException) -> int | None:
    """huggingface_hub reports a refusal as a missing connection, with the status in its cause."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((response.status_code for response in responses if response is not None), None)


def _reason(error: BaseException) -> str:
    if status := http_status(error):
        return f"HTTP {status}"
    if type(error).__name__ == "OfflineModeIsEnabled":
        return "HF_HUB_OFFLINE is set"
    return str(error).partition("\n")[0][:100] or type(error).__name__

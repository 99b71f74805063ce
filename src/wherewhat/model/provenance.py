"""Where a model comes from: a public part in its file, and a local part in its run folder."""

import json
import logging
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from wherewhat.data.dataset import DataPart
from wherewhat.files import write_atomic

logger = logging.getLogger(__name__)

SOURCES_FILE_NAME = "wherewhat-sources.json"


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Provenance(_Record):
    """How a model was trained. It goes wherever the file goes, so it holds no local path.

    A model that was not trained here, such as a wrapped one, has the defaults.
    """

    wherewhat: str | None = None
    """The version that trained it."""
    method: str | None = None
    seed: int | None = None
    kimg: float | None = None
    data: str | None = None
    """A built-in set's address, or else the last part of the data's path."""
    data_fingerprint: str | None = None
    data_part: DataPart | None = None
    photographic: bool | None = None
    """Whether the data were photographs. Models of version 0.1 do not say."""
    read_options: dict[str, Any] = {}
    """How the pixels were read. The options that choose and label files are in the `DataSource`."""
    holdout: float = 0.0
    config: dict[str, Any] = {}
    """The run's settings, for `load_config`. Each method has its own schema."""
    alignment: dict[str, str | int] | None = None
    """The arguments with which `align` found the rotation."""


class DataSource(_Record):
    """What opens a model's training data and labels again on this machine."""

    data: str
    read_options: dict[str, Any] = {}


class _Sources(_Record):
    format_version: Literal[1] = 1
    by_fingerprint: dict[str, DataSource] = {}
    """Models that are kept in one folder may have learned from different pictures."""


def recorded_source(folder: Path, provenance: Provenance) -> DataSource | None:
    """The source that a run folder records for the model's pictures, if any."""
    return _read_sources(folder).get(provenance.data_fingerprint or "")


def record_source(folder: Path, provenance: Provenance, source: DataSource) -> None:
    sources, fingerprint = _read_sources(folder), provenance.data_fingerprint
    if fingerprint and sources.get(fingerprint) != source:
        content = _Sources(by_fingerprint=sources | {fingerprint: source}).model_dump()
        # Unlike pydantic, json can write and read a path that is not valid Unicode.
        write_atomic(folder / SOURCES_FILE_NAME, json.dumps(content, indent=2) + "\n")


def _read_sources(folder: Path) -> dict[str, DataSource]:
    path = folder / SOURCES_FILE_NAME
    try:
        return _Sources.model_validate(json.loads(path.read_bytes())).by_fingerprint
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        logger.warning("%s cannot be read, so the run does not know where its data is.", path)
        return {}

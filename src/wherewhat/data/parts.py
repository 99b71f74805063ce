"""A record of the rows of a larger data set that training was given."""

import base64
import zlib

import numpy as np
from pydantic import BaseModel, ConfigDict

from wherewhat.data.dataset import Dataset


class DataPart(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    of: str
    """The larger set's fingerprint."""
    count: int
    rows: str
    """The gaps between the rows, as 64-bit integers, compressed and in base64."""

    def row_numbers(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(base64.b64decode(self.rows)), "<i8").cumsum()


def describe_part(pictures: Dataset) -> DataPart | None:
    """Which rows of which data set these are, if they are a subset."""
    if (rows := pictures._rows) is None:
        return None
    gaps = np.diff(rows, prepend=0).astype("<i8").tobytes()  # These compress, and rows do not.
    packed = base64.b64encode(zlib.compress(gaps)).decode()
    return DataPart(of=pictures.manifest.fingerprint, count=len(rows), rows=packed)

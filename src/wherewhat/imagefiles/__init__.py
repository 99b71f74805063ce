"""Reading and writing one image file, with its depth, colour profile and metadata.

Training, editing and the explorer all read files through `open_image`.
"""

from wherewhat.imagefiles.metadata import Metadata
from wherewhat.imagefiles.original import Original, read_original
from wherewhat.imagefiles.raster import Raster
from wherewhat.imagefiles.reading import open_image
from wherewhat.imagefiles.writing import SUFFIXES, file_bytes, suffix_of

__all__ = [
    "SUFFIXES",
    "Metadata",
    "Original",
    "Raster",
    "file_bytes",
    "open_image",
    "read_original",
    "suffix_of",
]

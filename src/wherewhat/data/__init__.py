"""Pictures from any source, imported once into a memory-mapped cache."""

from wherewhat.data.dataset import Dataset
from wherewhat.data.opening import open_as, open_dataset
from wherewhat.data.options import DataOptions, takes_data_options
from wherewhat.data.readers.pages import load_pictures
from wherewhat.data.settings import Preprocessing

__all__ = [
    "DataOptions",
    "Dataset",
    "Preprocessing",
    "load_pictures",
    "open_as",
    "open_dataset",
    "takes_data_options",
]

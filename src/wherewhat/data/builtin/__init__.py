"""Labelled sets that are rendered here, so that they need no download."""

from wherewhat.data.builtin import objects, rooms, sprites
from wherewhat.data.readers.base import Reader
from wherewhat.data.readers.memory import stored_pixels
from wherewhat.errors import unknown_name

PREFIX = "builtin:"

_SETS = {
    "sprites": sprites.whole_set,
    "rooms": rooms.whole_set,
    "objects-1": objects.one_object,
    "objects-2": objects.two_objects,
}
NAMES = tuple(_SETS)

# The pixels are pinned by tests. A set that looks different gets a new name, not a new version.
_VERSION = "1"


def signature(source: str) -> str:
    if source.removeprefix(PREFIX) not in _SETS:
        raise unknown_name("built-in set", source, [PREFIX + name for name in NAMES])
    return _VERSION


def open_reader(source: str) -> Reader:
    signature(source)
    stream, labels = _SETS[source.removeprefix(PREFIX)]()
    reader = stored_pixels(source, "built-in", stream)
    reader.labels = labels
    return reader

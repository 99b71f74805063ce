"""Small sources for the data tests."""

import struct

import numpy as np
from PIL import Image


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def save(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(path, **options)
    return path


def plain(colour, mode="RGB", size=(8, 8)):
    return Image.new(mode, size, colour)


def linear_profile(name=b"line"):
    """An ICC profile with sRGB's primaries and no gamma. Its name has four letters."""

    def xyz(*values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in values))

    tags = {
        b"desc": b"desc" + struct.pack(">4xI", 5) + name + bytes(4),
        b"wtpt": xyz(0.9642, 1, 0.8249),
        b"rXYZ": xyz(0.4361, 0.2225, 0.0139),
        b"gXYZ": xyz(0.3851, 0.7169, 0.0971),
        b"bXYZ": xyz(0.1431, 0.0606, 0.7141),
    } | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), b"curv" + bytes(16))
    start = 132 + 12 * len(tags)
    table = b"".join(name + struct.pack(">2I", start + 20 * k, 20) for k, name in enumerate(tags))
    header = struct.pack(">I4xI", start + 20 * len(tags), 0x02100000) + b"mntrRGB XYZ "
    header = (header + bytes(12) + b"acsp").ljust(68, b"\0") + tags[b"wtpt"][8:]
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + b"".join(tags.values())


def everything(data):
    return data.pixels(np.arange(len(data)))


def by_name(data):
    return dict(zip(data.names, everything(data).astype(int), strict=True))

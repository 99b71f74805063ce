"""Telling what a file is from its first bytes."""

import gzip
import re
import zlib
from pathlib import Path

HEAD_BYTES = 32

PICTURE_NAME = re.compile(
    r".*\.(png|jpe?g|jpe|jfif|webp|bmp|gif|tiff?|hei[cf]|avif|p[gp]m)\Z", re.IGNORECASE | re.DOTALL
)
# These begin like TIFF, which would give their thumbnails.
RAW_PHOTO_NAME = re.compile(r".*\.(arw|cr2|dng|nef|nrw|orf|pef|rw2|srw)\Z", re.IGNORECASE)

_PICTURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftypavi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "PPM": rb"P[1-6]\s+[\d#]",
}
_CONTAINERS = {
    "npy": rb"\x93NUMPY",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "hdf5": rb"\x89HDF\r\n\x1a\n",
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x03\x04]",
    "idx labels": rb"\0\0[\x08\x09\x0b-\x0e]\x01",
    "pickle": rb"\x80[\x02-\x05]",
    "archive": rb"\x1f\x8b|7z\xbc\xaf|Rar!|BZh|\xfd7zXZ",
}


def picture_format(head: bytes) -> str | None:
    """Pillow's name for the format."""
    return _first_match(_PICTURES, head)


def file_kind(path: Path) -> str | None:
    """A key of _CONTAINERS, "tfrecords" or "picture"."""
    with path.open("rb") as file:
        head = file.read(520)
    if len(head) >= 12 and int.from_bytes(head[8:12], "little") == masked_crc32c(head[:8]):
        return "tfrecords"
    if picture_format(head):
        return "picture"
    if head.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as file_inside:
                inner = _first_match(_CONTAINERS, file_inside.read(HEAD_BYTES))
        except (OSError, EOFError, zlib.error):
            inner = None
        return inner if inner in ("idx", "idx labels", "pickle") else "archive"
    if head[257:262] == b"ustar":
        return "archive"
    if head[512:516] == b"\x89HDF":  # after a user block, as MATLAB writes it
        return "hdf5"
    if head[4:8] == bytes(4) and head[12:13] == b"\n":  # an Example, under another checksum
        return "tfrecords"
    return _first_match(_CONTAINERS, head)


def masked_crc32c(content: bytes) -> int:
    """TFRecord's checksum. Bit by bit, which suits only the eight bytes of a length."""
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _first_match(patterns: dict[str, bytes], head: bytes) -> str | None:
    return next(
        (kind for kind, start in patterns.items() if re.match(start, head, re.DOTALL)), None
    )

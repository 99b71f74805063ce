"""The parts of JPEG, PNG and WebP files, to tell whether they hold more than is understood."""

import re
from collections.abc import Iterator

Part = tuple[bytes, bytes]  # its type and its content

TRAILER = b"trailer"
SCAN = b"\xff\xda"

_MARKER = re.compile(rb"\xff[^\0\xff\xd0-\xd7]")


def jpeg_segments(content: bytes) -> Iterator[Part]:
    """Each with its marker and length. A scan includes its data. After the end comes TRAILER."""
    start = 2
    while found := _MARKER.search(content, start):
        marker, start = found[0], found.start()
        if marker == b"\xff\xd9":
            if trailer := content[start + 2 :]:
                yield TRAILER, trailer
            return
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if marker == SCAN:
            following = _MARKER.search(content, end)
            end = following.start() if following else len(content)
        yield marker, content[start:end]
        start = end


def is_jpeg_metadata(marker: bytes, segment: bytes) -> bool:
    """All but what the decoder needs, which includes Adobe's note of the colour space."""
    if marker == b"\xff\xee" and segment[4:9] == b"Adobe" and len(segment) == 16:
        return False
    return marker == TRAILER or marker[1] >= 0xE0


def png_chunks(content: bytes) -> Iterator[Part]:
    start = 8
    while start + 8 <= len(content):
        name = content[start + 4 : start + 8]
        end = start + 8 + int.from_bytes(content[start : start + 4])
        yield name, content[start + 8 : end]
        start = end + 4
        if name == b"IEND":
            break
    if start < len(content):
        yield TRAILER, content[start:]


def webp_chunks(content: bytes) -> Iterator[Part]:
    start, last = 12, 8 + int.from_bytes(content[4:8], "little")
    while start + 8 <= min(last, len(content)):
        size = int.from_bytes(content[start + 4 : start + 8], "little")
        yield content[start : start + 4], content[start + 8 : start + 8 + size]
        start += 8 + size + size % 2
    if start < len(content):
        yield TRAILER, content[start:]


def photoshop_resources(block: bytes) -> dict[int, bytes]:
    """By their numbers. IPTC is 0x0404; others hold thumbnails, and copies of EXIF and XMP."""
    resources, start = {}, max(block.find(b"8BIM"), 0)
    while block[start : start + 4] == b"8BIM" and start + 12 <= len(block):
        number = int.from_bytes(block[start + 4 : start + 6])
        start += 6 + (block[start + 6] + 2) // 2 * 2  # a name, padded to an even length
        size = int.from_bytes(block[start : start + 4])
        resources[number] = block[start + 4 : start + 4 + size]
        start += 4 + size + size % 2
    return resources

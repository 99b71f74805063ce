"""IPTC captions: as their own block, and as EXIF and XMP for formats that cannot hold that."""

import re
from collections.abc import Sequence
from typing import Any
from xml.dom import minidom
from xml.sax.saxutils import escape

from PIL import Image

from wherewhat.imagefiles.scrubbing import IFD, Dataset, Tag

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACES = {
    "rdf": _RDF,
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_EMPTY_XMP = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta>'
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f]")  # but for the line feed
_DATE, _TIME = 55, 60
_AS_EXIF = {80: Tag.Artist, 116: Tag.Copyright, 120: Tag.ImageDescription}
# The property, and the kind of list that it is.
_AS_XMP = {
    5: ("dc:title", "Alt"),
    25: ("dc:subject", "Bag"),
    80: ("dc:creator", "Seq"),
    90: ("photoshop:City", None),
    95: ("photoshop:State", None),
    101: ("photoshop:Country", None),
    105: ("photoshop:Headline", None),
    110: ("photoshop:Credit", None),
    115: ("photoshop:Source", None),
    116: ("dc:rights", "Alt"),
    120: ("dc:description", "Alt"),
}


def iptc_block(datasets: Sequence[Dataset]) -> bytes:
    return b"".join(
        bytes([0x1C, record, number]) + len(value).to_bytes(2) + value
        for record, number, value in datasets
    )


def add_to_exif(exif: Image.Exif, datasets: Sequence[Dataset]) -> None:
    """What EXIF says already stays."""
    texts = _texts(datasets)
    for number, tag in _AS_EXIF.items():
        if number in texts and tag not in exif:
            exif[tag] = "; ".join(texts[number]).encode()
    if _DATE in texts:
        day, time = texts[_DATE][0], texts.get(_TIME, ["000000"])[0]
        taken = f"{day[:4]}:{day[4:6]}:{day[6:8]} {time[:2]}:{time[2:4]}:{time[4:6]}"
        exif[IFD.Exif] = {Tag.DateTimeOriginal: taken} | exif.get(IFD.Exif, {})


def added_to_xmp(xmp: bytes | None, datasets: Sequence[Dataset]) -> bytes | None:
    """What XMP says already stays."""
    properties = ""
    for number, texts in _texts(datasets).items():
        name, kind = _AS_XMP.get(number, ("", None))
        if not name or name.encode() in (xmp or b""):
            continue
        language = ' xml:lang="x-default"' if kind == "Alt" else ""
        items = "".join(f"<rdf:li{language}>{escape(text)}</rdf:li>" for text in texts)
        value = f"<rdf:{kind}>{items}</rdf:{kind}>" if kind else escape(texts[0])
        properties += f"<{name}>{value}</{name}>"
    if not properties:
        return xmp
    document = minidom.parseString(xmp.strip(b"\0 \t\r\n") if xmp else _EMPTY_XMP)
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in _NAMESPACES.items())
    added: Any = minidom.parseString(
        f'<rdf:Description rdf:about="" {declared}>{properties}</rdf:Description>'
    )
    for root in document.getElementsByTagNameNS(_RDF, "RDF")[:1]:
        root.appendChild(document.importNode(added.childNodes[0], True))
    return "".join(node.toxml() for node in document.childNodes).encode()


def _texts(datasets: Sequence[Dataset]) -> dict[int, list[str]]:
    texts: dict[int, list[str]] = {}
    for record, number, value in datasets:
        try:
            text = value.decode()
        except UnicodeDecodeError:  # IPTC's older default
            text = value.decode("latin-1")
        if record == 2:
            texts.setdefault(number, []).append(_CONTROL_CHARACTERS.sub("", text))
    return texts

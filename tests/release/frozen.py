"""The frozen releases, and working copies of their files."""

import lzma
import shutil
from pathlib import Path

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/data.json"))
NEWEST = Path(__file__).with_name("515739a")


def unpacked(path, folder):
    """A copy of a frozen file or folder inside `folder`, as the release wrote it."""
    copy = folder / path.name
    if path.is_file():
        return Path(shutil.copy(path, copy))
    shutil.copytree(path, copy)
    for packed in list(copy.rglob("*.xz")):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
        packed.unlink()
    return copy

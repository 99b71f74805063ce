"""Bounds on input, set above the largest that people really bring."""

from wherewhat.errors import DataError

MAX_RESOLUTION = 4096
MAX_UNPACKED_BYTES = 10**12  # FFHQ at 1024 px unpacks to 220 GB
MAX_PICTURES = 100_000_000
MAX_FILE_BYTES = 2 * 10**9  # one picture file, or one record
MAX_TABLE_BYTES = 10**9


def format_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def check_unpacked_size(name: str, pictures: int, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise DataError(
            f"{name} unpacks to {format_bytes(size)}, past the limit of "
            f"{format_bytes(MAX_UNPACKED_BYTES)}. Use a part of it."
        )
    if pictures > MAX_PICTURES:
        raise DataError(
            f"{name} holds {pictures:,} pictures, past the limit of {MAX_PICTURES:,}. "
            "Use a part of it."
        )


def check_table_size(name: str, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise DataError(
            f"{name} holds {format_bytes(size)}, past the limit of {format_bytes(MAX_TABLE_BYTES)} "
            "for a table. Keep only the rows and columns you need."
        )

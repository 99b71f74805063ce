"""Independent random streams from one seed."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A 63-bit seed that depends only on the parts, such as (seed, step, "noise")."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1

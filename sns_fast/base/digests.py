"""Digests that name data, and that key random draws."""

import hashlib

import numpy as np

from sns_fast.base.units import Array


def digest_of(*parts: Array | str) -> str:
    """A 128-bit digest of the bytes of some arrays and texts, in hexadecimal."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
    return digest.hexdigest()[:32]


def key_of(*parts: object) -> np.uint64:
    """The key of a stream of random draws. Unlike `hash`, it is the same in every process."""
    return np.uint64(int(digest_of("/".join(map(str, parts)))[:16], 16))

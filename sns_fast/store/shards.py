"""Write and read the shards of one array, as Zarr's `sharding_indexed` codec lays them out.

A shard is its chunks, each a Blosc frame and a CRC32C; a tag; the index; and the index's CRC32C.
The tag lies in bytes that Zarr leaves unused. It ties the shard to its store and its place there.
"""

import itertools
import math
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import google_crc32c
import numpy as np
from numcodecs import blosc

from sns_fast.base.digests import digest_of
from sns_fast.base.errors import StoreError
from sns_fast.base.units import Array, Bytes, IntArray, UInt8Array
from sns_fast.store.files import PAGE, DamagedFile, Files
from sns_fast.store.layout import ArraySpec

TAG: Bytes = 16
OTHER_TAG = "the shard was altered, or written for another store"
BAD_CHECKSUM = "a chunk fails its checksum"
BAD_FRAME = "a chunk does not decode"

_CRC: Bytes = 4
_NO_CHUNK = 2**64 - 1
_INDEX_ENTRY: Bytes = 16
_BLOSC_HEADER: Bytes = 16
# Any bytes that are followed by their own CRC32C have this CRC32C.
_CRC_IF_INTACT = 0x48674BC7


class DamagedShard(StoreError):
    """A shard is absent, cut, altered or not of this store."""

    def __init__(self, location: str, key: str, cause: str) -> None:
        super().__init__(location, key, cause)
        self.location, self.key, self.cause = location, key, cause

    def __str__(self) -> str:
        return (
            f"{self.location}/{self.key}: {self.cause}; "
            f"run `sns-fast verify --repair {self.location}`, which mends it or says how"
        )


class ShardedArray:
    """One array of one store."""

    def __init__(self, files: Files, spec: ArraySpec, fingerprint: str) -> None:
        self.files, self.spec, self._fingerprint = files, spec, fingerprint
        self._chunks = spec.shard_rows // spec.chunk_rows
        self._tail = TAG + _INDEX_ENTRY * self._chunks + _CRC
        self._chunk_bytes = math.prod(spec.chunk_shape) * np.dtype(spec.dtype).itemsize

    def write(self, shard: int, values: Array) -> None:
        """Write the rows of one shard."""
        chunks = [*map(_compress, self._whole_chunks(values))]
        tail = self._make_tail(shard, np.array([*map(len, chunks)]))
        self._put(shard, b"".join([*chunks, tail]))

    def stored_bytes(self, rows: Array) -> Bytes:
        """Measure the stored size of the chunk that begins with `rows`."""
        return len(_compress(self._whole_chunks(rows)[0]))

    def is_written(self, shard: int) -> bool:
        """Tell whether a shard is whole, and belongs to this store. Its chunks are not read."""
        try:
            self._index(shard, np.arange(0))
        except DamagedShard:
            return False
        return True

    def read(self, rows: slice = slice(None)) -> Array:
        """Read consecutive rows."""
        begin, end, _ = rows.indices(self.spec.shape[0])
        size = self.spec.chunk_rows
        chunks = self._read_chunks(np.arange(begin // size, -(-end // size)))
        return chunks.reshape(-1, *self.spec.shape[1:])[begin % size :][: end - begin]

    def take(self, rows: IntArray) -> Array:
        """Read the rows with these indexes, in the order that is given."""
        if self.spec.chunk_rows == 1:
            return self._read_chunks(rows)[:, 0]
        chunks, which = np.unique(rows // self.spec.chunk_rows, return_inverse=True)
        return np.asarray(self._read_chunks(chunks)[which, rows % self.spec.chunk_rows])

    def _whole_chunks(self, values: Array) -> Array:
        """Cut rows into contiguous chunks. The last one is filled up with the fill value."""
        if missing := -len(values) % self.spec.chunk_rows:
            fill = np.full(
                (missing, *values.shape[1:]), float(self.spec.fill_value), self.spec.dtype
            )
            values = np.concatenate([values, fill])
        chunks = values.reshape(-1, *self.spec.chunk_shape)
        if self.spec.by_column:
            chunks = chunks.swapaxes(1, 2)
        return np.ascontiguousarray(chunks, self.spec.dtype)

    def _as_chunks(self, cells: Array) -> Array:
        """Give decoded values, which have a row for each chunk, the shape of their chunks."""
        if self.spec.by_column:
            return cells.reshape(-1, *self.spec.chunk_shape[::-1]).swapaxes(1, 2)
        return cells.reshape(-1, *self.spec.chunk_shape)

    def _read_chunks(self, chunks: IntArray) -> Array:
        out = np.empty((len(chunks), *self.spec.chunk_shape), self.spec.dtype)
        order = np.argsort(chunks, kind="stable")
        shards, within = np.divmod(chunks[order], self._chunks)
        firsts = np.flatnonzero(np.diff(shards, prepend=-1, append=-1)).tolist()
        for begin, end in itertools.pairwise(firsts):
            shard = int(shards[begin])
            places = self._index(shard, within[begin:end]).tolist()
            with self._reading(shard):
                frames = self.files.read_parts(self.spec.key(shard), places)
            for at, frame in zip(order[begin:end].tolist(), frames, strict=True):
                self._decode(shard, frame, out[at])
        return self._as_chunks(out)

    def _decode(self, shard: int, frame: UInt8Array, out: Array) -> None:
        if len(frame) < _BLOSC_HEADER + _CRC or google_crc32c.value(frame) != _CRC_IF_INTACT:
            raise self._damaged(shard, BAD_CHECKSUM)
        # Blosc trusts the sizes in a frame's header.
        sizes = struct.unpack_from("<I4xI", frame.data, 4)
        try:
            if sizes == (self._chunk_bytes, len(frame) - _CRC):
                blosc.decompress(frame[:-_CRC], out)
                return
        except RuntimeError:
            pass
        raise self._damaged(shard, BAD_FRAME)

    def _index(self, shard: int, chunks: IntArray) -> IntArray:
        """Read the offset and the size of each of these chunks from a shard's index."""
        with self._reading(shard):
            tail = self.files.read_tail(self.spec.key(shard), self._tail)
        if len(tail) < self._tail or google_crc32c.value(tail[TAG:]) != _CRC_IF_INTACT:
            raise self._damaged(
                shard, "the shard is truncated or altered" if tail else "the shard is empty"
            )
        if tail[:TAG] != self._tag(shard):
            raise self._damaged(shard, OTHER_TAG)
        places = np.frombuffer(tail[TAG:-_CRC], "<u8").reshape(-1, 2)[chunks]
        # An absent chunk has the largest offset and size, and no real one comes near these limits.
        if (places > (2**48, 2 * self._chunk_bytes + PAGE)).any():
            raise self._damaged(shard, "the shard lacks a chunk")
        return places

    def _make_tail(self, shard: int, sizes: IntArray) -> bytes:
        index = np.full((self._chunks, 2), _NO_CHUNK, "<u8")
        index[: len(sizes)] = np.column_stack([np.cumsum(sizes) - sizes, sizes])
        return self._tag(shard) + index.tobytes() + _checksum(index.tobytes())

    def _put(self, shard: int, data: bytes | Iterable[UInt8Array]) -> None:
        with self.files.explain(f"cannot write {self.spec.key(shard)}"):
            self.files.write(self.spec.key(shard), data)

    def _tag(self, shard: int) -> bytes:
        return bytes.fromhex(digest_of(self._fingerprint, self.spec.key(shard)))

    @contextmanager
    def _reading(self, shard: int) -> Iterator[None]:
        with self.files.explain(f"cannot read {self.spec.key(shard)}"):
            try:
                yield
            except FileNotFoundError:
                raise self._damaged(shard, "the shard is missing") from None
            except DamagedFile as damage:
                raise self._damaged(shard, str(damage)) from None

    def _damaged(self, shard: int, cause: str) -> DamagedShard:
        return DamagedShard(self.files.location, self.spec.key(shard), cause)


def _compress(chunk: Array) -> bytes:
    frame = bytes(blosc.compress(chunk, b"lz4", 5, blosc.BITSHUFFLE))
    return frame + _checksum(frame)


def _checksum(data: bytes | UInt8Array) -> bytes:
    return struct.pack("<I", google_crc32c.value(data))

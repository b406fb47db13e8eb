"""Write and read the shards of one array, as Zarr's `sharding_indexed` codec lays them out.

A shard is its chunks, each a Blosc frame and a CRC32C; a tag; the index; and the index's CRC32C.
The tag lies in bytes that Zarr leaves unused. It ties the shard to its store and its place there.
"""

import itertools
import math
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import blosc

from sns_fast.digests import digest_of
from sns_fast.errors import StoreError
from sns_fast.store.files import PAGE, Files
from sns_fast.store.layout import ArraySpec
from sns_fast.units import Array, Samples

_CRC = 4
_TAG = 16
_PIECE = 2**24
_NO_CHUNK = 2**64 - 1
_LONGEST_READ = 2**23
_CRC_OF_SEALED = 0x48674BC7  # the CRC32C of any bytes followed by their own CRC32C
_thread = threading.local()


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
        self._tail = _TAG + 16 * self._chunks + _CRC
        self._chunk_bytes = math.prod(spec.chunk_shape) * np.dtype(spec.dtype).itemsize

    def write(self, shard: int, values: Array) -> None:
        """Write the rows of one shard."""
        frames = [self.compress(values[at:]) for at in range(0, len(values), self.spec.chunk_rows)]
        body = b"".join(frame + _checksum(frame) for frame in frames)
        self._put(shard, body + self._make_tail(shard, [len(frame) for frame in frames]))

    def write_waveforms(
        self,
        shard: int,
        batches: Iterable[Array],
        cycle: Samples,
        turn: AbstractContextManager[Any],
    ) -> None:
        """Write one shard of mixtures, holding `turn` while computing and not while writing."""
        self._put(shard, self.encode_waveforms(shard, batches, cycle, turn))

    def encode_waveforms(
        self,
        shard: int,
        batches: Iterable[Array],
        cycle: Samples,
        turn: AbstractContextManager[Any],
    ) -> Iterator[Array]:
        """A shard in pieces that start on a page, for direct writes. Each overwrites the last."""
        from sns_fast.kernels.encode import encode_rows, frame_bound  # `info` needs no Numba

        period, bound = math.lcm(cycle, 8) // 8, frame_bound(self.spec.shape[1]) + _CRC
        buffer = _scratch(_PIECE + max(_PIECE, bound) + self._tail)
        step = max(_PIECE // bound, 1)
        runs = (batch[at : at + step] for batch in batches for at in range(0, len(batch), step))
        sizes: list[int] = []
        view, used = buffer.data, 0
        while True:
            with turn:
                while used < _PIECE and (rows := next(runs, None)) is not None:
                    if rows.shape[1] != self.spec.shape[1]:
                        raise ValueError(f"these rows do not fit {self.spec.path}")
                    encode_rows(
                        rows, period, _CRC, buffer[used:], new := np.empty(len(rows), np.int64)
                    )
                    for size in new.tolist():
                        view[used + size : used + size + _CRC] = _checksum(
                            buffer[used : used + size]
                        )
                        used += size + _CRC
                        sizes.append(size)
            if used < _PIECE:
                view[used : used + self._tail] = self._make_tail(shard, sizes)
                yield buffer[: used + self._tail]
                return
            rest = used % PAGE
            yield buffer[: used - rest]
            buffer[:rest], used = buffer[used - rest : used], rest

    def compress(self, rows: Array) -> bytes:
        """The Blosc frame of the chunk that begins with `rows`."""
        chunk = np.ascontiguousarray(rows[: self.spec.chunk_rows], self.spec.dtype)
        if len(chunk) < self.spec.chunk_rows:
            fill = float(self.spec.fill_value)
            rest = np.full((self.spec.chunk_rows - len(chunk), *chunk.shape[1:]), fill, chunk.dtype)
            chunk = np.concatenate([chunk, rest])
        return bytes(blosc.compress(chunk, b"lz4", 5, blosc.BITSHUFFLE))

    def is_written(self, shard: int) -> bool:
        """Whether the shard is there to its end, and of this store. Its chunks are not read."""
        try:
            self._index(shard)
        except DamagedShard:
            return False
        return True

    def read(self, rows: slice = slice(None)) -> Array:
        """A run of rows."""
        begin, end, _ = rows.indices(self.spec.shape[0])
        size = self.spec.chunk_rows
        chunks = self._read_chunks(np.arange(begin // size, -(-end // size)))
        return chunks.reshape(-1, *self.spec.shape[1:])[begin % size :][: end - begin]

    def take(self, rows: Array) -> Array:
        """The rows with these indexes, in their order."""
        if self.spec.chunk_rows == 1:
            return self._read_chunks(rows)[:, 0]
        chunks, which = np.unique(rows // self.spec.chunk_rows, return_inverse=True)
        return np.asarray(self._read_chunks(chunks)[which, rows % self.spec.chunk_rows])

    def _read_chunks(self, chunks: Array) -> Array:
        out = np.empty((len(chunks), *self.spec.chunk_shape), self.spec.dtype)
        order = np.argsort(chunks, kind="stable")
        shards, within = np.divmod(chunks[order], self._chunks)
        firsts = np.flatnonzero(np.diff(shards, prepend=-1, append=-1)).tolist()
        for begin, end in itertools.pairwise(firsts):
            shard = int(shards[begin])
            frames = self._frames(shard, self._index(shard)[within[begin:end]].tolist())
            for at, frame in zip(order[begin:end].tolist(), frames, strict=True):
                self._decode(shard, frame, out[at])
        return out

    def _frames(self, shard: int, places: list[list[int]]) -> Iterator[Array]:
        """The bytes at each (offset, size), reading neighbours together."""
        ranges: list[tuple[int, int]] = []
        parts = []
        for offset, size in places:
            if size > 2 * self._chunk_bytes + PAGE or offset > 2**48:
                raise self._damaged(shard, "the shard lacks a chunk")
            if not ranges or offset != ranges[-1][1] or offset - ranges[-1][0] > _LONGEST_READ:
                ranges.append((offset, offset))
            ranges[-1] = (ranges[-1][0], offset + size)
            parts.append((len(ranges) - 1, offset - ranges[-1][0], size))
        with self._reading(shard):
            blocks = self.files.read_ranges(self.spec.key(shard), ranges)
        return (np.frombuffer(blocks[n], np.uint8)[at : at + size] for n, at, size in parts)

    def _decode(self, shard: int, frame: Array, out: Array) -> None:
        if len(frame) < 16 + _CRC or google_crc32c.value(frame) != _CRC_OF_SEALED:
            raise self._damaged(shard, "a chunk fails its checksum")
        # Blosc trusts the sizes in a frame's header.
        sizes = struct.unpack_from("<I4xI", frame.data, 4)
        try:
            if sizes == (self._chunk_bytes, len(frame) - _CRC):
                blosc.decompress(frame[:-_CRC], out)
                return
        except RuntimeError:
            pass
        raise self._damaged(shard, "a chunk does not decode")

    def _index(self, shard: int) -> Array:
        with self._reading(shard):
            tail = self.files.read_tail(self.spec.key(shard), self._tail)
        if len(tail) < self._tail or google_crc32c.value(tail[_TAG:]) != _CRC_OF_SEALED:
            raise self._damaged(
                shard, "the shard is truncated or altered" if tail else "the shard is empty"
            )
        if tail[:_TAG] != self._tag(shard):
            raise self._damaged(shard, "the shard was altered, or written for another store")
        return np.frombuffer(tail[_TAG:-_CRC], "<u8").reshape(-1, 2)

    def _make_tail(self, shard: int, frame_sizes: list[int]) -> bytes:
        sizes = np.array(frame_sizes) + _CRC
        index = np.full((self._chunks, 2), _NO_CHUNK, "<u8")
        index[: len(sizes)] = np.column_stack([np.cumsum(sizes) - sizes, sizes])
        return self._tag(shard) + index.tobytes() + _checksum(index.tobytes())

    def _put(self, shard: int, data: bytes | Iterable[Array]) -> None:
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

    def _damaged(self, shard: int, cause: str) -> DamagedShard:
        return DamagedShard(self.files.location, self.spec.key(shard), cause)


def _checksum(data: bytes | Array) -> bytes:
    return struct.pack("<I", google_crc32c.value(data))


def _scratch(size: int) -> Array:
    """This thread's buffer, which starts on a page. It is kept, as new pages are slow to touch."""
    if len(getattr(_thread, "buffer", ())) < size:
        fresh = np.empty(size + PAGE, np.uint8)
        _thread.buffer = fresh[-fresh.ctypes.data % PAGE :]
    return np.asarray(_thread.buffer)

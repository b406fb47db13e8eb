"""The arrays of a split, written and read a piece at a time by kernels that hold no GIL."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from sns_fast.base.units import Array, Bytes, Int64Array, IntArray, UInt8Array
from sns_fast.kernels import chunks as kernels
from sns_fast.kernels.simd import LANES, aligned_bytes
from sns_fast.store.files import PAGE, Files
from sns_fast.store.layout import ArraySpec
from sns_fast.store.shards import BAD_CHECKSUM, BAD_FRAME, OTHER_TAG, TAG, ShardedArray

Encode: TypeAlias = Callable[[int, UInt8Array, Int64Array], tuple[int, int]]
"""Like `Renderer.encode`, but its first argument is the chunk of the shard to begin with."""

Compare: TypeAlias = Callable[[slice, UInt8Array, UInt8Array, Int64Array], tuple[int, int]]
"""Like `decode_chunks`, but its first argument says which of the wanted chunks these are."""

_PIECE_BYTES = 2**24
_CAUSES = {
    kernels.OTHER_TAG: OTHER_TAG,
    kernels.BAD_CHECKSUM: BAD_CHECKSUM,
    kernels.BAD_FRAME: BAD_FRAME,
}
_thread = threading.local()


def split_array(files: Files, spec: ArraySpec, fingerprint: str) -> ShardedArray:
    """Choose the fastest reader and writer for this array."""
    kind = KernelArray if np.dtype(spec.dtype).itemsize == 4 else ShardedArray
    return kind(files, spec, fingerprint)


class _Index:
    """Where the chunks and the tag of each shard lie, as far as shards have been read."""

    def __init__(self, chunks: int, shards: int) -> None:
        self.keys: dict[int, str] = {}
        self.places = np.zeros((chunks, 2), np.uint32)
        self.tag_places = np.zeros((shards, 2), np.uint32)
        self.tags = np.zeros((shards, TAG), np.uint8)


class KernelArray(ShardedArray):
    """An array of four-byte values, whose bits the kernels treat as float32.

    Each shard's index is read once and kept, 8 bytes for a chunk. Its tag is read again with every
    chunk, so a shard that is replaced meanwhile is still refused.
    """

    def __init__(self, files: Files, spec: ArraySpec, fingerprint: str) -> None:
        super().__init__(files, spec, fingerprint)
        self._cells = self._chunk_bytes // 4
        self._all_chunks = -(-spec.shape[0] // spec.chunk_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelArray, (self.files, self.spec, self._fingerprint)

    def write(self, shard: int, values: Array) -> None:
        self.write_encoded(shard, self._encoder(values), nullcontext())

    def stored_bytes(self, rows: Array) -> Bytes:
        return sum(map(len, self.pieces(0, 1, self._encoder(rows), nullcontext()))) - self._tail

    def write_encoded(
        self, shard: int, encode: Encode, semaphore: AbstractContextManager[Any]
    ) -> None:
        """Write one shard, holding the `semaphore` while computing but not while writing."""
        self._put(shard, self.pieces(shard, len(self._chunks_of(shard)), encode, semaphore))

    def pieces(
        self, shard: int, chunks: int, encode: Encode, semaphore: AbstractContextManager[Any]
    ) -> Iterator[UInt8Array]:
        """Encode a shard in pieces that start on a page of memory, as direct writes need.

        All pieces share one buffer, so each must be written before the next is asked for.
        """
        room = max(_PIECE_BYTES, kernels.chunk_bound(self._cells)) + PAGE
        buffer, sizes = _scratch(room + self._tail), np.empty(chunks, np.int64)
        done = used = 0
        while True:
            with semaphore:
                count, size = encode(done, buffer[used:room], sizes[done:])
            done, used = done + count, used + size
            if done == chunks:
                buffer.data[used : used + self._tail] = self._make_tail(shard, sizes)
                yield buffer[: used + self._tail]
                return
            # A direct write takes only whole pages, so the rest begins the next piece.
            rest = used % PAGE
            yield buffer[: used - rest]
            buffer[:rest], used = buffer[used - rest : used], rest

    def scan(self, chunks: IntArray, compare: Compare) -> int | None:
        """Pass the bytes of these chunks to `compare`, and raise if one is damaged.

        Returns the first chunk whose values `compare` finds wrong, or None.
        """
        known, shards = self._indexes, chunks // self._chunks
        numbers = shards.tolist()
        for shard in {*numbers}.difference(known.keys):
            self._learn_index(shard, known)
        keys = [known.keys[shard] for shard in numbers]
        places = np.empty((chunks.size, 2, 2), np.int64)
        places[:, 0], places[:, 1] = known.tag_places[shards], known.places[chunks]
        tags, sizes = known.tags[shards], places[:, 1, 1].copy()
        stride = TAG + int(np.maximum.reduce(sizes, initial=0)) + LANES
        step = max(_PIECE_BYTES // stride, 1)
        for first in range(0, chunks.size, step):
            part = slice(first, first + step)
            data = _scratch(step * stride)[: step * stride].reshape(step, stride)
            try:
                self.files.gather(keys[part], places[part], data)
            except OSError:
                self._explain(numbers[part])
            row, fault = compare(part, data, tags[part], sizes[part])
            if fault == kernels.OTHER_VALUES:
                return int(chunks[first + row])
            if fault:
                # The shard may have been replaced. Reading its index again gives a better error.
                self._learn_index(numbers[first + row], known)
                raise self._damaged(numbers[first + row], _CAUSES[fault])
        return None

    def _read_chunks(self, chunks: IntArray) -> Array:
        out = np.empty((chunks.size, self._cells), np.float32)

        def decode(
            part: slice, data: UInt8Array, tags: UInt8Array, sizes: Int64Array
        ) -> tuple[int, int]:
            return kernels.decode_chunks(data, tags, sizes, out[part])

        self.scan(chunks, decode)
        return self._as_chunks(out.view(self.spec.dtype))

    def _encoder(self, values: Array) -> Encode:
        cells = self._whole_chunks(values).view(np.float32).reshape(-1, self._cells)
        bound = kernels.chunk_bound(self._cells)

        def encode(first: int, out: UInt8Array, sizes: Int64Array) -> tuple[int, int]:
            fitting = cells[first:][: min(len(out) // bound, len(sizes))]
            return len(fitting), kernels.encode_chunks(fitting, 1, out, sizes)

        return encode

    def _chunks_of(self, shard: int) -> IntArray:
        chunks = self.spec.chunks(shard)
        return np.arange(chunks.start, chunks.stop)

    @cached_property
    def _indexes(self) -> _Index:
        return _Index(self._all_chunks, self.spec.shards)

    def _learn_index(self, shard: int, known: _Index) -> None:
        chunks = self._chunks_of(shard)
        places = self._index(shard, chunks - chunks[0])
        known.places[chunks], known.tag_places[shard] = places, (places[-1].sum(), TAG)
        known.tags[shard] = np.frombuffer(self._tag(shard), np.uint8)
        known.keys[shard] = self.spec.key(shard)

    def _explain(self, shards: list[int]) -> None:
        """Raise the OSError that is being handled, about the shard that it concerns."""
        for shard in dict.fromkeys(shards):
            self._learn_index(shard, self._indexes)
        with self.files.explain(f"cannot read {self.spec.path}"):
            raise


def _scratch(size: int) -> UInt8Array:
    """Get this thread's buffer, which starts on a page. It is kept, since new memory is slow."""
    buffer: UInt8Array | None = _thread.__dict__.get("buffer")
    if buffer is None or buffer.size < size:
        _thread.buffer = buffer = aligned_bytes(max(size, _PIECE_BYTES), PAGE)
    return buffer

"""Read an archive that lies in another archive, without unpacking it or holding it in memory."""

import io
import struct
import zipfile
import zlib
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sns_fast.base.units import Bytes

# A member's header ends with the lengths of the name and of the extra field that follow it.
_LOCAL_HEADER = struct.Struct("<26xHH")
_CHUNK_BYTES: Bytes = 2**16
_LEAST_SPACING: Bytes = 2**20
_MOST_CHECKPOINTS = 512  # Each holds about 40 kB.


def start_of_member(archive: BinaryIO, member: zipfile.ZipInfo) -> Bytes:
    """Where a member's bytes begin in its archive, which only its own header tells."""
    archive.seek(member.header_offset)
    lengths: tuple[int, int] = _LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))
    return member.header_offset + _LOCAL_HEADER.size + sum(lengths)


@dataclass(frozen=True)
class _Checkpoint:
    """A place from which inflating can go on."""

    unpacked: Bytes
    """The position in the member's contents."""
    packed: Bytes
    """The position in the outer archive."""
    inflater: Any


class SeekableMember(io.RawIOBase):
    """A member of a zip archive in which seeking is cheap.

    zipfile's own reader starts again from the beginning whenever it seeks backwards. This one
    remembers the state of the inflater at intervals, and goes on from the nearest.
    """

    def __init__(self, path: Path, member: zipfile.ZipInfo) -> None:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise OSError("it is compressed in a way that cannot be read in place; unpack it")
        self._path, self._member, self._position = path, member, 0
        with path.open("rb") as file:
            self._start = start_of_member(file, member)
        self._spacing = max(member.file_size // _MOST_CHECKPOINTS, _LEAST_SPACING)
        self._latest = _Checkpoint(0, self._start, zlib.decompressobj(-zlib.MAX_WBITS))
        self._checkpoints = [self._latest]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._member.file_size}
        position = origins[whence] + offset
        if position < 0:
            raise OSError("it is too short")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = max(self._member.file_size - self._position, 0)
        size = left if size < 0 else min(size, left)
        with self._path.open("rb") as file:
            if self._member.compress_type == zipfile.ZIP_STORED:
                file.seek(self._start + self._position)
                data = file.read(size)
            else:
                data = self._inflate(file, self._position, self._position + size)
        self._position += len(data)
        return data

    def _inflate(self, file: io.BufferedReader, begin: Bytes, end: Bytes) -> bytes:
        """Inflate the member's bytes `begin:end`, from the last known state before them."""
        before = bisect_right(self._checkpoints, begin, key=lambda point: point.unpacked) - 1
        point = self._checkpoints[before]
        if point.unpacked < self._latest.unpacked <= begin:
            point = self._latest
        unpacked, packed, inflater = point.unpacked, point.packed, point.inflater.copy()
        parts = []
        while unpacked < end and not inflater.eof:
            file.seek(packed)
            chunk = file.read(_CHUNK_BYTES)
            data = inflater.decompress(chunk, min(end - unpacked, _LEAST_SPACING))
            if not chunk and not data:
                break
            parts.append(data[max(begin - unpacked, 0) :])
            unpacked += len(data)
            packed += len(chunk) - len(inflater.unconsumed_tail)
            if unpacked >= self._checkpoints[-1].unpacked + self._spacing:
                self._checkpoints.append(_Checkpoint(unpacked, packed, inflater.copy()))
        self._latest = _Checkpoint(unpacked, packed, inflater)
        return b"".join(parts)

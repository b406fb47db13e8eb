"""Read and write the files of a store. A file's key is its path, such as `train/current/c/0/0`."""

import errno
import os
import re
import secrets
import shutil
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import numpy as np

from sns_fast.base.errors import StoreError
from sns_fast.base.outputs import lies_in
from sns_fast.base.units import Bytes, Int64Array, PathName, UInt8Array

if sys.platform != "win32":
    import fcntl

PAGE: Bytes = 4096
TEMPORARY = re.compile(r"(.*/)?\.[0-9a-f]{16}\.partial")
_SMALLEST_DIRECT_WRITE: Bytes = 2**20
_LONGEST_READ: Bytes = 2**23


def temporary_name() -> str:
    """Make a new file name that matches `TEMPORARY`, so that a finishing run deletes leftovers."""
    return f".{secrets.token_hex(8)}.partial"


class DamagedFile(OSError):
    """A file of a store is there, but its archive cannot give it back as it was."""


class Files(ABC):
    """A place that holds a store. Failures are OSErrors, and an absent key is FileNotFoundError."""

    location: str
    """The place as the user gave it, for messages."""
    address: str
    """The place in a form that is valid from any working folder, for workers."""

    @abstractmethod
    def read(self, key: str) -> bytes:
        """Read a whole file."""

    @abstractmethod
    def read_tail(self, key: str, size: Bytes) -> bytes:
        """Read the last `size` bytes of a file, or all of them if there are fewer."""

    @abstractmethod
    def read_ranges(self, key: str, ranges: list[tuple[int, int]]) -> list[bytes]:
        """Read the bytes of each range, which is a begin and an end."""

    @abstractmethod
    def write(
        self, key: str, data: bytes | Iterable[UInt8Array], *, exclusive: bool = False
    ) -> None:
        """Write bytes, or pieces of them, so that the file is whole or absent even after a crash.

        If `exclusive` is true and the key exists, this raises FileExistsError.
        """

    @abstractmethod
    def walk(self) -> Iterator[tuple[str, Bytes]]:
        """Yield every key, with the size of its file."""

    @abstractmethod
    def remove(self, keys: Iterable[str]) -> None:
        """Delete the keys that exist."""

    def read_parts(self, key: str, places: Iterable[Sequence[int]]) -> list[UInt8Array]:
        """Read the bytes at each pair of an offset and a size. Neighbours are read together."""
        ranges: list[tuple[int, int]] = []
        parts = []
        for offset, size in places:
            follows_on = bool(ranges) and offset == ranges[-1][1]
            if not follows_on or offset - ranges[-1][0] > _LONGEST_READ:
                ranges.append((offset, offset))
            begin = ranges[-1][0]
            ranges[-1] = (begin, offset + size)
            parts.append((len(ranges) - 1, offset - begin, size))
        blocks = [np.frombuffer(block, np.uint8) for block in self.read_ranges(key, ranges)]
        return [blocks[number][at : at + size] for number, at, size in parts]

    def gather(self, keys: list[str], places: Int64Array, out: UInt8Array) -> None:
        """Fill the start of `out[row]` with the parts `places[row]` of `keys[row]`, end to end.

        `places` is int64 of shape (rows, parts, 2), and each part is an offset and a size. What
        lies past the end of a file reads as zeros.
        """
        targets: dict[str, dict[tuple[int, int], list[UInt8Array]]] = defaultdict(dict)
        for key, parts, row in zip(keys, places.tolist(), out, strict=False):
            for offset, size in parts:
                targets[key].setdefault((offset, size), []).append(row[:size])
                row = row[size:]
        for key, by_place in targets.items():
            wanted = sorted(by_place)
            for place, data in zip(wanted, self.read_parts(key, wanted), strict=True):
                for target in by_place[place]:
                    target[: len(data)], target[len(data) :] = data, 0

    def check_writable(self) -> None:
        """Raise, before any work is done, if this kind of place can only be read."""
        return None

    def sync(self) -> None:
        """Make the names of all files outlast a power cut, as their contents already do."""
        return None

    def free_bytes(self) -> Bytes | None:
        """Find out how much room is left. The result is None if there is no limit."""
        return None

    def holds(self, path: PathName) -> bool:
        """Tell whether `path` is this place, or lies in it."""
        return f"{str(path).rstrip('/')}/".startswith(f"{self.address}/")

    @contextmanager
    def lock(self, *, exclusive: bool) -> Iterator[bool]:
        """Lock the place, and yield whether that worked.

        A shared lock is waited for. An `exclusive` one fails at once if another run has any lock.
        """
        yield True

    @contextmanager
    def left_as_found(self) -> Iterator[None]:
        """Leave no empty folder behind that the block has made."""
        yield

    @contextmanager
    def explain(self, action: str) -> Iterator[None]:
        """Turn an OSError into a message about this store."""
        try:
            yield
        except OSError as error:
            raise StoreError(f"{self.location}: {action}: {error.strerror or error}") from None


class LocalFiles(Files):
    """A store in a local folder."""

    def __init__(self, location: PathName) -> None:
        self.location = str(location)
        self.root = Path(location).resolve()
        self.address = str(self.root)

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def read_tail(self, key: str, size: Bytes) -> bytes:
        with open(f"{self.address}/{key}", "rb", buffering=0) as file:
            file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            return file.read(size)

    def read_ranges(self, key: str, ranges: list[tuple[int, int]]) -> list[bytes]:
        return read_from_disk(f"{self.address}/{key}", ranges)

    def gather(self, keys: list[str], places: Int64Array, out: UInt8Array) -> None:
        if not gather_from_disk(keys, places, out, folder=f"{self.address}/"):
            # Python reads it again, since only its error says what went wrong.
            super().gather(keys, places, out)

    def write(
        self, key: str, data: bytes | Iterable[UInt8Array], *, exclusive: bool = False
    ) -> None:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(temporary_name())
        try:
            with open(temporary, "xb", buffering=0) as file:
                for piece in [data] if isinstance(data, bytes) else data:
                    _write_all(file.fileno(), piece)
                os.fsync(file.fileno())
            if exclusive:
                _rename_if_absent(temporary, path)
            else:
                os.replace(temporary, path)
        except FileNotFoundError:
            # An identical run has finished, and has deleted our temporary file as a leftover.
            if exclusive or not path.exists():
                raise
        finally:
            temporary.unlink(missing_ok=True)
        if path.parent == self.root:
            _sync_folder(self.root)

    def walk(self) -> Iterator[tuple[str, Bytes]]:
        return self._walk(self.address, "") if self.root.exists() else iter(())

    def _walk(self, folder: str, prefix: str) -> Iterator[tuple[str, Bytes]]:
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(entry.path, f"{prefix}{entry.name}/")
                else:
                    with suppress(FileNotFoundError):
                        yield prefix + entry.name, entry.stat(follow_symlinks=False).st_size

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.root / key).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in Path(key).parents[:-1]:
                    (self.root / folder).rmdir()

    def sync(self) -> None:
        folders = (Path(folder) for folder, _, _ in os.walk(self.root))
        for folder in chain(folders, self.root.parents):
            _sync_folder(folder)

    def free_bytes(self) -> Bytes:
        existing = next(folder for folder in (self.root, *self.root.parents) if folder.exists())
        return shutil.disk_usage(existing).free

    def holds(self, path: PathName) -> bool:
        # Names are not compared, since a bind mount or another letter case would change them.
        return lies_in(path, self.root)

    @contextmanager
    def left_as_found(self) -> Iterator[None]:
        existed = self.root.exists()
        try:
            yield
        finally:
            with suppress(OSError):
                if not existed:
                    self.root.rmdir()

    @contextmanager
    def lock(self, *, exclusive: bool) -> Iterator[bool]:
        self.root.mkdir(parents=True, exist_ok=True)
        if sys.platform == "win32":
            yield True
            return
        # The system drops this lock when the process ends. Some file systems have no locks. There,
        # the fingerprint in each shard still tells one run's shards from another's.
        with _opened(self.root) as folder:
            mode = fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH
            locked = True
            try:
                fcntl.flock(folder, mode)
            except OSError as error:
                locked = not isinstance(error, BlockingIOError)
            yield locked


def read_from_disk(path: str, ranges: list[tuple[int, int]]) -> list[bytes]:
    """Read the bytes of each range of a file. A range is a begin and an end."""
    blocks = []
    with open(path, "rb", buffering=0) as file:
        for begin, end in ranges:
            file.seek(begin)
            blocks.append(file.read(end - begin))
    return blocks


def gather_from_disk(
    paths: Sequence[str], places: Int64Array, out: UInt8Array, folder: str = ""
) -> bool:
    """Do `Files.gather` in one call of a kernel, and return whether that worked.

    `folder` is put before each path.
    """
    if sys.platform == "win32":
        return False
    from sns_fast.kernels.gather import gather_parts  # `info` needs no Numba

    joined = os.fsencode(folder + f"\0{folder}".join(paths) + "\0")
    return gather_parts(np.frombuffer(joined, np.uint8), places, out)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    try:
        with _opened(folder) as descriptor:
            os.fsync(descriptor)
    except OSError as error:
        # Windows and some file systems cannot sync a folder; only a fault of the disk counts.
        if error.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT):
            raise


def _rename_if_absent(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:
        if path.exists():
            raise FileExistsError(path) from None
        os.replace(temporary, path)  # FAT has no hard links


def _write_all(descriptor: int, data: bytes | UInt8Array) -> None:
    rest = memoryview(data if isinstance(data, bytes) else data.data)
    if (
        sys.platform == "linux"
        and not isinstance(data, bytes)
        and len(rest) >= _SMALLEST_DIRECT_WRITE
    ):
        # Copying a shard into the page cache costs more than making it. A file system that cannot
        # bypass the cache refuses here, and a real fault shows again in the plain write below.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_DIRECT)
            rest = rest[os.write(descriptor, rest[: len(rest) // PAGE * PAGE]) :]
        fcntl.fcntl(descriptor, fcntl.F_SETFL, 0)
    while rest:
        rest = rest[os.write(descriptor, rest) :]

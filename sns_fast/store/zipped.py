"""A store in a zip archive, which is read where it lies and never written."""

import os
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from multiprocessing.util import Finalize
from pathlib import Path, PurePosixPath
from typing import NoReturn

import numpy as np

from sns_fast.base.digests import digest_of
from sns_fast.base.errors import SourceError, StoreError, cause_of
from sns_fast.base.files import ARCHIVE_DAMAGE
from sns_fast.base.nested import start_of_member
from sns_fast.base.outputs import lies_in
from sns_fast.base.units import Int64Array, PathName, UInt8Array
from sns_fast.store.files import DamagedFile, Files, gather_from_disk, read_from_disk
from sns_fast.store.layout import METADATA

_LARGEST_METADATA = 2**30
_ENCRYPTED = 1  # a bit of a member's flags
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


class UnreadableArchive(StoreError, SourceError):
    """A zip archive cannot be read. It is both kinds of error, since it might hold either."""


class ZipFiles(Files):
    """The store in a zip archive, at its top or in a folder of it.

    A stored member is read in place. A compressed one allows no seeking, so it is unpacked into a
    temporary folder when it is first needed. Workers share that folder, and it goes when the
    process that opened the archive ends. No file stays open, so threads and forks are safe.
    """

    def __init__(self, location: PathName) -> None:
        self.location = str(location)
        self.address = os.path.realpath(location)
        self._members: dict[str, zipfile.ZipInfo] = {}
        self._places: dict[str, tuple[str, int]] = {}
        self._temporary = ""
        if os.path.exists(self.address):
            with self.explain("cannot read the archive"):
                status = os.stat(self.address)
                self._version = f"{self.address} {status.st_mtime_ns} {status.st_size}"
                self._members = _list_members(self.location, self._version)
                if any(map(_is_compressed, self._members.values())):
                    self._temporary = _temporary_folder()

    def read(self, key: str) -> bytes:
        if self._member(key).file_size > _LARGEST_METADATA:
            raise DamagedFile(f"it is past the limit of {_LARGEST_METADATA >> 30} GiB")
        with self._opened(key) as member:
            return member.read(_LARGEST_METADATA)

    def read_tail(self, key: str, size: int) -> bytes:
        end = self._member(key).file_size
        return self.read_ranges(key, [(max(end - size, 0), end)])[0]

    def read_ranges(self, key: str, ranges: list[tuple[int, int]]) -> list[bytes]:
        size = self._member(key).file_size
        path, start = self._place(key)
        if not os.path.exists(path):
            # The process that shared its temporary folder with us has ended.
            del self._places[key]
            path, start = self._place(key)
        moved = [(start + min(begin, size), start + min(end, size)) for begin, end in ranges]
        return read_from_disk(path, moved)

    def gather(self, keys: list[str], places: Int64Array, out: UInt8Array) -> None:
        for key in set(keys).difference(self._places):
            self._place(key)
        paths, starts = zip(*map(self._places.__getitem__, keys), strict=True)
        moved = places.copy()
        moved[:, :, 0] += np.array(starts)[:, None]
        if not gather_from_disk(paths, moved, out):
            # Python reads it again, since only its error says what went wrong.
            super().gather(keys, places, out)

    def walk(self) -> Iterator[tuple[str, int]]:
        return ((key, member.file_size) for key, member in self._members.items())

    def holds(self, path: PathName) -> bool:
        return lies_in(path, self.address)

    def check_writable(self) -> NoReturn:
        raise StoreError(
            f"{self.location}: a zipped store can be read, but not written or repaired; "
            "work on an unzipped folder, and zip that afterwards"
        )

    def write(
        self, key: str, data: bytes | Iterable[UInt8Array], *, exclusive: bool = False
    ) -> None:
        self.check_writable()

    def remove(self, keys: Iterable[str]) -> None:
        if list(keys):
            self.check_writable()

    def _member(self, key: str) -> zipfile.ZipInfo:
        if (member := self._members.get(key)) is None:
            raise FileNotFoundError(f"the archive has no {key}")
        if member.flag_bits & _ENCRYPTED:
            raise OSError("the archive has a password; unzip it")
        if member.compress_type not in _METHODS:
            raise OSError("it is compressed in a way that Python cannot read; unzip the archive")
        return member

    def _place(self, key: str) -> tuple[str, int]:
        """Find the file on disk that has a member's plain bytes, and where they begin in it."""
        if (place := self._places.get(key)) is None:
            member = self._member(key)
            if _is_compressed(member):
                place = self._unpacked(key), 0
            else:
                with open(self.address, "rb") as archive, _as_damage():
                    place = self.address, start_of_member(archive, member)
            self._places[key] = place
        return place

    def _unpacked(self, key: str) -> str:
        if not os.path.isdir(self._temporary):
            self._temporary = _temporary_folder()
        path = Path(self._temporary, digest_of(self._version, key))
        if path.exists():
            return str(path)
        if self._member(key).file_size > shutil.disk_usage(self._temporary).free:
            raise OSError(
                f"{path.parents[1]} has no room to unpack it; unzip the archive, or set TMPDIR"
            )
        # Workers may unpack one member at once, so each writes under a name of its own.
        partial = path.with_name(secrets.token_hex(8))
        try:
            with self._opened(key) as member, partial.open("wb") as file:
                shutil.copyfileobj(member, file, 2**20)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return str(path)

    @contextmanager
    def _opened(self, key: str) -> Iterator[zipfile.ZipExtFile]:
        """Open a member, and check its checksum at its end.

        `ZipFile` is not used, because it would list all the members again.
        """
        member = self._member(key)
        with open(self.address, "rb") as archive, _as_damage():
            archive.seek(start_of_member(archive, member))
            yield zipfile.ZipExtFile(archive, "r", member)


def is_zip(location: PathName) -> bool:
    """Tell whether a local path is a zip archive, or is named like one and is not a folder."""
    if os.path.isdir(location):
        return False
    named = str(location).lower().endswith(".zip")
    return named or (os.path.isfile(location) and zipfile.is_zipfile(location))


@lru_cache(maxsize=8)
def _list_members(location: str, version: str) -> dict[str, zipfile.ZipInfo]:
    """List the members of the archive's store by their keys.

    `version` changes with the file, so that the cache never gives the list of an earlier archive.
    """
    try:
        with zipfile.ZipFile(location) as archive:
            listed = archive.infolist()
    except ARCHIVE_DAMAGE as error:
        raise UnreadableArchive(
            f"{location}: not a readable zip archive: it is cut short or damaged ({error})"
        ) from None
    # PowerShell writes its own separators, and macOS adds a folder of notes about the files.
    names = {member.filename.replace("\\", "/"): member for member in listed}
    members = {
        PurePosixPath(name): member
        for name, member in names.items()
        if not name.endswith("/") and "__MACOSX" not in name.split("/")
    }
    nodes = {path.parent for path in members if path.name == METADATA}
    roots = sorted(node for node in nodes if nodes.isdisjoint(node.parents))
    if len(roots) > 1:
        raise StoreError(
            f"{location}: holds no single store, but {roots[0]} and {roots[1]} side by side; "
            "unzip it"
        )
    return {
        str(path.relative_to(root)): member
        for root in roots
        for path, member in members.items()
        if path.is_relative_to(root)
    }


def _is_compressed(member: zipfile.ZipInfo) -> bool:
    return member.compress_type != zipfile.ZIP_STORED


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except ARCHIVE_DAMAGE as error:
        cause = cause_of(error) or "it ends too soon"
        raise DamagedFile(f"the zip archive is damaged there ({cause})") from None


_folders: list[str] = []


def _temporary_folder() -> str:
    """Get this process's folder for unpacked members, or that of its parent after a fork."""
    if not _folders or not os.path.isdir(_folders[-1]):
        folder = tempfile.mkdtemp(prefix="sns-fast-")
        _folders.append(folder)
        # Unlike atexit's, this also runs in a forked worker, and only in the process that asked.
        Finalize(None, shutil.rmtree, (folder,), {"ignore_errors": True}, exitpriority=0)
    return _folders[-1]

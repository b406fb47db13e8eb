"""The files of a source, whether in folders or in zip archives, which are never unpacked."""

import bz2
import gzip
import io
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TypeAlias

from sns_fast.base.errors import SourceError, cause_of
from sns_fast.base.nested import SeekableMember
from sns_fast.base.text.lines import decode
from sns_fast.base.units import Bytes

MAX_FILE_BYTES: Bytes = 2**31
MAX_METADATA_BYTES: Bytes = 2**26
MAX_NESTED_BYTES: Bytes = 2**33
_DEEPEST_FOLDER = 3
_CHUNK_BYTES: Bytes = 2**16
# A compressed file is recognised by its first three bytes.
_OPENERS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {
    b"\x1f\x8b\x08": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7z": lzma.LZMAFile,
}
ARCHIVE_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    RuntimeError,
    KeyError,
    ValueError,
    OverflowError,
)
"""What the standard library raises on a damaged archive."""


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of the archive at `path`."""

    path: Path
    member: str | None = None
    nested: str | None = None
    """The name of an inner archive, if the member lies in an archive within the one at `path`."""

    def __str__(self) -> str:
        return "/".join(filter(None, (str(self.path), self.nested, self.member)))

    def read_bytes(self, limit: Bytes = MAX_FILE_BYTES) -> bytes:
        """Read the whole file. Any failure, or a size over `limit`, raises an OSError."""
        if self.member is None:
            _check_size(self.path.stat().st_size, limit)
            return self.path.read_bytes()
        try:
            archive = _archive(self.path, self.nested)
            size = archive.getinfo(self.member).file_size
            _check_size(size, limit)
            with archive.open(self.member) as member:
                # Without a size, zipfile inflates all there is, whatever the directory states.
                return member.read(size + 1)
        except ARCHIVE_DAMAGE as error:
            raise OSError(f"damaged archive: {error}") from None

    def open(self) -> BinaryIO:
        """Open the file. A member of an archive is read into memory, where seeking is cheap."""
        return io.BytesIO(self.read_bytes()) if self.member else self.path.open("rb")

    def read_text(self) -> str:
        """Read a metadata file. A failure raises `SourceError`, since the source needs the file."""
        try:
            return decode(self.read_bytes(MAX_METADATA_BYTES))
        except (OSError, ValueError) as error:
            raise SourceError(f"{self}: {cause_of(error)}") from None


Tree: TypeAlias = dict[PurePosixPath, File]


def list_tree(root: Path) -> Tree:
    """List the files in a folder or an archive, by their path within it.

    Only the top few levels of a folder are searched. An archive in a folder is listed as if it had
    been unpacked where it lies, and a real file takes the place of a member with the same path. An
    archive within an archive is listed too, but archives that are nested deeper are not.
    """
    if root.is_file():
        return _members(root, PurePosixPath())
    packed: Tree = {}
    plain: Tree = {}
    for folder, children, names in os.walk(root, followlinks=True):
        inside = PurePosixPath(Path(folder).relative_to(root).as_posix())
        if len(inside.parts) < _DEEPEST_FOLDER:
            children[:] = sorted(filter(_is_content, children))
        else:
            children.clear()
        for name in sorted(filter(_is_content, names)):
            if name.lower().endswith(".zip"):
                packed |= _members(Path(folder, name), inside)
            else:
                plain[inside / name] = File(Path(folder, name))
    return packed | plain


def read_unpacked(path: Path) -> bytes:
    """The contents of a file that may be compressed under any suffix, or alone in a zip."""
    with path.open("rb") as packed:
        magic = packed.read(3)
    if path.suffix.lower() == ".zip" and magic not in _OPENERS:
        members = list(list_tree(path).values())
        if len(members) != 1:
            raise OSError(f"holds {len(members)} files, not one; unpack it")
        return members[0].read_bytes()
    if magic not in _OPENERS:
        return File(path).read_bytes()
    try:
        with _OPENERS[magic](path) as file:
            # These formats state no size, so it is measured before any memory is spent.
            while file.read(_CHUNK_BYTES):
                _check_size(file.tell(), MAX_FILE_BYTES)
            file.seek(0)
            return file.read()
    except ARCHIVE_DAMAGE as error:
        raise OSError(f"damaged archive: {error}") from None


def _members(path: Path, inside: PurePosixPath, nested: str | None = None) -> Tree:
    """List an archive, or the archive `nested` in it, as if it were unpacked at `inside`."""
    try:
        archive = _archive(path, nested)
        listed = sorted(archive.namelist())
        inner = [] if nested else [name for name in listed if name.lower().endswith(".zip")]
        _check_size(sum(archive.getinfo(name).file_size for name in inner), MAX_NESTED_BYTES)
    except (OSError, *ARCHIVE_DAMAGE) as error:
        raise SourceError(f"{File(path, nested)}: not a readable zip archive ({error})") from None
    packed: Tree = {}
    plain: Tree = {}
    for name in listed:
        # PowerShell writes its own separators into an archive.
        within = PurePosixPath(name.replace("\\", "/"))
        is_folder = not within.name or name.endswith(("/", "\\"))
        if is_folder or not all(map(_is_content, within.parts)):
            continue
        if not nested and name.lower().endswith(".zip"):
            packed |= _members(path, inside / within.parent, name)
        else:
            plain[inside / within] = File(path, name, nested)
    return packed | plain


def _is_content(name: str) -> bool:
    """Whether a name is neither hidden nor that of the folder which macOS adds to an archive."""
    return not name.startswith((".", "__MACOSX"))


def _check_size(size: Bytes, limit: Bytes) -> None:
    if size > limit:
        stated = f"{limit >> 30} GiB" if limit >= 2**30 else f"{limit >> 20} MiB"
        raise OSError(f"larger than the limit of {stated}")


def _archive(path: Path, nested: str | None) -> zipfile.ZipFile:
    status = path.stat()
    return _open_archive(path.absolute(), nested, status.st_mtime_ns, status.st_size, os.getpid())


@lru_cache(maxsize=16)
def _open_archive(path: Path, nested: str | None, *version: int) -> zipfile.ZipFile:
    """Open an archive once, since reading its directory costs more than reading a member.

    `version` only keys the cache, so that a changed file or a forked process opens it again.
    """
    if nested is None:
        return zipfile.ZipFile(path)
    member = _open_archive(path, None, *version).getinfo(nested)
    return zipfile.ZipFile(SeekableMember(path, member))

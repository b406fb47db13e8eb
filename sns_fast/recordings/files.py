"""The files of a source, whether in folders or in zip archives, which are never unpacked."""

import io
import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TypeAlias

from sns_fast.errors import SourceError

MAX_FILE_BYTES = 2**31
_DEPTH = 3
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError)


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of the archive at `path`."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    def read_bytes(self) -> bytes:
        """The contents. Any failure is an OSError."""
        if self.member is None:
            _check_size(self.path.stat().st_size)
            return self.path.read_bytes()
        try:
            archive = _archive(self.path)
            _check_size(archive.getinfo(self.member).file_size)
            return archive.read(self.member)
        except _DAMAGE as error:
            raise OSError(f"damaged archive: {error}") from None

    def open(self) -> BinaryIO:
        """A file on disk as it is; a member of an archive in memory, where seeking is cheap."""
        return io.BytesIO(self.read_bytes()) if self.member else self.path.open("rb")

    def read_text(self) -> str:
        """The contents of a metadata file, without which the source is of no use."""
        try:
            return self.read_bytes().decode("utf-8-sig")
        except OSError as error:
            raise SourceError(f"{self}: {error.strerror or error}") from None
        except UnicodeDecodeError:
            raise SourceError(f"{self}: not UTF-8 text; save it again as UTF-8") from None


Tree: TypeAlias = dict[PurePosixPath, File]


def list_tree(root: Path) -> Tree:
    """The files near the top of a folder or archive, by their path within it.

    An archive in a folder is listed as if unpacked where it lies; real files win over its members.
    """
    if root.is_file():
        return _members(root, PurePosixPath())
    packed: Tree = {}
    plain: Tree = {}
    for folder, children, names in os.walk(root, followlinks=True):
        inside = PurePosixPath(Path(folder).relative_to(root).as_posix())
        deep = len(inside.parts) >= _DEPTH
        children[:] = [] if deep else sorted(filter(_is_content, children))
        for name in sorted(filter(_is_content, names)):
            if name.lower().endswith(".zip"):
                packed |= _members(Path(folder, name), inside)
            else:
                plain[inside / name] = File(Path(folder, name))
    return packed | plain


def _members(path: Path, inside: PurePosixPath) -> Tree:
    try:
        names = _archive(path).namelist()
    except (OSError, *_DAMAGE) as error:
        raise SourceError(f"{path}: not a readable zip archive ({error})") from None
    return {
        inside / name: File(path, name)
        for name in sorted(names)
        if not name.endswith("/") and all(map(_is_content, PurePosixPath(name).parts))
    }


def _is_content(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise OSError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB")


def _archive(path: Path) -> zipfile.ZipFile:
    status = path.stat()
    return _open_archive(path.absolute(), status.st_mtime_ns, status.st_size, os.getpid())


@lru_cache(maxsize=16)
def _open_archive(path: Path, *_version: int) -> zipfile.ZipFile:
    """Opening reads the whole directory, which would cost more than reading a member."""
    return zipfile.ZipFile(path)

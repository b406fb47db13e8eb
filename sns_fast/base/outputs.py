"""The one way in which a command writes a file that its user named.

A file that is there already is replaced only if the same command wrote it and no one has changed it
since, or if the user asks. An input is never replaced.

To know its own files, a command leaves a mark on each. The mark holds the command's name, the
digest of the contents, and whether the file lay "inside" an input folder or "apart" from them all.
"""

import errno
import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sns_fast.base.errors import SnsError, cause_of
from sns_fast.base.units import PathName

_ATTRIBUTE = "user.sns-fast"


class Output:
    """A file to be written. The path is checked when this is made, so make it before the work.

    Args:
        path: The file, as the user gave it. A symbolic link is followed.
        command: The name under which a later run knows the file as its own, such as "plot".
        inputs: The files, folders and stores that the command reads. Anything that is not a path,
            such as an array or None, is ignored.
        overwrite: Whether to replace any file that is not an input.
        looks_ours: A function that tells from the contents of a file with no mark whether the
            command wrote it. It is for files that we name in our own folders, which are often
            copied or older.
        error: The class of the error that is raised if the file may not or cannot be written.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.Output("notes.txt", "note").write(b"first")
        >>> sns_fast.toolkit.Output("notes.txt", "note").write(b"second")

        Another command may not replace that file.

        >>> try:
        ...     sns_fast.toolkit.Output("notes.txt", "plot")
        ... except sns_fast.SnsError as error:
        ...     print(str(error).split(";")[0])
        notes.txt: exists, and is not as `plot` left it
    """

    def __init__(
        self,
        path: PathName,
        command: str,
        *,
        inputs: Iterable[object] = (),
        overwrite: bool = False,
        looks_ours: Callable[[bytes], object] | None = None,
        error: type[SnsError] = SnsError,
    ) -> None:
        if "://" in str(path):
            raise error("only a store can be written to a bucket; give the path of a local file")
        self.path = Path(path)
        self._target = Path(os.path.realpath(path))
        self._command, self._overwrite = command, overwrite
        self._looks_ours, self._error = looks_ours, error
        self._inputs = [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]
        with self._explained():
            self._check()

    def write(self, data: bytes) -> None:
        """Write the file, whole or not at all.

        Args:
            data: Its contents.
        """
        with self.replacing() as temporary, self._explained():
            temporary.write_bytes(data)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Let a block write the file through another library, whole or not at all.

        Yields:
            A temporary path with the same suffix. It becomes the file if the block raises no error.
        """
        temporary = self._target.with_name(f".{secrets.token_hex(8)}.partial{self.path.suffix}")
        new_folders = [folder for folder in self._target.parents if not folder.exists()]
        try:
            with self._explained():
                temporary.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            with self._explained():
                self._put_in_place(temporary)
        except SnsError as error:
            error.args = (str(error).replace(str(temporary), str(self.path)),)
            raise
        finally:
            with suppress(OSError):
                temporary.unlink(missing_ok=True)
                for folder in new_folders:
                    folder.rmdir()  # This succeeds only if the writing failed and left it empty.

    def _put_in_place(self, temporary: Path) -> None:
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        self._check()  # The work may have taken long, and a file may have appeared meanwhile.
        place = "inside" if self._lies_in_an_input() else "apart"
        _set_mark(temporary, self._target, self._mark(temporary, place))
        with suppress(OSError):
            shutil.copymode(self._target, temporary)
        os.replace(temporary, self._target)

    def _check(self) -> None:
        if self._target.exists():
            self._check_may_replace()
        folder = next(folder for folder in self._target.parents if folder.exists())
        if not folder.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, f"{folder} is not a folder")
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, f"{folder} is read-only")

    def _check_may_replace(self) -> None:
        target = self._target
        if not target.is_file():
            raise self._error(f"{self.path}: exists and is not a file")
        if any(_is_same(target, source) for source in self._inputs):
            raise self._error(f"{self.path}: this is the input itself, so it is never replaced")
        mark = _get_mark(target)
        # A result that was written into an input folder does not become an input by lying there.
        if mark and mark == self._mark(target, "inside"):
            return
        for source in self._inputs:
            if holds(source, target):
                raise self._error(
                    f"{self.path}: this is part of the input {source}, so it is never replaced"
                )
        if not self._overwrite and not self._is_ours(mark):
            raise self._error(
                f"{self.path}: exists, and is not as `{self._command}` left it; "
                "choose another path, or replace it with --overwrite"
            )

    def _is_ours(self, mark: bytes | None) -> bool:
        if mark:
            return mark == self._mark(self._target, "apart")
        return self._looks_ours is not None and bool(self._looks_ours(self._target.read_bytes()))

    def _lies_in_an_input(self) -> bool:
        return any(lies_in(self._target, source) for source in self._inputs)

    def _mark(self, contents: Path, place: str) -> bytes:
        with contents.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{self._command} {place} {digest}".encode()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._error(f"{self.path}: cannot write: {cause_of(error)}") from None


def holds(folder: PathName, path: PathName) -> bool:
    """Whether `path` is `folder` or is reached through it, by any spelling or link."""
    target = Path(os.path.realpath(path))
    if lies_in(target, folder):
        return True
    if not target.exists():
        return False
    wanted, seen = target.stat(), set()
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            children.clear()  # A link has led back to a folder that was already searched.
            continue
        seen.add(real)
        for name in (*children, *names):
            with suppress(OSError):
                if os.path.samestat(os.stat(os.path.join(parent, name)), wanted):
                    return True
    return False


def lies_in(path: PathName, folder: PathName) -> bool:
    """Whether `path`, with its links followed, is `folder` or lies below it."""
    real = Path(os.path.realpath(path))
    return any(_is_same(place, folder) for place in (real, *real.parents))


def _is_same(path: PathName, other: PathName) -> bool:
    try:
        return os.path.samefile(path, other)
    except OSError:
        return False


def _set_mark(temporary: Path, target: Path, mark: bytes) -> None:
    """Note who wrote a file, in an extended attribute or else in a hidden file beside it.

    The mark cannot go into the file itself, since a format such as CSV has no place for it.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(temporary, _ATTRIBUTE, mark)
            return
    _mark_file(target).write_bytes(mark)


def _get_mark(target: Path) -> bytes | None:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(target, _ATTRIBUTE)
    with suppress(OSError):
        return _mark_file(target).read_bytes()
    return None


def _mark_file(target: Path) -> Path:
    return target.with_name(f".{target.name}.sns-fast")

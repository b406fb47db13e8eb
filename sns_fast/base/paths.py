"""Find the files that a list names, even if the list was written on another operating system."""

import os
import posixpath
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sns_fast.base.labels import folded

_WINDOWS_ROOT = re.compile(r"[A-Za-z]:/|//")
_MOST_SHARED_FOLDERS = 32


class ListedFiles:
    """Finds the `listed` files in `folder`, however their names are spelt.

    Windows and macOS ignore letter case, and macOS stores accents as separate characters.
    """

    def __init__(self, folder: Path, listed: list[str]) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}
        foreign = [name.split("/") for name in map(_tidy, listed) if self._is_foreign(name)]
        # Absolute paths from Windows all lose the same leading folders, so that no row can find
        # the file of another. The length of that prefix is the one that finds the most files.
        levels = zip(*(map(folded, parts[:-1]) for parts in foreign), strict=False)
        shared_folders = 0
        for names in islice(levels, _MOST_SHARED_FOLDERS):
            if len(set(names)) > 1:
                break
            shared_folders += 1

        def files_found(prefix: int) -> int:
            shortened = ("/".join(parts[prefix:]) for parts in foreign)
            return sum(self._spelling_on_disk(name) is not None for name in shortened)

        self._prefix_parts = max(range(shared_folders + 1), key=files_found)

    def find(self, listed: str) -> tuple[str, bool]:
        """The file's path from the folder as it is spelt there, and whether it exists."""
        name = _tidy(listed)
        within = name.split("/", self._prefix_parts)[-1] if self._is_foreign(name) else name
        found = self._spelling_on_disk(within)
        return found or name, found is not None

    def _is_foreign(self, name: str) -> bool:
        """Whether this is an absolute path from Windows that does not exist on this machine."""
        return bool(_WINDOWS_ROOT.match(name)) and not os.path.isfile(name)

    def _spelling_on_disk(self, name: str) -> str | None:
        """The path as it is spelt on the disk, or None if there is no such file."""
        if os.path.isfile(os.path.join(self._folder, name)):
            return name
        parts: list[str] = []
        for part in name.split("/"):
            same = self._listing(self._folder.joinpath(*parts)).get(folded(part), [])
            if part in same or part == "..":
                same = [part]
            if not same:
                return None
            if len(same) > 1:
                raise ValueError(f"{part!r} could be {same[0]!r} or {same[1]!r}: spell it as one")
            parts += same
        return "/".join(parts) if os.path.isfile(self._folder.joinpath(*parts)) else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        """The names in a folder, grouped by their `folded` spelling."""
        if folder not in self._listings:
            self._listings[folder] = {}
            with suppress(OSError):
                for name in sorted(os.listdir(folder)):
                    self._listings[folder].setdefault(folded(name), []).append(name)
        return self._listings[folder]


def _tidy(listed: str) -> str:
    """The path with forward slashes, and without the quotes that Windows' "Copy as path" adds."""
    name = listed.strip('"').replace("\\", "/")
    # Past a symbolic link, dropping a .. would lead elsewhere.
    return posixpath.normpath(name) if name and ".." not in name else name

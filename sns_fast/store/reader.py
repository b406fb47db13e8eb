"""Open a store, and refuse one that is unfinished or altered."""

import json
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from sns_fast.base.errors import StoreError
from sns_fast.base.units import Bytes, PathName
from sns_fast.homes.config import HomesConfig
from sns_fast.settings.config import Config, with_later_keys
from sns_fast.settings.sections import load_settings
from sns_fast.signatures.history import Given, Step
from sns_fast.signatures.library import Library, Outcome
from sns_fast.signatures.steady import Steady
from sns_fast.store.files import Files
from sns_fast.store.homes_layout import HomesHeader
from sns_fast.store.layout import (
    FORMAT,
    FORMAT_VERSION,
    METADATA,
    STEADY,
    BaseHeader,
    Header,
    json_digest,
)
from sns_fast.store.locations import open_files
from sns_fast.store.power_layout import PowerHeader
from sns_fast.store.shards import ShardedArray

_HEADERS: dict[str, type[BaseHeader]] = {"power": PowerHeader, "homes": HomesHeader}


def read_json(files: Files, key: str) -> dict[str, Any] | None:
    """Read a metadata file. The result is None if it is absent or is not a JSON object."""
    with files.explain(f"cannot read {key}"):
        try:
            content = json.loads(files.read(key))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
    return content if isinstance(content, dict) else None


def read_root(files: Files) -> dict[str, Any] | None:
    """Read the root's metadata, if a store of ours is there, whether finished or not."""
    root = read_json(files, METADATA) or {}
    attributes = root.get("attributes")
    return root if isinstance(attributes, dict) and attributes.get("format") == FORMAT else None


def is_store(location: PathName) -> bool:
    """Tell whether a store of sns-fast is at a place.

    Args:
        location: A folder, a zip archive or a URL.

    Returns:
        True for a store of any kind, finished or not.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.is_store("library.zarr"), sns_fast.toolkit.is_store("nothing-here")
        (True, False)
    """
    return read_root(open_files(location)) is not None


def kind_of(location: PathName) -> str | None:
    """Tell what a store holds.

    Args:
        location: A folder, a zip archive or a URL.

    Returns:
        "dataset", "library", "homes" or "power", or None if no store is there.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.kind_of("houses.zarr")
        'power'
    """
    root = read_root(open_files(location))
    return None if root is None else str(root["attributes"].get("kind"))


def fingerprint_of(location: PathName) -> str | None:
    """Read the digest that identifies a store's contents.

    Args:
        location: A folder, a zip archive or a URL.

    Returns:
        The digest in hexadecimal, or None if no store is there.

    Examples:
        A copy of a store has the same fingerprint.

        >>> import sns_fast
        >>> import shutil
        >>> copy = shutil.copytree("library.zarr", "copy.zarr")
        >>> sns_fast.toolkit.fingerprint_of(copy) == sns_fast.toolkit.fingerprint_of("library.zarr")
        True
    """
    root = read_root(open_files(location))
    return None if root is None else str(root["attributes"].get("fingerprint"))


class BaseReader:
    """The header and the arrays of a store of any kind."""

    header: BaseHeader

    def __init__(self, location: PathName, *, unfinished_too: bool = False) -> None:
        self.files = open_files(location)
        if (root := read_root(self.files)) is None:
            raise StoreError(
                f"{location}: not a store of sns-fast (no readable {METADATA} of ours)"
            )
        self.root, attributes = root, root["attributes"]
        if attributes.get("format_version") not in range(1, FORMAT_VERSION + 1):
            raise StoreError(
                f"{location}: the store has format version {attributes.get('format_version')}, "
                f"and this release reads up to {FORMAT_VERSION}: upgrade sns-fast"
            )
        if attributes.get("complete") is not True and not unfinished_too:
            raise StoreError(
                f"{location}: the store is unfinished; run the command that began it again"
            )
        try:
            kind = _HEADERS.get(str(attributes.get("kind")), Header)
            self.header = kind.from_attributes(attributes)
        except ValidationError:
            raise self._altered() from None
        self.fingerprint = self.header.fingerprint()
        if self.fingerprint != attributes.get("fingerprint"):
            raise self._altered()
        self.specs = self.header.arrays()

    def array(self, path: str) -> ShardedArray:
        return ShardedArray(self.files, self.specs[path], self.fingerprint)

    @property
    def consolidated(self) -> dict[str, Any]:
        """The root's copy of every other node's metadata."""
        return dict((self.root.get("consolidated_metadata") or {}).get("metadata", {}))

    def size(self) -> Bytes:
        with self.files.explain("cannot list the store"):
            return sum(size for _, size in self.files.walk())

    def _altered(self) -> StoreError:
        return StoreError(
            f"{self.files.location}/{METADATA}: the metadata is damaged or was edited"
        )


class StoreReader(BaseReader):
    """A store with signatures: a data set of mixtures, a library, or homes."""

    header: Header

    def __init__(self, location: PathName, *, unfinished_too: bool = False) -> None:
        super().__init__(location, unfinished_too=unfinished_too)
        if not isinstance(self.header, Header):
            raise StoreError(f"{location}: holds household power, not waveforms")
        root = HomesConfig if isinstance(self.header, HomesHeader) else Config
        self.config: Config = load_settings(root, with_later_keys(self.header.config))

    @cached_property
    def recordings(self) -> list[dict[str, Any]]:
        """What became of every recording, from whichever of the two stored copies is intact."""

        def intact(node: dict[str, Any] | None) -> list[dict[str, Any]] | None:
            listed = (node or {}).get("attributes", {}).get("recordings")
            return listed if json_digest(listed) == self.header.library_digest else None

        found = intact(self.consolidated.get("signatures"))
        if not found:
            found = intact(read_json(self.files, f"signatures/{METADATA}"))
        if found is None:
            raise self._altered()
        return found

    @cached_property
    def outcomes(self) -> list[Outcome]:
        try:
            return TypeAdapter(list[Outcome]).validate_python(self.recordings)
        except ValidationError:
            raise self._altered() from None

    @cached_property
    def history(self) -> Step:
        """The command that made the store."""
        header = self.header
        return Step(
            kind=header.kind,
            config=header.config,
            given=header.made_from or Given.of(header.sources),
            library_digest=header.library_digest,
        )

    @cached_property
    def library(self) -> Library:
        current, length, on = (
            self.array(f"signatures/{n}").read() for n in ("current", "length", "on")
        )
        settings = self.config.normalize
        # The kernels index by these numbers without checking them.
        whole = (length > 0) & (length <= len(current)) & (length % settings.cycle == 0)
        samples_agree = length.sum() == len(current)
        cycles_agree = len(on) * settings.cycle == len(current)
        if not (whole.all() and samples_agree and cycles_agree):
            raise self._altered()
        steady = Steady(*(self.array(f"signatures/{name}").read() for name in STEADY))
        if not steady.fits(length, settings.cycle):
            raise self._altered()
        uncorrected = None
        if self.header.uncorrected:
            uncorrected = current - self.array("signatures/correction").read()
        return Library(
            current=current,
            uncorrected=uncorrected,
            length=length,
            on=on.astype(np.bool),
            settings=settings,
            recordings=self.outcomes,
            sources=self.header.sources,
            steady=steady,
            background=tuple(self.header.background),
            origin=self.files.address,
            history=self.history,
        )


def open_store(location: PathName) -> BaseReader:
    """Open a finished store with the reader that fits its kind."""
    reader = BaseReader(location)
    return StoreReader(location) if isinstance(reader.header, Header) else reader

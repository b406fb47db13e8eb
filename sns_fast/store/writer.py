"""Begin, resume, replace and finish a store, without ever harming anything else."""

import json
import operator
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from sns_fast.base.errors import StoreError
from sns_fast.base.threads import Threads
from sns_fast.base.units import Array, Bytes, Seconds
from sns_fast.settings.sections import config_differences
from sns_fast.store.files import TEMPORARY, Files, temporary_name
from sns_fast.store.layout import (
    FORMAT,
    FORMAT_VERSION,
    METADATA,
    OUR_KEY,
    BaseHeader,
    Recordings,
    group,
)
from sns_fast.store.reader import read_json, read_root
from sns_fast.store.shards import DamagedShard, ShardedArray

_LOCK_TIMEOUT: Seconds = 3.0
_TO_SAVE_ROOM = {
    "dataset": "; make fewer examples, or use --recipes-only",
    "homes": "; make fewer homes or days, or use --recipes-only",
}
_DESKTOP_FILES = (".DS_Store", "Thumbs.db")


def check_target(files: Files, sources: list[str]) -> None:
    """Refuse a place that holds a source, or anything but a store of ours."""
    files.check_writable()
    if inside := [source for source in sources if files.holds(source)]:
        raise StoreError(f"{files.location}: the output is or holds the source {inside[0]}")
    attributes_of_target(files)


def attributes_of_target(files: Files) -> dict[str, Any] | None:
    """Read the attributes of the store at `files`. The result is None if the place is empty.

    Raises `StoreError` if the place holds anything else.
    """
    if root := read_root(files):
        return dict(root["attributes"])
    with files.explain("cannot hold a store"):
        used = any(not _is_leftover(key) for key, _ in files.walk())
    # Another run may have begun a store meanwhile. Its first file is the root, so read that again.
    root = read_root(files)
    if used and root is None:
        raise StoreError(
            f"{files.location}: exists and is not a store of sns-fast, so it is never overwritten"
        )
    return None if root is None else root["attributes"]


def differences(attributes: dict[str, Any], header: BaseHeader) -> list[str]:
    """Say how the request that began a store differs from the one that `header` describes."""

    def request(attributes: dict[str, Any]) -> dict[str, Any]:
        return {"the version of sns-fast": attributes["software_version"], **attributes["config"]}

    def sources(attributes: dict[str, Any]) -> dict[str, str]:
        return {
            source["digest"]: f"{source['name']} ({source['digest'][:8]})"
            for source in attributes["sources"]
        }

    new = header.model_dump(mode="json")
    if "config" not in attributes:
        return ["it was half removed"]
    if attributes.get("format_version") != FORMAT_VERSION:
        return ["another release of sns-fast wrote it, in another format"]
    if attributes.get("kind") != header.kind:
        return [f"it is of the kind {attributes.get('kind')}"]
    found = config_differences(request(attributes), request(new))
    if sources(attributes).keys() != sources(new).keys():
        before, now = (", ".join(sources(described).values()) for described in (attributes, new))
        found.append(f"the sources are {before} there, {now} here")
    return found


class StoreWriter:
    """Writes what one header describes. Identical writers can work side by side."""

    def __init__(self, files: Files, header: BaseHeader, recordings: Recordings = ()) -> None:
        self.files, self.header, self._recordings = files, header, recordings
        self.fingerprint = header.fingerprint()
        self.specs = header.arrays()

    def array(self, path: str) -> ShardedArray:
        return ShardedArray(self.files, self.specs[path], self.fingerprint)

    def check(self, needed: Bytes, *, overwrite: bool) -> None:
        """Raise if a store of `needed` bytes cannot be written here. Nothing is changed yet."""
        attributes = attributes_of_target(self.files)
        replacing = finished = False
        if attributes is not None:
            if self._is_this_store(attributes):
                finished = bool(attributes.get("complete"))
            else:
                replacing = True
                self._check_may_replace(attributes, overwrite)
        held = 0
        with self.files.explain("cannot list the store"):
            free = self.files.free_bytes()
            # Listing a bucket is slow, and is needed only if its store is to be replaced.
            must_list = replacing or free is not None
            for key, size in self.files.walk() if must_list else ():
                held += size
                if replacing and not OUR_KEY.fullmatch(key) and not _is_leftover(key):
                    raise StoreError(
                        f"{self.files.location}: holds {key}, which is not part of a store: "
                        "move it away before overwriting"
                    )
        if free is not None and needed > free + held and not finished:
            raise StoreError(
                f"{self.files.location}: the disk is too small: the store needs about "
                f"{needed / 1e9:,.2f} GB, and there is room for {(free + held) / 1e9:,.2f} GB"
                + _TO_SAVE_ROOM.get(self.header.kind, "")
            )

    @contextmanager
    def claim(self, *, overwrite: bool) -> Iterator[bool]:
        """Reserve the place for this store while the block runs, and yield whether it resumes."""
        deadline = time.monotonic() + _LOCK_TIMEOUT
        resumed = True
        with self.files.explain("cannot write the store"):
            while True:
                with self.files.lock(exclusive=False):
                    attributes = attributes_of_target(self.files)
                    if attributes is not None and self._is_this_store(attributes):
                        yield resumed
                        return
                    if attributes is None:
                        resumed = not self._begin()
                        continue
                self._check_may_replace(attributes, overwrite)
                if self._replace():
                    resumed = False
                elif time.monotonic() > deadline:
                    raise StoreError(
                        f"{self.files.location}: another run is writing a different store"
                    )
                else:
                    time.sleep(random.uniform(0.01, 0.1))

    @contextmanager
    def begin(self, values: dict[str, Array], *, overwrite: bool) -> Iterator[bool]:
        """Claim the store, and write its metadata and these arrays. Yield whether it is resumed."""
        with self.claim(overwrite=overwrite) as resumed:
            steps = [partial(self._write_metadata, resumed=resumed)]
            for path, array in values.items():
                for shard in range(self.specs[path].shards):
                    rows = array[self.specs[path].rows(shard)]
                    steps.append(partial(self.write_shard, path, shard, rows, resumed=resumed))
            Threads(writing=True).run(operator.call, steps)
            yield resumed

    def _write_metadata(self, *, resumed: bool) -> None:
        for path, node in self.header.nodes(self._recordings).items():
            if not resumed or not same_node(read_json(self.files, f"{path}/{METADATA}"), node):
                self.files.write(f"{path}/{METADATA}", _encode(node))

    def write_shard(self, path: str, shard: int, values: Array, *, resumed: bool) -> None:
        """Write the rows of one shard, unless it is there and intact."""
        array = self.array(path)
        if resumed:
            with suppress(DamagedShard):
                array.read(array.spec.rows(shard))
                return
        array.write(shard, values)

    def finish(self) -> Bytes:
        """Mark the store complete, provided that every shard is there, and return its bytes."""
        shards = size = 0
        leftovers = []
        for key, file_size in self.files.walk():
            if TEMPORARY.fullmatch(key):
                leftovers.append(key)
                continue
            size += file_size
            if OUR_KEY.fullmatch(key) and not key.endswith(METADATA):
                shards += 1
        root = read_root(self.files)
        if root is None or not self._is_this_store(root["attributes"]):
            raise StoreError(f"{self.files.location}: another run replaced the store meanwhile")
        if (absent := sum(spec.shards for spec in self.specs.values()) - shards) > 0:
            raise StoreError(
                f"{self.files.location}: {absent} shard(s) vanished while writing; run this again"
            )
        self.files.remove(leftovers)
        if not root["attributes"].get("complete"):
            # After a power cut, a store that is marked complete must have every shard.
            self.files.sync()
            self.write_root(complete=True)
        return size

    def write_root(self, *, complete: bool, exclusive: bool = False) -> None:
        root = self.header.root(self._recordings, complete=complete)
        self.files.write(METADATA, _encode(root), exclusive=exclusive)

    def _is_this_store(self, attributes: dict[str, Any]) -> bool:
        return attributes.get("fingerprint") == self.fingerprint

    def _check_may_replace(self, attributes: dict[str, Any], overwrite: bool) -> None:
        found = differences(attributes, self.header)
        # An unfinished store of the same request is replaced without --overwrite. Another processor
        # began it, and was stopped before it had written its signatures.
        if not overwrite and (found or attributes.get("complete")):
            found = found or ["its signatures are damaged, and this machine rounds them otherwise"]
            raise StoreError(
                f"{self.files.location}: holds another store ({'; '.join(found)}); "
                "choose another path, or replace it with --overwrite"
            )

    def _begin(self) -> bool:
        """Write the root into an empty place. Return False if another run was faster."""
        try:
            self.write_root(complete=False, exclusive=True)
        except FileExistsError:
            return False
        return True

    def _replace(self) -> bool:
        """Empty the other store, and begin ours. Return False if another run is in the way."""
        with self.files.lock(exclusive=True) as alone:
            attributes = attributes_of_target(self.files)
            if not alone or attributes is None or self._is_this_store(attributes):
                return False
            # Try a delete first, so that a bucket that forbids it fails with the old store whole.
            self.files.remove([temporary_name()])
            # If this is cut short, what is left is still ours to replace, and no reader takes it.
            emptied = {"format": FORMAT, "format_version": FORMAT_VERSION, "complete": False}
            self.files.write(METADATA, _encode(group(emptied)))
            keys = (key for key, _ in self.files.walk() if key != METADATA)
            self.files.remove(key for key in keys if OUR_KEY.fullmatch(key) or _is_leftover(key))
            self.write_root(complete=False)
            return True


def same_node(found: dict[str, Any] | None, expected: dict[str, Any]) -> bool:
    """Tell whether a node's metadata says all that it should. Users may add attributes."""
    if found is None:
        return False
    if any(found.get(key) != value for key, value in expected.items() if key != "attributes"):
        return False
    attributes = found.get("attributes", {})
    return all(attributes.get(key) == value for key, value in expected["attributes"].items())


def _is_leftover(key: str) -> bool:
    """Tell whether a file is a temporary one of ours, or one that a file manager leaves behind."""
    return bool(TEMPORARY.fullmatch(key)) or key.endswith(_DESKTOP_FILES)


def _encode(node: dict[str, Any]) -> bytes:
    return json.dumps(node).encode()

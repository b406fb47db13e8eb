"""Stores in S3 and Google Cloud Storage. They are reached by fsspec, which finds credentials."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import fsspec
import fsspec.asyn

from sns_fast.base.errors import StoreError, without_secrets
from sns_fast.base.tasks import batched
from sns_fast.base.units import UInt8Array
from sns_fast.store.files import Files

_SCHEMES = ("s3", "gs")
_DELETES_AT_ONCE = 128


class RemoteFiles(Files):
    """A prefix in a bucket. An object appears whole or not at all, so writes are atomic.

    A key is never a pattern, so only those calls of fsspec are used that expand none: not `rm`,
    `cat`, `pipe`, `get`, `copy` or `glob`.
    """

    def __init__(self, url: str) -> None:
        self._scheme, _, path = url.partition("://")
        if "@" in path or "?" in path or ":" in path.partition("/")[0]:
            # The URL itself is not repeated, since it may hold a key.
            raise StoreError(
                "a store's URL must be just a bucket and a path; give credentials and endpoints "
                "through the environment"
            )
        if self._scheme not in _SCHEMES or not re.fullmatch(r"[^/]+(/[^/]+)+/?", path):
            raise StoreError(f"{url}: expected a folder, s3://BUCKET/PATH or gs://BUCKET/PATH")
        if {".", ".."} & set(path.split("/")):
            # Some servers resolve these, which would give one store two names.
            raise StoreError(f"{url}: a path in a bucket cannot hold . or ..")
        self.location = self.address = url.rstrip("/")
        self._path = path.rstrip("/")

    def read(self, key: str) -> bytes:
        with self._connected() as bucket:
            return bytes(bucket.cat_file(f"{self._path}/{key}"))

    def read_tail(self, key: str, size: int) -> bytes:
        with self._connected() as bucket:
            try:
                return bytes(bucket.cat_file(f"{self._path}/{key}", start=-size)[-size:])
            except FileNotFoundError:
                raise
            except Exception:
                if bucket.size(f"{self._path}/{key}"):
                    raise
                return b""  # servers refuse any range of an empty object

    def read_ranges(self, key: str, ranges: list[tuple[int, int]]) -> list[bytes]:
        begins, ends = map(list, zip(*ranges, strict=True))
        with self._connected() as bucket:
            blocks: list[Any] = bucket.cat_ranges(
                [f"{self._path}/{key}"] * len(ranges), begins, ends
            )
            if failures := [block for block in blocks if isinstance(block, Exception)]:
                raise failures[0]
        return blocks

    def write(
        self, key: str, data: bytes | Iterable[UInt8Array], *, exclusive: bool = False
    ) -> None:
        content = data if isinstance(data, bytes) else b"".join(piece.tobytes() for piece in data)
        with self._connected() as bucket:
            bucket.pipe_file(
                f"{self._path}/{key}", content, mode="create" if exclusive else "overwrite"
            )

    def walk(self) -> Iterator[tuple[str, int]]:
        found = {}
        with self._connected() as bucket, suppress(FileNotFoundError):
            found = bucket.find(self._path, detail=True)
        for name, details in found.items():
            # Consoles mark folders with empty objects.
            if details["type"] == "file" and not name.endswith("/"):
                yield name.removeprefix(f"{self._path}/"), details["size"]

    def remove(self, keys: Iterable[str]) -> None:
        # fsspec's `rm` takes each path for a pattern, and s3fs's passes over a refusal.
        async def delete(bucket: Any, key: str) -> None:
            try:
                await bucket._rm_file(f"{self._path}/{key}")
            except FileNotFoundError:
                pass
            except Exception as error:
                raise OSError(f"deleting {key} failed: {error}") from None

        async def delete_all(bucket: Any, batch: list[str]) -> None:
            await asyncio.gather(*(delete(bucket, key) for key in batch))

        for batch in batched(keys, _DELETES_AT_ONCE):
            with self._connected() as bucket:
                fsspec.asyn.sync(bucket.loop, delete_all, bucket, batch)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            # fsspec keeps one instance for each process, so asking each time is safe after a fork.
            yield fsspec.filesystem(self._scheme, use_listings_cache=False)
        except ImportError:
            raise StoreError(f"{self.location}: install sns-fast with the extra cloud") from None
        except Exception as error:
            known = isinstance(error, FileNotFoundError | FileExistsError)
            kind = type(error) if known else OSError
            raise kind(without_secrets(str(error) or type(error).__name__)) from None

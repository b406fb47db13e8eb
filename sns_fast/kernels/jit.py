"""The Numba options of every kernel."""

import os
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.serialize import dumps

from sns_fast.digests import digest_of

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = digest_of(*(p.read_text("utf-8") for p in sorted(Path(__file__).parent.glob("*.py"))))


class _CacheFiles:
    """Takes the place of Numba's numbered cache files and their index.

    Processes that fill that index at once can give two signatures one number, and a later one then
    crashes on the wrong code. A file named after all that decides its contents cannot be wrong.
    """

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())

    def save(self, key: Any, data: Any) -> None:
        temporary = self._folder / f"{secrets.token_hex(8)}.tmp"
        with suppress(OSError):
            temporary.write_bytes(dumps(data))
            os.replace(temporary, self._path(key))

    def _path(self, key: Any) -> Path:
        digest = digest_of(repr(key), _SOURCES, numba.__version__, sys.version)
        return self._folder / f"{self._name}-{digest}.nbc"


def _compile(function: Function, **options: Any) -> Function:
    # Serial and without the GIL: Dask does not cap Numba's threads, so it alone runs in parallel.
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Numba raises where neither the install nor the home is writable; compiling anew is fine.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
        dispatcher._cache._cache_file = _CacheFiles(dispatcher.stats.cache_path, function.__name__)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic."""
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, without which they cannot use SIMD."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})

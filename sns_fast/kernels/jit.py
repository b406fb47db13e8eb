"""The Numba options of every kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    # Serial and without the GIL: Dask does not cap Numba's threads, so it alone runs in parallel.
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Numba raises where neither the install nor the home is writable; compiling anew is fine.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic."""
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, without which they cannot use SIMD."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})

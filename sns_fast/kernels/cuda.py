"""Find a GPU and launch the CUDA versions of the kernels.

CuPy's `RawKernel` checks nothing and ignores strides, so the arguments are checked here.
"""

import math
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from sns_fast.base.errors import ConfigError
from sns_fast.base.units import Float32Array, Float64Array

DeviceArray: TypeAlias = Any
"""A `cupy.ndarray`."""

SOURCES = [Path(__file__).with_name(name) for name in ("vary.cu", "kernels.cu")]
# Fusing a product with a sum would change the last bit of a result, which must equal the CPU's.
OPTIONS = ("--fmad=false",)
THREADS = 256


def require_gpu() -> Any:
    """The `cupy` module, provided that it sees a GPU."""
    # Importing CuPy makes its cache folder, by default in the home.
    if "CUPY_CACHE_DIR" not in os.environ and not os.access(os.path.expanduser("~"), os.W_OK):
        os.environ["CUPY_CACHE_DIR"] = tempfile.mkdtemp(prefix="cupy-")
    try:
        import cupy
    except ImportError:
        raise ConfigError(
            "the device cuda needs an NVIDIA GPU and CuPy, which is absent or does not load: "
            "install sns-fast with the extra cuda12 or cuda13, or use the device cpu"
        ) from None
    try:
        if cupy.cuda.runtime.getDeviceCount():
            return cupy
        cause = "none is visible"
    except RuntimeError as error:
        cause = str(error)
    raise ConfigError(f"the device cuda needs a GPU, and CuPy found none ({cause})")


def resample_cuda(
    signal: DeviceArray, begin: DeviceArray, end: DeviceArray, table: DeviceArray, out: DeviceArray
) -> None:
    """Do what `resample.resample_cpu` does, with CuPy arrays and on the current stream."""
    _check("signal", signal, np.float32, None)
    _check("begin", begin, np.float64, None)
    _check("end", end, np.float64, len(begin))
    _check("table", table, np.float32, None, None)
    _check("out", out, np.float32, len(begin), None)
    if len(signal) < 2 or len(table) < 2:
        raise ValueError("signal and table must have two rows or more")
    cycles = (begin, end, np.int64(len(out)), np.int32(out.shape[1]))
    filters = (table, np.int32(len(table) - 1), np.int32(table.shape[1]))
    arguments = (signal, np.int64(len(signal)), *cycles, *filters, out)
    launch(require_gpu(), "resample", out.size, arguments)


def resample_through(
    gpu: int,
    signal: Float32Array,
    begin: Float64Array,
    end: Float64Array,
    table: Float32Array,
    out: Float32Array,
) -> None:
    """Do what `resample.resample_cpu` does, by copying the arrays to a GPU and the result back."""
    cupy = require_gpu()
    with cupy.cuda.Device(gpu):
        result = cupy.empty(out.shape, np.float32)
        signal, begin, end, table = map(cupy.asarray, (signal, begin, end, table))
        resample_cuda(signal, begin, end, table, result)
        result.get(out=out)


def _check(name: str, array: DeviceArray, dtype: type, *shape: int | None) -> None:
    """Refuse an array that a kernel would misread. None in `shape` allows any size."""
    cupy = require_gpu()
    if not isinstance(array, cupy.ndarray) or array.device.id != cupy.cuda.Device().id:
        raise TypeError(f"{name} must be a CuPy array on the current GPU")
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"{name} must be contiguous {np.dtype(dtype)}")
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(wanted not in (None, found) for wanted, found in sizes):
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")


def launch(
    cupy: Any, name: str, threads: int, arguments: tuple[Any, ...], block: int = THREADS
) -> None:
    """Run a kernel on at least `threads` threads, on the current stream."""
    if threads:
        blocks = math.ceil(threads / block)
        _kernel(cupy, name)((blocks,), (block,), arguments)


def source() -> str:
    """The CUDA C++ of all kernels."""
    return "\n".join(path.read_text("utf-8") for path in SOURCES)


@cache
def _kernel(cupy: Any, name: str) -> Any:
    return cupy.RawKernel(source(), name, options=OPTIONS)

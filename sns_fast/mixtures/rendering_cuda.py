"""The renderer on a GPU."""

import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np

from sns_fast.base.units import Float32Array, Int64Array, Samples, UInt8Array
from sns_fast.kernels.chunks import chunk_bound, encode_chunks
from sns_fast.kernels.cuda import DeviceArray, require_gpu
from sns_fast.kernels.mix_cuda import DeviceBank
from sns_fast.mixtures.recipes import Recipes
from sns_fast.mixtures.rendering import Renderer
from sns_fast.signatures.library import Library

_STREAMED_SAMPLES = 2**21


class CudaRenderer(Renderer):
    """Keeps the signatures on one GPU. Its mixtures equal the CPU's bit for bit.

    Only recipes cross to the GPU, 32 bytes for each slot. The work is queued on CuPy's current
    stream, and the host does not wait for it.

    Args:
        library: The signatures that the recipes name.
        window: The samples in each mixture, which must be whole cycles.
        gpu: The GPU's number.

    Examples:
        This needs an NVIDIA GPU and CuPy.

        >>> import sns_fast
        >>> dataset = sns_fast.open_dataset("demo.zarr")
        >>> recipes = dataset["train"].recipes(slice(256))
        >>> renderer = sns_fast.CudaRenderer(dataset.library, 20_000)  # doctest: +SKIP
        >>> renderer.on_device(recipes).shape  # doctest: +SKIP
        (256, 20000)
    """

    def __init__(self, library: Library, window: Samples, gpu: int = 0) -> None:
        super().__init__(library, window)
        self.gpu = gpu
        self._cupy = cupy = require_gpu()
        self._thread = threading.local()
        with cupy.cuda.Device(gpu):
            self._on_gpu = DeviceBank(self.bank, self.cycles, self._labels)

    def on_device(self, recipes: Recipes) -> DeviceArray:
        """Render mixtures, and leave them on the GPU.

        Args:
            recipes: One for each example.

        Returns:
            Amperes, float32, of shape (examples, window), as a CuPy array. `torch.from_dlpack`
            takes it without a copy.
        """
        with self._cupy.cuda.Device(self.gpu):
            return self._on_gpu.mix(self._on_gpu.trace(self.checked(recipes)))

    def examples_on_device(
        self, recipes: Recipes, stream: int | None = None
    ) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """Render mixtures and their targets, and leave them on the GPU.

        Args:
            recipes: One for each example.
            stream: The handle of another library's CUDA stream to work on, such as
                `torch.cuda.current_stream().cuda_stream`.

        Returns:
            Three CuPy arrays of float32. The first is amperes of shape (examples, window). The
            others are presence and watts, both of shape (examples, labels).
        """
        with self._cupy.cuda.Device(self.gpu), self._stream(stream):
            traced = self._on_gpu.trace(self.checked(recipes))
            return self._on_gpu.mix(traced), *self._on_gpu.targets(traced)

    def encode(self, recipes: Recipes, out: UInt8Array, sizes: Int64Array) -> tuple[int, int]:
        """Render as many mixtures as surely fit into a buffer. The GPU mixes, and the CPU encodes.

        Args:
            recipes: One for each example. Each becomes one chunk of a store.
            out: The buffer, uint8, of shape (bytes,).
            sizes: Gets the bytes of each chunk; int64, of shape (examples,).

        Returns:
            The number of chunks that were written, and their total bytes.
        """
        count, used = 0, 0
        room = min(len(sizes), len(out) // chunk_bound(self.window))
        for batch in self.stream(recipes[:room]):
            used += encode_chunks(batch, self._period, out[used:], sizes[count:])
            count += len(batch)
        return count, used

    def stream(self, recipes: Recipes) -> Iterator[Float32Array]:
        """Render mixtures in batches. While the caller uses one batch, the GPU mixes the next.

        Args:
            recipes: One for each example.

        Yields:
            Amperes on the host, float32, of shape (batch, window). A batch is overwritten once the
            next one is asked for.
        """
        import cupyx

        cupy, step = self._cupy, max(_STREAMED_SAMPLES // self.window, 1)
        with cupy.cuda.Device(self.gpu):
            # Each stream has its own pool of memory, which a new one would have to fill again.
            if not hasattr(self._thread, "streams"):
                self._thread.streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
            streams = self._thread.streams
            pinned = [cupyx.empty_pinned((step, self.window), np.float32) for _ in streams]

        def begin(number: int) -> Float32Array:
            """Queue a batch and its copy to the host, on the two streams in turn."""
            batch = recipes[number * step : (number + 1) * step]
            with cupy.cuda.Device(self.gpu), streams[number % 2]:
                host: Float32Array = pinned[number % 2][: len(batch)]
                # CuPy reuses freed memory only on the same stream, so we need not wait for this.
                self.on_device(batch).get(out=host, blocking=False)
            return host

        batches = math.ceil(len(recipes) / step)
        try:
            ahead = [begin(0)] if batches else []
            for number in range(batches):
                if number + 1 < batches:
                    ahead.append(begin(number + 1))
                streams[number % 2].synchronize()
                yield ahead.pop(0)
        finally:
            for stream in streams:
                stream.synchronize()

    def _stream(self, handle: int | None) -> AbstractContextManager[Any]:
        """A context in which CuPy works on the CUDA stream with this handle."""
        if handle is None or handle == self._cupy.cuda.get_current_stream().ptr:
            return nullcontext()
        foreign = SimpleNamespace(__cuda_stream__=lambda: (0, handle))
        return self._cupy.cuda.Stream.from_external(foreign)  # type: ignore[no-any-return]

    def _mix(self, recipes: Recipes, out: Float32Array) -> None:
        with self._cupy.cuda.Device(self.gpu):
            self.on_device(recipes).get(out=out)

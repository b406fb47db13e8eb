"""The renderer on a GPU."""

from collections.abc import Iterator

import numpy as np

from sns_fast.kernels.cuda import DeviceArray, mix_cuda, require_gpu
from sns_fast.mixtures.recipes import Recipes
from sns_fast.mixtures.rendering import Renderer
from sns_fast.signatures.library import Library
from sns_fast.units import Array, Samples

_STREAMED_SAMPLES = 2**21


class CudaRenderer(Renderer):
    """Keeps the signatures on one GPU. Its mixtures equal the CPU's bit for bit."""

    def __init__(self, library: Library, window: Samples, gpu: int = 0) -> None:
        super().__init__(library, window)
        self.gpu = gpu
        self._cupy = cupy = require_gpu()
        with cupy.cuda.Device(gpu):
            self._on_gpu = cupy.asarray(library.current, blocking=True)

    def on_device(self, recipes: Recipes) -> DeviceArray:
        """The mixtures as a CuPy array, which `torch.from_dlpack` takes without a copy."""
        cupy = self._cupy
        with cupy.cuda.Device(self.gpu):
            source, gain, stop = map(cupy.asarray, self.trace(recipes))
            out = cupy.empty((len(recipes), self.window), np.float32)
            mix_cuda(self._on_gpu, source, gain, stop, out)
        return out

    def stream(self, recipes: Recipes) -> Iterator[Array]:
        """While the caller encodes one batch, the next is mixed and copied on another stream."""
        import cupyx

        cupy, step = self._cupy, max(_STREAMED_SAMPLES // self.window, 1)
        with cupy.cuda.Device(self.gpu):
            streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
            pinned = [cupyx.empty_pinned((step, self.window), np.float32) for _ in streams]

        def begin(number: int) -> Array:
            batch = recipes[number * step : (number + 1) * step]
            with cupy.cuda.Device(self.gpu), streams[number % 2]:
                host: Array = pinned[number % 2][: len(batch)]
                # CuPy reuses freed memory only on the same stream, so this copy is safe to leave.
                self.on_device(batch).get(out=host, blocking=False)
            return host

        batches = -(-len(recipes) // step)
        try:
            ahead = [begin(0)] if batches else []
            for number in range(batches):
                ahead += [begin(number + 1)] if number + 1 < batches else []
                streams[number % 2].synchronize()
                yield ahead.pop(0)
        finally:
            for stream in streams:
                stream.synchronize()

    def _mix(self, recipes: Recipes, out: Array) -> None:
        with self._cupy.cuda.Device(self.gpu):
            self.on_device(recipes).get(out=out)

"""The one renderer: recipes and signatures in, currents and targets out."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sns_fast.kernels.mix import mix_cpu
from sns_fast.mixtures.recipes import Recipes
from sns_fast.signatures.library import Library
from sns_fast.units import Array, Samples

_STREAMED_SAMPLES = 160_000


class Renderer:
    """Renders recipes over one library into windows of one length."""

    def __init__(self, library: Library, window: Samples) -> None:
        self.library, self.window = library, window

    def current(self, recipes: Recipes, out: Array | None = None) -> Array:
        """The mixtures in amperes: float32 of shape (examples, window)."""
        shape = (len(recipes), self.window)
        out = np.empty(shape, np.float32) if out is None else out
        if out.shape != shape or out.dtype != np.float32 or not out.flags.c_contiguous:
            raise ValueError(f"out must be contiguous float32 of shape {shape}")
        self._mix(recipes, out)
        return out

    def stream(self, recipes: Recipes) -> Iterator[Array]:
        """The mixtures in batches that fit the cache. Each batch overwrites the one before."""
        library, (signature, start) = self.library, self.checked(recipes)
        step = max(_STREAMED_SAMPLES // self.window, 1)
        scratch = np.empty((step, self.window), np.float32)
        for first in range(0, len(recipes), step):
            rows, out = slice(first, first + step), scratch[: len(recipes) - first]
            mix_cpu(
                library.current, library.offset, library.length, signature[rows], start[rows], out
            )
            yield out

    def loads(self, recipes: Recipes) -> Array:
        """Each slot's own current: float32 of shape (examples, slots, window)."""
        alone = Recipes(recipes.signature.reshape(-1, 1), recipes.start.reshape(-1, 1))
        return self.current(alone).reshape(*recipes.signature.shape, self.window)

    def targets(self, recipes: Recipes) -> tuple[Array, Array]:
        """Presence (uint8) and mean active power in watts (float32), both (examples, labels)."""
        library, cycle = self.library, self.library.settings.cycle
        signature, start = self.checked(recipes)
        rows, slots = np.nonzero(signature >= 0)
        signature, start = signature[rows, slots], start[rows, slots].astype(np.int64)
        first, end = (
            (library.offset[signature] + np.clip(edge - start, 0, library.length[signature]))
            // cycle
            for edge in (0, self.window)
        )
        shape = (len(recipes), len(library.labels))
        cells = rows * shape[1] + library.label[signature]
        energy = self._energy_before[end] - self._energy_before[first]
        present = np.zeros(shape, np.uint8)
        present.reshape(-1)[cells] = 1
        power = np.bincount(cells, energy / self.window, present.size).reshape(shape)
        return present, power.astype(np.float32)

    def checked(self, recipes: Recipes) -> tuple[Array, Array]:
        """The recipes as the kernels need them, since those check no bounds."""
        signature, start = recipes.signature, recipes.start
        if signature.ndim != 2 or signature.shape != start.shape:
            raise ValueError("signature and start must share the shape (examples, slots)")
        if signature.size and not -1 <= signature.min() <= signature.max() < len(self.library):
            raise ValueError(f"a signature's index must be from -1 to {len(self.library) - 1}")
        if (start % self.library.settings.cycle).any() or (start != start.astype(np.int32)).any():
            raise ValueError("a start must be a whole number of cycles, within int32")
        return np.ascontiguousarray(signature, np.int32), np.ascontiguousarray(start, np.int32)

    def _mix(self, recipes: Recipes, out: Array) -> None:
        library = self.library
        mix_cpu(library.current, library.offset, library.length, *self.checked(recipes), out)

    @cached_property
    def _energy_before(self) -> Array:
        """The running sum of v * i at each cycle's start, so that power needs no waveform."""
        voltage = self.library.settings.reference_voltage(1)
        cycles = self.library.current.reshape(-1, len(voltage))
        return np.append(0, np.cumsum(np.einsum("ct,t->c", cycles, voltage, dtype=np.float64)))

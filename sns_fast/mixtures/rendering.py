"""The one renderer: recipes and signatures in, currents and targets out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sns_fast.kernels.mix import mix_cpu
from sns_fast.kernels.trace import sum_traced, trace
from sns_fast.mixtures.recipes import Recipes
from sns_fast.signatures.library import Library
from sns_fast.units import Array, Samples

_STREAMED_SAMPLES = 160_000
_TRACED_CYCLES = 2**17


@dataclass(frozen=True)
class Timelines:
    """What each load does, by (example, slot)."""

    label: Array
    """Its index into the library's labels, or -1 for no load."""
    on: Array
    off: Array
    """The seconds in the window between which it is switched on."""
    steady: Array
    """Whether it stays in its steady stretch through the whole window."""
    power: Array
    """For each cycle, its active power in watts."""


class Renderer:
    """Renders recipes over one library into windows of one length."""

    def __init__(self, library: Library, window: Samples) -> None:
        self.library, self.window = library, window
        self.cycles, rest = divmod(window, library.settings.cycle)
        if rest or window <= 0:
            raise ValueError(f"a window must be whole cycles of {library.settings.cycle} samples")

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
        scratch = np.empty((max(_STREAMED_SAMPLES // self.window, 1), self.window), np.float32)
        for _, source, gain in self._traced(recipes, len(scratch)):
            mix_cpu(self.library.current, source, gain, scratch[: len(source)])
            yield scratch[: len(source)]

    def loads(self, recipes: Recipes) -> Array:
        """Each slot's own current: float32 of shape (examples, slots, window)."""
        alone = Recipes(*(column.reshape(-1, 1) for column in recipes.columns))
        return self.current(alone).reshape(*recipes.signature.shape, self.window)

    def targets(self, recipes: Recipes) -> tuple[Array, Array]:
        """Presence (uint8) and mean active power in watts (float32), both (examples, labels)."""
        library, total = self.library, np.empty(recipes.signature.shape)
        for rows, source, gain in self._traced(recipes):
            sum_traced(self._watts, source, total[rows])
            total[rows] *= gain
        shape, label = (len(recipes), len(library.targets)), library.label[recipes.signature]
        counted = (recipes.signature >= 0) & (label < shape[1])
        cells = np.nonzero(counted)[0] * shape[1] + label[counted]
        present = np.zeros(shape, np.uint8)
        present.reshape(-1)[cells] = 1
        power = np.bincount(cells, total[counted] / self.cycles, present.size).reshape(shape)
        return present, power.astype(np.float32)

    def timelines(self, recipes: Recipes) -> Timelines:
        """When each load is on, and its power in each cycle. It costs no waveform."""
        library, (source, gain) = self.library, self.trace(recipes)
        played = source >= 0
        offset, _, begin, end = np.moveaxis(library.spans[recipes.signature], 2, 0)
        begin, end = offset + begin, offset + end
        first = played.argmax(axis=2)
        on, off = np.array([first, first + played.sum(axis=2)]) / library.settings.frequency
        return Timelines(
            label=np.where(recipes.signature < 0, -1, library.label[recipes.signature]),
            on=on,
            off=off,
            steady=(source.min(axis=2) >= begin) & (source.max(axis=2) < end),
            power=self._watts[source] * played * gain[..., None],
        )

    def trace(self, recipes: Recipes) -> tuple[Array, Array]:
        """The library's cycle that each load plays in each cycle, or -1; and the loads' gains."""
        loads, gain = self.checked(recipes)
        source = np.empty((*gain.shape, self.cycles), np.int32)
        trace(self.library.spans, self.library.steady.rewind, loads, source)
        return source, gain

    def checked(self, recipes: Recipes) -> tuple[Array, Array]:
        """The recipes as the kernels need them, since those check no bounds."""
        signature, cycle = recipes.signature, self.library.settings.cycle
        if signature.ndim != 2 or any(c.shape != signature.shape for c in recipes.columns):
            raise ValueError("the columns of recipes must share the shape (examples, slots)")
        if signature.size and not -1 <= signature.min() <= signature.max() < len(self.library):
            raise ValueError(f"a signature's index must be from -1 to {len(self.library) - 1}")
        start = recipes.start // cycle
        if (start * cycle != recipes.start.astype(np.int32)).any():
            raise ValueError("a start must be a whole number of cycles, within int32")
        if not np.isfinite(gain := np.ascontiguousarray(recipes.gain, np.float32)).all():
            raise ValueError("a gain must be finite")
        columns = [signature, start, recipes.stop // cycle, recipes.walk]
        return np.stack(columns, axis=2, dtype=np.int64), gain

    def _traced(self, recipes: Recipes, step: int = 0) -> Iterator[tuple[slice, Array, Array]]:
        """As `trace`, for a few rows at a time. Each result overwrites the one before."""
        loads, gain = self.checked(recipes)
        spans, rewind = self.library.spans, self.library.steady.rewind
        step = step or _TRACED_CYCLES // (1 + gain.shape[1] * self.cycles) + 1
        scratch = np.empty((step, gain.shape[1], self.cycles), np.int32)
        for first in range(0, len(loads), step):
            rows, source = slice(first, first + step), scratch[: len(loads) - first]
            trace(spans, rewind, loads[rows], source)
            yield rows, source, gain[rows]

    def _mix(self, recipes: Recipes, out: Array) -> None:
        for rows, source, gain in self._traced(recipes):
            mix_cpu(self.library.current, source, gain, out[rows])

    @cached_property
    def _watts(self) -> Array:
        """The active power in each cycle of the library, so that targets need no waveform."""
        voltage = self.library.settings.reference_voltage(1)
        cycles = self.library.current.reshape(-1, len(voltage))
        energy = np.einsum("ct,t->c", cycles, voltage, dtype=np.float64)
        return np.asarray(energy / len(voltage), np.float32)

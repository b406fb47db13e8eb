"""The one renderer: recipes and signatures in, currents and targets out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sns_fast.kernels.mix import mix_cpu
from sns_fast.kernels.trace import power_cut_off, sum_traced, trace
from sns_fast.mixtures.recipes import Recipes
from sns_fast.signatures.library import Library
from sns_fast.units import Array, Samples

_STREAMED_SAMPLES = 160_000
_TRACED_CYCLES = 2**15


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


class Trace(NamedTuple):
    """Recipes as the mixing kernels take them, by (example, slot)."""

    source: Array
    """For each cycle, the library's cycle that the load plays, or -1."""
    gain: Array
    stop: Array


class Renderer:
    """Renders recipes over one library into windows of one length."""

    def __init__(self, library: Library, window: Samples) -> None:
        self.library, self.window = library, window
        self.cycles, rest = divmod(window, library.settings.cycle)
        if rest or window <= 0:
            raise ValueError(f"a window must be whole cycles of {library.settings.cycle} samples")
        current = library.current
        if current.dtype != np.float32 or current.shape != (library.length.sum(),):
            raise ValueError("a library's current must be float32, and as long as its signatures")
        self._current = np.ascontiguousarray(current)
        self._voltage = library.settings.reference_voltage(1)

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
        for _, traced in self._traced(recipes, len(scratch)):
            mix_cpu(self._current, *traced, out := scratch[: len(traced.gain)])
            yield out

    def loads(self, recipes: Recipes) -> Array:
        """Each slot's own current: float32 of shape (examples, slots, window)."""
        alone = Recipes(*(column.reshape(-1, 1) for column in recipes.columns))
        return self.current(alone).reshape(*recipes.signature.shape, self.window)

    def targets(self, recipes: Recipes) -> tuple[Array, Array]:
        """Presence (uint8) and mean active power in watts (float32), both (examples, labels)."""
        library, total = self.library, np.empty(recipes.signature.shape)
        for rows, traced in self._traced(recipes):
            sum_traced(self._watts, traced.source, total[rows])
            total[rows] = (total[rows] - self._cut_off(traced)) * traced.gain
        shape, label = (len(recipes), len(library.targets)), library.label[recipes.signature]
        # NaN marks a slot that plays nothing, and labels past the targets are background.
        counted = ~np.isnan(total) & (label < shape[1])
        cells = np.nonzero(counted)[0] * shape[1] + label[counted]
        present = np.zeros(shape, np.uint8)
        present.reshape(-1)[cells] = 1
        power = np.bincount(cells, total[counted] / self.cycles, present.size).reshape(shape)
        return present, power.astype(np.float32)

    def timelines(self, recipes: Recipes) -> Timelines:
        """When each load is on, and its power in each cycle. It costs no waveform."""
        library, traced = self.library, self.trace(recipes)
        source, gain, stop = traced
        played, cycle = source >= 0, library.settings.cycle
        offset, _, begin, end = np.moveaxis(library.spans[recipes.signature], 2, 0)
        inside = (source.min(axis=2) >= offset + begin) & (source.max(axis=2) < offset + end)
        on = played.argmax(axis=2) * cycle
        off = np.minimum(on + played.sum(axis=2) * cycle, stop)
        power = self._watts[source] * played
        power[*np.indices(gain.shape), (off - 1) // cycle] -= self._cut_off(traced)
        return Timelines(
            label=np.where(recipes.signature < 0, -1, library.label[recipes.signature]),
            on=on / library.settings.rate,
            off=off / library.settings.rate,
            steady=inside & (off == self.window),
            power=power * gain[..., None],
        )

    def trace(self, recipes: Recipes) -> Trace:
        """The library's cycle that each load plays in each cycle, for all rows at once."""
        loads, gain, stop = self.checked(recipes)
        source = np.empty((*gain.shape, self.cycles), np.int32)
        trace(self.library.spans, self.library.steady.rewind, loads, source)
        return Trace(source, gain, stop)

    def checked(self, recipes: Recipes) -> tuple[Array, Array, Array]:
        """The recipes as the kernels need them, since those check no bounds."""
        signature, cycle = recipes.signature, self.library.settings.cycle
        if signature.ndim != 2 or any(c.shape != signature.shape for c in recipes.columns):
            raise ValueError("the columns of recipes must share the shape (examples, slots)")
        if any(c.dtype.kind not in "iu" for c in recipes.columns if c is not recipes.gain):
            raise ValueError("the columns of recipes must be integers, but for the gain")
        if signature.size and not -1 <= signature.min() <= signature.max() < len(self.library):
            raise ValueError(f"a signature's index must be from -1 to {len(self.library) - 1}")
        start = recipes.start // cycle
        if (start * cycle != recipes.start.astype(np.int32)).any():
            raise ValueError("a start must be a whole number of cycles, within int32")
        gain = np.ascontiguousarray(recipes.gain, np.float32)
        if not ((gain > 0) & (gain < np.inf)).all():
            raise ValueError("a gain must be positive and finite")
        stop = np.ascontiguousarray(recipes.stop.clip(0, self.window), np.int32)
        columns = [signature, start, -(-stop // cycle), recipes.walk]
        return np.stack(columns, axis=2, dtype=np.int64), gain, stop

    def _traced(self, recipes: Recipes, step: int = 0) -> Iterator[tuple[slice, Trace]]:
        """As `trace`, for a few rows at a time. Each result overwrites the one before."""
        loads, gain, stop = self.checked(recipes)
        spans, rewind = self.library.spans, self.library.steady.rewind
        step = step or _TRACED_CYCLES // (1 + gain.shape[1] * self.cycles) + 1
        scratch = np.empty((step, gain.shape[1], self.cycles), np.int32)
        for first in range(0, len(loads), step):
            rows, source = slice(first, first + step), scratch[: len(loads) - first]
            trace(spans, rewind, loads[rows], source)
            yield rows, Trace(source, gain[rows], stop[rows])

    def _mix(self, recipes: Recipes, out: Array) -> None:
        for rows, traced in self._traced(recipes):
            mix_cpu(self._current, *traced, out[rows])

    def _cut_off(self, traced: Trace) -> Array:
        watts = np.empty(traced.stop.shape)
        power_cut_off(self._current, self._voltage, traced.source, traced.stop, watts)
        return watts

    @cached_property
    def _watts(self) -> Array:
        """The active power in each cycle of the library, so that targets need no waveform."""
        cycles = self._current.reshape(-1, len(self._voltage))
        energy = np.einsum("ct,t->c", cycles, self._voltage, dtype=np.float64)
        return np.asarray(energy / len(self._voltage), np.float32)

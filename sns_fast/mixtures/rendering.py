"""The one renderer: recipes and signatures in, currents and targets out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sns_fast.base.units import (
    BoolArray,
    Cycles,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    IntArray,
    RecordArray,
    Samples,
    UInt8Array,
)
from sns_fast.kernels.chunks import chunk_bound, mix_and_encode
from sns_fast.kernels.mix import find_fault, render, render_power, render_timelines
from sns_fast.mixtures.banks import bank_of
from sns_fast.mixtures.recipes import Recipes
from sns_fast.settings.config import MAX_VARIETY
from sns_fast.signatures.library import Library

_STREAMED_SAMPLES = 160_000
# The kernels do not compute an output that has no rows.
_NO_FLOATS, _NO_FLAGS = np.empty((0, 0), np.float32), np.empty((0, 0), np.uint8)


@dataclass(frozen=True)
class Timelines:
    """What each load does. Each array but `power` has the shape (examples, slots)."""

    label: IntArray
    """Its index into the library's labels, or -1 for no load."""
    on: Float64Array
    """The second in the window at which it is switched on."""
    off: Float64Array
    """The second at which it is switched off. Both times are 0 if the load is never on."""
    steady: BoolArray
    """Whether it stays in its steady stretch through the whole window."""
    power: Float32Array
    """Its active power in each cycle: watts, float32, of shape (examples, slots, cycles)."""


class Renderer:
    """Renders recipes over one library into windows of one length.

    Args:
        library: The signatures that the recipes name.
        window: The samples in each mixture, which must be whole cycles.

    Examples:
        Play the library's first signature from the start of a window of one second.

        >>> import sns_fast
        >>> library = sns_fast.open_library("library.zarr")
        >>> renderer = sns_fast.Renderer(library, window=4000)
        >>> recipes = sns_fast.Recipes(signature=[[0]], start=[[0]])
        >>> current = renderer.current(recipes)
        >>> current.shape
        (1, 4000)
        >>> bool((current[0] == library[0][:4000]).all())
        True
        >>> present, watts = renderer.targets(recipes)
        >>> library.targets[present[0].argmax()]
        'air_conditioner'
    """

    def __init__(self, library: Library, window: Samples) -> None:
        self.library, self.window, self._cycle = library, window, library.settings.cycle
        self.cycles: Cycles = window // self._cycle
        if window <= 0 or window % self._cycle != 0:
            raise ValueError(f"a window must be whole cycles of {self._cycle} samples")
        self.bank = bank_of(library)
        self._signatures, self._labels = len(library), len(library.targets)
        # Mixtures repeat at this distance in the bit planes that the encoder compares.
        self._period = math.lcm(self._cycle, 8) // 8

    def current(self, recipes: Recipes, out: Float32Array | None = None) -> Float32Array:
        """Render mixtures.

        Args:
            recipes: One for each example.
            out: A contiguous array to fill, with the result's type and shape. By default, a new
                one.

        Returns:
            Amperes, float32, of shape (examples, window).
        """
        shape = (len(recipes), self.window)
        out = np.empty(shape, np.float32) if out is None else out
        if out.shape != shape or out.dtype != np.float32 or not out.flags.c_contiguous:
            raise ValueError(f"out must be contiguous float32 of shape {shape}")
        self._mix(recipes, out)
        return out

    def targets(self, recipes: Recipes) -> tuple[UInt8Array, Float32Array]:
        """Find what a model should say of each mixture. No waveform is rendered.

        Args:
            recipes: One for each example.

        Returns:
            Whether each label is present (uint8), and its mean active power in watts (float32).
            Both have the shape (examples, labels).
        """
        return self._render(self.checked(recipes), _NO_FLOATS)

    def examples(self, recipes: Recipes) -> tuple[Float32Array, UInt8Array, Float32Array]:
        """Render mixtures and their targets in one pass on the CPU.

        Args:
            recipes: One for each example.

        Returns:
            Amperes of shape (examples, window), as `current` gives them. Then presence and watts,
            both of shape (examples, labels), as `targets` gives them.
        """
        loads = self.checked(recipes)
        current = np.empty((len(loads), self.window), np.float32)
        return current, *self._render(loads, current)

    def stream(self, recipes: Recipes) -> Iterator[Float32Array]:
        """Render mixtures in batches that fit the processor's cache.

        Args:
            recipes: One for each example.

        Yields:
            Amperes, float32, of shape (batch, window). Each batch overwrites the one before.
        """
        scratch = np.empty((max(_STREAMED_SAMPLES // self.window, 1), self.window), np.float32)
        for first in range(0, len(recipes), len(scratch)):
            batch = recipes[first : first + len(scratch)]
            yield self.current(batch, scratch[: len(batch)])

    def encode(self, recipes: Recipes, out: UInt8Array, sizes: Int64Array) -> tuple[int, int]:
        """Render as many mixtures as surely fit into a buffer, as the chunks of a store.

        Args:
            recipes: One for each example. Each becomes one chunk.
            out: The buffer, uint8, of shape (bytes,).
            sizes: Gets the bytes of each chunk; int64, of shape (examples,).

        Returns:
            The number of chunks that were written, and their total bytes.
        """
        loads, bound = self.checked(recipes)[: len(sizes)], chunk_bound(self.window)
        return mix_and_encode(self.bank, loads, self.cycles, self._period, bound, out, sizes)

    def loads(self, recipes: Recipes) -> Float32Array:
        """Render each load alone.

        Args:
            recipes: One for each example.

        Returns:
            Amperes, float32, of shape (examples, slots, window). The slots add up to the mixture.
        """
        alone = Recipes.of_loads(self.checked(recipes).reshape(-1, 1))
        return self.current(alone).reshape(*recipes.loads.shape, self.window)

    def timelines(self, recipes: Recipes) -> Timelines:
        """Find what each load does over time. No waveform is rendered.

        Args:
            recipes: One for each example.

        Returns:
            Each load's label, its on and off times in seconds, and its watts in each cycle.
        """
        library, loads = self.library, self.checked(recipes)
        times, played = np.zeros((2, *loads.shape, 2), np.int64)
        power = np.zeros((*loads.shape, self.cycles), np.float32)
        render_timelines(self.bank, loads, times, played, power)
        offset, _, begin, end = np.moveaxis(library.spans[recipes.signature], 2, 0)
        inside = (played[..., 0] >= offset + begin) & (played[..., 1] < offset + end)
        on, off = times[..., 0], times[..., 1]
        return Timelines(
            label=np.where(recipes.signature < 0, -1, library.label[recipes.signature]),
            on=on / library.settings.rate,
            off=off / library.settings.rate,
            steady=inside & (on == 0) & (off == self.window),
            power=power,
        )

    def add_power(
        self, recipes: Recipes, columns: Int32Array, period: Cycles, out: Float32Array
    ) -> None:
        """Add the loads' active power in each `period` to `out`. It costs no waveform.

        Args:
            recipes: Examples that are laid end to end.
            columns: For each load, its row in `out`; int32 of shape (examples, slots).
            period: The cycles that one value is the mean of. A window is a whole number of these.
            out: Watts, float32 of shape (rows, periods in all the examples).
        """
        loads = self.checked(recipes)
        if self.cycles % period != 0 or out.shape[1] * period != len(loads) * self.cycles:
            raise ValueError("out must have a value for each period of the examples")
        if columns.shape != loads.shape or not ((columns >= 0) & (columns < len(out))).all():
            raise ValueError("each load must have a row of out")
        render_power(self.bank, loads, columns, self.cycles, period, out)

    def checked(self, recipes: Recipes) -> RecordArray:
        """Check recipes before they go to the kernels, which check no bounds.

        Args:
            recipes: One for each example.

        Returns:
            Their records, contiguous, of shape (examples, slots).

        Raises:
            ValueError: If a signature, a start, a gain or a variety is out of range.
        """
        loads = np.ascontiguousarray(recipes.loads)
        if loads.ndim != 2:
            raise ValueError("the columns of recipes must share the shape (examples, slots)")
        if fault := find_fault(loads, self._signatures, self._cycle, MAX_VARIETY):
            causes = (
                f"a signature's index must be from -1 to {self._signatures - 1}",
                "a start must be a whole number of cycles",
                "a gain must be positive and finite",
                f"a variety must be from 0 to {MAX_VARIETY:g}",
            )
            raise ValueError(causes[fault - 1])
        return loads

    def _mix(self, recipes: Recipes, out: Float32Array) -> None:
        render(self.bank, self.checked(recipes), self.cycles, out, _NO_FLAGS, _NO_FLOATS)

    def _render(self, loads: RecordArray, current: Float32Array) -> tuple[UInt8Array, Float32Array]:
        """Return the targets of checked loads, and fill `current` if it has any rows."""
        shape = (len(loads), self._labels)
        present, power = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        render(self.bank, loads, self.cycles, current, present, power)
        return present, power

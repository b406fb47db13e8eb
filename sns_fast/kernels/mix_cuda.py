"""Render loads on a GPU, as `mix.render` does on the CPU.

CuPy's kernels check no arguments. The caller checks the loads, and all other arrays are made here.
"""

import math
from typing import NamedTuple

import numpy as np

from sns_fast.base.units import GRID, Cycles, RecordArray
from sns_fast.kernels.bank import HARMONICS, Bank
from sns_fast.kernels.cuda import THREADS, DeviceArray, launch, require_gpu

_PACKS_TO_A_THREAD = 4  # This must equal PACKS_TO_A_THREAD in kernels.cu.
# Each load takes long and branches in its own way, so small blocks spread them over the GPU.
_LOADS_TO_A_BLOCK = 32


class DeviceTrace(NamedTuple):
    """For a whole batch on the GPU, what `trace.Trace` holds for one example on the CPU."""

    loads: DeviceArray
    """The recipes as int32 words, of shape (examples, slots * 8)."""
    source: DeviceArray
    """The library's cycle that each load plays: int32, of shape (examples, slots, cycles)."""
    times: DeviceArray
    """The cycles at which each load goes on and off: int32, of shape (examples, slots, 2)."""
    change: DeviceArray
    """The amperes that each load adds: float32, of shape (examples, slots, samples in a cycle)."""


class DeviceBank:
    """A bank on the current GPU, for windows of `cycles` and targets with `labels` columns."""

    def __init__(self, bank: Bank, cycles: Cycles, labels: int) -> None:
        self._cupy = cupy = require_gpu()
        self._bank = Bank(*(cupy.asarray(array, blocking=True) for array in bank))
        self._cycles, self._cycle, self._labels = cycles, len(bank.voltage), labels
        self._window = (np.int32(cycles), np.int32(self._cycle))
        self._stride = np.int32(bank.waves.shape[1])

    def trace(self, loads: RecordArray) -> DeviceTrace:
        """Copy `loads`, of shape (examples, slots), to the GPU, and trace and vary them there."""
        cupy, bank, count = self._cupy, self._bank, loads.size
        traced = DeviceTrace(
            loads=cupy.asarray(loads.view(np.int32)),
            source=cupy.empty((*loads.shape, self._cycles), np.int32),
            times=cupy.empty((*loads.shape, 2), np.int32),
            change=cupy.empty((*loads.shape, self._cycle), np.float32),
        )
        harmonics = cupy.empty((count, 2 * HARMONICS), np.float32)
        each = (traced.loads, np.int64(count))
        arguments = (*each, bank.spans, bank.rewind, *self._window, traced.source, traced.times)
        launch(cupy, "trace", count, arguments, _LOADS_TO_A_BLOCK)
        changing = (*each, bank.harmonics, bank.profile, harmonics)
        launch(cupy, "change_harmonics", count * HARMONICS, changing)
        summing = (*each, harmonics, bank.waves, self._stride, bank.limit, self._window[1])
        launch(cupy, "change_cycle", count * self._cycle, (*summing, traced.change))
        rescaling = (*each, bank.spans, bank.mean, self._window[1], traced.change)
        launch(cupy, "rescale_noise", count * self._cycle, rescaling)
        return traced

    def mix(self, traced: DeviceTrace) -> DeviceArray:
        """The mixtures in amperes: float32 of shape (examples, time)."""
        examples, slots, _ = traced.source.shape
        out = self._cupy.empty((examples, self._cycles * self._cycle), np.float32)
        # A pack is four samples that are loaded at once. It must not straddle two cycles.
        width = 4 if self._cycle % 4 == 0 else 1
        tiles = math.ceil(out.shape[1] / (width * _PACKS_TO_A_THREAD * THREADS))
        played = (traced.loads, np.int32(slots), traced.source, traced.times, traced.change)
        library = (self._bank.current, self._bank.shares, *self._window)
        arguments = (*played, *library, np.int32(tiles), np.float32(GRID), out)
        launch(self._cupy, f"mix_by_{width}", examples * tiles * THREADS, arguments)
        return out

    def targets(self, traced: DeviceTrace) -> tuple[DeviceArray, DeviceArray]:
        """Presence, and mean power in watts: both float32 of shape (examples, labels)."""
        cupy, bank, (examples, slots, _) = self._cupy, self._bank, traced.source.shape
        load_power = cupy.empty((examples, slots), np.float64)
        present = cupy.empty((examples, self._labels), np.float32)
        power = cupy.empty((examples, self._labels), np.float32)
        played = (traced.loads, np.int64(load_power.size), *traced[1:])
        library = (bank.current, bank.shares, bank.watts, bank.voltage, *self._window)
        measuring = (*played, *library, load_power)
        launch(cupy, "measure_loads", load_power.size, measuring, _LOADS_TO_A_BLOCK)
        loads = (traced.loads, np.int64(examples), np.int32(slots), traced.times, load_power)
        adding = (*loads, bank.label, np.int32(self._labels), present, power)
        launch(cupy, "add_targets", power.size, adding)
        return present, power

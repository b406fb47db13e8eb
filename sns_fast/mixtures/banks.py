"""Work out, once for each library, what planning and rendering need to know of it."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from sns_fast.base.units import Float32Array, Samples
from sns_fast.kernels import vary
from sns_fast.kernels.bank import HARMONICS, ROOT, Bank, measure_shapes, measure_watts
from sns_fast.kernels.simd import WIDE, aligned_bytes
from sns_fast.signatures.library import Library

_banks: WeakKeyDictionary[Library, Bank] = WeakKeyDictionary()


def bank_of(library: Library) -> Bank:
    """The library as the kernels read it."""
    if library not in _banks:
        _banks[library] = _measure(library)
    return _banks[library]


def _measure(library: Library) -> Bank:
    if library.current.dtype != np.float32 or library.current.shape != (library.length.sum(),):
        raise ValueError("a library's current must be float32, and as long as its signatures")
    cycles = np.ascontiguousarray(library.current).reshape(-1, library.settings.cycle)
    bank = Bank(
        current=cycles.reshape(-1),
        spans=library.spans,
        rewind=np.ascontiguousarray(library.steady.rewind),
        watts=np.empty(len(cycles), np.float32),
        shares=np.empty(len(cycles), np.float32),
        mean=np.empty((len(library), library.settings.cycle), np.float32),
        harmonics=np.empty((len(library), ROOT + 1), np.float32),
        peak=np.empty(len(library), np.float32),
        limit=np.empty(len(library), np.float32),
        label=library.label,
        voltage=library.settings.reference_voltage(1),
        waves=_waves(library.settings.cycle),
        profile=vary.profile(),
    )
    measure_watts(cycles, bank.voltage, bank.watts)
    measure_shapes(
        cycles,
        bank.spans,
        library.on,
        bank.waves,
        bank.shares,
        bank.mean,
        bank.harmonics,
        bank.peak,
        bank.limit,
    )
    return bank


def _waves(cycle: Samples) -> Float32Array:
    """Tabulate `Bank.waves`. A harmonic that a cycle of so many samples cannot hold stays 0."""
    orders = np.arange(1, min(HARMONICS, (cycle - 1) // 2) + 1)
    angle = 2 * np.pi / cycle * (np.outer(orders, np.arange(cycle)) % cycle)
    width = math.ceil(cycle / WIDE) * WIDE
    waves = aligned_bytes(4 * 2 * HARMONICS * width).view(np.float32).reshape(2, HARMONICS, width)
    waves[:] = 0
    # The values are rounded, since processors may differ in the last bits, most of all near a zero.
    waves[:, : len(orders), :cycle] = (
        np.rint([np.cos(angle) * 2**20, np.sin(angle) * 2**20]) / 2**20
    )
    return waves.reshape(2 * HARMONICS, width)

"""Made-up loads that play what no recording shows: the unmetered rest, and heating elements.

A recorded appliance cannot play the rest, since it would then run where its label says it is off.
"""

from dataclasses import replace

import numpy as np

from sns_fast.base.units import GRID, Float32Array
from sns_fast.settings.config import Normalization
from sns_fast.signatures.library import Library, Outcome
from sns_fast.signatures.steady import Steady

# For each level of the rest: its watts, the angle by which it lags, and its harmonics' sizes.
_LOADS: dict[str, tuple[float, float, dict[int, float]]] = {
    "always_on": (100.0, -0.15, {3: 0.45, 5: 0.28, 7: 0.15, 9: 0.07, 11: 0.03}),
    "lights_and_electronics": (200.0, 0.25, {3: 0.2, 5: 0.1, 7: 0.05, 9: 0.02}),
    "heating": (2000.0, 0.0, {}),
}
STAND_INS = tuple(_LOADS)

_LABEL = "stand-in"  # It cannot clash, since no recording's label has a hyphen.
_CYCLES, _REWIND = 512, 8  # In a long signature, a sustained load seldom has to step back.


def stand_in_cycles(settings: Normalization) -> Float32Array:
    """One cycle of each stand-in: float32 amperes of shape (3, samples in a cycle)."""
    phase = 2 * np.pi * np.arange(settings.cycle) / settings.cycle
    cycles = []
    for watts, lag, harmonics in _LOADS.values():
        shape = np.cos(phase - lag)
        for order, size in harmonics.items():
            if 2 * order < settings.cycle:
                shape += size * np.cos(order * phase)
        cycles.append(shape * 2 * watts / (settings.voltage * np.cos(lag)))
    return np.asarray(np.rint(np.array(cycles) / GRID) * GRID, np.float32)


def with_stand_ins(library: Library, cycles: Float32Array) -> Library:
    """The library with a steady signature for each of `cycles` after its own."""
    count, length = len(cycles), _CYCLES * library.settings.cycle
    outcomes = [Outcome(_LABEL, name, _LABEL, None) for name in STAND_INS]
    rewind = np.where(np.arange(_CYCLES) > _REWIND, _REWIND, 0).astype(np.uint8)
    steady = Steady(
        begin=np.append(library.steady.begin, [0] * count),
        end=np.append(library.steady.end, [length] * count),
        rewind=np.append(library.steady.rewind, np.tile(rewind, count)),
    )
    return replace(
        library,
        current=np.append(library.current, np.tile(cycles, _CYCLES)),
        length=np.append(library.length, [length] * count),
        on=np.append(library.on, np.ones(count * _CYCLES, bool)),
        recordings=[*library.kept, *outcomes, *library.recordings[len(library) :]],
        steady=steady,
        background=(*library.background, _LABEL),
        uncorrected=None,
    )

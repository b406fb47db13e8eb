"""Draw waveforms, at a cost that does not grow with their length."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sns_fast.base.units import FloatArray, Hertz, IntArray, Seconds
from sns_fast.signatures.library import Library
from sns_fast.signatures.typical import typical_cycle

_MOST_SAMPLES = 50_000
_COLUMNS = 2000  # This is more than a picture has pixels across.
_A_CYCLE: Seconds = 0.021
_MANY_CYCLES: Seconds = 2.0
_SHOWN_CURVES = 40


def draw_samples(axes: Axes, samples: FloatArray, rate: Hertz, colour: str) -> None:
    """Draw a signal against seconds. Of a long one, only the extremes in each pixel are drawn."""
    if len(samples) > _MOST_SAMPLES:
        width = math.ceil(len(samples) / _COLUMNS)
        if len(samples) > _MANY_CYCLES * rate:
            # Columns that are narrower than a cycle would give a moiré pattern.
            width = max(width, math.ceil(_A_CYCLE * rate))
        starts = np.arange(0, len(samples), width)
        extremes = np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts)
        axes.fill_between(starts / rate, *extremes, color=colour, linewidth=0.3)
    else:
        axes.plot(np.arange(len(samples)) / rate, samples, color=colour, linewidth=0.3)


def draw_curves(axes: Axes, library: Library, members: IntArray) -> None:
    """Draw the V-I curves of some of the signatures `members`, coloured by device."""
    for index in spread(members, _SHOWN_CURVES):
        draw_curve(axes, library, index, color=colour_of(library, index), linewidth=0.8, alpha=0.8)


def draw_curve(axes: Axes, library: Library, index: int, **style: Any) -> None:
    """Draw one signature's typical cycle against the voltage."""
    voltage = library.settings.reference_voltage(2)[: library.settings.cycle + 1]
    cycle = typical_cycle(library, index)
    axes.plot(voltage, np.append(cycle, cycle[0]), **style)


def spread(members: IntArray, most: int) -> Sequence[int]:
    """Pick at most so many of `members`, evenly spaced from the first to the last."""
    picks = np.linspace(0, len(members) - 1, min(most, len(members))).round().astype(int)
    return [int(index) for index in members[picks]]


def colour_of(library: Library, index: int) -> str:
    """The colour of a signature's device."""
    return f"C{max(library.device[index], 0) % 10}"

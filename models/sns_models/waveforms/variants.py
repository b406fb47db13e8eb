"""New devices from recorded ones, so that a network learns a label and not its few examples."""

from dataclasses import replace

import numpy as np

from sns_fast import Library
from sns_fast.toolkit import Array

# Standard deviations at a strength of 1.
_SIZE = 0.4  # of the logarithm
_HARMONIC = 0.2  # of the third harmonic's logarithm and angle; twice that from the ninth on
_SHIFT = 0.05  # radians of the fundamental, by which the harmonics shift against it
_DISTORTION = 0.02  # of the fundamental, in the third and fifth harmonics, and less above
_FLOOR = 0.004  # likewise in the second, so that no faint harmonic gives a recording away


def vary(library: Library, members: Array, variety: float, rng: np.random.Generator) -> Library:
    """The library with each of `members` changed at random, alike in all of its cycles.

    The changes are those between devices of one kind: in size and in each harmonic, in the
    distortion of the house's voltage, and in which way round the plug is.
    """
    # Under a variety of 1, most devices stay near their recordings and a few stray as far as ever.
    strength = max(variety, 1) * rng.random((len(members), 1)) ** max(1 / variety - 1, 0)
    cycle = library.settings.cycle
    order = np.arange(cycle // 2 + 1)

    def normal(columns: int = 1) -> Array:
        return strength * rng.normal(size=(len(members), columns))

    def phasors() -> Array:
        return (normal(len(order)) + 1j * normal(len(order))) * (order > 1)

    spread = _HARMONIC * np.log(order.clip(1, 9)) / np.log(3)
    shift = 1j * _SHIFT * normal() * order * (order > 1)
    factor = np.exp(_SIZE * normal() + spread * phasors() + shift)
    # A reversed plug swaps the half cycles, which changes the sign of the even harmonics.
    factor[:, ::2] *= np.where(rng.random(strength.shape) < np.minimum(strength, 1) / 2, -1, 1)
    distortion = _DISTORTION * phasors() * (order % 2) * (5 / order.clip(5)) ** 1.5
    leak = (distortion + _FLOOR * phasors() * 2 / order.clip(2)) * factor[:, 1:2]

    current = library.current.copy()
    for index, *change in zip(members, factor.astype("c8"), leak.astype("c8"), strict=True):
        cycles = current[library.offset[index] :][: library.length[index]].reshape(-1, cycle)
        spectrum = np.fft.rfft(cycles)
        np.fft.irfft(spectrum * change[0] + spectrum[:, 1:2] * change[1], cycle, out=cycles)
    return replace(library, current=current)

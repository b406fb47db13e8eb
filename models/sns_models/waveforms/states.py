"""What each label draws while it runs, as a run remembers it."""

import numpy as np

from sns_fast import Library
from sns_fast.toolkit import Cycles, FloatArray, IntArray, Normalization, StepFinder, Watts

HARMONICS = 7
LEAST_WATTS: Watts = 4.0
"""A smaller step is not followed."""
_BLOCK: Cycles = 20  # An inrush averages out of so many, and a setting does not.
_STATES = 24


def phasor_basis(samples: int) -> FloatArray:
    """The matrix of `phasors_of` for cycles of so many samples: (samples, 2 * HARMONICS)."""
    orders = np.arange(1, HARMONICS + 1)
    angle = 2 * np.pi / samples * np.outer(np.arange(samples), orders)
    held = np.tile(2 * orders < samples, 2)
    return np.where(held, np.hstack([np.cos(angle), np.sin(angle)]) * 2 / samples, 0)


def phasors_of(cycles: FloatArray) -> FloatArray:
    """From cycles, (..., samples), to the amplitudes of the first `HARMONICS` cosines and sines.

    The result has the shape (..., 2 * HARMONICS). Harmonics that the cycles are too short to hold
    are 0. The first number, times half the voltage's peak, is the power in watts.
    """
    return np.asarray(cycles @ phasor_basis(cycles.shape[-1]))


def step_finder(settings: Normalization) -> StepFinder:
    """A new finder of steps in these phasors."""
    return StepFinder(phasor_basis(settings.cycle), LEAST_WATTS * 2 / settings.voltage)


def amplitudes_of(phasors: FloatArray) -> FloatArray:
    """From phasors, (..., 2 * HARMONICS), to each harmonic's amplitude, (..., HARMONICS)."""
    return np.asarray(np.hypot(phasors[..., :HARMONICS], phasors[..., HARMONICS:]))


def replugged(phasors: FloatArray) -> FloatArray:
    """The phasors with the plug the other way round, which negates the even harmonics."""
    even = np.tile(np.arange(1, HARMONICS + 1) % 2 == 0, 2)
    return np.where(even, -phasors, phasors)


def typical_cycles(library: Library, members: IntArray) -> FloatArray:
    """The mean cycle of each member's steady stretch, or of all of it: (members, samples)."""
    cycles = library.current.reshape(-1, library.settings.cycle)
    means = [
        cycles[offset + begin : offset + (end or length)].mean(axis=0)
        for offset, length, begin, end in library.spans[members]
    ]
    return np.array(means)


def states_by_label(library: Library, members: IntArray) -> list[list[list[float]]]:
    """For each target label, `phasors_of` a few states of its `members`, from least power to most.

    A state is a signature's typical cycle, or the mean of a short stretch in which it is on.
    """
    cycles = library.current.reshape(-1, library.settings.cycle)
    found: list[list[FloatArray]] = [[] for _ in library.labels]
    for index, typical in zip(members, typical_cycles(library, members), strict=True):
        offset, length = library.spans[index, :2]
        whole = slice(offset, offset + length - length % _BLOCK)
        blocks = cycles[whole].reshape(-1, _BLOCK, cycles.shape[1]).mean(axis=1)
        running = library.on[whole].reshape(-1, _BLOCK).all(axis=1)
        found[library.label[index]].append(phasors_of(np.vstack([typical, blocks[running]])))
    return [_spread_over_power(states) for states in found[: len(library.targets)]]


def _spread_over_power(parts: list[FloatArray]) -> list[list[float]]:
    if not parts:
        return []
    states = np.concatenate(parts)
    ranks = np.linspace(0, len(states) - 1, min(len(states), _STATES)).round().astype(int)
    chosen: list[list[float]] = states[np.argsort(states[:, 0])[ranks]].round(4).tolist()
    return chosen

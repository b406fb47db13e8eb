"""Take the distortion of the day's voltage out of a current.

A load that conducts draws its conductance times the voltage's harmonics, and a rectifier's pulse
follows the voltage's crest. The measured voltage tells both, so both are undone. For a given
voltage that is linear in the current, so a mixture is corrected to the sum of its corrected loads.
"""

import math
from functools import cache
from typing import TypeAlias

import numpy as np

from sns_fast.base.units import Cycles, Float32Array, Float64Array, FloatArray, Radians, Samples
from sns_fast.kernels.undistort import read_displaced, undistort_cycles
from sns_fast.signatures.phase import finish_table, resample

_STRETCH: Cycles = 250  # The voltage's shape is measured once in each stretch of this length.
_MEASURED: Cycles = 32  # It is measured on so many cycles of the stretch.
_POWERED = 0.7  # A cycle under this share of the highest amplitude is an outage.
_NEGLIGIBLE = 1e-4  # A distortion under this share of the fundamental is not corrected.

_CREST_DEPTH = 0.02  # A share of the amplitude, about the ripple on a rectifier's capacitor.
_CREST_HARMONICS = 25
_CREST_POINTS = 360
# Beyond 22 degrees, the moved samples would change their order.
_FARTHEST_CREST: Radians = math.radians(18)
# Within the first angle of a crest the current moves with it, and past the second it stays.
_MOVES, _STAYS = math.radians(25), math.radians(60)

_TAPS, _PHASES, _KAISER_BETA = 32, 64, 8.0

_Correction: TypeAlias = tuple[FloatArray, FloatArray, FloatArray]
"""The three rows that `undistort_cycles` takes for one shape of the voltage."""


class DistortionFilter:
    """Corrects the consecutive parts of one recording, with no step between them."""

    def __init__(self, cycle: Samples) -> None:
        self._cycle = cycle
        self._last_shape: Float32Array | None = None
        self._last_correction: _Correction | None = None
        self._unmeasured: Cycles = 0  # The cycles since the shape was last measured.

    def correct(
        self,
        cycles: Float32Array,
        voltage: Float32Array,
        peaks: Float64Array,
        amplitude: Float64Array,
    ) -> Float32Array:
        """The current that a sine would have drawn, with the same active power in each cycle.

        Args:
            cycles: Locked amperes, float32, of shape (cycles, samples in a cycle).
            voltage: The recorded volts, float32, of shape (samples,).
            peaks: Where in `voltage` each cycle begins, and the last ends.
            amplitude: The voltage's fundamental at each peak, in volts.

        Returns:
            Amperes on the grid, shaped like `cycles`; `cycles` itself if the voltage is a sine.
        """
        earlier = self._last_shape
        knots, shapes = self._measure(voltage, peaks, amplitude)
        if not shapes or np.abs(np.array(shapes) - _cosine(self._cycle)).max() < _NEGLIGIBLE:
            self._last_correction = None
            return cycles
        corrections = []
        for shape in shapes:
            if shape is earlier and self._last_correction is not None:
                corrections.append(self._last_correction)
            else:
                corrections.append(_correction_for(shape))
        self._last_correction = corrections[-1]
        supplies = np.array(corrections, np.float32)
        places = np.zeros(len(cycles))
        if len(knots) > 1:
            places = np.interp(np.arange(len(cycles)), knots, np.arange(len(knots)))
        out = np.empty_like(cycles)
        undistort_cycles(*_extended(cycles), supplies, places, _interpolator(), out)
        return out

    def _measure(
        self, voltage: Float32Array, peaks: Float64Array, amplitude: Float64Array
    ) -> tuple[list[float], list[Float32Array]]:
        """Returns the cycle in the middle of each stretch, and the voltage's shape in that stretch.

        The last shape of the part before comes first, at the cycle -1.
        """
        knots: list[float] = []
        shapes = []
        if self._last_shape is not None:
            knots.append(-1)
            shapes.append(self._last_shape)
        # The short parts of a stream need not each be measured.
        self._unmeasured += len(peaks) - 1
        if shapes and self._unmeasured < _STRETCH // 2:
            return knots, shapes
        self._unmeasured = 0
        level = np.minimum(amplitude[:-1], amplitude[1:])
        powered = np.flatnonzero(level > _POWERED * level.max(initial=0))
        if not len(powered):
            return knots, shapes
        count = math.ceil(len(powered) / _STRETCH)
        stretches = np.array_split(powered, count) if count > 1 else [powered]
        for stretch in stretches:
            chosen = stretch[:: math.ceil(len(stretch) / _MEASURED)]
            volts = resample(voltage, peaks[chosen], peaks[chosen + 1], self._cycle)
            volts /= level[chosen, None].astype(np.float32)
            self._last_shape = _typical_shape(volts)
            knots.append((stretch[0] + stretch[-1]) / 2)
            shapes.append(self._last_shape)
        return knots, shapes


def crest_angle(shape: FloatArray) -> Radians:
    """How many radians after its fundamental's peak a voltage has its crest.

    The crest is the centre of the area near the top, in the mean of both half cycles. Unlike the
    highest point, that moves smoothly when a flat top tilts.
    """
    harmonics = np.fft.rfft(shape)[: _CREST_HARMONICS + 1]
    harmonics[::2] = 0
    fine = np.fft.irfft(harmonics, _CREST_POINTS) * (_CREST_POINTS / len(shape))
    area = np.maximum(fine - (fine.max() - _CREST_DEPTH), 0)
    return float(area @ _from_a_peak(_CREST_POINTS) / area.sum())


def _typical_shape(cycles: FloatArray) -> Float32Array:
    """The usual one of some cycles of voltage, with a unit cosine as its fundamental.

    It is their median, which ignores dips and spikes.
    """
    ordered = np.sort(cycles, axis=0)
    shape = (ordered[len(cycles) // 2] + ordered[(len(cycles) - 1) // 2]) / 2
    harmonics = np.fft.rfft(shape)
    harmonics[:2] = 0, len(shape) / 2
    return np.fft.irfft(harmonics, len(shape)).astype(np.float32)


def _correction_for(shape: Float32Array) -> _Correction:
    """Work out the correction for a voltage whose cycles have this shape."""
    samples = len(shape)
    crest = min(max(crest_angle(shape), -_FARTHEST_CREST), _FARTHEST_CREST)
    moved = crest * _near_a_peak(samples)
    offsets = (moved * (samples / (2 * np.pi))).astype(np.float32)
    voltage = np.empty_like(shape)
    read_displaced(*_extended(shape[None]), offsets, _interpolator(), voltage)
    angle = _angles(samples)
    return offsets, voltage - _cosine(samples), np.sin(angle + moved) - np.sin(angle)


def _extended(cycles: Float32Array) -> tuple[Float32Array, Samples]:
    """Lay the cycles end to end, with the first and the last repeated outwards for the filter.

    Returns the samples, and the one at which the first true cycle begins.
    """
    spare = math.ceil(_TAPS / cycles.shape[1])
    parts = [cycles[:1]] * spare + [cycles] + [cycles[-1:]] * spare
    return np.concatenate(parts).ravel(), spare * cycles.shape[1]


@cache
def _angles(samples: Samples) -> FloatArray:
    return np.arange(samples) * (2 * np.pi / samples)


@cache
def _cosine(samples: Samples) -> FloatArray:
    return np.asarray(np.cos(_angles(samples)))


@cache
def _from_a_peak(samples: Samples) -> FloatArray:
    """Each sample's angle from the nearer of the positive and the negative peak."""
    return np.asarray((_angles(samples) + np.pi / 2) % np.pi - np.pi / 2)


@cache
def _near_a_peak(samples: Samples) -> FloatArray:
    """1 where rectifiers conduct, falling smoothly to 0 where they do not."""
    fall = (np.abs(_from_a_peak(samples)) - _MOVES) / (_STAYS - _MOVES)
    return np.asarray((1 + np.cos(np.pi * fall.clip(0, 1))) / 2)


@cache
def _interpolator() -> Float32Array:
    """A Kaiser-windowed sinc, which gives back the samples themselves at whole offsets."""
    distance = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES + 1)[:, None] / _PHASES
    table = np.sinc(distance) * np.i0(_KAISER_BETA * np.sqrt(1 - (2 * distance / _TAPS) ** 2))
    return finish_table(table)

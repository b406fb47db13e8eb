"""Follow the phase of the mains voltage, and resample on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sns_fast.kernels.measure import correlate, mean_and_spread, rising_edges
from sns_fast.kernels.resample import resample_cpu
from sns_fast.kernels.simd import FLOAT_LANES
from sns_fast.recordings.source import Dropped, Reason
from sns_fast.units import Array, Hertz, Samples

ResampleKernel: TypeAlias = Callable[[Array, Array, Array, Array, Array], None]

_MAINS: tuple[Hertz, ...] = (50.0, 60.0)
_FREQUENCY_TOLERANCE = 0.05
_FEWEST_SAMPLES = 8
_GLITCH_TURNS = 4 / 360  # a heavy inrush moves the phase by under half of this
_DIP = 0.85
_SAG = 0.7

# A Kaiser-windowed sinc, in output samples. At 80 to a cycle it is flat through harmonic 31 and
# stops from 43, with a margin for a frequency that drifts.
_CUTOFF = 36.5 / 80
_HALF_WIDTH = 18
_KAISER_BETA = 7.6
_PHASES = 128


@dataclass(frozen=True)
class Phase:
    """Where the voltage's cycles lie."""

    peaks: Array
    """The fundamental's positive peaks, in fractional samples; one more than there are cycles."""
    amplitude: Array
    """The fundamental's amplitude at each peak."""
    glitches: Array
    """Where the phase jumps, as it does when a logger loses samples."""


def track_phase(voltage: Array, rate: Hertz, *, through_dropouts: bool = False) -> Phase:
    """Find the cycles of a float32 voltage by demodulating it about once a cycle."""
    period = _period(voltage, rate)
    # A Hann window of two cycles has a null at DC and at every harmonic.
    width = math.ceil(2 * period)
    angle = (np.arange(width) - (width - 1) / 2) * (2 * np.pi / period)
    hann = (1 + np.cos(angle / 2)) / period
    count = math.ceil((len(voltage) - width) / period) + 1
    starts = np.arange(count) * (len(voltage) - width) // (count - 1)
    phasors = np.empty(count, np.complex128)
    cosine, sine = np.array([hann * np.cos(angle), hann * np.sin(angle)], np.float32)
    correlate(voltage, starts, cosine, sine, phasors)

    centres = starts + (width - 1) / 2
    amplitude, turns = np.abs(phasors), np.angle(phasors) / (2 * np.pi)
    if not through_dropouts:
        _refuse_dropouts(amplitude, centres / rate)
    expected = (starts[1:] - starts[:-1]) / period
    slip = (turns[1:] - turns[:-1] - expected + 0.5) % 1 - 0.5
    turns[1:] = turns[0] + np.cumsum(expected + slip)
    glitches = centres[:0]
    if slip.max() - slip.min() > _GLITCH_TURNS:
        jumps = np.abs(slip - _running_median(slip)) > _GLITCH_TURNS
        glitches = centres[:-1][jumps] + period / 2

    # No window is centred on the first or last cycle: the nearest frequency carries on there.
    knots = np.concatenate([[-0.5], centres, [len(voltage) + 0.5]])
    before = turns[0] - (centres[0] - knots[0]) * (turns[1] - turns[0]) / (starts[1] - starts[0])
    after = turns[-1] + (knots[-1] - centres[-1]) * (turns[-1] - turns[-2]) / (
        starts[-1] - starts[-2]
    )
    whole = np.arange(math.ceil(before), math.floor(after) + 1)
    peaks = np.interp(whole, np.concatenate([[before], turns, [after]]), knots)
    return Phase(peaks, np.interp(peaks, centres, amplitude), glitches)


def resample(
    signal: Array, begin: Array, end: Array, cycle: Samples, kernel: ResampleKernel = resample_cpu
) -> Array:
    """The cycles from `begin` to `end` of a float32 signal, with `cycle` samples each."""
    step = float((end - begin).sum()) / len(begin) / cycle
    out = np.empty((len(begin), cycle), np.float32)
    # Recordings within half a percent of one another in speed share a table.
    kernel(signal, begin, end, _filter_table(round(200 * math.log(max(step, 1)))), out)
    return out


@lru_cache(maxsize=64)
def _filter_table(log_step: int) -> Array:
    step = math.exp(log_step / 200)
    reach = _HALF_WIDTH * step
    taps = math.ceil(2 * reach / FLOAT_LANES) * FLOAT_LANES
    phases = math.ceil(_PHASES / step)
    distance = np.arange(taps) - (taps // 2 - 1) - np.arange(phases + 1)[:, None] / phases
    inside = np.maximum(1 - (distance / reach) ** 2, 0)
    table = np.sinc(2 * _CUTOFF * distance / step) * (np.i0(_KAISER_BETA * np.sqrt(inside)) - 1)
    return np.asarray(table / table.sum(axis=1, keepdims=True), np.float32)


def _period(voltage: Array, rate: Hertz) -> float:
    """The mean cycle in samples, near enough for demodulation to take over."""
    mean, spread = mean_and_spread(voltage)
    gaps = np.diff(rising_edges(voltage, mean - spread / 2, mean + spread / 2))
    if len(gaps) < 3:
        if len(voltage) / rate < 0.2:
            raise Dropped(Reason.TOO_SHORT, f"the recording lasts {len(voltage) / rate:.2f} s")
        raise Dropped(Reason.NOT_MAINS, "the voltage does not alternate")
    typical = np.sort(gaps)[len(gaps) // 2]
    period = float(gaps[np.abs(gaps - typical) <= 1 + typical // 25].mean())
    if all(abs(rate / period / mains - 1) > _FREQUENCY_TOLERANCE for mains in _MAINS):
        raise Dropped(
            Reason.SAMPLE_RATE,
            f"at {rate:g} Hz the mains would be {rate / period:.1f} Hz, not 50 or 60",
        )
    if period < _FEWEST_SAMPLES - 0.5:
        raise Dropped(Reason.SAMPLE_RATE, f"fewer than {_FEWEST_SAMPLES} samples to a cycle")
    return period


def _refuse_dropouts(amplitude: Array, seconds: Array) -> None:
    highest = amplitude.max()
    if amplitude.min() > _DIP * highest:
        return
    level = np.median(amplitude[amplitude > highest / 3])
    low = (amplitude < _SAG * level) | (amplitude < _DIP * _running_median(amplitude))
    if low.any():
        at = np.flatnonzero(low)[amplitude[low].argmin()]
        raise Dropped(
            Reason.DROPOUT,
            f"the voltage falls to {amplitude[at] / level:.0%} at {seconds[at]:.2f} s",
        )


def _running_median(values: Array) -> Array:
    return np.asarray(np.median(sliding_window_view(np.pad(values, 4, "reflect"), 9), axis=1))

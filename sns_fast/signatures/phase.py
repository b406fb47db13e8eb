"""Follow the phase of the mains voltage, and resample on it."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sns_fast.base.units import Float32Array, Float64Array, FloatArray, Hertz, Samples
from sns_fast.kernels.locking import spread_windows, unwrap_turns, usual_gap
from sns_fast.kernels.measure import correlate, mean_and_spread, rising_edges
from sns_fast.kernels.resample import resample_cpu
from sns_fast.kernels.simd import FLOAT_LANES, aligned_bytes
from sns_fast.recordings.source import Dropped, Reason

ResampleKernel: TypeAlias = Callable[
    [Float32Array, Float64Array, Float64Array, Float32Array, Float32Array], None
]
"""A function that does what `resample_cpu` does."""

_MAINS: tuple[Hertz, ...] = (50.0, 60.0)
_FREQUENCY_TOLERANCE = 0.05
_FEWEST_SAMPLES: Samples = 8
# A turn is one whole cycle of phase. A heavy inrush moves the phase by under half of this.
_GLITCH_TURNS = 4 / 360
_DIP = 0.85  # The voltage drops out if it falls under this share of the cycles around it,
_SAG = 0.7  # or under this share of its usual level.

_FEWEST_EDGES = 4  # Demodulation needs so many rising edges of the voltage.
_FEWEST_CYCLES = 1.8  # A capture of two cycles holds a little less if the mains is slow.
_SPECTRUM_SAMPLES, _SPECTRUM_POINTS = 256, 8192

# The filter is a sinc under a Kaiser window, measured in output samples. With 80 samples in a cycle
# it is flat through harmonic 31 and stops from 43, with a margin for a frequency that drifts.
_CUTOFF = 36.5 / 80
_HALF_WIDTH = 18
_KAISER_BETA = 7.6
_PHASES = 128


@dataclass(frozen=True)
class Phase:
    """Where the voltage's cycles lie."""

    peaks: Float64Array
    """The fundamental's positive peaks in fractional samples, of shape (cycles + 1,)."""
    amplitude: Float64Array
    """The fundamental's amplitude at each peak in volts, of the same shape."""
    glitches: Float64Array
    """The samples at which the phase jumps, as it does when a logger loses some; (glitches,)."""


def track_phase(voltage: Float32Array, rate: Hertz, *, through_dropouts: bool = False) -> Phase:
    """Find the cycles of a voltage by demodulating it about once in each cycle.

    Args:
        voltage: Volts, of shape (samples,).
        rate: The sample rate.
        through_dropouts: Whether to go on where the voltage drops out.

    Raises:
        Dropped: If the voltage is too short, is not at 50 or 60 Hz, or drops out.
    """
    mean, spread = mean_and_spread(voltage)
    edges = rising_edges(voltage, mean - spread / 2, mean + spread / 2)
    if len(edges) < _FEWEST_EDGES:
        return _fit_few_cycles(voltage, rate, len(edges))
    period = usual_gap(edges)  # It need only be good enough to demodulate.
    _check_period(period, rate)
    cosine, sine = _window(period)
    starts = spread_windows(len(voltage), len(cosine), period)
    phasors = np.empty(len(starts), np.complex128)
    correlate(voltage, starts, cosine, sine, phasors)

    amplitude, angles = np.abs(phasors), np.angle(phasors)
    knots, turns, slips, slip_range = unwrap_turns(angles, starts, len(cosine), period)
    centres = knots[1:-1]
    if not through_dropouts:
        _refuse_dropouts(amplitude, centres / rate)
    glitches = np.empty(0)
    if slip_range > _GLITCH_TURNS:
        jumps = np.abs(slips - _running_median(slips)) > _GLITCH_TURNS
        glitches = centres[:-1][jumps] + period / 2

    whole = np.arange(math.ceil(turns[0]), math.floor(turns[-1]) + 1, dtype=np.float64)
    peaks = np.interp(whole, turns, knots)
    return Phase(peaks, np.interp(peaks, centres, amplitude), glitches)


@lru_cache(maxsize=32)
def _window(period: float) -> tuple[Float32Array, Float32Array]:
    """A cosine and a sine under a Hann window of two cycles.

    That has a null at DC and at every harmonic. A period is a ratio of whole numbers, so the same
    few come again and again in the blocks of a stream.
    """
    width = math.ceil(2 * period)
    angle = (np.arange(width) - (width - 1) / 2) * (2 * np.pi / period)
    hann = (1 + np.cos(angle / 2)) / period
    cosine, sine = np.array([hann * np.cos(angle), hann * np.sin(angle)], np.float32)
    return cosine, sine


def resample(
    signal: Float32Array,
    begin: Float64Array,
    end: Float64Array,
    cycle: Samples,
    kernel: ResampleKernel = resample_cpu,
) -> Float32Array:
    """Resample some cycles of a signal, so that each has `cycle` samples.

    `begin` and `end` are fractional samples of `signal`, of shape (cycles,). The result has the
    shape (cycles, cycle).
    """
    step = float((end - begin).sum()) / len(begin) / cycle
    out = np.empty((len(begin), cycle), np.float32)
    # Recordings within half a percent of one another in speed share a table.
    kernel(signal, begin, end, _filter_table(round(200 * math.log(max(step, 1)))), out)
    return out


@lru_cache(maxsize=64)
def _filter_table(log_step: int) -> Float32Array:
    """The `table` for `resample_cpu`, for a step of `exp(log_step / 200)` input samples."""
    step = math.exp(log_step / 200)
    reach = _HALF_WIDTH * step
    taps = math.ceil(2 * reach / FLOAT_LANES) * FLOAT_LANES
    phases = math.ceil(_PHASES / step)
    distance = np.arange(taps) - (taps // 2 - 1) - np.arange(phases + 1)[:, None] / phases
    inside = np.maximum(1 - (distance / reach) ** 2, 0)
    table = np.sinc(2 * _CUTOFF * distance / step) * (np.i0(_KAISER_BETA * np.sqrt(inside)) - 1)
    return finish_table(table)


def finish_table(table: FloatArray) -> Float32Array:
    """A filter's table as the kernels read it, with a gain of one in each row."""
    # Vectors are read faster if none of them straddles two lines of the cache.
    aligned = aligned_bytes(4 * table.size).view(np.float32).reshape(table.shape)
    aligned[:] = table / table.sum(axis=1, keepdims=True)
    return aligned


def _fit_few_cycles(voltage: Float32Array, rate: Hertz, edges: int) -> Phase:
    """The phase of a capture that is too short to demodulate, at one steady frequency."""
    seconds = len(voltage) / rate
    fault = Dropped(Reason.NOT_MAINS, "the voltage does not alternate")
    if seconds < 0.2:
        fault = Dropped(
            Reason.TOO_SHORT, f"the recording lasts {seconds:.2f} s, and has no two whole cycles"
        )
    if not edges or len(voltage) < _FEWEST_SAMPLES:
        raise fault
    every = math.ceil(len(voltage) / _SPECTRUM_SAMPLES)
    spectrum = np.fft.rfft(voltage[::every] - voltage.mean(), _SPECTRUM_POINTS)
    period = every * _SPECTRUM_POINTS / (1 + np.abs(spectrum[1:]).argmax())
    # The spectrum of two cycles is biased by a few percent. The phase that is gained between the
    # first cycle and the last is not, since harmonics drop out of a whole cycle.
    for _ in range(4):
        width = round(period)
        lag = len(voltage) - width
        lag_is_usable = period / 2 < lag < _FEWEST_EDGES * period
        if width < 4 or not lag_is_usable:
            raise fault
        first, last = _fundamental(voltage[:width], period), _fundamental(voltage[lag:], period)
        slip = (cmath.phase(last * first.conjugate()) / (2 * np.pi) - lag / period + 0.5) % 1 - 0.5
        period = lag / (lag / period + slip)
    amplitudes = sorted([abs(first), abs(last)])
    if len(voltage) < _FEWEST_CYCLES * period or amplitudes[0] < _SAG * amplitudes[1]:
        raise fault
    _check_period(period, rate)
    peak = (-cmath.phase(first) / (2 * np.pi) * period + 0.5) % period - 0.5
    whole = int((len(voltage) + 0.5 - peak) // period)
    if not whole:
        # The resampler continues the capture past its start by what follows a cycle later.
        peak, whole = peak - period, 1
    peaks = peak + period * np.arange(whole + 1)
    return Phase(peaks, np.full(len(peaks), sum(amplitudes) / 2), glitches=np.empty(0))


def _fundamental(cycle: Float32Array, period: float) -> complex:
    """The complex amplitude of the sine that, with an offset, best fits about one cycle."""
    angle = np.arange(len(cycle)) * (2 * np.pi / period)
    waves = np.array([np.cos(angle), -np.sin(angle), np.ones(len(cycle))])
    real, imaginary, _ = np.linalg.solve(waves @ waves.T, waves @ cycle)
    return complex(real, imaginary)


def _check_period(period: float, rate: Hertz) -> None:
    """Drop a recording whose cycles, of `period` samples, are too coarse or not the mains'."""
    if all(abs(rate / period / mains - 1) > _FREQUENCY_TOLERANCE for mains in _MAINS):
        raise Dropped(
            Reason.SAMPLE_RATE,
            f"at {rate:g} Hz the mains would be {rate / period:.1f} Hz, not 50 or 60",
        )
    if period < _FEWEST_SAMPLES - 0.5:
        raise Dropped(Reason.SAMPLE_RATE, f"fewer than {_FEWEST_SAMPLES} samples to a cycle")


def _refuse_dropouts(amplitude: FloatArray, seconds: FloatArray) -> None:
    """Drop a recording whose voltage falls away. `amplitude` was measured at `seconds`."""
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


def _running_median(values: FloatArray) -> FloatArray:
    return np.asarray(np.median(sliding_window_view(np.pad(values, 4, "reflect"), 9), axis=1))

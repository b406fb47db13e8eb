"""Find the cycles of a recording in which a load runs."""

import numpy as np

from sns_fast.base.units import Amperes, BoolArray, Cycles, Float32Array, FloatArray, Hertz, Seconds
from sns_fast.recordings.source import Dropped, Reason
from sns_fast.settings.config import Normalization
from sns_fast.signatures.phase import Phase

LONGEST_CAPTURE: Seconds = 0.5
"""The longest recording that counts as an oscilloscope's screen."""

_FEWEST_ACTIVE: Cycles = 5
_NOISE_MARGIN = 4  # The mean of noisy cycles seldom has this many times its expected power.
_STEADY_BAND = 0.15  # A share of the level. A rectifier's pulses differ by a tenth between cycles.
_ALIKE = 0.5  # Two cycles have this correlation if their load is as strong as their noise.


def active_cycles(cycles: Float32Array, rms: FloatArray, on_threshold: Amperes) -> BoolArray:
    """Find the cycles in which a load runs.

    A load's current repeats with the mains, and noise does not. So the cycles above the threshold
    are judged level by level from the quietest, until a level repeats.

    Args:
        cycles: Amperes, of shape (cycles, samples in a cycle).
        rms: The RMS amperes of each, of shape (cycles,).
        on_threshold: The RMS current above which a load may be on.

    Returns:
        Whether a load runs in each cycle, of shape (cycles,).

    Raises:
        Dropped: If it runs in none.
    """
    loud = rms > on_threshold
    if not loud.any():
        raise Dropped(Reason.NO_LOAD, f"no cycle is above {on_threshold:g} A RMS")
    active = loud.copy()
    while np.count_nonzero(active) >= _FEWEST_ACTIVE:
        levels = np.sort(rms[active])
        quietest = active & (rms <= 2 * levels[len(levels) // 10])
        if np.count_nonzero(quietest) < _FEWEST_ACTIVE or _repeats(cycles[quietest], on_threshold):
            break
        active &= ~quietest
    if not active.any():
        raise Dropped(
            Reason.NO_LOAD,
            f"its {np.median(rms[loud]):.2g} A RMS are noise, which does not repeat with the mains",
        )
    # A threshold of 0 asks for the whole recording, provided that it has a load somewhere.
    return loud if on_threshold == 0 else active


def _repeats(cycles: Float32Array, on_threshold: Amperes) -> bool:
    """Whether the mean cycle is larger than hum, and than what averaging leaves of the noise."""
    count = len(cycles)
    power = float(cycles.var(axis=1).mean())
    repeating = float(cycles.mean(axis=0).var())
    noise = (power - repeating) * count / (count - 1)
    return repeating > max(_NOISE_MARGIN * noise / count, min(noise, (on_threshold / 2) ** 2))


def is_steady_capture(current: Float32Array, rate: Hertz, phase: Phase, active: BoolArray) -> bool:
    """Whether a recording is one oscilloscope screen of a load that runs evenly throughout.

    `current` holds the amperes as recorded, of shape (samples,). `active` is the result of
    `active_cycles`.
    """
    too_long = len(current) > LONGEST_CAPTURE * rate + 1
    if too_long or len(phase.glitches) > 0 or not active.all():
        return False
    # The raw samples are judged, since two cycles may hold only one from peak to peak.
    period = round(float(np.diff(phase.peaks).mean()))
    centred = current.astype(np.float64) - current[:period].mean()
    energy = np.append(0, np.cumsum(centred**2))
    levels = np.sqrt(energy[period:] - energy[:-period])
    if levels.min() < (1 - _STEADY_BAND) * levels.max():
        return False
    now, later = centred[:-period], centred[period:]
    return bool(now @ later > _ALIKE * np.sqrt((now @ now) * (later @ later)))


def active_span(active: BoolArray, phase: Phase, settings: Normalization) -> slice:
    """The cycles from the first active one to the last. Raises `Dropped` if they are too few.

    If the phase has glitches, only the part between two glitches with the most active cycles
    counts.
    """
    on = np.flatnonzero(active)
    if len(phase.glitches):
        # The two cycles on either side of a glitch are spoilt too.
        at = np.searchsorted(phase.peaks, phase.glitches) - 1
        on = np.setdiff1d(on, at[:, None] + np.arange(-2, 3))
        on = max(np.split(on, np.searchsorted(on, at)), key=len)
    shortest = settings.cycles(settings.min_duration)
    too_few = len(on) < min(_FEWEST_ACTIVE, shortest)
    if len(on) and too_few and not active.all():
        raise Dropped(Reason.TOO_SHORT, f"only {len(on)} cycle(s) are active, as clicks would be")
    span = slice(int(on[0]), int(on[-1]) + 1) if len(on) else slice(0, 0)
    if span.stop - span.start < max(shortest, 1):
        between = " between phase glitches" if len(phase.glitches) else ""
        raise Dropped(
            Reason.TOO_SHORT,
            f"on for {(span.stop - span.start) / settings.frequency:.2f} s at "
            f"{settings.frequency:g} Hz{between}, under the {settings.min_duration:g} s of "
            "normalize.min_duration",
        )
    return span

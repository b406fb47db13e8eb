"""Follow the level of a current's phasors, and stop where it steps to another."""

import numpy as np

from sns_fast.base.units import Amperes, Float64Array, FloatArray, Int64Array
from sns_fast.kernels.jit import inner_kernel, kernel

FRAME = 10
"""The cycles in a frame. It is even, since some cookers alternate from cycle to cycle."""
STEADY_FRAMES = 3
"""So many frames that agree make a level."""
LONGEST_STEP = 6
"""After so many frames a step is taken as it stands, so that a restless load is not held up."""

# The rows of the state, each with a number for each phasor.
LEVEL, NOISE, BEFORE, DOUBT, TOLD = range(5)
ROWS = 5
# The counts of the state.
STEADY_FOR, UNSETTLED_FOR = range(2)
# What was found.
NOTHING, STEP, DRIFT = range(3)

_LEVEL_FRAMES, _NOISE_FRAMES = 10, 50  # The two running means remember so many frames.
_ERRORS = 5.0  # No noise reaches so many standard deviations.
_WOBBLE = 0.002  # A steady level may move by this share of itself.
_ELSEWHERE = 0.3  # When one phasor moves, the others may move by this share of that.
_SETTLED = 0.02  # The frames of a new level agree to this share of its step.
_NEW_NOISE = 0.004  # A new load's noise, as a share of its step, until it has been measured.
_DRIFT = 0.03  # A drift is told once it has reached this share of the level.
_LONGEST_SILENCE = 1500  # After so many frames the level is told again.


@kernel
def next_change(
    phasors: FloatArray, at: int, least: Amperes, state: Float64Array, counts: Int64Array
) -> tuple[int, int, int]:
    """Take in the frames of `phasors`, (cycles, phasors), from the cycle `at` until a change.

    The frames of a step that has not yet settled must still lie before `at`. A change of under
    `least` amperes in every phasor is none. Returns what was found, the cycle at which to go on,
    and the frames that a step took. `state[DOUBT]` is then the variance of the step.
    """
    level, noise = state[LEVEL], state[NOISE]
    frame = np.empty(phasors.shape[1])
    while at + FRAME <= len(phasors):
        _mean(phasors, at, FRAME, frame)
        at += FRAME
        steady = counts[UNSETTLED_FOR] == 0 and counts[STEADY_FOR] > 0
        if steady and not _differ(frame, level, noise, least, _WOBBLE):
            counts[STEADY_FOR] += 1
            _take_in(frame, level, noise, counts[STEADY_FOR])
            overdue = counts[STEADY_FOR] % _LONGEST_SILENCE == 0
            if overdue or _differ(state[TOLD], level, noise, least, _DRIFT):
                for n in range(len(level)):
                    state[TOLD, n] = level[n]
                return DRIFT, at, 0
            continue
        counts[UNSETTLED_FOR] += 1
        took = counts[UNSETTLED_FOR]
        # The first frame may hold the edge itself, except at the start of the recording.
        enough = took > STEADY_FRAMES or (took == STEADY_FRAMES and counts[STEADY_FOR] == 0)
        if enough and _settle(phasors, at, least, state, counts):
            return STEP, at, took
    return NOTHING, at, 0


def stands_out(step: FloatArray, variance: FloatArray, least: Amperes) -> bool:
    """Whether a step is more than noise of this variance, and more than `least` amperes."""
    return bool((step**2 > _ERRORS**2 * variance + least**2).any())


@kernel
def _settle(
    phasors: FloatArray, end: int, least: Amperes, state: Float64Array, counts: Int64Array
) -> bool:
    """If the frames before `end` make a level, move to it. Returns whether that is a step."""
    level, noise = state[LEVEL], state[NOISE]
    width, cycles = len(level), STEADY_FRAMES * FRAME
    after, frame = np.empty(width), np.empty(width)
    _mean(phasors, end - cycles, cycles, after)
    white, between, step = np.zeros(width), np.zeros(width), 0.0
    for first in range(end - cycles, end, FRAME):
        _mean(phasors, first, FRAME, frame)
        for n in range(width):
            between[n] += (frame[n] - after[n]) ** 2 / (STEADY_FRAMES - 1)
            # Neighbours but one differ by noise, and hardly by a trend or by alternation.
            for cycle in range(first, first + FRAME - 2):
                change = phasors[cycle + 2, n] - phasors[cycle, n]
                white[n] += change**2 / (2 * FRAME * (FRAME - 2) * STEADY_FRAMES)
    for n in range(width):
        step += (after[n] - level[n]) ** 2
    if counts[UNSETTLED_FOR] < LONGEST_STEP:
        for n in range(width):
            if between[n] > 4 * noise[n] + least**2 / 4 + _SETTLED**2 * step:
                return False

    begins = counts[STEADY_FOR] == 0
    counts[UNSETTLED_FOR] = 0
    if not begins and not _differ(after, level, noise, least, _WOBBLE):
        for n in range(width):
            noise[n] = max(noise[n], between[n], white[n])
        return False
    rises = _squared(after) > _squared(level)
    for n in range(width):
        own = max(between[n], white[n])
        state[BEFORE, n], state[DOUBT, n] = level[n], (noise[n] + own) / 2
        if rises:
            noise[n] = max(noise[n], own, (_NEW_NOISE * (after[n] - level[n])) ** 2)
        else:
            noise[n] = max(own, min(noise[n], 4 * own))
        level[n] = state[TOLD, n] = after[n]
    counts[STEADY_FOR] = STEADY_FRAMES
    return True


@inner_kernel
def _mean(phasors: FloatArray, first: int, count: int, out: Float64Array) -> None:
    for n in range(len(out)):
        out[n] = 0
    for cycle in range(first, first + count):
        for n in range(len(out)):
            out[n] += phasors[cycle, n]
    for n in range(len(out)):
        out[n] /= count


@inner_kernel
def _squared(values: FloatArray) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total


@inner_kernel
def _differ(
    phasors: FloatArray, level: Float64Array, noise: Float64Array, least: Amperes, share: float
) -> bool:
    """Whether any phasor lies past the noise, `least` amperes, and a `share` of the level."""
    whole = _ELSEWHERE**2 * _squared(level)
    for n in range(len(level)):
        floor = least**2 + share**2 * (level[n] ** 2 + whole)
        if (phasors[n] - level[n]) ** 2 > _ERRORS**2 * noise[n] + floor:
            return True
    return False


@inner_kernel
def _take_in(frame: Float64Array, level: Float64Array, noise: Float64Array, frames: int) -> None:
    for n in range(len(level)):
        error = frame[n] - level[n]
        level[n] += error / min(frames, _LEVEL_FRAMES)
        noise[n] += (error * error - noise[n]) / min(frames + _LEVEL_FRAMES, _NOISE_FRAMES)

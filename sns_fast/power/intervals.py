"""Convert the readings of intervals, of registers, and of plugs that report only changes.

Each of these readings lasts until the next one. The functions take readings that were tidied.
"""

from collections import Counter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sns_fast.base.units import BoolArray, Float64Array, FloatArray, Seconds, Watts
from sns_fast.power.meters import LOST, Readings, UnixTimes

MOST_WATTS: Watts = 100_000
"""No home draws more."""
_NEIGHBOURS = 3
_LATE = 1.5
"""A step that is this many times the usual one has skipped a reading."""
_TICKS_IN_A_GAP = 5
"""A silent register that has meanwhile moved by more than so many usual rises had a gap."""
_RESTING_WATTS: Watts = 1.0
_ENOUGH_STEPS = 10


def from_intervals(readings: Readings, *, energy: bool, ends: bool) -> Readings:
    """Compute power from one value for each interval.

    The values are watt-hours if `energy` is true, and otherwise mean watts. Each time is the end of
    its interval if `ends` is true, and otherwise its start.
    """
    times, values = readings.times, readings.watts
    last_of_its_time = np.diff(times, append=np.inf) > 0
    times, values = times[last_of_its_time], values[last_of_its_time]
    if len(times) < 2:
        raise ValueError("has one reading, which leaves the length of its interval unknown")
    steps = np.diff(times)
    usual = _usual_steps(steps)
    skipped = steps > _LATE * usual
    lengths = np.where(skipped, usual, steps)
    if ends:
        lengths = np.append(lengths[0], lengths)
        starts = np.where(np.append(True, skipped), times - lengths, np.roll(times, 1))
    else:
        starts, lengths = times, np.append(lengths, lengths[-1])
    watts = values * 3600 / lengths if energy else values
    before_gap = np.flatnonzero(np.append(skipped, True))
    return Readings(
        np.insert(starts, before_gap + 1, (starts + lengths)[before_gap]),
        np.insert(watts, before_gap + 1, LOST).astype(np.float32),
        until_next=True,
        interval=float(np.quantile(lengths, 0.9, method="lower")),
    )


def from_register(
    readings: Readings, hold: Seconds, counts: Counter[str], *, silent_until: Seconds | None
) -> Readings:
    """Compute power from a register of watt-hours. It is unknown across a reset or a gap.

    Give `silent_until` for a register that is only written when it changes. Its last value lasts
    until then, and a silence is a gap only if the register has moved far meanwhile.
    """
    times, totals = readings.times, readings.watts
    kept = np.diff(times, append=np.inf) > 0
    times, totals = times[kept], np.where(totals[kept] == LOST, np.nan, totals[kept])
    if silent_until is not None and len(times) and silent_until > times[-1]:
        times, totals = np.append(times, silent_until), np.append(totals, totals[-1])
    if len(times) < 2:
        raise ValueError("has one reading, and a register needs two")
    steps, rises = np.diff(times), np.diff(totals)
    watts = rises * 3600 / steps
    resets = (watts < 0) | (watts > MOST_WATTS)
    if np.count_nonzero(resets) > max(np.count_nonzero(watts > 0) / 3, 2):
        raise ValueError("falls or leaps too often for a register of that unit")
    counts["resets of a register"] += int(np.count_nonzero(resets))
    unknown = resets | np.isnan(watts)
    # A register may read 0 for a while as its meter starts, and then go on from where it was.
    moved = np.flatnonzero(np.abs(rises) > 0)
    falls, after = moved[:-1], moved[1:]
    unknown[after[(rises[falls] < 0) & (totals[after + 1] >= totals[falls])]] = True
    gaps = steps > np.maximum(hold, _LATE * _usual_steps(steps))
    if silent_until is not None:
        usual_rise = np.median(rises[rises > 0]) if (rises > 0).any() else 0.0
        gaps &= rises > _TICKS_IN_A_GAP * usual_rise
    watts = np.append(np.where(unknown | gaps, LOST, watts), LOST).astype(np.float32)
    # If a register is read more often than it moves, its moves set the resolution.
    moves = np.diff(times[1:][rises > 0])
    interval = np.quantile(moves if len(moves) >= _ENOUGH_STEPS else steps, 0.25, method="lower")
    return Readings(times, watts, until_next=True, interval=float(interval))


def _usual_steps(steps: UnixTimes) -> UnixTimes:
    """Return the median of the steps around each step, since a meter's pace may change."""
    if steps.min() == steps.max() or len(steps) <= _NEIGHBOURS:
        return np.full_like(steps, steps.min())
    around = sliding_window_view(np.pad(steps, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    return np.asarray(np.partition(around, _NEIGHBOURS)[:, _NEIGHBOURS])


def reports_changes(readings: Readings, hold: Seconds, end: Seconds, *, expected: bool) -> bool:
    """Whether a meter reports only changes, so that its silence is no gap.

    Such a meter falls silent whenever its load rests, or it seldom repeats a value and keeps no
    regular pace.
    `expected` says that its file is of a kind that lists changes, and `end` is that file's end.
    """
    watts, known = readings.watts, readings.watts != LOST
    steps = np.diff(readings.times, append=end)
    if not known.any() or (steps[known].max() <= hold):
        return False
    if watts.min() == watts.max():
        return expected and len(watts) == 1
    usual, share = readings.pace()
    silent = steps > max(hold, _LATE * usual)
    repeats = np.mean((watts[1:] == watts[:-1]) & ~silent[:-1]) > 0.1
    rests = silent[_resting(watts) & (steps > 0)]
    # A plug that repeats its values may have failed once, so it needs two silences as evidence.
    silences_needed = 2 if repeats else 1
    if rests.sum() >= silences_needed and rests.mean() >= 0.5:
        return True
    return not repeats and share < 0.75 and (expected or usual > hold)


def held(readings: Readings, hold: Seconds, end: Seconds, outages: Float64Array) -> Readings:
    """Let each reading of a meter that reports only changes last until the next, or until `end`.

    No reading lasts through one of the `outages`, which are rows of a begin and an end. Nor does it
    last through a silence that is ten times as long as any other at rest, or any other while the
    load runs. The meter is then taken to be dead.
    """
    times, watts = readings.times, readings.watts
    steps, resting = np.diff(times, append=end), _resting(watts)
    deaths = []
    for kind in (resting & (steps > hold), ~resting & (watts != LOST)):
        ranked = np.flatnonzero(kind)[np.argsort(steps[kind])]
        # A run that never ends needs less evidence than a long rest.
        endless = len(ranked) > 1 and ranked[-1] == len(times) - 1 and not resting[-1]
        if endless or len(ranked) > _ENOUGH_STEPS:
            longest, second = ranked[-1], ranked[-2]
            if steps[longest] > 10 * max(steps[second], hold):
                deaths.append(times[longest] + hold)
    deaths.sort()
    places = times.searchsorted(deaths)
    times, watts = np.insert(times, places, deaths), np.insert(watts, places, LOST)
    outages = outages[outages[:, 1] > times[0]]
    resumed = watts[times.searchsorted(outages[:, 1], "right") - 1]
    times = np.concatenate([outages[:, 0], times, outages[:, 1], [end]])
    watts = np.concatenate([np.full(len(outages), LOST), watts, resumed, [LOST]])
    order = times.argsort(kind="stable")
    return Readings(times[order], watts[order].astype(np.float32), until_next=True)


def outages_of(aggregate: Readings, hold: Seconds) -> Float64Array:
    """Find when an aggregate with a regular pace was silent, as rows of a begin and an end."""
    times, hold = aggregate.times, max(hold, _LATE * aggregate.period())
    silent = np.flatnonzero((np.diff(times) > hold) & (aggregate.watts[:-1] != LOST))
    return np.column_stack([times[silent] + hold, times[silent + 1]])


def _resting(watts: FloatArray) -> BoolArray:
    """Say which readings are at the meter's lowest level."""
    known = watts != LOST
    return np.asarray(known & (watts <= watts[known].min() + _RESTING_WATTS))

"""Find what one device added to the current of a whole home, between two times that a person noted.

Currents add, so the device's current is the home's minus what the home drew just before or after.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sns_fast.base.stretches import stretches
from sns_fast.base.units import (
    Amperes,
    BoolArray,
    Cycles,
    Float32Array,
    FloatArray,
    IntArray,
    Seconds,
)
from sns_fast.recordings.source import Dropped, Reason, Run

SLACK: Seconds = 3.0
"""How far a noted time may lie from the switching."""

_COMPARED: Cycles = 10  # So many cycles are compared on either side of a step.
_AVERAGED: Cycles = 25  # The home's own current is the mean of so many cycles.
_SETTLED: Cycles = 100  # A change that takes longer than this belongs to a load that never settles.
_LEAST_STEP: Amperes = 0.01
_OVER_NOISE = 4.0  # A step is at least so many times as large as the home's usual movement.

# Of the possible pairs of a start and a stop, the one with the least cost is taken.
_COST_OF_A_SECOND = 0.05  # This is paid for each second between a switching and its noted time.
_COST_OF_A_RIPPLE = 0.5
_RIPPLE = 0.25  # A pair is a ripple if it is under this share of a pair around it.

# These four are shares of the device's RMS current.
_NEGLIGIBLE = 0.03  # A smaller step within the run is ignored.
_MOST_SWING = 0.08  # The rest of the home may move by this much from second to second.
_ALIKE = 0.15  # The device may differ by this much between the two ends of an even run.
_MOST_DRIFT = 0.25  # The home may differ by this much before and after a run with no steps.

_START_UP: Seconds = 4.0
_NEAR_A_SWITCHING: Seconds = 10.0  # After this time, the home may have drifted from what it was.


@dataclass(frozen=True)
class Added:
    """A device's share of each locked cycle of a home."""

    cycles: Float32Array
    """Amperes, float32, (cycles, samples in a cycle); 0 outside the run and in lost cycles."""
    lost: BoolArray
    """For each cycle, whether other loads hide the device in it."""


@dataclass(frozen=True, eq=False)
class _Change:
    """The cycles from `begin` to `end`, in which the current moves between two steady states."""

    begin: Cycles
    end: Cycles
    before: FloatArray
    after: FloatArray
    """The mean cycles of those two states, in amperes."""

    @property
    def step(self) -> FloatArray:
        return np.asarray(self.after - self.before)


class _Background(NamedTuple):
    """The rest of the home during a device's run."""

    current: FloatArray
    """Amperes: either one cycle for all, or of shape (cycles, samples in a cycle)."""
    inside: BoolArray
    """Whether each cycle belongs to the run."""
    lost: BoolArray
    """Whether the rest of the home is unknown in each cycle."""


def added_current(
    cycles: Float32Array, times: FloatArray, amplitude: FloatArray, run: Run, on_threshold: Amperes
) -> Added:
    """Find a run's switching near its noted times, and take the rest of the home away.

    Args:
        cycles: The home's locked amperes, of shape (cycles, samples in a cycle).
        times: When each cycle begins, in seconds of the whole recording.
        amplitude: The voltage's amplitude in each cycle, in volts.
        run: The noted times.
        on_threshold: The RMS current from which a load counts as on.

    Returns:
        The device's own current in each cycle, and the cycles in which it cannot be known.

    Raises:
        Dropped: If the switching is not there, or other loads hide the device.
    """
    # The larger loads of a home are resistors, whose current follows the voltage's level.
    level = (amplitude / amplitude.mean())[:, None]
    home = _Home(cycles / level, times, on_threshold)
    on, off = home.find_switching(run)
    rest, inside, lost = home.background_between(on, off)
    added = np.where((inside & ~lost)[:, None], (home.cycles - rest) * level, 0)
    if home.sign * _in_phase(added.mean(axis=0)) <= 0:
        raise Dropped(Reason.NO_RUN, "other loads go off as it runs, and hide what it draws")
    swing = home.swing(on, off, added[inside & ~lost].mean(axis=0))
    if swing > _MOST_SWING:
        raise Dropped(
            Reason.NO_RUN,
            f"the rest of the home swings by {swing:.0%} of its current from second to second, "
            "so that would be unsure; note a run in a quieter home",
        )
    return Added(added.astype(np.float32), inside & lost)


class _Home:
    """The cycles around a run, and the changes in them."""

    def __init__(self, cycles: FloatArray, times: FloatArray, on_threshold: Amperes) -> None:
        if len(cycles) < 4 * _COMPARED:
            raise Dropped(Reason.NO_RUN, "the recording is too short to show a switching")
        self.cycles, self._times = cycles, times
        # Under a reversed probe, all of the home seems to feed power back.
        self.sign = np.sign(_in_phase(cycles.mean(axis=0)))
        # At each cycle, measure how far the mean of the next cycles is from that of the last ones.
        sums = np.cumsum(np.pad(cycles, ((1, 0), (0, 0))), axis=0, dtype=np.float64)
        means = (sums[_COMPARED:] - sums[:-_COMPARED]) / _COMPARED
        moves = np.pad(_rms(means[_COMPARED:] - means[:-_COMPARED]), (_COMPARED, _COMPARED - 1))
        self._least = max(_LEAST_STEP, on_threshold / 2, _OVER_NOISE * float(np.median(moves)))
        # An inrush rises and falls, and at its top the current seems to stand still.
        moving = np.convolve(moves > self._least, np.ones(_COMPARED // 2), "same") > 0
        # Quiet and moving stretches alternate, so four edges bound a change and its two states.
        edges = [0, *stretches(moving).ravel().tolist(), len(cycles)]
        self._changes = [self._change(*edges[at : at + 4]) for at in range(0, len(edges) - 2, 2)]

    def find_switching(self, run: Run) -> tuple[_Change | None, _Change | None]:
        """Find the device's start and its stop. One is None if it lies outside the recording."""
        rises = [change for change in self._changes if self._draws_power(self._rise(change))]
        falls = [change for change in self._changes if self._draws_power(self._fall(change))]
        on_times = {change: self._times[change.begin] for change in rises}
        off_times = {change: self._times[change.end - 1] for change in falls}
        ons = [change for change, time in on_times.items() if abs(time - run.start) <= SLACK]
        offs = [change for change, time in off_times.items() if abs(time - run.end) <= SLACK]
        # A run may begin with the recording or end with it, but not both.
        cut_start = run.start < self._times[0] + 1
        cut_end = run.end > self._times[-1] - 1
        if not ons and not (cut_start and offs):
            raise _not_found("on", run.start, list(on_times.values()))
        if not offs and not cut_end:
            raise _not_found("off", run.end, list(off_times.values()))
        if not ons:
            return None, min(offs, key=lambda change: abs(off_times[change] - run.end))
        pairs = [(on, off) for on, off in itertools.product(ons, offs) if on.begin <= off.begin]
        if not pairs and cut_end:
            return min(ons, key=lambda change: abs(on_times[change] - run.start)), None
        if not pairs:
            raise _not_found("off", run.end, [])

        def cost(pair: tuple[_Change, _Change]) -> float:
            on, off = pair
            size = self._size(on, off)
            # Either the stop undoes the start, or the home returns to what it was.
            misfit = min(_rms(self._rise(on) - self._fall(off)), _rms(off.after - on.before)) / size
            late = abs(on_times[on] - run.start) + abs(off_times[off] - run.end)
            # A small rise and fall within a far larger one is only the device's own ripple.
            around = (self._size(a, b) for a, b in pairs if a.begin < on.begin and b.end > off.end)
            ripple = _COST_OF_A_RIPPLE if size < _RIPPLE * max(around, default=0) else 0
            return float(misfit + _COST_OF_A_SECOND * late + ripple)

        return min(pairs, key=cost)

    def background_between(self, on: _Change | None, off: _Change | None) -> _Background:
        """Work out what the rest of the home drew between the device's start and its stop.

        That is surely known up to the first step within the run, and from the last one on. Those
        steps may be the device's own or another load's.
        """
        count, size = len(self.cycles), self._size(on, off)
        first = on.end if on else 0
        end = off.begin if off else count
        index = np.arange(count)
        least = max(self._least, _NEGLIGIBLE * size)
        steps = [
            change
            for change in self._changes
            if first <= change.begin < end and _rms(change.step) > least
        ]

        # With only one switching, the home is known only near it, and only until the next step.
        if off is None:
            assert on
            later = (
                step.begin for step in steps if self._seconds(on.begin, step.begin) > _START_UP
            )
            near = self._times < self._times[on.begin] + _NEAR_A_SWITCHING
            return _Background(on.before, near & (index >= on.begin), index >= next(later, count))
        if on is None:
            known_from = steps[-1].end if steps else 0
            near = self._times > self._times[off.end - 1] - _NEAR_A_SWITCHING
            return _Background(off.after, near & (index < off.end), index < known_from)

        moved = off.after - on.before
        blend = np.interp(index, [on.begin, off.end], [0, 1])[:, None]
        inside = (index >= on.begin) & (index < off.end)
        drifting = _Background(on.before + blend * moved, inside, np.zeros(count, bool))
        if not steps:
            if _rms(moved) > max(self._least, _MOST_DRIFT * size):
                raise Dropped(
                    Reason.NO_RUN,
                    "another load switches at the same moment, so the two cannot be told apart",
                )
            return drifting

        def unknown_between(first: _Change, last: _Change) -> _Background:
            rest = np.where((index < first.begin)[:, None], on.before, off.after)
            return _Background(rest, inside, (index >= first.begin) & (index < last.end))

        head, tail = self._seconds(on.begin, steps[0].begin), self._seconds(steps[-1].end, off.end)
        lasting = min(head, tail) > _START_UP or head + tail > self._seconds(on.begin, off.end) / 2
        difference = (steps[0].before - on.before) - (steps[-1].after - off.after)
        if lasting and _rms(difference) <= _ALIKE * size:
            # The device ran evenly, while other loads came and went.
            return unknown_between(steps[0], steps[-1])
        if _rms(moved) <= least:
            # The home is the same before and after, so the steps are the device's own stages.
            return drifting
        other = min(steps, key=lambda step: float(_rms(step.step - moved)))
        if _rms(other.step - moved) <= least:
            # One step explains how the home has changed, so only that one is another load's.
            return unknown_between(other, other)
        return unknown_between(steps[0], steps[-1])

    def swing(self, on: _Change | None, off: _Change | None, device: FloatArray) -> float:
        """How far the home commonly moves in a second outside the run, as a share of `device`.

        Only what resembles that mean cycle counts, so noise hardly does.
        """
        share = self.cycles @ device / (device @ device)
        moves = []
        before = share[: on.begin] if on else np.empty(0)
        after = share[off.end :] if off else np.empty(0)
        for outside in (before, after):
            if len(outside) > 3 * _AVERAGED:
                means = np.convolve(outside, np.ones(_AVERAGED) / _AVERAGED, "valid")
                moves.append(np.abs(means[2 * _AVERAGED :] - means[: -2 * _AVERAGED]))
        return float(np.median(np.concatenate(moves))) if moves else 0.0

    def _change(self, quiet_from: Cycles, begin: Cycles, end: Cycles, quiet_to: Cycles) -> _Change:
        """The change from `begin` to `end`, without the outer cycles that are still steady."""
        earlier = self.cycles[max(quiet_from - 2, begin - _AVERAGED, 0) : begin + 1]
        later = self.cycles[end - 1 : min(quiet_to + 2, end + _AVERAGED)]

        def differing(state: FloatArray) -> IntArray:
            """The cycles of the change, from 0, that clearly differ from the cycles of a state."""
            noise = float(np.median(_rms(state - state.mean(axis=0))))
            distance = _rms(self.cycles[begin:end] - state.mean(axis=0))
            return np.flatnonzero(distance > min(max(self._least, 2 * noise), distance.max() / 2))

        first = begin + int(differing(earlier).min(initial=end - begin - 1))
        last = begin + int(differing(later).max(initial=0))
        # A step between two cycles has none of its own, and then takes the one before and after.
        first, last = min(first, last), max(first, last)
        return _Change(first, last + 1, earlier.mean(axis=0), later.mean(axis=0))

    def _rise(self, change: _Change) -> FloatArray:
        """The current that a change adds. For a load that never settles, it is an early mean."""
        if change.end - change.begin <= _SETTLED:
            return change.step
        return np.asarray(self.cycles[change.begin :][:_SETTLED].mean(axis=0) - change.before)

    def _fall(self, change: _Change) -> FloatArray:
        """The current that a change removes. For a load that never settles, it is a late mean."""
        if change.end - change.begin <= _SETTLED:
            return -change.step
        return np.asarray(self.cycles[: change.end][-_SETTLED:].mean(axis=0) - change.after)

    def _draws_power(self, cycle: FloatArray) -> bool:
        return bool(self.sign * _in_phase(cycle) > 0)

    def _size(self, on: _Change | None, off: _Change | None) -> Amperes:
        """The device's RMS current, as the larger of its two switchings shows it."""
        rise = _rms(self._rise(on)) if on else 0
        fall = _rms(self._fall(off)) if off else 0
        return float(max(rise, fall))

    def _seconds(self, begin: Cycles, end: Cycles) -> Seconds:
        return float(self._times[end - 1] - self._times[begin])


def _not_found(way: str, noted: Seconds, times: list[Seconds]) -> Dropped:
    detail = (
        f"nothing that stands out of the home switches {way} within {SLACK:g} s of {noted:,g} s"
    )
    if times:
        detail += f"; the nearest is at {min(times, key=lambda time: abs(time - noted)):,.1f} s"
    return Dropped(Reason.NO_RUN, detail)


def _rms(cycles: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.mean(np.square(cycles), axis=-1)))


def _in_phase(cycle: FloatArray) -> float:
    """The part of a cycle in phase with the voltage, which is in proportion to its active power."""
    return float(np.fft.rfft(cycle)[1].real)

"""Find where a current steps from one steady level to another, without looking far ahead.

Cycles are locked to the voltage, so their phasors add over loads. The step between two levels is
then the signature of what was switched, whatever else runs.
"""

from dataclasses import dataclass

import numpy as np

from sns_fast.base.units import Amperes, Cycles, FloatArray, Seconds
from sns_fast.kernels import steps
from sns_fast.kernels.steps import FRAME, LONGEST_STEP, STEADY_FRAMES

_STEADY = STEADY_FRAMES * FRAME
_KEPT: Cycles = (LONGEST_STEP + STEADY_FRAMES + 1) * FRAME  # A step, and the level before it.
_SHORTEST_LAST_LEVEL: Cycles = 5
_DEPARTED = 0.4  # The edge is where the current has moved by this share of the step.


@dataclass(frozen=True)
class Step:
    """The difference between two steady levels. All is in amperes."""

    phasors: FloatArray
    variance: FloatArray
    """Of each of the phasors. Both are of shape (phasors,)."""
    before: FloatArray
    """The last cycles of the level before, of shape (cycles, samples)."""
    transient: FloatArray
    after: FloatArray
    """Likewise, the cycles from the edge until the next level, and the first of that level."""

    @property
    def is_first(self) -> bool:
        """Whether it is the first level of the recording, as a step from nothing."""
        return not len(self.before)


@dataclass(frozen=True)
class Change:
    """A step to another level, a drift that has added up, or a long time with neither."""

    time: Seconds
    charge: float
    """The integral of the first phasor from the start of the recording until `time`."""
    level: FloatArray
    """The phasors after it, in amperes, of shape (phasors,)."""
    step: Step | None = None


class StepFinder:
    """Takes consecutive locked cycles, and gives each change within 60 cycles of its edge.

    Args:
        basis: From the samples of a cycle to its phasors, of shape (samples, phasors).
        least: The amplitude of the smallest step that counts, in amperes.

    Examples:
        >>> import numpy as np
        >>> from sns_fast.toolkit import StepFinder
        >>> cosine = np.cos(2 * np.pi * np.arange(80) / 80, dtype=np.float32)
        >>> finder = StepFinder(basis=cosine[:, None] / 40, least=0.1)
        >>> amperes = np.repeat(np.float32([1, 3]), 100)  # for each cycle of 50 Hz
        >>> changes = finder.push(amperes[:, None] * cosine, edges=np.arange(201) / 50)
        >>> [(change.time, round(float(change.step.phasors[0]), 2)) for change in changes]
        [(0.0, 1.0), (2.0, 2.0)]
    """

    def __init__(self, basis: FloatArray, least: Amperes) -> None:
        self._basis, self._least = basis.astype(np.float32), float(least)
        self._state = np.zeros((steps.ROWS, basis.shape[1]))
        self._counts = np.zeros(2, np.int64)
        self._cycles = np.empty((0, len(basis)), np.float32)
        self._phasors = np.empty((0, basis.shape[1]), np.float32)
        self._edges = np.empty(0)
        self._charges = np.zeros(1)
        self._start = 0.0, 0.0  # The time and the charge at which the recording begins.
        self._at = 0  # The next cycle to look at.
        self._steady_from = 0  # The cycle at which the present level begins.

    @property
    def charge(self) -> float:
        """The integral of the first phasor over all cycles so far."""
        return float(self._charges[-1])

    def push(self, cycles: FloatArray, edges: FloatArray) -> list[Change]:
        """Take in the next cycles.

        Args:
            cycles: Amperes, float32, of shape (cycles, samples).
            edges: When each begins and the last ends, in seconds, of shape (cycles + 1,).

        Returns:
            The changes that settle within these cycles, in the order of their times.
        """
        if not len(self._edges):
            self._start = float(edges[0]), 0.0
        dropped = max(self._at - _KEPT, 0)
        phasors = cycles @ self._basis
        charges = self._charges[-1] + np.cumsum(phasors[:, 0] * (edges[1:] - edges[:-1]))
        self._cycles = np.concatenate([self._cycles[dropped:], cycles])
        self._phasors = np.concatenate([self._phasors[dropped:], phasors])
        self._edges = np.concatenate([self._edges[dropped:-1], edges])
        self._charges = np.concatenate([self._charges[dropped:], charges])
        self._at -= dropped
        self._steady_from = max(self._steady_from - dropped, 0)

        changes: list[Change] = []
        while True:
            begins = self._counts[steps.STEADY_FOR] == 0
            found, self._at, frames = steps.next_change(
                self._phasors, self._at, self._least, self._state, self._counts
            )
            if found == steps.NOTHING:
                return changes
            level, before, variance = self._state[[steps.LEVEL, steps.BEFORE, steps.DOUBT]]
            if found == steps.DRIFT:
                changes.append(Change(*self._moment(self._at), level))
                continue
            first = None if begins else self._at - frames * FRAME
            steady = slice(self._at - _STEADY, self._at)
            changes.append(self._step(first, steady, level, level - before, variance))

    def close(self) -> list[Change]:
        """End the recording.

        Returns:
            The change that the end cut short, or an empty list.
        """
        count, noise = len(self._cycles), self._state[steps.NOISE]
        first = self._at - self._counts[steps.UNSETTLED_FOR] * FRAME
        if self._counts[steps.STEADY_FOR] == 0:
            steady = slice(max(count - _STEADY, 0), count)
            level, variance = self._mean(steady)
            return [self._step(None, steady, level, level, variance)]
        if first == self._at or count - first < FRAME + _SHORTEST_LAST_LEVEL:
            return []
        steady = slice(max(first + FRAME, count - _STEADY), count)
        level, variance = self._mean(steady)
        step = level - self._state[steps.LEVEL]
        if not steps.stands_out(step, noise + variance, self._least):
            return []
        return [self._step(first, steady, level, step, noise + variance)]

    def _mean(self, cycles: slice) -> tuple[FloatArray, FloatArray]:
        """The mean phasors of these cycles, and its variance."""
        phasors = self._phasors[cycles].astype(np.float64)
        return phasors.mean(axis=0), phasors.var(axis=0) / len(phasors)

    def _moment(self, cycle: int) -> tuple[Seconds, float]:
        return float(self._edges[cycle]), float(self._charges[cycle])

    def _step(
        self,
        first: int | None,
        steady: slice,
        level: FloatArray,
        step: FloatArray,
        variance: FloatArray,
    ) -> Change:
        """The step that was noticed in the frame at the cycle `first`; None is the first level."""
        after = self._cycles[steady]
        if first is None:
            self._steady_from = steady.start
            return Change(*self._start, level, Step(step, variance, after[:0], after[:0], after))
        # An edge at the very end of a frame is noticed only in the next.
        earliest = first - FRAME // 2
        before = self._cycles[max(earliest - _STEADY, self._steady_from) : earliest]
        moved = np.linalg.norm(self._phasors[earliest : steady.stop] - (level - step), axis=1)
        edge = earliest + int(np.argmax(moved > _DEPARTED * np.linalg.norm(step)))
        self._steady_from = steady.start
        transient = self._cycles[edge : steady.start]
        return Change(*self._moment(edge), level, Step(step, variance, before, transient, after))

"""All that a follower found, kept for a timeline or a score."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sns_fast.toolkit import FloatArray, Normalization, Seconds, Watts
from sns_models.waveforms.rows import Event


class Draw(NamedTuple):
    """A mean power from one time to another: one load's, or the meter's."""

    start: Seconds
    end: Seconds
    watts: Watts


class Energy:
    """The joules of some draws, which may overlap, as a function of time."""

    def __init__(self, draws: Iterable[Draw]) -> None:
        rows = np.array(list(draws)).reshape(-1, 3)
        times = np.concatenate([[0.0], rows[:, 0], rows[:, 1]])
        order = np.argsort(times, kind="stable")
        watts = np.concatenate([[0.0], rows[:, 2], -rows[:, 2]])[order].cumsum()
        self._times = times[order]
        self._joules = np.append(0, (watts[:-1] * np.diff(self._times)).cumsum())

    def between(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        """The joules from each of `starts` to each of `ends`."""
        before, after = (np.interp(times, self._times, self._joules) for times in (starts, ends))
        return np.asarray(after - before)

    def watts(self, edges: FloatArray) -> FloatArray:
        """The mean power from each edge to the next."""
        return np.asarray(self.between(edges[:-1], edges[1:]) / np.diff(edges))


class Logbook:
    """The finished runs, the loads' draws, and the meter's reading in steps of so many cycles."""

    def __init__(self, settings: Normalization, step: int) -> None:
        self.runs: list[tuple[Event, float]] = []
        """The last event of each, and its joules, which are estimated if the event has none."""
        self.named: dict[str, list[Draw]] = defaultdict(list)
        """The draws of each label's loads. These and the runs are filled in at the end."""
        self.measured: list[Draw] = []
        """The meter's draws, from each change to the next."""
        self._voltage = settings.reference_voltage(1) / settings.cycle
        self._step, self._cycles = step, 0
        self._edges, self._joules = [0.0], [0.0]
        self._end, self._total = 0.0, 0.0

    def meter(self, cycles: FloatArray, edges: FloatArray) -> None:
        """Take in the next cycles, in amperes, with when each begins and the last ends."""
        joules = self._total + np.cumsum(cycles @ self._voltage * np.diff(edges))
        # These are the cycles that end a step.
        ends = slice((-self._cycles - 1) % self._step, None, self._step)
        self._edges += edges[1:][ends].tolist()
        self._joules += joules[ends].tolist()
        self._cycles += len(cycles)
        self._end, self._total = float(edges[-1]), float(joules[-1])

    @property
    def ragged(self) -> bool:
        """Whether the last step is short."""
        return self._cycles % self._step > 0

    def steps(self) -> tuple[FloatArray, FloatArray]:
        """When each step begins and the last ends, and the measured watts of each."""
        edges, joules = np.array(self._edges), np.array(self._joules)
        if self.ragged:
            edges, joules = np.append(edges, self._end), np.append(joules, self._total)
        return edges, np.diff(joules) / np.diff(edges)

    def energy_of(self, label: str) -> Energy:
        """The energy of all loads of one label."""
        return Energy(self.named.get(label, []))

    def time_on(self, label: str) -> Energy:
        """The seconds for which a label's loads run, as the joules of one watt for each."""
        return Energy(Draw(run.start, run.time, 1) for run, _ in self.runs if run.label == label)

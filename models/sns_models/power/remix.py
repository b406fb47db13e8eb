"""Households that never were: real backgrounds under appliances from any training house."""

from itertools import pairwise

import numpy as np

from sns_fast import Rule
from sns_fast.toolkit import Array
from sns_models.power.distractors import distractors
from sns_models.power.traces import Readings, Traces, log_uniform
from sns_models.power.windows import INPUT

_SWAPPED_SHARE, _DOUBLED_SHARE = 0.9, 0.5
_BACKGROUND_GAIN = (0.6, 1.7)
_KNOTS = np.array([10, 100, 300, 1000, 3000, np.inf], np.float32)
_LEAST_STEP, _NOISE = 10.0, 5.0  # W
_RIDGE, _ROUNDS = 100.0, 20


def excess_of(power: Array, rest: Array) -> Array:
    """The part of `rest`, the aggregate less all appliances, that follows one's `power`.

    Many mains meters read apparent power, so a motor shows larger there than on its own meter.
    Left in the background, that part would be an appliance that is labelled OFF. It is a broken
    line in the power, fitted to the steps of both by least absolute deviations.
    """
    ramps = np.nan_to_num(power)[:, None].clip(_KNOTS[:-1], _KNOTS[1:]) - _KNOTS[:-1]
    at = np.flatnonzero((np.abs(np.diff(power)) > _LEAST_STEP) & np.isfinite(np.diff(rest)))
    own, shown = ramps[at + 1] - ramps[at], rest[at + 1] - rest[at]
    slopes = np.zeros(len(_KNOTS) - 1)
    for _ in range(_ROUNDS):
        weighted = own.T / np.maximum(np.abs(shown - own @ slopes), _NOISE)
        slopes = np.linalg.solve(weighted @ own + _RIDGE * np.eye(len(slopes)), weighted @ shown)
    return np.asarray(ramps @ slopes, np.float32)


class Remixer:
    """Knows only the series that it is given: the training parts of houses, end to end."""

    def __init__(
        self,
        aggregate: Array,
        targets: Array,
        ends: Array,
        rules: list[tuple[Rule, float]],
        period: int,
    ) -> None:
        """`ends` is where each house ends. A rule comes with the watts from which power is high."""
        self._targets, self._period = targets, period
        power, status = targets
        rest = aggregate - np.nansum(power, axis=1)
        self._ends, self._standby = ends, np.zeros((len(ends), len(rules)), np.float32)
        self._excess = np.zeros_like(power)
        self._traces = []
        for column, (rule, high) in enumerate(rules):
            readings = []
            for house, (begin, end) in enumerate(pairwise([0, *ends])):
                watts, on = power[begin:end, column], status[begin:end, column] == 1
                if not (known := np.isfinite(watts)).any():
                    continue
                self._excess[begin:end, column] = excess = excess_of(watts, rest[begin:end])
                if (known & ~on).any():
                    self._standby[house, column] = np.median(watts[known & ~on])
                watts = np.where(on, watts, np.maximum(watts - self._standby[house, column], 0))
                readings.append(Readings(watts[known], excess[known], on[known]))
            self._traces.append(Traces(readings, rule, high, period))
        self._background = rest - self._excess.sum(1)

    def households(
        self, rng: np.random.Generator, firsts: Array, others: Array
    ) -> tuple[Array, Array]:
        """The aggregate, (windows, INPUT), and the targets, (2, windows, INPUT, appliances).

        Each is built on the window from one of `firsts`, and may add the background from `others`.
        """
        count = len(firsts)
        samples, added = (first[:, None] + np.arange(INPUT) for first in (firsts, others))
        targets, excess = self._targets[:, samples], self._excess[samples]
        power, status = targets
        # An appliance with no meter is still in the background, so it has to stay unknown.
        unknown = np.isnan(power).any(1)
        swapped = ~unknown & (rng.random(unknown.shape) < _SWAPPED_SHARE)
        # Standby shows in no aggregate. Only the house can tell of it, so it stays with the house.
        standby = self._standby[self._ends.searchsorted(firsts, "right")]
        for column, traces in enumerate(self._traces):
            if len(rows := np.flatnonzero(swapped[:, column])):
                drawn = traces.draw(rng, standby[rows, column])
                power[rows, :, column], status[rows, :, column], excess[rows, :, column] = drawn
        # Nor may a second background bring in an appliance that the first has labels for.
        hides = (np.isnan(self._targets[0, added]) & ~np.isnan(power)).any((1, 2))
        doubled = ~hides & (rng.random(count) < _DOUBLED_SHARE)
        gain, second_gain = (log_uniform(rng, _BACKGROUND_GAIN, count)[:, None] for _ in range(2))
        aggregate = (
            gain * self._background[samples]
            + second_gain * doubled[:, None] * self._background[added]
            + distractors(rng, count, self._period)
            + np.einsum("wta->wt", np.where(np.isnan(power), 0, power) + excess)
        )
        return aggregate.astype(np.float32), targets

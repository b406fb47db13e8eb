"""One appliance's training readings, replayed as other devices of its kind might run."""

from dataclasses import dataclass

import numpy as np

import sns_fast
from sns_fast import Rule
from sns_fast.toolkit import Array, joined
from sns_models.power.windows import INPUT, stretches

_OFF, _LOW, _HIGH = range(3)
_ACTIVE_SHARE = 0.7
# Each pair bounds a factor whose logarithm is drawn evenly. Low phases lean long, since a
# programme that is much shortened no longer counts as ON.
_STRETCHES = ((0.5, 2.0), (0.65, 2.7), (0.5, 2.0))
_UNEVENNESS = 2.0
_MOTOR_GAIN, _HEATER_GAIN = (0.55, 1.8), (0.75, 1.3)
_MOTOR_WATTS = 500.0
_MOST_EXCESS = 1.5


def log_uniform(rng: np.random.Generator, bounds: tuple[float, float], size: int) -> Array:
    low, high = bounds
    return low * (high / low) ** rng.random(size)


@dataclass(frozen=True)
class Readings:
    """An appliance in one house, without gaps."""

    watts: Array
    """Less its standby while it is OFF."""
    excess: Array
    """What the aggregate shows of it beyond its own meter."""
    on: Array


class Traces:
    """The readings of all houses end to end, cut into phases of OFF, low and high power."""

    def __init__(self, houses: list[Readings], rule: Rule, high: float, period: int) -> None:
        self._rule, self._period = rule, period
        self._watts = np.concatenate([house.watts for house in houses])
        self._excess = np.concatenate([house.excess for house in houses])
        on = np.concatenate([house.on for house in houses])
        kinds = np.where(on, np.where(self._watts < high, _LOW, _HIGH), _OFF)
        self._edges = np.append(np.flatnonzero(np.diff(kinds, prepend=-1)), len(kinds))
        self._kinds = kinds[self._edges[:-1]]
        # The rule looks this far beyond a window to label it.
        self._context = int(np.ceil((rule.min_on + rule.min_off) / period)) + 1
        self._starts = np.cumsum([0, *(len(house.on) for house in houses)])
        self._activations = [
            start + (stretches(house.on).sum(1) // 2 if house.on.any() else np.zeros(1, int))
            for start, house in zip(self._starts, houses, strict=False)
        ]

    def draw(self, rng: np.random.Generator, standby: Array) -> tuple[Array, Array, Array]:
        """Watts, status and excess, each (windows, INPUT), with a window for each `standby`."""
        count = len(standby)
        samples, phases = self._warp(rng, self._anchors(rng, count))
        watts, threshold = self._watts[samples], self._rule.threshold
        # Only what lies over the threshold is scaled, so that ON stays ON.
        knee = max(threshold, _MOTOR_WATTS)
        motor, heater = (
            log_uniform(rng, bounds, count)[:, None] - 1 for bounds in (_MOTOR_GAIN, _HEATER_GAIN)
        )
        watts += motor * (watts.clip(threshold, knee) - threshold)
        watts += heater * np.maximum(self._watts[samples] - knee, 0)
        watts += standby[:, None] * (self._kinds[phases] == _OFF)
        status = sns_fast.status_of(joined(list(watts)), self._rule, period=self._period)
        shown = slice(self._context, self._context + INPUT)
        excess = self._excess[samples[:, shown]] * rng.uniform(0, _MOST_EXCESS, (count, 1))
        return watts[:, shown], status.reshape(count, -1)[:, shown], excess

    def _anchors(self, rng: np.random.Generator, count: int) -> Array:
        """A sample for each window to hold. Every house is as likely, however long its record."""
        houses = rng.integers(len(self._activations), size=count)
        middles = [
            self._activations[house][int(share * len(self._activations[house]))]
            for house, share in zip(houses, rng.random(count), strict=True)
        ]
        anywhere = rng.integers(self._starts[houses], self._starts[houses + 1])
        return np.where(rng.random(count) < _ACTIVE_SHARE, middles, anywhere)

    def _warp(self, rng: np.random.Generator, anchors: Array) -> tuple[Array, Array]:
        """The sample and the phase that each place of each window plays, context included."""
        size, count = INPUT + 2 * self._context, len(anchors)
        around = (anchors + np.array([[-2 * size], [0], [2 * size]])).clip(0, len(self._watts) - 1)
        first, anchored, last = self._edges.searchsorted(around, "right") - 1
        # The phases around all anchors are laid end to end, each at its new length.
        counts = last + 1 - first
        offsets = counts.cumsum() - counts
        window = np.repeat(np.arange(count), counts)
        phases = np.arange(len(window)) + (first - offsets)[window]
        begins, lengths = self._edges[phases], self._edges[phases + 1] - self._edges[phases]
        by_kind = np.array([log_uniform(rng, bounds, count) for bounds in _STRETCHES])
        uneven = _UNEVENNESS ** (rng.random(count)[window] * rng.uniform(-1, 1, len(window)))
        stretched = np.maximum(lengths * by_kind[self._kinds[phases], window] * uneven, 2).round()
        played = np.where(lengths < 3, lengths, stretched.astype(int))
        ends = played.cumsum()
        starts = ends - played

        own = offsets + anchored - first
        moved = starts[own] + (anchors - begins[own]) * played[own] // lengths[own]
        places = (moved - self._context - rng.integers(INPUT, size=count))[:, None]
        places = (places + np.arange(size)).clip(
            starts[offsets, None], ends[offsets + counts - 1, None] - 1
        )
        at = ends.searchsorted(places, "right")
        # Resampling would blur a phase's edges and slow its ripple. So it is played inwards from
        # both ends, and its inside is cut short or repeated.
        since, until = places - starts[at], ends[at] - 1 - places
        depth, length = np.minimum(since, until), lengths[at]
        depth = np.where(depth, 1 + (depth - 1) % np.maximum(length - 2, 1), 0)
        return begins[at] + np.where(since <= until, depth, length - 1 - depth), phases[at]

"""When an appliance counts as ON (Precioso and Gómez-Ullate, 2020, sections 3 and 6.3).

Power is an array of watts on a regular grid, with NaN where it is missing.
"""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from sns_fast.kernels.power import activation_status, best_split, levels_and_error, moments
from sns_fast.units import Array, Seconds

_DURATIONS = (0, 2, 3, 5, 8, 12, 20, 30, 45, 60, 90)
_LEVELS = 24


@dataclass(frozen=True)
class Rule:
    """ON from `threshold` watts up; then gaps under `min_off` are bridged, and runs under `min_on`
    dropped. The durations are in seconds."""

    threshold: float
    min_off: Seconds = 0.0
    min_on: Seconds = 0.0


PAPER_RULES: Mapping[str, Rule] = {
    "dishwasher": Rule(10, 30 * 60, 30 * 60),
    "fridge": Rule(50, 60, 60),
    "washing_machine": Rule(20, 3 * 60, 30 * 60),
}
"""Activation-time thresholding as in the paper's Table 1, whose durations are minutes."""


@dataclass(frozen=True)
class Clusters:
    """The means and standard deviations of the low and the high cluster."""

    low: float
    high: float
    low_spread: float
    high_spread: float

    def middle_point(self) -> Rule:
        """Equation 3."""
        return self._at(0.5)

    def variance_sensitive(self) -> Rule:
        """Equation 4."""
        spread = self.low_spread + self.high_spread
        return self._at(self.low_spread / spread if spread else 0.5)

    def _at(self, share: float) -> Rule:
        # The low centroid itself is never ON, or a series of zeros would always be.
        above = math.nextafter(self.low, math.inf)
        return Rule(max(self.low + share * (self.high - self.low), above))


@dataclass(frozen=True)
class Levels:
    """The mean power when OFF and when ON (equations 12 and 13), and how well they serve."""

    off_power: float
    on_power: float
    intrinsic_error: float
    """The mean absolute error of the reconstruction, in watts."""
    on_share: float

    def reconstruct(self, status: ArrayLike) -> Array:
        """Equation 14."""
        return np.asarray(self.off_power + np.asarray(status) * (self.on_power - self.off_power))


def two_means(power: ArrayLike) -> Clusters:
    """The exact optimum of k-means with two clusters. A constant series gives one, twice."""
    ordered = np.sort(_series(power))
    ordered = ordered[: ordered.searchsorted(ordered.dtype.type(np.nan))]
    if not len(ordered) or not np.isfinite(ordered[[0, -1]]).all():
        raise ValueError("power must have some values, and no infinite one")
    split = best_split(ordered, moments(ordered, float(ordered[0]))[0])
    parts = (ordered[:split], ordered[split:]) if split else (ordered, ordered)
    means = [moments(part, float(part[0]))[0] for part in parts]
    spreads = [moments(part, mean)[1] for part, mean in zip(parts, means, strict=True)]
    return Clusters(*means, *spreads)


def status_of(power: ArrayLike, rule: Rule, *, period: Seconds = 60) -> Array:
    """float32: 1 for ON, 0 for OFF, and NaN where the power is missing."""
    if not period > 0:
        raise ValueError("period must be positive")
    watts = _series(power)
    out = np.empty(len(watts), np.float32)
    activation_status(
        watts, float(rule.threshold), rule.min_off / period, rule.min_on / period, out
    )
    return out


def levels_of(power: ArrayLike, status: ArrayLike) -> Levels:
    """A state that never occurs takes the level of the other."""
    watts, states = _series(power), np.ascontiguousarray(status, np.float32)
    if watts.shape != states.shape:
        raise ValueError("power and status must be equally long")
    return Levels(*levels_and_error(watts, np.where(np.isnan(watts), np.float32(np.nan), states)))


def fit_auto(power: ArrayLike, *, period: Seconds = 60, also_from: Rule | None = None) -> Rule:
    """The rule with the least intrinsic error that a descent on each of its numbers in turn finds.

    It starts from the best of MP, VS and `also_from`, so it is never worse than those here.
    """
    watts = _series(power)
    clusters = two_means(watts)

    @cache
    def error(rule: Rule) -> float:
        return levels_and_error(watts, status_of(watts, rule, period=period))[2]

    starts = [clusters.middle_point(), clusters.variance_sensitive(), also_from]
    best = min(filter(None, starts), key=error)
    durations = sorted(
        {n * unit for n in _DURATIONS for unit in (period, 60) if not 0 < n * unit <= period}
    )
    reach = clusters.high - clusters.low
    wide = clusters.low + reach * np.append(
        np.linspace(0, 1, _LEVELS)[1:], np.geomspace(1e-3, 0.1, 8)
    )
    before = None
    while reach and best != before:
        before = best
        for name, values in (("threshold", wide), ("min_off", durations), ("min_on", durations)):
            best = min([best, *(replace(best, **{name: float(v)}) for v in values)], key=error)
    near = best.threshold + reach / _LEVELS * np.linspace(-1, 1, 17)
    return min(
        [best, *(Rule(float(v), *astuple(best)[1:]) for v in near if v > clusters.low)], key=error
    )


def fit_rules(power: ArrayLike, *, period: Seconds = 60, at: Rule | None = None) -> dict[str, Rule]:
    """Each method's rule; "at" only if its values are given."""
    clusters = two_means(power)
    rules = {"mp": clusters.middle_point(), "vs": clusters.variance_sensitive()}
    return (
        rules | ({"at": at} if at else {}) | {"auto": fit_auto(power, period=period, also_from=at)}
    )


def joined(series: list[Array]) -> Array:
    """Several houses' series as one, with a missing value after each so that no run joins two."""
    return np.concatenate([np.append(part, np.float32(np.nan)) for part in series])


def _series(power: ArrayLike) -> Array:
    values = np.asarray(power)
    if values.ndim != 1:
        raise ValueError(f"power must be one-dimensional, not of shape {values.shape}")
    return np.ascontiguousarray(values, values.dtype if values.dtype == np.float32 else np.float64)

"""Decide when an appliance counts as ON (Precioso and Gómez-Ullate, 2020, sections 3 and 6.3).

Power is an array of watts on a regular grid, with NaN where it is missing.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sns_fast.base.units import Float32Array, FloatArray, Seconds, Watts
from sns_fast.kernels.power import activation_status, best_split, levels_and_error, moments

_Float = TypeVar("_Float", bound=np.floating[Any])

_DURATIONS = (0, 2, 3, 5, 8, 12, 20, 30, 45, 60, 90)
"""The durations that `auto` tries, both in minutes and in samples."""
_LEVELS = 24
"""The number of thresholds that `auto` tries in each round."""
# With no such limit, `auto` could call a microwave ON while it draws 50 W of standby.
_LEAST_SHARE_OF_WORKING_POWER = 0.25
_REST: Seconds = 6 * 3600
_SPIKE: Seconds = 30
"""A motor's inrush and a meter's glitch are shorter, and are no level of power."""
_LEAST_COMPRESSOR: Watts = 30.0


@dataclass(frozen=True)
class Rule:
    """When an appliance counts as ON.

    It is ON wherever its power is at least `threshold`. Then pauses shorter than `min_off` become
    ON, and after that runs shorter than `min_on` become OFF.

    Examples:
        >>> import sns_fast
        >>> rule = sns_fast.Rule(threshold=20, min_off=120, min_on=180)
        >>> sns_fast.status_of([0, 90, 0, 90, 0, 0, 0, 90, 0], rule, period=60).tolist()
        [0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """

    threshold: Watts
    min_off: Seconds = 0.0
    min_on: Seconds = 0.0

    def above_standby(self, power: ArrayLike, *, period: Seconds = 60, label: str = "") -> "Rule":
        """Adapt this rule to one house, so that the appliance's standby there counts as OFF.

        Args:
            power: The appliance's watts in that house, of shape (time,).
            period: The seconds in a sample.
            label: The appliance's label. It matters because a fridge or a freezer may never rest.

        Returns:
            This rule or, if the standby reaches its threshold, a copy with a higher threshold.

        Examples:
            >>> import sns_fast
            >>> sns_fast.Rule(10).above_standby([20, 20, 20, 900, 20]).threshold
            28.0
        """
        watts = _series(power)
        clear = _clear_of(standby_of(watts, period, label))
        if self.threshold >= clear:
            return self
        resting = watts[watts < clear]
        if np.count_nonzero(resting >= self.threshold) <= 0.05 * len(resting):
            return self
        return replace(self, threshold=clear)


PAPER_RULES: Mapping[str, Rule] = {
    "dishwasher": Rule(10, 30 * 60, 30 * 60),
    "fridge": Rule(50, 60, 60),
    "washing_machine": Rule(20, 3 * 60, 30 * 60),
}
"""The activation-time rules of the paper's Table 1, which gives its durations in minutes."""

USUAL_RULES: Mapping[str, Rule] = {
    **PAPER_RULES,
    "kettle": Rule(2000, 0, 12),
    "microwave": Rule(200, 30, 12),
}
"""The paper's rules, and two more from Kelly and Knottenbelt's Neural NILM (BuildSys 2015)."""


@dataclass(frozen=True)
class Clusters:
    """The means and standard deviations of the low and the high cluster, from `two_means`."""

    low: Watts
    high: Watts
    low_spread: Watts
    high_spread: Watts

    def middle_point(self) -> Rule:
        """Make the rule of the method MP (equation 3 of the thresholding paper).

        Returns:
            A rule whose threshold lies midway between the two means.
        """
        return self._at(0.5)

    def variance_sensitive(self) -> Rule:
        """Make the rule of the method VS (equation 4 of the thresholding paper).

        Returns:
            A rule whose threshold lies between the two means, nearer to the narrower cluster.
        """
        spread = self.low_spread + self.high_spread
        return self._at(self.low_spread / spread if spread else 0.5)

    def _at(self, share: float) -> Rule:
        # The low centroid itself is never ON, or a series of zeros would always be.
        above = math.nextafter(self.low, math.inf)
        return Rule(max(self.low + share * (self.high - self.low), above))


@dataclass(frozen=True)
class Levels:
    """The mean power when OFF and when ON (equations 12 and 13), from `levels_of`."""

    off_power: Watts
    on_power: Watts
    intrinsic_error: Watts
    """The mean absolute difference between the true power and its reconstruction."""
    on_share: float
    """The share of the known samples that are ON."""

    def reconstruct(self, status: ArrayLike) -> FloatArray:
        """Estimate power from status alone (equation 14 of the thresholding paper).

        Args:
            status: 1 for ON, 0 for OFF and NaN where it is unknown, in any shape.

        Returns:
            Watts of the same shape: `on_power` where it is ON, and `off_power` where it is OFF.
        """
        return np.asarray(self.off_power + np.asarray(status) * (self.on_power - self.off_power))


def two_means(power: ArrayLike) -> Clusters:
    """Divide an appliance's power into a low and a high cluster, by the exact optimum of k-means.

    Args:
        power: Watts of shape (time,). NaN is skipped.

    Returns:
        The mean and the standard deviation of each cluster, in watts. For a constant series the
        two clusters are the same.

    Examples:
        >>> import sns_fast
        >>> clusters = sns_fast.two_means([0, 2, 0, 2, 90, 110])
        >>> clusters.low, clusters.high
        (1.0, 100.0)
        >>> clusters.middle_point().threshold, round(clusters.variance_sensitive().threshold)
        (50.5, 10)
    """
    ordered = np.sort(_series(power))
    ordered = ordered[: ordered.searchsorted(ordered.dtype.type(np.nan))]
    if not len(ordered) or not np.isfinite(ordered[[0, -1]]).all():
        raise ValueError("power must have some values, and no infinite one")
    split = best_split(ordered, moments(ordered, float(ordered[0]))[0])
    parts = (ordered[:split], ordered[split:]) if split else (ordered, ordered)
    means = [moments(part, float(part[0]))[0] for part in parts]
    spreads = [moments(part, mean)[1] for part, mean in zip(parts, means, strict=True)]
    return Clusters(*means, *spreads)


def status_of(power: ArrayLike, rule: Rule, *, period: Seconds = 60) -> Float32Array:
    """Say for each sample whether an appliance is ON.

    Args:
        power: Watts of shape (time,), with NaN where they are missing.
        rule: The threshold and the two shortest durations.
        period: The seconds in a sample.

    Returns:
        An array of shape (time,), with 1 for ON, 0 for OFF, and NaN where the power is missing.

    Examples:
        >>> import sns_fast
        >>> sns_fast.status_of([0, 80, 90, float("nan"), 3], sns_fast.Rule(50)).tolist()
        [0.0, 1.0, 1.0, nan, 0.0]
    """
    if not period > 0:
        raise ValueError("period must be positive")
    watts = _series(power)
    out = np.empty(len(watts), np.float32)
    activation_status(
        watts, float(rule.threshold), rule.min_off / period, rule.min_on / period, out
    )
    return out


def levels_of(power: ArrayLike, status: ArrayLike) -> Levels:
    """Measure an appliance's mean power when it is OFF and when it is ON.

    Args:
        power: Watts of shape (time,). NaN is skipped.
        status: 1 for ON and 0 for OFF, of the same shape.

    Returns:
        The two levels and the error of replacing the power by them, in watts, and the share of
        the time that is ON. A state that never occurs gets the level of the other.

    Examples:
        >>> import sns_fast
        >>> levels = sns_fast.levels_of([0, 2, 90, 110], [0, 0, 1, 1])
        >>> levels
        Levels(off_power=1.0, on_power=100.0, intrinsic_error=5.5, on_share=0.5)
        >>> levels.reconstruct([1, 0]).tolist()
        [100.0, 1.0]
    """
    watts, states = _series(power), np.ascontiguousarray(status, np.float32)
    if watts.shape != states.shape:
        raise ValueError("power and status must be equally long")
    return Levels(*levels_and_error(watts, np.where(np.isnan(watts), np.float32(np.nan), states)))


def standby_of(power: FloatArray, period: Seconds, label: str = "") -> Watts:
    """Find the power at which an appliance rests in one house. It is 0 if it never rests."""
    watts = power[~np.isnan(power)]
    if not len(watts):
        return 0.0
    level = _resting_level(watts, period)
    # Readings alone cannot tell a compressor that never stops from a microwave that is never used.
    cools = not {"fridge", "freezer"}.isdisjoint(label.split("_"))
    if cools and level >= _LEAST_COMPRESSOR and np.mean(watts >= _clear_of(level)) < 0.1:
        return 0.0
    return level


def _resting_level(watts: FloatArray, period: Seconds) -> Watts:
    """Return the lowest level or, if the appliance is sometimes unplugged, a higher one.

    The higher level is one that it often keeps for hours, and that is under a tenth of its peak.
    """
    lowest = float(np.percentile(watts, 1, method="lower"))
    size = math.ceil(_REST / period)
    if len(watts) < size:
        return lowest
    stretches = watts[: len(watts) // size * size].reshape(-1, size)
    floors = np.percentile(stretches, 5, axis=1, method="lower")
    rests = floors[floors <= _peak_of(watts, period) / 10]
    if not len(rests):
        return lowest
    return max(lowest, float(np.percentile(rests, 90, method="lower")))


def _peak_of(watts: FloatArray, period: Seconds) -> Watts:
    """Return the highest power that lasts longer than a spike, or NaN if there is none."""
    size = min(math.ceil(_SPIKE / period), len(watts))
    return float(np.fmax.reduce(watts[: len(watts) // size * size].reshape(-1, size).min(axis=1)))


def _clear_of(standby: Watts) -> Watts:
    """Return a power that is safely above this standby and its ripple."""
    return standby + 0.3 * abs(standby) + 2


def fit_auto(
    power: ArrayLike, *, period: Seconds = 60, also_from: Rule | None = None, label: str = ""
) -> Rule:
    """Fit the rule with the least intrinsic error, among those that keep the standby OFF.

    The search starts from the best of MP, VS and `also_from`. It then improves the threshold and
    the two durations in turn, until none of them changes.

    Args:
        power: One house's watts of the appliance, of shape (time,). NaN is skipped.
        period: The seconds in a sample.
        also_from: A further rule from which the search may start.
        label: The appliance's label. It matters because a fridge or a freezer may never rest.

    Returns:
        The rule, with its threshold in watts and its durations in seconds.

    Examples:
        >>> import sns_fast
        >>> watts = ([5] * 20 + [2000] * 3) * 10
        >>> rule = sns_fast.fit_auto(watts, period=60)
        >>> sns_fast.status_of(watts, rule)[18:24].tolist()
        [0.0, 0.0, 1.0, 1.0, 1.0, 0.0]
    """
    return _fit_auto([_series(power)], period, also_from, label)


def _fit_auto(
    houses: Sequence[FloatArray], period: Seconds, also_from: Rule | None, label: str
) -> Rule:
    # All houses are shifted to one standby, so that no threshold gains by telling them apart. We
    # take the lowest standby, since a threshold may later be raised for a house, but not lowered.
    metered = [house for house in houses if not np.isnan(house).all()] or houses
    standbys = [standby_of(house, period, label) for house in metered]
    standby = min(standbys)
    moved = [house + (standby - own) for house, own in zip(metered, standbys, strict=True)]
    watts = np.maximum(joined(moved), standby)
    clusters = two_means(watts)
    if (peak := _peak_of(watts, period)) < clusters.high:
        clusters = two_means(np.minimum(watts, peak))
    if np.nanpercentile(watts, 1) >= max(_clear_of(standby), _LEAST_COMPRESSOR):
        return Rule(clusters.low / 2)  # it runs without rest in every house
    reach = clusters.high - clusters.low
    least = max(clusters.low + _LEAST_SHARE_OF_WORKING_POWER * reach, _clear_of(standby))
    if clusters.high < least:
        return Rule(least)

    @cache
    def error(rule: Rule) -> Watts:
        return levels_and_error(watts, status_of(watts, rule, period=period))[2]

    def best_of(rule: Rule, name: str, values: Iterable[float]) -> Rule:
        others = (replace(rule, **{name: float(value)}) for value in values)
        return min([rule, *(other for other in others if other.threshold >= least)], key=error)

    starts = filter(None, [clusters.middle_point(), clusters.variance_sensitive(), also_from])
    best = min((replace(r, threshold=max(r.threshold, least)) for r in starts), key=error)
    # A duration of one sample or less has the same effect as 0.
    candidates = {count * unit for count in _DURATIONS for unit in (period, 60)}
    durations = sorted(seconds for seconds in candidates if seconds == 0 or seconds > period)
    before = None
    while best != before:
        before = best
        best = best_of(best, "threshold", np.linspace(least, clusters.high, _LEVELS))
        best = best_of(best, "min_off", durations)
        best = best_of(best, "min_on", durations)
    return best_of(best, "threshold", best.threshold + reach / _LEVELS * np.linspace(-1, 1, 17))


def fit_rules(
    power: ArrayLike,
    *,
    period: Seconds = 60,
    at: Rule | None = None,
    houses: Sequence[FloatArray] | None = None,
    label: str = "",
) -> dict[str, Rule]:
    """Fit the rule of each thresholding method to one appliance.

    Args:
        power: Its watts, of shape (time,). It may be several houses that were `joined`.
        period: The seconds in a sample.
        at: The rule of the method "at", which is given and not fitted.
        houses: The series that were joined, if there are several, since each has its own standby.
            `Rule.above_standby` then adapts the rule of "auto" to each house.
        label: The appliance's label, as `fit_auto` takes it.

    Returns:
        The rules of "mp", "vs" and "auto", and that of "at" if it was given.

    Examples:
        >>> import sns_fast.toolkit
        >>> rules = sns_fast.toolkit.fit_rules([0, 0, 0, 100, 100] * 10)
        >>> list(rules), rules["mp"].threshold
        (['mp', 'vs', 'auto'], 50.0)
    """
    clusters = two_means(power)
    rules = {"mp": clusters.middle_point(), "vs": clusters.variance_sensitive()}
    if at:
        rules["at"] = at
    rules["auto"] = _fit_auto(houses or [_series(power)], period, at, label)
    return rules


def joined(series: Sequence[NDArray[_Float]]) -> NDArray[_Float]:
    """Join the series of several houses, so that no run of an appliance reaches across two.

    Args:
        series: Arrays of shape (time,).

    Returns:
        One array that holds them all, with a NaN after each.

    Examples:
        >>> import sns_fast.toolkit
        >>> import numpy as np
        >>> sns_fast.toolkit.joined([np.float32([1, 2]), np.float32([3])]).tolist()
        [1.0, 2.0, nan, 3.0, nan]
    """
    return np.concatenate([np.append(part, np.float32(np.nan)) for part in series])


def _series(power: ArrayLike) -> FloatArray:
    values = np.asarray(power)
    if values.ndim != 1:
        raise ValueError(f"power must be one-dimensional, not of shape {values.shape}")
    return np.ascontiguousarray(values, values.dtype if values.dtype == np.float32 else np.float64)

"""Estimate an appliance's excess: what the mains meter shows of it beyond its own meter.

If remixing left the excess in a window's background, the network would see an appliance that is
labelled OFF.
"""

import math

import numpy as np

from sns_fast.base.units import Float32Array, FloatArray, Seconds, Watts

_KNOTS = np.array([10, 100, 300, 1000, 3000, np.inf], np.float32)
_SMALLEST_STEP: Watts = 10.0
_NOISE: Watts = 5.0
_EDGE: Watts = 30.0
_RIDGE, _ROUNDS = 100.0, 20
_LAG: Seconds = 16
"""The most by which two meters disagree on the time of a step."""


def excess_of(power: FloatArray, rest: FloatArray, group: int = 1) -> Float32Array:
    """Return the watts of `rest` that follow one appliance's `power`, for each sample.

    `rest` is the aggregate less all appliances. Many mains meters read apparent power, so a motor
    is larger there than on its own meter. The excess is a piecewise linear function of the power.
    It is fitted to the steps of both series by least absolute deviations. With a `group` above 1,
    the steps are taken between means of that many samples, which lie one group apart.
    """
    ramps = np.nan_to_num(power)[:, None].clip(_KNOTS[:-1], _KNOTS[1:]) - _KNOTS[:-1]
    own, shown = _steps(ramps, group), _steps(rest, group)
    usable = (np.abs(_steps(power, group)) > _SMALLEST_STEP) & np.isfinite(shown)
    own, shown = own[usable], shown[usable]
    slopes: FloatArray = np.zeros(len(_KNOTS) - 1)
    for _ in range(_ROUNDS):
        weighted = own.T / np.maximum(np.abs(shown - own @ slopes), _NOISE)
        slopes = np.linalg.solve(weighted @ own + _RIDGE * np.eye(len(slopes)), weighted @ shown)
    return np.asarray(ramps @ slopes, np.float32)


def excess_with_lag(power: FloatArray, rest: FloatArray, period: Seconds) -> Float32Array:
    """Do as `excess_of` does, for two meters that take their readings at different moments.

    `rest` then has a spike at each of the appliance's steps, which is as large as the step. So near
    each step, whatever differs from the local median counts as excess too.
    """
    excess = excess_of(power, rest, group=max(round(3 * _LAG / period), 1))
    background, reach = rest - excess, math.ceil(_LAG / period)
    edges = np.abs(np.diff(power, prepend=power[0])) > _EDGE
    near = np.flatnonzero(np.convolve(edges, np.ones(2 * reach + 1))[reach:-reach])
    around = background.take(near[:, None] + np.arange(-2 * reach - 1, 2 * reach + 2), mode="clip")
    excess[near] += np.nan_to_num(background[near] - np.median(around, axis=1))
    return excess


def _steps(values: FloatArray, group: int) -> FloatArray:
    if group == 1:
        return np.diff(values, axis=0)
    count = len(values) // group
    means = values[: count * group].reshape(count, group, *values.shape[1:]).mean(1)
    return np.asarray(means[2:] - means[:-2])

"""Cut a batch of training windows from household power in one call, and remix some of them."""

from typing import NamedTuple

import numpy as np

from sns_fast.base.units import Float32Array, Int64Array, Seconds, UInt64Array
from sns_fast.kernels.distractors import add_distractors
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.replay import Traces, replay
from sns_fast.kernels.stream import (
    draw_integer,
    draw_log_uniform,
    draw_poisson,
    draw_share,
    new_stream,
)

_SWAPPED_SHARE = 0.9  # The chance that an appliance is replaced by another device.
_DOUBLED_SHARE = 0.5  # The chance that a window gets a second background.
# The ranges of the gain on a measured background, and of the gain on a simulated load.
_BACKGROUND_GAIN, _OTHER_GAIN = (0.6, 1.7), (0.85, 1.15)
# A window with no measured background gets this many times as many simulated loads.
_BARE_FACTOR = 3


class Series(NamedTuple):
    """Houses end to end, and the windows that are cut from them."""

    aggregate: Float32Array
    """Watts, (time,)."""
    power: Float32Array
    """Watts, (appliances, time), with NaN where they are unknown."""
    status: Float32Array
    """1, 0 or NaN, (appliances, time)."""
    firsts: Int64Array
    """For each window, the earliest sample at which it may begin."""
    offsets: Int64Array
    """For each window, the number of samples at which it may begin."""


class Remix(NamedTuple):
    """The houses of a `Series` taken apart, and how they are put together again."""

    share: float
    """The chance that a window is remixed."""
    background: Float32Array
    """The aggregate less all appliances and their excess, (time,)."""
    excess: Float32Array
    """What the aggregate shows of an appliance beyond its own meter, (appliances, time)."""
    house_ends: Int64Array
    """For each house, the sample after its last."""
    standby: Float32Array
    """Watts, (houses, appliances)."""
    traces: Traces
    distractors: tuple[float, float]
    """The mean number in a window of switched loads, and of heaters on a thermostat."""
    period: Seconds
    others: Float32Array
    """The watts of simulated loads that are none of the appliances, end to end, (time,)."""
    other_count: float
    """The mean number of stretches of `others` in a window."""
    bare_share: float
    """The chance that a remixed window has no measured background, but more of `others`."""


@kernel
def fill_windows(
    key: np.uint64, rows: Int64Array, series: Series, remix: Remix | None, out: Float32Array
) -> None:
    """Write a batch of windows. Each follows from `key` and its own number alone.

    Args:
        key: The key of the draws.
        rows: The numbers of the windows, of shape (rows,).
        series: The houses.
        remix: How windows are remixed, or None to leave them as measured.
        out: Of shape (rows, 1 + 2 * appliances, size). The channels receive the aggregate's watts,
            then the watts of each appliance, and then the status of each appliance.
    """
    appliances = len(series.power)
    for at, row in enumerate(rows):
        if not 0 <= row < len(series.firsts):
            raise IndexError("a row is not the number of a window")
        aggregate = out[at, 0]
        power, status = out[at, 1 : 1 + appliances], out[at, 1 + appliances :]
        stream = new_stream(key, row)
        first = draw_integer(stream, series.firsts[row], series.firsts[row] + series.offsets[row])
        _copy(series.aggregate[first:], aggregate)
        for appliance in range(appliances):
            _copy(series.power[appliance, first:], power[appliance])
            _copy(series.status[appliance, first:], status[appliance])
        # With this condition by itself, Numba compiles no remixing where there is none.
        if remix is not None:  # noqa: SIM102
            if draw_share(stream) < remix.share:
                _remix(stream, series, remix, first, aggregate, power, status)


@kernel
def _remix(
    stream: UInt64Array,
    series: Series,
    remix: Remix,
    first: int,
    aggregate: Float32Array,
    power: Float32Array,
    status: Float32Array,
) -> None:
    """Turn the window that was cut at the sample `first` into a new household, in place.

    `aggregate` has the shape (size,). `power` and `status` have the shape (appliances, size).
    """
    aggregate[:] = 0
    bare = remix.bare_share > 0 and draw_share(stream) < remix.bare_share
    if not bare:
        _add(draw_log_uniform(stream, _BACKGROUND_GAIN), remix.background[first:], aggregate)
        other = series.firsts[draw_integer(stream, 0, len(series.firsts))]
        if draw_share(stream) < _DOUBLED_SHARE and not _may_hide_appliance(
            series.power, other, power
        ):
            _add(draw_log_uniform(stream, _BACKGROUND_GAIN), remix.background[other:], aggregate)
    if remix.other_count:
        count = remix.other_count * (_BARE_FACTOR if bare else 1)
        for _ in range(draw_poisson(stream, count)):
            start = draw_integer(stream, 0, len(remix.others) - len(aggregate))
            _add(draw_log_uniform(stream, _OTHER_GAIN), remix.others[start:], aggregate)
    add_distractors(stream, remix.distractors, remix.period, aggregate)

    # An aggregate does not show which appliance draws a constant standby. A network can know it
    # only from the house, so a new device takes the standby of the house's own.
    standby = remix.standby[np.searchsorted(remix.house_ends, first, side="right")]
    for appliance in range(len(power)):
        watts, labels = power[appliance], status[appliance]
        # An appliance with no meter is still in the background, so it has to stay unknown.
        if bare or (_is_known(watts) and draw_share(stream) < _SWAPPED_SHARE):
            idle = 0.0 if bare else standby[appliance]
            replay(stream, remix.traces, appliance, idle, watts, labels, aggregate)
        else:
            excess = remix.excess[appliance, first:]
            for at in range(len(aggregate)):
                aggregate[at] += excess[at] if np.isnan(watts[at]) else watts[at] + excess[at]


@inner_kernel
def _may_hide_appliance(metered: Float32Array, other: int, power: Float32Array) -> bool:
    """Whether the background from the sample `other` may hold an appliance that we have labels for.

    That is so where an appliance has no meter there, in `metered`, but is known in the window's
    `power`. These have the shapes (appliances, time) and (appliances, size).
    """
    # The loop has no branch, so that it uses vector instructions.
    hides = False
    for appliance in range(len(power)):
        there, here = metered[appliance, other:], power[appliance]
        for at in range(len(here)):
            hides |= np.isnan(there[at]) & ~np.isnan(here[at])
    return hides


@inner_kernel
def _is_known(watts: Float32Array) -> bool:
    """Whether no value is NaN. Counting is faster than stopping early, as it uses vectors."""
    missing = 0
    for at in range(len(watts)):
        missing += np.isnan(watts[at])
    return missing == 0


@inner_kernel
def _copy(source: Float32Array, out: Float32Array) -> None:
    """Fill `out` from the start of `source`.

    Numba's own assignment of slices takes seconds to compile, and runs slower.
    """
    for at in range(len(out)):
        out[at] = source[at]


@inner_kernel
def _add(gain: float, source: Float32Array, out: Float32Array) -> None:
    """Add the start of `source`, times `gain`, to `out`."""
    for at in range(len(out)):
        out[at] += np.float32(gain) * source[at]

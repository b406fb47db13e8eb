"""Made-up loads that are none of the appliances, so that a network learns what to pass over."""

import numpy as np

from sns_fast.toolkit import Array
from sns_models.power.traces import log_uniform
from sns_models.power.windows import INPUT

_SWITCHED_TO_A_WINDOW, _THERMOSTATS_TO_A_WINDOW = 2.0, 0.7
_SWITCHED_WATTS, _SWITCHED_SECONDS = (30, 3000), (60, 7200)
_HEATER_WATTS, _HEATER_SECONDS = (500, 3000), (900, 9000)
_CYCLE_SECONDS, _DUTY, _WARM_UP_SECONDS = (70, 900), (0.2, 0.8), (0, 900)
_CYCLE_SPREAD = 0.12


def distractors(rng: np.random.Generator, windows: int, period: int) -> Array:
    """Watts, (windows, INPUT), of loads that are switched once, and of heaters on a thermostat."""
    pulses = np.hstack([_switched(rng, windows, period), _thermostats(rng, windows, period)])
    return mean_power(*pulses, windows=windows)


def mean_power(window: Array, begin: Array, end: Array, watts: Array, *, windows: int) -> Array:
    """Each bin's mean of rectangular pulses, whose edges are in samples and may fall within one."""
    share, sample = np.modf(np.array([begin, end]).clip(0, INPUT))
    places, rises = (window * (INPUT + 2) + sample).astype(int), np.array([watts, -watts])
    steps = np.bincount(
        np.append(places, places + 1),
        np.append(rises * (1 - share), rises * share),
        windows * (INPUT + 2),
    )
    return steps.reshape(windows, -1).cumsum(1)[:, :INPUT]


def _switched(rng: np.random.Generator, windows: int, period: int) -> Array:
    count = rng.poisson(_SWITCHED_TO_A_WINDOW * windows)
    begin = rng.uniform(0, INPUT, count)
    end = begin + log_uniform(rng, _SWITCHED_SECONDS, count) / period
    watts = log_uniform(rng, _SWITCHED_WATTS, count)
    return np.array([rng.integers(windows, size=count), begin, end, watts])


def _thermostats(rng: np.random.Generator, windows: int, period: int) -> Array:
    """As an oven, a hob or an iron: on until it is warm, and then in cycles."""
    count = rng.poisson(_THERMOSTATS_TO_A_WINDOW * windows)
    shape = (_HEATER_SECONDS[1] // _CYCLE_SECONDS[0], count)
    cycles = log_uniform(rng, _CYCLE_SECONDS, count) * rng.lognormal(0, _CYCLE_SPREAD, shape)
    heating = cycles * rng.uniform(*_DUTY, count)
    warm_up = rng.uniform(*_WARM_UP_SECONDS, count)
    cycles[0] += warm_up
    heating[0] += warm_up
    since = cycles.cumsum(0) - cycles
    begin = rng.uniform(0, INPUT, count) + since / period
    window, watts = rng.integers(windows, size=count), log_uniform(rng, _HEATER_WATTS, count)
    pulses = np.array(np.broadcast_arrays(window, begin, begin + heating / period, watts))
    return pulses[:, since < log_uniform(rng, _HEATER_SECONDS, count)]

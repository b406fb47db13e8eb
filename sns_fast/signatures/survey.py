"""Measure all that can be known of one signature alone, so that workers can share this work."""

from functools import cache

import numpy as np

from sns_fast.base.units import Cycles, Float32Array, Float64Array, Samples, Volts
from sns_fast.kernels.copies import fingerprint, recorded_cycles
from sns_fast.kernels.standby import find_standby, measure_cycles, states
from sns_fast.kernels.steady import find_rewinds, steady_stretch
from sns_fast.settings.config import Normalization
from sns_fast.signatures.library import Signature, Survey


def surveyed(signature: Signature, settings: Normalization) -> Signature:
    """A copy of the signature that carries its survey."""
    survey = survey_of(signature, settings)
    return Signature(signature.current, signature.on, signature.uncorrected, survey)


def survey_of(signature: Signature, settings: Normalization) -> Survey:
    """The survey that the signature carries, or else a new one."""
    if signature.survey is not None:
        return signature.survey
    cut = longest_signature(settings)
    cycles, on = signature.current[:cut], signature.on[:cut]
    rms, power = measure(cycles, settings)
    standby, working_power = find_standby(power)
    begin, end = steady_stretch(rms, power, working_power, on, standby)
    idle = int(np.count_nonzero(on & standby))
    # The fingerprint is of the uncorrected current. The correction rests on an estimate, which is a
    # little different in a copy that was trimmed.
    recorded = recorded_cycles(signature.as_recorded)
    keys, allowed = fingerprint(signature.as_recorded[:recorded])
    return Survey(
        steady=(begin, end),
        rewind=find_rewinds(cycles, begin, end),
        working=int(np.count_nonzero(on)) - idle,
        standby=idle,
        states=states(rms, power, on, standby),
        recorded=recorded,
        keys=keys,
        allowed=allowed,
    )


def longest_signature(settings: Normalization) -> Cycles | None:
    """The cycles that a library keeps of a signature, or None for all."""
    return None if settings.max_duration is None else settings.cycles(settings.max_duration)


def measure(cycles: Float32Array, settings: Normalization) -> tuple[Float64Array, Float64Array]:
    """The RMS amperes and the watts of each of `cycles`, which has the shape (cycles, samples)."""
    return measure_cycles(cycles, _voltage(settings.cycle, settings.voltage))


@cache
def _voltage(cycle: Samples, peak: Volts) -> Float32Array:
    """One cycle of the reference voltage. It is cached, since every signature needs it."""
    return Normalization(frequency=1, rate=cycle, voltage=peak).reference_voltage(1)

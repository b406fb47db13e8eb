"""Explain the first level of a recording, whose loads were not seen to start."""

import math
from itertools import combinations

import numpy as np

from sns_fast.toolkit import FloatArray, Step
from sns_models.waveforms.devices import MATCH, Device, Devices, compare
from sns_models.waveforms.running import NOTABLE_ERRORS, NOTABLE_SHARE, NOTABLE_WATTS
from sns_models.waveforms.scene import Scene

_MOST_TOGETHER = 3  # So many taught devices may make up the level.
_MOST_GROUPS = 200_000  # So many sums are tried at most, which is every three of 107 devices.
_FURTHER_DEVICE = 6.0  # The cost of each but the first, in the unit of `MATCH`.
# Where the named labels fit the level, this share of it may be due to devices that are large.
_NOTABLE_SHARE_IF_FITTING = 0.25


def explain_first_level(scene: Scene, step: Step) -> None:
    """Start the taught devices that draw all of it, or else the loads that the network reads."""
    running = scene.running
    parts, reading = _taught_parts(scene.devices, step), scene.namer.read(step)
    # Beside a large taught device, a small load is within its spread, but the network hears it.
    heard = {guess.label for guess in reading.guesses}
    hears_more = reading.complete and heard > {device.taught for device, _ in parts}
    if parts and not hears_more:
        for device, phasors in parts:
            load = scene.new_load(device, phasors, step.variance, "guess")
            load.doubtful = len(parts) > 1
            running.start(load)
        return

    scene.start_guesses(reading)
    running.rest = running.surplus
    share = _NOTABLE_SHARE_IF_FITTING if reading.complete else NOTABLE_SHARE
    noise = NOTABLE_ERRORS * np.sqrt(step.variance[0])
    if running.rest[0] > max(share * step.phasors[0], NOTABLE_WATTS / running.volts, noise):
        scene.start_base(reading.unknown)


def _taught_parts(devices: Devices, step: Step) -> list[tuple[Device, FloatArray]]:
    """The few taught devices that together draw this step, each with its part. It may be empty."""
    if alone := devices.taught_that_draws(step.phasors, step.variance):
        return [(alone, step.phasors)]
    # In company, each is tried only at its usual level, and only if the current has room for it.
    candidates = [device for device in devices.taught if device.states[0, 0] < step.phasors[0]]
    usual = np.array([device.states[0] for device in candidates])
    least_cost, parts = MATCH, []
    for count in range(2, min(_MOST_TOGETHER, len(candidates)) + 1):
        if math.comb(len(candidates), count) > _MOST_GROUPS:
            break
        groups = np.array(list(combinations(range(len(candidates)), count)))
        fit = compare(step.phasors, usual[groups].sum(axis=1), step.variance)
        cost = fit.cost + _FURTHER_DEVICE * (count - 1)
        best = cost.argmin()
        if cost[best] < least_cost:
            least_cost = cost[best]
            parts = [(candidates[n], fit.gain[best] * usual[n]) for n in groups[best]]
    return parts

"""Let the measured level make up for the edges that were missed, and for wrong guesses."""

import numpy as np

from sns_fast.toolkit import FloatArray, Step
from sns_models.waveforms.devices import MATCH, compare
from sns_models.waveforms.running import GONE, TRUSTED, Running
from sns_models.waveforms.scene import Scene

_DRIFT = 0.015  # A load may drift by this share of its size, with no edge.
_DEFICIT = 0.25  # The meter may fall short of the running loads by this share of their power.


def correct_by_level(scene: Scene, step: Step | None) -> None:
    """Bring the running loads in line with the level that follows a step, or a drift."""
    running = scene.running
    if step is None:
        _find_missed_edge(scene, 0.0)
    elif step.phasors[0] < 0:  # After a rise there is only more current to hide an edge.
        _find_missed_edge(scene, step.variance)
    if not running.generation:
        _fit_the_meter(running)
        _refill_rest(running)
    _drop_old_guesses(scene)
    if step is not None:
        running.grow_rest(running.surplus - running.drifts(running.surplus).sum(axis=0))
    if running.base is not None and running.rest[0] < GONE * running.base.first[0]:
        running.stop(running.base, "lost")


def _find_missed_edge(scene: Scene, noise: FloatArray | float) -> None:
    """A surplus that is one running load's current, or one steady device's, is its edge."""
    running, devices, surplus = scene.running, scene.devices, scene.running.surplus
    drift = (_DRIFT * running.phasors) ** 2
    variance = noise + (drift + running.variances).sum(axis=0) + 1e-6
    if (surplus**2 / variance).sum() < 2 * MATCH:
        return
    if surplus[0] < 0:
        cost = compare(-surplus, running.phasors, variance).cost
        if cost.min(initial=MATCH) < MATCH:
            running.stop(running.loads[cost.argmin()], "lost")
        return
    steady = np.array([device.is_steady for device in devices.owners], bool)
    possible = steady & ~devices.states_of(running.devices)
    cost = np.where(possible, compare(surplus, devices.states, variance).cost, np.inf)
    if cost.min(initial=MATCH) < MATCH:
        running.start(scene.new_load(devices.owners[cost.argmin()], surplus, variance, "level"))


def _fit_the_meter(running: Running) -> None:
    """Stop loads for as long as they would draw far more than is measured."""
    while running.loads:
        phasors = running.phasors
        deficit = phasors.sum(axis=0) - running.level
        if deficit[0] <= _DEFICIT * phasors[:, 0].sum():
            return
        missing = deficit + running.rest if running.rest[0] > 0 else deficit
        load = running.loads[np.linalg.norm(missing - phasors, axis=1).argmin()]
        if load.phasors[0] - missing[0] > GONE * load.first[0]:
            load.phasors = load.phasors * (1 - deficit[0] / load.phasors[0])
            return
        running.stop(load, "lost")


def _refill_rest(running: Running) -> None:
    """A rest under zero has taken the falls of loads that change by irregular steps.

    Such loads are given up, and the nameless ones first.
    """
    for load in sorted(running.loads, key=lambda load: load.label is not None):
        if running.rest[0] >= -GONE * max(running.level[0], 0):
            return
        if not load.device.is_steady and load.phasors[0] < -2 * running.rest[0]:
            running.give_up(load)


def _drop_old_guesses(scene: Scene) -> None:
    """A home's base load is easily taken for appliances, so a doubtful guess does not last."""
    running = scene.running
    for load in list(running.loads):
        if load.doubtful and running.time - load.start > TRUSTED:
            running.give_up(load)
            if running.base is None:
                scene.start_base(0.0)

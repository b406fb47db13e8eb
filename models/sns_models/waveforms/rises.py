"""Explain a step up: a device starts, or a running load goes to a higher level."""

import numpy as np

from sns_fast.toolkit import FloatArray, Seconds, Step
from sns_models.waveforms.agreement import EVEN, SURE
from sns_models.waveforms.devices import MATCH, SAME_SHAPE, Device, compare, is_distinct
from sns_models.waveforms.naming import in_place_of
from sns_models.waveforms.running import Load, Running
from sns_models.waveforms.scene import Scene

# These costs are in the unit of `MATCH`.
_UNTAUGHT = 4.0  # A device that was taught is preferred to one that was only seen.
_STEADY_DEVICE = 12.0  # A device that has always had one level hardly gets another.

_STAGE = 0.2  # A step under this share of a load is too small to be told by its taught levels.
_INRUSH: Seconds = 2.0  # For so long a new load may settle in any way.
_STARTING: Seconds = 10.0  # For so long it may still change in size.
_ALONG = 0.92  # The least cosine between such a change and the load.
_SETTLING = 0.3  # The share of its size by which it may then still rise.
_OVERDUE = 1.5  # A load is overdue after so many times the usual length of its device's runs.


def explain_rise(scene: Scene, step: Step) -> None:
    """Take the first explanation that fits, from the most particular to the least."""
    devices, running = scene.devices, scene.running
    _end_if_restarted(running, step)
    fit = compare(step.phasors, devices.states, step.variance)
    idle = ~devices.states_of(running.devices)
    cost = np.where(idle, fit.cost + np.where(devices.is_taught, 0, _UNTAUGHT), np.inf)
    least_cost = cost.min(initial=MATCH)
    if go_to_taught_level(running, step, least_cost):
        return
    known = devices.owners[cost.argmin()] if least_cost < MATCH else None
    if known is not None and known.is_steady:
        _start_again(scene, known, step)
        return

    distinct = is_distinct(step.phasors, step.variance)
    as_stage = stage_costs(running, step.phasors, step.variance)
    as_other_size = np.where(idle & ~devices.is_taught, fit.shape, np.inf)
    young = settling_load(running, step.phasors)
    if distinct and as_stage.min(initial=MATCH) < SAME_SHAPE:
        running.loads[as_stage.argmin()].add(step)
    elif known is not None:
        _start_again(scene, known, step)
    elif young is not None and step.phasors[0] < _SETTLING * young.phasors[0]:
        young.add(step)
    elif distinct and as_other_size.min(initial=MATCH) < SAME_SHAPE:
        _start_again(scene, devices.owners[as_other_size.argmin()], step)
    else:
        _start_new(scene, step)


def go_to_taught_level(running: Running, step: Step, rival: float) -> bool:
    """Take a load to another level that its device was taught, if that costs less than `rival`."""
    chosen = None
    for load in running.loads:
        if load.device.taught and abs(step.phasors[0]) > _STAGE * load.phasors[0]:
            cost = compare(load.phasors + step.phasors, load.device.states, step.variance).cost
            if cost.min() < rival:
                rival, chosen = cost.min(), load
    if chosen is None:
        return False
    chosen.add(step)
    return True


def stage_costs(running: Running, phasors: FloatArray, variance: FloatArray) -> FloatArray:
    """For each running load, the cost of taking these phasors for a part of it."""
    steady = [load.device.is_steady for load in running.loads]
    return compare(phasors, running.phasors, variance).shape + np.where(steady, _STEADY_DEVICE, 0)


def settling_load(running: Running, phasors: FloatArray) -> Load | None:
    """The newest load, if a step of these phasors may be a part of its start."""
    if not running.loads or running.loads[-1].is_guess:
        return None
    load = running.loads[-1]
    age = running.time - load.start
    along = phasors @ load.phasors / (np.linalg.norm(phasors) * np.linalg.norm(load.phasors))
    if age < _INRUSH or (age < _STARTING and along > _ALONG):
        return load
    return None


def _end_if_restarted(running: Running, step: Step) -> None:
    """A device that starts while its last run is overdue has stopped unseen."""
    for load in list(running.loads):
        history = load.device.history
        if history.repeats and running.time - load.start > _OVERDUE * history.usual_seconds:
            fit = compare(step.phasors, load.first[None], step.variance + load.variance)
            if fit.cost[0] < SAME_SHAPE:
                running.give_up(load)


def _start_again(scene: Scene, device: Device, step: Step) -> None:
    scene.namer.consult(device, step)
    scene.devices.learn(device, step.phasors, step.variance)
    scene.running.start(scene.new_load(device, step.phasors, step.variance, "step"))


def _start_new(scene: Scene, step: Step) -> None:
    device = scene.new_device(step)
    label, _ = scene.label_of(device)
    if label is None and (_complete_start(scene, step) or _start_several(scene, step)):
        return
    scene.devices.add(device)
    scene.running.start(scene.new_load(device, step.phasors, step.variance, "step"))


def _complete_start(scene: Scene, step: Step) -> bool:
    """A microwave starts in stages, of which only the sum looks like a microwave."""
    running = scene.running
    recent = [load for load in running.loads if running.time - load.start < _STARTING]
    stages = [load for load in recent if load.label is None or load.probability < EVEN]
    if not stages:
        return False
    whole = in_place_of(np.sum([load.phasors for load in stages], axis=0), step)
    label, probability = scene.label_of(scene.recognize(whole))
    if label is None or probability < EVEN:
        return False
    for load in stages:
        running.stop(load, "lost")
    explain_rise(scene, whole)
    return True


def _start_several(scene: Scene, step: Step) -> bool:
    """Several loads may share a switch. They are started if the network is sure of them all."""
    reading = scene.namer.read(step)
    if not reading.complete or len(reading.guesses) < 2:
        return False
    if any(guess.probability <= SURE for guess in reading.guesses):
        return False
    scene.start_guesses(reading)
    return True

"""Explain a step that is no rise: a load stops, or goes to a lower level."""

from itertools import combinations

import numpy as np

from sns_fast.toolkit import FloatArray, Step
from sns_models.waveforms.agreement import EVEN, SURE
from sns_models.waveforms.devices import MATCH, compare, is_element
from sns_models.waveforms.kinds import kind_of
from sns_models.waveforms.naming import in_place_of
from sns_models.waveforms.rises import (
    explain_rise,
    go_to_taught_level,
    settling_load,
    stage_costs,
)
from sns_models.waveforms.running import GONE, LONGEST_HIDDEN, Load, Running
from sns_models.waveforms.scene import Scene
from sns_models.waveforms.states import LEAST_WATTS

_TOGETHER = 8.0  # The cost of a second load that stops at the same moment, in the unit of `MATCH`.
_SWAP = 0.8  # Under this cosine between a fall and a load, something else has changed too.


def explain_fall(scene: Scene, step: Step) -> None:
    """Take the first explanation that fits, from the most particular to the least."""
    running, fall = scene.running, -step.phasors
    if _uncover_washer(scene, step) or _stop_matching(running, step):
        return
    if go_to_taught_level(running, step, MATCH):
        return
    young = settling_load(running, fall)
    if young is not None and 0 < fall[0] < (1 - GONE) * young.phasors[0]:
        running.shrink(young, step)
        return
    if 0 < fall[0] < (1 + GONE) * running.rest[0] and _find_in_rest(scene, step):
        return
    too_large = fall[0] > running.phasors[:, 0]
    cost = stage_costs(running, fall, step.variance) + np.where(too_large, _TOGETHER, 0)
    if cost.min(initial=MATCH) < MATCH:
        running.shrink(running.loads[cost.argmin()], step)
    else:
        _take_from_nearest(scene, step)


def _uncover_washer(scene: Scene, step: Step) -> bool:
    """A washer that started together with its heating element shows its motor once that is off."""
    running, fall = scene.running, -step.phasors
    if not is_element(fall, step.variance, running.volts):
        return False
    for load in running.loads:
        if load.device.taught or load.how_started != "step" or load.phasors[0] < fall[0]:
            continue
        device = scene.devices.taught_that_draws(load.phasors - fall, load.variance + step.variance)
        if device is not None and kind_of(device.taught).heats and device not in running.devices:
            load.device = device
            load.add(step)
            return True
    return False


def _stop_matching(running: Running, step: Step) -> bool:
    """Stop the one load, or the two, whose current this step takes away."""
    fall, count = -step.phasors, len(running.loads)
    if not count:
        return False
    groups = [*combinations(range(count), 1), *combinations(range(count), 2)]
    members = np.array([[n in group for n in range(count)] for group in groups], float)
    variance = step.variance + members @ running.variances
    # A load may stop from its last level, from where it has drifted, or as it started.
    views = (
        running.phasors,
        running.phasors + running.drifts(running.surplus),
        np.array([load.first for load in running.loads]),
    )
    cost = np.min([compare(fall, members @ view, variance).cost for view in views], axis=0)
    cost[count:] += _TOGETHER
    if cost.min() > MATCH:
        return False

    stopped = [running.loads[n] for n in groups[cost.argmin()]]
    if len(stopped) > 1:
        for load in stopped:
            running.stop(load, "shared")
        return True
    (load,) = stopped
    if load.is_guess:
        _correct_guesses(running, load, fall)
    running.stop(load, "step")
    return True


def _correct_guesses(running: Running, load: Load, fall: FloatArray) -> None:
    """What a guess was wrong by belongs to those that shared its level."""
    error = load.phasors - fall
    partners = [other for other in running.loads if other.is_guess and other is not load]
    if running.base is not None or not partners:
        running.rest = running.rest + error
        return
    variances = np.array([other.variance for other in partners]) + 1e-12
    for other, share in zip(partners, variances / variances.sum(axis=0), strict=True):
        other.phasors = other.phasors + share * error


def _find_in_rest(scene: Scene, step: Step) -> bool:
    """A load that was hidden in the rest shows what it was as it stops."""
    running, fall = scene.running, -step.phasors
    device = scene.recognize(step)
    label, probability = scene.label_of(device)
    if label is None or probability < SURE or device in running.devices:
        return False
    start = max(device.last_seen, running.when_rest_grew(fall[0] / 2))
    if running.time - start > LONGEST_HIDDEN:
        return False
    scene.devices.add(device)
    load = scene.new_load(device, fall, step.variance, "level")
    load.start = start
    running.take_from_rest(load)
    return True


def _take_from_nearest(scene: Scene, step: Step) -> None:
    """No shape fits, so the step is taken from what has the nearest shape and enough current."""
    running, fall = scene.running, -step.phasors
    sources = np.vstack([running.phasors, running.rest])
    sizes, size = np.linalg.norm(sources, axis=1), np.linalg.norm(fall)
    along = sources @ fall / (sizes * size + 1e-12)
    room = np.minimum(sources[:, 0] / max(fall[0], 1e-9), sizes / size).clip(0, 1)
    if running.generation:  # The rest may then fall by any amount.
        room[-1], along[-1] = 1, abs(fall[0]) / size
    steady = [*(load.device.is_steady for load in running.loads), False]
    chosen = int((along * room * np.where(steady, _SWAP, 1)).argmax())
    load = running.loads[chosen] if chosen < len(running.loads) else None

    if load is not None and along[chosen] < _SWAP and _swap(scene, load, step):
        return
    if step.phasors[0] > LEAST_WATTS / running.volts:
        explain_rise(scene, step)  # A coil has started, whose current is mostly out of phase.
    elif load is None:
        running.rest = running.rest - fall
    else:
        running.shrink(load, step)


def _swap(scene: Scene, load: Load, step: Step) -> bool:
    """Stop a load, if another is likely to have started at the same moment."""
    other = in_place_of(load.phasors, step)
    if other.phasors[0] < GONE * load.phasors[0]:
        return False
    label, probability = scene.label_of(scene.recognize(other))
    if label in (None, load.label) or probability < EVEN:
        return False
    scene.running.stop(load, "lost")
    explain_rise(scene, other)
    return True

"""Name every run again once the whole recording is known, and write it to the logbook.

A stream must name a load as it starts. In the end, its length, its stop and its device's later
runs are known too.
"""

from bisect import bisect_right
from collections import defaultdict

from sns_fast.toolkit import Seconds, Volts
from sns_models.waveforms.devices import Device, Names, is_element
from sns_models.waveforms.kinds import kind_of
from sns_models.waveforms.logbook import Logbook
from sns_models.waveforms.running import LONGEST_HIDDEN, TRUSTED, Load
from sns_models.waveforms.scene import Scene

_UNLIKELY = 0.05  # A run that is too long to have this likelihood loses its label.
_BASE_LOAD: Seconds = 4 * 3600  # What runs for so long from the start may be always on.
_FEW_CHANGES = 2
_LONG_HEATING: Seconds = 300.0  # A kettle that boils while a washer runs is done sooner.
_MOSTLY = 0.6
_SLACK: Seconds = 3.0


def write_in_hindsight(scene: Scene, logbook: Logbook) -> None:
    """Give the finished loads their last labels and names, and enter them in the logbook."""
    running = scene.running
    for load in running.finished:
        if not load.is_guess:
            answer = scene.labeller.label_of(load.device, running.time, load.seconds)
            load.label, load.probability = answer
        if load.label is not None and not _is_borne_out(load):
            load.label, load.probability = None, 0.0
    loads = _with_elements_joined(running.finished, running.volts)

    names = Names(scene.devices.taught)
    for load in sorted(loads, key=lambda load: load.start):
        load.name = names.of(load.device, load.label)
    for load in loads:
        logbook.runs.append((load.last_event(running.volts), load.joules))
        if load.label is not None:
            logbook.named[load.label] += load.draws


def _is_borne_out(load: Load) -> bool:
    """Whether a run's length and its edges fit its label."""
    kind = kind_of(load.label)
    if load.seconds < TRUSTED:
        return True
    if load.seconds > 60 * kind.longest and kind.likelihood(load.seconds) < _UNLIKELY:
        return False
    stop_was_seen = load.how_stopped in ("step", "shared")
    if load.is_guess:
        return stop_was_seen or load.seconds < _BASE_LOAD or load.device.taught is not None
    if load.how_started == "level":
        return load.how_stopped == "step" and load.seconds <= LONGEST_HIDDEN
    if not stop_was_seen:
        return load.changes == 0
    return kind.varies or load.changes <= _FEW_CHANGES


def _with_elements_joined(loads: list[Load], volts: Volts) -> list[Load]:
    """A large resistor that runs within a washer's run is its heating element.

    It must do so in most of its runs, or else heat for long and be no taught device.
    """
    washers = [load for load in loads if kind_of(load.label).heats]
    longest = max((washer.seconds for washer in washers), default=0.0)
    resistors: dict[Device, list[Load]] = defaultdict(list)
    for load in loads:
        if is_element(load.first, load.variance, volts) and not kind_of(load.label).heats:
            resistors[load.device].append(load)

    joined = set()
    for device, runs in resistors.items():
        pairs = [(run, _washer_around(run, washers, longest)) for run in runs]
        within = [(run, washer) for run, washer in pairs if washer is not None]
        mostly = len(within) >= _MOSTLY * len(runs)
        for run, washer in within:
            if mostly or (run.seconds > _LONG_HEATING and not device.taught):
                washer.draws += run.draws
                washer.joules += run.joules
                joined.add(run)
    return [load for load in loads if load not in joined]


def _washer_around(run: Load, washers: list[Load], longest: Seconds) -> Load | None:
    """The first of `washers` whose run holds this one.

    They are in the order of their ends, and none lasts over `longest`, so only a few are tried.
    """
    first = bisect_right(washers, run.end, key=lambda washer: washer.end + _SLACK)
    last = bisect_right(washers, run.start + longest + 2 * _SLACK, key=lambda washer: washer.end)
    for washer in washers[first:last]:
        if washer.start - _SLACK < run.start:
            return washer
    return None

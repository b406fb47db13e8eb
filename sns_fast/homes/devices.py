"""The devices that homes can have, and how each plays the levels of a meter."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from sns_fast.base.units import Float64Array, FloatArray, IntArray, Watts
from sns_fast.mixtures.rendering import Renderer
from sns_fast.signatures.library import Library

_LEAST_WATTS: Watts = 1.0
_ALIKE = np.log(1.1)  # Recordings that are this close in power may take each other's place.
_NEXT_SETTING = 1.25  # A gap of this ratio in power lies between two settings of a device.
# A level is a heating element if it is over these watts and this multiple of every recording.
_ELEMENT_WATTS, _ELEMENT_RATIO = 1000.0, 1.5
# A level is left out if it is under this share of the main one, and would play so much too strong.
_MINOR_LEVEL, _FAR_TOO_STRONG = 1 / 8, 2.0
_NONE = -1


@dataclass(frozen=True, eq=False)
class RecordedDevice:
    """The recordings of one device under one label, within one split."""

    name: str
    signatures: IntArray
    """The signatures that homes play, from the least power to the most. Each is steady."""
    watts: FloatArray
    """The power of each in its steady stretch."""
    held_back: IntArray
    """For each, a signature of the same setting that no home plays, or -1 if there is none."""


@dataclass(frozen=True)
class Fit:
    """How a device plays a meter's levels. Each array and list has a value for each level."""

    main: int
    """The level with the most energy, of those that the device's own recordings play."""
    played_as: IntArray
    """The level whose recordings play it, or -1 if it is left out."""
    element: FloatArray
    """The watts that a heating element adds to those recordings."""
    signatures: list[IntArray]
    gains: list[FloatArray]
    """The recordings that fit it, with the gain of each. The best is first."""
    watts: FloatArray
    """The watts that the best recording draws at its gain."""
    held_back: int | None
    """A signature that no home plays, of the setting that plays the main level."""
    miss: float = 0.0
    """The error in energy, summed over the levels, as a share of the meter's."""


def steady_watts(renderer: Renderer) -> Float64Array:
    """The active power of each signature's mean cycle, with the same bits on every processor."""
    return renderer.bank.harmonics[:, 0] * np.float64(renderer.library.settings.voltage / 2)


def usual_watts(renderer: Renderer) -> dict[str, Watts]:
    """The median power of the signatures of each label that homes can have."""
    library, watts = renderer.library, steady_watts(renderer)
    labels = enumerate(library.targets)
    return {label: float(np.median(watts[library.label == number])) for number, label in labels}


def recorded_devices(
    library: Library, members: IntArray, watts: FloatArray
) -> dict[str, list[RecordedDevice]]:
    """By label, the devices among the signatures `members` that can run for any length of time."""
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    kept = library.kept
    for index in members.tolist():
        outcome = kept[index]
        groups[outcome.label, outcome.device or outcome.full_name].append(index)
    is_playable = (library.steady.end > library.steady.begin) & (watts >= _LEAST_WATTS)
    devices = defaultdict(list)
    for (label, name), indexes in groups.items():
        playable = sorted((index for index in indexes if is_playable[index]), key=watts.__getitem__)
        if not playable:
            continue
        played, held_back = _hold_back(np.array(playable), watts)
        unsteady = [index for index in indexes if not is_playable[index]]
        if unsteady and (held_back == _NONE).all():
            held_back[:] = unsteady[0]
        devices[label].append(RecordedDevice(name, played, watts[played], held_back))
    return dict(devices)


def _hold_back(signatures: IntArray, watts: FloatArray) -> tuple[IntArray, IntArray]:
    """Hold back the middle recording of each setting that was recorded more than once.

    `signatures` are one device's, in the order of their power. The result is those that are left,
    and for each the one that was held back from its setting.
    """
    own_watts = watts[signatures]
    gaps = np.flatnonzero(own_watts[1:] > _NEXT_SETTING * own_watts[:-1]) + 1
    played, held_back = [], []
    for setting in np.split(signatures, gaps):
        takes = setting.tolist()
        spare = takes.pop(len(takes) // 2) if len(takes) > 1 else _NONE
        played += takes
        held_back += [spare] * len(takes)
    return np.array(played), np.array(held_back)


def fit_as_recorded(device: RecordedDevice) -> Fit:
    """The fit for a device that follows no meter: each run plays any recording, at a gain of 1.

    The recording that is held back is of the setting that plays most often.
    """
    spares = device.held_back[device.held_back != _NONE].tolist()
    return Fit(
        main=0,
        played_as=np.zeros(1, int),
        element=np.zeros(1),
        signatures=[device.signatures],
        gains=[np.ones(len(device.watts))],
        watts=np.median(device.watts, keepdims=True),
        held_back=max(spares, key=spares.count, default=None),
    )


def fit_levels(
    device: RecordedDevice,
    levels: FloatArray,
    energy: FloatArray,
    limits: tuple[float, float],
    *,
    heats: bool,
) -> Fit:
    """Give each level the recordings that are nearest in power, and gains within `limits`.

    The main level gets a setting that was recorded more than once, if the device has one. A lone
    recording is often something else, such as a fridge's lamp. If the appliance `heats`, a level
    far above all its recordings is played as the motor plus a heating element. A minor level far
    below them, such as a microwave's lamp, is left out.
    """
    heated = heats & (levels > max(_ELEMENT_WATTS, _ELEMENT_RATIO * device.watts.max()))
    motor_energy = np.where(heated, 0, energy)
    main = int(motor_energy.argmax() if motor_energy.any() else energy.argmax())
    # A meter that shows only the element leaves the motor as it was recorded.
    wanted = np.where(heated, np.median(device.watts), levels)
    misfit = np.abs(np.log(wanted[:, None] / device.watts))
    has_spare = device.held_back != _NONE
    if has_spare.any():
        misfit[main, ~has_spare] = np.inf
    nearest = misfit.argmin(axis=1)

    signatures, gains, watts = [], [], np.empty(len(levels))
    for level, best in enumerate(nearest):
        distance = np.abs(np.log(device.watts / device.watts[best]))
        alike = np.argsort(distance, kind="stable")[: np.count_nonzero(distance <= _ALIKE)]
        signatures.append(device.signatures[alike])
        gains.append(np.clip(wanted[level] / device.watts[alike], *limits))
        watts[level] = gains[level][0] * device.watts[best]

    # Levels that the limits have made alike are one stage, with no new start between them.
    as_main = heated | (np.abs(np.log(watts / watts[main])) <= _ALIKE)
    played_as = np.where(as_main, main, np.arange(len(levels)))
    minor = levels < _MINOR_LEVEL * wanted[main]
    played_as[minor & (watts > _FAR_TOO_STRONG * levels)] = -1
    element = np.where(heated, (levels - watts[main]).clip(0), 0)
    drawn = np.where(played_as < 0, 0, watts[played_as]) + element
    miss = float(np.average(np.abs(drawn / levels - 1), weights=energy))
    held_back = int(device.held_back[nearest[main]]) if has_spare.any() else None
    return Fit(main, played_as, element, signatures, gains, watts, held_back, miss)

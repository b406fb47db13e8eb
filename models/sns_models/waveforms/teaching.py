"""From recordings of a home's own devices to the levels by which a tracker knows them."""

from typing import Any

import numpy as np

import sns_fast
from sns_fast.toolkit import Amperes, Cycles, FloatArray, Normalization, Progress, silent
from sns_models.waveforms.devices import compare
from sns_models.waveforms.facts import TaughtDevice, WaveformFacts
from sns_models.waveforms.states import LEAST_WATTS, phasors_of, step_finder

_ON_THRESHOLD: Amperes = 0.03  # A lamp is worth teaching, even if it was too small to train on.
_SILENCE: Cycles = 60  # They are put before a signature, so that its start is a step.
_MINOR = 0.02  # What is under this share of a recording's largest level is its standby.
_SAME_STATE = 3.0  # Under this cost a level adds nothing to those that are known.
_MOST_STATES = 32


def teach(
    facts: WaveformFacts, sources: Any, progress: Progress = silent
) -> tuple[list[TaughtDevice], list[str]]:
    """The devices that a run knows once it has also been shown `sources`.

    Args:
        facts: The run's. The devices that it was taught before are kept.
        sources: Recordings of one device each, as `sns_fast.normalize` takes them. Those of one
            label and one device, or of one label and no device, are one device's.
        progress: Called with a stage, the units done and the units in all.

    Returns:
        The devices, and a note for each recording that taught nothing.
    """
    settings = facts.normalization
    normalize = settings.model_dump() | {"on_threshold": min(settings.on_threshold, _ON_THRESHOLD)}
    config = {"normalize": normalize, "synonyms": facts.synonyms}
    library = sns_fast.normalize(sources, config=config, workers=1, progress=progress)
    notes = [
        f"{outcome.file} was left out ({outcome.reason}: {outcome.detail})."
        for outcome in library.recordings[len(library) :]
    ]
    devices = {(old.label, old.device): old.model_copy(deep=True) for old in facts.taught}
    for index, outcome in enumerate(library.kept):
        levels = _levels(library[index].reshape(-1, settings.cycle), settings)
        if not levels:
            notes.append(f"{outcome.file} was left out: it draws under {LEAST_WATTS:g} W.")
            continue
        new = TaughtDevice(
            label=outcome.label, device=outcome.device, states=[levels[0].tolist()], signatures=[]
        )
        device = devices.setdefault((outcome.label, outcome.device), new)
        if outcome.signature_digest not in device.signatures:
            device.signatures.append(outcome.signature_digest)
        for level in levels:
            cost = compare(level, np.array(device.states), np.zeros_like(level)).cost
            if cost.min() > _SAME_STATE and len(device.states) < _MOST_STATES:
                device.states.append(level.tolist())
    return list(devices.values()), notes


def _levels(cycles: FloatArray, settings: Normalization) -> list[FloatArray]:
    """The phasors of a signature's usual level, and then of each that a tracker would meet."""
    phasors = phasors_of(cycles)
    sizes = phasors[:, 0]
    least = max(LEAST_WATTS * 2 / settings.voltage, _MINOR * float(np.quantile(sizes, 0.9)))
    working = phasors[sizes > least]
    if not len(working):
        return []
    # The middle half by power leaves out an inrush, and lets noise average out.
    middle = working[np.argsort(working[:, 0])[len(working) // 4 : len(working) * 3 // 4 + 1]]
    finder = step_finder(settings)
    started = np.vstack([np.zeros((_SILENCE, settings.cycle), np.float32), cycles])
    changes = finder.push(started, np.arange(len(started) + 1) / settings.frequency)
    levels = [middle.mean(axis=0), *(change.level for change in [*changes, *finder.close()])]
    return [level.round(5) for level in levels if level[0] > least]

"""Ask a run's network what a step or a level is, and check its answer."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from sns_fast.toolkit import Amperes, FloatArray, Step
from sns_models.hardware import device_of
from sns_models.runs import Run
from sns_models.waveforms.agreement import Loads, fits_alone, hold_against
from sns_models.waveforms.devices import Device
from sns_models.waveforms.facts import WaveformFacts, steady_rms
from sns_models.waveforms.inference import answers_of
from sns_models.waveforms.likeness import Likeness
from sns_models.waveforms.states import phasor_basis, phasors_of

_QUIETEST_AUDIBLE: Amperes = 0.002  # A library may hold a recording of nothing.
_ALIKE = 0.3  # Cycles that differ by less than this share of the RMS current hold no edge.
_UNRELATED = 0.2  # A smaller correlation counts as none.
_SILENT_SHARE = 0.2  # So much of a window is silence before its step.
_UNKNOWN_SHAPE = 0.5  # The spread of a label's shape over its size, if a run holds only sizes.
_MOST_PREDICTIONS = 8  # To ask the network more often about one device would add no evidence.


@dataclass(frozen=True)
class Guess:
    """One of the loads that make up a level."""

    label: str
    probability: float
    phasors: FloatArray
    variance: FloatArray
    stated: bool
    """Whether its power is known well enough to be stated."""


@dataclass(frozen=True)
class Reading:
    """What a level is made of."""

    guesses: list[Guess]
    complete: bool
    """Whether they fit the whole current."""
    unknown: float
    """The network's probability of a load that it does not know, or 0 if it cannot say."""


class Namer:
    """Puts a run's network to the currents that a tracker has isolated."""

    def __init__(self, run: Run) -> None:
        self._facts = facts = run.facts_as(WaveformFacts)
        self._network, self._threshold = run.network, run.outcome.thresholds["presence"]
        self._loads = Loads.of(facts)
        self._likeness = Likeness(facts.states) if facts.states else None
        self._window = facts.window // facts.normalization.cycle
        self._silence = max(facts.quietest / 2, _QUIETEST_AUDIBLE)

    def _is_silent(self, cycles: FloatArray) -> bool:
        """Whether these cycles have under half the current of the quietest training signature."""
        return steady_rms(cycles) < self._silence

    def consult(self, device: Device, step: Step) -> None:
        """Add the network's prediction for one of a device's steps, as a load that starts alone."""
        if device.taught or len(device.predictions) >= _MOST_PREDICTIONS:
            return
        cycles, transient = _isolate(step)
        if self._is_silent(cycles):
            device.predictions.append(np.zeros(len(self._facts.labels) + 1))
            return
        silence = np.zeros((int(_SILENT_SHARE * self._window), cycles.shape[1]), np.float32)
        window = np.vstack([silence, transient, _drawn_out(cycles, self._window)])
        probability, _ = self._ask(window[: self._window])
        phasors = phasors_of(cycles)
        measured = phasors.mean(axis=0)
        if self._likeness is not None:
            alike = self._likeness.probabilities(measured) * (1 - probability[-1])
            probability[:-1] = (probability[:-1] + alike) / 2
        probability[:-1] *= fits_alone(measured, phasors.var(axis=0), self._loads)
        device.predictions.append(probability)

    def read(self, step: Step) -> Reading:
        """The loads that make up a step, as far as its current bears them out."""
        cycles, _ = _isolate(step)
        if self._is_silent(cycles):
            return Reading([], False, 0.0)
        facts, loads = self._facts, self._loads
        probability, watts = self._ask(_drawn_out(cycles, self._window))
        phasors = phasors_of(cycles)
        measured = phasors.mean(axis=0)
        verdict = hold_against(
            measured,
            phasors.var(axis=0),
            probability,
            watts[:-1] * 2 / facts.normalization.voltage,
            self._threshold,
            loads,
            knows_unknown=facts.unknown_loads,
        )
        named = np.flatnonzero(verdict.named)
        gain = verdict.in_phase[named, None] / np.maximum(loads.mean[named, :1], 1e-6)
        shapes = gain * loads.mean[named]
        variance = gain**2 * loads.covariance[named].diagonal(axis1=1, axis2=2)
        if not loads.shaped:
            variance[:, 1:] = (_UNKNOWN_SHAPE * shapes[:, :1]) ** 2
        if verdict.complete and len(named):
            # The measured shape is then theirs, and the less sure of it take more of the change.
            share = (variance + 1e-12) / (variance + 1e-12).sum(axis=0)
            shapes[:, 1:] += (share * (measured - shapes.sum(axis=0)))[:, 1:]
            variance *= 1 - share
        guesses = [
            Guess(facts.labels[label], float(probability[label]), shape, doubt, bool(stated))
            for label, shape, doubt, stated in zip(
                named, shapes, variance, verdict.stated[named], strict=True
            )
        ]
        return Reading(guesses, verdict.complete and bool(guesses), float(probability[-1]))

    @torch.no_grad()
    def _ask(self, cycles: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The probabilities and the watts of one window, both of shape (labels + 1,)."""
        current = torch.from_numpy(cycles.astype(np.float32).reshape(1, -1))
        current = current.to(device_of(self._network))
        logits, watts = answers_of(self._network, current, len(self._facts.labels))[:, 0].cpu()
        return logits.sigmoid().double().numpy(), watts.double().numpy()


def in_place_of(phasors: FloatArray, step: Step) -> Step:
    """The start of what runs after a step, if a load with these phasors stopped at that moment."""
    samples = step.after.shape[1]
    cycle = phasor_basis(samples) @ phasors * samples / 2
    others = step.before.mean(axis=0, keepdims=True) - cycle
    return replace(step, phasors=step.phasors + phasors, before=others, transient=step.after[:0])


def _isolate(step: Step) -> tuple[FloatArray, FloatArray]:
    """The steady cycles and the transient of the load that a step switched, as if it ran alone."""
    if step.is_first:
        return step.after, step.transient
    rises = step.phasors[0] >= 0
    with_it, without = (step.after, step.before) if rises else (step.before, step.after)
    others = without.mean(axis=0)
    mean = with_it.mean(axis=0)
    # The other loads' unrest is in these cycles too, so it is scaled down to the load's own.
    unrest, theirs = with_it.var(axis=0).sum(), without.var(axis=0).sum()
    own = np.sqrt(max(1 - theirs / (unrest + 1e-12), 0))
    steady = mean - others + own * (with_it - mean)
    transient = step.transient - others if rises else steady[:0]
    return steady, transient


def _drawn_out(cycles: FloatArray, count: int) -> FloatArray:
    """So many cycles, without an edge that the given ones do not have."""
    if len(cycles) >= count:
        return cycles[:count]
    mean = cycles.mean(axis=0)
    padding = ((0, count - len(cycles)), (0, 0))
    if (cycles - mean).std(axis=1).max() > _ALIKE * mean.std():
        return np.pad(cycles, padding, "edge")
    if len(cycles) > 2 and _is_noise(cycles - mean):
        # Mirrored noise repeats within a block, which a network takes for a calmer load.
        chance = np.random.default_rng(0)
        turns = [chance.permutation(len(cycles)) for _ in range(count // len(cycles) + 1)]
        return cycles[np.concatenate(turns)[:count]]
    return np.pad(cycles, padding, "symmetric")


def _is_noise(deviations: FloatArray) -> bool:
    """Whether each cycle's deviation says nothing of the next one's, so that order is no matter."""
    neighbours = (deviations[1:] * deviations[:-1]).mean()
    return bool(abs(neighbours) < _UNRELATED * (deviations**2).mean())

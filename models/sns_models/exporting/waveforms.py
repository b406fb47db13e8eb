"""What an exported waveform model takes and gives."""

import numpy as np
import torch
from torch import Tensor

from sns_fast.toolkit import Amperes, Cycles, Normalization
from sns_models.exporting.contents import BATCH, PROBES, Contents, Port
from sns_models.runs import Run
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.inference import answers_of

_PROBE_LOADS = 3
_PROBE_HARMONICS = np.array([1, 2, 3, 5, 7, 11])
_PROBE_NOISE: Amperes = 0.005


class _Answers(torch.nn.Module):
    """A run's network with its threshold. The probes show which outputs the network can give."""

    def __init__(self, run: Run, probes: Tensor) -> None:
        super().__init__()
        self.network, self.labels = run.network, len(run.facts_as(WaveformFacts).labels)
        self.threshold = run.outcome.thresholds["presence"]
        with torch.no_grad():
            logits, watts = answers_of(self.network, probes, self.labels)
        self.has_power = not watts[:, : self.labels].isnan().all()
        self.has_unknown = not logits[:, -1].isneginf().all()

    def forward(self, current: Tensor) -> tuple[Tensor, ...]:
        logits, watts = answers_of(self.network, current, self.labels)
        probability = logits[:, : self.labels].sigmoid()
        on = probability > self.threshold
        outputs = [probability, on]
        if self.has_power:
            # The product with the mask gives 0 W for the labels that are off.
            outputs.append(watts[:, : self.labels].relu() * on)
        if self.has_unknown:
            outputs.append(logits[:, self.labels].sigmoid())
        return tuple(outputs)


def waveform_contents(run: Run) -> Contents:
    """The contents of a file that maps a window of current to each label's probability."""
    facts = run.facts_as(WaveformFacts)
    settings, probes = facts.normalization, _probes(facts)
    module = _Answers(run, probes)
    shape: list[int | str] = [BATCH, len(facts.labels)]
    outputs = [
        Port(name="probability", shape=shape, meaning="That each label is on in the window."),
        Port(
            name="on",
            shape=shape,
            dtype="bool",
            meaning=f"Whether the probability is above the threshold, {module.threshold:.3g}.",
        ),
    ]
    if module.has_power:
        meaning = "Each label's mean power over the window, or 0 where it is not on."
        outputs.append(Port(name="power", shape=shape, unit="W", meaning=meaning))
    if module.has_unknown:
        meaning = "The probability that a load is on which none of the labels names."
        outputs.append(Port(name="unknown", shape=[BATCH], meaning=meaning))
    cycles = facts.window // settings.cycle
    return Contents(
        module=module,
        input=Port(
            name="current",
            shape=[BATCH, facts.window],
            unit="A",
            meaning=f"{cycles} mains cycles of {settings.cycle} samples, locked to the voltage.",
        ),
        preparation=_preparation(settings, cycles),
        outputs=outputs,
        labels=facts.labels,
        details={
            "threshold": module.threshold,
            "cycles": cycles,
            "samples_per_cycle": settings.cycle,
            "reference_peak_volts": settings.voltage,
            "correct_distortion": settings.correct_distortion,
        },
        probes=probes,
    )


def _preparation(settings: Normalization, cycles: Cycles) -> list[str]:
    """Say in words what `lock_cycles` does. A test follows these steps and compares the result."""
    steps = [
        "Measure the voltage in volts and the current in amperes, with the sign that makes a "
        "load's power positive. Subtract the current sensor's offset. Any mains frequency will do.",
        f"Resample both, with an anti-aliasing filter, to {settings.cycle} samples for each mains "
        "cycle. Each cycle begins at a positive peak of the voltage's fundamental, so sample n "
        f"lies at the angle x = 2 pi n / {settings.cycle}.",
        "Multiply the current by the peak of the voltage's fundamental, and divide it by "
        f"{settings.voltage:g} V. This keeps the power.",
    ]
    if settings.correct_distortion:
        steps += [
            "Let v(x) be the voltage's typical cycle, without DC and divided by the peak of its "
            "fundamental. Find its crest c: take its odd harmonics up to the 25th, and of those "
            "the area that lies less than 0.02 below their maximum; c is the angle of that area's "
            "centre, limited to 18 degrees either way. For a sine, c is 0 and the next step "
            "changes nothing.",
            "Let y = x + c w, where w is 1 within 25 degrees of x = 0 or x = pi, 0 from 60 degrees "
            "away, and a raised cosine between. In each cycle of the current i, whose fundamental "
            "is a cos x + b sin x, replace i(x) by i(y) - a (v(y) - cos x) - b (sin y - sin x). "
            "Then add the multiple of cos x that restores a.",
        ]
    return [*steps, f"Put {cycles} consecutive cycles end to end in each row."]


def _probes(facts: WaveformFacts) -> Tensor:
    """Made-up currents, (PROBES, window), in which loads of the labels' sizes switch on and off.

    The last row has no current at all.
    """
    rng = np.random.default_rng(0)
    shape = (PROBES, _PROBE_LOADS, 1)
    samples = facts.normalization.cycle
    angle = 2 * np.pi / samples * np.arange(samples)
    cycles = np.zeros((PROBES, _PROBE_LOADS, samples))
    for order in _PROBE_HARMONICS:
        size = 1.0 if order == 1 else rng.uniform(0, 1, shape) ** 3 / np.sqrt(order)
        cycles += size * np.cos(order * (angle + rng.normal(0, 0.3, shape)))
    cycles *= rng.choice(facts.label_rms, shape) / cycles.std(axis=2, keepdims=True)
    time = np.linspace(0, 1, facts.window // samples)
    running = (time > rng.uniform(-0.5, 0.5, shape)) & (time < rng.uniform(0.5, 1.5, shape))
    current = (running.mT @ cycles).reshape(PROBES, -1)
    current += rng.normal(0, _PROBE_NOISE, current.shape)
    current[-1] = 0
    return torch.from_numpy(current).float()

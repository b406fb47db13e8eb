"""Slide a network over a recording, in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from sns_fast.toolkit import Array, LockedBlock
from sns_models.hardware import device_of
from sns_models.waveforms.task import SAMPLES_AT_ONCE, WaveformFacts, outputs_of, steady_rms

_IMPLAUSIBLE = 1000  # amperes
_QUIETEST_AUDIBLE = 0.002  # amperes; a library may hold a recording of nothing


@dataclass(frozen=True)
class Scan:
    """A recording cut into steps, with a window that begins on each step where one fits."""

    edges: Array
    """When each step begins, and the last ends, in the recording's own seconds."""
    silent: Array
    """For each step, whether no appliance runs."""
    probability: Array
    """Of shape (windows, labels). Window n covers the steps from n to n + `span`."""
    watts: Array
    """Likewise each label's mean power, or NaN if the network estimates none."""
    span: int
    window: float
    """The seconds in a window, which a short recording fills with silence."""
    ragged: bool
    """Whether the last step is short, so that the last window reaches into the one before."""
    notes: list[str]


@torch.no_grad()
def scan(
    network: torch.nn.Module, facts: WaveformFacts, blocks: Iterable[LockedBlock], span: int
) -> Scan:
    """Steps are `1 / span` of a window. The last window ends with the recording."""
    settings = facts.normalization
    window = facts.window // settings.cycle
    step, at_once = window // span, max(SAMPLES_AT_ONCE // facts.window, 1)
    voltage = settings.reference_voltage(1)
    floor = max(facts.quietest / 2, _QUIETEST_AUDIBLE)
    edges: list[float] = []
    silent: list[bool] = []
    found: dict[int, Array] = {}
    pending: dict[int, Array] = {}
    held = np.empty((0, settings.cycle), np.float32)
    total = missing = 0
    energy = duration = unpowered = peak = 0.0

    def flush() -> None:
        if pending:
            batch = torch.from_numpy(np.stack(list(pending.values()))).flatten(1)
            outputs = outputs_of(network, batch.to(device_of(network))).cpu()
            outputs[0].sigmoid_()
            found.update(zip(pending, outputs.transpose(0, 1).numpy(), strict=True))
            pending.clear()

    for block in blocks:
        edges += block.edges[:-1][-total % step :: step].tolist()
        cycles = np.concatenate([held, block.current])
        for end in range(len(held) + step - total % step, len(cycles) + 1, step):
            silent.append(steady_rms(cycles[end - step : end]) < floor)
            if len(silent) >= span and not all(silent[-span:]):
                pending[len(silent) - span] = cycles[end - span * step : end]
            if len(pending) >= at_once:
                flush()
        held, total = cycles[-span * step :], total + len(block.current)
        missing, unpowered = missing + block.missing, unpowered + block.unpowered
        peak, duration = max(peak, float(np.abs(block.current).max())), block.duration
        energy += float(block.current.sum(axis=0) @ voltage)
    if total % step:
        # Over a whole step, since noise does not average out of a few cycles.
        silent.append(steady_rms(held[-step:]) < floor)
    windows = max(len(silent) - span + 1, 1)
    if total % step or total < span * step:
        pending[windows - 1] = np.pad(held, ((0, span * step - len(held)), (0, 0)))
    flush()
    probability, watts = np.zeros((2, windows, len(facts.labels)), np.float32)
    for number, row in found.items():
        probability[number], watts[number] = row

    notes = [f"{missing:,} sample(s) were not numbers, and were taken as zero."] * bool(missing)
    notes += [f"{unpowered:,.1f} s had no mains voltage, and count as no current."] * (
        unpowered > 0.1
    )
    notes += ["The file was cut short, and is read as far as it goes."] * block.truncated
    notes += [f"The current reaches {peak:,.0f} A: check its scale."] * (peak > _IMPLAUSIBLE)
    if energy < 0 and not all(silent):
        notes.append("The mean power is negative: unless the home exports, the probe is reversed.")
    times = np.array([0, *edges[1:], duration])
    seconds = duration / total * span * step
    return Scan(times, np.array(silent), probability, watts, span, seconds, total % step > 0, notes)

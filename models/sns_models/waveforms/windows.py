"""Slide a network over a recording, in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from sns_fast import Array, Cycles
from sns_models.hardware import device_of
from sns_models.waveforms.task import SAMPLES_AT_ONCE, WaveformFacts, steady_rms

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
    span: int
    notes: list[str]


@torch.no_grad()
def scan(
    network: torch.nn.Module, facts: WaveformFacts, blocks: Iterable[Cycles], span: int
) -> Scan:
    """Steps are `1 / span` of a window. The last window ends with the recording."""
    settings = facts.normalization
    window = facts.window // settings.cycle
    step, at_once = window // span, max(SAMPLES_AT_ONCE // facts.window, 1)
    voltage = settings.reference_voltage(1)
    floor = max(facts.quietest / 2, _QUIETEST_AUDIBLE)
    edges: list[float] = []
    silent: list[bool] = []
    found: list[Array] = []
    pending: list[Array] = []
    held, total, missing, energy, duration = (
        np.empty((0, settings.cycle), np.float32),
        0,
        0,
        0.0,
        0.0,
    )

    def flush() -> None:
        if pending:
            batch = torch.from_numpy(np.stack(pending)).flatten(1).to(device_of(network))
            found.append(network(batch).sigmoid().cpu().numpy())
            pending.clear()

    for block in blocks:
        edges += block.edges[:-1][-total % step :: step].tolist()
        cycles = np.concatenate([held, block.current])
        for end in range(len(held) + step - total % step, len(cycles) + 1, step):
            silent.append(steady_rms(cycles[end - step : end]) < floor)
            if len(silent) >= span:
                pending.append(cycles[end - span * step : end])
            if len(pending) >= at_once:
                flush()
        held, total = cycles[-span * step :], total + len(block.current)
        missing, duration = missing + block.missing, block.duration
        energy += float(block.current.sum(axis=0) @ voltage)
    flush()
    if total % step:
        silent.append(steady_rms(held[-(total % step) :]) < floor)
    if total % step or total < span * step:
        pending.append(np.pad(held, ((0, span * step - len(held)), (0, 0))))
        flush()

    notes = [f"{missing:,} sample(s) were not numbers, and were taken as zero."] * bool(missing)
    if energy < 0 and not all(silent):
        notes.append("The mean power is negative: unless the home exports, the probe is reversed.")
    return Scan(
        np.array([0, *edges[1:], duration]), np.array(silent), np.concatenate(found), span, notes
    )

"""From a raw recording to a timeline of appliances."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel

import sns_fast
from sns_fast.toolkit import Array, LockedBlock, PathName, Progress, lock_cycles
from sns_models.runs import Run, write_file
from sns_models.waveforms.windows import Scan, scan

FORMATS = (".csv",)
_STEPS_TO_A_WINDOW = 5


class Interval(BaseModel):
    """One appliance running, in the recording's own seconds."""

    label: str
    start: float
    end: float
    probability: float
    watts: float | None = None
    """Its mean power, from a model that estimates it."""


class Timeline(BaseModel):
    """What ran when."""

    recording: str
    duration: float
    intervals: list[Interval]
    notes: list[str]


def predict(
    run: Run,
    recording: PathName | sns_fast.Recording,
    out: Path | None,
    *,
    progress: Progress,
    rate: float | None = None,
    voltage_scale: float = 1.0,
    current_scale: float = 1.0,
    channels: str = "vi",
    flip: bool = False,
) -> Timeline:
    name = "arrays" if isinstance(recording, sns_fast.Recording) else str(recording)
    settings = run.facts.normalization
    scales = {"voltage_scale": voltage_scale, "current_scale": current_scale}

    def blocks() -> Iterator[LockedBlock]:
        for block in lock_cycles(recording, settings, rate=rate, channels=channels, **scales):
            progress("seconds read", int(block.duration), 0)
            yield replace(block, current=-block.current) if flip else block

    span = min(_STEPS_TO_A_WINDOW, run.facts.window // settings.cycle)
    found = scan(run.network, run.facts, blocks(), span)
    notes = ["The model was trained on simulated recordings."] * run.facts.simulated + found.notes
    intervals = _intervals(found, run.facts.labels, run.outcome.thresholds["presence"])
    timeline = Timeline(recording=name, duration=found.edges[-1], intervals=intervals, notes=notes)
    if out is not None:
        _write(timeline, out, run.facts.simulated)
    return timeline


def _by_step(found: Scan) -> Array:
    """A load that runs in a step is in every window that covers it; one of them may miss it."""
    margin = np.full((found.span - 1, found.probability.shape[1]), np.nan, np.float32)
    covering = np.sort(
        sliding_window_view(np.vstack([margin, found.probability, margin]), found.span, 0)
    )
    covering = covering[: len(found.silent)]
    second = covering[:, :, min(1, found.span - 1)]
    return np.where(found.silent[:, None], 0, np.where(np.isnan(second), covering[:, :, 0], second))


def _intervals(found: Scan, labels: list[str], threshold: float) -> list[Interval]:
    intervals = []
    for label, probability, watts in zip(labels, _by_step(found).T, found.watts.T, strict=True):
        switches = np.flatnonzero(np.diff(probability > threshold, prepend=False, append=False))
        intervals += [
            Interval(
                label=label,
                start=round(found.edges[first], 3),
                end=round(found.edges[end], 3),
                probability=round(float(probability[first:end].mean()), 3),
                watts=_mean_power(watts, found, first, end),
            )
            for first, end in switches.reshape(-1, 2)
        ]
    return sorted(intervals, key=lambda interval: interval.start)


def _mean_power(watts: Array, found: Scan, first: int, end: int) -> float | None:
    """Over the steps from `first` to `end`, by the windows that cover the most of them."""
    windows = np.arange(max(first - found.span + 1, 0), min(end, len(watts)))
    ends = found.edges[np.minimum(windows + found.span, len(found.edges) - 1)]
    covered = np.minimum(ends, found.edges[end]) - np.maximum(
        ends - found.window, found.edges[first]
    )
    most = covered > covered.max() - found.window / found.span / 2
    mean = watts[windows[most]].sum() * found.window / covered[most].sum()
    return None if np.isnan(mean) else round(float(mean), 1)


def _write(timeline: Timeline, out: Path, simulated: bool) -> None:
    if out.suffix.lower() == ".csv":
        text = io.StringIO()
        table = csv.DictWriter(text, list(Interval.model_fields))
        table.writeheader()
        table.writerows(interval.model_dump() for interval in timeline.intervals)
        write_file(out, text.getvalue().encode())
    else:
        from sns_models.html import picture
        from sns_models.waveforms.figures import draw_timeline

        write_file(out, picture(draw_timeline(timeline, simulated), out.suffix[1:].lower()))

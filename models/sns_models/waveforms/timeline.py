"""From what a follower found to what ran when, and to the account of the measured power."""

from collections import defaultdict

import numpy as np

from sns_models.waveforms.logbook import Energy, Logbook
from sns_models.waveforms.results import Timeline
from sns_models.waveforms.rows import UNKNOWN, Interval, Power, Total, tenths

_HOUR = 3600


def make_timeline(
    logbook: Logbook, recording: str, notes: list[str], *, simulated: bool, generation: bool
) -> Timeline:
    """The intervals of a recording that was followed to its end, and what they leave."""
    named = Energy(draw for draws in logbook.named.values() for draw in draws)
    measured = Energy(logbook.measured)
    runs = sorted((run for run, _ in logbook.runs), key=lambda run: run.start)
    runs = [run for run in runs if run.time > run.start]
    starts, ends = np.array([(run.start, run.time) for run in runs]).reshape(-1, 2).T
    during = measured.between(starts, ends) / (ends - starts)
    unexplained = during - named.between(starts, ends) / (ends - starts)
    rows = [
        Interval(
            label=run.label or UNKNOWN,
            start=run.start,
            end=run.time,
            probability=run.probability,
            watts=run.watts,
            measured_watts=tenths(during[number]),
            unexplained_watts=tenths(unexplained[number]),
            device=run.device,
            watt_hours=run.watt_hours,
        )
        for number, run in enumerate(runs)
    ]

    edges, watts = logbook.steps()
    duration, joules = float(edges[-1]), float(watts @ np.diff(edges))
    left = watts - named.watts(edges)
    if not generation:
        # A load's power is a mean from change to change, which a single step may fall short of.
        left = np.maximum(left, np.minimum(watts, 0))
    named_joules = sum(own for run, own in logbook.runs if run.label is not None)
    rest_joules = joules - sum(own for _, own in logbook.runs)
    return Timeline(
        recording=recording,
        duration=duration,
        intervals=[row for row in rows if row.label != UNKNOWN],
        unknown=[row for row in rows if row.label == UNKNOWN],
        totals=_totals(logbook),
        measured_watts=tenths(joules / duration),
        unexplained_watts=tenths((joules - named_joules) / duration),
        measured_watt_hours=round(joules / _HOUR, 4),
        rest_watt_hours=round(rest_joules / _HOUR, 4) + 0.0,  # Adding 0 turns -0.0 into 0.0.
        power=Power(
            edges=edges.round(3).tolist(),
            measured_watts=(watts.round(1) + 0.0).tolist(),
            unexplained_watts=(left.round(1) + 0.0).tolist(),
        ),
        notes=notes,
        simulated=simulated,
    )


def _totals(logbook: Logbook) -> list[Total]:
    """For each label, and then for each unknown device, from the most energy to the least."""
    sums: dict[tuple[str, str | None], list[tuple[float, float]]] = defaultdict(list)
    for run, joules in logbook.runs:
        if run.time > run.start:
            key = (UNKNOWN, run.device) if run.label is None else (run.label, None)
            sums[key].append((run.time - run.start, joules))
    totals = [
        Total(
            label=label,
            device=device,
            runs=len(own),
            seconds=round(sum(seconds for seconds, _ in own), 3),
            watt_hours=round(sum(joules for _, joules in own) / _HOUR, 4),
        )
        for (label, device), own in sums.items()
    ]
    return sorted(totals, key=lambda total: (total.label == UNKNOWN, -total.watt_hours))

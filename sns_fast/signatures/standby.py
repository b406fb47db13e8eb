"""Find the recordings in which an appliance does not work, by the other recordings of its label.

A microwave that only turns its plate looks like any small steady load. What gives it away is that
another recording shows the same state beside the real work.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, product

import numpy as np

from sns_fast.base.units import BoolArray, Float32Array, FloatArray
from sns_fast.kernels.standby import STANDBY, find_standby
from sns_fast.kernels.steady import FEWEST_STEADY
from sns_fast.recordings.source import Mark
from sns_fast.settings.config import Normalization
from sns_fast.signatures.library import Outcome, Survey
from sns_fast.signatures.survey import measure

# A device's lowest setting takes more than this share of its highest. Even a hair dryer's cold air
# takes a tenth.
_LEAST_SETTING = 1 / 20
_STEP = 1.15  # Two states are alike if their watts and amperes are at most one such factor apart.


def standby_cycles(current: Float32Array, settings: Normalization) -> BoolArray:
    """For each cycle of one signature's current, whether it is standby or warm-up."""
    _, power = measure(current.reshape(-1, settings.cycle), settings)
    return find_standby(power)[0]


def mark_standby(
    outcomes: list[Outcome], surveys: list[Survey], settings: Normalization
) -> list[Outcome]:
    """Work out the marks of standby again for the kept recordings, which are sorted by label."""
    if not settings.drop_standby:
        return [
            _without_marks(outcome, Mark.PARTLY_STANDBY, Mark.ONLY_STANDBY) for outcome in outcomes
        ]
    outcomes = [_without_marks(outcome, Mark.ONLY_STANDBY) for outcome in outcomes]
    causes: dict[int, str] = {}
    for _, group in groupby(range(len(outcomes)), key=lambda at: outcomes[at].label):
        causes.update(_only_standby_among(list(group), outcomes, surveys))
    for at, (outcome, survey) in enumerate(zip(outcomes, surveys, strict=True)):
        if survey.standby > 0 and survey.working < min(FEWEST_STEADY, survey.standby):
            causes[at] = f"it works for only {survey.working} cycles, and otherwise idles"
        if at in causes:
            marks = (*outcome.marks, Mark.ONLY_STANDBY)
            outcomes[at] = replace(outcome, marks=marks, detail=causes[at])
        elif survey.standby > 0 and Mark.PARTLY_STANDBY not in outcome.marks:
            outcomes[at] = replace(outcome, marks=(*outcome.marks, Mark.PARTLY_STANDBY))
    return outcomes


def _without_marks(outcome: Outcome, *stale: Mark) -> Outcome:
    if not outcome.marks or set(stale).isdisjoint(outcome.marks):
        return outcome
    marks = tuple(mark for mark in outcome.marks if mark not in stale)
    return replace(outcome, marks=marks, detail="")


def _only_standby_among(
    members: list[int], outcomes: list[Outcome], surveys: list[Survey]
) -> Iterator[tuple[int, str]]:
    """Yield each of one label's recordings that shows only standby, with the evidence."""
    watts = {at: float(surveys[at].states[0, 0]) for at in members}
    usual = sorted(watts.values())[3 * len(members) // 4]  # This is the upper quartile.
    weak = [at for at in members if watts[at] < STANDBY * usual]
    if not weak:
        return
    shown_by: dict[tuple[int, ...], int] = {}
    strongest: dict[str | None, int] = {}
    # Of the recordings that show a standby state beside their work, the strongest is remembered.
    for at in sorted(members, key=watts.__getitem__):
        strongest[outcomes[at].device] = at
        if len(surveys[at].states) > 1:
            shown_by |= dict.fromkeys(_steps(surveys[at].states[1:]), at)
    for at in weak:
        # Look for a much stronger recording that has this one's state as its standby.
        power, current = _steps(surveys[at].states[:1])[0]
        around = product(range(power - 1, power + 2), range(current - 1, current + 2))
        seen = [shown_by[state] for state in around if state in shown_by]
        example = max(seen, key=watts.__getitem__, default=at)
        own = at if outcomes[at].device is None else strongest[outcomes[at].device]
        if watts[at] < STANDBY * watts[example]:
            other, relation = example, "is the standby or warm-up of"
        elif watts[at] < _LEAST_SETTING * watts[own]:
            other, relation = own, "is standby beside the same device in"
        else:
            continue
        name = outcomes[other].full_name
        yield at, f"{watts[at]:,.0f} W {relation} {name}, which works at {watts[other]:,.0f} W"


def _steps(states: FloatArray) -> list[tuple[int, ...]]:
    """Rows of watts and amperes as whole steps on a logarithmic scale."""
    steps = np.round(np.log(np.maximum(states, 1e-9)) / np.log(_STEP)).astype(int)
    return list(map(tuple, steps.tolist()))

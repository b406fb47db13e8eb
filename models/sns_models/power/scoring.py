"""Score a power model's estimates, and choose the stretches of them that a report shows."""

from dataclasses import dataclass

import numpy as np

from sns_fast.toolkit import (
    BoolArray,
    Float32Array,
    Int64Array,
    PowerScores,
    StatusScores,
    score_power,
    score_status,
    stretches,
)
from sns_models.power.estimates import Estimates
from sns_models.power.facts import ApplianceFacts, PowerFacts
from sns_models.power.rows import NO_APPLIANCE, ApplianceScore, Baseline, Confusion, Excerpt

_EXCERPT_SAMPLES = 480
_EXCERPT_SECONDS = 3 * 3600
_EXCERPT_STEPS = 32


@dataclass(frozen=True)
class Outputs:
    """The truth and the estimates of several houses, one after another.

    `power` and `status` have the shape (time, appliances), and are NaN where they are unknown.
    """

    aggregate: Float32Array
    days: Int64Array
    """The number of each sample's day. No two houses share one."""
    power: Float32Array
    status: Float32Array
    estimates: Estimates


def score_appliances(
    outputs: Outputs, facts: PowerFacts, method: str | None, rows: slice = slice(None)
) -> dict[str, ApplianceScore]:
    """Score each appliance that has readings in these rows."""
    scores = {}
    for column, (name, fitted) in enumerate(facts.appliances.items()):
        known = np.isfinite(outputs.power[rows, column])
        if known.any():
            scores[name] = _score_appliance(outputs, rows, column, known, fitted, method)
    return scores


def _score_appliance(
    outputs: Outputs,
    rows: slice,
    column: int,
    known: BoolArray,
    fitted: ApplianceFacts,
    method: str | None,
) -> ApplianceScore:
    def scored(values: Float32Array) -> Float32Array:
        return values[rows, column][known]

    found, days = outputs.estimates, outputs.days[rows][known]
    watts, on = scored(outputs.power), scored(outputs.status) == 1

    def of_status(
        status: Float32Array | None, confidence: Float32Array | None
    ) -> StatusScores | None:
        if status is None or confidence is None:
            return None
        return score_status(on, scored(status) == 1, scored(confidence))

    def of_power(power: Float32Array | None) -> PowerScores | None:
        return None if power is None else score_power(watts, scored(power), days)

    status = of_status(found.status, found.probability)
    status_from_power = of_status(found.status_from_power, found.power)
    power, power_from_status = of_power(found.power), of_power(found.power_from_status)
    median = float(np.median(watts))
    return ApplianceScore(
        **dict(status or status_from_power or ()),
        **dict(power or power_from_status or ()),
        method=method or fitted.method,
        status_from="status head" if status else "power head",
        power_from="power head" if power else "status head",
        samples=len(on),
        on_samples=int(np.count_nonzero(on)),
        activations=len(stretches(outputs.status[rows, column] == 1)),
        status_from_power=status_from_power,
        power_from_status=power_from_status,
        baseline=Baseline(
            **dict(score_status(on, np.ones_like(on), np.ones_like(watts))),
            **dict(score_power(watts, np.full(len(on), fitted.mean), days)),
            mae_of_zero=watts.mean(dtype=np.float64),
            mae_of_best=np.abs(watts - median).mean(dtype=np.float64),
            best_watts=median,
        ),
    )


def confusion_of(truth: Float32Array, predicted: Float32Array, names: list[str]) -> Confusion:
    """Find which appliances are taken for which. Both statuses have shape (time, appliances)."""
    on, off, said = (np.ascontiguousarray(a.T) for a in (truth == 1, truth == 0, predicted == 1))
    columns = [column for column in range(len(names)) if on[column].any() or off[column].any()]
    moments = {names[column]: on[column] for column in columns} | {NO_APPLIANCE: ~on.any(axis=0)}
    confusion: Confusion = {}
    for running, when in moments.items():
        confusion[running] = {}
        for column in columns:
            counted = when if names[column] == running else when & off[column]
            total = np.count_nonzero(counted)
            share = np.count_nonzero(counted & said[column]) / total if total else None
            confusion[running][names[column]] = share
    return confusion


def excerpts_of(outputs: Outputs, facts: PowerFacts) -> list[Excerpt]:
    """For each appliance that has a meter, choose some hours in which it is ON most."""
    size = max(_EXCERPT_SAMPLES, _EXCERPT_SECONDS // facts.period)
    step = size // _EXCERPT_STEPS
    starts = np.arange(0, len(outputs.aggregate), step)
    found, excerpts = outputs.estimates, []
    for column, name in enumerate(facts.appliances):
        known = np.isfinite(outputs.power[:, column])
        if not known.any():
            continue
        # Only the truth is used, so that the choice cannot flatter the model. If the appliance is
        # never ON, the small weight of each known sample still finds hours with readings.
        weights = np.where(known, 1e-6, 0.0)
        weights[outputs.status[:, column] == 1] += 1
        counts = np.add.reduceat(weights, starts)
        activity = np.convolve(counts, np.hanning(_EXCERPT_STEPS + 1))[_EXCERPT_STEPS // 2 :]
        first = max(int(activity.argmax()) * step - size // 2, 0)
        shown = np.arange(first, min(first + size, len(outputs.aggregate)))
        excerpts.append(
            Excerpt(
                appliance=name,
                hours=np.arange(len(shown)) * facts.period / 3600,
                aggregate=outputs.aggregate[shown],
                power=outputs.power[shown, column],
                status=outputs.status[shown, column],
                estimated_power=found.best_power[shown, column],
                estimated_status=found.best_status[shown, column],
            )
        )
    return excerpts

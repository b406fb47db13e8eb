"""Score the estimated power of the appliances of a house."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from sns_fast.base.errors import suggest
from sns_fast.base.units import Float64Array, IntArray, Seconds, Watts
from sns_fast.power.days import days_of
from sns_fast.power.households import Household
from sns_fast.power.thresholds import USUAL_RULES, Rule, status_of
from sns_fast.reports.tables import Column, Table
from sns_fast.scoring.labels import require_probabilities
from sns_fast.scoring.power import PowerScores, StatusScores, score_power, score_status

_DAY: Seconds = 86_400
_NO_STATUS = StatusScores(f1=None, precision=None, recall=None, auc=None)
_COLUMNS = {
    "f1": Column("F1", "The harmonic mean of precision and recall, for when it is ON."),
    "baseline_f1": Column("Always on", "The F1 of saying that it is always ON."),
    "mae": Column("MAE", "The mean absolute error of the power.", "W", ",.1f"),
    "mae_of_best": Column("Best constant", "The MAE of the best constant answer.", "W", ",.1f"),
    "energy_error": Column(
        "Energy error", "The error of the total energy, as a share of that energy.", format=".1%"
    ),
    "nde": Column("NDE", "The sum of the squared errors, divided by the sum of the squared power."),
    "daily_energy_error": Column(
        "Daily error", "The mean absolute error of a day's energy.", "kWh"
    ),
}


class OneAppliance(StatusScores, PowerScores):
    """The scores of one appliance. If no rule says when it is ON, those of its status are None."""

    samples: int
    """The number of samples that have a reading. Only these are scored."""
    rule: Rule | None
    """The rule by which it counted as ON."""
    baseline_f1: float | None
    """The F1 of saying that it is always ON."""
    mae_of_zero: Watts
    """The mean absolute error of always answering 0 W."""
    mae_of_best: Watts
    """The mean absolute error of always answering the median, which is the best constant."""


class HouseholdScores(BaseModel):
    """How well the power of each appliance of a house was estimated. `score` returns this."""

    appliances: dict[str, OneAppliance]
    """For each appliance, the fields of `StatusScores` and `PowerScores`, such as `f1` and `mae`.
    `baseline_f1`, `mae_of_zero` and `mae_of_best` are the scores of constant answers."""
    notes: list[str]
    """Sentences on what could not be scored."""

    def tables(self) -> list[Table]:
        """Give the main scores as a table.

        Returns:
            One table with a row for each appliance. The scores of constant answers stand beside the
            model's.
        """
        rows = [
            [name, *(getattr(scores, key) for key in _COLUMNS)]
            for name, scores in self.appliances.items()
        ]
        return [Table("By appliance", [Column("Appliance"), *_COLUMNS.values()], rows, self.notes)]


def score_household(
    truth: Household | Mapping[str, ArrayLike],
    predicted: Mapping[str, ArrayLike],
    status: Mapping[str, ArrayLike],
    rules: Mapping[str, Rule | Watts],
    period: Seconds | None,
) -> HouseholdScores:
    """Score the appliances of a house. `sns_fast.score` describes the arguments."""
    house_days = None
    if isinstance(truth, Household):
        if period not in (None, truth.period):
            raise ValueError(f"the house has a period of {truth.period} s, not {period:g} s")
        house_days = days_of(truth).numbers()
        period = truth.period
        truth = {name: truth.observed(name) for name in truth.power}
    if period is None or not period > 0:
        raise ValueError("give period, the seconds between two samples")
    if not isinstance(predicted, Mapping) or not predicted:
        raise ValueError("predicted must map each appliance to its watts, as truth does")
    for name in (*predicted, *rules):
        if name not in truth:
            raise ValueError(f"the truth has no appliance {name!r}: {suggest(str(name), truth)}")
    if other := [name for name in status if name not in predicted]:
        raise ValueError(f"status has {other[0]!r}, for which predicted has no watts")

    result = HouseholdScores(appliances={}, notes=[])
    for name in predicted:
        watts = np.asarray(truth[name], np.float64)
        estimate = _aligned(predicted[name], watts, f"predicted[{name!r}]")
        probability = None
        if name in status:
            called = f"status[{name!r}]"
            probability = _aligned(status[name], watts, called)
            require_probabilities(probability, called, "take the sigmoid of logits")
        if not np.isfinite(watts).any():
            result.notes.append(f"Not scored, as it has no readings: {name}.")
            continue
        rule = _rule_for(name, watts, rules, period)
        if rule is None:
            result.notes.append(f"To score when the {name} is ON, give its threshold in rules.")
        if house_days is None:
            # Plain arrays have no clock, so their days are counted from the first sample.
            days = (np.arange(len(watts)) * period // _DAY).astype(int)
        else:
            days = house_days
        result.appliances[name] = _score_appliance(watts, estimate, probability, rule, period, days)
    return result


def _aligned(series: ArrayLike, truth: Float64Array, called: str) -> Float64Array:
    """Check that a series has a value wherever the truth is known.

    Otherwise a model could get a better score by leaving out the hard parts.
    """
    values = np.asarray(series, np.float64)
    if truth.ndim != 1 or values.shape != truth.shape:
        raise ValueError(
            f"{called} and its truth must both have the shape (samples,), not {values.shape} and "
            f"{truth.shape}"
        )
    known = np.isfinite(truth)
    if missing := np.count_nonzero(known & ~np.isfinite(values)):
        raise ValueError(f"{called} has no finite value at {missing:,} sample(s) with a reading")
    return values


def _rule_for(
    name: str, watts: Float64Array, rules: Mapping[str, Rule | Watts], period: Seconds
) -> Rule | None:
    if name in rules:
        given = rules[name]
        return given if isinstance(given, Rule) else Rule(float(given))
    if name in USUAL_RULES:
        return USUAL_RULES[name].above_standby(watts, period=period, label=name)
    return None


def _score_appliance(
    watts: Float64Array,
    estimate: Float64Array,
    probability: Float64Array | None,
    rule: Rule | None,
    period: Seconds,
    days: IntArray,
) -> OneAppliance:
    known = np.isfinite(watts)
    status, baseline_f1 = _NO_STATUS, None
    if rule is not None:
        on = status_of(watts, rule, period=period)[known] == 1
        if probability is None:
            claimed = status_of(estimate, rule, period=period)[known] == 1
            status = score_status(on, claimed, estimate[known])
        else:
            status = score_status(on, probability[known] >= 0.5, probability[known])
        always = np.ones_like(on)
        baseline_f1 = score_status(on, always, always).f1
    true = watts[known]
    return OneAppliance(
        **dict(status),
        **dict(score_power(true, estimate[known], days[known])),
        samples=len(true),
        rule=rule,
        baseline_f1=baseline_f1,
        mae_of_zero=score_power(true, np.zeros_like(true)).mae,
        mae_of_best=score_power(true, np.full_like(true, np.median(true))).mae,
    )

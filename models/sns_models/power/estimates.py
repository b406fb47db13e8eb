"""Estimate power and status for one series.

A network has two outputs, called heads: one for power and one for status. Each can also be computed
from the other, which is how a head that was not trained is replaced.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

import sns_fast
from sns_fast import Rule
from sns_fast.toolkit import Float32Array, FloatArray
from sns_models.power.config import PowerConfig
from sns_models.power.facts import PowerFacts
from sns_models.power.windows import slide
from sns_models.runs import Run


@dataclass(frozen=True)
class Estimates:
    """Arrays of shape (time, appliances), with NaN in the gaps.

    An array is None if it would come from a head that was not trained. The appliances' power never
    adds up to more than the aggregate.
    """

    power: Float32Array | None
    probability: Float32Array | None
    status: Float32Array | None
    power_from_status: Float32Array | None
    status_from_power: Float32Array | None

    @property
    def best_power(self) -> Float32Array:
        return np.asarray(self.power_from_status if self.power is None else self.power)

    @property
    def best_status(self) -> Float32Array:
        return np.asarray(self.status_from_power if self.status is None else self.status)


def estimate(run: Run, aggregate: Float32Array, method: str | None = None) -> Estimates:
    """Run the network over watts of shape (time,) at its own period, to evaluate or to predict."""
    facts = run.facts_as(PowerFacts)
    targets = cast(PowerConfig, run.config).targets
    watts, logits = slide(run.network, aggregate, len(facts.appliances))
    power = probability = status = power_from_status = status_from_power = None
    rules = [each.rules[method or each.method] for each in facts.appliances.values()]
    levels = [each.levels[method or each.method] for each in facts.appliances.values()]
    if targets.weight < 1:
        power = capped(watts, aggregate)
        status_from_power = _status(power, rules, facts.period)
    if targets.weight > 0:
        probability = 0.5 + 0.5 * np.tanh(logits / 2)  # the sigmoid, in a form that cannot overflow
        # An appliance is ON where its logit is at least 0.
        logit_rules = [Rule(0)] * len(rules)
        if targets.filter_status:
            logit_rules = [replace(rule, threshold=0) for rule in rules]
        status = _status(logits, logit_rules, facts.period)
        rebuilt = [own.reconstruct(column) for own, column in zip(levels, status.T, strict=True)]
        power_from_status = capped(np.column_stack(rebuilt), aggregate)
    return Estimates(power, probability, status, power_from_status, status_from_power)


def capped(watts: FloatArray, aggregate: Float32Array) -> Float32Array:
    """Scale the appliances down by one factor at each sample where they exceed the aggregate.

    Args:
        watts: The estimates, of shape (time, appliances). Negative ones become 0.
        aggregate: Watts of shape (time,). While the house exports power, the appliances get 0 W.

    Returns:
        Watts of shape (time, appliances).
    """
    result: Float32Array = np.maximum(watts, 0, dtype=np.float32)
    appliances = result.shape[1]
    total = result @ np.ones(appliances, np.float32)
    # A little room is left, so that rounding never takes a sum in float32 past the aggregate.
    room = np.maximum(aggregate, 0) * (1 - 2 * (appliances + 1) * np.finfo(np.float32).eps)
    over = np.flatnonzero(total > room)
    result[over] *= (room[over] / total[over])[:, None]
    return result


def _status(values: Float32Array, rules: list[Rule], period: int) -> Float32Array:
    columns = zip(values.T, rules, strict=True)
    return np.column_stack([sns_fast.status_of(v, rule, period=period) for v, rule in columns])

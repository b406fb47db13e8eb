"""Fit each appliance's rules to the training data, and label houses with them."""

import math
from collections.abc import Collection

import numpy as np

import sns_fast
from sns_fast import ConfigError, Household, Rule
from sns_fast.toolkit import (
    PAPER_RULES,
    USUAL_RULES,
    Float32Array,
    RemixedAppliance,
    Seconds,
    Watts,
    fit_rules,
    joined,
    sharpened,
    stretches,
)
from sns_models.power.config import PowerConfig
from sns_models.power.facts import ApplianceFacts, PowerFacts

_LONGEST_FOR_SHORT_RUNS: Seconds = 60
_LEAST_LENT_SAMPLES = 10
"""If an appliance's usual run has fewer samples than this, its store has blurred its shape."""


def fit_appliances(
    data: sns_fast.Households, trained: dict[str, Household], config: PowerConfig
) -> dict[str, ApplianceFacts]:
    """Fit the rules and levels of each chosen appliance to the training part of each house."""
    own = [name for name in trained if name in set(data)]
    published = USUAL_RULES if config.targets.usual else PAPER_RULES
    given = {
        data.choose_appliances([label], own)[0]: Rule(watts, 60 * off, 60 * on)
        for label, (watts, off, on) in config.targets.at.items()
    }
    fitted = {}
    for label in data.choose_appliances(config.data.appliances, own):
        series = [house.observed(label) for house in trained.values()]
        power = joined(series)
        if np.isnan(power).all():
            if config.data.appliances:
                raise ConfigError(f"{label} has no readings in the training part")
            continue
        at = given.get(label, published.get(label))
        rules = fit_rules(power, period=data.period, at=at, houses=series, label=label)
        method = config.targets.method
        if method is None:
            method = "auto"
            if at and (label in given or _suits_as_default(label, at, power, data.period)):
                method = "at"
        if method not in rules:
            raise ConfigError(
                f"there are no activation times for {label}: give them in [targets.at], "
                "or choose data.appliances"
            )
        at_by_default = method == "at" and not config.targets.method and label not in given
        fitted[label] = facts = ApplianceFacts(
            method=method,
            rules=rules,
            levels={},
            mean=np.nanmean(power, dtype=np.float64),
            spread=max(np.nanstd(power, dtype=np.float64), 1),
            ceiling=_ceiling_of(power, rules[method].threshold),
            above_standby=["auto", "at"] if at_by_default else ["auto"],
        )
        for name in rules:
            asked = None if name == method else name
            status = []
            for watts in series:
                rule = facts.rule_for(label, watts, asked, data.period)
                status.append(sns_fast.status_of(watts, rule, period=data.period))
            facts.levels[name] = sns_fast.levels_of(power, joined(status))
    if not fitted:
        raise sns_fast.StoreError(f"{data.location}: its training houses meter no appliance")
    # An older run, which lacks `usual`, may have such an unused rule and must still resume.
    unused = sorted(given.keys() - fitted.keys())
    if config.targets.usual and unused:
        raise ConfigError(f"targets.at has values for {unused[0]}, which is not trained")
    return fitted


def _suits_as_default(label: str, rule: Rule, power: Float32Array, period: int) -> bool:
    """Whether a published rule may be the default. Those of kettle and microwave often cannot.

    Long bins blur their runs to under the threshold, and a kettle on 120 V never reaches it.
    """
    if label in PAPER_RULES:
        return True
    return period <= _LONGEST_FOR_SHORT_RUNS and bool(np.nanmax(power) >= rule.threshold)


def _ceiling_of(power: Float32Array, threshold: Watts) -> Watts:
    """Round the 99th percentile of the power when ON up to a multiple of 100 W."""
    high = power[power >= threshold]
    watts = np.percentile(high, 99) if len(high) else threshold
    return 100.0 * max(math.ceil(watts / 100), 1)


def remixed_appliances(facts: PowerFacts, lenders: Collection[Household]) -> list[RemixedAppliance]:
    """Describe each appliance for remixing, with the readings that coarser houses can lend it."""
    appliances = []
    for label, fitted in facts.appliances.items():
        lent = []
        for house in lenders:
            watts = house.observed(label)
            watts = watts[np.isfinite(watts)]
            rule = fitted.rule_for(label, watts, None, house.period)
            runs = stretches(sns_fast.status_of(watts, rule, period=house.period) == 1)
            if len(runs) and np.median(runs[:, 1] - runs[:, 0]) >= _LEAST_LENT_SAMPLES:
                lent.append((sharpened(watts, house.period, facts.period), rule))
        rule, high = fitted.rules[fitted.method], fitted.rules["mp"].threshold
        appliances.append(RemixedAppliance(label, rule, high, lent))
    return appliances


def rules_for(house: Household, facts: PowerFacts, method: str | None = None) -> dict[str, Rule]:
    """Return each appliance's rule in one house, where its standby may raise the threshold."""
    return {
        name: fitted.rule_for(name, house.observed(name), method, facts.period)
        for name, fitted in facts.appliances.items()
    }


def join_houses(
    parts: list[Household], facts: PowerFacts, rules: list[dict[str, Rule]] | None = None
) -> tuple[Float32Array, Float32Array]:
    """Join the aggregates and the targets of several houses, with a gap after each house.

    The aggregate has the shape (time,). The targets are watts and status, of shape
    (2, time, appliances), with NaN where they are unknown. Each part is labelled by its `rules`,
    which by default are those of `rules_for`.
    """
    rules = rules or [rules_for(part, facts) for part in parts]
    gap = np.full((2, 1, len(facts.appliances)), np.nan, np.float32)
    pieces = []
    for part, own in zip(parts, rules, strict=True):
        outage = np.isnan(part.aggregate)
        power = [np.where(outage, np.float32(np.nan), part.observed(name)) for name in own]
        status = [
            sns_fast.status_of(watts, rule, period=facts.period)
            for watts, rule in zip(power, own.values(), strict=True)
        ]
        pieces += [np.array([power, status]).transpose(0, 2, 1), gap]
    return joined([part.aggregate for part in parts]), np.concatenate(pieces, axis=1)

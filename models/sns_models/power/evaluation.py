"""Score a power model on the test parts of the houses that it saw, and on those that it did not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

import sns_fast
from sns_fast import Household
from sns_fast.toolkit import Array, PathName, Progress, counter
from sns_models.power.estimates import Estimates, estimate
from sns_models.power.metrics import PowerScores, StatusScores, score_power, score_status
from sns_models.power.task import ApplianceFacts, PowerFacts, join_houses, part_of
from sns_models.power.windows import stretches
from sns_models.runs import Run, RunError


class Baseline(StatusScores, PowerScores):
    """Of saying that it is always on, and that it takes its mean power in training."""

    mae_of_zero: float


class ApplianceScore(StatusScores, PowerScores):
    """Each main score comes from its own head or, if that is untrained, from the other."""

    method: str
    status_from: Literal["status head", "power head"]
    power_from: Literal["status head", "power head"]
    samples: int
    on_samples: int
    activations: int
    status_from_power: StatusScores | None
    power_from_status: PowerScores | None
    baseline: Baseline


class PowerEvaluation(BaseModel):
    """Scores pooled over houses."""

    model: str
    data: str
    split: str
    simulated: bool
    houses: list[str]
    seen: bool
    """Whether the earlier parts of `houses` were trained on."""
    appliances: dict[str, ApplianceScore]
    unseen_houses: list[str]
    unseen: dict[str, ApplianceScore]
    notes: list[str]
    report: str | None = None


@dataclass(frozen=True)
class Outputs:
    """Houses end to end: what was true, and what was estimated."""

    aggregate: Array
    power: Array
    status: Array
    estimates: Estimates


def evaluate(
    run: Run, data: PathName, *, split: str, progress: Progress, method: str | None = None
) -> tuple[PowerEvaluation, Callable[[], str]]:
    """The scores, and a function that renders their report."""
    facts: PowerFacts = run.facts
    store = sns_fast.open_households(data)
    _check(run, store, str(data), split, method)
    own = store.fingerprint == run.record.data_digest
    if own:
        known, unseen = {name: name for name in facts.scored}, facts.held_out
    else:
        known = {name: same for name in store if (same := facts.recognize(name, store[name]))}
        unseen = [name for name in store if name not in known]
    seen = list(known)
    notes = ["The data is simulated."] * store.simulated
    notes += ["The model was trained on simulated houses."] * (facts.simulated > store.simulated)
    if seen and not own:
        notes.append(f"Scored only after the dates that were trained on: {', '.join(seen)}.")

    def part(name: str) -> Household:
        early, late = facts.bounds[known[name]]
        return part_of(store[name], *((late, None) if split == "test" else (early, late)))

    groups = [list(map(part, seen)), [store[name] for name in unseen] if split == "test" else []]
    advance = counter(progress, "scoring", sum(map(len, groups)))
    scored = []
    for names, houses in zip((seen, unseen), groups, strict=True):
        if traces := houses and _trace(run, houses, method):
            scored += [(names, scores, traces)] if (scores := _score(run, traces, method)) else []
        advance(len(houses))
    if not scored:
        raise RunError(f"{data}: has no {split} samples of the appliances of {run.path}")
    (names, scores, _), *rest = scored
    result = PowerEvaluation(
        model=run.record.model,
        data=str(data),
        split=split,
        simulated=store.simulated,
        houses=names,
        seen=names is seen,
        appliances=scores,
        unseen_houses=rest[0][0] if rest else [],
        unseen=rest[0][1] if rest else {},
        notes=notes,
    )

    def render() -> str:
        from sns_models.power.report import render_report

        return render_report(result, run, [traces for _, _, traces in scored])

    return result, render


def _check(run: Run, store: sns_fast.Households, data: str, split: str, method: str | None) -> None:
    facts: PowerFacts = run.facts
    if store.period != facts.period:
        raise RunError(
            f"{data}: its period is {store.period} s, and that of {run.path} is {facts.period} s"
        )
    if split not in ("test", "validation"):
        raise RunError(f"a power model is scored on the split test or validation, not {split!r}")
    if method is not None and any(
        method not in fitted.rules for fitted in facts.appliances.values()
    ):
        raise RunError(f"{run.path}: not every appliance has a rule of the method {method!r}")
    own = {fitted.method for fitted in facts.appliances.values()}
    if method is not None and own != {method} and run.record.config["targets"]["weight"] > 0:
        raise RunError(
            f"{run.path}: its status head has learnt other labels than those of {method}"
        )


def _trace(run: Run, houses: list[Household], method: str | None) -> Outputs:
    aggregate, targets = join_houses(houses, run.facts, method)
    return Outputs(aggregate, targets[0], targets[1], estimate(run, aggregate, method))


def _score(run: Run, traces: Outputs, method: str | None) -> dict[str, ApplianceScore]:
    scores = {}
    for column, name in enumerate(run.facts.appliances):
        known = np.isfinite(traces.power[:, column]) & np.isfinite(traces.aggregate)
        if known.any():
            scores[name] = _score_appliance(
                traces, known, column, run.facts.appliances[name], method
            )
    return scores


def _score_appliance(
    traces: Outputs, known: Array, column: int, fitted: ApplianceFacts, method: str | None
) -> ApplianceScore:
    found = traces.estimates
    watts, on = traces.power[known, column], traces.status[known, column] == 1

    def of_status(status: Array | None, confidence: Array | None) -> StatusScores | None:
        if status is None or confidence is None:
            return None
        return score_status(on, status[known, column] == 1, confidence[known, column])

    def of_power(power: Array | None) -> PowerScores | None:
        return None if power is None else score_power(watts, power[known, column])

    status, crossed_status = (
        of_status(found.status, found.probability),
        of_status(found.status_from_power, found.power),
    )
    power, crossed_power = of_power(found.power), of_power(found.power_from_status)
    always = np.ones_like(on)
    return ApplianceScore(
        **dict(status or crossed_status or ()),
        **dict(power or crossed_power or ()),
        method=method or fitted.method,
        status_from="status head" if status else "power head",
        power_from="power head" if power else "status head",
        samples=len(on),
        on_samples=int(on.sum()),
        activations=len(stretches(known & (traces.status[:, column] == 1))),
        status_from_power=crossed_status,
        power_from_status=crossed_power,
        baseline=Baseline(
            **dict(score_status(on, always, always)),
            **dict(score_power(watts, np.full(len(on), fitted.mean))),
            mae_of_zero=watts.mean(dtype=np.float64),
        ),
    )

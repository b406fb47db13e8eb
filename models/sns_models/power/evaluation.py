"""Score a power model on the test parts of the houses that it saw, and on those that it did not."""

from dataclasses import dataclass, field, replace

import numpy as np

import sns_fast
from sns_fast import Household, Rule
from sns_fast.toolkit import PathName, Progress, counter, days_of, rebin
from sns_models.power.estimates import estimate
from sns_models.power.facts import PowerFacts
from sns_models.power.periods import coarse_meters, is_too_coarse, seconds_between_readings
from sns_models.power.recognition import Recognizer, Verdict
from sns_models.power.results import PowerEvaluation
from sns_models.power.rows import TITLES, Group
from sns_models.power.scoring import Outputs, confusion_of, excerpts_of, score_appliances
from sns_models.power.targets import join_houses, rules_for
from sns_models.runs import Run, RunError
from sns_models.tasks import Options

SIMULATED = "The data is simulated."


@dataclass(frozen=True)
class EvaluateOptions(Options):
    """See `sns_models.evaluate`."""

    split: str = "test"
    method: str | None = None


@dataclass
class _Plan:
    """What is to be scored of each house of a store."""

    parts: dict[str, Household] = field(default_factory=dict)
    """The dates of each house that may be scored."""
    rules: dict[str, dict[str, Rule]] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    unscored: dict[str, str] = field(default_factory=dict)
    """For each other house, the reason why it is not scored."""
    notes: list[str] = field(default_factory=list)


def evaluate(
    run: Run, data: PathName, options: EvaluateOptions, progress: Progress
) -> PowerEvaluation:
    """Do the work of `sns_models.evaluate` for a power model."""
    split, method = options.split, options.method
    store = sns_fast.open_households(data)
    _check(run, store, str(data), split, method)
    facts = run.facts_as(PowerFacts)
    plan = _plan(run, store, split, method)
    if not plan.parts:
        reasons = "; ".join(f"{name} {reason}" for name, reason in plan.unscored.items())
        raise RunError(f"{data}: has no {split} samples of the appliances of {run.path}: {reasons}")
    advance = counter(progress, "scoring", len(plan.parts))
    groups, excerpts, by_house, confusion = [], [], {}, {}
    for standing in TITLES:
        names = [name for name in plan.parts if plan.verdicts[name].standing == standing]
        if not names:
            continue
        outputs, rows = _outputs(run, plan, names, method)
        pooled = score_appliances(outputs, facts, method)
        if len(names) == 1:
            by_house[names[0]] = pooled
        else:
            for name in names:
                by_house[name] = score_appliances(outputs, facts, method, rows[name])
        groups.append(Group(standing, names, pooled))
        labels = list(facts.appliances)
        confusion[standing] = confusion_of(outputs.status, outputs.estimates.best_status, labels)
        excerpts.append(excerpts_of(outputs, facts))
        advance(len(names))
    scored = {label for group in groups for label in group.scores}
    first, others = groups[0], {group.standing: group for group in groups[1:]}
    unseen, uncertain = others.get("unseen"), others.get("uncertain")
    result = PowerEvaluation(
        model=run.record.model,
        data=str(data),
        split=split,
        simulated=store.simulated,
        houses=first.houses,
        seen=None if first.standing == "uncertain" else first.standing == "seen",
        appliances=first.scores,
        unseen_houses=unseen.houses if unseen else [],
        unseen=unseen.scores if unseen else {},
        uncertain_houses=uncertain.houses if uncertain else [],
        uncertain=uncertain.scores if uncertain else {},
        unscored=plan.unscored,
        by_house=by_house,
        confusion=confusion,
        not_in_data=[label for label in facts.appliances if label not in scored],
        not_in_run=[label for label in store.appliances if label not in facts.appliances],
        notes=_notes(run, store, plan, method),
    )
    if result.not_in_data:
        left_out = ", ".join(result.not_in_data)
        result.notes.append(f"Left out, as the scored houses have no readings of them: {left_out}.")
    if result.not_in_run:
        left_out = ", ".join(result.not_in_run)
        result.notes.append(f"Left out, as the run has not learnt them: {left_out}.")
    origins = [store.origin_of(name) or "" for name in plan.parts]
    measured = not all(origin.startswith("simulated/") for origin in origins)
    return result.with_excerpts(excerpts, measured=measured)


def _outputs(
    run: Run, plan: _Plan, names: list[str], method: str | None
) -> tuple[Outputs, dict[str, slice]]:
    """Return the truth and the estimates of these houses, joined, and the rows of each house."""
    facts, parts = run.facts_as(PowerFacts), [plan.parts[name] for name in names]
    aggregate, targets = join_houses(parts, facts, [plan.rules[name] for name in names])
    days, rows = np.zeros(len(aggregate), np.int64), {}
    first_row = first_day = 0
    for name, part in zip(names, parts, strict=True):
        rows[name] = slice(first_row, first_row + len(part.aggregate))
        own = days_of(part)
        days[rows[name]] = first_day + own.numbers()
        first_day += len(own.dates)
        first_row = rows[name].stop + 1  # a gap follows each house
    estimates = estimate(run, aggregate, method)
    return Outputs(aggregate, days, targets[0], targets[1], estimates), rows


def _plan(run: Run, store: sns_fast.Households, split: str, method: str | None) -> _Plan:
    facts = run.facts_as(PowerFacts)
    is_training_store = store.fingerprint == run.record.data_digest
    recognizer, plan = Recognizer(run, store), _Plan()
    for name in store:
        if is_training_store and name not in (*facts.scored, *facts.held_out):
            plan.unscored[name] = "is not among those that the run scores or holds out"
            if np.isnan(store[name].aggregate).all():
                plan.unscored[name] = "has no aggregate"
            continue
        house = _without_coarse_meters(name, store[name], facts, plan.notes)
        if reason := _why_unscored(house, facts):
            plan.unscored[name] = reason
            continue
        verdict = recognizer.judge(name, house)
        house = rebin(house, facts.period)
        part = recognizer.part(house, verdict, split)
        if not _why_unscored(part, facts):
            plan.parts[name], plan.verdicts[name] = part, verdict
            plan.rules[name] = rules_for(house, facts, method)
        elif split == "validation":
            plan.unscored[name] = "has no readings on the dates that validated the run"
        else:
            plan.unscored[name] = (
                f"has no readings beyond the dates of {_repeated(verdict)} that were trained on"
            )
    return plan


def _without_coarse_meters(
    name: str, house: Household, facts: PowerFacts, notes: list[str]
) -> Household:
    """Keep only those of the run's appliances whose meters are fast enough to score against."""
    power = {label: house.power[label] for label in facts.appliances if label in house.power}
    if not is_too_coarse(seconds_between_readings(house), facts.period):
        for label, seconds in coarse_meters(house, facts.period).items():
            if power.pop(label, None) is not None:
                notes.append(
                    f"The {label} of {name} is not scored, as it is read only every {seconds:g} s."
                )
    return replace(house, power=power)


def _why_unscored(house: Household, facts: PowerFacts) -> str | None:
    """Say why a house cannot be scored, or return None if it can."""
    if not np.isfinite(house.aggregate).any():
        return "has no aggregate"
    seconds = seconds_between_readings(house)
    if is_too_coarse(seconds, facts.period):
        return f"is read every {seconds:g} s, which is too seldom for a model of {facts.period} s"
    if not any(np.isfinite(house.observed(name)).any() for name in facts.appliances):
        return "meters none of the run's appliances"
    return None


def _repeated(verdict: Verdict) -> str:
    return " and ".join(dict.fromkeys(name for name, _ in verdict.repeats))


def _notes(run: Run, store: sns_fast.Households, plan: _Plan, method: str | None) -> list[str]:
    facts = run.facts_as(PowerFacts)
    is_training_store = store.fingerprint == run.record.data_digest
    notes = []
    if store.simulated:
        notes.append(SIMULATED)
    elif facts.simulated:
        notes.append("The model was trained on simulated houses.")
    if store.period != facts.period:
        notes.append(
            f"The store's bins of {store.period} s were brought to the model's {facts.period} s."
        )
    notes += plan.notes
    undecided: dict[str, list[str]] = {}
    for name, verdict in plan.verdicts.items():
        if verdict.undecided:
            undecided.setdefault(", ".join(verdict.undecided), []).append(name)
        is_only_itself = is_training_store and verdict.repeats == [(name, 0)]
        if verdict.repeats and not is_only_itself:
            notes.append(
                f"{name} is or repeats the run's {_repeated(verdict)}, so it counts as seen, and "
                "the dates that were trained on are left out."
            )
        for label, rule in plan.rules[name].items():
            if rule != facts.appliances[label].rules[method or facts.appliances[label].method]:
                notes.append(
                    f"To keep its standby OFF, the {label} of {name} is ON from "
                    f"{rule.threshold:,.0f} W."
                )
    for others, names in undecided.items():
        notes.append(
            f"Neither dates in common nor a published source tell {', '.join(names)} from the "
            f"run's {others}. No repeat of the training data was found, so all dates are scored."
        )
    reasons: dict[str, list[str]] = {}
    for name, reason in plan.unscored.items():
        reasons.setdefault(reason, []).append(name)
    notes += [
        f"Not scored, as it {reason}: {', '.join(names)}." for reason, names in reasons.items()
    ]
    return notes


def _check(run: Run, store: sns_fast.Households, data: str, split: str, method: str | None) -> None:
    facts = run.facts_as(PowerFacts)
    if is_too_coarse(store.period, facts.period):
        raise RunError(
            f"{data}: its period is {store.period} s, which is too coarse for {run.path}, trained "
            f"at {facts.period} s; import finer readings, or train at that period"
        )
    if split not in ("test", "validation"):
        raise RunError(f"a power model is scored on the split test or validation, not {split!r}")
    if method is None:
        return
    if any(method not in fitted.rules for fitted in facts.appliances.values()):
        raise RunError(f"{run.path}: not every appliance has a rule of the method {method!r}")
    trained_methods = {fitted.method for fitted in facts.appliances.values()}
    if trained_methods != {method} and run.record.config["targets"]["weight"] > 0:
        raise RunError(
            f"{run.path}: its status head has learnt other labels than those of {method}"
        )

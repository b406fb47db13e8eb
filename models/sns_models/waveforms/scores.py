"""Compute the scores of an evaluation from what was predicted and what was true."""

from dataclasses import dataclass, field

import numpy as np

import sns_fast
from sns_fast.toolkit import BoolArray, FloatArray, Watts, f1
from sns_models.runs import Run
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.results import Evaluation
from sns_models.waveforms.rows import Confusion, KindScore, LabelScore, LoadsScore


@dataclass
class Scored:
    """What was predicted and what was true. Most arrays have the shape (examples, labels)."""

    labels: list[str]
    """The labels that are scored."""
    probability: FloatArray
    truth: BoolArray
    steady: BoolArray
    """Where a label is on, and none of its devices switches."""
    all_steady: BoolArray
    """Whether no load switches, not even one of the background. Its shape is (examples,)."""
    confusions: list[Confusion]
    unknown_labels: list[str]
    absent_labels: list[str] = field(default_factory=list)
    watts: FloatArray | None = None
    true_watts: FloatArray | None = None
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    devices: int | None = None
    devices_seen: int | None = None
    measured_watts: Watts | None = None
    unexplained_watts: Watts | None = None


def summarize(run: Run, scored: Scored, where: str, split: str) -> Evaluation:
    """Score the predictions at the run's threshold. `where` and `split` name the data."""
    facts = run.facts_as(WaveformFacts)
    threshold = run.outcome.thresholds["presence"]
    named = scored.probability > threshold
    common = sns_fast.score(scored.truth, named, labels=scored.labels)

    # An example with nothing on has no F1, so the scores below leave it out.
    has_loads = scored.truth.any(axis=1)
    truth, predicted = scored.truth[has_loads], named[has_loads]
    steady, all_steady = scored.steady[has_loads], scored.all_steady[has_loads]
    loads = truth.sum(axis=1)
    by_example = f1(truth, predicted, 1)
    baseline = f1(truth, np.ones_like(truth), 1)
    by_w = {
        w: LoadsScore(**dict(own), steady_f1=_mean(by_example[(loads == w) & all_steady]))
        for w, own in common.by_w.items()
    }

    def score_kind(examples: BoolArray, on: BoolArray) -> KindScore:
        return KindScore(
            examples=int(examples.sum()),
            f1=_mean(by_example[examples]),
            baseline_f1=_mean(baseline[examples]),
            loads=int(on.sum()),
            recall=_mean(predicted[on]),
        )

    # These are the errors of the model and of always saying 0 W. A model that estimates no power
    # has no rows here, and so its means are None.
    errors = np.empty((2, 0, truth.shape[1]))
    if scored.watts is not None and scored.true_watts is not None:
        estimates = [np.where(named, scored.watts.clip(0), 0), np.zeros_like(scored.watts)]
        errors = np.abs(np.stack(estimates) - scored.true_watts)[:, has_loads]
    model_errors, zero_errors = errors
    labels = {
        name: LabelScore(
            support=own.support,
            f1=own.f1,
            rms=facts.rms_of(name),
            mae=_mean(model_errors[:, n]),
            mae_of_zero=_mean(zero_errors[:, n]),
            precision=own.precision,
            recall=own.recall,
        )
        for n, (name, own) in enumerate(common.labels.items())
    }
    return Evaluation(
        model=run.record.model,
        data=where,
        split=split,
        simulated=scored.simulated,
        examples=len(truth),
        threshold=threshold,
        f1=common.f1,
        f1_over_w=common.f1_over_w,
        macro_f1=common.macro_f1,
        baseline_f1=common.baseline_f1,
        steady=score_kind(all_steady, steady),
        switching=score_kind(~all_steady, truth & ~steady),
        empty=common.empty,
        false_alarms=common.false_alarms,
        mae=_mean(model_errors),
        mae_of_zero=_mean(zero_errors),
        by_w=by_w,
        labels=labels,
        confusions=scored.confusions,
        unknown_labels=scored.unknown_labels,
        absent_labels=scored.absent_labels,
        devices=scored.devices,
        devices_seen=scored.devices_seen,
        measured_watts=scored.measured_watts,
        unexplained_watts=scored.unexplained_watts,
        notes=_notes(scored, facts, common.empty, common.false_alarms),
    )


def _notes(scored: Scored, facts: WaveformFacts, empty: int, alarms: int) -> list[str]:
    notes = []
    if scored.simulated:
        notes.append("The data is simulated.")
    elif facts.simulated:
        notes.append("The model was trained on simulated recordings.")
    if unknown := ", ".join(scored.unknown_labels):
        notes.append(f"The model does not know, and is not scored on: {unknown}.")
    if absent := ", ".join(scored.absent_labels):
        notes.append(f"The store has no such label, so the model is not scored on: {absent}.")
    if empty:
        notes.append(f"Not scored: {empty} window(s) with nothing on, {alarms} with a false alarm.")
    return notes + scored.notes


def _mean(values: FloatArray | BoolArray) -> float | None:
    return float(values.mean(dtype=np.float64)) if values.size else None

"""Score a run on a test split, or on measured mixtures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel

import sns_fast
from sns_fast import Array, Progress, counter
from sns_models.runs import Run, RunError
from sns_models.waveforms.data import Mixtures
from sns_models.waveforms.metrics import f1
from sns_models.waveforms.task import WaveformFacts, infer
from sns_models.waveforms.windows import Scan, scan

_UNNAMED: list[Any] = [None]


class LoadsScore(BaseModel):
    """The examples with one number of loads."""

    examples: int
    f1: float
    baseline_f1: float


class LabelScore(BaseModel):
    """One label. Its F1 is None if it is never on and never predicted."""

    support: int
    f1: float | None
    rms: float


class Evaluation(BaseModel):
    """Scores at the threshold that was tuned on validation data."""

    model: str
    data: str
    split: str
    simulated: bool
    examples: int
    threshold: float
    f1: float
    """The mean over examples, which is the paper's mean over w weighted by their examples."""
    f1_over_w: float
    """The plain mean over w."""
    macro_f1: float
    """The mean over the labels that occur."""
    baseline_f1: float
    """Of saying that everything is on."""
    by_w: dict[int, LoadsScore]
    labels: dict[str, LabelScore]
    devices: int | None
    devices_seen: int | None
    """How many of the scored `devices` were in training; None if they have no names."""
    notes: list[str]
    report: str | None = None


@dataclass
class _Scored:
    probability: Array
    truth: Array
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    devices: int | None = None
    devices_seen: int | None = None

    def count_seen(self, names: set[str | None], facts: WaveformFacts, split: str) -> None:
        if None in names or not facts.devices:
            self.notes.append(
                f"The {split} devices have no names, and may have been seen in training."
            )
            return
        devices = {name.casefold() for name in names if name}
        self.devices, self.devices_seen = len(devices), len(devices & set(facts.devices))
        self.notes.append(
            f"{self.devices_seen or 'None'} of the {len(devices)} {split} devices were seen "
            "in training."
        )


def evaluate(
    run: Run, data: str, *, split: str, progress: Progress
) -> tuple[Evaluation, Callable[[], str]]:
    """The scores, and a function that renders their report."""
    if sns_fast.is_store(data):
        scored = _score_store(run, sns_fast.open_dataset(data), data, split, progress)
    else:
        scored, split = _score_measured(run, data, progress), "measured"
    result = _summarize(run, scored, data, split)

    def render() -> str:
        from sns_models.waveforms.report import render_report

        return render_report(result, run)

    return result, render


def _score_store(
    run: Run, dataset: sns_fast.Dataset, where: str, split: str, progress: Progress
) -> _Scored:
    facts: WaveformFacts = run.facts
    if other := sorted(set(dataset.labels) ^ set(facts.labels)):
        raise RunError(
            f"{where}: has other labels than {run.path}; only one has {', '.join(other)}"
        )
    for key in ("rate", "frequency", "voltage"):
        found, wanted = (getattr(s, key) for s in (dataset.config.normalize, facts.normalization))
        if found != wanted:
            raise RunError(f"{where}: its {key} is {found:g}, and that of {run.path} is {wanted:g}")
    if split not in dataset:
        raise RunError(f"{where}: has no {split} split, only {', '.join(dataset)}")
    data = Mixtures(dataset, split)
    logits, truth = infer(run.network, data, len(data), counter(progress, "scoring", len(data)))
    scored = _Scored(
        logits.sigmoid().numpy(), truth.bool().numpy(), simulated=dataset.library.simulated
    )

    members = np.flatnonzero(dataset.signature_split == sns_fast.SPLITS.index(split))
    recordings = [dataset.library.recordings[index] for index in members]
    scored.count_seen({recording.device for recording in recordings}, facts, split)
    if reused := len({r.signature_digest for r in recordings} & set(facts.signatures)):
        scored.notes.append(
            f"{reused} of its {len(recordings)} recordings were themselves trained on."
        )
    return scored


def _score_measured(run: Run, where: str, progress: Progress) -> _Scored:
    facts: WaveformFacts = run.facts
    source = sns_fast.open_mixtures(where, synonyms=facts.synonyms)
    named = {label for mixture in source.mixtures for label in mixture.on}
    if not named & set(facts.labels):
        raise RunError(f"{where}: none of its labels is among those of {run.path}")
    advance = counter(progress, "scoring", len(source.mixtures))
    parts, notes = [], []
    for mixture in source.mixtures:
        try:
            found = scan(
                run.network, facts, sns_fast.lock_cycles(mixture.recording, facts.normalization), 1
            )
            parts.append(_label_windows(found, mixture, facts))
            notes += [f"{mixture.name}: {note}" for note in found.notes]
        except sns_fast.SourceError as error:
            notes.append(f"Left out {error}.")
        advance(1)
    if not parts:
        raise RunError(f"{where}: no recording is usable. {notes[0]}")
    if unknown := sorted(named - set(facts.labels)):
        notes.append(f"The model does not know, and is not scored on: {', '.join(unknown)}.")
    if source.absent or source.unlisted:
        notes.append(
            f"{source.absent} listed file(s) are absent, and {source.unlisted} have no entry."
        )
    probability, truth = map(np.concatenate, zip(*parts, strict=True))
    idle = ~truth.any(axis=1)
    if idle.all():
        raise RunError(
            f"{where}: no label of {run.path} is on for {facts.min_on:g} s in any window"
        )
    if idle.any():
        # F1 has no meaning there, and counting them as right would flatter the model.
        alarms = np.count_nonzero(
            (probability[idle] > run.outcome.thresholds["presence"]).any(axis=1)
        )
        notes.append(
            f"Not scored: {idle.sum()} window(s) with nothing on, {alarms} with a false alarm."
        )
    scored = _Scored(probability[~idle], truth[~idle], notes)
    scored.count_seen(
        {d for m in source.mixtures for d in [*m.devices] or _UNNAMED}, facts, "measured"
    )
    return scored


def _label_windows(
    found: Scan, mixture: sns_fast.MeasuredMixture, facts: WaveformFacts
) -> tuple[Array, Array]:
    """As in training, a label is present if on for long enough. A shorter touch is not scored."""
    begin, end = found.edges[:-1].copy(), found.edges[1:]
    quiet = found.silent.copy()
    count = len(begin)
    if found.ragged and count > 1:
        # A last window that mostly repeats the one before would count the same seconds twice.
        count -= end[-1] - begin[-1] < (end[-2] - begin[-2]) / 2
        begin[-1], quiet[-1] = end[-1] - (end[-2] - begin[-2]), quiet[-2:].all()
    seconds = np.zeros(found.probability.shape)
    for column, label in enumerate(facts.labels):
        for on, off in mixture.on.get(label, ()):
            seconds[:, column] += np.maximum(np.minimum(end, off) - np.maximum(begin, on), 0)
    truth = seconds >= np.minimum(facts.min_on, end - begin)[:, None] - 1e-6
    unscored = quiet[:, None] | ((seconds > 0) & ~truth)
    return np.where(unscored, 0, found.probability)[:count], truth[:count]


def _summarize(run: Run, scored: _Scored, where: str, split: str) -> Evaluation:
    threshold, truth = run.outcome.thresholds["presence"], scored.truth
    predicted, loads, support = scored.probability > threshold, truth.sum(axis=1), truth.sum(axis=0)
    by_example, by_label = f1(truth, predicted, 1), f1(truth, predicted, 0)
    baseline = f1(truth, np.ones_like(truth), 1)
    by_w = {
        int(w): LoadsScore(
            examples=int(np.sum(loads == w)),
            f1=by_example[loads == w].mean(),
            baseline_f1=baseline[loads == w].mean(),
        )
        for w in np.unique(loads)
    }
    labels = {
        name: LabelScore(
            support=int(support[n]),
            f1=by_label[n] if support[n] or predicted[:, n].any() else None,
            rms=run.facts.label_rms[n],
        )
        for n, name in enumerate(run.facts.labels)
    }
    notes = ["The data is simulated."] * scored.simulated
    notes += ["The model was trained on simulated recordings."] * (
        run.facts.simulated > scored.simulated
    )
    return Evaluation(
        model=run.record.model,
        data=where,
        split=split,
        simulated=scored.simulated,
        examples=len(truth),
        threshold=threshold,
        f1=by_example.mean(),
        f1_over_w=float(np.mean([score.f1 for score in by_w.values()])),
        macro_f1=by_label[support > 0].mean() if support.any() else 0,
        baseline_f1=baseline.mean(),
        by_w=by_w,
        labels=labels,
        devices=scored.devices,
        devices_seen=scored.devices_seen,
        notes=notes + scored.notes,
    )

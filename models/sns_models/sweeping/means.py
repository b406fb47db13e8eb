"""Average the scores of a sweep's runs."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sns_models.power.rows import Group
from sns_models.sweeping.rows import Cell, Mean
from sns_models.waveforms.results import Evaluation

# For each score of an appliance, this names the score of its `baseline` that is shown beside it.
_BASELINE_OF_SCORE = {
    "f1": "f1",
    "mae": "mae_of_best",
    "energy_error": "energy_error",
    "nep": "nep",
    "nde": "nde",
    "daily_energy_error": "daily_energy_error",
}


class _Value(NamedTuple):
    """One score of one run."""

    score: str
    value: float | None
    baseline: float | None
    label: str | None = None
    w: int | None = None
    houses: str | None = None


def means_of(cells: Iterable[Cell]) -> list[Mean]:
    """The mean of each score of each model, over the runs that have that score."""
    found: dict[tuple[object, ...], list[tuple[Cell, _Value]]] = defaultdict(list)
    for cell in cells:
        for own in _values(cell):
            if own.value is not None:
                key = cell.model, cell.method, cell.weight, own.houses, own.label, own.w, own.score
                found[key].append((cell, own))
    means = []
    for runs in found.values():
        cell, first = runs[0]
        values = [own.value for _, own in runs if own.value is not None]
        baselines = [own.baseline for _, own in runs if own.baseline is not None]
        means.append(
            Mean(
                model=cell.model,
                method=cell.method,
                weight=cell.weight,
                houses=first.houses,
                label=first.label,
                w=first.w,
                score=first.score,
                mean=statistics.fmean(values),
                deviation=deviation_of(values),
                runs=len(values),
                baseline=statistics.fmean(baselines) if baselines else None,
                baseline_deviation=deviation_of(baselines),
            )
        )
    return means


def deviation_of(values: Sequence[float]) -> float | None:
    """The sample standard deviation, if there are two values or more."""
    return statistics.stdev(values) if len(values) > 1 else None


def format_mean(mean: float | None, deviation: float | None, digits: str) -> str:
    """The text of a table's cell, such as "0.81 ± 0.02". `digits` is a format such as ".2f"."""
    return " ± ".join(format(value, digits) for value in (mean, deviation) if value is not None)


def _values(cell: Cell) -> Iterator[_Value]:
    if isinstance(cell.scores, Evaluation):
        yield from _of_mixtures(cell.scores)
    for group in cell.houses():
        yield from _of_houses(group)


def _of_mixtures(scores: Evaluation) -> Iterator[_Value]:
    # A label that this test split lacks is left out. Only a model that names it wrongly would have
    # a score for it, so the models' means would rest on different runs.
    labels = {name: label for name, label in scores.labels.items() if label.support}
    always_on = {
        name: 2 * label.support / (label.support + scores.examples)
        for name, label in labels.items()
    }
    yield _Value("f1", scores.f1, scores.baseline_f1)
    yield _Value("macro_f1", scores.macro_f1, statistics.fmean(always_on.values()))
    yield _Value("mae", scores.mae, scores.mae_of_zero)
    for name, label in labels.items():
        yield _Value("f1", label.f1, always_on[name], label=name)
        yield _Value("mae", label.mae, label.mae_of_zero, label=name)
    for w, loads in scores.by_w.items():
        yield _Value("f1", loads.f1, loads.baseline_f1, w=w)


def _of_houses(group: Group) -> Iterator[_Value]:
    for score, trivial in _BASELINE_OF_SCORE.items():
        values, baselines = [], []
        for name, own in group.scores.items():
            value, baseline = getattr(own, score), getattr(own.baseline, trivial)
            # The F1 of an appliance that is never ON is left out, as that of an absent label is.
            if value is None or (score == "f1" and not own.on_samples):
                continue
            values.append(value)
            if baseline is not None:
                baselines.append(baseline)
            yield _Value(score, value, baseline, label=name, houses=group.standing)
        if values:
            baseline = statistics.fmean(baselines) if baselines else None
            yield _Value(score, statistics.fmean(values), baseline, houses=group.standing)

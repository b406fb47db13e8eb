"""F1 for several labels at once, as in section IV-C of the COLD paper.

The arrays have the shape (examples, labels).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from sns_fast.base.units import Array, BoolArray, Float64Array
from sns_fast.reports.tables import Column, Table

_THRESHOLDS = np.arange(1, 100) / 100
# A threshold is as good as the best one if the F1 that it loses is within both of these limits.
_STANDARD_ERRORS = 2
_NEGLIGIBLE_LOSS = 0.005
# What a threshold gains differs between devices by about this share of 1 - F1.
_DEVICE_SPREAD = 0.5


class OneLoadCount(BaseModel):
    """The scores of the examples that have the same number of labels on."""

    examples: int
    """The number of such examples."""
    f1: float
    """Their mean F1."""
    baseline_f1: float
    """The mean F1 of saying that every label is on."""


class OneLabel(BaseModel):
    """The scores of one label. A score that would be 0 / 0 is None."""

    support: int
    """The number of examples in which it is on."""
    f1: float | None
    """The harmonic mean of precision and recall."""
    precision: float | None
    """The share of its predictions that were right."""
    recall: float | None
    """The share of its examples in which it was found."""


class LabelScores(BaseModel):
    """How well the labels of mixtures were predicted. `score` returns this."""

    examples: int
    """The number of examples that have a label on. Every F1 is taken over these."""
    threshold: float
    """The value above which a label counted as predicted."""
    f1: float
    """The mean F1 over the examples. The COLD paper calls it the weighted mean over w."""
    f1_over_w: float
    """The mean of the F1 of each w, which is the number of labels on. Each w counts the same."""
    macro_f1: float
    """The mean of the F1 of each label that occurs."""
    baseline_f1: float
    """The mean F1 of saying that every label is on. A useful model is well above it."""
    empty: int
    """The number of examples with no label on. F1 has no meaning there, so it leaves them out."""
    false_alarms: int
    """The number of those empty examples in which a label was predicted."""
    by_w: dict[int, OneLoadCount]
    """For each number of labels on, its `examples`, `f1` and `baseline_f1`."""
    labels: dict[str, OneLabel]
    """For each label, its `support`, `f1`, `precision` and `recall`."""

    def tables(self) -> list[Table]:
        """Give the scores as tables.

        Returns:
            A table with a row for each number of labels on, and a table with a row for each label.
        """
        by_w = [
            Column("w", "The number of labels that are on."),
            Column("Examples"),
            Column("F1", "The mean over examples of 2 TP / (2 TP + FP + FN)."),
            Column("All on", "The F1 of saying that everything is on."),
        ]
        rows: list[list[object]] = [
            [w, scores.examples, scores.f1, scores.baseline_f1] for w, scores in self.by_w.items()
        ]
        rows.append(["any", self.examples, self.f1, self.baseline_f1])
        by_label = [
            Column("Label"),
            Column("On in", "The examples in which it is on."),
            Column("F1", "The harmonic mean of precision and recall."),
            Column("Precision", "The share of its predictions that were right."),
            Column("Recall", "The share of its examples in which it was found."),
        ]
        labels = [
            [name, scores.support, scores.f1, scores.precision, scores.recall]
            for name, scores in self.labels.items()
        ]
        return [Table("By number of labels on", by_w, rows), Table("By label", by_label, labels)]


def score_labels(
    truth: ArrayLike, predicted: ArrayLike, labels: Sequence[str] | None, threshold: float | None
) -> LabelScores:
    """Score the labels of mixtures. `sns_fast.score` describes the arguments."""
    on, values = _checked(truth, predicted)
    if threshold is None:
        require_probabilities(
            values, "predicted", "give its threshold, such as threshold=0 for logits"
        )
        threshold = 0.5
    names = [str(column) for column in range(on.shape[1])] if labels is None else list(labels)
    if len(names) != on.shape[1] or len(set(names)) != len(names):
        raise ValueError(f"labels must give each of the {on.shape[1]} columns a name of its own")
    has_label, claimed = on.any(axis=1), values > threshold
    if not has_label.any():
        raise ValueError("no example has a label on, so F1 has no meaning")
    false_alarms = claimed[~has_label].any(axis=1).sum()
    on, claimed = on[has_label], claimed[has_label]

    loads = on.sum(axis=1)
    by_example, baseline = f1(on, claimed, axis=1), f1(on, np.ones_like(on), axis=1)
    by_w = {
        int(w): OneLoadCount(
            examples=int(np.sum(loads == w)),
            f1=by_example[loads == w].mean(),
            baseline_f1=baseline[loads == w].mean(),
        )
        for w in np.unique(loads)
    }
    support, claims, hits = on.sum(axis=0), claimed.sum(axis=0), (on & claimed).sum(axis=0)
    by_label = f1(on, claimed, axis=0)
    return LabelScores(
        examples=len(on),
        threshold=threshold,
        f1=by_example.mean(),
        f1_over_w=float(np.mean([own.f1 for own in by_w.values()])),
        macro_f1=by_label[support > 0].mean(),
        baseline_f1=baseline.mean(),
        empty=int(np.sum(~has_label)),
        false_alarms=int(false_alarms),
        by_w=by_w,
        labels={
            name: OneLabel(
                support=int(support[n]),
                f1=by_label[n] if support[n] or claims[n] else None,
                precision=hits[n] / claims[n] if claims[n] else None,
                recall=hits[n] / support[n] if support[n] else None,
            )
            for n, name in enumerate(names)
        },
    )


def f1(truth: BoolArray, predicted: BoolArray, axis: int) -> Float64Array:
    """Compute the F1 of each example or of each label.

    F1 is 2 TP / (2 TP + FP + FN), with the counts of true positives, false positives and false
    negatives. Where nothing is on and nothing is predicted, it is 1.

    Args:
        truth: Whether each label is on, as booleans of shape (examples, labels).
        predicted: Whether each label was predicted, as booleans of the same shape.
        axis: The axis along which to count: 1 scores each example, and 0 scores each label.

    Returns:
        Scores from 0 to 1, of shape (examples,) for the axis 1 and (labels,) for the axis 0.

    Examples:
        >>> import sns_fast
        >>> import numpy as np
        >>> truth = np.array([[True, True], [False, True]])
        >>> predicted = np.array([[True, False], [False, True]])
        >>> sns_fast.toolkit.f1(truth, predicted, axis=1).round(2)
        array([0.67, 1.  ])
    """
    hits = np.count_nonzero(truth & predicted, axis)
    total = np.count_nonzero(truth, axis) + np.count_nonzero(predicted, axis)
    return np.where(total, 2 * hits / np.maximum(total, 1), 1.0)


def tune_threshold(
    truth: ArrayLike, probability: ArrayLike, *, devices: int | None = None
) -> tuple[float, float]:
    """Find the threshold that gives the best mean F1 over the examples.

    The zoo does this on validation data. Never do it on test data, since that makes the score too
    high.

    Many thresholds often score almost the same, and then chance decides which is the very best. So
    thresholds count as equally good if their scores differ by little, and by no more than chance
    can explain. The middle one of these is returned.

    Args:
        truth: An array of shape (examples, labels) that is 1 where a label is on, and 0 elsewhere.
        probability: The predicted probabilities, from 0 to 1, of the same shape.
        devices: The number of devices that the examples are made of. Give it if the threshold is
            meant for other devices. Chance then explains larger differences, so more thresholds
            count as equally good. Of these, the one nearest to half the best F1 is returned,
            because that is the best threshold for true probabilities.

    Returns:
        The threshold, from 0.01 to 0.99, and the mean F1 that it gives.

    Raises:
        ValueError: If the shapes do not match, or a probability is not from 0 to 1.

    Examples:
        This model is too cautious, so the usual threshold of 0.5 would find nothing.

        >>> import sns_fast
        >>> truth = [[1, 0], [0, 1], [1, 1]]
        >>> probability = [[0.4, 0.1], [0.1, 0.3], [0.3, 0.4]]
        >>> threshold, f1 = sns_fast.tune_threshold(truth, probability)
        >>> threshold, f1
        (0.2, 1.0)
        >>> sns_fast.score(truth, probability, threshold=threshold).f1
        1.0
    """
    on, values = _checked(truth, probability)
    require_probabilities(values, "probability", "take the sigmoid of logits first")
    if not len(on):
        raise ValueError("a threshold needs at least one example")
    if devices is not None and devices < 1:
        raise ValueError(f"devices must be 1 or more, not {devices}")
    scores = np.array([f1(on, values > threshold, axis=1) for threshold in _THRESHOLDS])
    means = scores.mean(axis=1)
    if devices is None:
        losses = scores[means.argmax()] - scores
        noise = _STANDARD_ERRORS * losses.std(axis=1) / len(on) ** 0.5
        equal = np.flatnonzero(losses.mean(axis=1) <= np.minimum(noise, _NEGLIGIBLE_LOSS))
        chosen = equal[len(equal) // 2]
    else:
        best = means.max()
        equal = np.flatnonzero(best - means <= _DEVICE_SPREAD * (1 - best) / devices**0.5)
        chosen = equal[np.abs(_THRESHOLDS[equal] - best / 2).argmin()]
    return float(_THRESHOLDS[chosen]), float(means[chosen])


def _checked(truth: ArrayLike, predicted: ArrayLike) -> tuple[BoolArray, Array]:
    """Check both arrays. Return the truth as booleans, and the predictions in their own dtype."""
    on, values = np.asarray(truth), np.asarray(predicted)
    if on.dtype.kind not in "biuf" or not ((on == 0) | (on == 1)).all():
        raise ValueError(
            "truth must be an array of 0 and 1, such as a batch's `labels`; for watts, give a "
            "Household or a mapping from each appliance to its series"
        )
    if on.ndim != 2 or on.shape != values.shape:
        raise ValueError(
            "the truth and the predictions must both have the shape (examples, labels), not "
            f"{on.shape} and {values.shape}"
        )
    if values.dtype.kind not in "biuf" or np.isnan(values).any():
        raise ValueError("the predictions must be numbers, with no NaN")
    return on.astype(bool), values


def require_probabilities(values: Array, called: str, advice: str) -> None:
    """Refuse values outside 0 to 1. `called` is their name in the message."""
    if ((values < 0) | (values > 1)).any():
        raise ValueError(f"{called} is not from 0 to 1, so {advice}")

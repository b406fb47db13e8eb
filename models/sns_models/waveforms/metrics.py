"""F1 for several labels at once (COLD, section IV-C). Arrays are boolean, (examples, labels)."""

import numpy as np

from sns_fast.toolkit import Array

_THRESHOLDS = np.arange(1, 100) / 100


def f1(truth: Array, predicted: Array, axis: int) -> Array:
    """2 TP / (2 TP + FP + FN) of each example (axis 1) or label (axis 0).

    Where nothing is on and nothing is predicted, it is 1.
    """
    hits = np.count_nonzero(truth & predicted, axis)
    total = np.count_nonzero(truth, axis) + np.count_nonzero(predicted, axis)
    return np.where(total, 2 * hits / np.maximum(total, 1), 1.0)


def tune_threshold(truth: Array, probability: Array) -> tuple[float, float]:
    """The threshold with the best mean F1 over examples, and that F1. Of equals, the middle one."""
    scores = np.array([f1(truth, probability > threshold, 1).mean() for threshold in _THRESHOLDS])
    best = np.flatnonzero(scores == scores.max())
    return float(_THRESHOLDS[best[len(best) // 2]]), float(scores.max())

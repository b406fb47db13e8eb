"""The scores of one appliance, over all its samples. A score that would be 0 / 0 is None."""

import numpy as np
from pydantic import BaseModel

from sns_fast.base.units import Array, BoolArray, FloatArray, IntArray, Watts

_KWH_OF_A_WATT_FOR_A_DAY = 24 / 1000


class StatusScores(BaseModel):
    """How well a model told when an appliance was ON. Each score is from 0 to 1, and 1 is best."""

    f1: float | None
    """The harmonic mean of precision and recall."""
    precision: float | None
    """The share of the samples that were predicted as ON in which it really was ON."""
    recall: float | None
    """The share of the samples in which it was ON that were predicted as ON."""
    auc: float | None
    """The area under the ROC curve. Guessing gives 0.5."""


class PowerScores(BaseModel):
    """How well the watts were estimated. In the formulas, y is the true power and e the error."""

    mae: Watts
    """The mean absolute error, which is the mean of |e|, in watts."""
    energy_error: float | None
    """|sum e| / sum y: the normalised signal aggregate error, SAE (Zhang et al., 2018)."""
    nep: float | None = None
    """sum |e| / sum y: the normalised error in assigned power (Batra et al., 2014)."""
    nde: float | None = None
    """sum e^2 / sum y^2: the normalised disaggregation error (D'Incecco et al., 2020)."""
    daily_energy_error: float | None = None
    """The mean absolute error of a day's energy, in kWh: EpD (D'Incecco et al., 2020). A day that
    is partly scored counts as that part of a day."""


def score_status(truth: BoolArray, predicted: BoolArray, confidence: Array) -> StatusScores:
    """Score a prediction of when an appliance was ON.

    Args:
        truth: Whether it was ON, as booleans of shape (samples,).
        predicted: Whether the model said that it was ON, as booleans of the same shape.
        confidence: Numbers of the same shape that are higher where the model is surer of ON. Only
            the area under the ROC curve uses them.

    Returns:
        F1, precision, recall and the area under the ROC curve. A score that would be 0 / 0 is None.

    Examples:
        >>> import sns_fast
        >>> import numpy as np
        >>> truth = np.array([True, True, False, False])
        >>> probability = np.array([0.9, 0.4, 0.2, 0.1])
        >>> scores = sns_fast.toolkit.score_status(truth, probability > 0.5, probability)
        >>> scores.precision, scores.recall, scores.auc
        (1.0, 0.5, 1.0)
    """
    hits = int(np.count_nonzero(truth & predicted))
    on, claimed = int(np.count_nonzero(truth)), int(np.count_nonzero(predicted))
    return StatusScores(
        f1=_ratio(2 * hits, on + claimed),
        precision=_ratio(hits, claimed),
        recall=_ratio(hits, on),
        auc=_area_under_roc(np.sort(confidence[truth]), np.sort(confidence[~truth])),
    )


def score_power(
    truth: FloatArray, predicted: FloatArray, days: IntArray | None = None
) -> PowerScores:
    """Score the estimated power of an appliance.

    Args:
        truth: The true watts at a regular period, of shape (samples,), with no missing value.
        predicted: The estimated watts, of the same shape.
        days: The number of each sample's day, from 0, of the same shape. Two houses must not share
            a number. Without `days`, the result has no daily error.

    Returns:
        The mean absolute error in watts, three errors that are shares of the true power or energy,
        and the error of a day's energy in kWh.

    Examples:
        >>> import sns_fast
        >>> import numpy as np
        >>> scores = sns_fast.toolkit.score_power(np.array([0.0, 100.0]), np.array([10.0, 80.0]))
        >>> scores.mae, scores.energy_error
        (15.0, 0.1)
    """
    truth = truth.astype(np.float64)
    error = predicted - truth
    absolute, energy = np.abs(error).sum(), truth.sum()
    daily = None
    if days is not None:
        daily = np.abs(np.bincount(days, error)).sum() / len(error) * _KWH_OF_A_WATT_FOR_A_DAY
    return PowerScores(
        mae=absolute / len(error),
        energy_error=_ratio(abs(error.sum()), energy),
        nep=_ratio(absolute, energy),
        nde=_ratio(np.square(error).sum(), np.square(truth).sum()),
        daily_energy_error=daily,
    )


def _area_under_roc(on: Array, off: Array) -> float | None:
    """Find the chance that an ON sample outranks an OFF one, where a tie counts as half.

    Both arrays must be sorted.
    """
    below = off.searchsorted(on, "left").sum() + off.searchsorted(on, "right").sum()
    return _ratio(below / 2, len(on) * len(off))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None

"""One function for the predictions of any framework."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

from numpy.typing import ArrayLike

from sns_fast.base.units import Seconds, Watts
from sns_fast.power.households import Household
from sns_fast.power.thresholds import Rule
from sns_fast.scoring.households import HouseholdScores, score_household
from sns_fast.scoring.labels import LabelScores, score_labels


@overload
def score(
    truth: Household | Mapping[str, ArrayLike],
    predicted: Mapping[str, ArrayLike],
    *,
    status: Mapping[str, ArrayLike] | None = None,
    rules: Mapping[str, Rule | Watts] | None = None,
    period: Seconds | None = None,
) -> HouseholdScores: ...


@overload
def score(
    truth: ArrayLike,
    predicted: ArrayLike,
    *,
    labels: Sequence[str] | None = None,
    threshold: float | None = None,
) -> LabelScores: ...


def score(
    truth: Any,
    predicted: Any,
    *,
    labels: Sequence[str] | None = None,
    threshold: float | None = None,
    status: Mapping[str, ArrayLike] | None = None,
    rules: Mapping[str, Rule | Watts] | None = None,
    period: Seconds | None = None,
) -> LabelScores | HouseholdScores:
    """Score predictions in the same way as `models evaluate` does.

    It scores either the labels of mixtures or the power of a house's appliances. The type of
    `truth` decides which: an array means mixtures, and a `Household` or a mapping means a house.

    Args:
        truth: For mixtures, an array of shape (examples, labels) that is 1 where a label is on and
            0 elsewhere, such as the `labels` of a batch. For a house, a `Household`, or a mapping
            from each appliance to its watts. These have the shape (samples,), and are NaN where a
            reading is missing.
        predicted: For mixtures, probabilities or 0 and 1, of the same shape as `truth`. For a
            house, a mapping from each appliance that you want to score to its predicted watts.
        labels: For mixtures, the names of the columns. By default, the columns are numbered.
        threshold: For mixtures, the value above which a label counts as predicted. The default is
            0.5, and `tune_threshold` finds a better one on validation data.
        status: For a house, a mapping from an appliance to its probability of being ON, of shape
            (samples,). By default, the appliance's rule is applied to its predicted watts.
        rules: For a house, a mapping that says when an appliance is ON, by a `Rule` or by a
            threshold in watts. The default is the published rule, if the appliance has one. Its
            threshold is raised if the appliance's standby would count as ON.
        period: For a house that is given as a mapping, the seconds between two samples.

    Returns:
        `LabelScores` for mixtures, and `HouseholdScores` for a house. The method `tables` of either
        gives the main scores as tables.

    Raises:
        ValueError: If the shapes or the names do not match, or a prediction is missing.

    Examples:
        In the first of these two mixtures, the model misses the kettle.

        >>> import sns_fast
        >>> truth = [[1, 1], [0, 1]]
        >>> probability = [[0.9, 0.2], [0.1, 0.8]]
        >>> scores = sns_fast.score(truth, probability, labels=["fan", "kettle"])
        >>> round(scores.f1, 3), scores.labels["kettle"].recall
        (0.833, 0.5)

        In this house, the model finds the kettle at the right time but gives it too little power.

        >>> measured = {"kettle": [0, 2000, 2000, 0]}
        >>> predicted = {"kettle": [0, 1800, 1800, 0]}
        >>> scores = sns_fast.score(measured, predicted, rules={"kettle": 1000}, period=60)
        >>> kettle = scores.appliances["kettle"]
        >>> kettle.f1, kettle.mae, kettle.energy_error
        (1.0, 100.0, 0.1)
    """
    if isinstance(truth, Household | Mapping):
        if labels is not None or threshold is not None:
            raise ValueError("labels and threshold are for mixtures; for a house, give rules")
        return score_household(truth, predicted, status or {}, rules or {}, period)
    if status is not None or rules is not None or period is not None:
        raise ValueError("status, rules and period are for a house, whose truth is a mapping")
    return score_labels(truth, predicted, labels, threshold)

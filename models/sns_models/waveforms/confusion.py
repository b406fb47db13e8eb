"""Which labels are taken for which, where several are on at once."""

import numpy as np

from sns_fast.toolkit import BoolArray
from sns_models.waveforms.rows import Confusion


def confusions_of(
    data_labels: list[str], truth: BoolArray, model_labels: list[str], named: BoolArray
) -> list[Confusion]:
    """Count the examples in which one label is missed while another is named wrongly.

    A label that is rightly named is never a confusion, however often the two run together.

    Args:
        data_labels: The labels of the data.
        truth: Where each of those is on, of shape (examples, data labels).
        model_labels: The labels of the model.
        named: Where the model named each of those, of shape (examples, model labels).

    Returns:
        Each pair that occurs, from the largest share to the least.
    """
    missed, wrong = truth.copy(), named.copy()
    for column, label in enumerate(model_labels):
        if label in data_labels:
            row = data_labels.index(label)
            missed[:, row] &= ~named[:, column]
            wrong[:, column] &= ~truth[:, row]
    # A last column marks the examples in which nothing was named wrongly.
    answers = [*model_labels, None]
    wrong = np.column_stack([wrong, ~wrong.any(axis=1)])
    confusions = []
    for row, label in enumerate(data_labels):
        counts = wrong[missed[:, row]].sum(axis=0)
        support = truth[:, row].sum()
        confusions += [
            Confusion(
                label=label,
                taken_for=answers[column],
                examples=counts[column],
                share=counts[column] / support,
            )
            for column in np.flatnonzero(counts)
        ]
    return sorted(confusions, key=lambda confusion: -confusion.share)

"""Runs of True in a series."""

import numpy as np

from sns_fast.base.units import BoolArray, Int64Array


def stretches(holds: BoolArray) -> Int64Array:
    """Find each run of True in a series.

    Args:
        holds: Booleans of shape (samples,).

    Returns:
        Integers of shape (runs, 2): each run's first index, and the index after its last.

    Examples:
        >>> import sns_fast
        >>> import numpy as np
        >>> watts = np.array([0, 90, 95, 0, 0, 80])
        >>> sns_fast.toolkit.stretches(watts > 50).tolist()
        [[1, 3], [5, 6]]
    """
    return np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2)

"""One cycle that stands for a signature at work."""

import numpy as np

from sns_fast.base.units import Float64Array
from sns_fast.signatures.library import Library

_SAME_LEVEL = 0.1


def typical_cycle(library: Library, index: int) -> Float64Array:
    """The mean cycle of a signature's steady stretch, in amperes of shape (samples in a cycle,).

    A signature that never settles gives the mean of its cycles near a fairly high level.
    """
    cycles = library[index].reshape(-1, library.settings.cycle)
    _, _, begin, end = library.spans[index]
    if end > begin:
        return np.asarray(cycles[begin:end].mean(axis=0, dtype=np.float64))
    levels = cycles.std(axis=1)
    usual = np.sort(levels)[len(levels) * 2 // 3]
    near = np.abs(levels - usual) <= _SAME_LEVEL * usual
    return np.asarray(cycles[near].mean(axis=0, dtype=np.float64))

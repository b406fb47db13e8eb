"""Guess an appliance's power on a finer grid than it was stored on. Only remixing uses this."""

import numpy as np

from sns_fast.base.units import Float32Array, FloatArray


def sharpened(watts: FloatArray, period: int, finer: int) -> Float32Array:
    """Guess the power in shorter bins, in a way that keeps the energy and invents no ripple.

    A bin whose mean lies between those of its neighbours is taken to hold one switch from the
    earlier level to the later. The switch is placed so that the bin keeps its energy. In any other
    bin the power is constant.

    Args:
        watts: The mean in each bin, of shape (time,), with no NaN.
        period: The seconds in one of its bins.
        finer: The seconds in a bin of the result.

    Returns:
        Watts of shape (bins,), for as many whole bins as fit.

    Examples:
        >>> import sns_fast.toolkit
        >>> import numpy as np
        >>> sns_fast.toolkit.sharpened(np.float32([0, 50, 100]), 60, 30).tolist()
        [0.0, 0.0, 0.0, 100.0, 100.0, 100.0]
    """
    before, after = np.append(watts[0], watts[:-1]), np.append(watts[1:], watts[-1])
    switches = (before - watts) * (watts - after) > 0
    share = np.where(switches, (watts - after) / np.where(switches, before - after, 1), 1)
    early = np.where(switches, before, watts) * share
    starts = np.arange(len(watts))
    edges = period * np.append(np.column_stack([starts, starts + share]), len(watts))
    energy = period * np.column_stack([early, watts - early]).cumsum(dtype=np.float64)
    wanted = finer * np.arange(edges[-1] // finer + 1)
    return np.asarray(np.diff(np.interp(wanted, edges, np.append(0, energy))) / finer, np.float32)

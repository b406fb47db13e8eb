"""What defines a mixture."""

import numpy as np

from sns_fast.units import Array

_NEVER = np.iinfo(np.int32).max


class Recipes:
    """Mixtures as arrays of shape (examples, slots), with one slot for each load.

    Args:
        signature: The load's index into the library, or -1 for none.
        start: The window sample on which the signature's sample 0 falls; negative if before it.
        stop: The window sample from which the load is off. By default it is never switched off.
        gain: The factor on its current, by default 1.
        walk: -1, the default, ends the load with its recording. Any other number sustains it,
            and seeds the order of its steady cycles.
    """

    def __init__(
        self,
        signature: Array,
        start: Array,
        stop: Array | None = None,
        gain: Array | None = None,
        walk: Array | None = None,
    ) -> None:
        shape = np.shape(signature)
        self.signature, self.start = np.asarray(signature), np.asarray(start)
        self.stop = np.full(shape, _NEVER, np.int32) if stop is None else np.asarray(stop)
        self.gain = np.ones(shape, np.float32) if gain is None else np.asarray(gain)
        self.walk = np.full(shape, -1, np.int32) if walk is None else np.asarray(walk)

    @property
    def columns(self) -> tuple[Array, ...]:
        return self.signature, self.start, self.stop, self.gain, self.walk

    def __len__(self) -> int:
        return len(self.signature)

    def __getitem__(self, rows: slice | Array) -> "Recipes":
        return Recipes(*(column[rows] for column in self.columns))

"""The stretch of each signature that a sustained load goes on playing."""

from dataclasses import dataclass

import numpy as np

from sns_fast.base.units import Int64Array, Samples, UInt8Array


@dataclass(frozen=True)
class Steady:
    """The steady stretch of each signature. Both of its ends are 0 if a signature has none."""

    begin: Int64Array
    """The stretch's first sample, from the start of its signature, of shape (signatures,)."""
    end: Int64Array
    """The sample after its last, of the same shape."""
    rewind: UInt8Array
    """For each cycle of the library, how many cycles it may step back without a seam, or 0."""

    def fits(self, length: Int64Array, cycle: Samples) -> bool:
        """Whether every walk stays within its signature, which the kernels do not check.

        `length` holds the samples in each signature, and `cycle` is the samples in a cycle.
        """
        if not ((self.begin >= 0) & (self.begin <= self.end) & (self.end <= length)).all():
            return False
        first, cycles = (np.cumsum(length) - length) // cycle, length // cycle
        # No cycle may step back past the beginning of its stretch, and the last one must step back.
        reach = np.arange(len(self.rewind)) - np.repeat(first + self.begin // cycle, cycles)
        last = (first + self.end // cycle - 1)[self.end > self.begin]
        return bool((self.rewind <= np.maximum(reach, 0)).all() and self.rewind[last].all())

"""A house on a regular grid of time, in memory."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from sns_fast.base.units import Float32Array, Seconds


@dataclass(frozen=True)
class Household:
    """One house, as `open_households` gives it, or as you make it from your own arrays.

    Each series is in watts and has the shape (time,). A value is the mean over its bin, or NaN if
    it is missing.

    Examples:
        >>> import sns_fast
        >>> house = sns_fast.open_households("houses.zarr")["house_2"]
        >>> house.period, str(house.time[0]), sorted(house.power)[:2]
        (60, '2013-05-22T00:00:00', ['dishwasher', 'fridge'])
        >>> house.between(None, house.start + 3600).aggregate.shape
        (60,)
    """

    start: int
    """When the first bin begins, in Unix seconds."""
    period: int
    """The seconds in a bin."""
    aggregate: Float32Array
    """The power of the whole house."""
    power: dict[str, Float32Array]
    """The power of each appliance that has a meter. Any other appliance is unknown, and not off."""
    resolution: Seconds | None = None
    """The usual time between the aggregate's own readings. Where it is longer than `period`, the
    bins repeat each reading and show no finer detail. None if it is unknown."""
    resolutions: dict[str, Seconds] = field(default_factory=dict)
    """The same for each appliance, where it is known. A plug that reports only changes has none."""
    timezone: str | None = None
    """The zone of the house's clocks, such as "Europe/London", or None if it is unknown."""
    notes: tuple[str, ...] = ()
    """Sentences on how its readings were taken, and on what was left out."""

    @property
    def time(self) -> NDArray[np.datetime64]:
        """The start of each bin, in UTC."""
        return (self.start + self.period * np.arange(len(self.aggregate))).astype("datetime64[s]")

    def observed(self, appliance: str) -> Float32Array:
        """Give an appliance's power at the times at which the aggregate is known too.

        Args:
            appliance: Its label.

        Returns:
            Watts of shape (time,), with NaN in the gaps of the aggregate. All are NaN if the
            appliance has no meter. A house with no aggregate at all keeps its readings.
        """
        power = self.power.get(appliance, np.full_like(self.aggregate, np.nan))
        outage = np.isnan(self.aggregate)
        return power if outage.all() else np.where(outage, np.float32(np.nan), power)

    def time_at(self, share: float) -> int:
        """Find the time at which to split the house.

        Args:
            share: How far to go from the aggregate's first reading to its last, from 0 to 1. In a
                house with no aggregate, all bins count.

        Returns:
            The nearest edge of a bin, in Unix seconds.
        """
        known = np.flatnonzero(np.isfinite(self.aggregate))
        first, end = 0, len(self.aggregate)
        if len(known):
            first, end = int(known[0]), int(known[-1]) + 1
        return self.start + (first + round(share * (end - first))) * self.period

    def between(self, begin: int | None, end: int | None) -> "Household":
        """Cut out a stretch of time.

        Args:
            begin: Its first moment in Unix seconds, or None for the start of the house.
            end: The moment after its last, or None for the end of the house.

        Returns:
            A house with the bins that start in that stretch. It shares this one's arrays.
        """
        first = None if begin is None else self._bins_before(begin)
        last = None if end is None else self._bins_before(end)
        return replace(
            self,
            start=self.start + (first or 0) * self.period,
            aggregate=self.aggregate[first:last],
            power={name: watts[first:last] for name, watts in self.power.items()},
        )

    def _bins_before(self, time: int) -> int:
        return max((time - self.start + self.period - 1) // self.period, 0)

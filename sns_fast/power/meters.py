"""The houses, meters and readings that every reader of household power returns."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sns_fast.base.units import (
    BoolArray,
    FloatArray,
    Seconds,
    Watts,
)
from sns_fast.kernels.power import count_steps

UnixTimes: TypeAlias = NDArray[np.number[Any]]
"""Unix seconds. They are int64 if the file has whole numbers, and otherwise float64."""
Span: TypeAlias = tuple[Seconds, Seconds]
"""A begin and an end, in Unix seconds."""
ALWAYS: tuple[Span, ...] = ((-math.inf, math.inf),)

LOST = -math.inf
"""It stands in place of watts where the meter is known to be down, and ends the reading before it.
A blank is NaN instead, and the reading before a blank goes on."""

_SAMPLED_STEPS = 20_000


def within(times: UnixTimes, spans: ArrayLike) -> BoolArray:
    """Say which of the sorted times lie in a span. The spans are in order and do not overlap."""
    edges = times.searchsorted(np.ravel(spans))
    inside = np.arange(len(edges) + 1) % 2 == 1
    return np.repeat(inside, np.diff(edges, prepend=0, append=len(times)))


@dataclass(frozen=True)
class Readings:
    """One meter's readings, in the order of its file."""

    times: UnixTimes
    watts: FloatArray
    """NaN is a blank, and `LOST` means that the meter was down. They are float32, except for the
    watt-hours of a table that have not yet been converted to power."""
    sparse: bool = False
    """Whether blanks were taken out. If so, two stray cells could be mistaken for a period."""
    until_next: bool = False
    """Whether each reading lasts until the next, however long that is. Such readings are already
    sorted and have no blanks, and the last one is `LOST`."""
    interval: Seconds | None = None
    """The length of the intervals, if the readings are means over intervals."""

    def tidied(self, counts: Counter[str]) -> "Readings":
        """Sort the readings and drop the blanks, and add to `counts` what was found.

        Readings that share a time are kept, but only the last of them lasts for any time.
        """
        if self.until_next:
            return self
        times, watts = self.times, self.watts
        # The largest value shows whether any is NaN, in a fraction of the time.
        if len(times) and not (watts.max() < np.inf and np.isfinite(times).all()):
            known = (watts < np.inf) & np.isfinite(times)
            counts["blank readings"] += int(np.count_nonzero(~known))
            times, watts = times[known], watts[known]
        earlier, repeated = count_steps(times)
        if earlier:
            order = times.argsort(kind="stable")
            times, watts = times[order], watts[order]
            repeated = count_steps(times)[1]
        counts.update(
            {"readings": len(times), "unsorted times": earlier, "repeated times": repeated}
        )
        return Readings(times, watts, self.sparse or len(times) < len(self.times))

    def pace(self) -> tuple[Seconds, float]:
        """Return the usual step between sorted readings, and the share of steps within 10% of it.

        Both are 0 if there is just one time. A step that is seen only once has a share of 0.
        """
        every = len(self.times) // _SAMPLED_STEPS + 1
        steps = self.times[1::every] - self.times[:-1:every]
        steps = np.sort(steps[steps > 0])
        usual = float(steps[(len(steps) - 1) // 2]) if len(steps) else 0.0
        alike = np.count_nonzero(np.abs(steps - usual) <= usual / 10)
        share = alike / len(steps) if alike > 1 else 0.0
        return usual, share

    def period(self) -> Seconds:
        """Return the usual step between sorted readings, or 0 if they are too few or irregular."""
        usual, share = self.pace()
        return usual if share >= 0.5 or not self.sparse else 0.0

    def resolution(self) -> Seconds | None:
        """Return the time within which sorted readings show no detail, or None if it is unknown."""
        if self.until_next:
            return self.interval
        return self.pace()[0] or None


@dataclass(frozen=True)
class Meter:
    """A channel that has been listed but not read."""

    label: str
    read: Callable[[], Readings]
    on_threshold: Watts | None = None
    """The watts above which its metadata calls it on."""
    channel: str | None = None
    """The name of its file or its table in HDF5."""
    power: str | None = None
    """Whether it measures "active" or "apparent" power, if its source says."""
    dates: tuple[Span, ...] = ALWAYS
    """When it measured what its label says."""
    number: int | None = None
    """Its number in the metadata of its house."""
    behind: int | None = None
    """The `number` of another appliance's meter, if this one's current also passes through that."""
    true_zeros: bool = False
    """Whether 0 W is always a measurement, and never a sign of an outage or an empty plug."""


@dataclass(frozen=True)
class Meters:
    """The channels of one house."""

    mains: list[Meter]
    """Their sum is the aggregate."""
    appliances: list[Meter]
    counts: Counter[str] = field(default_factory=Counter)
    """How often each oddity was found, such as "unsorted times". The summary prints these."""
    spare_mains: list[list[Meter]] = field(default_factory=list)
    """Other measures of the aggregate, for dates in which `mains` has no readings at all."""
    flags: Readings | None = None
    """A series that is above 0 wherever the publisher says to discard the readings."""
    origin: str | None = None
    """The published set, and the house in it if that is certain, as in "REFIT/house_2"."""
    timezone: str | None = None
    """The zone of the house's clocks, if its source gives it."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns that are not meters, each with the reason."""
    notes: list[str] = field(default_factory=list)
    named: frozenset[str] = frozenset()
    """The names in the config's `aggregate`, `column` and `unit` that this house has."""
    simulated: bool = False
    """Whether its file says that the house is simulated."""
    synonyms: dict[str, str] = field(default_factory=dict)
    """The synonyms that its file brings. Those of the config take precedence."""


@dataclass(frozen=True)
class House:
    """A house that has been found. Opening it may read a whole table, so few are open at once."""

    name: str
    source: str
    kind: str
    open: Callable[[], Meters]

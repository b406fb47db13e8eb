"""The rows of an evaluation and of a timeline, which their tables and figures show."""

from typing import Literal

from pydantic import BaseModel

from sns_fast.toolkit import Seconds, WattHours, Watts

UNKNOWN = "(unknown)"  # No label can have brackets.


class LoadsScore(BaseModel):
    """The examples with one number of labels on."""

    examples: int
    f1: float
    baseline_f1: float
    steady_f1: float | None
    """Of those in which every load is steady."""


class KindScore(BaseModel):
    """Steady loads and the examples that have only such; or the other loads and examples."""

    examples: int
    f1: float | None
    baseline_f1: float | None
    loads: int
    recall: float | None
    """The share of these loads that was found, in any example."""


class LabelScore(BaseModel):
    """One label. Its F1 is None if it is never on and never predicted."""

    support: int
    f1: float | None
    rms: float
    mae: float | None
    """Of its mean power in a window, in watts, with 0 W where it is not predicted."""
    mae_of_zero: float | None
    precision: float | None = None
    recall: float | None = None


class Confusion(BaseModel):
    """The examples in which one label was on and missed, while another was named wrongly."""

    label: str
    taken_for: str | None
    """None for those in which nothing was named wrongly."""
    examples: int
    share: float
    """Of the examples in which `label` is on."""


class FollowingScore(BaseModel):
    """How well some labels of some homes were followed. A score of nothing is None."""

    f1: float | None
    """Over every pair of a second and a label."""
    energy_assigned: float | None
    """1 less the sum of the absolute errors in those pairs, over twice the true energy."""
    events: int
    """The true starts and stops."""
    events_found: float | None
    """The share of those that were reported within 3 s, with the right label."""
    events_right: float | None
    """The share of the reported ones that were true."""
    hours: float
    kilowatt_hours: float
    """The true time and energy."""


class Event(BaseModel):
    """A load starts or stops. Times are in the recording's own seconds."""

    event: Literal["on", "off", "end"]
    """The last says that the recording ended while it ran."""
    time: Seconds
    label: str | None
    """None for a device that the run does not know."""
    device: str
    """Its own name, such as kettle_1 or unknown_1, which it keeps from run to run."""
    start: Seconds
    """When this run of it began."""
    probability: float
    watts: Watts | None
    """Its power at the start, and afterwards its mean power; None if that cannot be told."""
    watt_hours: WattHours | None = None
    """The energy of the run, once that is over."""


class Interval(BaseModel):
    """One appliance running, in the recording's own seconds. Watts are means over that time."""

    label: str
    start: Seconds
    end: Seconds
    probability: float
    watts: Watts | None = None
    """Its power. None if it ran from the start beside others, and its share cannot be told."""
    measured_watts: Watts
    """The power of everything together."""
    unexplained_watts: Watts
    """The part of that which no named appliance accounts for."""
    device: str
    """Its own name, such as kettle_1 or unknown_1, which it keeps from run to run."""
    watt_hours: WattHours | None = None


class Total(BaseModel):
    """All runs of one label, or of one unknown device."""

    label: str
    device: str | None
    """None for a label."""
    runs: int
    seconds: Seconds
    watt_hours: WattHours
    """With an estimate for each run whose own is not stated."""


class Power(BaseModel):
    """The meter's reading in each step of a recording."""

    edges: list[Seconds]
    """When each step begins, and the last ends, in seconds."""
    measured_watts: list[Watts]
    unexplained_watts: list[Watts]


def tenths(watts: Watts) -> float:
    return round(float(watts), 1) + 0.0  # Adding 0 turns -0.0 into 0.0.

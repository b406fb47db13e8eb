"""Interpret the NILM Metadata of a building, for both UK-DALE's folders and NILMTK's files."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from sns_fast.base.labels import words
from sns_fast.base.units import Seconds
from sns_fast.power.meters import ALWAYS, Meter, Meters, Readings, Span

PUBLISHED = ("UK-DALE", "REDD", "REFIT")
"""In these sets, the set's name and a house's number are known to identify one home."""


@dataclass(frozen=True)
class Channel:
    """The data of one meter."""

    name: str
    """The name of its file, or of its table in HDF5."""
    readers: dict[str, Callable[[], Readings]]
    """A reader for each kind of power that it has: first "active", and then "apparent"."""

    def meter(self, label: str, power: str = "active", **details: Any) -> Meter:
        """Make a meter of the given kind of power, or of the other kind if it has only that."""
        kind = power if power in self.readers else next(iter(self.readers))
        return Meter(label, self.readers[kind], channel=self.name, power=kind, **details)


def meters_of(
    building: Mapping[str, Any],
    channels: Mapping[int, Channel],
    mains_power: str,
    labels: Mapping[int, str] | None = None,
) -> Meters:
    """List the meters of a building's mains and of its appliances.

    Args:
        building: Its metadata, with `elec_meters` and `appliances`.
        channels: The meters that have data, by their numbers in `elec_meters`.
        mains_power: Whether to take "active" or "apparent" power where the house has both.
        labels: A label for each meter's number. By default, the appliances' types are used.
    """
    described = building["elec_meters"]
    groups = [group for group in _site_groups(described) if set(group) <= channels.keys()]

    def has_other_power(group: list[int]) -> bool:
        return any(next(iter(channels[number].readers)) != mains_power for number in group)

    groups.sort(key=has_other_power)
    mains = [[channels[n].meter("aggregate", mains_power) for n in group] for group in groups]

    plugged = defaultdict(list)
    for appliance in building.get("appliances") or ():
        for number in appliance["meters"]:
            plugged[number].append(appliance)
    submeters = [
        number
        for number, meter in described.items()
        if number in channels and not meter.get("site_meter") and not meter.get("disabled")
    ]
    appliances = []
    for number in submeters:
        if labels:
            uses = {labels[number]: ALWAYS}
        else:
            uses = _labels_and_dates(plugged[number], building.get("timezone")) or {
                f"meter {number}": ALWAYS
            }
        thresholds = [appliance.get("on_power_threshold") for appliance in plugged[number]]
        lowest = min((float(watts) for watts in thresholds if watts is not None), default=None)
        behind = next((other for other in _upstream(described, number) if other in submeters), None)
        appliances += [
            channels[number].meter(
                label, on_threshold=lowest, dates=dates, number=number, behind=behind
            )
            for label, dates in uses.items()
        ]
    return Meters(
        mains[0] if mains else [],
        appliances,
        Counter({"absent channels": len(described.keys() - channels.keys())}),
        spare_mains=mains[1:],
        timezone=_known_zone(building.get("timezone")),
    )


def _known_zone(name: Any) -> str | None:
    try:
        return ZoneInfo(str(name)).key
    except (KeyError, ValueError, OSError):
        return None


def _upstream(described: Mapping[int, Any], number: int) -> list[int]:
    """List the meters that a meter's current has passed through, with the nearest first."""
    chain = [number]
    while described[chain[-1]].get("upstream_meter_in_building") is None:
        parent = described[chain[-1]].get("submeter_of")
        if parent not in described or parent in chain:
            break
        chain.append(parent)
    return chain[1:]


def _site_groups(described: Mapping[int, Any]) -> list[list[int]]:
    """List each set of site meters that adds up to the house. The publisher's choice is first.

    Site meters side by side are legs or phases. One that is behind another, or is disabled,
    measures the same current again.
    """
    sites = [number for number, meter in described.items() if meter.get("site_meter")]
    enabled = [number for number in sites if not described[number].get("disabled")]
    parents = {
        number: next((other for other in _upstream(described, number) if other in enabled), None)
        for number in sites
    }
    top = [number for number in enabled if parents[number] is None]
    groups = [top]
    for parent in top:
        others = [number for number in top if number != parent]
        if legs := [number for number in enabled if parents[number] == parent]:
            groups.append(others + legs)
    for number in sites:
        if number not in enabled:
            others = [n for n in top if n != parents[number]] if parents[number] in top else []
            groups.append([*others, number])
    return [group for group in groups if group]


def _labels_and_dates(appliances: list[Any], timezone: str | None) -> dict[str, tuple[Span, ...]]:
    """Find what one meter measures, and when.

    If appliances share the meter, its label is the type of the dominant one. If none is dominant,
    the label joins all their types, which is how UK-DALE names such a channel.
    """
    active = [
        [
            (
                _unix_seconds(span.get("start"), timezone, is_end=False),
                _unix_seconds(span.get("end"), timezone, is_end=True),
            )
            for span in appliance.get("dates_active") or [{}]
        ]
        for appliance in appliances
    ]
    uses: dict[str, tuple[Span, ...]] = defaultdict(tuple)
    changes = {time for spans in active for span in spans for time in span}
    for begin, end in pairwise(sorted(changes)):
        present = [
            appliance
            for appliance, spans in zip(appliances, active, strict=True)
            if any(first <= begin and end <= last for first, last in spans)
        ]
        dominant = [appliance for appliance in present if appliance.get("dominant_appliance")]
        types = dict.fromkeys(str(appliance["type"]) for appliance in dominant or present)
        if label := words(" ".join(types)):
            uses[label] += ((begin, end),)
    return uses


def _unix_seconds(value: Any, timezone: str | None, *, is_end: bool) -> Seconds:
    """Parse a date in ISO 8601. An end that is only a year or a month includes all of it."""
    if not isinstance(value, str | date | int):
        return math.inf if is_end else -math.inf
    text = str(value)
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        year_or_month = np.datetime64(text)
        if is_end:
            year_or_month += 1
        text = str(year_or_month.astype("datetime64[D]"))
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone or "UTC")).timestamp()

"""Stacked pictures of where a house's energy went."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import matplotlib.dates as mdates
import numpy as np
from matplotlib.figure import Figure
from matplotlib.markers import CARETDOWN
from matplotlib.patches import Patch

from sns_fast import Household
from sns_fast.toolkit import BoolArray, FloatArray, rebin, styled, zone_of
from sns_models.power.energy import Day, name_of_the_rest

# These are Matplotlib's colours without its grey, since grey is for the unexplained rest.
_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")
_REST = "0.8"
_GAP: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.7", "hatch": "////", "linewidth": 0}
_STEPS = (60, 120, 300, 600, 900, 1800)
"""The seconds in a drawn step. A step must be wider than a pixel, or a kettle would fade."""
_MOST_STEPS = 320
_MOST_DAYS_AS_BARS = 92
_MOSTLY_READ = 0.9
"""A bar with this share of its readings looks like a whole one, so it is not marked."""


@styled
def draw_power(house: Household, groups: dict[str, list[str]]) -> Figure:
    """Draw the appliances' power, stacked up to the aggregate, against the house's clocks."""
    house = replace(house, power=_grouped(house.power, groups))
    span = len(house.aggregate) * house.period
    fitting = (step for step in (house.period, *_STEPS) if span <= step * _MOST_STEPS)
    house = rebin(house, max(next(fitting, _STEPS[-1]), house.period))
    seconds = house.start + house.period * np.arange(len(house.aggregate) + 1)
    edges = mdates.date2num(seconds.astype("datetime64[s]"))  # type: ignore[no-untyped-call]
    rest = np.maximum(house.aggregate - sum(house.power.values()), 0)
    layers = house.power | {name_of_the_rest(groups): rest}
    step = f"{house.period} s" if house.period % 60 else f"{house.period // 60} min"
    figure, axes = _figure(f"mean power over {step} (W)", house.timezone)
    axes.xaxis.get_major_formatter().show_offset = False  # it would name the day after
    handles = _stack(axes, edges, layers)
    if (house.aggregate < 0).any():
        exported = np.minimum(np.nan_to_num(house.aggregate), 0)
        handles.insert(0, axes.stairs(exported, edges, fill=True, color="0.35", label="exported"))
    handles += _shade_gaps(axes, edges, np.isnan(house.aggregate))
    first = datetime.fromtimestamp(house.start, zone_of(house.timezone))
    axes.set(xlabel=f"time from {first:%Y-%m-%d} ({house.timezone or 'UTC'})")
    return _finished(figure, axes, edges, handles)


@styled
def draw_days(days: Sequence[Day], groups: dict[str, list[str]], rest: str) -> Figure:
    """Draw each day's energy, stacked up to the meter's total. Many days are shown by week."""
    names = [*(name for group in groups.values() for name in group), rest]
    weekly = len(days) > _MOST_DAYS_AS_BARS
    firsts = np.arange(0, len(days), 7 if weekly else 1)
    hours = np.add.reduceat([day.hours for day in days], firsts)
    # A week's bar is its mean over the hours that were read, so that gaps make no false dips.
    days_read = np.maximum(hours / 24, 1) if weekly else 1
    counted = np.where(hours > 0, days_read, np.nan)
    kwh = {
        name: np.add.reduceat([day.kwh.get(name, 0) for day in days], firsts) / counted
        for name in names
    }
    numbers = mdates.date2num([day.date for day in days])  # type: ignore[no-untyped-call]
    edges = np.append(numbers[firsts], numbers[-1] + 1) - 0.5
    quantity = "kWh a day, as the mean of each week" if weekly else "energy (kWh a day)"
    figure, axes = _figure(quantity, None)
    handles = _stack(axes, edges, _grouped(kwh, groups) | {rest: kwh[rest]})
    between = {"color": "white", "linewidth": min(60 / len(firsts), 3)}
    axes.vlines(edges, 0, 1, transform=axes.get_xaxis_transform(), **between)
    if len(days) <= 10:
        axes.xaxis.set_major_locator(mdates.DayLocator())  # type: ignore[no-untyped-call]
    partial = (hours > 0) & (hours < _MOSTLY_READ * 24 * np.diff(edges))
    if partial.any():
        middles, tops = (edges[:-1] + edges[1:]) / 2, np.sum(list(kwh.values()), axis=0)
        style = {"marker": CARETDOWN, "markersize": 5, "linestyle": "", "color": "black"}
        handles += axes.plot(middles[partial], tops[partial], label="partly read", **style)
    handles += _shade_gaps(axes, edges, hours == 0)
    return _finished(figure, axes, edges, handles)


def group_appliances(kwh: dict[str, float]) -> dict[str, list[str]]:
    """Put each appliance in a layer. If the colours run out, the smallest share the last one."""
    largest = sorted(kwh, key=lambda name: -kwh[name])
    if len(largest) <= len(_COLOURS):
        return {name: [name] for name in kwh}
    own, shared = largest[: len(_COLOURS) - 1], largest[len(_COLOURS) - 1 :]
    return {name: [name] for name in own} | {f"{len(shared)} smaller appliances": shared}


def _grouped(
    values: Mapping[str, FloatArray], groups: dict[str, list[str]]
) -> dict[str, FloatArray]:
    return {layer: np.sum([values[n] for n in names], axis=0) for layer, names in groups.items()}


def _figure(quantity: str, timezone: str | None) -> tuple[Figure, Any]:
    figure = Figure((10, 3.8), layout="constrained")
    axes, zone = figure.subplots(), zone_of(timezone)
    locator = mdates.AutoDateLocator(zone, maxticks=13)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    axes.set(ylabel=quantity)
    return figure, axes


def _stack(axes: Any, edges: FloatArray, layers: Mapping[str, FloatArray]) -> list[Any]:
    """Draw the layers from the bottom up, and return their legend. The last layer is the rest."""
    colours = [*_COLOURS[: len(layers) - 1], _REST]
    tops = np.nancumsum(list(layers.values()), axis=0)
    # Each is drawn from zero and in front of those above it, so that no seam shows between them.
    handles: list[Any] = []
    for name, top, colour in reversed(list(zip(layers, tops, colours, strict=True))):
        axes.fill_between(edges, np.append(top, 0), step="post", color=colour, linewidth=0)
        handles.insert(0, Patch(color=colour, label=name))
    return handles


def _shade_gaps(axes: Any, edges: FloatArray, missing: BoolArray) -> list[Any]:
    if not missing.any():
        return []
    height = np.append(missing, 0)
    axes.fill_between(edges, height, step="post", transform=axes.get_xaxis_transform(), **_GAP)
    return [Patch(label="no readings", **_GAP)]


def _finished(figure: Figure, axes: Any, edges: FloatArray, handles: list[Any]) -> Figure:
    axes.set(xlim=(edges[0], edges[-1]))
    axes.set_ylim(bottom=min(axes.dataLim.y0, 0) * 1.05)
    figure.legend(handles=handles[::-1], loc="outside right upper", frameon=False)
    return figure

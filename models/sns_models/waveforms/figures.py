"""The pictures of an evaluation and of a timeline."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sns_fast.toolkit import Seconds, Watts, styled
from sns_models.waveforms.rows import Confusion, Interval, LabelScore, LoadsScore, Power

_QUIETEST_LABELS = 10
_FEWEST_BARS = 6
_CONFUSED_LABELS = 30
_UNKNOWN_DEVICES = 6
_LONGEST_IN_SECONDS: Seconds = 7200  # The time of a longer recording is shown in hours.
_GREY = "0.75"


@styled
def _axes(height: float) -> tuple[Figure, Any]:
    figure = Figure((8, height), layout="constrained")
    return figure, figure.subplots()


def draw_by_loads(by_w: dict[int, LoadsScore], model: str) -> Figure:
    """Draw the F1 for each number of loads, as Figure 7 of the COLD paper does."""
    figure, axes = _axes(3.4)
    loads, scores = list(by_w), list(by_w.values())
    axes.bar(loads, [s.f1 for s in scores], label=model)
    axes.plot(loads, [s.baseline_f1 for s in scores], "o--", color="C1", label="everything on")
    steady = {w: s.steady_f1 for w, s in by_w.items() if s.steady_f1 is not None}
    if steady:
        axes.plot(list(steady), list(steady.values()), "D", color="black", label="all steady")
    axes.set(xlabel="loads at once, w", ylabel="mean F1", xticks=loads, ylim=(0, 1.08))
    # The axis has room for several bars, or a single one would fill the whole picture.
    middle = (min(loads) + max(loads)) / 2
    width = max(max(loads) - min(loads) + 1.5, _FEWEST_BARS)
    axes.set_xlim(middle - width / 2, middle + width / 2)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def draw_quietest(labels: dict[str, LabelScore]) -> Figure:
    """Draw the labels with the least current and their F1, as Figure 8 of the COLD paper does."""
    quietest = sorted(labels.items(), key=lambda item: item[1].rms)[:_QUIETEST_LABELS]
    figure, axes = _axes(1 + 0.27 * len(quietest))
    colours = [("C0", 0.15 + 0.85 * (score.f1 or 0)) for _, score in quietest]
    bars = axes.barh([name for name, _ in quietest], [s.rms for _, s in quietest], color=colours)
    texts = ["" if score.f1 is None else f"F1 {score.f1:.2f}" for _, score in quietest]
    axes.bar_label(bars, texts, padding=3, size=9)
    axes.set(xlabel="mean RMS current of the training signatures (A)")
    axes.margins(x=0.12)
    axes.invert_yaxis()
    return figure


def draw_by_label(labels: dict[str, LabelScore]) -> Figure:
    """Draw the F1 of each label, as Figure 9 of the COLD paper does."""
    ranked = sorted((score.f1 or 0, name) for name, score in labels.items() if score.support)
    figure, axes = _axes(min(1 + 0.24 * len(ranked), 60))
    bars = axes.barh([name for _, name in ranked], [score for score, _ in ranked])
    axes.bar_label(bars, fmt="%.2f", padding=3, size=9)
    axes.set(xlabel="F1", xlim=(0, 1.08))
    axes.margins(y=0.01)
    return figure


@styled
def draw_confusions(labels: dict[str, LabelScore], confusions: list[Confusion]) -> Figure:
    """For each label that is on, how often it was found, and what was named in its place."""
    on = [name for name, score in labels.items() if score.support]
    # If there are too many labels to show, those with the largest confusions are kept.
    ranked = [name for c in confusions for name in (c.label, c.taken_for) if name is not None]
    every = list(dict.fromkeys([*ranked, *on]))
    shown = sorted(every[:_CONFUSED_LABELS], key=lambda name: (name not in labels, name))
    missed, wrong = {c.label for c in confusions}, {c.taken_for for c in confusions}
    rows = [name for name in shown if name in on or name in missed]
    columns = [*(name for name in shown if name in on or name in wrong), None]

    # The last column, None, is for the examples in which nothing was named wrongly.
    percent = np.zeros((len(rows), len(columns)))
    is_found = np.array([[row == column for column in columns] for row in rows])
    percent[is_found] = [100 * (labels[row].recall or 0) for row in rows if row in columns]
    for c in confusions:
        if c.label in rows and c.taken_for in columns:
            percent[rows.index(c.label), columns.index(c.taken_for)] = 100 * c.share

    figure = Figure((8, min(2.2 + 0.34 * len(rows), 8.5)), layout="constrained")
    axes = figure.subplots()
    for colours, hidden in (("Reds", is_found), ("Blues", ~is_found)):
        cells = np.ma.masked_where(hidden | (percent == 0), percent)
        axes.imshow(cells, cmap=colours, vmin=0, vmax=100, aspect="auto")
    size = 9 if len(columns) < 20 else 7
    for row, column in np.argwhere((percent >= 0.5) | is_found).tolist():
        value = percent[row, column]
        colour = "white" if value > 60 else "black"
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=size, color=colour)
    names = [_tick_label(name, labels) if name else "(nothing)" for name in columns]
    axes.set_xticks(range(len(columns)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), [_tick_label(name, labels) for name in rows])
    axes.tick_params(labelsize=size)
    axes.set(xlabel="named", ylabel="on")
    title = "In percent of the examples in which a label is on"
    if len(every) > len(shown):
        title += f", for {len(shown)} of {len(every):,} labels"
    axes.set_title(title, size=10)
    return figure


def _tick_label(name: str, scored: dict[str, LabelScore]) -> str:
    return name if name in scored else f"{name} (not scored)"


@styled
def draw_timeline(
    title: str,
    intervals: list[Interval],
    unknown: list[Interval],
    power: Power,
    means: tuple[Watts, Watts],
) -> Figure:
    """Draw the measured power and its unexplained part, and below them a bar for each interval.

    `means` are the measured and the unexplained watts of the whole recording.
    """
    rows = _bars(intervals, unknown)
    labels = list(rows)
    unit, seconds = ("h", 3600) if power.edges[-1] > _LONGEST_IN_SECONDS else ("s", 1)
    edges = np.divide(power.edges, seconds)
    heights = [1.8, 0.2 + 0.32 * max(len(labels), 1)]
    figure = Figure((8, 1.2 + sum(heights)), layout="constrained")
    meter, axes = figure.subplots(2, sharex=True, height_ratios=heights)

    measured = f"measured, {means[0]:,.0f} W on average"
    meter.stairs(power.measured_watts, edges, color="black", baseline=None, label=measured)
    unexplained = f"unexplained, {means[1]:,.0f} W"
    meter.stairs(power.unexplained_watts, edges, color=_GREY, fill=True, label=unexplained)
    meter.set(ylabel="power (W)")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    meter.set_title(title, parse_math=False)

    known = {interval.label for interval in intervals}
    for row, label in enumerate(labels):
        spans = [(i.start / seconds, (i.end - i.start) / seconds) for i in rows[label]]
        colour = f"C{row}" if label in known else _GREY
        # The outline keeps a bar of a few minutes visible in the picture of a whole day.
        axes.broken_barh(spans, (row - 0.35, 0.7), color=colour, linewidth=0.5)
    axes.set(
        xlabel=f"time ({unit})",
        xlim=(0, edges[-1]),
        yticks=range(len(labels)),
        yticklabels=labels,
    )
    axes.invert_yaxis()
    return figure


def _bars(intervals: list[Interval], unknown: list[Interval]) -> dict[str, list[Interval]]:
    """A row for each label, for each of the largest unknown devices, and for the other ones."""
    rows = defaultdict(list)
    for interval in intervals:
        rows[interval.label].append(interval)
    energy: dict[str, float] = defaultdict(float)
    for interval in unknown:
        energy[interval.device] += interval.watt_hours or 0
    largest = [device for device, _ in Counter(energy).most_common(_UNKNOWN_DEVICES)]
    rows.update({device: [] for device in largest})
    for interval in unknown:
        rows[interval.device if interval.device in largest else "other unknown"].append(interval)
    return rows

"""An audit as one HTML page."""

import math
import textwrap
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import StrMethodFormatter

from sns_fast.auditing.findings import table_of_devices, tables_of
from sns_fast.auditing.results import Audit, Combination, Outlier
from sns_fast.auditing.singles import Singles, rms
from sns_fast.auditing.sums import Comparison, Labels
from sns_fast.base.units import Hertz, IntArray
from sns_fast.reports import html
from sns_fast.reports.figures import styled
from sns_fast.reports.tables import to_html
from sns_fast.signatures.drawing import colour_of, draw_curve, draw_curves, spread

_SHOWN_LABELS = 64
_SHOWN_OUTLIERS = 12
_SHOWN_PAIRS = 8
_SHOWN_COMBINATIONS = 30
_SHOWN_ROWS = 500
_CURVES_BESIDE = 12
_PANEL = (2.6, 2.1)  # inches


@styled
def render_page(
    audit: Audit, singles: Singles, outliers: list[int], examples: dict[Labels, Comparison]
) -> str:
    """Write the HTML of an audit.

    `outliers` are rows of `singles`, and `examples` has a comparison for each combination.
    """
    tables = {name: to_html(table.head(_SHOWN_ROWS)) for name, table in tables_of(audit).items()}
    parts = [*map(html.paragraph, audit.notes), tables["labels"]]
    if singles.by_label:
        parts.append(html.image("The power of each recording", _draw_powers(singles, outliers)))
        parts.append(html.image("V-I curves of each label", _draw_labels(singles)))
        parts.append(html.folded("Each label's devices", to_html(table_of_devices(audit))))
    parts.append(tables["outliers"])
    if outliers:
        parts.append(html.image("V-I curves of outliers", _draw_outliers(audit, singles, outliers)))
    parts.append(tables["confusions"])
    if audit.confusions:
        parts.append(html.image("V-I curves of alike labels", _draw_pairs(audit, singles)))
    if audit.mixtures is not None:
        parts.append(tables["mixtures"])
        figure = _draw_sums(
            audit.mixtures.combinations, examples, singles.library.settings.frequency
        )
        parts.append(html.image("Measured mixtures and sums of singles", figure))
    title = f"Audit of {PurePath(audit.store).name}" if audit.store else "Audit"
    return html.page(f"{title} (simulated)" if audit.simulated else title, parts)


def _draw_powers(singles: Singles, outliers: list[int]) -> Figure:
    shown = list(singles.by_label)[:_SHOWN_LABELS]
    figure = Figure((10.4, 1 + 0.26 * len(shown)), layout="constrained")
    axes, heights = figure.subplots(), np.full(len(singles.index), np.nan)
    for number, label in enumerate(shown):
        rows = singles.by_label[label]
        heights[rows] = number + np.linspace(-0.3, 0.3, len(rows) + 2)[1:-1]
    power = np.maximum(singles.watts, 0.1)
    colours = [colour_of(singles.library, index) for index in singles.index]
    axes.scatter(power, heights, s=9, c=colours, linewidths=0)
    axes.scatter(power[outliers], heights[outliers], s=45, facecolors="none", edgecolors="black")
    axes.set(xscale="log", xlabel="active power (W)", ylim=(len(shown) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.set_yticks(range(len(shown)), map(_short, shown))
    axes.grid(color="0.9")
    axes.set_axisbelow(True)
    figure.suptitle("Each recording's power, coloured by device; outliers are ringed", size=11)
    return figure


def _draw_labels(singles: Singles) -> Figure:
    shown = list(singles.by_label)[:_SHOWN_LABELS]
    title = f"V-I curves of {len(shown)} of {len(singles.by_label):,} labels, coloured by device"
    figure, panels = _panels(len(shown), 4, title)
    for axes, label in zip(panels, shown, strict=True):
        draw_curves(axes, singles.library, singles.index[singles.by_label[label]])
        axes.set_title(_short(label), size=9)
    return figure


def _draw_outliers(audit: Audit, singles: Singles, rows: list[int]) -> Figure:
    # The recordings of one device mostly look alike.
    firsts: dict[tuple[str, str], tuple[Outlier, int]] = {}
    for outlier, row in zip(audit.outliers, rows, strict=True):
        firsts.setdefault((outlier.label, outlier.device or outlier.recording), (outlier, row))
    shown = list(firsts.values())[:_SHOWN_OUTLIERS]
    title = f"{len(shown)} of {len(rows):,} outliers in black, their label in blue, "
    figure, panels = _panels(len(shown), 4, f"{title}and any that they resemble in orange")
    for axes, (outlier, row) in zip(panels, shown, strict=True):
        for label, colour in ((outlier.label, "C0"), (outlier.resembles, "C1")):
            if label:
                # Draw those nearest in size, since much larger ones would flatten the rest.
                others = np.setdiff1d(singles.by_label[label], rows)
                ratios = rms(singles.cycles[others]) / rms(singles.cycles[row])
                nearest = others[np.argsort(np.abs(np.log(ratios)))[:_CURVES_BESIDE]]
                _draw_beside(axes, singles, nearest, colour)
        draw_curve(axes, singles.library, singles.index[row], color="black", linewidth=1.2)
        labels = f"{outlier.label}, or {outlier.resembles}?" if outlier.resembles else outlier.label
        name = outlier.recording.rpartition("/")[2]
        axes.set_title(f"{_short(name)}\n{_short(labels)}", size=8, parse_math=False)
    return figure


def _draw_pairs(audit: Audit, singles: Singles) -> Figure:
    shown = audit.confusions[:_SHOWN_PAIRS]
    pairs = f"{len(shown)} of {len(audit.confusions):,} pairs"
    figure, panels = _panels(len(shown), 4, f"{pairs}: the first in blue, the second in orange")
    for axes, pair in zip(panels, shown, strict=True):
        _draw_beside(axes, singles, singles.by_label[pair.label], "C0")
        _draw_beside(axes, singles, singles.by_label[pair.other], "C1")
        axes.set_title(f"{_short(pair.label)}\n{_short(pair.other)}", size=9)
    return figure


def _draw_beside(axes: Axes, singles: Singles, rows: IntArray, colour: str) -> None:
    for index in spread(singles.index[rows], _CURVES_BESIDE):
        draw_curve(axes, singles.library, index, color=colour, linewidth=0.7, alpha=0.5)


def _draw_sums(
    combinations: list[Combination], examples: dict[Labels, Comparison], frequency: Hertz
) -> Figure:
    shown = combinations[:_SHOWN_COMBINATIONS]
    title = f"The median mixture for {len(shown)} of {len(combinations):,} combinations"
    figure, panels = _panels(len(shown), 3, title, "time in the cycle (ms)")
    for axes, combination in zip(panels, shown, strict=True):
        example = examples[tuple(combination.labels)]
        # The cycle is drawn from a zero of the voltage, so that no pulse is cut in two.
        samples = len(example.measured)
        time = np.arange(samples) / samples / frequency * 1000
        measured, summed = np.roll([example.measured, example.summed], samples // 4, axis=1)
        axes.plot(time, measured, color="black", linewidth=1.2, label="measured")
        axes.plot(time, summed, color="C1", linewidth=1, label="sum of singles")
        axes.plot(time, measured - summed, color="C0", linewidth=0.7, label="difference")
        name = textwrap.fill(" + ".join(combination.labels), 44, max_lines=2, placeholder="...")
        axes.set_title(f"{name}: {example.residual:.1%}", size=9)
    lines, names = panels[0].get_legend_handles_labels()
    figure.legend(lines, names, loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    figure.suptitle(title, size=11, x=0.05, horizontalalignment="left")
    return figure


def _panels(
    count: int, columns: int, title: str, across: str = "voltage (V)"
) -> tuple[Figure, list[Axes]]:
    """Make a figure as wide as the page with `count` panels, whose vertical axis is current."""
    rows = math.ceil(count / columns)
    # The padding keeps a panel's title clear of the numbers of the panel above it.
    layout = ConstrainedLayoutEngine(h_pad=0.08)
    figure = Figure((4 * _PANEL[0], 0.7 + rows * _PANEL[1]), layout=layout)
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes in panels:
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=4)
    figure.suptitle(title, size=11)
    figure.supxlabel(across, size=10)
    figure.supylabel("current (A)", size=10)
    return figure, panels


def _short(name: str) -> str:
    return name if len(name) <= 38 else f"{name[:35]}..."

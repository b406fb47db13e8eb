"""Pictures of a power model's estimates, and of a sweep."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sns_fast.toolkit import Float32Array, FloatArray, styled
from sns_models.power.rows import Excerpt


@styled
def draw_excerpts(excerpts: list[Excerpt]) -> Figure:
    """Draw each appliance's true and estimated power and status, as the paper's Figures 4 and 5."""
    count = len(excerpts)
    figure = Figure((9, 0.6 + 2.3 * count), layout="constrained")
    axes = figure.subplots(2 * count, height_ratios=[4, 1] * count, sharex=True)
    for excerpt, upper, lower in zip(excerpts, axes[::2], axes[1::2], strict=True):
        hours, truth, found = excerpt.hours, excerpt.power, excerpt.estimated_power
        upper.fill_between(
            hours, excerpt.aggregate, step="post", color="0.88", linewidth=0, label="aggregate"
        )
        upper.step(hours, truth, where="post", color="black", linewidth=1, label="true")
        upper.step(hours, found, where="post", color="C1", linewidth=1, label="estimated")
        highest = np.nanmax([*truth, *found, np.nanmedian(excerpt.aggregate)])
        upper.set(ylabel="W", ylim=(0, 1.6 * highest))
        upper.set_title(excerpt.appliance, loc="left", size=10, pad=2)
        statuses = {"true ON": excerpt.status, "estimated ON": excerpt.estimated_status}
        _draw_status(lower, hours, statuses)
    axes[-1].set(xlabel="hours")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
    )
    return figure


def _draw_status(axes: Any, time: FloatArray, rows: dict[str, Float32Array]) -> None:
    for row, (status, colour) in enumerate(zip(rows.values(), ("black", "C1"), strict=True)):
        bottom = row - 0.4
        top = np.where(status == 1, bottom + 0.8, bottom)
        axes.fill_between(time, bottom, top, step="post", color=colour, linewidth=0)
    axes.set(ylim=(1.5, -0.5))
    axes.set_yticks(range(len(rows)), list(rows), size=8)


@styled
def draw_series(
    time: NDArray[np.datetime64],
    aggregate: Float32Array,
    power: dict[str, Float32Array],
    status: dict[str, Float32Array],
    title: str,
) -> Figure:
    """Draw the aggregate, and under it each appliance's estimated power and status."""
    figure = Figure((11, 2 + 1.3 * len(power)), layout="constrained")
    top, *rows = figure.subplots(1 + len(power), sharex=True)
    top.plot(time, aggregate, color="black", linewidth=0.6)
    top.set(ylabel="aggregate (W)")
    for number, (axes, name) in enumerate(zip(rows, power, strict=True)):
        band = {"step": "post", "transform": axes.get_xaxis_transform(), "linewidth": 0}
        axes.fill_between(time, status[name] == 1, color=f"C{number}", alpha=0.2, **band)
        axes.plot(time, power[name], color=f"C{number}", linewidth=0.6)
        axes.set(ylabel="W")
        axes.set_title(f"{name} (ON shaded)", loc="left", size=9, pad=2)
    rows[-1].set(xlabel="time (UTC)")
    figure.suptitle(title, parse_math=False)
    return figure


@styled
def draw_weights(title: str, curves: dict[str, dict[str, dict[float, list[float]]]]) -> Figure:
    """Draw scores against the weight of status in the loss, as the paper's Figures 7 to 9 do.

    `curves[score][line][weight]` has a value for each seed.
    """
    figure = Figure((10, 3.8), layout="constrained")
    for axes, (score, lines) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        for number, (line, points) in enumerate(lines.items()):
            weights = sorted(points)
            means = [np.mean(points[weight]) for weight in weights]
            spreads = [np.std(points[weight]) for weight in weights]
            axes.errorbar(weights, means, spreads, fmt="o-", color=f"C{number}", label=line)
            # At this weight the score's own head is not trained, so the other head gives it.
            untrained = 0.0 if score == "F1" else 1.0
            if untrained in points:
                axes.plot(
                    untrained,
                    np.mean(points[untrained]),
                    "o",
                    color=f"C{number}",
                    markerfacecolor="white",
                    zorder=3,
                )
        axes.set(
            xlabel="weight of classification (hollow: from the other head)",
            ylabel=score,
            xlim=(-0.05, 1.05),
        )
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False
    )
    figure.suptitle(title)
    return figure

"""Pictures of thresholds and of concurrency."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sns_fast.base.units import Float32Array, PathName
from sns_fast.power.thresholds import Rule, levels_of, two_means
from sns_fast.reports.figures import save_figure, styled

_SHOWN_SAMPLES = 240


def _title(name: str, simulated: bool) -> str:
    return f"{name} (simulated)" if simulated else name


@styled
def plot_thresholds(
    out: PathName,
    label: str,
    power: Float32Array,
    period: int,
    rules: dict[str, Rule],
    statuses: dict[str, Float32Array],
    simulated: bool,
) -> str:
    """Draw a histogram with the thresholds, and each method's status and reconstructed power."""
    figure = Figure((12, 1.2 + 1.5 * len(rules)), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2, 3))[0]
    histogram, clusters = left.subplots(), two_means(power)
    histogram.hist(power[~np.isnan(power)], 80, log=True, color="silver")
    for centroid, name in ((clusters.low, "centroids"), (clusters.high, None)):
        histogram.axvline(centroid, color="black", linestyle="--", linewidth=1, label=name)
    histogram.set(xlabel="power (W)", ylabel="samples")

    # We show the stretch whose middle half holds the most energy.
    energy = np.convolve(np.nan_to_num(power), np.hanning(_SHOWN_SAMPLES // 2), "same")
    first = max(int(energy.argmax()) - _SHOWN_SAMPLES // 2, 0)
    shown = slice(first, first + _SHOWN_SAMPLES)
    hours = np.arange(len(power[shown])) * period / 3600
    rows = right.subplots(len(rules), sharex=True, sharey=True)
    for number, (axes, (method, rule)) in enumerate(zip(rows, rules.items(), strict=True)):
        colour, status = f"C{number}", statuses[method]
        levels = levels_of(power, status)
        histogram.axvline(rule.threshold, color=colour, label=f"{method}: {rule.threshold:,.0f} W")
        band = {"step": "post", "transform": axes.get_xaxis_transform(), "linewidth": 0}
        axes.fill_between(hours, status[shown] == 1, color=colour, alpha=0.15, **band)
        axes.step(hours, power[shown], where="post", color="black", linewidth=0.8)
        axes.step(hours, levels.reconstruct(status[shown]), where="post", color=colour)
        title = f"{method}: ON shaded; error of the reconstruction {levels.intrinsic_error:.1f} W"
        axes.set_title(title, loc="left", size=9, pad=2)
        axes.set(ylabel="W")
    rows[-1].set(xlabel="hours")
    histogram.legend(framealpha=1)
    figure.suptitle(_title(label, simulated))
    return save_figure(figure, out)


@styled
def plot_concurrency(out: PathName, seconds: dict[str, list[int]], simulated: bool) -> str:
    """Draw for each house the seconds in which 1, 2, 3 and so on appliances are on."""
    columns = min(len(seconds), 3)
    rows = math.ceil(len(seconds) / columns)
    figure = Figure((1.5 + 4 * columns, 0.8 + 2.8 * rows), layout="constrained")
    for number, (name, counts) in enumerate(seconds.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.bar(range(1, len(counts) + 1), counts, log=bool(counts))
        axes.set_title(_title(name, simulated), parse_math=False)
        axes.set(xlabel="appliances on at once", ylabel="seconds")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return save_figure(figure, out)

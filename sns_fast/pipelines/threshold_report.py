"""Compare the thresholding methods on a store, as the thresholding paper's Tables 5 and 8 do."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from sns_fast.base.errors import ConfigError
from sns_fast.base.outputs import Output
from sns_fast.base.units import Float32Array, PathName, Seconds, Watts
from sns_fast.power.thresholds import (
    USUAL_RULES,
    Rule,
    fit_rules,
    joined,
    levels_of,
    status_of,
    two_means,
)
from sns_fast.reports.tables import Column, Table
from sns_fast.store.households import open_households


class Thresholding(BaseModel):
    """The result of one method on one appliance: its `Rule`, and the `Levels` that this gives."""

    threshold: Watts
    min_off: Seconds
    min_on: Seconds
    off_power: Watts
    on_power: Watts
    intrinsic_error: Watts
    on_share: float
    later_on_share: float | None
    """The share of the time that is on, in the part that the method was not fitted to."""
    raised: dict[str, Watts] = {}
    """Under `auto`, the higher threshold of each house whose standby reaches `threshold`."""


class ThresholdReport(BaseModel):
    """The report of `compare_thresholds`."""

    houses: list[str]
    simulated: bool
    appliances: dict[str, dict[str, Thresholding]]
    """For each appliance, the result of each method."""
    centroids: dict[str, tuple[Watts, Watts]]
    """For each appliance, the means of its low and its high cluster."""
    plots: list[str] = []

    def tables(self) -> list[Table]:
        """Give the report as tables.

        Returns:
            One table with a row for each appliance and method.
        """
        columns = [
            Column("appliance"),
            Column("method"),
            Column("threshold", "The power from which it is ON.", "W", ",.1f"),
            Column("min off", "A shorter pause counts as ON.", "s", ",g"),
            Column("min on", "A shorter run counts as OFF.", "s", ",g"),
            Column("OFF", "Its mean power while it is OFF.", "W", ",.1f"),
            Column("ON", "Its mean power while it is ON.", "W", ",.1f"),
            Column("error", "The MAE of its power, rebuilt from those two levels.", "W", ".2f"),
            Column("time ON", "In the part that was fitted to.", format=".2%"),
            Column("ON later", "In the rest.", format=".2%"),
        ]
        rows = [
            [
                name,
                method,
                fitted.threshold,
                fitted.min_off,
                fitted.min_on,
                fitted.off_power,
                fitted.on_power,
                fitted.intrinsic_error,
                fitted.on_share,
                fitted.later_on_share,
            ]
            for name, methods in self.appliances.items()
            for method, fitted in methods.items()
        ]
        if all(row[-1] is None for row in rows):
            columns, rows = columns[:-1], [row[:-1] for row in rows]
        return [Table("", columns, rows)]


def compare_thresholds(
    store: PathName,
    *,
    houses: Sequence[str | int] | None = None,
    appliances: Sequence[str] | None = None,
    at: Mapping[str, Rule] | None = None,
    fit: float = 1.0,
    plots: PathName | None = None,
    overwrite: bool = False,
) -> ThresholdReport:
    """Fit MP, VS, AT and auto to each appliance, pooled over houses, with outages left out.

    Args:
        store: A store that `import_power` wrote.
        houses: The houses to use, where 2 stands for house_2. By default, all.
        appliances: The labels to use. By default, all.
        at: Your own rules for the method AT, by label. They replace or add to the usual ones.
        fit: The share of each house's time, from its start, to fit to. It is cut as in training.
        plots: A folder for a picture of each appliance, like the paper's Figures 1, 2 and 6.
        overwrite: Whether to replace files there that are not earlier pictures of this function.

    Returns:
        For each appliance and method: its threshold in watts, its shortest off and on times in
        seconds, its intrinsic error in watts, and the share of the time that it finds on.

    Examples:
        >>> import sns_fast
        >>> report = sns_fast.compare_thresholds("houses.zarr", houses=[2], appliances=["kettle"])
        >>> methods = report.appliances["kettle"]
        >>> list(methods), methods["at"].threshold
        (['mp', 'vs', 'at', 'auto'], 2000.0)
    """
    if not 0 < fit <= 1:
        raise ConfigError(f"fit must be above 0 and at most 1, not {fit}")
    data = open_households(store)
    names = data.choose_houses(houses or None)
    given = {data.choose_appliances([label], names)[0]: rule for label, rule in (at or {}).items()}
    households = {name: data[name] for name in names}
    cuts = {name: house.time_at(fit) for name, house in households.items()}
    report = ThresholdReport(houses=names, simulated=data.simulated, appliances={}, centroids={})
    for label in data.choose_appliances(appliances or None, names):
        early, later = {}, {}
        for name, house in households.items():
            if label in house.power:
                cut = (cuts[name] - house.start) // house.period
                early[name], later[name] = np.split(house.observed(label), [cut])
        series = list(early.values())
        power = joined(series)
        if np.isnan(power).all():
            continue
        at_rule = given.get(label, USUAL_RULES.get(label))
        rules = fit_rules(power, period=data.period, at=at_rule, houses=series, label=label)
        clusters = two_means(power)
        report.centroids[label] = clusters.low, clusters.high
        report.appliances[label], statuses = {}, {}
        for method, rule in rules.items():
            own = dict.fromkeys(early, rule)
            if method == "auto":
                own = {
                    name: rule.above_standby(watts, period=data.period, label=label)
                    for name, watts in early.items()
                }
            statuses[method] = _status(early, own, data.period)
            after = _status(later, own, data.period)
            report.appliances[label][method] = Thresholding(
                **asdict(rule),
                **asdict(levels_of(power, statuses[method])),
                later_on_share=None if np.isnan(after).all() else float(np.nanmean(after)),
                raised={name: used.threshold for name, used in own.items() if used != rule},
            )
        if plots is not None:
            from sns_fast.power.plots import plot_thresholds
            from sns_fast.reports.figures import picture_name

            out = Path(plots) / picture_name(len(report.plots) + 1, label)
            output = Output(out, "power thresholds", inputs=[store], overwrite=overwrite)
            with output.replacing() as file:
                plot_thresholds(file, label, power, data.period, rules, statuses, data.simulated)
            report.plots.append(str(out))
    return report


def _status(series: dict[str, Float32Array], rules: dict[str, Rule], period: int) -> Float32Array:
    """Join the status of the houses, each of which is labelled by its own rule."""
    return joined([status_of(watts, rules[name], period=period) for name, watts in series.items()])

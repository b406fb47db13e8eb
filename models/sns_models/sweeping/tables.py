"""The tables of a comparison, with a column for each model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from sns_fast.toolkit import Column, Table
from sns_models.sweeping.means import format_mean
from sns_models.sweeping.rows import Mean

_SCORES = {"f1": "F1", "macro_f1": "macro F1", "mae": "MAE (W)"}
_HOUSES = ("unseen", "uncertain", "seen")
_ALL = "(mean)"  # This cannot be mistaken for a label, because no label has brackets.


def every_mean(means: Sequence[Mean]) -> Table:
    """A row for each mean, for a program or a spreadsheet."""
    columns = [Column(name) for name in Mean.model_fields]
    return Table("", columns, [list(dict(mean).values()) for mean in means])


def of_mixtures(means: Sequence[Mean]) -> list[Table]:
    """The main scores, and F1 by label and by the number of labels on."""
    f1 = [mean for mean in means if mean.score == "f1"]
    return [
        _side_by_side(
            "Scores on the test mixtures",
            [mean for mean in means if mean.label is None and mean.w is None],
            {"Score": lambda mean: _SCORES[mean.score]},
            Column("Trivial", "The F1 of saying that everything is on, and the MAE of 0 W."),
        ),
        _side_by_side(
            "F1 by label",
            sorted((mean for mean in f1 if mean.label), key=lambda mean: mean.label or ""),
            {"Label": lambda mean: mean.label},
            Column("Everything on", "The F1 of saying that everything is on."),
        ),
        _side_by_side(
            "F1 by the number of labels on",
            sorted((mean for mean in f1 if mean.w), key=lambda mean: mean.w or 0),
            {"w": lambda mean: mean.w},
            Column("Everything on", "The F1 of saying that everything is on."),
        ),
    ]


def of_houses(means: Sequence[Mean]) -> list[Table]:
    """F1 and MAE of each appliance, in each group of houses."""

    def order(mean: Mean) -> tuple[Any, ...]:
        return mean.method or "", mean.weight or 0, mean.label is None, mean.label or ""

    keys: dict[str, Callable[[Mean], object]] = {}
    if len({mean.method for mean in means}) > 1:
        keys["Method"] = lambda mean: mean.method
    if len({mean.weight for mean in means}) > 1:
        keys["Weight"] = lambda mean: f"{mean.weight:g}"
    keys["Appliance"] = lambda mean: mean.label or _ALL
    baselines = {
        "f1": Column("Always on", "The F1 of saying that it is always ON."),
        "mae": Column("Best constant", "The MAE of the best constant answer."),
    }
    tables = []
    for houses in _HOUSES:
        for score, baseline in baselines.items():
            own = sorted((m for m in means if (m.houses, m.score) == (houses, score)), key=order)
            if own:
                title = f"{_SCORES[score]} in {houses} houses"
                tables.append(_side_by_side(title, own, keys, baseline))
    return tables


def _side_by_side(
    title: str, means: Sequence[Mean], keys: dict[str, Callable[[Mean], object]], baseline: Column
) -> Table:
    """A table with a column for each model, and its rows in the order of `means`.

    `keys` has the heading of each leading column, and a function that gives a mean's value in it.
    Means that agree in all these values share a row.
    """
    models = list(dict.fromkeys(mean.model for mean in means))
    by_row: dict[tuple[object, ...], dict[str, Mean]] = defaultdict(dict)
    for mean in means:
        by_row[tuple(key(mean) for key in keys.values())][mean.model] = mean
    rows = []
    for key, own in by_row.items():
        first = next(iter(own.values()))
        digits = ".1f" if first.score == "mae" else ".3f"
        cells = [
            format_mean(own[model].mean, own[model].deviation, digits) if model in own else None
            for model in models
        ]
        trivial = format_mean(first.baseline, first.baseline_deviation, digits)
        rows.append([*key, *cells, trivial, min(mean.runs for mean in own.values())])
    columns = [
        *map(Column, keys),
        *(Column(model, format=str) for model in models),
        Column(baseline.name, baseline.meaning, format=str),
        Column("Runs", "How many runs each mean of this row rests on."),
    ]
    return Table(title, columns, rows)

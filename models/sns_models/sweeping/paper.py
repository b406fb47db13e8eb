"""The thresholding paper's experiments: its grid of methods and weights, its tables and figures."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from sns_fast.toolkit import Column, PathName, Table, html, markdown_text, picture_name, to_markdown
from sns_models.power.config import PowerConfig
from sns_models.power.evaluation import SIMULATED
from sns_models.power.task import PowerTask
from sns_models.sweeping.means import deviation_of, format_mean
from sns_models.sweeping.rows import Cell

TABLES = "tables.md"
MODELS = {"conv", "gru", "tcn"}
"""These models get the paper's whole grid by default, unless the sweep has folds."""
WEIGHTS = (0.0, 0.5, 1.0)

_TABLES = {
    "Table 6: MAE in watts, of regression": (0, "mae"),
    "Table 7: F1, of classification": (1, "f1"),
    "Table 9: MAE in watts, reconstructed from classification": (1, "mae"),
    "Table 10: F1, thresholded from regression": (0, "f1"),
}
"""For each table, the weight of classification in its runs, and the score that it shows."""


def checked_methods(
    store: PathName, config: PowerConfig, methods: Sequence[str] | None
) -> Sequence[str]:
    """Return `methods`, or else the paper's. One that cannot be used fails before any training."""
    # Only "at" can be unusable, because it needs activation times. Opening the task checks that.
    method = "at" if methods and "at" in methods else "auto"
    targets = config.targets.model_copy(update={"method": method})
    fitted = PowerTask(store, config.model_copy(update={"targets": targets})).facts.appliances
    if methods:
        return methods
    if all("at" in appliance.rules for appliance in fitted.values()):
        return ("mp", "vs", "at")
    return ("mp", "vs", "auto")


def tables_of(cells: list[Cell]) -> str:
    """The paper's tables in Markdown, with the mean and the standard deviation over the runs."""
    if not any(cell.weight in (0, 1) for cell in cells):
        return "The paper's tables need the weight 0 or 1."
    first, names = cells[0].scores, _appliances(cells)
    columns = [Column(name) for name in ("Houses", "Method", "Model", *names)]
    parts = [SIMULATED + "\n"] if first.simulated else []
    for title, (weight, score) in _TABLES.items():
        digits = ".1f" if score == "mae" else ".2f"
        rows = [
            [*key, *(_format_values(values[name], digits) for name in names)]
            for key, values in _rows([cell for cell in cells if cell.weight == weight], score)
        ]
        if rows:
            parts.append(to_markdown(Table(title, columns, rows)))
    if cells[0].fold is None:
        parts += [markdown_text(note) + "\n" for note in first.notes if note != SIMULATED]
    return "\n".join(parts)


def figures_of(cells: list[Cell]) -> dict[str, bytes]:
    """For each appliance, a PNG of its scores against the weight, by the name of its file."""
    from sns_models.power.figures import draw_weights  # Matplotlib is slow to import.

    pictures = {}
    for number, name in enumerate(_appliances(cells, first_group_only=True), 1):
        title = f"{name} (simulated)" if cells[0].scores.simulated else name
        figure = draw_weights(title, _curves(cells, name))
        pictures[picture_name(number, name)] = html.picture(figure, "png")
    return pictures


def _appliances(cells: list[Cell], *, first_group_only: bool = False) -> list[str]:
    groups = []
    for cell in cells:
        groups += cell.houses()[:1] if first_group_only else cell.houses()
    return list(dict.fromkeys(name for group in groups for name in group.scores))


def _curves(cells: list[Cell], name: str) -> dict[str, dict[str, dict[float, list[float]]]]:
    """One appliance's scores, by the name of the score, by model and method, and by weight."""
    curves: dict[str, dict[str, dict[float, list[float]]]] = {"F1": {}, "MAE (W)": {}}
    for cell in cells:
        groups = cell.houses()
        if not groups or name not in groups[0].scores:
            continue
        score = groups[0].scores[name]
        for lines, value in zip(curves.values(), (score.f1, score.mae), strict=True):
            points = lines.setdefault(f"{cell.model}, {cell.method}", {})
            if value is not None:
                points.setdefault(cell.weight or 0.0, []).append(value)
    return curves


def _rows(cells: list[Cell], score: str) -> list[tuple[tuple[str, ...], dict[str, list[float]]]]:
    """The rows of one table, each with the values of every appliance.

    A row's key is its group of houses, its method and its model. The best trivial answer has rows
    too, as if it were a model.
    """
    rows: dict[tuple[str, ...], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    counted = set()
    for cell in cells:
        # A regression's error does not depend on the labels, so one method's cells suffice.
        regression = score == "mae" and cell.weight == 0
        if regression and cell.method != cells[0].method:
            continue
        method = cell.method or ""
        shown_method = "any" if regression else method
        for houses, _, scores in cell.houses():
            for name, found in scores.items():
                value = getattr(found, score)
                if value is not None:
                    rows[houses, shown_method, cell.model][name].append(value)
                trivial: float | None
                if score == "mae":
                    key, trivial = (houses, "any", "best constant"), found.baseline.mae_of_best
                else:
                    key, trivial = (houses, method, "always on"), found.baseline.f1
                # A trivial answer differs between folds, and not between models or seeds.
                if trivial is not None and (key, name, cell.fold) not in counted:
                    counted.add((key, name, cell.fold))
                    rows[key][name].append(trivial)
    return sorted(rows.items())


def _format_values(values: list[float], digits: str) -> str:
    return format_mean(statistics.fmean(values), deviation_of(values), digits) if values else ""

"""The tables of an evaluation and of a timeline, and what their columns mean."""

from sns_fast.toolkit import Column, Table, WattHours
from sns_models.waveforms.rows import (
    Confusion,
    FollowingScore,
    Interval,
    KindScore,
    LabelScore,
    LoadsScore,
    Total,
)

_F1 = Column("F1", "The mean of the examples' F1, from 0 (all wrong) to 1 (all right).")
_BASELINE = Column("everything on", "The same F1 for an answer that names every label.")

HEADLINE = [
    Column(
        "weighted mean F1",
        "The mean over examples of 2 TP / (2 TP + FP + FN), which counts the labels that were "
        "found (TP), named wrongly (FP) and missed (FN). It runs from 0 to 1.",
    ),
    Column("mean over w", "The same F1, with an equal weight for each number of loads, w."),
    Column("macro F1", "The mean of the labels' own F1, so that a rare label counts as much."),
    Column("everything on", "The weighted mean F1 of an answer that names every label."),
    Column("examples", "The windows in which at least one label is on."),
]


def by_label(labels: dict[str, LabelScore]) -> Table:
    """The scores of each label, with the errors of its power if the model estimates that."""
    columns = [
        Column("label", "The kind of appliance."),
        Column("support", "The number of examples in which it is on."),
        Column("F1", "Its F1 over all examples. It is empty if the label is never on or named."),
        Column("precision", "The share of the examples that name it in which it is on."),
        Column("recall", "The share of the examples with it on that name it."),
        Column("RMS current", "The mean of its training signatures.", "A"),
    ]
    rows: list[list[object]] = [
        [name, score.support, score.f1, score.precision, score.recall, score.rms]
        for name, score in labels.items()
    ]
    if any(score.mae is not None for score in labels.values()):
        mae = "The mean absolute error of its mean power in a window, with 0 W if it is not named."
        columns.append(Column("MAE", mae, "W", ",.1f"))
        columns.append(Column("MAE of zero", "The same error for always saying 0 W.", "W", ",.1f"))
        for row, score in zip(rows, labels.values(), strict=True):
            row += [score.mae, score.mae_of_zero]
    return Table("By label", columns, rows)


def of_confusions(confusions: list[Confusion], unknown: list[str], most: int) -> Table:
    """The `most` pairs with the largest shares. `unknown` labels, always missed, come last."""
    columns = [
        Column("label", "It was on, and was missed."),
        Column("taken for", "It was named in the same example, although it was off."),
        Column("examples", "The number of examples in which both happened."),
        Column("share", "Of the examples in which the missed label is on.", format=".1%"),
    ]
    ranked = sorted(confusions, key=lambda confusion: confusion.label in unknown)
    rows = [[c.label, c.taken_for, c.examples, c.share] for c in ranked if c.taken_for]
    notes = [] if rows else ["No label was named wrongly where another was missed."]
    return Table("Labels that are taken for others", columns, rows, notes).head(most)


def by_loads(scores: dict[int, LoadsScore]) -> Table:
    """The scores for each number of labels that are on."""
    columns = [
        Column("w", "The number of labels that are on in an example."),
        Column("examples", "The number of such examples."),
        _F1,
        Column("if steady", "The F1 of those in which no load switches."),
        _BASELINE,
    ]
    rows = [[w, s.examples, s.f1, s.steady_f1, s.baseline_f1] for w, s in scores.items()]
    return Table("By the number of loads", columns, rows)


def by_kind(steady: KindScore, switching: KindScore) -> Table:
    """The scores of steady loads, and of loads that switch."""
    columns = [
        Column("kind", "A steady load runs throughout. An example is steady if all its loads are."),
        Column("examples", "The number of examples of this kind."),
        _F1,
        _BASELINE,
        Column("loads", "The number of loads of this kind, in any example."),
        Column("found", "The share of those loads that was named, from 0 to 1."),
    ]
    kinds = {"steady": steady, "switching": switching}
    rows = [[name, s.examples, s.f1, s.baseline_f1, s.loads, s.recall] for name, s in kinds.items()]
    return Table("Steady and switching loads", columns, rows)


def of_intervals(intervals: list[Interval]) -> Table:
    """A row for each time that an appliance ran."""
    columns = [
        Column("appliance", "Its label, or (unknown) for a device that the run does not know."),
        Column("device", "Its own name, which it keeps from run to run."),
        Column("from", "When it starts, in the recording's own time.", "s", ",.1f"),
        Column("to", "When it stops.", "s", ",.1f"),
        Column("probability", "Of that label, from 0 to 1. A taught device has 1."),
        Column("power", "Its mean power, if that can be told.", "W", ",.1f"),
        Column("energy", "That power over its time.", "Wh", ",.2f"),
        Column("measured", "The mean power of everything together in that time.", "W", ",.1f"),
        Column("unexplained", "The part that no named appliance accounts for.", "W", ",.1f"),
    ]
    rows = [
        [
            interval.label,
            interval.device,
            interval.start,
            interval.end,
            interval.probability or None,
            interval.watts,
            interval.watt_hours,
            interval.measured_watts,
            interval.unexplained_watts,
        ]
        for interval in intervals
    ]
    return Table("", columns, rows)


def of_totals(totals: list[Total], rest: WattHours, measured: WattHours) -> Table:
    """The energy of each appliance and of the rest, with its share of the measured energy."""
    columns = [
        Column("appliance", "A label, an unknown device, or the rest, which is no run's."),
        Column("runs", "The number of its intervals."),
        Column("time", "Their length in all.", "s", ",.1f"),
        Column("energy", "Their energy in all.", "Wh", ",.2f"),
        Column("share", "Of the measured energy.", format=".1%"),
    ]

    def share(energy: WattHours) -> float | None:
        return energy / measured if measured > 0 else None

    rows: list[list[object]] = [
        [t.device or t.label, t.runs, t.seconds, t.watt_hours, share(t.watt_hours)] for t in totals
    ]
    rows.append(["(rest)", None, None, rest, share(rest)])
    return Table("Totals", columns, rows)


def of_following(title: str, heading: str, scores: dict[str, FollowingScore]) -> Table:
    """The scores on whole homes. `heading` names the first column, which holds the keys."""
    columns = [
        Column(heading, "What is scored."),
        Column("F1", "2 TP / (2 TP + FP + FN) over every pair of a second and a label."),
        Column(
            "energy assigned",
            "1 less the sum of the absolute errors in those pairs, over twice the true energy. "
            "Naming nothing gives 0.5.",
        ),
        Column("events", "The true starts and stops."),
        Column("found", "The share of those that were reported within 3 s, with their label."),
        Column("right", "The share of the reported starts and stops that were true."),
        Column("time on", "The true time, added over labels.", "h", ",.1f"),
        Column("energy", "The true energy.", "kWh", ",.2f"),
    ]
    rows = [
        [name, *(getattr(score, key) for key in FollowingScore.model_fields)]
        for name, score in scores.items()
    ]
    return Table(title, columns, rows)

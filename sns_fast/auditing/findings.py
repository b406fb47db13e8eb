"""An audit's findings as tables, for the terminal and the page alike."""

from collections import defaultdict

from sns_fast.auditing.results import Audit, Confusion, LabelAudit, MixtureAudit, Outlier
from sns_fast.base.units import Watts
from sns_fast.reports.tables import Column, Table

_SHOWN_OF_A_DEVICE = 3


def tables_of(audit: Audit) -> dict[str, Table]:
    """Make the tables of an audit, under the names of its fields."""
    found = {
        "labels": _labels(audit.labels),
        "outliers": _outliers(audit.outliers),
        "confusions": _confusions(audit.confusions),
    }
    if audit.mixtures is not None:
        found["mixtures"] = _mixtures(audit.mixtures)
    return found


def table_of_devices(audit: Audit) -> Table:
    """Make the table of each label's devices."""
    columns = [Column("label"), Column("device"), Column("recordings"), _power("median")]
    rows = [
        [name, device.name or "not named", device.recordings, device.watts]
        for name, label in audit.labels.items()
        for device in label.devices
    ]
    return Table("", columns, rows)


def _power(name: str, meaning: str = "") -> Column:
    return Column(name, meaning, "W", _watts)


def _watts(value: Watts) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.1f}"


def _labels(labels: dict[str, LabelAudit]) -> Table:
    columns = [
        Column("label"),
        Column("recordings", "How many of its recordings were kept."),
        Column("dropped", "How many of its recordings were dropped."),
        Column("devices", "How many named devices they are of."),
        _power("least"),
        _power("median"),
        _power("most"),
        Column("power factor", "Active divided by apparent power. A resistor has 1.", format=".2f"),
        Column("outliers", "How many of its recordings are unlike the rest."),
    ]
    rows = [
        [
            name,
            label.recordings,
            label.dropped,
            sum(device.name is not None for device in label.devices),
            label.least_watts,
            label.watts,
            label.most_watts,
            label.power_factor,
            label.outliers,
        ]
        for name, label in labels.items()
    ]
    note = "Each power is measured while the appliance works, without its start or its standby."
    return Table("Labels", columns, rows, [note])


def _outliers(outliers: list[Outlier]) -> Table:
    by_device = defaultdict(list)
    for outlier in outliers:
        by_device[outlier.label, outlier.device or outlier.recording].append(outlier)
    rows: list[list[object]] = []
    for (label, device), own in by_device.items():
        rows += map(_outlier, own[:_SHOWN_OF_A_DEVICE])
        if rest := own[_SHOWN_OF_A_DEVICE:]:
            more = f"and {len(rest):,} more of the device {device}"
            rows.append([more, label, None, None, None, None])
    columns = [
        Column("recording"),
        Column("label"),
        _power("power"),
        Column(
            "distance", "How far it is from the rest of its label, where 0 is alike.", format=".2f"
        ),
        Column("resembles", "Another label that it is nearer to."),
        Column("at", "Its distance from that label.", format=".2f"),
    ]
    note = (
        "Each is unlike the rest of its label. It may have the wrong label or the wrong scale, "
        "or show another setting of its appliance."
        if rows
        else "No recording stands out from the rest of its label."
    )
    return Table("Recordings that may be mislabelled", columns, rows, [note])


def _outlier(outlier: Outlier) -> list[object]:
    return [
        outlier.recording,
        outlier.label,
        outlier.watts,
        outlier.distance,
        outlier.resembles or "no label",
        outlier.other_distance,
    ]


def _confusions(confusions: list[Confusion]) -> Table:
    columns = [
        Column("label"),
        Column("is like"),
        Column("share", format=".0%"),
        Column("distance", "How far apart the two labels are, where 0 is alike.", format=".2f"),
    ]
    rows = [[pair.label, pair.other, pair.share, pair.distance] for pair in confusions]
    note = (
        "This share of a label's recordings is about as near to the other label as to its own."
        if rows
        else "Each label is well apart from every other."
    )
    return Table("Labels that are hard to tell apart", columns, rows, [note])


def _mixtures(audit: MixtureAudit) -> Table:
    columns = [
        Column("combination"),
        Column("mixtures"),
        _power("measured", "The power of the measured mixtures."),
        _power("summed", "The power of the sum of their single recordings."),
        Column(
            "residual",
            "How far the sum of the mean singles misses, as a share of the RMS current.",
            format=".1%",
        ),
        Column(
            "best",
            "How far the sum of the singles that fit best misses. It can be a little more than "
            "the residual, because one recording has more noise than a mean of several.",
            format=".1%",
        ),
        Column("worst", "The largest residual of any of these mixtures.", format=".1%"),
        Column("missed", "The residual as an RMS current.", "A"),
        Column("smallest load", "The RMS current of the combination's smallest load.", "A"),
    ]
    rows = [
        [
            " + ".join(combination.labels),
            combination.mixtures,
            combination.measured_watts,
            combination.summed_watts,
            combination.residual,
            combination.best_residual,
            combination.worst_residual,
            combination.residual_amperes,
            combination.smallest_amperes,
        ]
        for combination in audit.combinations
    ]
    note = (
        f"Over {audit.mixtures:,} measured mixture(s), the sum of the singles misses by "
        f"{audit.residual:.1%} of the RMS current in the median. A single is a recording of one "
        "appliance alone. For residual, each appliance's mean single is added up; for best, the "
        "singles that fit best are."
    )
    return Table("Measured mixtures against sums", columns, rows, [note])

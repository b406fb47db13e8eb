"""What a waveform model's `evaluate` and `predict` return."""

import csv
import io
from pathlib import Path, PurePath
from typing import ClassVar

from pydantic import BaseModel

from sns_fast.toolkit import Seconds, Table, WattHours, Watts, html, to_html
from sns_models.results import PICTURES, Prediction, Scores
from sns_models.runs import write_file
from sns_models.waveforms import tables
from sns_models.waveforms.rows import (
    Confusion,
    FollowingScore,
    Interval,
    KindScore,
    LabelScore,
    LoadsScore,
    Power,
    Total,
)

# The terminal shows the first few confusions, and the HTML report shows more.
_MAIN_CONFUSIONS = 5
_REPORTED_CONFUSIONS = 25
_HOW_TO_READ_CONFUSIONS = (
    "Each row is the examples in which a label is on. Blue is the share in which it was found. "
    "Red is the share in which it was missed while the column's label was named wrongly, or while "
    "nothing was. Several labels can be named wrongly at once, so a row may add up to over 100%."
)


class Evaluation(Scores):
    """The scores of a waveform model on mixtures. Each F1 lies between 0 and 1, where 1 is best."""

    examples: int
    """The number of scored examples, which are those with at least one label on."""
    threshold: float
    """The probability above which a label counts as on. It was tuned on the validation data."""
    f1: float
    """The mean F1 of the examples. The COLD paper calls it the weighted mean over w."""
    f1_over_w: float
    """The mean F1 with an equal weight for each w, which is the number of labels that are on."""
    macro_f1: float
    """The mean F1 of the labels that occur."""
    baseline_f1: float
    """The `f1` of always saying that everything is on."""
    steady: KindScore
    """The scores of the loads that run through a whole window."""
    switching: KindScore
    """The scores of the loads that start or stop within a window."""
    empty: int
    """The examples with no label on. F1 has no meaning there, so they are in no other score."""
    false_alarms: int
    """In how many of the empty examples a label was named."""
    mae: Watts | None
    """The mean absolute error of a label's power, or None if the model estimates no power."""
    mae_of_zero: Watts | None
    """The `mae` of always saying 0 W."""
    by_w: dict[int, LoadsScore]
    """The scores for each number of labels that are on."""
    labels: dict[str, LabelScore]
    """The scores of each label. On a store, these are the labels that it shares with the run."""
    unknown_labels: list[str] = []
    """The labels of the data that the model does not know. Their loads stay in the current."""
    absent_labels: list[str] = []
    """The labels of the model that the store does not have."""
    confusions: list[Confusion] = []
    """Which labels were taken for which, largest share first. A store's unscored labels count."""
    devices: int | None
    """The number of devices in the scored data, or None if they have no names."""
    devices_seen: int | None
    """How many of those `devices` were in training."""
    measured_watts: Watts | None = None
    """For measured mixtures, their mean power."""
    unexplained_watts: Watts | None = None
    """For measured mixtures, the part of that power which no named label accounts for."""

    def tables(self) -> list[Table]:
        """Give the tables that `models evaluate` prints.

        Returns:
            The scores by label, by the number of loads, and for steady and switching loads, and
            then the main confusions.
        """
        return [
            tables.by_label(self.labels),
            tables.by_loads(self.by_w),
            tables.by_kind(self.steady, self.switching),
            tables.of_confusions(self.confusions, self.unknown_labels, _MAIN_CONFUSIONS),
        ]

    def summary(self) -> list[str]:
        """Give the notes and the main scores.

        Returns:
            The lines that `models evaluate` prints below its tables.
        """
        lines = list(self.notes)
        if self.measured_watts is not None and self.unexplained_watts is not None:
            lines.append(_describe_power(self.measured_watts, self.unexplained_watts))
        lines.append(
            f"Weighted mean F1 {self.f1:.3f} (everything on: {self.baseline_f1:.3f}), macro F1 "
            f"{self.macro_f1:.3f}, at the threshold {self.threshold:.2f} from validation."
        )
        return lines

    def sections(self, *, may_show_readings: bool) -> list[str]:
        """Build the body of the report.

        Args:
            may_show_readings: It has no effect here, because this report shows no readings.

        Returns:
            The summary, the tables and the figures, as HTML.
        """
        from sns_models.waveforms import figures  # Matplotlib is slow to import.

        by_label, by_loads, by_kind, _ = self.tables()
        row = [self.f1, self.f1_over_w, self.macro_f1, self.baseline_f1, self.examples]
        return [
            *map(html.paragraph, self.summary()),
            to_html(Table("", tables.HEADLINE, [row])),
            to_html(by_kind),
            to_html(by_loads),
            html.image("F1 by the number of loads", figures.draw_by_loads(self.by_w, self.model)),
            to_html(by_label),
            html.image("F1 by label", figures.draw_by_label(self.labels)),
            to_html(
                tables.of_confusions(self.confusions, self.unknown_labels, _REPORTED_CONFUSIONS)
            ),
            html.image("Confusions", figures.draw_confusions(self.labels, self.confusions)),
            html.paragraph(_HOW_TO_READ_CONFUSIONS),
            html.heading("The labels with the least current"),
            html.image("RMS current and F1", figures.draw_quietest(self.labels)),
        ]


class HomesEvaluation(Scores, FollowingScore):
    """How well a waveform model followed whole homes. Its own scores are over all the homes."""

    home_days: float
    """The scored time in days, added over the homes."""
    taught: FollowingScore | None
    """The scores of only the appliances whose label was taught, or None if there are none."""
    labels: dict[str, FollowingScore]
    """The scores of each label."""
    homes: dict[str, FollowingScore]
    """The scores of each home."""
    unknown_labels: list[str]
    """The labels of the homes that the run does not know. Their loads stay in the current."""
    devices: int | None
    """The number of devices in the homes, or None if they have no names."""
    devices_seen: int | None
    """How many of those `devices` were in training."""

    def tables(self) -> list[Table]:
        """Give the tables that `models evaluate` prints.

        Returns:
            The scores by label, by home and in all. Times are in hours, and energies in kWh.
        """
        overall: dict[str, FollowingScore] = {"all": self}
        if self.taught is not None:
            overall["taught"] = self.taught
        return [
            tables.of_following("By label", "label", self.labels),
            tables.of_following("By home", "home", self.homes),
            tables.of_following("In all", "appliances", overall),
        ]

    def summary(self) -> list[str]:
        """Give the notes and the main scores.

        Returns:
            The lines that `models evaluate` prints below its tables.
        """
        over = f"Over {self.home_days:,.3g} home-day(s)"
        if self.f1 is None or self.energy_assigned is None:
            return [*self.notes, f"{over}, no appliance that the run knows was on."]
        scores = f"F1 {self.f1:.3f} for each second, and {self.energy_assigned:.3f} of the energy"
        return [*self.notes, f"{over}: {scores} assigned."]

    def sections(self, *, may_show_readings: bool) -> list[str]:
        """Build the body of the report.

        Args:
            may_show_readings: It has no effect here, because this report shows no readings.

        Returns:
            The summary and the tables, as HTML.
        """
        return [*map(html.paragraph, self.summary()), *map(to_html, reversed(self.tables()))]


class Timeline(BaseModel, Prediction):
    """What a waveform model found in a recording: which appliances ran when, and at what power."""

    formats: ClassVar[tuple[str, ...]] = (".csv", *PICTURES)

    recording: str
    """The name of the recording."""
    duration: Seconds
    intervals: list[Interval]
    """Each stretch of time in which a named appliance ran."""
    unknown: list[Interval]
    """The same for the loads that have no label, with any that were running at the start.

    Their probability is the network's for a load that it does not know, or 0 if it cannot say.
    """
    totals: list[Total]
    """The time and the energy of each label, and of each unknown device."""
    measured_watts: Watts
    """The mean power of the whole recording."""
    unexplained_watts: Watts
    """The part of that power which no named appliance accounts for. It includes `unknown`."""
    measured_watt_hours: WattHours
    rest_watt_hours: WattHours
    """The part of the measured energy that is in none of the `totals`."""
    power: Power
    """The measured and the unexplained power over time."""
    notes: list[str]
    simulated: bool = False
    """Whether the model was trained on simulated recordings."""

    def tables(self) -> list[Table]:
        """Give the tables that `models predict` prints.

        Returns:
            The intervals and the totals, in seconds, watts and watt-hours. If nothing ran, there
            are no tables.
        """
        rows = [*self.intervals, *self.unknown]
        totals = tables.of_totals(self.totals, self.rest_watt_hours, self.measured_watt_hours)
        return [tables.of_intervals(rows), totals] if rows else []

    def summary(self) -> list[str]:
        """Give the notes, the number of appliances and the unexplained power.

        Returns:
            The lines that `models predict` prints below its tables.
        """
        count = len({interval.label for interval in self.intervals})
        return [
            *self.notes,
            f"{self.recording}: {count or 'no'} appliance(s) in {self.duration:,.1f} s.",
            _describe_power(self.measured_watts, self.unexplained_watts),
        ]

    def inputs(self) -> list[object]:
        """List what the timeline was made from, so that `save` never replaces it.

        Returns:
            The path of the recording.
        """
        return [self.recording]

    def write(self, path: Path) -> None:
        """Write the file with no check of what it replaces. Users call `save`, which checks.

        Args:
            path: A CSV file for the intervals, or a PNG, SVG or PDF file for a picture.
        """
        suffix = path.suffix.lower()
        write_file(path, self._csv() if suffix == ".csv" else self._picture(suffix[1:]))

    def _csv(self) -> bytes:
        text = io.StringIO()
        table = csv.DictWriter(text, list(Interval.model_fields))
        table.writeheader()
        table.writerows(row.model_dump() for row in [*self.intervals, *self.unknown])
        return text.getvalue().encode()

    def _picture(self, kind: str) -> bytes:
        from sns_models.waveforms import figures  # Matplotlib is slow to import.

        title = PurePath(self.recording).name
        if not self.intervals:
            title += ": no known appliances"
        if self.simulated:
            title += " (model trained on simulated data)"
        means = (self.measured_watts, self.unexplained_watts)
        figure = figures.draw_timeline(title, self.intervals, self.unknown, self.power, means)
        return html.picture(figure, kind)


def _describe_power(measured: Watts, unexplained: Watts) -> str:
    return f"Measured {measured:,.1f} W on average, of which {unexplained:,.1f} W is unexplained."

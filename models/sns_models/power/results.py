"""What a power model's `evaluate` returns."""

from typing import Self

from pydantic import PrivateAttr

from sns_fast.toolkit import Table, html, to_html
from sns_models.power import tables
from sns_models.power.recognition import Standing
from sns_models.power.rows import ApplianceScore, Confusion, Excerpt, Group
from sns_models.results import Scores

_NO_PLOTS = (
    "A run's folder may be shared, so this page plots no readings. For plots of the estimates, "
    "give --report a file outside that folder."
)


class PowerEvaluation(Scores):
    """The scores of a power model, from `evaluate`.

    The houses fall into three groups: seen, unseen and uncertain. Scores are pooled within each
    group. The first group that has a house is in `houses` and `appliances`, and the later ones are
    in the fields that are named after them.
    """

    houses: list[str]
    seen: bool | None
    """Whether other dates of `houses` were trained on, or None if that is uncertain."""
    appliances: dict[str, ApplianceScore]
    unseen_houses: list[str]
    unseen: dict[str, ApplianceScore]
    uncertain_houses: list[str] = []
    uncertain: dict[str, ApplianceScore] = {}
    unscored: dict[str, str] = {}
    """Each other house of the store, and why it has no score."""
    by_house: dict[str, dict[str, ApplianceScore]] = {}
    """The scores of each scored house by itself."""
    confusion: dict[Standing, Confusion] = {}
    """For each group, which appliances are taken for which."""
    not_in_data: list[str] = []
    """The run's appliances of which the scored houses have no readings."""
    not_in_run: list[str] = []
    """The store's appliances that the run has not learnt."""
    _excerpts: list[list[Excerpt]] = PrivateAttr(default_factory=list)
    _measured: bool = PrivateAttr(True)

    def groups(self) -> list[Group]:
        """List the groups of houses that have scores.

        Returns:
            For each group, whether it is seen, unseen or uncertain, its houses, and the pooled
            scores of each appliance.
        """
        first: Standing = "uncertain"
        if self.seen is not None:
            first = "seen" if self.seen else "unseen"
        groups = [
            Group(first, self.houses, self.appliances),
            Group("unseen", self.unseen_houses, self.unseen),
            Group("uncertain", self.uncertain_houses, self.uncertain),
        ]
        return [group for group in groups if group.scores]

    def with_excerpts(self, excerpts: list[list[Excerpt]], *, measured: bool) -> Self:
        """Attach the stretches of time that the report plots. They are not part of the JSON.

        Args:
            excerpts: For each group, one excerpt for each appliance.
            measured: Whether they hold measured readings, which a run's folder must not show.

        Returns:
            This evaluation.
        """
        self._excerpts, self._measured = excerpts, measured
        return self

    def tables(self) -> list[Table]:
        """Give the main scores as tables.

        Returns:
            For each group, a table with a row for each appliance. A group of several houses also
            has a table of each house.
        """
        return [table for group in self.groups() for table in self._main_tables(group)]

    def _main_tables(self, group: Group) -> list[Table]:
        houses = {name: self.by_house[name] for name in group.houses if name in self.by_house}
        if len(houses) < 2:
            return [tables.overview(group)]
        return [tables.overview(group), tables.by_house(houses)]

    def summary(self) -> list[str]:
        """Give the lines that are printed with the tables.

        Returns:
            The notes, and a sentence that says which head gave the status and which the power.
        """
        first = next(iter(self.appliances.values()))
        heads = f"Status is from the {first.status_from}, and power from the {first.power_from}."
        return [*self.notes, heads]

    def sections(self, *, may_show_readings: bool) -> list[str]:
        """Build the body of the HTML report.

        Args:
            may_show_readings: Whether measured readings may be plotted. Simulated ones always are.

        Returns:
            Pieces of HTML, with the tables and the plots of each group.
        """
        from sns_models.power.figures import draw_excerpts  # Matplotlib is slow to import

        plotted = may_show_readings or not self._measured
        parts = list(map(html.paragraph, self.summary()))
        for group, excerpts in zip(self.groups(), self._excerpts, strict=True):
            parts += map(to_html, self._main_tables(group))
            if len(group.scores) > 1:
                parts.append(to_html(tables.confusion(self.confusion[group.standing])))
            details = "\n".join(map(to_html, tables.details(group)))
            parts.append(html.folded("The scores of each head, and their samples", details))
            if plotted:
                parts.append(html.image(group.title, draw_excerpts(excerpts)))
        if not plotted:
            parts.append(html.paragraph(_NO_PLOTS))
        return parts

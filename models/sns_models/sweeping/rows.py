"""The parts of a sweep's result."""

from pydantic import BaseModel

from sns_models.power.results import PowerEvaluation
from sns_models.power.rows import Group
from sns_models.waveforms.results import Evaluation


class Cell(BaseModel):
    """One run and its scores. A power model has a cell for each method that it is scored under."""

    model: str
    method: str | None
    weight: float | None
    """`method` and `weight` are None unless the sweep set them."""
    seed: int
    fold: int | None
    run: str
    """The run's folder."""
    steps: int
    scores: Evaluation | PowerEvaluation

    def houses(self) -> list[Group]:
        """The groups of houses that a comparison reports. A fold reports only those it tests."""
        if not isinstance(self.scores, PowerEvaluation):
            return []
        groups = self.scores.groups()
        if self.fold is None:
            return groups
        return [group for group in groups if group.standing != "seen"]


class Mean(BaseModel):
    """One score of one model, over its seeds and folds."""

    model: str
    method: str | None
    weight: float | None
    houses: str | None
    """For a power model, the group of houses: "seen", "unseen" or "uncertain"."""
    label: str | None
    """The label or the appliance, or None for the score over all of them."""
    w: int | None
    """If it is set, the score covers only the examples in which this many labels are on."""
    score: str
    """The name that `evaluate` gives the score, such as "f1" or "mae"."""
    mean: float
    deviation: float | None
    """The sample standard deviation, or None if there is only one run."""
    runs: int
    baseline: float | None
    """The mean score of the trivial answer on the same data."""
    baseline_deviation: float | None

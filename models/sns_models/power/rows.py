"""The parts of a power model's evaluation, which its tables and figures show."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from sns_fast.toolkit import Float32Array, FloatArray, PowerScores, StatusScores, Watts
from sns_models.power.recognition import Standing

TITLES: dict[Standing, str] = {
    "seen": "Seen houses",
    "unseen": "Unseen houses",
    "uncertain": "Houses that may have been trained on",
}
METHODS = (
    '"at" is activation time, a given threshold with a shortest pause and run. "auto" fits those '
    'three to the data. "mp" (middle point) and "vs" (variance-sensitive) lie between its low and '
    "its high power."
)
"""What the names in a table's column of methods mean."""
NO_APPLIANCE = "no appliance"
"""No appliance can have this name, since labels have no spaces."""

Confusion: TypeAlias = dict[str, dict[str, float | None]]
"""`confusion[a][b]` is the share of the samples with `a` ON and `b` OFF in which `b` is said to be
ON, and `confusion[a][a]` is the recall of `a`. The last row is that of `NO_APPLIANCE`."""


class Baseline(StatusScores, PowerScores):
    """The scores of answers that take no skill: always ON, and the mean power in training."""

    mae_of_zero: Watts
    """The MAE of always saying 0 W."""
    mae_of_best: Watts
    """The MAE of always saying `best_watts`. No other constant does better."""
    best_watts: Watts
    """The median of the scored samples."""


class ApplianceScore(StatusScores, PowerScores):
    """One appliance's scores. Each is from its own head, or from the other if that is untrained."""

    method: str
    status_from: Literal["status head", "power head"]
    power_from: Literal["status head", "power head"]
    samples: int
    on_samples: int
    activations: int
    status_from_power: StatusScores | None
    power_from_status: PowerScores | None
    baseline: Baseline


class Group(NamedTuple):
    """Houses whose scores are pooled."""

    standing: Standing
    houses: list[str]
    scores: dict[str, ApplianceScore]

    @property
    def title(self) -> str:
        return f"{TITLES[self.standing]}: {', '.join(self.houses)}"


@dataclass(frozen=True)
class Excerpt:
    """One appliance over one window, for a picture. Each array has the shape (time,)."""

    appliance: str
    hours: FloatArray
    aggregate: Float32Array
    power: Float32Array
    status: Float32Array
    estimated_power: Float32Array
    estimated_status: Float32Array

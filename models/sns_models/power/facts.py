"""What a run on household power keeps of its data. None of it is a reading."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from sns_fast import Household, Households, Levels, Rule
from sns_fast.toolkit import Float32Array, Watts
from sns_models.power.marks import Marks, marks_of
from sns_models.power.windows import INPUT, MARGIN
from sns_models.runs import RunFacts
from sns_models.tasks import Label


class ApplianceFacts(BaseModel):
    """What was fitted to one appliance's training data."""

    method: str
    """The thresholding method whose status the network learns."""
    rules: dict[str, Rule]
    """The rule of each method."""
    levels: dict[str, Levels]
    """The mean power when ON and when OFF, under each method."""
    mean: Watts
    spread: PositiveFloat = 1.0
    """The standard deviation of its watts."""
    ceiling: PositiveFloat = 1.0
    """A round number of watts that it seldom exceeds while it is ON."""
    above_standby: list[str] = []
    """The methods whose threshold is raised in a house that idles above it."""

    def rule_for(self, label: str, watts: Float32Array, method: str | None, period: int) -> Rule:
        """Return the rule of `method`, or of the run's own, for a house with these `watts`."""
        used = method or self.method
        # If the user asks for "at" by name, the threshold is never raised, as in the paper.
        if used not in self.above_standby or method == "at":
            return self.rules[used]
        return self.rules[used].above_standby(watts, period=period, label=label)


class KnownHouse(BaseModel):
    """What a run keeps of a house, in order to recognise it under any name."""

    start: int
    """When its first bin begins, in Unix seconds."""
    origin: str | None = None
    marks: list[Marks]

    @classmethod
    def of(cls, store: Households, name: str, house: Household) -> "KnownHouse":
        return cls(start=house.start, origin=store.origin_of(name), marks=marks_of(house))


class PowerFacts(RunFacts):
    """What the training houses were like, and how the network reads a series."""

    score_meaning: ClassVar[str] = "the loss with a minus sign, so a score nearer to 0 is better"

    appliances: dict[Label, ApplianceFacts]
    """What was fitted to each appliance. The network's outputs are in this order."""
    period: PositiveInt
    """The seconds in a sample."""
    resampling: dict[str, float | None]
    """The training store's settings, so that `predict` bins readings in the same way."""
    mains_power: str | None = None
    """Which aggregate `predict` takes from a house that has an "active" and an "apparent" one."""
    bounds: dict[str, tuple[int, int]]
    """For each house trained on, where its validation and its test part begin, in Unix seconds."""
    houses: dict[str, KnownHouse] = {}
    """The training houses, and the held-out houses that repeat none of them."""
    scored: list[str]
    """The training houses whose later parts validate and test."""
    held_out: list[str]
    borrowed: dict[str, str] = {}
    """The training houses that are from other stores, each with its store's fingerprint."""
    window: Annotated[int, Field(ge=2, le=2**16)] = INPUT
    """The samples that the network reads at once."""
    margin: NonNegativeInt = MARGIN
    """The samples at each end of a window for which it gives nothing."""
    centred: bool = True
    """Whether a window's mean is subtracted before the network reads it."""
    aggregate_mean: Watts = 0.0
    aggregate_spread: PositiveFloat = 1.0
    """The mean and the standard deviation of the training aggregate, in watts."""

    @model_validator(mode="before")
    @classmethod
    def _from_probes(cls, facts: Any) -> Any:
        """Compute the marks of an older run, which holds short stretches of readings instead."""
        if not isinstance(facts, dict) or "probes" not in facts:
            return facts
        stored = _Probed.model_validate(facts)
        houses = {}
        for name, probes in stored.probes.items():
            parts = [
                Household(start, stored.period, np.array(watts), {}) for start, watts in probes
            ]
            marks = [marks for part in parts for marks in marks_of(part, (stored.period, 300))]
            houses[name] = KnownHouse(start=min(part.start for part in parts), marks=marks)
        return facts | {"houses": houses}


class _Probed(BaseModel):
    period: PositiveInt
    probes: dict[str, list[tuple[int, list[float]]]]

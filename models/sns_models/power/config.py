"""The settings of a run on household power, and the named protocols."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from sns_fast.toolkit import Section
from sns_models.power.windows import INPUT, MARGIN
from sns_models.settings import RunConfig

Method: TypeAlias = Literal["mp", "vs", "at", "auto"]

_PAPER_APPLIANCES = ["dishwasher", "fridge", "washing_machine"]
_REFIT_APPLIANCES = ["dishwasher", "fridge", "kettle", "microwave", "washing_machine"]


class Data(Section):
    """The houses and appliances to learn from, how they are split in time, and their windows."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    appliances: list[str] | None = None
    houses: list[str] | None = None
    held_out: list[str] = []
    """The houses that are not trained on, and are scored whole."""
    scored: list[str] | None = None
    """The training houses whose later parts validate and test. By default, all."""
    fractions: tuple[PositiveFloat, PositiveFloat, NonNegativeFloat] = (0.8, 0.1, 0.1)
    """The shares of each house's time for training, validation and test."""
    whole_under_days: NonNegativeFloat = 0.0
    """If any house is held out, a training house with fewer days than this is not split."""
    also: dict[str, list[str]] = {}
    """Further stores to learn from, each with the houses to take. An empty list means all."""
    window: Annotated[int, Field(ge=2, le=2**16)] | Literal["auto"] = INPUT
    """The samples that a network reads at once. "auto" is some hours of them."""
    margin: Annotated[int, Field(ge=0)] = MARGIN
    """The samples at each end of a window for which it gives nothing."""
    centred: bool = True
    """Whether a window's mean is subtracted from it."""
    random_offsets: bool = True
    """Whether the windows begin at other samples in each epoch."""
    remix: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of the training windows that are remixed."""
    lifelike: bool = False
    """Remix with one device of each appliance in a window, and allow for meters that lag."""
    simulated: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of remixed devices that are simulated."""

    @field_validator("also", mode="before")
    @classmethod
    def _parse_stores(cls, given: Any) -> Any:
        """Stores may be given as a list too, each as STORE or STORE=HOUSE,HOUSE."""
        if isinstance(given, Mapping):
            return {str(store): houses for store, houses in given.items()}
        if isinstance(given, str | os.PathLike):
            given = [given]
        if not isinstance(given, list | tuple):
            return given
        stores = {}
        for item in map(str, given):
            store, _, houses = item.rpartition("=")
            if not store or "/" in houses or os.path.exists(item):
                store, houses = item, ""
            stores[store] = [house.strip() for house in houses.split(",") if house.strip()]
        return stores

    @model_validator(mode="after")
    def _check(self) -> Self:
        if abs(sum(self.fractions) - 1) > 0.011:
            raise ValueError("fractions must add up to 1")
        shortest = INPUT if self.window == "auto" else self.window
        if shortest <= 2 * self.margin:
            raise ValueError(f"a margin of {self.margin} leaves nothing of a window of {shortest}")
        return self


class Targets(Section):
    """What counts as ON, and how the loss weighs status and power."""

    method: Method | None = None
    at: dict[str, tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]] = {}
    """For each label, the threshold in watts, and the shortest pause and run in minutes."""
    weight: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The weight of status in the loss. The rest is the weight of power."""
    usual: bool = False
    """Whether "at" has the usual values for kettle and microwave, beside the paper's three."""
    error: Literal["squared", "absolute", "standardized", "bert4nilm"] = "squared"
    balance: Annotated[float, Field(ge=0, le=1)] = 0.0
    """How much a rare appliance is favoured. Its status is weighted by `on_share ** -balance`."""
    on_weights: dict[str, PositiveFloat] = {}
    """For each label, the cost of a missed ON relative to a false ON. By default it is 1."""
    masked: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """For bert4nilm, the share of a training window that is hidden. The loss covers only that."""
    filter_status: bool = False
    """Whether the rule's two durations also apply to the predicted status."""


class PowerConfig(RunConfig):
    """The settings of a run on household power. `docs/power-models.md` describes each of them."""

    data: Data = Data()
    targets: Targets = Targets()

    def ignored(self) -> dict[tuple[str, str], str]:
        found, targets = super().ignored(), self.targets
        found["training", "validation_examples"] = "all of the validation part is scored"
        if targets.weight == 1:
            found["targets", "error"] = "at a weight of 1 the power head is not trained"
        if targets.weight == 0:
            for key in ("filter_status", "balance", "on_weights"):
                found["targets", key] = "at a weight of 0 the status head is not trained"
        elif targets.method not in (None, "at"):
            found["targets", "at"] = f"the status head learns the method {targets.method}"
        if not self.data.remix:
            for key in ("lifelike", "simulated"):
                found["data", key] = "no window is remixed"
        if self.data.scored is not None:
            found["data", "whole_under_days"] = "data.scored names the houses to split"
        return found


DEFAULTS: dict[str, dict[str, Any]] = {"data": {"whole_under_days": 3}, "targets": {"usual": True}}
"""The settings of every new run. A stored run that lacks one of them gets the field's default."""

PRESETS: dict[str, dict[str, Any]] = {
    "ukdale": {"data": {"appliances": _PAPER_APPLIANCES, "houses": ["2", "5"], "held_out": ["1"]}},
    "refit": {"data": {"appliances": _REFIT_APPLIANCES, "held_out": ["2", "5", "9", "15", "20"]}},
    "paper": {
        "data": {
            "appliances": _PAPER_APPLIANCES,
            "houses": ["1", "2", "5"],
            "scored": ["1"],
            "random_offsets": False,
        },
        "targets": {"method": "at", "weight": 1.0},
        "training": {
            "learning_rate": 1e-4,
            "steps": None,
            "epochs": 300,
            "halve_after": 300,
            "stop_after": 300,
            "gradient_clip": 1e9,
            "precision": "32-true",
        },
    },
}

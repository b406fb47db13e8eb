"""The task of learning each appliance's watts and status from a house's aggregate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

import sns_fast
from sns_fast import Households
from sns_fast.toolkit import (
    IntArray,
    PathName,
    Progress,
    Remixer,
    Remixing,
    joined,
    stretches,
)
from sns_models.power.batches import make_batch
from sns_models.power.config import DEFAULTS, PRESETS, PowerConfig
from sns_models.power.evaluation import EvaluateOptions, evaluate
from sns_models.power.facts import PowerFacts as PowerFacts
from sns_models.power.houses import TrainingHouses, choose_training_houses
from sns_models.power.losses import Loss
from sns_models.power.prediction import Disaggregation, PredictOptions, predict
from sns_models.power.results import PowerEvaluation
from sns_models.power.targets import fit_appliances, join_houses, remixed_appliances, rules_for
from sns_models.power.windows import SCALE, normalized, slide, window_for
from sns_models.runs import Run
from sns_models.tasks import Batch, Task, Validation


class PowerTask(Task):
    """Holds the training and validation data of one run in memory, and makes its batches."""

    Config = PowerConfig
    Facts = PowerFacts
    Predicted = Disaggregation
    defaults = DEFAULTS
    presets = PRESETS
    facts: PowerFacts

    def __init__(self, store: PathName, config: PowerConfig) -> None:
        data, settings = sns_fast.open_households(store), config.data
        self.location, self.digest, self._config = data.location, data.fingerprint, config
        houses = choose_training_houses(data, settings)
        trained, facts = houses.trained, _facts_of(data, houses, config)
        # Each part is labelled by itself, so that no run of ON reaches from one split into another.
        self._aggregate, self._targets = join_houses(list(trained.values()), facts)
        scored = [(houses.whole[name], *houses.bounds[name]) for name in houses.scored]
        self._validation = join_houses(
            [house.between(begin, end) for house, begin, end in scored],
            facts,
            [rules_for(house.between(None, end), facts) for house, _, end in scored],
        )
        known = np.isfinite(self._aggregate) & np.isfinite(self._targets[0]).any(axis=1)
        window = window_for(data.period, known) if settings.window == "auto" else settings.window
        output = window - 2 * settings.margin
        self._windows = np.array(
            [
                (first, end)
                for begin, end in stretches(known)
                for first in range(begin, end - window + 1, output)
            ]
        )
        self.examples = len(self._windows)
        if self.examples < 2:
            raise sns_fast.StoreError(
                f"{store}: training needs two stretches of {window} samples without a gap; import "
                "more days, or a shorter period, or with --start past any stray early time"
            )
        if not np.isfinite(self._validation[1]).any():
            raise sns_fast.StoreError(f"{store}: has no validation data: that part is all missing")
        self.facts = facts.model_copy(update={"window": window})
        self._loss = Loss(config.targets, facts)
        self._remixer = Remixer(
            self._aggregate,
            self._targets,
            self._windows,
            size=window,
            offsets=output if settings.random_offsets else 1,
            remixing=Remixing(settings.remix, settings.lifelike, settings.simulated),
            house_ends=np.cumsum([len(house.aggregate) + 1 for house in trained.values()]),
            appliances=remixed_appliances(facts, houses.lenders.values()),
            period=facts.period,
        )

    def batch(self, rows: IntArray, epoch: int, device: torch.device) -> Batch:
        return make_batch(self._remixer, self.facts.margin, rows, self._config.seed, epoch, device)

    def loss(self, network: torch.nn.Module, batch: Batch) -> torch.Tensor:
        inputs, watts = normalized(batch["aggregate"], self.facts.centred), batch["power"]
        if share := self._config.targets.masked:
            hidden = torch.rand_like(inputs) < share
            inputs = inputs.masked_fill(hidden, torch.nan)
            counted = hidden[:, self.facts.margin : self.facts.window - self.facts.margin, None]
            watts = watts.masked_fill(~counted, torch.nan)
        power, logits = network(inputs)
        return self._loss(power.float() * SCALE, logits.float(), watts, batch["status"])

    def expected_outputs(self, batch: Batch) -> tuple[str, object]:
        meaning = "the power and the status logits, each (batch, time, appliances)"
        return meaning, (batch["power"], batch["status"])

    def validate(self, network: torch.nn.Module, examples: int) -> Validation:
        """Score by the loss, as the thresholding paper does. The whole validation part is used."""
        aggregate, targets = self._validation
        found = slide(network, aggregate, targets.shape[2], overlap=False)
        power, logits = torch.from_numpy(found).nan_to_num()[:, None]
        loss = self._loss(power, logits, *torch.from_numpy(targets)[:, None]).item()
        return Validation(loss, -loss, {})

    @classmethod
    def evaluate(
        cls, run: Run, data: str, options: Mapping[str, Any], progress: Progress
    ) -> PowerEvaluation:
        return evaluate(run, data, EvaluateOptions.given(run, options), progress)

    @classmethod
    def predict(
        cls, run: Run, data: Any, options: Mapping[str, Any], progress: Progress
    ) -> Disaggregation:
        return predict(run, data, PredictOptions.given(run, options), progress)


def _facts_of(data: Households, houses: TrainingHouses, config: PowerConfig) -> PowerFacts:
    """Gather all facts but the window's length, which may depend on the labels that they give."""
    trained = houses.trained
    own = [name for name in trained if name not in houses.borrowed]
    apparent = all(data.mains_power_of(name) == "apparent" for name in own)
    appliances = fit_appliances(data, trained, config)
    aggregate = joined([house.aggregate for house in trained.values()])
    return PowerFacts(
        appliances=appliances,
        period=data.period,
        resampling=data.resampling,
        mains_power="apparent" if apparent else "active",
        simulated=houses.simulated,
        bounds=houses.bounds,
        houses=houses.known,
        scored=houses.scored,
        held_out=houses.held_out,
        borrowed=houses.borrowed,
        margin=config.data.margin,
        centred=config.data.centred,
        aggregate_mean=np.nanmean(aggregate, dtype=np.float64),
        aggregate_spread=max(np.nanstd(aggregate, dtype=np.float64), 1),
    )

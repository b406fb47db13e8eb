"""The loss of a power model, which weighs the error of its status against that of its power."""

import torch
from torch import Tensor
from torch.nn import functional

from sns_fast.toolkit import Watts
from sns_models.power.config import Targets
from sns_models.power.facts import PowerFacts
from sns_models.power.windows import SCALE

_REGRESSION_SCALE = 0.0066  # k of the thresholding paper's equation 15
_ABSOLUTE_SCALE: Watts = 200.0
"""With this unit of error, the two terms of a trained network's loss are about equally large."""
_RAREST = 0.003
"""An appliance that is ON for a smaller share of the time than this gets no more weight."""
_TEMPERATURE = 0.1
_ABSOLUTE_WEIGHTS = {"fridge": 1e-6, "washing_machine": 0.01}
"""BERT4NILM's lambda for UK-DALE, where it is not 1."""


class Loss:
    """Equation 15 of the thresholding paper, with the error of power that `settings` names.

    It is the mean over the samples in which an appliance is known.
    """

    def __init__(self, settings: Targets, facts: PowerFacts) -> None:
        self._settings, fitted = settings, facts.appliances.values()
        shares = torch.tensor([max(each.levels[each.method].on_share, _RAREST) for each in fitted])
        emphasis = shares**-settings.balance
        columns = [
            (emphasis / emphasis.mean()).tolist(),
            [settings.on_weights.get(label, 1.0) for label in facts.appliances],
            [each.spread for each in fitted],
            [each.ceiling for each in fitted],
            [each.rules[each.method].threshold for each in fitted],
            [_ABSOLUTE_WEIGHTS.get(label, 1.0) for label in facts.appliances],
        ]
        self._constants = {torch.device("cpu"): torch.tensor(columns, dtype=torch.float32)}

    def __call__(self, power: Tensor, logits: Tensor, watts: Tensor, status: Tensor) -> Tensor:
        """Compute the loss of the estimated `power` and `logits`.

        All four have the shape (batch, time, appliances). `watts` and `status` are the truth, with
        NaN where it is unknown.
        """
        # The constants are copied to a device only once, since a CUDA graph cannot hold that copy.
        if power.device not in self._constants:
            self._constants[power.device] = self._constants[torch.device("cpu")].to(power.device)
        constants = self._constants[power.device]
        emphasis, on_weights, spreads, ceilings, thresholds, absolute_weights = constants
        known, watts, status = ~watts.isnan(), watts.nan_to_num(), status.nan_to_num()
        match self._settings.error:
            case "squared":
                regression = ((power - watts) / SCALE).square() / _REGRESSION_SCALE
            case "absolute":
                regression = (power - watts).abs() / _ABSOLUTE_SCALE
            case "standardized":
                regression = ((power - watts) / spreads).square()
            case "bert4nilm":
                regression = _bert4nilm(
                    estimate=power / ceilings,
                    truth=(watts / ceilings).clamp(max=1),
                    predicted_on=power >= thresholds,
                    on=status == 1,
                    known=known,
                    weights=absolute_weights,
                )
        classification = functional.binary_cross_entropy_with_logits(
            logits, status, reduction="none"
        )
        classification = classification * (1 + (on_weights - 1) * status)
        weight = self._settings.weight
        each: Tensor = weight * emphasis * classification + (1 - weight) * regression
        return (each * known).sum() / known.sum().clamp(min=1)


def _bert4nilm(
    estimate: Tensor,
    truth: Tensor,
    predicted_on: Tensor,
    on: Tensor,
    known: Tensor,
    weights: Tensor,
) -> Tensor:
    """Add the four terms of Yue et al. for each sample. Power is a share of its ceiling.

    They are the squared error, the divergence between the softmaxes of both series over a window, a
    soft margin on the status, and the absolute error where an appliance is ON or is said to be.
    """
    log_estimate, log_truth = (
        (values / _TEMPERATURE).masked_fill(~known, -1e4).log_softmax(1)
        for values in (estimate, truth)
    )
    divergence = log_truth.exp() * (log_truth - log_estimate)
    margin = functional.softplus(torch.where(predicted_on == on, -1.0, 1.0))
    error = estimate - truth
    return error.square() + divergence + margin + weights * error.abs() * (on | predicted_on)

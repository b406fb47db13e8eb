"""Ask any waveform network for its answers, whichever of them it can give."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch.nn.functional import pad

from sns_models.hardware import device_of
from sns_models.waveforms.data import Mixtures

SAMPLES_AT_ONCE = 64 * 20_000
_GPU_FACTOR = 8  # with smaller batches, a GPU spends its time on launching kernels


@runtime_checkable
class EstimatesPower(Protocol):
    def with_power(self, current: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits, and each label's mean power over the window in watts."""


@runtime_checkable
class Ensemble(Protocol):
    def member_outputs(self, current: torch.Tensor) -> torch.Tensor:
        """Each member's logits and watts, as (2, members, batch, labels).

        A network that can answer "a load that I do not know" has one more column, for that.
        """


@runtime_checkable
class AnswersUnknown(Protocol):
    def with_unknown(self, current: torch.Tensor) -> torch.Tensor:
        """The logits and then, if training held such loads, that of one that it does not know."""


def outputs_of(network: torch.nn.Module, current: torch.Tensor) -> torch.Tensor:
    """Logits and watts, as (2, batch, labels). The watts are NaN if the network has none."""
    if isinstance(network, EstimatesPower):
        return torch.stack(network.with_power(current))
    logits = network(current).float()
    return torch.stack([logits, torch.full_like(logits, torch.nan)])


def member_outputs_of(network: torch.nn.Module, current: torch.Tensor) -> torch.Tensor:
    """`Ensemble.member_outputs` of any network. The watts are NaN if it has none."""
    if isinstance(network, Ensemble):
        return network.member_outputs(current)
    if isinstance(network, AnswersUnknown):
        logits = network.with_unknown(current)
        return torch.stack([logits, torch.full_like(logits, torch.nan)])[:, None]
    return outputs_of(network, current)[:, None]


def answers_of(network: torch.nn.Module, current: torch.Tensor, labels: int) -> torch.Tensor:
    """Logits and watts, (2, batch, labels + 1). The last is for an unknown load, or is -inf."""
    answers = member_outputs_of(network, current).mean(1)
    return pad(answers, (0, labels + 1 - answers.shape[2]), value=-torch.inf)


@torch.no_grad()
def infer(
    network: torch.nn.Module,
    data: Mixtures,
    examples: int,
    advance: Callable[[int], None] = lambda _: None,
    *,
    outputs: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """`outputs_of` a split's first examples, a fair sample, and their labels and watts.

    `outputs` is the number of the network's labels, where the store has others.
    """
    count, step = min(examples, len(data)), max(SAMPLES_AT_ONCE // data.dataset.renderer.window, 1)
    if device_of(network).type == "cuda":
        step *= _GPU_FACTOR
    truth = torch.empty(2, count, len(data.dataset.labels))
    found = torch.empty(2, count, outputs or len(data.dataset.labels))
    for first in range(0, count, step):
        batch = data.batch(np.arange(first, min(first + step, count)), device=device_of(network))
        found[:, first : first + step] = outputs_of(network, batch["current"])
        truth[:, first : first + step] = torch.stack([batch["labels"], batch["power"]])
        advance(len(batch["labels"]))
    return found, truth

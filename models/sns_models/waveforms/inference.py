"""Get outputs of the same shape from any waveform network, whichever methods it has."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch.nn.functional import pad

from sns_fast.toolkit import Samples
from sns_models.hardware import device_of
from sns_models.waveforms.data import Mixtures

SAMPLES_AT_ONCE: Samples = 64 * 20_000
_GPU_FACTOR = 8  # A GPU takes larger batches, or it would spend its time on launching kernels.


@runtime_checkable
class EstimatesPower(Protocol):
    """A network that also estimates the power of each label."""

    def with_power(self, current: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits, and each label's mean power over the window in watts."""


@runtime_checkable
class Ensemble(Protocol):
    """A network that averages several smaller ones, which are called its members."""

    def member_outputs(self, current: torch.Tensor) -> torch.Tensor:
        """Each member's logits and watts, as (2, members, batch, labels).

        A network that can answer "a load that I do not know" has one more column, for that.
        """


@runtime_checkable
class AnswersUnknown(Protocol):
    """A network that can say that a load is on which none of its labels names."""

    def with_unknown(self, current: torch.Tensor) -> torch.Tensor:
        """The labels' logits, followed by that of an unknown load if it was trained on those."""


def outputs_of(network: torch.nn.Module, current: torch.Tensor) -> torch.Tensor:
    """Logits and watts, as (2, batch, labels). The watts are NaN if the network has none."""
    if isinstance(network, EstimatesPower):
        return torch.stack(network.with_power(current))
    logits = network(current).float()
    return torch.stack([logits, torch.full_like(logits, torch.nan)])


def member_outputs_of(network: torch.nn.Module, current: torch.Tensor) -> torch.Tensor:
    """Logits and watts, as (2, members, batch, outputs). The watts are NaN if it has none.

    A network that is not an ensemble counts as one member. The outputs are the labels, followed by
    an unknown load if the network was trained on those.
    """
    if isinstance(network, Ensemble):
        return network.member_outputs(current)
    if isinstance(network, AnswersUnknown):
        logits = network.with_unknown(current)
        return torch.stack([logits, torch.full_like(logits, torch.nan)])[:, None]
    return outputs_of(network, current)[:, None]


def answers_of(network: torch.nn.Module, current: torch.Tensor, labels: int) -> torch.Tensor:
    """Logits and watts, as (2, batch, labels + 1), averaged over the network's members.

    The last column is for an unknown load. It is -inf if the network has no such output.
    """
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
    """Run a network on the first examples of a split, which are a fair sample of it.

    Args:
        network: Any waveform network.
        data: The split.
        examples: How many examples to take, at most.
        advance: Called with the number of examples in each batch that is done.
        outputs: The number of the network's labels, if the store has a different number.

    Returns:
        The network's logits and watts, as (2, examples, outputs), and the true labels and watts, as
        (2, examples, the store's labels).
    """
    device = device_of(network)
    count = min(examples, len(data))
    step = max(SAMPLES_AT_ONCE // data.dataset.renderer.window, 1)
    if device.type == "cuda":
        step *= _GPU_FACTOR
    truth = torch.empty(2, count, len(data.dataset.labels))
    found = torch.empty(2, count, outputs or len(data.dataset.labels))
    for first in range(0, count, step):
        batch = data.batch(np.arange(first, min(first + step, count)), device=device)
        found[:, first : first + step] = outputs_of(network, batch["current"])
        truth[:, first : first + step] = torch.stack([batch["labels"], batch["power"]])
        advance(len(batch["labels"]))
    return found, truth

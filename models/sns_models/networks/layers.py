"""Layers that do what torch's own do, but faster on a CPU. On a GPU they call torch's."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sns_models.hardware import takes_cpu_shortcuts


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention. In bfloat16 on a CPU, torch's has a slower backward pass."""
    if query.dtype != torch.bfloat16 or not takes_cpu_shortcuts(query):
        return functional.scaled_dot_product_attention(query, key, value)
    similarity = (query / math.sqrt(query.shape[-1])) @ key.transpose(-1, -2)
    return similarity.softmax(-1) @ value


def dropout(values: Tensor, rate: float) -> Tensor:
    """Dropout. On a CPU, the random numbers of torch's cost more than the layers around it."""
    if not rate or not takes_cpu_shortcuts(values):
        return functional.dropout(values, rate)
    # The seed comes from torch's generator, so the run's seed decides these draws too.
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    # Each random word of 64 bits gives four draws of 16 bits.
    words = generator.random_raw(math.ceil(values.numel() / 4))
    kept = words.view(np.uint16)[: values.numel()] >= round(rate * 2**16)
    mask = torch.from_numpy(kept.view(np.uint8)).view(values.shape).to(values.dtype)
    return values * mask.mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    """The function `dropout` as a layer."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p if self.training else 0.0)


class BidirectionalGru(nn.Module):
    """One recurrent layer, which maps (batch, time, inputs) to (batch, time, 2 * width)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, width, batch_first=True, bidirectional=True)

    def forward(self, steps: Tensor) -> Tensor:
        # A state that is carried over hundreds of steps needs more digits than bfloat16 has. This
        # leaves a GPU's autocast on, under which cuDNN's recurrent layers run in float16.
        with torch.autocast("cpu", enabled=False):
            states: Tensor = self.gru(steps.float() if steps.is_cpu else steps)[0]
        return states

"""Layers that equal torch's own, which they use on a GPU, and are faster on a CPU."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """As torch's, whose fused backward pass on a CPU is slower than these three steps."""
    if query.device.type != "cpu":
        return functional.scaled_dot_product_attention(query, key, value)
    return ((query / math.sqrt(query.shape[-1])) @ key.transpose(-1, -2)).softmax(-1) @ value


def dropout(values: Tensor, rate: float) -> Tensor:
    """As torch's, whose draws on a CPU cost more than the layers that they lie between."""
    if not rate or values.device.type != "cpu":
        return functional.dropout(values, rate)
    # Seeded from torch's generator, so that it repeats as all else does.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-values.numel() // 4))
    kept = words.view(np.uint16)[: values.numel()] >= round(rate * 2**16)
    mask = torch.from_numpy(kept.view(np.uint8)).view(values.shape).to(values.dtype)
    return values * mask.mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p * self.training)


class BidirectionalGru(nn.Module):
    """One layer over (batch, time, features). Torch's finds the weights' gradient step by step."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, width, batch_first=True, bidirectional=True)

    def forward(self, steps: Tensor) -> Tensor:
        if steps.device.type != "cpu":
            return torch.as_tensor(self.gru(steps)[0])
        forward, backward = self.gru.all_weights
        steps = steps.transpose(0, 1)
        driven = [
            functional.linear(x, w[0], w[2])
            for x, w in ((steps, forward), (steps.flip(0), backward))
        ]
        weight, bias = (torch.stack([forward[n], backward[n]]) for n in (1, 3))
        # A state that is carried over hundreds of steps needs more digits than bfloat16 has.
        with torch.autocast("cpu", enabled=False):
            states: Tensor = _Recurrence.apply(torch.stack(driven, 1).float(), weight, bias)  # type: ignore[no-untyped-call]
        return torch.cat([states[:, 0], states[:, 1].flip(0)], 2).transpose(0, 1)


class _Recurrence(torch.autograd.Function):
    """Both directions at once, over (time, direction, batch, features), with torch's gate order."""

    @staticmethod
    def forward(ctx: Any, driven: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        width = weight.shape[2]
        recurrent, gates = torch.empty_like(driven), torch.empty_like(driven)
        states = driven.new_zeros(len(driven) + 1, *driven.shape[1:3], width)
        transposed, bias = weight.transpose(1, 2).contiguous(), bias[:, None]
        parts = (
            *torch.split(driven, 2 * width, 3),
            *torch.split(recurrent, 2 * width, 3),
            gates[..., : 2 * width],
        )
        rows = zip(
            states, states[1:], recurrent, *parts, *torch.split(gates, width, 3), strict=False
        )
        for state, following, own, driven_rz, driven_n, own_rz, own_n, rz, reset, keep, new in rows:
            torch.baddbmm(bias, state, transposed, out=own)
            torch.add(driven_rz, own_rz, out=rz).sigmoid_()
            torch.addcmul(driven_n, reset, own_n, out=new).tanh_()
            torch.lerp(new, state, keep, out=following)
        ctx.save_for_backward(weight, states, gates, recurrent[..., 2 * width :])
        return states[1:]

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weight, states, gates, own_n = ctx.saved_tensors
        reset, keep, new = gates.chunk(3, 3)
        # How each gate's input moves with the state's gradient, for all steps at once.
        through_new = (1 - keep).mul_(1 - new * new)
        through_own = through_new * reset
        through_reset = (1 - reset).mul_(own_n).mul_(through_own)
        through_keep = (states[:-1] - new).mul_(keep).mul_(1 - keep)
        inner = torch.stack([through_reset, through_keep, through_own], 3)
        total = outer.clone(memory_format=torch.contiguous_format)
        for step in reversed(range(len(total))):
            own = inner[step].mul_(total[step, :, :, None]).flatten(2)
            if step:
                total[step - 1].addcmul_(total[step], keep[step]).baddbmm_(own, weight)
        inner = inner.flatten(3)
        by_weight, by_bias = torch.einsum("tdbg,tdbh->dgh", inner, states[:-1]), inner.sum((0, 2))
        torch.mul(through_new, total, out=inner[..., 2 * weight.shape[2] :])
        return inner, by_weight, by_bias

"""Sequence-to-point learning (Zhang, Zhong, Wang, Goddard and Sutton, AAAI 2018)."""

from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from sns_fast import ConfigError
from sns_fast.toolkit import Section
from sns_models.hardware import takes_cpu_shortcuts
from sns_models.networks.base import PowerNetwork
from sns_models.power.facts import PowerFacts
from sns_models.power.windows import SCALE

_WIDTHS = (1, 30, 30, 40, 50, 50)
_KERNELS = (10, 8, 6, 5, 5)
_FEWEST_FOR_FOURIER = 64
"""With fewer midpoints than this in a window, plain sums cost less."""


class Seq2PointSettings(Section):
    """The width of the dense layer, which holds nearly all of the weights."""

    dense: Annotated[int, Field(ge=1, le=4096)] = 1024


class Seq2Point(PowerNetwork):
    """Five convolutions and a dense layer give the power at the midpoint of 2 * margin + 1 samples.

    A longer window holds many such midpoints. No convolution is padded, so the midpoints can share
    their convolutions, and the dense layer becomes one more convolution. The result is the same as
    that of one midpoint at a time.
    """

    Settings = Seq2PointSettings
    seamless = True

    def __init__(self, settings: Seq2PointSettings, facts: PowerFacts) -> None:
        super().__init__(settings, facts)
        if facts.centred:
            raise ConfigError("seq2point needs data.centred = false")
        lost = sum(kernel - 1 for kernel in _KERNELS)
        if 2 * facts.margin < lost:
            raise ConfigError(f"seq2point needs a data.margin of {(lost + 1) // 2} or more")
        self.convolutions = nn.Sequential()
        for (inputs, outputs), kernel in zip(pairwise(_WIDTHS), _KERNELS, strict=True):
            self.convolutions.extend([nn.Conv1d(inputs, outputs, kernel), nn.ReLU()])
        self.dense = nn.Conv1d(_WIDTHS[-1], settings.dense, 2 * facts.margin + 1 - lost)
        self.output = nn.Linear(settings.dense, len(facts.appliances))
        # Torch's initial weights shrink the signal in each layer, and short runs never recover.
        for name, values in self.convolutions.named_parameters():
            if name.endswith("weight"):
                nn.init.kaiming_normal_(values, nonlinearity="relu")
            else:
                nn.init.zeros_(values)

        self.aggregate_mean, self.aggregate_spread = facts.aggregate_mean, facts.aggregate_spread
        fitted = facts.appliances.values()
        self.means: Tensor
        self.spreads: Tensor
        self.thresholds: Tensor
        for name, watts in (
            ("means", [each.mean for each in fitted]),
            ("spreads", [each.spread for each in fitted]),
            ("thresholds", [each.rules[each.method].threshold for each in fitted]),
        ):
            self.register_buffer(name, torch.tensor(watts, dtype=torch.float32), persistent=False)

    def forward(self, aggregate: Tensor) -> tuple[Tensor, Tensor]:
        standardized = (aggregate * SCALE - self.aggregate_mean) / self.aggregate_spread
        features = self.convolutions(standardized[:, None])
        midpoints = aggregate.shape[1] - 2 * self.margin
        if takes_cpu_shortcuts(features) and midpoints >= _FEWEST_FOR_FOURIER:
            hidden = _by_fourier(self.dense, features)
        else:
            hidden = self.dense(features)
        watts = self.means + self.spreads * self.output(hidden.relu().mT).float()
        # The paper has no status head, so the logit only says how far over its threshold power is.
        return watts / SCALE, (watts - self.thresholds) / self.spreads


def _by_fourier(layer: nn.Conv1d, features: Tensor) -> Tensor:
    """Apply `layer` to (batch, channels, time) by FFT, which is much faster for a long kernel."""
    assert layer.bias is not None
    size = features.shape[2]
    with torch.autocast("cpu", enabled=False):
        signal = torch.fft.rfft(features.float()).permute(2, 0, 1)
        kernel = torch.fft.rfft(layer.weight, size).permute(2, 1, 0)
        # We need signal * conj(kernel). The kernel is large, so the other two are conjugated.
        product = (signal.conj().contiguous() @ kernel.contiguous()).conj().permute(1, 2, 0)
        sums: Tensor = torch.fft.irfft(product, size)
        return sums[:, :, : size - layer.kernel_size[0] + 1] + layer.bias[:, None]

"""CONV (Precioso and Gómez-Ullate, 2020, section 4.1, after Massidda et al., 2020)."""

from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from sns_fast import ConfigError
from sns_fast.toolkit import Section
from sns_models.networks.base import PowerNetwork
from sns_models.networks.layers import Dropout
from sns_models.power.facts import PowerFacts
from sns_models.power.windows import MARGIN

if TYPE_CHECKING:
    from optuna import Trial

_STRIDE, _POOLS = 8, (5, 10, 20, 30)


class ConvSettings(Section):
    """The size of the network. `width` is that of the first layer, and the others are multiples."""

    width: Annotated[int, Field(ge=1, le=512)] = 32
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.1


class Conv(PowerNetwork):
    """An encoder, pooled at four scales, and a transposed convolution back to each sample."""

    Settings = ConvSettings

    def __init__(self, settings: ConvSettings, facts: PowerFacts) -> None:
        super().__init__(settings, facts)
        width = settings.width
        encoded_steps, left_over = divmod(facts.window - 2 * MARGIN, _STRIDE)
        if facts.margin != MARGIN or left_over or encoded_steps < max(_POOLS):
            raise ConfigError(
                f"conv needs a data.margin of {MARGIN} and a data.window of 270, 278, 286 and so on"
            )

        def layer(inputs: int, outputs: int, kernel: int) -> nn.Module:
            return nn.Sequential(
                nn.Conv1d(inputs, outputs, kernel),
                nn.ReLU(),
                nn.BatchNorm1d(outputs),
                Dropout(settings.dropout),
            )

        self.encoder = nn.Sequential(
            layer(1, width, 3),
            *(
                nn.Sequential(nn.MaxPool1d(2), layer(n * width, 2 * n * width, 3))
                for n in (1, 2, 4)
            ),
        )
        self.branches = nn.ModuleList(
            nn.Sequential(
                nn.AvgPool1d(size),
                layer(8 * width, 2 * width, 1),
                nn.Upsample(encoded_steps, mode="linear", align_corners=True),
            )
            for size in _POOLS
        )
        self.decoder = nn.ConvTranspose1d(16 * width, width, _STRIDE, stride=_STRIDE)
        self.power, self.status = (nn.Linear(width, len(facts.appliances)) for _ in range(2))

    def forward(self, aggregate: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encoder(aggregate[:, None])
        pooled = torch.cat([encoded, *(branch(encoded) for branch in self.branches)], dim=1)
        steps = self.decoder(pooled).transpose(1, 2)
        return self.power(steps).float(), self.status(steps.relu()).float()

    @staticmethod
    def suggest(trial: "Trial", around: ConvSettings) -> dict[str, Any]:
        return {
            "width": trial.suggest_int("width", max(around.width // 2, 1), 2 * around.width),
            "dropout": trial.suggest_float("dropout", 0, 0.3, step=0.05),
        }

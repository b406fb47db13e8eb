"""CONV (Precioso and Gómez-Ullate, 2020, section 4.1, after Massidda et al., 2020)."""

from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from sns_fast.toolkit import Section
from sns_models.networks.base import Network
from sns_models.networks.layers import Dropout
from sns_models.power.task import PowerFacts, PowerTask

if TYPE_CHECKING:
    from optuna import Trial

_ENCODED_STEPS = 60


class ConvSettings(Section):
    """The first layer's width; the others are multiples of it."""

    width: Annotated[int, Field(ge=1, le=512)] = 32
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.1


class Conv(Network):
    """From the aggregate, (batch, 510), to power and status logits, (batch, 480, appliances)."""

    task = PowerTask
    Settings = ConvSettings

    def __init__(self, settings: ConvSettings, facts: PowerFacts) -> None:
        super().__init__(settings, facts)
        width = settings.width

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
                nn.Upsample(_ENCODED_STEPS, mode="linear", align_corners=True),
            )
            for size in (5, 10, 20, 30)
        )
        self.decoder = nn.ConvTranspose1d(16 * width, width, 8, stride=8)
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

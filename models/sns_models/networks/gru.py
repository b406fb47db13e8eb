"""The bidirectional GRU of Precioso and Gómez-Ullate (2020, section 4.2)."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from sns_fast import ConfigError
from sns_fast.toolkit import Section
from sns_models.networks.base import PowerNetwork
from sns_models.networks.layers import BidirectionalGru, Dropout
from sns_models.power.facts import PowerFacts
from sns_models.power.windows import MARGIN


class GruSettings(Section):
    """The size of the network. The second recurrent layer has twice the `width` of the first."""

    width: Annotated[int, Field(ge=1, le=1024)] = 64
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.1


class Gru(PowerNetwork):
    """Two convolutions, which use up the margins, and two recurrent layers."""

    Settings = GruSettings

    def __init__(self, settings: GruSettings, facts: PowerFacts) -> None:
        super().__init__(settings, facts)
        if facts.margin != MARGIN:
            raise ConfigError(f"gru needs a data.margin of {MARGIN}")
        width = settings.width
        self.convolutions = nn.Sequential(
            nn.Conv1d(1, 16, 20, padding=2), nn.ReLU(), nn.Conv1d(16, 8, 20, padding=2)
        )
        self.first = BidirectionalGru(8, width)
        self.second = BidirectionalGru(2 * width, 2 * width)
        self.dense, self.dropout = nn.Linear(4 * width, width), Dropout(settings.dropout)
        self.power, self.status = (nn.Linear(width, len(facts.appliances)) for _ in range(2))

    def forward(self, aggregate: Tensor) -> tuple[Tensor, Tensor]:
        steps = self.dropout(self.convolutions(aggregate[:, None])).transpose(1, 2)
        steps = self.second(self.first(steps))
        steps = self.dropout(self.dense(steps).relu())
        return self.power(steps).float(), self.status(steps).float()

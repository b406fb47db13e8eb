"""COLD, the Concurrent Loads Disaggregator (Kamyshev, Kriukov and Gryazina, 2021, section III)."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Self

import torch
from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor, nn
from torch.nn import functional

from sns_models.networks.base import WaveformNetwork
from sns_models.networks.layers import attention, dropout
from sns_models.settings import Settings
from sns_models.waveforms.facts import WaveformFacts

if TYPE_CHECKING:
    from optuna import Trial


class ColdSettings(Settings):
    """The defaults are the paper's. It calls the width q, the blocks k and the heads n_head."""

    width: Annotated[int, Field(ge=1, le=4096)] = 256
    blocks: Annotated[int, Field(ge=0, le=128)] = 14
    heads: Annotated[int, Field(ge=1)] = 8
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.2
    frame_cycles: Annotated[int, Field(ge=1, le=100)] = 5
    hop_cycles: Annotated[int, Field(ge=1, le=100)] = 1
    log_floor: PositiveFloat | None = None
    """If set, magnitudes above it are taken as logarithms, which lets small loads count."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    def ignored(self) -> dict[str, str]:
        return {} if self.blocks else {"dropout": "only the blocks have dropout"}


class Cold(WaveformNetwork):
    """Maps currents in amperes, (batch, samples), to logits, (batch, labels)."""

    Settings = ColdSettings

    def __init__(self, settings: ColdSettings, facts: WaveformFacts) -> None:
        super().__init__(settings, facts)
        self.settings, self.mean, self.std = settings, facts.mean, facts.std
        self.frame = settings.frame_cycles * facts.normalization.cycle
        self.hop = settings.hop_cycles * facts.normalization.cycle
        self.hann: Tensor
        self.register_buffer("hann", torch.hann_window(self.frame), persistent=False)
        width = settings.width
        self.embed = nn.Linear(self.frame // 2 + 1, width)
        self.blocks = nn.Sequential(
            *(_Block(width, settings.dropout) for _ in range(settings.blocks))
        )
        self.attend = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.labels = len(facts.labels)
        outputs = self.labels + 1 if facts.unknown_loads else self.labels
        self.predict = nn.Linear(width, outputs)
        # The paper's 1 / (1 + alpha * exp(-x)) is the usual sigmoid of x - log(alpha).
        self.log_alpha = nn.Parameter(torch.zeros(self.predict.out_features))

    def spectrogram(self, current: Tensor) -> Tensor:
        """The magnitudes of the standardised current, of shape (batch, frames, frequencies)."""
        half = self.frame // 2
        mode = "reflect" if current.shape[1] > half else "constant"
        padded = functional.pad(current - self.mean, (half, half), mode)
        window = self.hann / (self.std * math.sqrt(self.frame))
        spectrum = torch.fft.rfft(padded.unfold(1, self.frame, self.hop) * window)
        magnitude: Tensor = (spectrum.real.square() + spectrum.imag.square()).sqrt()
        floor = self.settings.log_floor
        return magnitude if floor is None else torch.log1p(magnitude / floor)

    def forward(self, current: Tensor) -> Tensor:
        return self.with_unknown(current)[:, : self.labels]

    def with_unknown(self, current: Tensor) -> Tensor:
        """The labels' logits, followed by that of an unknown load if it was trained on those."""
        frames = self.blocks(self.embed(self.spectrogram(current)))
        projections = self.attend(frames).unflatten(2, (3, self.settings.heads, -1))
        # Each of these has the shape (batch, heads, frames, width / heads).
        query, key, value = projections.permute(2, 0, 3, 1, 4)
        attended = attention(query, key, value)
        frames = self.norm(frames + self.project(attended.transpose(1, 2).flatten(2)))
        logits: Tensor = self.predict(frames.mean(1)).float() - self.log_alpha
        return logits

    @staticmethod
    def suggest(trial: "Trial", around: ColdSettings) -> dict[str, Any]:
        # A width that is a multiple of 16 can be divided among any of these numbers of heads.
        low = 16 * max(round(0.5 * around.width / 16), 1)
        high = 16 * max(round(1.5 * around.width / 16), 1)
        return {
            "width": trial.suggest_int("width", low, high, step=16),
            "blocks": trial.suggest_int("blocks", around.blocks // 2, around.blocks * 3 // 2 + 1),
            "heads": trial.suggest_categorical("heads", [2, 4, 8, 16]),
            "dropout": trial.suggest_float("dropout", 0, 0.3, step=0.05),
        }


class _Block(nn.Module):
    """Two layers with a residual connection, applied to each frame by itself."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(width, width), nn.Linear(width, width)
        self.norm, self.dropout = nn.LayerNorm(width), dropout

    def forward(self, frames: Tensor) -> Tensor:
        rate = self.dropout if self.training else 0.0
        hidden = dropout(self.first(frames).relu_(), rate)
        return torch.relu(self.norm(frames + dropout(self.second(hidden), rate)))

"""A network on each mains cycle's complex harmonics, which add linearly over loads."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from sns_fast.toolkit import Section
from sns_models.networks.base import WaveformNetwork
from sns_models.networks.phasors import PhasorReader, Reading, compress
from sns_models.waveforms.task import WaveformFacts, WaveformTask

if TYPE_CHECKING:
    from optuna import Trial

_PROJECTIONS = 128
_NEVER = -1e4  # a logit
# The faint even harmonics, and a step's high ones, tell one device from the next. That helps with
# the devices of training, and misleads about new ones.
_FOR_KNOWN_DEVICES = {"even_harmonics": 256, "edge_harmonics": 256, "reverse_plug": False}
_FOR_NEW_DEVICES = {"even_harmonics": 2, "edge_harmonics": 7, "reverse_plug": True}
_SPREAD_OF_NEW_DEVICES = 0.3  # a split by device has more, and so has a variety over 0.75


class HarmonicSettings(Section):
    """The two towers: one reads the steps between cycles, and one the levels between steps.

    These defaults are the first release's, which its runs need. The registry has the model's own.
    """

    harmonics: Annotated[int, Field(ge=1, le=256)] = 16
    """The highest harmonic that is read."""
    even_harmonics: Annotated[int, Field(ge=0, le=256)] | Literal["auto"] = 256
    """The highest even one. "auto" is 2 for new devices, and otherwise no limit."""
    edge_harmonics: Annotated[int, Field(ge=1, le=256)] | Literal["auto"] = 256
    """The highest that is read of a step. "auto" is 7 for new devices, and otherwise no limit."""
    reverse_plug: bool | Literal["auto"] = False
    """Whether to train with the plug either way round. "auto" does so for new devices."""
    edges: Annotated[int, Field(ge=1, le=1024)] = 20
    edge_width: Annotated[int, Field(ge=1, le=4096)] = 128
    level_width: Annotated[int, Field(ge=1, le=4096)] = 256
    edge_blocks: Annotated[int, Field(ge=1, le=32)] = 2
    level_blocks: Annotated[int, Field(ge=1, le=32)] = 3
    members: Annotated[int, Field(ge=1, le=64)] = 3
    level_octaves: Annotated[int, Field(ge=0, le=10)] = 0
    """How finely a level's size is read."""


class Harmonic(WaveformNetwork):
    """From currents in amperes, (batch, time), to each label's logit and its mean power.

    It is the mean of a few small networks that share one reading. They err on different new
    devices, so time is better spent on more of them than on training one for longer.
    """

    Settings = HarmonicSettings

    def __init__(self, settings: HarmonicSettings, facts: WaveformFacts) -> None:
        super().__init__(settings, facts)
        usual = _FOR_NEW_DEVICES if facts.spread >= _SPREAD_OF_NEW_DEVICES else _FOR_KNOWN_DEVICES
        chosen = {name: usual[name] if value == "auto" else value for name, value in settings}
        orders = range(1, settings.harmonics + 1)
        self.reader = PhasorReader(
            facts.normalization,
            [n for n in orders if n % 2 or n <= chosen["even_harmonics"]],
            edges=settings.edges,
            edge_harmonics=chosen["edge_harmonics"],
            level_octaves=settings.level_octaves,
            reverses_plug=bool(chosen["reverse_plug"]),
        )
        sample = self.reader(torch.zeros(1, facts.normalization.cycle))
        self.labels = len(facts.labels)
        self.members = nn.ModuleList(
            _Member(settings, facts, sample) for _ in range(settings.members)
        )

    def prepare(self, task: WaveformTask) -> None:
        self.reader.whiten_by(task.mean_cycles())

    def forward(self, current: Tensor) -> Tensor:
        return self.with_power(current)[0]

    def with_power(self, current: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and each label's mean power over the window in watts."""
        logits, watts = self.member_outputs(current).mean(1)[..., : self.labels]
        return logits, watts

    def member_outputs(self, current: Tensor) -> Tensor:
        """Each member's logits and watts, as (2, members, batch, answers).

        The answers are the labels and then, if training held such, a load that it does not know.
        """
        reading = self.reader(current)
        return torch.stack([torch.stack(member(reading)) for member in self.members], 1)

    @staticmethod
    def suggest(trial: "Trial", around: HarmonicSettings) -> dict[str, Any]:
        sizes = "harmonics", "edges", "edge_width", "level_width", "edge_blocks", "level_blocks"
        return {
            name: trial.suggest_int(name, max(size // 2, 1), 2 * size, log=True)
            for name, size in around.model_dump(include=set(sizes)).items()
        }


class _Member(nn.Module):
    def __init__(self, settings: HarmonicSettings, facts: WaveformFacts, sample: Reading) -> None:
        super().__init__()
        labels = len(facts.labels) + facts.unknown_loads
        # With an answer for unknown loads, what runs throughout is always someone's.
        self.unowned = _NEVER if facts.unknown_loads else 0.0
        narrow, wide = settings.edge_width, settings.level_width
        self.edge_tower = _tower(sample.edges.shape[2], narrow, settings.edge_blocks)
        self.project = nn.Linear(sample.whitened.shape[2], _PROJECTIONS)
        self.level_tower = _tower(
            sample.levels.shape[2] + _PROJECTIONS, wide, settings.level_blocks
        )
        # An edge votes for labels, and says whose power it is; the last owner is nobody.
        self.edge_head, self.level_head = nn.Linear(narrow, 2 * labels + 1), nn.Linear(wide, labels)
        self.head = nn.Sequential(
            nn.Linear(2 * narrow + wide + 2 * labels, wide),
            nn.SiLU(),
            nn.Linear(wide, 2 * labels + 1),
        )

    def forward(self, reading: Reading) -> tuple[Tensor, Tensor]:
        with torch.autocast(reading.whitened.device.type, enabled=False):
            projected = compress(3 * self.project(reading.whitened))
        edges = self.edge_tower(reading.edges)
        levels = self.level_tower(torch.cat([reading.levels, projected], 2))
        level_votes = self.level_head(levels).float()
        labels = level_votes.shape[2]
        edge_votes, owners = self.edge_head(edges).float().split([labels, labels + 1], 2)
        heard = edge_votes.logsumexp(2, keepdim=True).sigmoid().to(edges.dtype)
        votes = edge_votes.logsumexp(1), level_votes.mean(1)
        pooled = edges.mean(1), (edges * heard).sum(1) / 4, levels.mean(1), torch.cat(votes, 1) / 4
        correction, shares = self.head(torch.cat(pooled, 1)).float().split([labels, labels + 1], 1)
        logits = correction + torch.cat([edge_votes, level_votes], 1).logsumexp(1)

        # A label's edges tell its power, and what they leave of the total runs throughout.
        present = functional.logsigmoid(logits.detach())
        owners = (owners + functional.pad(present, (0, 1))[:, None]).softmax(2)
        owned = owners[..., :-1] * reading.step_watts[..., None]
        switched = ((owned * reading.remaining[..., None]).sum(1) + (-owned.sum(1)).relu()).abs()
        total = reading.total_watts[:, None]
        rest = (total - switched.sum(1, keepdim=True)).relu()
        shares = (shares + functional.pad(present, (0, 1), value=self.unowned)).softmax(1)
        watts = functional.pad(switched, (0, 1)) + rest * shares
        return logits, watts[:, :-1] * total.relu() / (watts.sum(1, keepdim=True) + 1e-3)


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        layers = nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
        super().__init__(*layers)

    def forward(self, input: Tensor) -> Tensor:
        return torch.add(input, super().forward(input))  # type: ignore[no-untyped-call]


def _tower(inputs: int, width: int, blocks: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), *(_Block(width) for _ in range(blocks))
    )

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
_SPREAD_OF_NEW_DEVICES = 0.3  # a split by device has more, and so has a variety over 0.75


class HarmonicSettings(Section):
    """The two towers: one reads the steps between cycles, and one the levels between steps.

    The defaults here hold for a stored run that lacks a key. New runs get the registry's.
    """

    harmonics: Annotated[int, Field(ge=1, le=256)] = 16
    """The highest harmonic that is read."""
    for_new_devices: bool | Literal["auto"] = False
    """Whether to read the noise at each edge, and to jitter all that is read in training.

    "auto" does so if the store is split by device, or the variety is large.
    """
    edges: Annotated[int, Field(ge=1, le=1024)] = 20
    """How many steps are read in each window."""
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
        for_new_devices = settings.for_new_devices
        if for_new_devices == "auto":
            for_new_devices = facts.spread >= _SPREAD_OF_NEW_DEVICES
        self.reader = PhasorReader(
            facts.normalization,
            harmonics=settings.harmonics,
            edges=settings.edges,
            level_octaves=settings.level_octaves,
            for_new_devices=for_new_devices,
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
    """One network of the ensemble. Edges and levels vote for labels, and a head corrects them."""

    def __init__(self, settings: HarmonicSettings, facts: WaveformFacts, sample: Reading) -> None:
        super().__init__()
        labels = len(facts.labels)
        self.nobodys_logit = 0.0
        if facts.unknown_loads:
            # Unknown loads get an answer of their own, so all steady power has an owner.
            labels, self.nobodys_logit = labels + 1, _NEVER
        edge_width, level_width = settings.edge_width, settings.level_width
        self.edge_tower = _tower(sample.edges.shape[2], edge_width, settings.edge_blocks)
        self.project = nn.Linear(sample.whitened.shape[2], _PROJECTIONS)
        self.level_tower = _tower(
            sample.levels.shape[2] + _PROJECTIONS, level_width, settings.level_blocks
        )
        # An edge votes for labels, and says whose power it is. The last owner is nobody.
        self.edge_head = nn.Linear(edge_width, 2 * labels + 1)
        self.level_head = nn.Linear(level_width, labels)
        self.head = nn.Sequential(
            nn.Linear(2 * edge_width + level_width + 2 * labels, level_width),
            nn.SiLU(),
            nn.Linear(level_width, 2 * labels + 1),
        )

    def forward(self, reading: Reading) -> tuple[Tensor, Tensor]:
        with torch.autocast(reading.whitened.device.type, enabled=False):
            projected = compress(3 * self.project(reading.whitened))
        edges = self.edge_tower(reading.edges)
        levels = self.level_tower(torch.cat([reading.levels, projected], 2))
        level_votes = self.level_head(levels).float()
        labels = level_votes.shape[2]
        edge_votes, owners = self.edge_head(edges).float().split([labels, labels + 1], 2)
        is_a_load = edge_votes.logsumexp(2, keepdim=True).sigmoid().to(edges.dtype)
        votes = edge_votes.logsumexp(1), level_votes.mean(1)
        pooled = [
            edges.mean(1),
            (edges * is_a_load).sum(1) / 4,
            levels.mean(1),
            torch.cat(votes, 1) / 4,
        ]
        correction, shares = self.head(torch.cat(pooled, 1)).float().split([labels, labels + 1], 1)
        logits = correction + torch.cat([edge_votes, level_votes], 1).logsumexp(1)
        return logits, self._watts(reading, logits.detach(), owners, shares)

    def _watts(self, reading: Reading, logits: Tensor, owners: Tensor, shares: Tensor) -> Tensor:
        """Each label's mean power: what its edges tell, and its share of what they leave.

        `owners` has each edge's logits of whose it is, and `shares` those of who gets the rest.
        """
        present = functional.logsigmoid(logits)
        owners = (owners + functional.pad(present, (0, 1))[:, None]).softmax(2)
        owned = owners[..., :-1] * reading.step_watts[..., None]
        after_edges = (owned * reading.remaining[..., None]).sum(1)
        # A load that falls by more than it rises was already on when the window began.
        from_the_start = (-owned.sum(1)).relu()
        switched = (after_edges + from_the_start).abs()
        total = reading.total_watts[:, None]
        rest = (total - switched.sum(1, keepdim=True)).relu()
        shares = (shares + functional.pad(present, (0, 1), value=self.nobodys_logit)).softmax(1)
        watts = functional.pad(switched, (0, 1)) + rest * shares
        return watts[:, :-1] * total.relu() / (watts.sum(1, keepdim=True) + 1e-3)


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

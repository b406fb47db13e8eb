"""A network on each mains cycle's complex harmonics, which add linearly over loads."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from sns_fast.toolkit import Section
from sns_models.networks.base import Network
from sns_models.waveforms.task import WaveformFacts, WaveformTask

if TYPE_CHECKING:
    from optuna import Trial

_WATCHED = (1, 3, 5, 7)  # the harmonics in which edges are looked for
_NOISE = 3e-4  # squared amperes; a smaller change is no edge
_BLOCK = 10  # cycles
_CALM_BLOCKS = 2
_MAGNITUDES = 12
_OCTAVES = 6
_PROJECTIONS = 128


class HarmonicSettings(Section):
    """The two towers: one reads the steps between cycles, and one the levels between steps."""

    harmonics: Annotated[int, Field(ge=1, le=256)] = 16
    edges: Annotated[int, Field(ge=1, le=1024)] = 20
    edge_width: Annotated[int, Field(ge=1, le=4096)] = 128
    level_width: Annotated[int, Field(ge=1, le=4096)] = 256
    edge_blocks: Annotated[int, Field(ge=1, le=32)] = 2
    level_blocks: Annotated[int, Field(ge=1, le=32)] = 3


class Harmonic(Network):
    """From currents in amperes, (batch, time), to each label's logit and its mean power.

    The step at an edge is one load's own signature, whatever else runs. So the network reads only
    the few steps that stand out most, and a few levels, which costs a tenth of reading every cycle.
    """

    task = WaveformTask
    Settings = HarmonicSettings

    def __init__(self, settings: HarmonicSettings, facts: WaveformFacts) -> None:
        super().__init__(settings, facts)
        self.edges, self.cycle = settings.edges, facts.normalization.cycle
        self.volts = facts.normalization.voltage / 2  # times the cosine's amplitude gives watts
        self.harmonics = count = min(settings.harmonics, (self.cycle - 1) // 2)
        watched = [n for n in _WATCHED if n <= count]
        self.basis: Tensor
        self.watched: Tensor
        self.whitening: Tensor
        # DC is left out: a sensor's offset would swamp it.
        basis = _fourier(self.cycle, [*range(1, count + 1)])
        self.register_buffer("basis", basis, persistent=False)
        self.register_buffer("watched", _fourier(self.cycle, watched), persistent=False)
        self.register_buffer("whitening", torch.eye(2 * count))

        labels, narrow, wide = len(facts.labels), settings.edge_width, settings.level_width
        shape = self._shape(basis[:1]).shape[1]
        self.edge_tower = _tower(4 * shape + 2 * _OCTAVES + 2, narrow, settings.edge_blocks)
        self.project = nn.Linear(2 * count, _PROJECTIONS)
        self.level_tower = _tower(
            2 * shape + len(watched) + _PROJECTIONS, wide, settings.level_blocks
        )
        # An edge votes for labels, and says whose power it is; the last owner is nobody.
        self.edge_head, self.level_head = nn.Linear(narrow, 2 * labels + 1), nn.Linear(wide, labels)
        self.head = nn.Sequential(
            nn.Linear(2 * narrow + wide + 2 * labels, wide),
            nn.SiLU(),
            nn.Linear(wide, 2 * labels + 1),
        )

    def prepare(self, task: WaveformTask) -> None:
        """Whitening brings out the directions in which no large load hides a small one."""
        phasors = (torch.from_numpy(task.mean_cycles()) @ self.basis).double()
        values, vectors = torch.linalg.eigh(phasors.T @ phasors / len(phasors))
        self.whitening.copy_(vectors * (values + 1e-6).rsqrt() @ vectors.T)

    def forward(self, current: Tensor) -> Tensor:
        return self.with_power(current)[0]

    def with_power(self, current: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and each label's mean power over the window in watts."""
        cycles = current.reshape(len(current), -1, self.cycle)
        # A lamp beside a kettle is lost in the digits that bfloat16 drops.
        with torch.autocast(current.device.type, enabled=False):
            change = self._change(cycles)
            edge_features, steps, remaining = self._read_edges(cycles, change)
            level_features, total = self._read_levels(cycles, change)
        edges, levels = self.edge_tower(edge_features), self.level_tower(level_features)
        level_votes = self.level_head(levels).float()
        labels = level_votes.shape[2]
        edge_votes, owners = self.edge_head(edges).float().split([labels, labels + 1], 2)
        heard = edge_votes.logsumexp(2, keepdim=True).sigmoid().to(edges.dtype)
        votes = edge_votes.logsumexp(1), level_votes.mean(1)
        pooled = edges.mean(1), (edges * heard).sum(1) / 4, levels.mean(1), torch.cat(votes, 1) / 4
        correction, shares = self.head(torch.cat(pooled, 1)).float().split([labels, labels + 1], 1)
        logits = correction + torch.cat([edge_votes, level_votes], 1).logsumexp(1)

        # A label's edges tell its power, and what they leave of the total runs throughout.
        present = functional.pad(functional.logsigmoid(logits.detach()), (0, 1))
        owned = (owners + present[:, None]).softmax(2)[..., :-1] * steps[..., None]
        switched = ((owned * remaining[..., None]).sum(1) + (-owned.sum(1)).relu()).abs()
        rest = (total[:, None] - switched.sum(1, keepdim=True)).relu()
        watts = functional.pad(switched, (0, 1)) + rest * (shares + present).softmax(1)
        return logits, watts[:, :-1] * total[:, None].relu() / (watts.sum(1, keepdim=True) + 1e-3)

    def _change(self, cycles: Tensor) -> Tensor:
        """The squared change across each cycle, as (batch, harmonic, cycle).

        Across two cycles rather than one, since some cookers alternate from cycle to cycle.
        """
        phasors = functional.pad((cycles @ self.watched).transpose(1, 2), (1, 1), "replicate")
        cosine, sine = (phasors[..., 2:] - phasors[..., :-2]).square_().chunk(2, 1)
        return cosine + sine

    def _read_edges(self, cycles: Tensor, change: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of the steps that stand out: features, watts, and the share of the window after them."""
        batch, count, _ = cycles.shape
        # An edge shows across both of its cycles. It is held against the calmer of its two sides,
        # since another edge or an inrush may lie on the other.
        padded = functional.pad(change, (3, 4), "replicate")
        sides = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
        usual = torch.minimum(sides[..., :count], sides[..., 5:]).add_(_NOISE)
        salience = torch.minimum(change, padded[..., 4:-3]).div_(usual).sum(1)
        salience, before = salience.topk(min(self.edges, count), 1)
        around = (before + torch.arange(-1, 3, device=cycles.device)[:, None, None]).clamp(
            0, count - 1
        )
        around += count * torch.arange(batch, device=cycles.device)[:, None]
        phasors = cycles.flatten(0, 1).index_select(0, around.flatten()) @ self.basis
        earlier, last, first, later = phasors.view(*around.shape, -1)
        step = (first + later - last - earlier) / 2
        sign = step[..., :1].sign()
        # The widest view skips a cycle that a switch has cut; the narrowest, another edge nearby.
        views = torch.stack([step, step @ self.whitening, first - last, later - earlier])
        # Devices of one shape differ by a few percent in size, which a logarithm alone blurs.
        turns = _log_size(step) * 2 ** torch.arange(_OCTAVES, device=cycles.device)
        features = [*self._shape(views * sign), turns.sin(), turns.cos(), sign]
        features.append(salience[..., None].log1p() / 4)
        return torch.cat(features, 2), step[..., 0] * self.volts, 1 - (before + 1) / count

    def _read_levels(self, cycles: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
        """The features of the calmest block in each part and of the mean; and the mean power."""
        batch, count, _ = cycles.shape
        size = min(count, _BLOCK)
        blocks = torch.unflatten(cycles[:, : count - count % size], 1, (-1, size)).sum(2)
        mean = (blocks.sum(1) + cycles[:, count - count % size :].sum(1))[:, None] / count
        unrest = change.unfold(2, size, size).mean(3).transpose(1, 2)
        places = torch.arange(blocks.shape[1], device=cycles.device)
        parts = [part for part in places.tensor_split(_CALM_BLOCKS) if len(part)]
        calm = torch.stack([part[unrest[:, part].sum(2).argmin(1)] for part in parts], 1)
        rows = torch.arange(batch, device=cycles.device)[:, None]
        levels = torch.cat([blocks[rows, calm] / size, mean], 1) @ self.basis
        unrest = torch.cat([unrest[rows, calm], unrest.sort(1).values[:, [len(places) // 2]]], 1)
        white = levels @ self.whitening
        features = (self._shape(levels), self._shape(white), (unrest + 1e-7).log() / 4 + 2)
        projected = _compress(3 * self.project(white))
        return torch.cat([*features, projected], 2), levels[:, -1, 0] * self.volts

    def _shape(self, phasors: Tensor) -> Tensor:
        """The direction, the low harmonics' magnitudes, which ignore phase, and the size."""
        size = _log_size(phasors)
        direction = phasors * (20 * (-size).exp())
        low = slice(1, min(1 + _MAGNITUDES, self.harmonics))
        cosine, sine = direction[..., low], direction[..., self.harmonics :][..., low]
        magnitudes = (cosine * cosine).addcmul_(sine, sine).sqrt_()
        return torch.cat([_compress(direction), _compress(magnitudes), size], -1)

    @staticmethod
    def suggest(trial: "Trial", around: HarmonicSettings) -> dict[str, Any]:
        return {
            name: trial.suggest_int(name, max(size // 2, 1), 2 * size, log=True)
            for name, size in around.model_dump().items()
        }


def _fourier(cycle: int, harmonics: list[int]) -> Tensor:
    """From a cycle's samples to the amplitudes of these cosines, and then of these sines."""
    angle = 2 * math.pi / cycle * torch.outer(torch.arange(cycle), torch.tensor(harmonics)).double()
    return (torch.cat([angle.cos(), angle.sin()], 1) * 2 / cycle).float()


def _log_size(phasors: Tensor) -> Tensor:
    return torch.log(torch.linalg.vector_norm(phasors, dim=-1, keepdim=True) + 1e-3)


def _compress(values: Tensor) -> Tensor:
    """Linear near zero and a square root far from it: like asinh, which a CPU computes slowly."""
    return values * (values * values).add_(1).sqrt().rsqrt()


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

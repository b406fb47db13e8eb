"""From a window of current to the complex harmonics of its edges and its levels.

The phasors of a cycle are the amplitudes of its harmonics' cosines, and then those of their sines.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sns_fast.toolkit import FloatArray, Normalization
from sns_models.networks.jitter import Jitter, draw_jitter

_WATCHED = (1, 3, 5, 7)  # the harmonics in which edges are looked for
_LEAST_EDGE = 3e-4  # squared amperes; a smaller change is noise
_LEVEL_CYCLES = 10  # a level is the mean of so many cycles
_CALM_LEVELS = 2  # the window is cut into so many parts, and the calmest level of each is read
_MAGNITUDES = 12  # the harmonics whose size is also given without their phase
_EDGE_OCTAVES = 6
_NOISE_CYCLES = 6  # the noise beside an edge is the mean of so many cycles
# Where those stretches begin, in cycles from the edge. Of the two on each side the calmer counts,
# since another edge may lie in one.
_NOISE_BEFORE, _NOISE_AFTER = (-14, -7), (3, 10)
_LEAST_NOISE = 4e-6  # squared amperes


class Reading(NamedTuple):
    """A batch of windows, as a few edges and a few levels each."""

    edges: Tensor
    """The edges' features, of shape (batch, edges, features)."""
    step_watts: Tensor
    """The change of power at each edge, of shape (batch, edges)."""
    remaining: Tensor
    """The share of the window that lies after each edge."""
    levels: Tensor
    """The levels' features, of shape (batch, levels, features)."""
    whitened: Tensor
    """The levels' whitened phasors, which still add over loads."""
    total_watts: Tensor
    """The mean power of each window."""


class PhasorReader(nn.Module):
    """Reads the few steps of a window that stand out most, and a few of its levels.

    The step at an edge is one load's own signature, whatever else runs. A network on these costs a
    tenth of one on every cycle. The reader learns nothing by gradient.

    Args:
        normalization: That of the currents.
        harmonics: The highest harmonic to read. Those that the rate cannot hold are left out.
        edges: How many steps to read in each window.
        level_octaves: How finely a level's size is read.
        for_new_devices: Also read the noise that each edge adds, and jitter all that is read
            in training.
    """

    basis: Tensor
    watched_basis: Tensor
    whitening: Tensor

    def __init__(
        self,
        normalization: Normalization,
        *,
        harmonics: int,
        edges: int,
        level_octaves: int,
        for_new_devices: bool,
    ) -> None:
        super().__init__()
        self.edges, self.level_octaves = edges, level_octaves
        self.for_new_devices = for_new_devices
        self.cycle = normalization.cycle
        self.watts_per_ampere = normalization.voltage / 2  # of the fundamental's cosine
        self.harmonics = min(harmonics, (self.cycle - 1) // 2)
        # DC is left out, since a sensor's offset would swamp it.
        orders = range(1, self.harmonics + 1)
        watched = [order for order in _WATCHED if order in orders]
        self.register_buffer("basis", _fourier(self.cycle, orders), persistent=False)
        self.register_buffer("watched_basis", _fourier(self.cycle, watched), persistent=False)
        self.register_buffer("whitening", torch.eye(2 * self.harmonics))

    def whiten_by(self, cycles: FloatArray) -> None:
        """Fit the whitening to typical cycles of current, of shape (any, samples of a cycle).

        Whitening brings out the directions in which no large load hides a small one.
        """
        phasors = (torch.from_numpy(cycles) @ self.basis).double()
        values, vectors = torch.linalg.eigh(phasors.T @ phasors / len(phasors))
        self.whitening.copy_(vectors * (values + 1e-6).rsqrt() @ vectors.T)

    def forward(self, current: Tensor) -> Reading:
        cycles = torch.unflatten(current, 1, (-1, self.cycle))
        # A lamp beside a kettle is lost in the digits that bfloat16 drops.
        with torch.autocast(current.device.type, enabled=False):
            change, jitter = self._change(cycles), None
            if self.training and self.for_new_devices:
                bands = change.shape[1] + 1  # the watched harmonics, and the whole waveform
                jitter = draw_jitter(len(cycles), self.harmonics, bands, cycles.device)
            edges = self._read_edges(cycles, change, jitter)
            return Reading(*edges, *self._read_levels(cycles, change, jitter))

    def _change(self, cycles: Tensor) -> Tensor:
        """The squared change of each watched harmonic, of shape (batch, harmonics, cycles).

        It is taken from the cycle before to the cycle after, since some cookers alternate between
        two waveforms.
        """
        phasors = (cycles @ self.watched_basis).transpose(1, 2)
        phasors = functional.pad(phasors, (1, 1), "replicate")
        cosine, sine = (phasors[..., 2:] - phasors[..., :-2]).square_().chunk(2, 1)
        return cosine + sine

    def _read_edges(
        self, cycles: Tensor, change: Tensor, jitter: Jitter | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The first three fields of a `Reading`."""
        batch, count, _ = cycles.shape
        salience, before = _salience(change).topk(min(self.edges, count), 1)
        nearby = torch.arange(-1, 3, device=cycles.device)[:, None, None]
        around = (before + nearby).clamp(0, count - 1)
        around += count * torch.arange(batch, device=cycles.device)[:, None]
        phasors = cycles.flatten(0, 1).index_select(0, around.flatten()) @ self.basis
        phasors = phasors.view(*around.shape, -1)
        if jitter is not None:
            phasors = jitter.of_phasors(phasors)
        earlier, last, first, later = phasors
        step = (first + later - last - earlier) / 2
        sign = step[..., :1].sign()
        # The widest view skips a cycle that a switch has cut. The narrowest avoids a nearby edge.
        views = torch.stack([step, step @ self.whitening, first - last, later - earlier])
        features = [*_shape(views * sign), _fine_size(step, _EDGE_OCTAVES), sign]
        features.append(salience[..., None].log1p() / 4)
        if self.for_new_devices:
            features.append(_edge_noise(cycles, change, before, sign > 0, jitter))
        watts = step[..., 0] * self.watts_per_ampere
        return torch.cat(features, 2), watts, 1 - (before + 1) / count

    def _read_levels(
        self, cycles: Tensor, change: Tensor, jitter: Jitter | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The last three fields of a `Reading`. The last level is the mean of the whole window."""
        batch, count, _ = cycles.shape
        size = min(count, _LEVEL_CYCLES)
        whole = count - count % size
        sums = torch.unflatten(cycles[:, :whole], 1, (-1, size)).sum(2)
        mean = (sums.sum(1) + cycles[:, whole:].sum(1))[:, None] / count
        noise = change.unfold(2, size, size).mean(3).transpose(1, 2)

        blocks = torch.arange(sums.shape[1], device=cycles.device)
        parts = [part for part in blocks.tensor_split(_CALM_LEVELS) if len(part)]
        calmest = torch.stack([part[noise[:, part].sum(2).argmin(1)] for part in parts], 1)
        rows = torch.arange(batch, device=cycles.device)[:, None]
        levels = torch.cat([sums[rows, calmest] / size, mean], 1) @ self.basis
        median_noise = noise.sort(1).values[:, len(blocks) // 2, None]
        noise = torch.cat([noise[rows, calmest], median_noise], 1)
        if jitter is not None:
            levels, noise = jitter.of_phasors(levels), noise * jitter.noise[..., :-1]

        whitened = levels @ self.whitening
        features = [_shape(levels), _shape(whitened), _log_power(noise + 1e-7)]
        features.append(_fine_size(levels, self.level_octaves))
        return torch.cat(features, 2), whitened, levels[:, -1, 0] * self.watts_per_ampere


def _salience(change: Tensor) -> Tensor:
    """How far an edge after each cycle would stand out, of shape (batch, cycles).

    An edge shows in the change of both its cycles. It is compared with the calmer of its two
    sides, since another edge or an inrush may lie on the other.
    """
    padded = functional.pad(change, (3, 4), "replicate")
    sides = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    usual = torch.minimum(sides[..., : change.shape[2]], sides[..., 5:]).add_(_LEAST_EDGE)
    return torch.minimum(change, padded[..., 4:-3]).div_(usual).sum(1)


def _edge_noise(
    cycles: Tensor, change: Tensor, before: Tensor, rises: Tensor, jitter: Jitter | None
) -> Tensor:
    """Features of the noise that the load at each edge adds, of shape (batch, edges, features).

    A motor's current wanders and a lamp's does not, which tells them apart where their harmonics
    are alike. The powers of independent noises add, so a load's own is the difference between the
    two sides of its edge.
    """
    count = cycles.shape[1]
    waveform_change = (cycles[:, 2:] - cycles[:, :-2]).square_().mean(2)
    waveform_change = functional.pad(waveform_change, (1, count - 1 - waveform_change.shape[1]))
    bands = torch.cat([change, waveform_change[:, None]], 1)
    bands = functional.pad(bands, (0, _NOISE_CYCLES - 1), "replicate")
    noise = functional.avg_pool1d(bands, _NOISE_CYCLES, 1).transpose(1, 2)
    if jitter is not None:
        noise = noise * jitter.noise

    def at(offset: int) -> Tensor:
        place = (before + offset).clamp(0, count - 1)
        return noise.gather(1, place[..., None].expand(-1, -1, noise.shape[2]))

    earlier, later = torch.minimum(*map(at, _NOISE_BEFORE)), torch.minimum(*map(at, _NOISE_AFTER))
    on, off = torch.where(rises, later, earlier), torch.where(rises, earlier, later)
    own, on, off = (_log_power(power + _LEAST_NOISE) for power in ((on - off).relu(), on, off))
    return torch.cat([own, off, 2 * (on - off)], 2)


def _shape(phasors: Tensor) -> Tensor:
    """The direction, the low harmonics' magnitudes, which ignore phase, and the size."""
    size = _log_size(phasors)
    direction = phasors * (20 * (-size).exp())
    cosine, sine = (half[..., 1 : 1 + _MAGNITUDES] for half in direction.chunk(2, -1))
    magnitudes = (cosine * cosine).addcmul_(sine, sine).sqrt_()
    return torch.cat([compress(direction), compress(magnitudes), size], -1)


def _fourier(cycle: int, orders: Sequence[int]) -> Tensor:
    """The matrix that turns a cycle's samples into the phasors of these harmonics."""
    angle = 2 * math.pi / cycle * torch.outer(torch.arange(cycle), torch.tensor(orders)).double()
    return (torch.cat([angle.cos(), angle.sin()], 1) * 2 / cycle).float()


def _log_power(squared_amperes: Tensor) -> Tensor:
    """A logarithm that is near zero for usual noise."""
    return squared_amperes.log() / 4 + 2


def _log_size(phasors: Tensor) -> Tensor:
    return torch.log(torch.linalg.vector_norm(phasors, dim=-1, keepdim=True) + 1e-3)


def _fine_size(phasors: Tensor, octaves: int) -> Tensor:
    """Devices of one shape differ by a few percent in size, which a logarithm alone blurs."""
    turns = _log_size(phasors) * 2 ** torch.arange(octaves, device=phasors.device)
    return torch.cat([turns.sin(), turns.cos()], -1)


def compress(values: Tensor) -> Tensor:
    """Linear near zero and a square root far from it: like asinh, which a CPU computes slowly."""
    return values * (values * values).add_(1).sqrt().rsqrt()

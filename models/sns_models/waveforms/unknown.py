"""Loads that no label names, made up and mixed into training batches.

A network that has met only its own labels explains any current with them. These loads teach it to
leave a strange load unnamed, and to go on naming the known loads beside it.

The code that changes a batch runs inside a CUDA graph, which allows no branch on the data and no
shape that depends on it. So it multiplies by masks where other code would use `if`.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sns_fast.toolkit import Amperes, Cycles, FloatArray, IntArray, Normalization
from sns_models.tasks import Batch

# This many loads are made up. Those that resemble a known load are then dropped.
_SHAPES = 4096
_USUAL_WATTS = (15.0, 4000.0)
_HEATER_WATTS = (400.0, 4000.0)
_ANY_WATTS = (2.0, 40_000.0)
# The range of a grid's distortion, as the share of the fundamental that the third harmonic has.
_DISTORTION = (5e-4, 0.03)
# A made-up load resembles a known one if both its shape and its size are close. The shapes are
# compared at 1 A RMS, and the sizes in standard deviations of a label's size.
_SAME_SHAPE: Amperes = 0.12
_SAME_SIZE = 2.0

# Of the examples that are changed, one share is only scaled wrongly, and one share is replaced by
# the added loads. In the others, the added loads join the example's own.
_WRONG_SCALE = 0.2
_ALONE = 0.35
_SCALE_ERROR = (4.0, 20.0)

_SECOND_LOAD = 0.25  # This is the chance that two loads are added, and not one.
_STEADY = 0.5  # This is the chance that a made-up load runs through the whole window.
# This share of an example's cycles gives its noise. In the others, a load may be switching.
_CALM_SHARE = 0.9
# An inrush adds at most this many times the steady current, and decays over this many cycles.
_INRUSH = 4.0
_INRUSH_CYCLES = (0.5, 15.0)


class UnknownLoads:
    """Puts unknown loads into a share of the examples of each batch.

    Args:
        known: A typical cycle of each training signature, in amperes, (signatures, samples).
        label: The index of each signature's label, of shape (signatures,).
        labels: The number of labels. The unknown load has the column after theirs.
        settings: The normalisation of the cycles.
        share: The share of each batch's examples that is changed.
        spread: The standard deviation of the logarithm of a label's size among devices.
        shortest: The fewest cycles for which a load is on.
        sustained: Whether the data has steady loads of its own.
        seed: Decides the made-up shapes.
    """

    def __init__(
        self,
        known: FloatArray,
        label: IntArray,
        labels: int,
        settings: Normalization,
        *,
        share: float,
        spread: float,
        shortest: Cycles,
        sustained: bool,
        seed: int,
    ) -> None:
        rng = np.random.default_rng(seed)
        strange = make_up_cycles(known, settings, spread, rng)
        # Known loads are added in the same way. Otherwise a network would learn to call every load
        # unknown that is perfectly steady, or that the generator has not varied.
        weight = 1 / np.bincount(label)[label]
        count = round(len(strange) * (0.5 if sustained else 2))
        chosen = rng.choice(len(known), count, p=weight / weight.sum())
        gain = np.exp(rng.normal(0, spread, (count, 1)))
        cycles = _distort(np.concatenate([strange, known[chosen] * gain]), rng)
        column = np.concatenate([np.full(len(strange), labels), label[chosen]])
        arrays = {
            "cycles": cycles,
            "watts": cycles @ settings.reference_voltage(1) / settings.cycle,
            "column": column,
        }
        bank = {name: torch.from_numpy(a.astype(np.float32)) for name, a in arrays.items()}
        self._banks = {torch.device("cpu"): bank}
        self._share, self._shortest = share, shortest

    def mix_into(self, batch: Batch) -> Batch:
        """A changed copy of `batch`. Its `labels` and `power` end with the unknown loads' column.

        The order of the random draws must stay as it is, or a seed would train other weights.
        """
        current, labels, power = batch["current"], batch["labels"], batch["power"]
        device = current.device
        bank = self._bank_on(device)
        count = math.ceil(self._share * len(current))

        def draw(*shape: int) -> Tensor:
            """Uniform numbers from 0 to 1, of shape (changed examples, *shape)."""
            return torch.rand(count, *shape, device=device)

        rows = _choose_rows(labels, count)
        choice = draw(1)
        rescaled = choice < _WRONG_SCALE
        joined = choice >= _WRONG_SCALE + _ALONE
        scale_error = _log_uniform(draw(1), _SCALE_ERROR) ** torch.where(draw(1) < 0.5, 1.0, -1.0)
        # The example's own current is multiplied by the scale error, by 1 or by 0.
        own_gain = torch.where(rescaled, scale_error, joined.float())

        # Each example has two slots for added loads, and `present` says which of them are used.
        picks = torch.randint(len(bank["cycles"]), (count, 2), device=device)
        # This mask has the shape (examples, 2, columns), and marks the column of each added load.
        owner = bank["column"][picks][..., None] == torch.arange(labels.shape[1], device=device)
        is_known = ~owner[..., -1]
        present = torch.cat([~rescaled, ~rescaled & (draw(1) < _SECOND_LOAD)], 1)
        cycles = current[rows].view(count, -1, bank["cycles"].shape[1])
        envelope = self._envelopes(draw, cycles.shape[1], is_known) * present[..., None]
        # Mixed precision would round the currents too coarsely.
        with torch.autocast(device.type, enabled=False):
            # Where the example's own current is scaled down, this restores the noise that it loses.
            noise = _shuffled_noise(cycles, (1 - own_gain**2).relu().sqrt())
            cycles = noise.addcmul_(cycles, own_gain[..., None])
            cycles.baddbmm_(envelope.transpose(1, 2), bank["cycles"][picks])

        # The own labels stay on only where the added loads joined them. A wrongly scaled example
        # counts as one unknown load, with all of its power.
        own_labels, own_power = labels[rows], power[rows]
        new_labels = torch.maximum(own_labels * joined, (owner & present[..., None]).any(1))
        new_labels[:, -1:] += rescaled * own_labels.amax(1, keepdim=True)
        added_watts = envelope.mean(2) * bank["watts"][picks]
        new_power = own_power * joined + (owner * added_watts[..., None]).sum(1)
        new_power[:, -1:] += rescaled * own_gain * own_power.sum(1, keepdim=True)
        return {
            "current": current.index_copy(0, rows, cycles.flatten(1)),
            "labels": labels.index_copy(0, rows, new_labels),
            "power": power.index_copy(0, rows, new_power),
        }

    def _bank_on(self, device: torch.device) -> dict[str, Tensor]:
        """The loads that can be added. They are copied to a device only once."""
        if device not in self._banks:
            host = self._banks[torch.device("cpu")]
            self._banks[device] = {name: values.to(device) for name, values in host.items()}
        return self._banks[device]

    def _envelopes(self, draw: Callable[..., Tensor], cycles: Cycles, known: Tensor) -> Tensor:
        """Each load's amplitude in each cycle, (examples, 2, cycles). Known loads are steady."""
        time = torch.arange(cycles, device=known.device)
        shortest = min(self._shortest, cycles)
        switches = ~known[..., None] & (draw(2, 1) > _STEADY)
        # Of the loads that switch, 40% only start, 40% only stop, and 20% do both.
        way = draw(2, 1)
        starts, stops = switches & (way < 0.6), switches & (way > 0.4)
        on = draw(2, 1) * (cycles - shortest) * starts
        off = cycles - draw(2, 1) * (cycles - shortest - on) * stops
        since_on = time - on
        running = (since_on + 1).clamp(0, 1) * (off - time).clamp(0, 1)
        decay = (-since_on.clamp(min=0) / _log_uniform(draw(2, 1), _INRUSH_CYCLES)).exp()
        # Half of the loads that start have an inrush.
        inrush = _INRUSH * (2 * draw(2, 1) - 1).relu() * starts * decay
        return running * (1 + inrush)


def _choose_rows(labels: Tensor, count: int) -> Tensor:
    """Draw `count` examples of a batch, mostly ones with few loads, and empty ones last.

    A strange load beside ten others teaches the network little.
    """
    loads = labels.sum(1)
    crowding = (loads + 2) * torch.rand(len(labels), device=labels.device)
    return crowding.masked_fill(loads == 0, torch.inf).topk(count, largest=False).indices


def _shuffled_noise(cycles: Tensor, gain: Tensor) -> Tensor:
    """Each example's own noise and jitter in a new order, times `gain`, (examples, 1).

    With any other noise, a network would learn to call a load unknown by its meter.
    """
    count, length, _ = cycles.shape
    rows = torch.arange(count, device=cycles.device)[:, None]
    order = torch.randint(length, (count, length), device=cycles.device)
    # The difference of two neighbouring cycles holds the noise of both, and no steady load.
    noise = cycles[rows, order].sub_(cycles[rows, order - 1])
    size = torch.linalg.vector_norm(noise, dim=2)
    usual = size.sort(1).values[:, int(_CALM_SHARE * length), None]
    # A larger difference is a load that switches, so it is masked out.
    noise *= torch.where(size <= usual, gain / 2**0.5, 0)[..., None]
    return noise.sub_(noise.mean(1, keepdim=True))


def _log_uniform(draws: Tensor, limits: tuple[float, float]) -> Tensor:
    """Turn uniform draws from 0 to 1 into numbers whose logarithm is uniform between `limits`."""
    low, high = limits
    return low * (draws * math.log(high / low)).exp()


def make_up_cycles(
    known: FloatArray, settings: Normalization, spread: float, rng: np.random.Generator
) -> FloatArray:
    """Cycles of loads in amperes, (loads, samples), none of which resembles a `known` one.

    They are the circuits that homes hold, at any size: resistors, coils, rectifiers, dimmers and
    diodes.
    """
    count = _SHAPES
    angle = 2 * np.pi * np.arange(settings.cycle) / settings.cycle

    def uniform(low: float, high: float) -> FloatArray:
        return rng.uniform(low, high, (count, 1))

    def log_uniform(low: float, high: float) -> FloatArray:
        return np.exp(uniform(math.log(low), math.log(high)))

    resistor = np.tile(np.cos(angle), (count, 1))
    lag = uniform(-0.6, 1.4)
    motor = np.cos(angle - lag) + uniform(0, 0.5) ** 2 * np.cos(3 * angle + uniform(0, 2 * np.pi))
    crest = np.cos(angle + uniform(-0.15, 0.6))
    # At least one sample of each pulse must be left, however few a cycle has.
    width = np.maximum(uniform(0.15, 1.2), 2 * np.pi / settings.cycle)
    rectifier = np.sign(crest) * np.maximum(np.abs(crest) - np.cos(width), 0)
    # A dimmer conducts only after a delay, which is counted from each zero of the voltage.
    since_zero = (angle + np.pi / 2) % np.pi
    conducting = since_zero > uniform(0.3, 2.3)
    dimmer = np.where(conducting, resistor, 0)
    diode = np.sign(uniform(-1, 1)) * np.abs(resistor) * uniform(0.3, 1) + resistor
    kinds = np.stack([resistor, motor, rectifier, dimmer, diode])
    kind = rng.choice(len(kinds), count, p=[0.35, 0.25, 0.2, 0.13, 0.07])
    shapes = _unit_rms(kinds[kind, np.arange(count)])

    watts = np.where(uniform(0, 1) < 0.7, log_uniform(*_USUAL_WATTS), log_uniform(*_ANY_WATTS))
    # Heaters are the commonest large loads, and the likeliest to be taken for several others.
    is_resistor = kind[:, None] == 0
    is_heater = is_resistor & (uniform(0, 1) < 0.6)
    watts = np.where(is_heater, log_uniform(*_HEATER_WATTS), watts)
    amperes = watts / (settings.voltage / 2**0.5)

    # Both have the shape (made-up loads, known loads).
    distance = np.sqrt(np.maximum(2 - 2 * shapes @ _unit_rms(known).T / settings.cycle, 0))
    size = np.abs(np.log(amperes / (known.std(axis=1) + 1e-9)))
    familiar = (distance < _SAME_SHAPE + spread / 2) & (size < _SAME_SIZE * spread)
    return np.asarray((shapes * amperes)[~familiar.any(axis=1)])


def _distort(cycles: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Add harmonics to the cycles as a grid does, from almost none to a few percent."""
    spectrum = np.fft.rfft(cycles)
    order = np.arange(spectrum.shape[1])
    # Odd harmonics are five times as strong as the others, and all fall with their order.
    profile = np.where(order % 2 == 1, 1, 0.2) * 3 / order.clip(3)
    profile[:2] = 0  # DC and the fundamental stay as they are.
    least, most = np.log(_DISTORTION)
    strength = np.exp(rng.uniform(least, most, (len(cycles), 1)))
    draws = rng.normal(size=spectrum.shape) + 1j * rng.normal(size=spectrum.shape)
    return np.fft.irfft(spectrum + spectrum[:, 1:2] * strength * profile * draws, cycles.shape[1])


def _unit_rms(cycles: FloatArray) -> FloatArray:
    """Scale each cycle so that its alternating part has 1 A RMS."""
    return np.asarray(cycles / (cycles.std(axis=1, keepdims=True) + 1e-9))

"""Change a load as another grid, or another device of its kind, would. `vary.cu` does so on a GPU.

A change is one cycle of current, which follows from the signature's mean cycle and the recipe's
seeds. Stored recipes depend on every bit of it. So it uses only float32's four basic operations and
its square root, in a fixed order, which all processors and GPUs round alike.

A word is 64 random bits from `split_mix`. Each quarter of a word gives one random number.
"""

from typing import Any

import numpy as np

from sns_fast.base.units import (
    EXACT_LIMIT,
    Amperes,
    Float32Array,
    Int64Array,
    RecordArray,
    UInt64Array,
)
from sns_fast.kernels.bank import BEGIN, END, HARMONICS, PULSE, REACH, ROOT, Bank
from sns_fast.kernels.draw import split_mix, uniform
from sns_fast.kernels.jit import inner_kernel, kernel
from sns_fast.kernels.simd import WIDE, weigh_rows

# These are standard deviations between devices, at a variety of 1.
# Of the logarithm of the load's size:
_SIZE = 0.4
# Of the third harmonic's logarithm and of its angle. It is twice this from the ninth harmonic on.
_HARMONIC = 0.2
# Of what is added to the third and fifth harmonics, as a share of the fundamental. Higher odd
# harmonics get less.
_DISTORTION = 0.02
# Of what is added to the second harmonic, and less to each higher one, so that no faint harmonic
# identifies a recording:
_FLOOR = 0.004
# Of the shift of the harmonics against the fundamental, in radians of the fundamental:
_DEVICE_SHIFT = np.float32(0.05)

# These are standard deviations between grids and days, after normalisation has done what it can.
# They follow how measured mixtures differ from the sums of their loads, and how two recordings of
# one device differ.
# Of the logarithm of the voltage:
_LEVEL = 0.008
# Of the logarithm of a load's size. A rectifier adds the second, since electronics draw what their
# work needs.
_OWN_SIZE, _PULSE_SIZE = 0.007, 0.12
# Of the shift of the crest for the whole grid and for each load, in radians of the fundamental:
_CREST_SHIFT, _OWN_SHIFT = np.float32(0.03), np.float32(0.02)
# Of the delay of the whole current against the voltage, in radians of the fundamental:
_DELAY = np.float32(0.004)
# Of the logarithm of the size of all harmonics against the fundamental:
_OWN_HARMONICS = np.float32(0.04)
# Of the logarithm of a pulse's highest harmonics, which follow how flat or sharp the crest is:
_WIDTH = 0.3
# Of a sensor's errors in the lowest harmonics, in amperes. The error of its curve grows with the
# fundamental, and the error of its steps grows with the square root of the fundamental.
_CURVE_ERROR, _STEP_ERROR = 0.004, 0.013
# Of the logarithm of a factor on both errors. Sensors differ, so each grid draws this factor.
_SEVERITY = np.float32(0.6)

# The supply's resistance is drawn evenly up to so many ohms, which are meant for this amplitude.
_MOST_OHMS, _VOLTS = 0.6, 311.0
_MOST_SAG = 0.05  # Other loads lower the voltage by this share at most.

# A steady load's noise is scaled by a factor. Each grid draws its logarithm evenly from a range,
# and each load adds a deviation of its own. The range goes far under the noise of one recording,
# since a network blurs the end of the range that it was trained on.
_LEAST_NOISE, _NOISE_RANGE, _OWN_NOISE = np.float32(-2.2), np.float32(2.3), np.float32(0.1)

# The rows of `profile`.
_ORDER, _ABOVE, _EVEN, _SPREAD, _LEAK, _TURN, _NARROW, _CURVE, _STEPS = range(9)
# Word 0 of a load's seed describes the device, and the next words its harmonics. The word after
# those describes how the load differs from the others on its grid.
_DAY = HARMONICS + 1
_BELL_SCALE = np.float32(85**-0.5)  # The sum of four random nibbles has a variance of 85.
_ONE, _HALF = np.float32(1), np.float32(0.5)
_SQUARINGS = 6


def profile() -> Float32Array:
    """Tabulate, for each harmonic, the factors that `_change_harmonics` reads.

    Returns:
        An array of shape (9, HARMONICS), with these rows:

        - `_ORDER`: the harmonic's number, from 1.
        - `_ABOVE`: 1 above the fundamental, and otherwise 0.
        - `_EVEN`: 1 for an even harmonic, and otherwise 0.
        - `_SPREAD`: how far its logarithm and its angle differ between devices.
        - `_LEAK`: how much of the fundamental another device adds to it.
        - `_TURN`: how far it turns with the crest in a load that has no pulse.
        - `_NARROW`: how much it grows when a pulse gets narrower.
        - `_CURVE` and `_STEPS`: the two errors of a sensor.
    """
    order = np.arange(1, HARMONICS + 1)
    above = order > 1
    rows = np.empty((_STEPS + 1, HARMONICS), np.float32)
    rows[_ORDER], rows[_ABOVE], rows[_EVEN] = order, above, order % 2 == 0
    rows[_SPREAD] = _HARMONIC * np.log(order.clip(1, 9)) / np.log(3)
    distortion = _DISTORTION * (order % 2) * (5 / order.clip(5)) ** 1.5
    rows[_LEAK] = above * np.hypot(distortion, _FLOOR * 2 / order)
    # The low harmonics of a load with no pulse come from its iron, and hardly follow the crest.
    rows[_TURN] = above * order * np.minimum(order / 9, 1)
    rows[_NARROW] = _WIDTH * (order**2 - 1) / (order**2 + 120)
    falling = above / np.sqrt(1 + (order / 7) ** 2)
    rows[_CURVE], rows[_STEPS] = _CURVE_ERROR * falling, _STEP_ERROR * falling
    return rows


@inner_kernel
def _bell(word: np.uint64, part: int) -> np.float32:
    """Turn quarter `part` of a word into a nearly normal number, by adding its four nibbles.

    The standard deviation is 1, and the number is never further than 3.3 from 0.
    """
    bits = np.int32(word >> np.uint64(16 * part))
    total = (bits & 15) + ((bits >> 4) & 15) + ((bits >> 8) & 15) + ((bits >> 12) & 15)
    return np.float32(np.int32(total - 30)) * _BELL_SCALE


@inner_kernel
def _fraction(word: np.uint64, part: int) -> np.float32:
    """Turn quarter `part` of a word into a number in [0, 1)."""
    bits = np.int32((word >> np.uint64(16 * part)) & np.uint64(0xFFFF))
    return np.float32(bits) * np.float32(2.0**-16)


@inner_kernel
def _exp(real: np.float32, imaginary: np.float32) -> tuple[np.float32, np.float32]:
    """The real and imaginary part of a complex exponential, to 0.2% for exponents up to 10.

    Libraries round their exponentials differently, so this squares a short series repeatedly.
    """
    x, y = real * np.float32(2.0**-_SQUARINGS), imaginary * np.float32(2.0**-_SQUARINGS)
    a, b = _HALF + x * np.float32(1 / 6), y * np.float32(1 / 6)
    a, b = _ONE + (x * a - y * b), x * b + y * a
    a, b = _ONE + (x * a - y * b), x * b + y * a
    for _ in range(_SQUARINGS):
        a, b = a * a - b * b, (a + a) * b
    return a, b


@inner_kernel
def _change_harmonics(
    mean: Float32Array, profile: Float32Array, load: Any, out: Float32Array
) -> None:
    """Work out what a load's variation adds to each harmonic of its mean cycle.

    Args:
        mean: The signature's row of `Bank.harmonics`.
        profile: `Bank.profile`.
        load: One load of a recipe.
        out: Receives the amperes of the cosines and then of the sines, of shape (2 * HARMONICS,).
    """
    seed, grid, variety = np.uint64(load.variant), np.uint64(max(load.grid, 0)), load.variety
    own, day, shared = split_mix(seed, 0), split_mix(seed, _DAY), split_mix(grid, 0)
    pulse, root = mean[PULSE], mean[ROOT]
    shift = variety * _DEVICE_SHIFT * _bell(own, 0)
    # A reversed plug swaps the half cycles, which changes the sign of the even harmonics.
    reversal = np.float32(2 if _fraction(own, 3) < min(variety, _ONE) * _HALF else 0)
    crest = delay = richness = narrowing = severity = np.float32(0)
    if load.grid >= 0:
        crest = _CREST_SHIFT * _bell(shared, 0) + _OWN_SHIFT * _bell(day, 0)
        delay, richness = _DELAY * _bell(day, 1), _OWN_HARMONICS * _bell(day, 2)
        narrowing = pulse * _bell(shared, 1)
        severity = _exp(_SEVERITY * _bell(shared, 2), np.float32(0))[0]
    # A pulse moves with the crest as a whole, its fundamental too.
    whole, partial = delay + pulse * crest, (_ONE - pulse) * crest
    first_cosine, first_sine = mean[0], mean[HARMONICS]
    own_leak, own_steps = variety * root * root, severity * root
    # The count equals HARMONICS, but LLVM does not vectorise this loop if its count is a constant.
    for n in range(profile.shape[1]):
        word, common = split_mix(seed, n + 1), split_mix(grid, n + 1)
        # The harmonic grows and turns by a complex factor. `a + bi` becomes that factor less 1.
        above, spread = profile[_ABOVE, n], variety * profile[_SPREAD, n]
        growth = spread * _bell(word, 0) + (richness * above + narrowing * profile[_NARROW, n])
        turn = (whole + shift * above) * profile[_ORDER, n] + partial * profile[_TURN, n]
        a, b = _exp(growth, spread * _bell(word, 1) + turn)
        sign = _ONE - reversal * profile[_EVEN, n]
        a, b = sign * a - _ONE, sign * b
        # The sensor's curve adds the fundamental times `c + di`. All loads of a grid share this
        # factor, so their errors add up to that of one sensor which measures the whole mixture.
        curve = severity * profile[_CURVE, n]
        c, d = curve * _bell(common, 0), curve * _bell(common, 1)
        leak, steps = own_leak * profile[_LEAK, n], own_steps * profile[_STEPS, n]
        stray = np.sqrt(leak * leak + steps * steps)
        cosine, sine = mean[n], mean[HARMONICS + n]
        added_cosine = (first_cosine * c - first_sine * d) + stray * _bell(word, 2)
        added_sine = (first_cosine * d + first_sine * c) + stray * _bell(word, 3)
        out[n] = (cosine * a - sine * b) + added_cosine
        out[HARMONICS + n] = (cosine * b + sine * a) + added_sine


@inner_kernel
def is_varied(load: Any) -> bool:
    """Whether a load is on another grid than its recording, or is changed into another device."""
    return bool(load.grid >= 0 or load.variety > 0)


@inner_kernel
def change_cycle(bank: Bank, load: Any, harmonics: Float32Array, out: Float32Array) -> None:
    """Fill `out`, as long as a row of `bank.waves`, with the amperes that a varied load adds.

    `harmonics` is scratch room of shape (2 * HARMONICS,).
    """
    _change_harmonics(bank.harmonics[load.signature], bank.profile, load, harmonics)
    for at in range(0, len(out), WIDE):
        weigh_rows(harmonics, len(harmonics), bank.waves, len(out), at, out)
    limit = bank.limit[load.signature]
    for at in range(len(out)):
        out[at] = min(max(out[at], -limit), limit)


@inner_kernel
def rescale_noise(bank: Bank, load: Any, change: Float32Array) -> np.float32:
    """Scale all that differs between a steady load's cycles, and return the gain to mix it with.

    A measured mixture has its sensor's noise once, and a sum has it once for each load, so a model
    would count loads by their noise. The factor on the noise goes into the gain. `change`, which
    `change_cycle` has filled, is adjusted to take that factor out of the mean cycle again.

    A load that plays more than its steady stretch is left as it is. So is one with a negative
    variant, which goes on through many windows.
    """
    span, cycle = bank.spans[load.signature], len(bank.voltage)
    steady = load.walk >= 0 and span[END] > span[BEGIN] and load.start <= -span[BEGIN] * cycle
    if load.grid < 0 or load.variant < 0 or not steady:
        return np.float32(load.gain)
    shared, day = split_mix(np.uint64(load.grid), 0), split_mix(np.uint64(load.variant), _DAY)
    logarithm = (_LEAST_NOISE + _NOISE_RANGE * _fraction(shared, 3)) + _OWN_NOISE * _bell(day, 3)
    factor = _exp(logarithm, np.float32(0))[0]
    inverse, mean = _ONE / factor, bank.mean[load.signature]
    for at in range(cycle):
        change[at] = (change[at] + mean[at]) * inverse - mean[at]
    return np.float32(load.gain * factor)


@inner_kernel
def _size_on_grid(
    mean: Float32Array, word: np.uint64, level: float, ohms: float, others: Amperes
) -> float:
    """The logarithm of the factor on a load's power, beside loads that draw `others` amperes.

    Only the other loads lower the voltage here, since the load's own current already did so when it
    was recorded. A load's power goes with the square of the voltage, but a rectifier's supply keeps
    its power constant. `mean` is the load's row of `Bank.harmonics`.
    """
    voltage = level - min(ohms * others / _VOLTS, _MOST_SAG)
    pulse = mean[PULSE]
    return float(2 * (1 - pulse) * voltage + (_OWN_SIZE + _PULSE_SIZE * pulse) * _bell(word, 1))


@kernel
def draw_changes(
    keys: UInt64Array,
    rows: Int64Array,
    gains: tuple[float, float],
    variety: float,
    grids: bool,
    means: Float32Array,
    peak: Float32Array,
    out: RecordArray,
) -> None:
    """Draw the gain, grid, variant and variety of each load.

    Args:
        keys: The keys of the draws for the gains and for the changes, of shape (2,).
        rows: Each example's index in its split, of shape (examples,).
        gains: The range that a gain is drawn from.
        variety: How far the loads are changed into other devices.
        grids: Whether each example gets a grid of its own.
        means: `Bank.harmonics`.
        peak: `Bank.peak`.
        out: The loads, of shape (examples, slots), whose signatures are set.
    """
    low, high = gains
    for at in range(len(rows)):
        row, loads = rows[at], out[at]
        draws = split_mix(keys[1], row)
        shared = split_mix(draws, 0)
        grid = np.int64(shared >> np.uint64(33)) if grids else -1
        level = _LEVEL * np.float64(_bell(shared, 0))
        ohms = _MOST_OHMS * np.float64(_fraction(shared, 1))
        total = 0.0
        for slot in range(len(loads)):
            if loads[slot].signature >= 0:
                total += means[np.uint64(loads[slot].signature), 0]
        # In a rare example, the changed loads could pass the range of exact sums. A second pass
        # then leaves them unchanged.
        for varied in (grids or variety > 0, False):
            reach = 0.0
            for slot in range(len(loads)):
                load = loads[slot]
                load.gain, load.grid, load.variant, load.variety = 1, -1, 0, 0
                if load.signature < 0:
                    continue
                load.gain = low + (high - low) * uniform(keys[0], row, slot)
                if not varied:
                    continue
                word, strength = split_mix(draws, 1 + slot), variety
                if 0 < variety < 1:
                    # Most devices stay near their recordings, and a few stray as far as ever.
                    strength = uniform(draws, 1 + slot, 0) ** (1 / variety - 1)
                load.grid, load.variant = grid, word >> np.uint64(33)
                load.variety = strength
                size = _SIZE * strength * np.float64(_bell(word, 0))
                if grids:
                    mean = means[np.uint64(load.signature)]
                    size += _size_on_grid(mean, word, level, ohms, total - mean[0])
                load.gain *= _exp(np.float32(size), np.float32(0))[0]
                reach += load.gain * peak[np.uint64(load.signature)]
            if reach * (2 + REACH) < EXACT_LIMIT:  # The noise's factor adds at most one peak.
                break

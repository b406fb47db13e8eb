"""Find signatures that hold the same stretch of one recording, by the noise that they share.

Two recordings of a steady load have the same waveform, but each has noise of its own. A copy keeps
the noise through another scale, sign, file format or sample rate, and through trimming.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from sns_fast.base.threads import Threads
from sns_fast.base.units import (
    GRID,
    Amperes,
    Cycles,
    Float32Array,
    Float64Array,
    FloatArray,
    Int32Array,
    Int64Array,
    Samples,
    UInt64Array,
)
from sns_fast.kernels.copies import match_neighbours

_COMPARED: Cycles = 64
_ROUNDING: Amperes = 0.4 * GRID  # Under the window, rounding to the grid gives 0.15 steps RMS.
# Real noise fills half of the spectrum up to this harmonic. A made-up load has only lines there.
_NOISY_HARMONICS = 6
_SHAPE_HARMONICS = 7  # A recording at 1 kHz still holds all of these.
_SAME_SHAPE = 0.999
_SAME_GAIN = 0.003
# These are levels of `coherence`. Among 1,400 real recordings, no two takes of one device pass
# 0.55. A copy passes 0.9, unless it was rounded more coarsely than its noise.
_LIKELY, _CERTAIN = 0.55, 0.8
_FEW: Cycles = 16  # Fewer cycles than this often agree by chance, so they must reach `_CERTAIN`.
_KEYS_PER_TASK = 2**17
_MOST_FAILURES = 3  # A signature is given up after so many comparisons, so the cost stays linear.


@dataclass
class Overlap:
    """Signatures that share samples."""

    starts: dict[int, Cycles]
    """Each one's index, and where it begins on a clock that they have in common."""
    certain: bool = True
    """Whether they surely share samples. Otherwise that is only likely."""


def find_overlaps(
    currents: Sequence[Float32Array], keys: Sequence[UInt64Array], allowed: Sequence[float]
) -> list[Overlap]:
    """Group the signatures that share samples.

    Args:
        currents: Each signature's amperes, of shape (cycles, samples in a cycle).
        keys: Each one's keys, from `fingerprint`.
        allowed: The bits by which the keys of a copy of each may differ, from `fingerprint`.
    """
    groups: dict[int, Overlap] = {}
    failures: Counter[int] = Counter()
    for first, second, start in _candidates(keys, allowed):
        if first in groups and second in groups[first].starts:
            continue
        if min(failures[first], failures[second]) >= _MOST_FAILURES:
            continue
        ours, theirs = currents[first][max(start, 0) :], currents[second][max(-start, 0) :]
        agreement = coherence(ours, theirs)
        needed = _CERTAIN if min(len(ours), len(theirs)) < _FEW else _LIKELY
        if agreement < needed:
            failures.update((first, second))
            continue
        # Join the two groups, and put the smaller one on the clock of the larger.
        larger, smaller = (groups.get(at, Overlap({at: 0})) for at in (first, second))
        shift = larger.starts[first] + start - smaller.starts[second]
        if len(larger.starts) < len(smaller.starts):
            larger, smaller, shift = smaller, larger, -shift
        larger.starts |= {at: begin + shift for at, begin in smaller.starts.items()}
        larger.certain = larger.certain and smaller.certain and agreement >= _CERTAIN
        groups |= dict.fromkeys([first, second, *smaller.starts], larger)
    return list({id(group): group for group in groups.values()}.values())


def _candidates(keys: Sequence[UInt64Array], allowed: Sequence[float]) -> list[list[int]]:
    """List the pairs that are worth comparing, with the likeliest first.

    A row holds two signatures, and the cycle of the first at which the second starts.
    """
    counts = np.array([len(own) for own in keys])
    joined = np.concatenate(keys)
    owner = np.repeat(np.arange(len(keys), dtype=np.int32), counts)
    bounds = np.append(0, np.cumsum(counts))
    # A plain sort is several times faster than argsort, so each key's last bits carry its place.
    places = np.uint64(2 ** len(joined).bit_length() - 1)
    order = np.sort((joined & ~places) | np.arange(len(joined), dtype=np.uint64)) & places
    found = _match(joined, order.view(np.int64), owner, bounds, np.array(allowed))
    # Keep the closest match of each pair.
    found = found[np.argsort(found[:, 3], kind="stable")]
    pairs = found[:, 0].astype(np.int64) * len(keys) + found[:, 1]
    best = np.sort(np.unique(pairs, return_index=True)[1])
    return list(found[best, :3].tolist())


def _match(
    keys: UInt64Array,
    order: Int64Array,
    owner: Int32Array,
    bounds: Int64Array,
    allowed: Float64Array,
) -> Int32Array:
    """Call `match_neighbours`, on threads if there are many keys."""
    if len(order) <= _KEYS_PER_TASK:
        return match_neighbours(keys, order, owner, bounds, allowed)
    firsts = range(0, len(order), _KEYS_PER_TASK)
    found = {}

    def match(first: int) -> None:
        part = order[first : first + _KEYS_PER_TASK + 1]
        found[first] = match_neighbours(keys, part, owner, bounds, allowed).copy()

    Threads().run(match, firsts)
    return np.concatenate([found[first] for first in firsts])


def coherence(first: Float32Array, second: Float32Array) -> float:
    """How well the noise of two currents agrees: 1 for a copy, about 0 for a second recording.

    Both have the shape (cycles, samples) and begin together. The phase of each frequency counts
    alike, so the few that the load itself fills cannot outvote the many that hold only noise.
    """
    shared = min(len(first), len(second))
    cycles = min(shared, _COMPARED)
    middle = slice((shared - cycles) // 2, (shared + cycles) // 2)
    both = np.stack([first[middle], second[middle]])
    means = both.mean(axis=1, keepdims=True)
    if (gain := _gain(means[:, 0])) is None:
        return 0.0
    rest = (both - means).reshape(2, -1)
    spectra = np.fft.rfft(rest * _window(rest.shape[1]))
    # Above a recording's own band, or where it has no noise, there is only our rounding.
    filled = np.abs(spectra).min(axis=0) > _ROUNDING * np.sqrt(rest.shape[1])
    if filled[: _NOISY_HARMONICS * cycles].mean() < 0.5:
        return 0.0
    ratios = spectra[1, filled] / (gain * spectra[0, filled])
    agreement = float(np.mean(ratios.real / np.abs(ratios)))
    # Made-up loads may all have been given one noise. A copy scales load and noise together.
    scaled_alike = abs(np.median(ratios.real) - 1) < _SAME_GAIN + 2 * (1 - agreement)
    return agreement if scaled_alike else 0.0


def _gain(cycles: Float32Array) -> float | None:
    """The factor from the first of two cycles to the second, or None if their shapes differ."""
    first, second = np.fft.rfft(cycles)[:, 1 : _SHAPE_HARMONICS + 1]
    product, size = np.vdot(first, second).real, np.linalg.norm(first)
    if abs(product) <= _SAME_SHAPE * size * np.linalg.norm(second):
        return None
    return float(product / size**2)


@cache
def _window(samples: Samples) -> FloatArray:
    return np.sin(np.linspace(0, np.pi, samples, dtype=np.float32)) ** 4

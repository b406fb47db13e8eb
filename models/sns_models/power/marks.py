"""Recognise a house's readings without keeping them.

A run keeps marks of each house. They hold no watts, so they reveal none, and they do not change if
the readings are scaled or shifted. Both kinds are made from the steps between successive means of
the aggregate:

- A digest says where the largest rises and falls lie among 64 successive means. It is found at any
  date, but only in a close copy.
- A turn says whether two successive steps went the same way, but not which way. Turns are compared
  on the same dates, in any time zone. They survive coarse resampling, and another meter.
"""

import base64
import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, Field, PositiveInt, field_validator

from sns_fast import Household
from sns_fast.toolkit import BoolArray, FloatArray, IntArray

_SECONDS_TO_A_MEAN = (300, 900, 3600)

_MEANS_TO_A_DIGEST, _LARGEST = 64, 8
_LONGEST_DIGESTED_MEAN = 900
_TIE = 1e-4
"""Steps count as equal within this share of the largest."""
_DIGESTS_TO_MATCH = 2
_WINDOWS_AT_ONCE = 2**12
_DIGEST = np.dtype("<u8")

_ZONE_LAGS = np.arange(-26 * 3600, 26 * 3600 + 1, 900)
"""The seconds by which the clocks of two time zones can differ."""
_LEAST_TURNS, _TURNS_TO_DIFFER = 10, 80
# Agreement is measured in standard deviations of chance. Between these two limits it is undecided.
_DIFFERENT_BELOW, _SAME_FROM = 4.3, 5.5
_MOST_COUNTED = 1000
"""Two homes keep much the same hours, which over very many turns would pass for agreement."""


class Marks(BaseModel):
    """The marks of one house, at one length of mean."""

    start: int
    """When the first mean begins, in Unix seconds."""
    seconds: PositiveInt
    """The length of a mean."""
    digests: str
    """Eight bytes for each 64 means, in Base64. They are zeros where too little happens."""
    turns: Annotated[str, Field(pattern=r"^[012]*$")]
    """For each two steps: 2 if they went the same way, 0 if not, and 1 if that is unknown."""

    @field_validator("digests")
    @classmethod
    def _check_digests(cls, text: str) -> str:
        np.frombuffer(base64.b64decode(text), _DIGEST)
        return text


@dataclass(frozen=True)
class Comparison:
    """What the readings of a house have in common with those of a known one."""

    lags: list[int]
    """For each repeat of the known readings, how many seconds later it is in this house."""
    differs: bool
    """Whether it has other readings on dates that both cover."""


def marks_of(house: Household, lengths: Iterable[int] = _SECONDS_TO_A_MEAN) -> list[Marks]:
    """Mark a house's aggregate, with means of these seconds. A day takes about 270 characters."""
    marks, means = [], _Means(house)
    lengths = sorted({max(seconds, house.period) for seconds in lengths})
    for seconds in lengths:
        start, steps = means.steps(seconds, phase=0)
        digests = b""
        if seconds <= max(_LONGEST_DIGESTED_MEAN, lengths[0]):
            windows = _windows(steps)[::_MEANS_TO_A_DIGEST]
            digests = (
                np.where(_is_distinctive(windows), _digests(windows), 0).astype(_DIGEST).tobytes()
            )
        turns = np.sign(_turns(steps)[::2]).astype(np.int8)
        marks.append(
            Marks(
                start=start,
                seconds=seconds,
                digests=base64.b64encode(digests).decode(),
                turns=(turns + ord("1")).tobytes().decode(),
            )
        )
    return marks


def compare(house: Household, known: Mapping[str, list[Marks]]) -> dict[str, Comparison]:
    """Search a house for the marks of each known one, in time that is linear in their lengths."""
    means = _Means(house)
    results = {}
    for name, marks in known.items():
        lags = _repeated_digests(means, marks)
        agreement, counts = _agreement_of_turns(means, marks)
        best = int(agreement.argmax())
        # Two homes with one timer, or one rhythm, agree at many lags; a copy does at one.
        rivals = agreement[np.abs(_ZONE_LAGS - _ZONE_LAGS[best]) > 2 * 3600]
        if not lags and agreement[best] >= max(_SAME_FROM, 1.3 * rivals.max()):
            lags = [int(_ZONE_LAGS[best])]
        enough = counts[_ZONE_LAGS == 0].item() >= _TURNS_TO_DIFFER
        differs = enough and not lags and agreement[best] < _DIFFERENT_BELOW
        results[name] = Comparison(lags, bool(differs))
    return results


class _Means:
    """The means of a house's aggregate between any two times, and the marks that they give."""

    def __init__(self, house: Household) -> None:
        known = np.isfinite(house.aggregate)
        self._edges = house.start + house.period * np.arange(len(known) + 1, dtype=np.float64)
        self._covered = np.append(0.0, known.cumsum()) * house.period
        watts = np.where(known, house.aggregate, 0)
        self._energy = np.append(0.0, watts.cumsum(dtype=np.float64)) * house.period
        self.turns, self.digests = cache(self._turns), cache(self._digests)

    def steps(self, seconds: int, phase: int) -> tuple[int, FloatArray]:
        """Return when the first mean begins, and the step from each mean to the next.

        The means begin `phase` seconds after the multiples of `seconds`. Beside a gap a step is 0.
        """
        start = math.ceil((int(self._edges[0]) - phase) / seconds) * seconds + phase
        edges = np.arange(start, self._edges[-1] + 1, seconds)
        energy = np.diff(np.interp(edges, self._edges, self._energy))
        covered = np.diff(np.interp(edges, self._edges, self._covered))
        means = energy / np.where(2 * covered >= seconds, covered, np.nan)
        return start, np.nan_to_num(np.diff(means.astype(np.float32)))

    def _turns(self, seconds: int, phase: int) -> tuple[int, FloatArray]:
        """Return a turn at every mean. Noise may flip one between small steps, so it is weaker."""
        start, steps = self.steps(seconds, phase)
        turns = _turns(steps)
        usual = np.median(np.abs(turns[turns != 0])) if turns.any() else 1
        return start, np.clip(turns / usual, -1, 1)

    def _digests(self, seconds: int) -> tuple[IntArray, IntArray]:
        """Return the sorted digests that the house would have under any clock, and their times."""
        found, times = [], []
        for phase in range(0, seconds, 60 if seconds <= 300 else 300):
            start, steps = self.steps(seconds, phase)
            found.append(_digests(_windows(steps)))
            times.append(start + seconds * np.arange(len(found[-1])))
        digests = np.concatenate(found)
        order = digests.argsort()
        return digests[order], np.concatenate(times)[order]


def _turns(steps: FloatArray) -> FloatArray:
    """Return the size of the smaller of each two steps. It is positive if both go the same way."""
    before, after = steps[:-1], steps[1:]
    return np.asarray(np.sign(before * after) * np.minimum(np.abs(before), np.abs(after)))


def _agreement_of_turns(means: _Means, known: list[Marks]) -> tuple[FloatArray, FloatArray]:
    """For each of `_ZONE_LAGS`, return the agreement and the number of turns that were compared."""
    total, lengths, counts = np.zeros((3, len(_ZONE_LAGS)))
    for marks in known:
        theirs = np.frombuffer(marks.turns.encode(), np.int8) - np.float32(ord("1"))
        begins = marks.start + _ZONE_LAGS
        for phase in np.unique(begins % marks.seconds).tolist():
            lags = np.flatnonzero(begins % marks.seconds == phase)
            start, ours = means.turns(marks.seconds, phase)
            correlation, count = _correlate(ours, theirs, (begins[lags] - start) // marks.seconds)
            enough = count >= _LEAST_TURNS
            lags, correlation, count = lags[enough], correlation[enough], count[enough]
            total[lags] += correlation * np.sqrt(np.minimum(count, _MOST_COUNTED))
            lengths[lags] += 1
            counts[lags] += count
    return total / np.sqrt(np.maximum(lengths, 1)), counts


def _correlate(
    ours: FloatArray, theirs: FloatArray, offsets: IntArray
) -> tuple[FloatArray, FloatArray]:
    """For each offset, correlate `theirs[n]` with `ours[offset + 2 n]`, and count the pairs.

    A pair is left out if either of its values is 0, which means unknown.
    """
    first = max(-int(offsets.max()) // 2, 0)
    theirs = theirs[first : max((len(ours) - int(offsets.min()) + 1) // 2, 0)]
    places = 2 * (first + np.arange(len(theirs)))
    padded, present = np.pad(ours, 1), np.abs(theirs)
    sums = np.zeros((5, len(offsets)))
    for at in range(0, len(theirs), _WINDOWS_AT_ONCE):
        part = slice(at, at + _WINDOWS_AT_ONCE)
        rows = padded.take(1 + offsets[:, None] + places[part], mode="clip")
        known = np.abs(np.sign(rows))
        sums[:2] += (known @ present[part], known @ theirs[part])
        sums[2:] += (rows @ present[part], (rows * rows) @ present[part], rows @ theirs[part])
    count = sums[0]
    their_mean, our_mean, our_square, product = sums[1:] / np.maximum(count, 1)
    variance = (our_square - our_mean**2) * (1 - their_mean**2)
    return (product - our_mean * their_mean) / np.sqrt(np.maximum(variance, 1e-4)), count


def _windows(steps: FloatArray) -> FloatArray:
    """Return a row for each 64 successive means, which holds the steps between them."""
    if len(steps) < _MEANS_TO_A_DIGEST - 1:
        return np.empty((0, _MEANS_TO_A_DIGEST - 1), np.float32)
    return sliding_window_view(steps, _MEANS_TO_A_DIGEST - 1)


def _is_distinctive(windows: FloatArray) -> BoolArray:
    """Whether more happens than a fridge's cycle, which is much the same in any empty house."""
    ordered = np.sort(np.abs(windows), axis=1)
    return np.asarray(ordered[:, -2] > 3 * ordered[:, -_LARGEST * 3 // 2])


def _digests(windows: FloatArray) -> IntArray:
    """Hash the places of each window's largest rises and falls. With too few, the digest is 0."""
    digests = np.zeros(len(windows), _DIGEST)
    for first in range(0, len(windows), _WINDOWS_AT_ONCE):
        steps = np.array(windows[first : first + _WINDOWS_AT_ONCE])
        ordered = np.sort(steps, axis=1)
        tie = _TIE * np.maximum(ordered[:, -1:], -ordered[:, :1])
        rise, fall = ordered[:, -_LARGEST, None] - tie, ordered[:, _LARGEST - 1, None] + tie
        used = np.flatnonzero((rise > 0) & (fall < 0))
        places = np.hstack([np.packbits(steps >= rise, axis=1), np.packbits(steps <= fall, axis=1)])
        patterns = places[used].view("V16").ravel().tolist()
        hashed = b"".join([hashlib.blake2s(pattern).digest() for pattern in patterns])
        digests[first + used] = np.frombuffer(hashed, _DIGEST)[::4]
    return digests


def _repeated_digests(means: _Means, known: list[Marks]) -> list[int]:
    """Return the lags at which several of the known digests are found."""
    found = defaultdict(set)
    for marks in known:
        wanted = np.frombuffer(base64.b64decode(marks.digests), _DIGEST)
        if not wanted.any():
            continue
        digests, times = means.digests(marks.seconds)
        firsts, ends = digests.searchsorted(wanted), digests.searchsorted(wanted, "right")
        for index in np.flatnonzero((ends > firsts) & (wanted > 0)).tolist():
            begin = marks.start + index * _MEANS_TO_A_DIGEST * marks.seconds
            for time in times[firsts[index] : ends[index]].tolist():
                found[time - begin].add((marks.seconds, index))
    # A digest is also found a few minutes early and late, so neighbouring lags are one repeat.
    lags, agreed = np.array(sorted(found)), []
    for group in np.split(lags, np.flatnonzero(np.diff(lags) > 600) + 1):
        votes = Counter({lag: len(found[lag]) for lag in group.tolist()})
        if len(set().union(*(found[lag] for lag in votes))) >= _DIGESTS_TO_MATCH:
            agreed.append(max(votes, key=lambda lag: (votes[lag], lag % 900 == 0)))
    return agreed

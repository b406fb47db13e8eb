"""Which recordings are unlike their label, and which labels are like each other.

The distance between two cycles joins that of their shapes with that of their sizes. Shapes are
scaled to an RMS of 1, so 0.1 means that they differ by a tenth. Twice the current counts as 0.17.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sns_fast.auditing.results import Confusion, Outlier
from sns_fast.auditing.singles import Singles, rms
from sns_fast.base.units import Float64Array, FloatArray, IntArray

_SIZE_WEIGHT = 0.25
# A single is compared with at most this many singles of each label, which keeps the cost linear.
_MOST_PEERS = 512
_ROWS_AT_ONCE = 4096
# The distance to a label is that to its third nearest single, so that two wrong recordings cannot
# hide each other.
_NEIGHBOUR_RANK = 3
# A label has several devices if their `_effective_count` is above this.
_SEVERAL_DEVICES = 2.5
# A single resembles another label if it is this far from its own, and this many times nearer there.
_NOTABLE_DISTANCE, _TIMES_NEARER = 0.1, 3.0
# It is an outlier in any case if it is this far from its label, and this many times the usual.
_LARGE_DISTANCE, _TIMES_USUAL = 0.35, 5.0
# Another label is about as near as a single's own within this margin. It stands for a fifth more
# current, which the gains of a data set can make up.
_NEAR_MARGIN = 0.05
# From this distance on, a single is never near a label.
_NEAR_LIMIT = 0.25
# A pair is reported if at least this share of one label's singles is near the other label.
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class _Distances:
    """For each single, how far it is from its own label and from the nearest other."""

    own: Float64Array
    """It is NaN for a single whose label has nothing to compare it with."""
    other: Float64Array
    nearest: IntArray
    """The index of that other label, in the order of `Singles.by_label`."""


def find_outliers(singles: Singles) -> dict[int, Outlier]:
    """Find the singles that are unlike their label, by their rows. The most suspect comes first."""
    labels, distances = list(singles.by_label), _distances(singles)
    own, other = distances.own, distances.other
    usual = np.zeros(len(own))
    for rows in singles.by_label.values():
        usual[rows] = _usual_distance(own[rows], singles.library.device[singles.index[rows]])
    misplaced = (own > _NOTABLE_DISTANCE) & (own > _TIMES_NEARER * other) & (own > 2 * usual)
    far = (own > _LARGE_DISTANCE) & (own > _TIMES_USUAL * usual)
    suspicion = own / np.maximum(np.minimum(other, usual), 0.01)
    return {
        row: Outlier(
            recording=singles.name(row),
            label=singles.recordings[row].label,
            device=singles.recordings[row].device,
            watts=singles.watts[row],
            distance=own[row],
            resembles=labels[distances.nearest[row]] if misplaced[row] else None,
            other_distance=other[row] if misplaced[row] else None,
        )
        for row in sorted(np.flatnonzero(misplaced | far).tolist(), key=lambda row: -suspicion[row])
    }


def find_confusions(singles: Singles) -> list[Confusion]:
    """Find the pairs of labels that are hard to tell apart, each under its more confused label."""
    own = np.nan_to_num(_distances(singles).own)
    found: dict[frozenset[str], Confusion] = {}
    labels = list(singles.by_label)
    numbers = np.empty(len(own), int)
    for number, rows in enumerate(singles.by_label.values()):
        numbers[rows] = number
    for other, distance in zip(labels, _to_each_label(singles), strict=True):
        near = distance < np.minimum(own + _NEAR_MARGIN, _NEAR_LIMIT)
        for number in np.unique(numbers[near]):
            label, rows = labels[number], singles.by_label[labels[number]]
            pair, share = frozenset((label, other)), float(near[rows].mean())
            share_so_far = found[pair].share if pair in found else 0
            if label != other and share >= max(_LEAST_SHARE, share_so_far):
                typical = float(np.median(distance[rows][near[rows]]))
                found[pair] = Confusion(label=label, other=other, share=share, distance=typical)
    return sorted(found.values(), key=lambda pair: (-pair.share, pair.distance))


def _usual_distance(distances: FloatArray, devices: IntArray) -> float:
    """Find the median distance within one label. If it has several devices, each counts once."""
    if _effective_count(devices) > _SEVERAL_DEVICES:
        distances = np.array([np.median(distances[devices == one]) for one in np.unique(devices)])
    return float(np.median(distances))


def _distances(singles: Singles) -> _Distances:
    count = len(singles.cycles)
    own, other, nearest = np.full(count, np.nan), np.full(count, np.inf), np.zeros(count, int)
    each = zip(singles.by_label.values(), _to_each_label(singles), strict=True)
    for number, (rows, distance) in enumerate(each):
        own[rows] = np.where(np.isfinite(distance[rows]), distance[rows], np.nan)
        distance[rows] = np.inf
        nearest[distance < other] = number
        other = np.minimum(other, distance)
    return _Distances(own, other, nearest)


def _to_each_label(singles: Singles) -> Iterator[Float64Array]:
    """For each label in turn, the distance of every single to it.

    A single is not compared with itself. In a label with several devices it is not compared with
    its own device either, so a whole device can stand out.
    """
    sizes = rms(singles.cycles)[:, None]
    shapes = singles.cycles / (sizes * math.sqrt(singles.cycles.shape[1]))
    points = np.hstack([shapes, _SIZE_WEIGHT * np.log(sizes)])
    squares = np.square(points).sum(axis=1)
    devices = singles.library.device[singles.index]
    for rows in singles.by_label.values():
        peers = rows[:: math.ceil(len(rows) / _MOST_PEERS)]
        # Singles of one group are not compared. A group is a device, or else one single alone.
        group = -1 - np.arange(len(points))
        if _effective_count(devices[peers]) > _SEVERAL_DEVICES:
            group[rows] = np.where(devices[rows] >= 0, devices[rows], group[rows])
        distance = np.empty(len(points))
        for first in range(0, len(points), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            squared = squares[part, None] + squares[peers] - 2 * points[part] @ points[peers].T
            squared[group[part, None] == group[peers]] = np.inf
            rank = min(_NEIGHBOUR_RANK, math.ceil(len(peers) / 4)) - 1
            distance[part] = np.sqrt(np.partition(squared, rank, axis=1)[:, rank].clip(0))
        yield distance


def _effective_count(devices: IntArray) -> float:
    """Count the devices, so that one with few of the recordings counts for little."""
    shares = np.unique(devices, return_counts=True)[1] / len(devices)
    return float(1 / np.square(shares).sum())

"""The plan of the SNS paper (section II-B), in which no two examples have the same signatures.

A combination is a set of w labels. A representation of it is a choice of one signature for each of
those labels. The plan draws distinct combinations, and distinct representations of each.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from sns_fast.base.units import Int32Array, Int64Array, IntArray
from sns_fast.kernels.draw import choose_distinct
from sns_fast.mixtures.pool import Pool
from sns_fast.mixtures.recipes import Recipes


class Limit(NamedTuple):
    """The most combinations and examples of one w."""

    combinations: int
    examples: int


def _table(*rows: tuple[tuple[int, ...], int, int]) -> dict[int, Limit]:
    """Each w's limit, from rows of some values of w, their combinations and their examples."""
    return {w: Limit(combinations, examples) for ws, combinations, examples in rows for w in ws}


# Tables IV to VI, corrected so that they add up to the totals that the paper states.
_LIMITS = {
    "train": _table(((3, 4), 2000, 24000), ((6,), 4000, 24000), ((8, 10), 8000, 24000)),
    "validation": _table(((2, 3, 4), 2000, 4000), ((5, 6, 7, 8, 9, 10), 4000, 4000)),
    "test": _table(((2, 3, 4), 2000, 12000), ((5, 6, 7), 4000, 12000), ((8, 9, 10), 12000, 12000)),
}
_EXACT_INTEGERS = 2**50  # A draw in float64 reaches every integer up to here.
_ROUNDS_BEFORE_FLATTENING = 32


def paper_loads(split: str) -> list[int]:
    """The values of w in a split. Training leaves some out, to show that a model generalises."""
    loads = sorted(_LIMITS[split])
    return loads if split == "train" else [1, *loads]


def limit(pool: Pool, w: int) -> Limit:
    """The limit for w loads. A w that the paper's tables lack gets the limit of the nearest w."""
    if w == 1:
        return Limit(len(pool.counts), len(pool.members))
    table = _LIMITS[pool.split]
    return table[min(table, key=lambda other: (abs(other - w), other))]


class PaperPlan:
    """All the examples of one split, with each value of w in `loads`, in a random order."""

    def __init__(self, pool: Pool, loads: list[int], slots: int) -> None:
        self._pool = pool
        parts = [pool.members[:, None] if w == 1 else _representations(pool, w) for w in loads]
        signature = np.concatenate(
            [
                np.pad(part, ((0, 0), (0, slots - part.shape[1])), constant_values=-1)
                for part in parts
            ]
        )
        order = pool.uniform("shuffle", np.arange(len(signature)))[:, 0].argsort(kind="stable")
        self._signature = signature[order]

    def __len__(self) -> int:
        return len(self._signature)

    def recipes(self, rows: Int64Array) -> Recipes:
        return self._pool.place(rows, self._signature[rows])


def _combinations(pool: Pool, w: int) -> IntArray:
    """Draw distinct sets of w labels, of shape (combinations, w). If there are few, take all."""
    wanted = limit(pool, w).combinations
    if math.comb(len(pool.counts), w) <= wanted:
        return np.array(list(itertools.combinations(range(len(pool.counts)), w)))
    found: dict[bytes, None] = {}
    for attempt in itertools.count():
        rows = np.arange(attempt * wanted, (attempt + 1) * wanted)
        # Very uneven weights give the same few combinations again and again. They are made more
        # even as the search goes on, so that it ends.
        power = 0.5 ** (attempt // _ROUNDS_BEFORE_FLATTENING)
        labels = pool.choose_labels(f"combinations/{w}", rows, np.full(wanted, w), w, power=power)
        # The bytes of a sorted row identify its combination, and a dictionary keeps their order.
        found |= dict.fromkeys(np.sort(labels).view(f"V{4 * w}").ravel().tolist())
        if len(found) >= wanted:
            break
    return np.frombuffer(b"".join(found), np.int32).reshape(-1, w)[:wanted]


def _representations(pool: Pool, w: int) -> Int32Array:
    """Draw the signatures of the examples with w loads, of shape (examples, w)."""
    combinations = _combinations(pool, w)
    # A combination's share of the examples goes with omega, the product of its labels' weights.
    log_omega = np.log(pool.weights)[combinations].sum(axis=1)
    omega = np.exp(log_omega - log_omega.max())
    share = np.rint(omega * limit(pool, w).examples / omega.sum())

    # A representation is a number whose digits choose each label's signature. Distinct leading
    # digits make it distinct, so any digits past the range of exact integers are drawn freely.
    radices = pool.counts[combinations]
    leading = np.cumprod(radices, axis=1, dtype=np.float64) <= _EXACT_INTEGERS
    radices = np.where(leading, radices, 1)
    sizes = radices.prod(axis=1)
    counts = np.minimum(share, sizes).astype(np.int64)
    numbers = np.empty(counts.sum(), np.int64)
    choose_distinct(pool.key(f"representations/{w}"), sizes, counts, numbers)

    owner = np.repeat(np.arange(len(combinations)), counts)
    place_values = np.cumprod(radices, axis=1) // radices
    digits = (numbers[:, None] // place_values[owner]) % radices[owner]
    free = pool.choose_places(f"free/{w}", np.arange(len(owner)), combinations[owner])
    return pool.signatures(combinations[owner], np.where(leading[owner], digits, free))

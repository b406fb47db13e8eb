"""Shuffle examples in an order that follows from the seed and the epoch, and is never stored."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from sns_fast.toolkit import Int64Array, IntArray

_ROUNDS = 6
_INDEXES_AT_ONCE = 4096


def shuffled(places: IntArray, size: int, seed: int, epoch: int) -> Int64Array:
    """The examples that stand at `places` in one epoch's permutation of `range(size)`.

    A Feistel network permutes all the numbers below the next power of four. A result that is not
    below `size` is permuted again until it is.
    """
    bits = max((size - 1).bit_length() + 1, 2) // 2
    keys = np.random.SeedSequence([seed, epoch]).generate_state(_ROUNDS, np.uint64)
    permute: Callable[[IntArray], Int64Array] = partial(_feistel, keys, np.uint64(bits))
    if 4**bits <= 8 * len(places):
        # A short epoch is shuffled often. Looking it up in a table saves most of the NumPy calls.
        table = permute(np.arange(4**bits))
        permute = table.take
    values = permute(places)
    too_large = np.flatnonzero(values >= size)
    while len(too_large):
        values[too_large] = permute(values[too_large])
        too_large = np.flatnonzero(values >= size)
    return values


def _feistel(keys: IntArray, bits: np.uint64, values: IntArray) -> Int64Array:
    """A permutation of the numbers that have `2 * bits` bits, with one round for each key."""
    left, right = np.divmod(values.astype(np.uint64), np.uint64(1) << bits)
    for key in keys:
        mixed = (right ^ key) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
        top_bits = mixed >> (np.uint64(64) - bits)
        left, right = right, left ^ top_bits
    return np.asarray((left << bits) | right, np.int64)


class EpochSampler(torch.utils.data.Sampler[int]):
    """A sampler for a `DataLoader`, which shuffles the examples anew for each epoch.

    The order depends only on the seed and the epoch, so training can resume anywhere. With several
    processes, each gets the same number of different examples, and the remainder is left out.

    Args:
        size: The number of examples in the data set.
        seed: Decides the order of every epoch.
        rank: The number of this process, from 0. By default it is that of `torch.distributed`.
        ranks: The number of processes. By default it is that of `torch.distributed`, or 1.

    Examples:
        >>> import sns_models
        >>> sampler = sns_models.EpochSampler(6, seed=0)
        >>> order = list(sampler)
        >>> sorted(order)
        [0, 1, 2, 3, 4, 5]
        >>> sampler.set_epoch(0, done=4)  # Resume after four examples.
        >>> list(sampler) == order[4:]
        True
    """

    def __init__(
        self, size: int, *, seed: int = 0, rank: int | None = None, ranks: int | None = None
    ) -> None:
        own_rank, all_ranks = 0, 1
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            own_rank, all_ranks = torch.distributed.get_rank(), torch.distributed.get_world_size()
        self.rank = own_rank if rank is None else rank
        self.ranks = ranks or all_ranks
        self.size, self.seed = size, seed
        self.epoch = self.done = 0

    def set_epoch(self, epoch: int, *, done: int = 0) -> None:
        """Choose the epoch whose order is given.

        Args:
            epoch: The number of the epoch, from 0.
            done: To resume, how many examples of this epoch this process has already had.
        """
        self.epoch, self.done = epoch, done

    def __len__(self) -> int:
        return max(self.size // self.ranks - self.done, 0)

    def __iter__(self) -> Iterator[int]:
        for first in range(self.done, self.size // self.ranks, _INDEXES_AT_ONCE):
            yield from self.rows(self.epoch, first, _INDEXES_AT_ONCE).tolist()

    def rows(self, epoch: int, first: int, count: int) -> Int64Array:
        """Give a part of the order in which this process gets its examples.

        Args:
            epoch: The number of the epoch.
            first: How many of this process's examples to skip.
            count: How many to give.

        Returns:
            The indexes of the examples, of shape (count,). There are fewer at the end of the epoch.
        """
        own = np.arange(first, min(first + count, self.size // self.ranks))
        return shuffled(own * self.ranks + self.rank, self.size, self.seed, epoch)

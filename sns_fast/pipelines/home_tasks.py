"""The work of writing a store of homes. The windows and seconds of all homes lie end to end."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Self

import numpy as np

from sns_fast.base.units import Float32Array, IntArray
from sns_fast.homes.config import WINDOW
from sns_fast.homes.playing import Player
from sns_fast.mixtures.recipes import Recipes
from sns_fast.mixtures.rendering import Renderer
from sns_fast.pipelines.tasks import BaseJob
from sns_fast.store.files import Files
from sns_fast.store.homes import Homes
from sns_fast.store.homes_layout import HomesHeader
from sns_fast.store.reader import StoreReader

_HOMES_HELD = 4
_SAMPLED_HOMES, _SAMPLED_WINDOWS, _SAMPLED_CHUNKS = 8, 256, 16
# The multiples of the golden ratio spread evenly, and never fall in step with the days.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class HomesJob(BaseJob):
    """Writes the power and the waveform of homes. `player` gives a home's events by its number."""

    header: HomesHeader

    def __init__(
        self, files: Files, header: HomesHeader, renderer: Renderer, player: Callable[[int], Player]
    ) -> None:
        super().__init__(files, header, renderer, planned=False)
        self._player = lru_cache(_HOMES_HELD)(player)

    @classmethod
    def of_store(cls, store: StoreReader, header: HomesHeader) -> Self:
        """Make the job of a store whose signatures and events are already written."""
        homes = Homes(store, header)
        return cls(store.files, header, homes.renderer, homes.player)

    def recipes(self, split: str, chunks: slice) -> Recipes:
        parts = self._parts(chunks.start, chunks.stop)
        return Recipes.joined([player.recipes(windows) for player, windows in parts])

    def table_rows(self, split: str, rows: slice) -> tuple[Float32Array, ...]:
        power = np.empty((len(self.header.labels) + 1, rows.stop - rows.start), np.float32)
        done = 0
        for player, windows in self._parts(rows.start // WINDOW, rows.stop // WINDOW):
            player.fill_power(windows, power[:, done : done + WINDOW * len(windows)])
            done += WINDOW * len(windows)
        return power.sum(axis=0), power[:-1].T, power[-1]

    def estimate_bytes(self) -> float:
        """Estimate the size of the power and the current, by encoding samples of them."""
        tables, total = self.tables[""], 0.0
        seconds, chunk = tables[0].spec.shape[0], tables[0].spec.chunk_rows
        size = min(chunk // WINDOW, self.header.windows)
        sampled = np.unique(self._sample_windows(_SAMPLED_CHUNKS) // size * size * WINDOW).tolist()
        for first in sampled:
            values = self.table_rows("", slice(first, min(first + chunk, seconds)))
            stored = sum(
                table.stored_bytes(rows) for table, rows in zip(tables, values, strict=True)
            )
            total += stored / len(values[0]) * seconds / len(sampled)
        if self.currents:
            sampled = self._sample_windows(
                min(_SAMPLED_WINDOWS, self.header.sizes.shard_examples)
            ).tolist()
            recipes = Recipes.joined([self.recipes("", slice(n, n + 1)) for n in sampled])
            total += self.encoded_bytes("", recipes) / len(recipes) * seconds / WINDOW
        return total

    def _sample_windows(self, count: int) -> IntArray:
        """Choose `count` windows from a few homes and all times of day, and sort their numbers."""
        homes = min(len(self.header.homes), _SAMPLED_HOMES)
        home = np.arange(count) * homes // count * len(self.header.homes) // homes
        window = (np.arange(count) * _GOLDEN_RATIO % 1 * self.header.windows).astype(np.int64)
        return np.sort(home * self.header.windows + window)

    def _parts(self, first: int, end: int) -> Iterator[tuple[Player, range]]:
        """Cut the store's windows from `first` to `end` into each home's player and windows."""
        each = self.header.windows
        for home in range(first // each, -(-end // each)):
            offset = home * each
            yield self._player(home), range(max(first - offset, 0), min(end - offset, each))

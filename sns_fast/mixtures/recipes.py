"""What defines a mixture, and the signatures that one split may draw on."""

from dataclasses import dataclass

import numpy as np

from sns_fast.config import SPLITS, Config
from sns_fast.digests import key_of
from sns_fast.kernels import draw
from sns_fast.signatures.library import Library
from sns_fast.units import Array


@dataclass(frozen=True)
class Recipes:
    """Mixtures as int32 arrays of shape (examples, slots)."""

    signature: Array
    """Each load's index into the library, or -1 for none."""
    start: Array
    """The window sample on which the signature's sample 0 falls; negative if it began before."""

    def __len__(self) -> int:
        return len(self.signature)

    def __getitem__(self, rows: slice | Array) -> "Recipes":
        return Recipes(self.signature[rows], self.start[rows])


class Pool:
    """The signatures of one split, grouped by label, and the random draws among them."""

    def __init__(
        self,
        library: Library,
        sides: Array,
        split: str,
        config: Config,
        *,
        stream: str | None = None,
    ) -> None:
        self.split, self._stream = split, stream or split
        self.members = np.flatnonzero(sides == SPLITS.index(split)).astype(np.int32)
        labels, self.first, self.counts = np.unique(
            library.label[self.members], return_index=True, return_counts=True
        )
        self.weights = np.array(
            [config.mix.label_weights.get(library.labels[n], 1.0) for n in labels]
        )
        self._seed = config.seed
        self._cycle = config.normalize.cycle
        self._window = config.window // self._cycle
        self._min_on = max(config.normalize.cycles(config.mix.min_on), 1)
        self._first_cycle = np.append(library.offset, len(library.current)) // self._cycle
        self._on_before = np.append(0, np.cumsum(library.on, dtype=np.int64))

    def key(self, purpose: str) -> np.uint64:
        """The key of one stream of draws."""
        return key_of(self._seed, self._stream, purpose)

    def uniform(self, purpose: str, rows: Array, draws: int = 1) -> Array:
        """Numbers in [0, 1) of shape (rows, draws)."""
        out = np.empty((len(rows), draws))
        draw.fill_uniform(self.key(purpose), rows, out)
        return out

    def choose_labels(
        self, purpose: str, rows: Array, loads: Array, slots: int, *, power: float = 1
    ) -> Array:
        """`loads` distinct labels for each row, as indexes into `counts`, padded with -1."""
        out = np.empty((len(rows), slots), np.int32)
        draw.choose_labels(self.key(purpose), rows, loads, self.weights**power, out)
        return out

    def choose_members(self, purpose: str, rows: Array, labels: Array) -> Array:
        """For each label, a place among its signatures."""
        return (self.uniform(purpose, rows, labels.shape[1]) * self.counts[labels]).astype(np.int64)

    def signatures(self, labels: Array, places: Array) -> Array:
        """The library's index of each label's signature at `places`; -1 stays -1."""
        return np.where(labels < 0, np.int32(-1), self.members[self.first[labels] + places])

    def place(self, rows: Array, signature: Array) -> Recipes:
        """Give every load a start."""
        start = np.empty_like(signature)
        draw.choose_starts(
            self.key("starts"),
            rows,
            signature,
            self._first_cycle,
            self._on_before,
            self._window,
            self._min_on,
            start,
        )
        return Recipes(signature, start * np.int32(self._cycle))

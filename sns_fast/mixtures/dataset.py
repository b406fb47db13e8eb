"""A data set of mixtures, the same whether it is stored or only planned."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sns_fast.config import Config
from sns_fast.errors import StoreError
from sns_fast.mixtures.planning import Plan, plan_fresh, plan_splits
from sns_fast.mixtures.recipes import Recipes
from sns_fast.mixtures.rendering import Renderer, Timelines
from sns_fast.signatures.library import Library
from sns_fast.store.layout import RECIPE
from sns_fast.store.reader import StoreReader
from sns_fast.units import Array, PathName

Rows = int | np.integer[Any] | slice | Sequence[int] | Array

_RECIPES_HELD = 2**20


@dataclass(frozen=True)
class Examples:
    """Rows of a split. An integer index gives these without their first axis."""

    current: Array
    """Amperes, float32, (examples, time)."""
    labels: Array
    """1 where a label is present, uint8, (examples, labels)."""
    power: Array
    """Mean active power in watts, float32, (examples, labels)."""
    signature: Array
    """Each load's index into the library or -1, int32, (examples, slots)."""
    start: Array
    """The window sample on which each load's signature begins, int32, (examples, slots)."""
    stop: Array
    gain: Array
    walk: Array
    """The rest of the `Recipes`."""


class Split:
    """The examples of one split. Index it with an integer, a slice or an array of integers."""

    def __init__(self, name: str, plan: Plan, loads: list[int], renderer: Renderer) -> None:
        self.name = name
        self.load_counts = loads
        """The values that w, the number of labels in an example, takes, beside 0."""
        self._plan, self._renderer = plan, renderer

    def __len__(self) -> int:
        return len(self._plan)

    def __repr__(self) -> str:
        return f"<Split {self.name} of {len(self):,} examples>"

    def __getitem__(self, index: Rows) -> Examples:
        rows = self._rows(index)
        recipes = self._plan.recipes(rows.ravel())
        current = self._current(rows.ravel(), recipes)
        # Targets follow from the recipes; the stored tables serve other readers.
        arrays = (current, *self._renderer.targets(recipes), *recipes.columns)
        return Examples(*(array.reshape(*rows.shape, array.shape[1]) for array in arrays))

    def __iter__(self) -> Iterator[Examples]:
        return map(self.__getitem__, range(len(self)))

    def recipes(self, index: Rows = slice(None)) -> Recipes:
        """The recipes alone, which cost no waveform."""
        return self._plan.recipes(self._rows(index).ravel())

    def timelines(self, index: Rows) -> Timelines:
        """Each load's on and off times, and its power in each cycle."""
        return self._renderer.timelines(self.recipes(index))

    def loads(self, index: int) -> dict[str, Array]:
        """Each label's current in one example, background too. They sum to the example exactly."""
        recipe, library = self.recipes([index]), self._renderer.library
        found: dict[str, Array] = {}
        currents = self._renderer.loads(recipe)[0]
        for signature, current in zip(recipe.signature[0], currents, strict=True):
            if signature >= 0:
                label = library.labels[library.label[signature]]
                found[label] = found.get(label, 0) + current
        return found

    def _current(self, rows: Array, recipes: Recipes) -> Array:
        return self._renderer.current(recipes)

    def _rows(self, index: Rows) -> Array:
        if isinstance(index, slice):
            return np.arange(*index.indices(len(self)), dtype=np.int64)
        rows = np.asarray(index)
        if rows.dtype == bool and rows.shape == (len(self),):
            return np.flatnonzero(rows)
        if rows.size and rows.dtype.kind not in "iu":
            raise TypeError(f"index a split with integers or a slice, not {rows.dtype}")
        if rows.size and not -len(self) <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"the {self.name} split has {len(self):,} examples")
        return np.asarray(rows.astype(np.int64) % len(self))


class Dataset(Mapping[str, Split]):
    """The splits by name, with the signatures that they are made of."""

    def __init__(
        self, config: Config, renderer: Renderer, sides: Array, splits: list[Split]
    ) -> None:
        self.config = config
        self.renderer = renderer
        self.library = renderer.library
        self.signature_split = sides
        """For each signature: 0 for train, 1 for validation, 2 for test."""
        self.fingerprint: str | None = None
        """The digest of a stored data set's contents."""
        self._splits = {split.name: split for split in splits}

    @classmethod
    def planned(cls, library: Library, sides: Array, config: Config) -> Self:
        """Plan the examples, which are rendered whenever they are asked for."""
        renderer = Renderer(library, config.window)
        plans = plan_splits(library, sides, config)
        return cls(
            config, renderer, sides, [Split(n, *plan, renderer) for n, plan in plans.items()]
        )

    def fresh(self, examples: int, *, seed: int = 0) -> Split:
        """New independent mixtures of the training signatures, at every w of any split."""
        loads = {w for split in self.values() for w in split.load_counts}
        plan = plan_fresh(self.library, self.signature_split, self.config, loads, examples, seed)
        return Split("train", *plan, self.renderer)

    @property
    def labels(self) -> list[str]:
        """The names of the columns of `labels` and `power`."""
        return self.library.targets

    @property
    def voltage(self) -> Array:
        """The voltage of every example: float32 volts."""
        settings = self.config.normalize
        return settings.reference_voltage(self.config.window // settings.cycle)

    def __getitem__(self, name: str) -> Split:
        return self._splits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._splits)

    def __len__(self) -> int:
        return len(self._splits)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split):,} {name}" for name, split in self.items())
        return f"<Dataset of {sizes} examples with {len(self.labels)} labels>"


class _StoredPlan:
    def __init__(self, store: StoreReader, split: str) -> None:
        self._columns = [store.array(f"{split}/{name}") for name in RECIPE]

    def __len__(self) -> int:
        return self._columns[0].spec.shape[0]

    def recipes(self, rows: Array) -> Recipes:
        if len(self) <= _RECIPES_HELD:
            return self._all[rows]
        return Recipes(*(column.take(rows) for column in self._columns))

    @cached_property
    def _all(self) -> Recipes:
        """A shuffled batch would otherwise decode five chunks of recipes for each example."""
        return Recipes(*(column.read() for column in self._columns))


class _StoredSplit(Split):
    def __init__(self, store: StoreReader, name: str, renderer: Renderer) -> None:
        super().__init__(name, _StoredPlan(store, name), store.header.splits[name].loads, renderer)
        self._stored = None if store.config.store.recipes_only else store.array(f"{name}/current")

    def _current(self, rows: Array, recipes: Recipes) -> Array:
        return super()._current(rows, recipes) if self._stored is None else self._stored.take(rows)


def open_dataset(store: PathName) -> Dataset:
    """Open a finished store. One made with `recipes_only` renders its currents when indexed."""
    return stored_dataset(StoreReader(store))


def open_library(store: PathName) -> Library:
    """The signatures of a finished store of either kind."""
    return StoreReader(store).library


def stored_dataset(reader: StoreReader) -> Dataset:
    if not reader.header.splits:
        raise StoreError(
            f"{reader.files.location}: a library, which has signatures but no examples"
        )
    renderer = Renderer(reader.library, reader.config.window)
    splits: list[Split] = [_StoredSplit(reader, name, renderer) for name in reader.header.splits]
    dataset = Dataset(reader.config, renderer, reader.array("signatures/split").read(), splits)
    dataset.fingerprint = reader.fingerprint
    return dataset

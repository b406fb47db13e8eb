"""A data set of mixtures. It works in the same way whether it is stored or only planned."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sns_fast.base.errors import StoreError
from sns_fast.base.units import (
    Array,
    BoolArray,
    Float32Array,
    Int32Array,
    Int64Array,
    IntArray,
    PathName,
    RecordArray,
    UInt8Array,
)
from sns_fast.mixtures.planning import Plan, plan_fresh, plan_splits
from sns_fast.mixtures.recipes import COLUMNS, LOAD, Recipes
from sns_fast.mixtures.rendering import Renderer, Timelines
from sns_fast.settings.config import Config, Variety, load_config
from sns_fast.signatures.library import Library
from sns_fast.store.homes_layout import HomesHeader
from sns_fast.store.layout import TARGETS
from sns_fast.store.reader import StoreReader
from sns_fast.store.shards import ShardedArray
from sns_fast.store.split_arrays import split_array

Rows = int | np.integer[Any] | slice | Sequence[int] | IntArray | BoolArray

_TABLE_BYTES_HELD = 2**29


@dataclass(frozen=True)
class Examples:
    """Some examples of a split, which you get by indexing the `Split`.

    `current` is the input of a model, and `labels` and `power` are the right answers. The other
    arrays are the recipes, which have a slot for each load. An integer index gives every array
    without its first axis.
    """

    current: Float32Array
    """The current of each mixture in amperes, of shape (examples, time)."""
    labels: UInt8Array
    """1 where a label is on and 0 elsewhere, of shape (examples, labels)."""
    power: Float32Array
    """Each label's mean active power over the window in watts, of shape (examples, labels)."""
    signature: Int32Array
    """Each load's index into the library, of shape (examples, slots). An empty slot has -1."""
    start: Int32Array
    """The sample of the window on which each load's signature begins, of shape (examples, slots).
    It is negative if the load began before the window."""
    stop: Int32Array
    """The sample of the window from which each load is off, of shape (examples, slots)."""
    gain: Float32Array
    """The factor on each load's current, of shape (examples, slots)."""
    walk: Int32Array
    """The seed of the order in which each load repeats its steady cycles, of shape
    (examples, slots). It is -1 for a load that ends with its recording."""
    grid: Int32Array
    """The seed of each load's simulated grid, or -1 for none, of shape (examples, slots)."""
    variant: Int32Array
    """The seed of the changes to each load, of shape (examples, slots)."""
    variety: Float32Array
    """How far each load is changed into another device, of shape (examples, slots)."""


class Split:
    """The examples of one split, such as `dataset["train"]`.

    Index it with an integer, a slice, or an array of integers or booleans. The result is
    `Examples`.
    Reading a batch at once is much faster than reading its examples one by one.

    Examples:
        >>> import sns_fast
        >>> dataset = sns_fast.open_dataset("demo.zarr")
        >>> train = dataset["train"]
        >>> batch = train[:32]
        >>> batch.current.shape, batch.labels.shape
        ((32, 20000), (32, 16))

        Find the labels that are on in one example.

        >>> [label for label, on in zip(dataset.labels, train[0].labels) if on]
        ['drill', 'fridge', 'heater', 'kettle', 'microwave', 'vacuum_cleaner', 'washing_machine']

        Draw a random batch.

        >>> import numpy as np
        >>> rows = np.random.default_rng(0).choice(len(train), 8, replace=False)
        >>> train[rows].current.shape
        (8, 20000)
    """

    def __init__(self, name: str, plan: Plan, loads: list[int], renderer: Renderer) -> None:
        self.name = name
        """The split's name: "train", "validation" or "test"."""
        self.load_counts = loads
        """The numbers of labels that can be on in an example, apart from 0. These are its w."""
        self._plan, self._renderer, self._size = plan, renderer, len(plan)

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<Split {self.name} of {len(self):,} examples>"

    def __getitem__(self, index: Rows) -> Examples:
        rows = self._rows(index)
        flat = rows.ravel()
        recipes = self._plan.recipes(flat)
        arrays = [*self._arrays(flat, recipes), *[recipes.loads[name] for name in COLUMNS]]
        if rows.ndim != 1:
            arrays = [array.reshape(*rows.shape, array.shape[1]) for array in arrays]
        return Examples(*arrays)

    def __iter__(self) -> Iterator[Examples]:
        return map(self.__getitem__, range(len(self)))

    def recipes(self, index: Rows = slice(None)) -> Recipes:
        """Get the recipes of some examples. This is quick, since no current is read or computed.

        Args:
            index: An integer, a slice or an array of integers. By default, it is all examples.

        Returns:
            Recipes of shape (examples, slots). They have both axes for an integer too.

        Examples:
            Count the loads in each of the first examples.

            >>> import sns_fast
            >>> recipes = sns_fast.open_dataset("demo.zarr")["train"].recipes(slice(5))
            >>> (recipes.signature >= 0).sum(axis=1).tolist()
            [7, 2, 6, 10, 5]
        """
        return self._plan.recipes(self._rows(index).ravel())

    def timelines(self, index: Rows) -> Timelines:
        """Find out what each load of some examples does over time.

        Args:
            index: An integer, a slice or an array of integers.

        Returns:
            Each load's label and its on and off times in seconds, of shape (examples, slots). Its
            watts in each mains cycle have the shape (examples, slots, cycles). The arrays have an
            axis of examples for an integer too.

        Examples:
            >>> import sns_fast
            >>> timelines = sns_fast.open_dataset("demo.zarr")["train"].timelines([0, 1])
            >>> timelines.on.shape, timelines.power.shape
            ((2, 12), (2, 12, 250))
        """
        return self._renderer.timelines(self.recipes(index))

    def loads(self, index: int) -> dict[str, Float32Array]:
        """Take one example apart into the current of each label.

        Args:
            index: The index of the example.

        Returns:
            A mapping from each label in the example to its current in amperes, as float32 of shape
            (time,). Labels of the background are included. The currents add up to the example
            exactly.

        Examples:
            >>> import sns_fast
            >>> train = sns_fast.open_dataset("demo.zarr")["train"]
            >>> loads = train.loads(0)
            >>> len(loads), loads["kettle"].shape
            (7, (20000,))
            >>> bool((sum(loads.values()) == train[0].current).all())
            True
        """
        recipe, library = self.recipes([index]), self._renderer.library
        found: dict[str, Float32Array] = {}
        currents = self._renderer.loads(recipe)[0]
        for signature, current in zip(recipe.signature[0], currents, strict=True):
            if signature >= 0:
                label = library.labels[library.label[signature]]
                found[label] = found.get(label, 0) + current
        return found

    def _arrays(self, rows: Int64Array, recipes: Recipes) -> tuple[Array, ...]:
        """Get the currents, the labels and the power of these rows."""
        return self._renderer.examples(recipes)

    def _rows(self, index: Rows) -> Int64Array:
        """Check an index, and turn it into row numbers from 0."""
        size = self._size
        if isinstance(index, slice):
            return np.arange(*index.indices(size), dtype=np.int64)
        rows = np.asarray(index)
        if rows.dtype == bool and rows.shape == (size,):
            return np.flatnonzero(rows)
        if rows.size and rows.dtype.kind not in "iu":
            raise TypeError(f"index a split with integers or a slice, not {rows.dtype}")
        # This is `any`, without the call into Python that the method makes for each batch.
        if np.logical_or.reduce((rows < -size) | (rows >= size), None):
            raise IndexError(f"the {self.name} split has {size:,} examples")
        return np.asarray(rows.astype(np.int64) % size)


class Dataset(Mapping[str, Split]):
    """A data set of mixtures. It maps "train", "validation" and "test" to each `Split`.

    `open_dataset` and `plan` return one.

    Examples:
        >>> import sns_fast
        >>> dataset = sns_fast.open_dataset("demo.zarr")
        >>> list(dataset)
        ['train', 'validation', 'test']
        >>> dataset.labels[:3]
        ['air_conditioner', 'compact_fluorescent_lamp', 'desktop_pc']
        >>> dataset["test"][0].current.shape, dataset.voltage.shape
        ((20000,), (20000,))
    """

    def __init__(
        self, config: Config, renderer: Renderer, signature_split: IntArray, splits: list[Split]
    ) -> None:
        self.config = config
        """The settings with which the data set was made."""
        self.renderer = renderer
        """The `Renderer` that computes currents from the recipes of this data set."""
        self.library = renderer.library
        """The `Library` of the signatures that the mixtures are made of."""
        self.signature_split = signature_split
        """The split of each signature: 0 for train, 1 for validation and 2 for test."""
        self.fingerprint: str | None = None
        """The digest of the store's contents, or None if the data set is only in memory."""
        self._splits = {split.name: split for split in splits}

    @classmethod
    def planned(cls, library: Library, signature_split: IntArray, config: Config) -> Self:
        """Plan a data set in memory, from signatures that are already divided into splits.

        `sns_fast.plan` is simpler, and also chooses the splits.

        Args:
            library: The signatures.
            signature_split: The split of each signature, of shape (signatures,): 0 for train, 1 for
                validation and 2 for test.
            config: The settings, such as the `config` of another data set.

        Returns:
            A data set whose examples are computed when they are indexed.
        """
        renderer = Renderer(library, config.window)
        plans = plan_splits(library, signature_split, config)
        splits = [Split(name, plan, loads, renderer) for name, (plan, loads) in plans.items()]
        return cls(config, renderer, signature_split, splits)

    def fresh(self, examples: int, *, seed: int = 0, variety: Variety | None = None) -> Split:
        """Plan new mixtures of the training signatures, for example to have new ones in each epoch.

        They have every number of labels on that any split has, unless the setting `mix.loads` says
        otherwise.

        Args:
            examples: The number of new mixtures.
            seed: The seed that decides them. Another seed gives other mixtures.
            variety: How far each load is changed into another device, from 0 to 4 or "auto". By
                default, it is the data set's own `mix.variety`.

        Returns:
            A split whose examples are computed when they are indexed.

        Examples:
            >>> import sns_fast
            >>> dataset = sns_fast.open_dataset("demo.zarr")
            >>> dataset.fresh(50_000, seed=1)
            <Split train of 50,000 examples>
        """
        loads = {w for split in self.values() for w in split.load_counts}
        config = load_config(self.config, mix={"variety": variety})
        plan = plan_fresh(self.library, self.signature_split, config, loads, examples, seed)
        return Split("train", *plan, self.renderer)

    @property
    def labels(self) -> list[str]:
        """The labels, in the order of the columns of a batch's `labels` and `power`."""
        return self.library.targets

    @property
    def voltage(self) -> Float32Array:
        """The voltage that all examples share, in volts, of shape (time,)."""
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


def _array(store: StoreReader, split: str, name: str) -> ShardedArray:
    return split_array(store.files, store.specs[f"{split}/{name}"], store.fingerprint)


class _StoredPlan:
    """The stored tables of a split. They are kept in memory if they fit, for shuffled reads."""

    def __init__(self, store: StoreReader, split: str) -> None:
        self._columns = [_array(store, split, name) for name in store.header.recipe]
        self._targets = [_array(store, split, name) for name in TARGETS]
        row_bytes = LOAD.itemsize * store.header.sizes.slots + 5 * len(store.header.labels)
        self.held = len(self) * row_bytes <= _TABLE_BYTES_HELD

    def __len__(self) -> int:
        return self._columns[0].spec.shape[0]

    def recipes(self, rows: Int64Array) -> Recipes:
        if self.held:
            return Recipes.of_loads(self._loads.take(rows, axis=0))
        return Recipes(*(column.take(rows) for column in self._columns))

    @cached_property
    def targets(self) -> list[Array]:
        return [table.read() for table in self._targets]

    @cached_property
    def _loads(self) -> RecordArray:
        return Recipes(*(column.read() for column in self._columns)).loads


class _StoredSplit(Split):
    """A split whose currents are read from the store, and not rendered."""

    _plan: _StoredPlan

    def __init__(self, store: StoreReader, name: str, renderer: Renderer) -> None:
        super().__init__(name, _StoredPlan(store, name), store.header.splits[name].loads, renderer)
        self._stored = _array(store, name, "current")

    def _arrays(self, rows: Int64Array, recipes: Recipes) -> tuple[Array, ...]:
        if not self._plan.held:
            return self._stored.take(rows), *self._renderer.targets(recipes)
        labels, power = self._plan.targets
        return self._stored.take(rows), labels[rows], power[rows]


def open_dataset(store: PathName) -> Dataset:
    """Open a finished data set of mixtures.

    The signatures are read at once, and each example is read only when you index it.

    Args:
        store: A folder, a zip archive, or a URL that starts with s3:// or gs://.

    Returns:
        The data set, which maps "train", "validation" and "test" to each `Split`. If the store was
        made with `recipes_only`, the currents are computed when they are indexed.

    Raises:
        StoreError: If the store is absent, unfinished, damaged or of another kind.

    Examples:
        >>> import sns_fast
        >>> dataset = sns_fast.open_dataset("demo.zarr")
        >>> batch = dataset["train"][:32]
        >>> batch.current.shape, batch.current.dtype
        ((32, 20000), dtype('float32'))
        >>> batch.labels.shape == batch.power.shape == (32, len(dataset.labels))
        True
    """
    return stored_dataset(StoreReader(store))


def open_library(store: PathName) -> Library:
    """Read the signatures of a library, of a data set or of a store of homes.

    Args:
        store: A folder, a zip archive, or a URL that starts with s3:// or gs://.

    Returns:
        The library in memory. It holds the signatures in amperes, and says what became of each
        recording.

    Raises:
        StoreError: If the store is absent, unfinished or damaged, or holds household power.

    Examples:
        >>> import sns_fast
        >>> library = sns_fast.open_library("library.zarr")
        >>> library
        <Library of 320 signatures with 16 labels>
        >>> library.kept[0].label, library[0].dtype
        ('air_conditioner', dtype('float32'))
    """
    return StoreReader(store).library


def stored_dataset(reader: StoreReader) -> Dataset:
    """Make the data set of an open store."""
    if isinstance(reader.header, HomesHeader):
        raise StoreError(f"{reader.files.location}: holds homes, not a data set of mixtures")
    if not reader.header.splits:
        raise StoreError(
            f"{reader.files.location}: a library, which has signatures but no examples"
        )
    renderer = Renderer(reader.library, reader.config.window)
    splits = [
        Split(name, _StoredPlan(reader, name), info.loads, renderer)
        if reader.config.store.recipes_only
        else _StoredSplit(reader, name, renderer)
        for name, info in reader.header.splits.items()
    ]
    dataset = Dataset(reader.config, renderer, reader.array("signatures/split").read(), splits)
    dataset.fingerprint = reader.fingerprint
    return dataset

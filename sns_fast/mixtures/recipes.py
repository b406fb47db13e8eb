"""What defines a mixture."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sns_fast.base.units import Array, BoolArray, IntArray, RecordArray

LOAD = np.dtype(
    [
        ("signature", np.int32),
        ("start", np.int32),
        ("stop", np.int32),
        ("gain", np.float32),
        ("walk", np.int32),
        ("grid", np.int32),
        ("variant", np.int32),
        ("variety", np.float32),
    ],
    align=True,
)
"""One slot of a recipe, as the kernels read it. `struct Load` in `vary.cu` has the same layout."""

COLUMNS: tuple[str, ...] = LOAD.names or ()
_LARGEST = np.iinfo(np.int32).max


class _Column:
    """One field of every load, as an array of shape (examples, slots)."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, recipes: "Recipes", owner: type) -> Array:
        return recipes.loads[self._name]

    def __set__(self, recipes: "Recipes", given: ArrayLike) -> None:
        # A slice or a shallow copy shares its records, and the original must not change with it.
        loads = recipes.loads.copy()
        _fill(loads, self._name, given)
        recipes.loads = loads


class Recipes:
    """Mixtures as arrays of shape (examples, slots), with one slot for each load.

    Args:
        signature: The load's index into the library, or -1 for none.
        start: The window sample on which the signature's sample 0 falls; negative if before it.
        stop: The window sample from which the load is off. By default it is never switched off.
        gain: The factor on its current, by default 1.
        walk: -1, the default, ends the load with its recording. Any other number sustains it,
            and seeds the order of its steady cycles.
        grid: -1, the default, leaves the load on the grid of its recording. Any other number seeds
            another grid, which the loads of one example share.
        variant: The seed of the changes that are the load's own, by default 0. A negative one
            also keeps the noise as recorded, so that a load sounds the same in every window.
        variety: How far the load is changed into another device of its kind, from 0, the default,
            to 4.

    Examples:
        Two examples with two slots each. The second example uses only one of its slots.

        >>> import sns_fast
        >>> recipes = sns_fast.Recipes(signature=[[0, 7], [3, -1]], start=[[0, 800], [-160, 0]])
        >>> len(recipes)
        2
        >>> recipes.gain = [[1.0, 0.5], [2.0, 1.0]]
        >>> recipes[:1].gain.tolist()
        [[1.0, 0.5]]
    """

    signature, start, stop, gain, walk = _Column(), _Column(), _Column(), _Column(), _Column()
    grid, variant, variety = _Column(), _Column(), _Column()

    def __init__(
        self,
        signature: ArrayLike,
        start: ArrayLike,
        stop: ArrayLike | None = None,
        gain: ArrayLike | None = None,
        walk: ArrayLike | None = None,
        grid: ArrayLike | None = None,
        variant: ArrayLike | None = None,
        variety: ArrayLike | None = None,
    ) -> None:
        default = np.array((-1, 0, _LARGEST, 1, -1, -1, 0, 0), LOAD)  # In the order of `COLUMNS`.
        self.loads: RecordArray = np.full(np.shape(signature), default)
        """All the columns, as records of the type `LOAD`."""
        given = (signature, start, stop, gain, walk, grid, variant, variety)
        for name, values in zip(COLUMNS, given, strict=True):
            if values is not None:
                _fill(self.loads, name, values)

    @classmethod
    def of_loads(cls, loads: RecordArray) -> Self:
        """Make recipes from their records.

        Args:
            loads: Records of shape (examples, slots), such as the `loads` of other recipes.

        Returns:
            Recipes that share these records, with no copy.
        """
        recipes = cls.__new__(cls)
        recipes.loads = loads
        return recipes

    @classmethod
    def joined(cls, parts: Sequence["Recipes"]) -> Self:
        """Join recipes end to end.

        Args:
            parts: The recipes, which may differ in their number of slots.

        Returns:
            The examples of all parts in order, with as many slots as the widest part has.
        """
        loads = no_loads((sum(map(len, parts)), max(part.loads.shape[1] for part in parts)))
        first = 0
        for part in parts:
            loads[first : first + len(part), : part.loads.shape[1]] = part.loads
            first += len(part)
        return cls.of_loads(loads)

    @property
    def columns(self) -> tuple[Array, ...]:
        """The arguments of the constructor, in order, each of shape (examples, slots)."""
        return tuple(self.loads[name] for name in COLUMNS)

    def __len__(self) -> int:
        return len(self.loads)

    def __getitem__(self, rows: slice | IntArray | BoolArray) -> Self:
        return self.of_loads(self.loads[rows])


def no_loads(shape: tuple[int, int]) -> RecordArray:
    """Empty slots, as records of the type `LOAD`."""
    loads = np.zeros(shape, LOAD)
    loads["signature"], loads["gain"] = -1, 1
    return loads


def _fill(loads: RecordArray, name: str, given: ArrayLike) -> None:
    """Write one column of the loads, after checking its shape and its type."""
    values = np.asarray(given)
    if values.shape != loads.shape:
        raise ValueError("the columns of recipes must share the shape (examples, slots)")
    if LOAD[name].kind == "i" and values.dtype != np.int32:
        values = _as_int32(name, values)
    loads[name] = values


def _as_int32(name: str, values: Array) -> IntArray:
    """Bring the integers of one column within the range of int32, or refuse them."""
    if values.dtype.kind not in "iu":
        raise ValueError(f"the {name} of a recipe must be an integer")
    values = values.astype(np.int64)
    if name == "stop":
        return values.clip(0, _LARGEST)
    # A seed keeps its lowest 31 bits. The sign of a variant has a meaning, so it is kept too.
    if name == "variant":
        return np.where(values < 0, values | ~_LARGEST, values & _LARGEST)
    if name in ("walk", "grid"):
        return np.where(values < 0, -1, values & _LARGEST)
    if np.abs(values).max(initial=0) > _LARGEST:
        raise ValueError(f"the {name} of a recipe must be within int32")
    return values

"""The work on one store, cut into tasks that each own whole shards."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from dask.system import CPU_COUNT

from sns_fast.mixtures.dataset import Dataset
from sns_fast.mixtures.recipes import Recipes
from sns_fast.store.files import Files
from sns_fast.store.layout import TABLES, Header
from sns_fast.store.reader import StoreReader
from sns_fast.store.shards import ShardedArray
from sns_fast.units import Array

_SAMPLED_EXAMPLES = 256

# With more threads than cores, all would compute at once and then all wait for the disk at once.
_cores = threading.Semaphore(CPU_COUNT)


@dataclass(frozen=True)
class Task:
    """A range of shards of one split: of its currents, or of all its tables."""

    split: str
    waveforms: bool
    shards: range

    @property
    def paths(self) -> list[str]:
        return [f"{self.split}/{name}" for name in (("current",) if self.waveforms else TABLES)]


def list_tasks(header: Header, *, shards_to_a_task: int = 1) -> Iterator[Task]:
    """Every task, made only when it is asked for."""
    specs = header.arrays()
    for waveforms, name in ((False, TABLES[0]), (True, "current")):
        for split in header.splits:
            if spec := specs.get(f"{split}/{name}"):
                step = shards_to_a_task if waveforms else 1
                for first in range(0, spec.shards, step):
                    yield Task(split, waveforms, range(first, min(first + step, spec.shards)))


class Job:
    """Writes the shards of a data set."""

    def __init__(self, dataset: Dataset, files: Files, header: Header) -> None:
        self.dataset, self.header = dataset, header
        fingerprint = header.fingerprint()
        self.arrays = {p: ShardedArray(files, s, fingerprint) for p, s in header.arrays().items()}

    @classmethod
    def replanned(cls, store: StoreReader) -> Self:
        """The job of a store whose signatures are written."""
        sides = store.array("signatures/split").read()
        return cls(Dataset.planned(store.library, sides, store.config), store.files, store.header)

    def write(self, task: Task, *, resumed: bool = False) -> int:
        """Write a task's shards, or on resuming those not there, and count the examples done."""
        arrays = [self.arrays[path] for path in task.paths]
        for shard in task.shards:
            if resumed and all(array.is_written(shard) for array in arrays):
                continue
            recipes = self.dataset[task.split].recipes(arrays[0].spec.rows(shard))
            if task.waveforms:
                arrays[0].write_frames(shard, *self._encode(arrays[0], recipes))
            else:
                for array, values in zip(arrays, self.tables(recipes), strict=True):
                    array.write(shard, values)
        return self.examples(task)

    def tables(self, recipes: Recipes) -> tuple[Array, ...]:
        """The values of `TABLES`."""
        return recipes.signature, recipes.start, *self.dataset.renderer.targets(recipes)

    def examples(self, task: Task) -> int:
        """What a task adds to the progress: beside waveforms, tables take no time."""
        if not task.waveforms and f"{task.split}/current" in self.arrays:
            return 0
        spec = self.arrays[task.paths[0]].spec
        return int(spec.rows(task.shards[-1]).stop - spec.rows(task.shards[0]).start)

    def estimate_bytes(self) -> float:
        """The size of the splits, from encoding the first examples of each."""
        total = 0.0
        for name, split in self.dataset.items():
            tables = [self.arrays[f"{name}/{table}"] for table in TABLES]
            recipes = split.recipes(slice(tables[0].spec.chunk_rows))
            frames = map(ShardedArray.compress, tables, self.tables(recipes))
            total += sum(map(len, frames)) / len(recipes) * len(split)
            if current := self.arrays.get(f"{name}/current"):
                recipes = split.recipes(slice(min(_SAMPLED_EXAMPLES, current.spec.shard_rows)))
                sizes = self._encode(current, recipes)[1]
                total += float(np.mean(sizes)) * len(split)
        return total

    def _encode(self, array: ShardedArray, recipes: Recipes) -> tuple[Array, Array]:
        with _cores:
            batches = self.dataset.renderer.stream(recipes)
            return array.encode_waveforms(batches, self.dataset.config.normalize.cycle)

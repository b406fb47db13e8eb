"""The work on one store, cut into tasks that each own whole shards."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from dask.system import CPU_COUNT

from sns_fast.config import Device
from sns_fast.errors import StoreError
from sns_fast.mixtures.dataset import Dataset, stored_dataset
from sns_fast.mixtures.recipes import Recipes
from sns_fast.mixtures.rendering_cuda import CudaRenderer
from sns_fast.running import gpus
from sns_fast.running.runner import Runner
from sns_fast.store.files import Files
from sns_fast.store.layout import TABLES, Header
from sns_fast.store.reader import StoreReader
from sns_fast.store.shards import ShardedArray
from sns_fast.units import Array

MOST_SHARDS_TO_A_TASK = 64
_SHARDS_IN_FLIGHT = 3
_SAMPLED_EXAMPLES = 256
_TABLE_ROWS_AT_ONCE = 4096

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

    def singles(self) -> list["Task"]:
        """A task for each shard."""
        return [Task(self.split, self.waveforms, range(n, n + 1)) for n in self.shards]


def list_tasks(header: Header, runner: Runner) -> Iterator[Task]:
    """Every task, made only when it is asked for.

    A cluster gets tasks of seconds, which spare its scheduler, and ever smaller ones towards the
    end, so that its workers finish together.
    """
    specs = header.arrays()
    runs = [
        (split, waveforms, specs[f"{split}/{name}"].shards)
        for waveforms, name in ((False, TABLES[0]), (True, "current"))
        for split in header.splits
        if f"{split}/{name}" in specs
    ]
    left = sum(shards for _, _, shards in runs)
    for split, waveforms, shards in runs:
        first = 0
        while first < shards:
            fair = left // (2 * runner.threads) if runner.remote else 1
            count = min(max(fair, 1), MOST_SHARDS_TO_A_TASK, shards - first)
            yield Task(split, waveforms, range(first, first + count))
            first, left = first + count, left - count


class Job:
    """Writes the shards of a data set."""

    def __init__(
        self, dataset: Dataset, files: Files, header: Header, *, planned: bool = True
    ) -> None:
        self.dataset, self.files, self.header = dataset, files, header
        self.planned = planned
        """Whether the recipes come from the plan, rather than from the store."""
        self.fingerprint = header.fingerprint()
        self.arrays = {
            p: ShardedArray(files, s, self.fingerprint) for p, s in header.arrays().items()
        }
        self._renderer, self._cycle = dataset.renderer, dataset.config.normalize.cycle

    @classmethod
    def of_store(cls, store: StoreReader, *, replan: bool) -> Self:
        """The job of a store whose signatures are written, with its recipes or planned anew."""
        if not replan:
            return cls(stored_dataset(store), store.files, store.header, planned=False)
        sides = store.array("signatures/split").read()
        return cls(Dataset.planned(store.library, sides, store.config), store.files, store.header)

    def move_to(self, device: Device) -> None:
        if device == "cuda":
            self._renderer = CudaRenderer(self.dataset.library, self._renderer.window, gpus.ours())

    def write(self, task: Task, *, resumed: bool = False) -> int:
        """Write a task's shards, or on resuming those not there, and count the examples done."""
        # A task can outlive its client, and must then not write into a store that replaced this.
        with self.files.explain("cannot write the store"), self.files.lock(exclusive=False):
            if not self.arrays["voltage"].is_written(0):
                raise StoreError(
                    f"{self.files.location}: the store was replaced or removed meanwhile"
                )
            if len(task.shards) == 1:
                self._write_shard(_cores, resumed, task)
            else:
                # One thread computes at a time, while the others wait for the disk.
                write = partial(self._write_shard, threading.Semaphore(), resumed)
                with ThreadPoolExecutor(_SHARDS_IN_FLIGHT) as pool:
                    list(pool.map(write, task.singles()))
        return self.examples(task)

    def tables(self, recipes: Recipes) -> tuple[Array, ...]:
        """The values of `TABLES`."""
        return *recipes.columns, *self._renderer.targets(recipes)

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
                batches = self._renderer.stream(recipes)
                size = sum(map(len, current.encode_waveforms(0, batches, self._cycle, _cores)))
                total += size / len(recipes) * len(split)
        return total

    def _write_shard(self, turn: threading.Semaphore, resumed: bool, task: Task) -> None:
        arrays, (shard,) = [self.arrays[path] for path in task.paths], task.shards
        if resumed and all(array.is_written(shard) for array in arrays):
            return
        split, rows = self.dataset[task.split], arrays[0].spec.rows(shard)
        if task.waveforms:
            batches = self._renderer.stream(split.recipes(rows))
            arrays[0].write_waveforms(shard, batches, self._cycle, turn)
            return
        with turn:
            parts = [
                self.tables(
                    split.recipes(slice(first, min(first + _TABLE_ROWS_AT_ONCE, rows.stop)))
                )
                for first in range(rows.start, rows.stop, _TABLE_ROWS_AT_ONCE)
            ]
            for array, columns in zip(arrays, zip(*parts, strict=True), strict=True):
                array.write(shard, np.concatenate(columns))

"""The work on one store, cut into tasks that each own whole shards."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Self

from sns_fast.base.errors import StoreError
from sns_fast.base.machine import cores
from sns_fast.base.units import Array, Bytes
from sns_fast.kernels import gpus
from sns_fast.mixtures.recipes import Recipes
from sns_fast.mixtures.rendering import Renderer
from sns_fast.mixtures.rendering_cuda import CudaRenderer
from sns_fast.running.runner import Runner
from sns_fast.settings.config import Device
from sns_fast.store.dataset import Dataset, stored_dataset
from sns_fast.store.files import Files
from sns_fast.store.layout import Header
from sns_fast.store.reader import StoreReader
from sns_fast.store.shards import ShardedArray
from sns_fast.store.split_arrays import Encode, KernelArray, split_array

MOST_SHARDS_PER_TASK = 64
_SHARDS_IN_FLIGHT = 3
_SAMPLED_EXAMPLES = 256


@dataclass(frozen=True)
class Task:
    """A range of shards of one split: of its currents, or of all its tables.

    A store of homes has one split, whose name is empty.
    """

    split: str
    waveforms: bool
    shards: range

    def singles(self) -> list["Task"]:
        """Cut the task into one task for each shard."""
        return [Task(self.split, self.waveforms, range(n, n + 1)) for n in self.shards]


def list_tasks(header: Header, runner: Runner) -> Iterator[Task]:
    """Yield every task of a store. Each is made only when it is asked for.

    On a cluster, a task takes some seconds, so that the scheduler has little to do. The tasks get
    smaller towards the end, so that the workers finish together.
    """
    specs = header.arrays()
    runs = [(*key, specs[paths[0]].shards) for key, paths in header.rendered().items()]
    left = sum(shards for _, _, shards in runs)
    for split, waveforms, shards in runs:
        first = 0
        while first < shards:
            share = left // (2 * runner.threads) if runner.remote else 1
            count = min(max(share, 1), MOST_SHARDS_PER_TASK, shards - first)
            yield Task(split, waveforms, range(first, first + count))
            first, left = first + count, left - count


class BaseJob(ABC):
    """Writes the shards of a store that are rendered from its signatures."""

    def __init__(self, files: Files, header: Header, renderer: Renderer, *, planned: bool) -> None:
        self.files, self.header, self.renderer = files, header, renderer
        self.planned = planned
        """Whether the recipes come from the plan, rather than from the store."""
        self.fingerprint = header.fingerprint()
        specs = header.arrays()
        self._voltage = ShardedArray(files, specs["voltage"], self.fingerprint)
        self.currents: dict[str, KernelArray] = {}
        self.tables: dict[str, list[ShardedArray]] = {}
        for (split, waveforms), paths in header.rendered().items():
            if waveforms:
                self.currents[split] = KernelArray(files, specs[paths[0]], self.fingerprint)
            else:
                self.tables[split] = [split_array(files, specs[p], self.fingerprint) for p in paths]
        # With more threads than cores, all would compute at once, and then all wait for the disk.
        self._free_cores = threading.Semaphore(cores())

    @abstractmethod
    def recipes(self, split: str, chunks: slice) -> Recipes:
        """Get the recipe of each of these chunks of a split's current."""

    @abstractmethod
    def table_rows(self, split: str, rows: slice) -> tuple[Array, ...]:
        """Compute these rows of each of a split's `tables`."""

    @property
    def total(self) -> int:
        """The sum of the `progress` of all tasks."""
        return sum(tables[0].spec.shape[0] for tables in self.tables.values())

    def move_to(self, device: Device) -> None:
        """Render on this device from now on."""
        if device == "cuda":
            self.renderer = CudaRenderer(self.renderer.library, self.renderer.window, gpus.ours())

    def write(self, task: Task, *, resumed: bool = False) -> int:
        """Write a task's shards and return its `progress`. If `resumed`, finished shards stay."""
        # A task can outlive its client, and must then not write into a store that replaced this.
        with self.files.explain("cannot write the store"), self.files.lock(exclusive=False):
            if not self._voltage.is_written(0):
                raise StoreError(
                    f"{self.files.location}: the store was replaced or removed meanwhile"
                )
            if len(task.shards) == 1:
                self._write_shard(self._free_cores, resumed, task)
            else:
                # One thread computes at a time, while the others wait for the disk.
                write = partial(self._write_shard, threading.Semaphore(), resumed)
                with ThreadPoolExecutor(_SHARDS_IN_FLIGHT) as pool:
                    list(pool.map(write, task.singles()))
        return self.progress(task)

    def progress(self, task: Task) -> int:
        """Count the progress that a task makes, in rows of tables.

        If a split has waveforms, its tables take almost no time, and so they count as 0.
        """
        if not task.waveforms and task.split in self.currents:
            return 0
        spec, table = self._arrays_of(task)[0].spec, self.tables[task.split][0].spec
        rows = spec.rows(task.shards[-1]).stop - spec.rows(task.shards[0]).start
        return int(rows * table.shape[0] // spec.shape[0])

    def encoded_bytes(self, split: str, recipes: Recipes) -> Bytes:
        """Measure the size that the currents of these recipes have as a shard."""
        encode = self._encoder(recipes)
        pieces = self.currents[split].pieces(0, len(recipes), encode, self._free_cores)
        return sum(map(len, pieces))

    def _arrays_of(self, task: Task) -> list[ShardedArray]:
        return [self.currents[task.split]] if task.waveforms else self.tables[task.split]

    def _encoder(self, recipes: Recipes) -> Encode:
        return lambda first, out, sizes: self.renderer.encode(recipes[first:], out, sizes)

    def _write_shard(self, semaphore: threading.Semaphore, resumed: bool, task: Task) -> None:
        arrays, (shard,) = self._arrays_of(task), task.shards
        if resumed and all(array.is_written(shard) for array in arrays):
            return
        spec = arrays[0].spec
        if task.waveforms:
            encode = self._encoder(self.recipes(task.split, spec.chunks(shard)))
            self.currents[task.split].write_encoded(shard, encode, semaphore)
            return
        with semaphore:
            tables = self.table_rows(task.split, spec.rows(shard))
            for array, values in zip(arrays, tables, strict=True):
                array.write(shard, values)


class Job(BaseJob):
    """Writes the shards of a data set. A split's tables are its recipes, and then its targets."""

    def __init__(
        self, dataset: Dataset, files: Files, header: Header, *, planned: bool = True
    ) -> None:
        super().__init__(files, header, dataset.renderer, planned=planned)
        self.dataset = dataset

    @classmethod
    def of_store(cls, store: StoreReader, *, replan: bool) -> Self:
        """Make the job of a store whose signatures are written.

        With `replan`, the recipes are planned again. Otherwise they are read from the store.
        """
        if not replan:
            return cls(stored_dataset(store), store.files, store.header, planned=False)
        signature_split = store.array("signatures/split").read()
        dataset = Dataset.planned(store.library, signature_split, store.config)
        return cls(dataset, store.files, store.header)

    def recipes(self, split: str, chunks: slice) -> Recipes:
        return self.dataset[split].recipes(chunks)

    def table_rows(self, split: str, rows: slice) -> tuple[Array, ...]:
        return self.table_values(self.recipes(split, rows))

    def table_values(self, recipes: Recipes) -> tuple[Array, ...]:
        """Compute the rows of each of the `tables` for these recipes."""
        return *recipes.columns[: len(self.header.recipe)], *self.renderer.targets(recipes)

    def estimate_bytes(self) -> float:
        """Estimate the size of the splits, by encoding the first examples of each."""
        total = 0.0
        for name, split in self.dataset.items():
            tables = self.tables[name]
            recipes = split.recipes(slice(tables[0].spec.chunk_rows))
            pairs = zip(tables, self.table_values(recipes), strict=True)
            stored = sum(table.stored_bytes(rows) for table, rows in pairs)
            total += stored / len(recipes) * len(split)
            if current := self.currents.get(name):
                recipes = split.recipes(slice(min(_SAMPLED_EXAMPLES, current.spec.shard_rows)))
                total += self.encoded_bytes(name, recipes) / len(recipes) * len(split)
        return total

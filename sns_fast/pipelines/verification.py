"""Check that a store is intact and that its examples follow their recipes, and repair it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sns_fast import __version__
from sns_fast.base.errors import StoreError
from sns_fast.base.progress import Progress, counter, silent
from sns_fast.base.units import Array, Int64Array, PathName, UInt8Array
from sns_fast.homes.playing import POWER_GRID
from sns_fast.kernels.chunks import compare_chunks, decode_chunks
from sns_fast.mixtures.recipes import Recipes
from sns_fast.pipelines.dispatch import job_of, run_tasks
from sns_fast.pipelines.home_tasks import HomesJob
from sns_fast.pipelines.tasks import BaseJob, Job, Task, list_tasks
from sns_fast.running.runner import Runner
from sns_fast.running.start import Scheduler, start_runner
from sns_fast.settings.config import SPLITS, load_config
from sns_fast.settings.sections import ConfigLike
from sns_fast.store.homes_layout import HomesHeader
from sns_fast.store.layout import METADATA, TARGETS, Recordings, library_values
from sns_fast.store.reader import BaseReader, StoreReader, open_store, read_json
from sns_fast.store.shards import DamagedShard
from sns_fast.store.writer import StoreWriter, same_node

# These arrays follow from the rest of the store, so they can be repaired without the sources.
_DERIVED = ("voltage", "signatures/offset", "signatures/label", "signatures/device")


@dataclass(frozen=True, order=True)
class Problem:
    """One damaged file, by its key within the store."""

    file: str
    cause: str


@dataclass(frozen=True)
class Verification:
    """What `verify` found. In an `if`, it counts as true if the store is now intact.

    Attributes:
        store: The store's path or URL.
        ok: Whether no problem is left.
        shards: The number of shards in the store.
        examples: The number of examples, or 0 if the store is not a data set.
        problems: The files that are still damaged. Each has its `file` within the store, and a
            `cause`.
        repaired: The files that were damaged and have been written again, in the same form.
        homes: The number of homes, or 0 if the store holds none.
    """

    store: str
    ok: bool
    shards: int
    examples: int
    problems: list[Problem]
    repaired: list[Problem]
    homes: int = 0

    def __bool__(self) -> bool:
        return self.ok


def verify(
    store: PathName,
    *,
    repair: bool = False,
    config: ConfigLike = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    progress: Progress = silent,
) -> Verification:
    """Check that a store is intact, and repair it if you ask for that.

    Every shard is read. Every example is computed again from its recipe, and is compared bit for
    bit with the stored one. In a store of homes, the current and the power are compared with the
    events.

    Args:
        store: A finished store of any kind.
        repair: Whether to write damaged files again. Damaged signatures and events cannot be
            repaired in this way. To restore them, run the command that made the store again.
        config: The path of a TOML file, or a mapping of the same shape. Only its table `cluster` is
            used.
        workers: The most threads that work at once on this machine. By default, there is one for
            each core.
        scheduler: A Dask cluster to run on, as a `Client`, an address or a scheduler file.
        progress: A function that is called with the name of a stage, the units that are done, and
            the units in all.

    Returns:
        The files that are damaged, and those that were repaired. Damage raises no error, so look at
        `ok`.

    Raises:
        StoreError: If the store cannot be opened.

    Examples:
        Delete a shard of a store, find the damage, and repair it.

        >>> import sns_fast
        >>> import os
        >>> summary = sns_fast.generate("small.zarr", "library.zarr", examples=20)
        >>> os.remove("small.zarr/test/current/c/0/0")
        >>> sns_fast.verify("small.zarr").problems
        [Problem(file='test/current/c/0/0', cause='the shard is missing')]
        >>> sns_fast.verify("small.zarr", repair=True).ok
        True
    """
    reader = open_store(store)
    if repair:
        reader.files.check_writable()
    with start_runner(workers, scheduler, load_config(config).cluster, "cpu", progress) as runner:
        runner.check_store(reader.files, write=repair)
        found = _check(reader, runner, progress)
        remaining = found
        if repair and found and not _needs_the_sources(reader, found):
            tasks = dict.fromkeys(task for task in found.values() if task is not None)
            _repair(reader, list(tasks), runner)
            # A damaged table hides faults in the currents that it describes, so check everything.
            remaining = _check(open_store(store), runner, progress)
    return Verification(
        store=reader.files.location,
        ok=not remaining,
        shards=sum(spec.shards for spec in reader.specs.values()),
        examples=sum(
            spec.shape[0] for path, spec in reader.specs.items() if path.endswith("/labels")
        ),
        problems=sorted(remaining),
        repaired=sorted(found.keys() - remaining.keys()),
        homes=len(reader.header.homes) if isinstance(reader.header, HomesHeader) else 0,
    )


def _check(store: BaseReader, runner: Runner, progress: Progress) -> dict[Problem, Task | None]:
    """Find every problem. One that lies in a split comes with the task that would repair it."""
    found: dict[Problem, Task | None] = dict.fromkeys(
        [*_check_metadata(store), *_check_library(store)]
    )
    if (
        isinstance(store, StoreReader)
        and store.header.rendered()
        and not _needs_the_sources(store, found)
    ):
        job = job_of(store, replan=False)
        advance = counter(progress, "verifying", job.total)

        def collect(result: tuple[int, dict[Problem, Task]]) -> None:
            rows, problems = result
            advance(rows)
            found.update(problems)

        run_tasks(runner, job, _check_task, list_tasks(store.header, runner), collect)
    return found


def _rendered_paths(store: BaseReader) -> list[str]:
    return [path for paths in store.header.rendered().values() for path in paths]


def _needs_the_sources(store: BaseReader, problems: Iterable[Problem]) -> bool:
    """Tell whether any damaged file cannot be made again from the rest of the store."""
    repairable = tuple(f"{path}/" for path in (*_rendered_paths(store), *_DERIVED))
    return not all(
        problem.file.startswith(repairable) or problem.file.endswith(METADATA)
        for problem in problems
    )


def _recordings(store: BaseReader) -> Recordings:
    return store.recordings if isinstance(store, StoreReader) else ()


def _check_metadata(store: BaseReader) -> Iterator[Problem]:
    """Check each node's own metadata, which other Zarr readers need although we do not."""
    nodes, copies = store.header.nodes(_recordings(store)), store.consolidated
    for path, node in nodes.items():
        if not same_node(read_json(store.files, f"{path}/{METADATA}"), node):
            yield Problem(f"{path}/{METADATA}", "the metadata is missing or altered")
    if copies and not all(same_node(copies.get(path), node) for path, node in nodes.items()):
        yield Problem(METADATA, "the consolidated metadata is altered")


def _check_library(store: BaseReader) -> Iterator[Problem]:
    rendered = _rendered_paths(store)
    for path, spec in store.specs.items():
        if path in rendered:
            continue
        for shard in range(spec.shards):
            try:
                store.array(path).read(spec.rows(shard))
            except DamagedShard as damage:
                cause = damage.cause
                if path not in _DERIVED:
                    cause += "; run the command that made the store again to restore it"
                yield Problem(damage.key, cause)


def _check_task(job: BaseJob, task: Task) -> tuple[int, dict[Problem, Task]]:
    check = _check_currents if task.waveforms else _check_tables
    found = {problem: single for single in task.singles() for problem in check(job, single)}
    return job.progress(task), found


def _check_tables(job: BaseJob, task: Task) -> Iterator[Problem]:
    arrays, shard = job.tables[task.split], task.shards[0]
    rows, stored = arrays[0].spec.rows(shard), []
    for array in arrays:
        try:
            stored.append(array.read(rows))
        except DamagedShard as damage:
            yield Problem(damage.key, damage.cause)
    if len(stored) < len(arrays):
        return
    if isinstance(job, Job):
        yield from _check_examples(job, task, stored)
        return
    for array, found, wanted in zip(arrays, stored, job.table_rows(task.split, rows), strict=True):
        # Another processor may round each appliance's power the other way.
        steps = len(job.header.labels) + 1 if array.spec.path == "aggregate" else 1
        close = np.abs(found - wanted) <= steps * POWER_GRID
        if not close.all():
            second = rows.start + int(np.argmin(close.reshape(len(close), -1).all(axis=1)))
            yield Problem(array.spec.key(shard), f"second {second} does not follow from the events")


def _check_examples(job: Job, task: Task, stored: list[Array]) -> Iterator[Problem]:
    arrays, shard = job.tables[task.split], task.shards[0]
    rows = arrays[0].spec.rows(shard)
    recipes = Recipes(*stored[: -len(TARGETS)])
    try:
        expected = job.table_values(recipes)
    except ValueError as error:
        yield Problem(arrays[0].spec.key(shard), str(error))
        return
    signature_split = job.dataset.signature_split[recipes.signature]
    foreign = (recipes.signature >= 0) & (signature_split != SPLITS.index(task.split))
    if foreign.any():
        cause = "uses another split's signature"
        yield _problem_of_first(arrays[0].spec.key(shard), rows.start, foreign.any(axis=1), cause)
    targets = slice(-len(TARGETS), None)
    for array, found, wanted in zip(
        arrays[targets], stored[targets], expected[targets], strict=True
    ):
        # Power is a floating-point sum, whose last bits may depend on the processor.
        wrong = ~np.isclose(found, wanted, rtol=1e-6, atol=1e-4).all(axis=1)
        if wrong.any():
            cause = "does not follow from its recipe"
            yield _problem_of_first(array.spec.key(shard), rows.start, wrong, cause)


def _check_currents(job: BaseJob, task: Task) -> Iterator[Problem]:
    array, shard, renderer = job.currents[task.split], task.shards[0], job.renderer
    rows = array.spec.chunks(shard)
    try:
        if isinstance(job, HomesJob):
            recipes = job.recipes(task.split, rows)
        else:
            columns = job.tables[task.split][: -len(TARGETS)]
            recipes = Recipes(*(column.read(rows) for column in columns))
        loads = renderer.checked(recipes)
    except (DamagedShard, ValueError):
        loads = None  # the check of the tables reports this

    def compare(
        part: slice, data: UInt8Array, tags: UInt8Array, sizes: Int64Array
    ) -> tuple[int, int]:
        if loads is None:
            scratch = np.empty((len(sizes), renderer.window), np.float32)
            return decode_chunks(data, tags, sizes, scratch)
        return compare_chunks(data, tags, sizes, renderer.bank, loads[part], renderer.cycles)

    try:
        if (wrong := array.scan(np.arange(rows.start, rows.stop), compare)) is not None:
            chunk = "window" if isinstance(job, HomesJob) else "example"
            yield Problem(array.spec.key(shard), f"{chunk} {wrong} is not the sum of its recipe")
    except DamagedShard as damage:
        yield Problem(damage.key, damage.cause)


def _problem_of_first(key: str, first_row: int, wrong: ArrayLike, cause: str) -> Problem:
    """Name the first example of a shard for which `wrong` is true."""
    return Problem(key, f"example {first_row + int(np.argmax(wrong))} {cause}")


def _repair(store: BaseReader, tasks: list[Task], runner: Runner) -> None:
    tables = [task for task in tasks if not task.waveforms]
    if tables and store.header.kind == "dataset" and store.header.software_version != __version__:
        raise StoreError(
            f"{store.files.location}: only sns-fast {store.header.software_version}, which planned "
            "this store, is sure to plan its lost recipes the same"
        )
    writer = StoreWriter(store.files, store.header, _recordings(store))
    derived = {}
    if isinstance(store, StoreReader):
        signature_split = None
        if store.header.rendered():
            signature_split = store.array("signatures/split").read()
        values = library_values(store.library, store.config, signature_split)
        derived = {path: values[path] for path in _DERIVED if path in values}
    with writer.begin(derived, overwrite=False):
        if any(problem.file == METADATA for problem in _check_metadata(store)):
            writer.write_root(complete=True)
        if not isinstance(store, StoreReader):
            return
        if tables:
            run_tasks(runner, job_of(store, replan=True), BaseJob.write, tables)
        if currents := [task for task in tasks if task.waveforms]:
            run_tasks(runner, job_of(store, replan=False), BaseJob.write, currents)

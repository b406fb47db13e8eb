"""From sources to a library, to a planned data set, and to a store."""

import operator
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sns_fast.config import ConfigLike, Preset, SplitBy, load_config
from sns_fast.errors import StoreError
from sns_fast.mixtures.dataset import Dataset
from sns_fast.mixtures.planning import select_labels, settle_labels
from sns_fast.mixtures.tasks import Job, list_tasks
from sns_fast.progress import Progress, counter, silent
from sns_fast.runner import Runner, Threads
from sns_fast.signatures.gather import Inputs, Sources
from sns_fast.signatures.library import Library
from sns_fast.signatures.splits import assign_splits, check_splittable
from sns_fast.store.files import Files, open_files
from sns_fast.store.layout import Header, SplitInfo, library_values, recordings_of
from sns_fast.store.reader import StoreReader
from sns_fast.store.writer import StoreWriter, check_target, differences
from sns_fast.summary import Summary, summarize
from sns_fast.units import Array, PathName

_THREADS_AT_THE_DISK = 4
_LIBRARY_BYTES_TO_A_SAMPLE = 2


def normalize(
    sources: Sources = (),
    out: PathName | None = None,
    *,
    config: ConfigLike = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Library:
    """Turn recordings into a library of signatures, and store it at `out` if that is given.

    The library, and its store, can be the source of any number of data sets. The arguments are
    those of `generate`.
    """
    inputs = Inputs.open(sources, load_config(config))
    if out is not None:
        check_target(open_files(out), inputs.paths)
    library = inputs.normalize(Threads(workers), progress)
    if out is not None:
        header = Header.describe(library, inputs.config, {})
        values = library_values(library, inputs.config, None)
        writer = StoreWriter(open_files(out), header, recordings_of(library))
        writer.check(_library_bytes(library), overwrite=overwrite)
        _write(writer, values, Threads(workers), overwrite, lambda resumed: None)
    return library


def plan(
    sources: Sources = (),
    *,
    preset: Preset | None = None,
    config: ConfigLike = None,
    examples: int | None = None,
    seed: int | None = None,
    split_by: SplitBy | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Dataset:
    """The data set that `generate` would write, in memory and rendered whenever it is indexed."""
    settings = load_config(
        config, preset=preset, seed=seed, mix={"examples": examples}, split={"by": split_by}
    )
    return _plan(Inputs.open(sources, settings), Threads(workers), progress)


def generate(
    out: PathName,
    sources: Sources = (),
    *,
    preset: Preset | None = None,
    config: ConfigLike = None,
    examples: int | None = None,
    seed: int | None = None,
    split_by: SplitBy | None = None,
    recipes_only: bool | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write a data set of labelled mixtures to the Zarr store `out`.

    A store that the same arguments began is resumed. The values depend on the sources, the
    settings and the seed alone.

    Args:
        out: The store's folder.
        sources: Paths of PLAID, WHITED, COOLL, manifest folders or libraries; `Recording`s; or
            `Library`s. With none, simulated recordings are used.
        preset: "default" or "paper".
        config: A TOML file, or a mapping of the same shape. The next four arguments override it.
        examples: Independent training examples; validation and test get a tenth each.
        seed: Decides the splits and the recipes.
        split_by: "device" or "recording".
        recipes_only: Store no waveforms; readers render them.
        workers: The number of threads.
        dry_run: Make every check and estimate the size, but write nothing.
        overwrite: Replace a different store of ours at `out`.
        progress: Called with a stage, the units done and the units in all.

    Returns:
        What was kept, dropped and written.

    Raises:
        SnsError: For any mistake in the sources, the settings or the output.
    """
    began = time.perf_counter()
    settings = load_config(
        config,
        preset=preset,
        seed=seed,
        mix={"examples": examples},
        split={"by": split_by},
        store={"recipes_only": recipes_only},
    )
    files, inputs = open_files(out), Inputs.open(sources, settings)
    check_target(files, inputs.paths)
    job = _job(_plan(inputs, Threads(workers), progress), files)
    job = _begun_job(job, files) or job
    dataset, header = job.dataset, job.header
    writer = StoreWriter(files, header, recordings_of(dataset.library))
    size = round(job.estimate_bytes()) + _library_bytes(dataset.library)
    writer.check(size, overwrite=overwrite)
    if not dry_run:
        runner = Threads(workers, spare=_THREADS_AT_THE_DISK)
        advance = counter(progress, "generating", sum(map(len, dataset.values())))
        values = library_values(dataset.library, dataset.config, dataset.signature_split)

        def write_splits(resumed: bool) -> None:
            runner.run(partial(job.write, resumed=resumed), list_tasks(header), advance)

        size = _write(writer, values, runner, overwrite, write_splits)
    summary = summarize(
        files.location, header, dataset.library.recordings, dataset.signature_split, size
    )
    return summary.model_copy(update={"dry_run": dry_run, "seconds": time.perf_counter() - began})


def _plan(inputs: Inputs, runner: Runner, progress: Progress) -> Dataset:
    listed = inputs.listed()
    config = settle_labels(inputs.config, {outcome.label for outcome in listed})
    labels = config.mix.labels
    check_splittable([o for o in listed if labels is None or o.label in labels], config.split)
    library = select_labels(inputs.normalize(runner, progress), labels)
    return Dataset.planned(library, assign_splits(library, config.split, config.seed), config)


def _job(dataset: Dataset, files: Files) -> Job:
    splits = {n: SplitInfo(examples=len(s), loads=s.load_counts) for n, s in dataset.items()}
    return Job(dataset, files, Header.describe(dataset.library, dataset.config, splits))


def _begun_job(job: Job, files: Files) -> Job | None:
    """The job as the same request began it, if its signatures were not quite ours.

    Another processor may round a few samples the other way, and a folder may have been renamed.
    """
    attributes = check_target(files, [])
    other = attributes and attributes.get("fingerprint") != job.header.fingerprint()
    if attributes and other and not differences(attributes, job.header):
        with suppress(StoreError):
            return Job.replanned(StoreReader(files.location, unfinished_too=True))
    return None


def _library_bytes(library: Library) -> int:
    return _LIBRARY_BYTES_TO_A_SAMPLE * len(library.current)


def _write(
    writer: StoreWriter,
    values: dict[str, Array],
    runner: Runner,
    overwrite: bool,
    write_splits: Callable[[bool], None],
) -> int:
    with writer.claim(overwrite=overwrite) as resumed:
        steps = [partial(writer.write_metadata, resumed=resumed)]
        steps += [
            partial(writer.write_shard_of, path, array, shard, resumed=resumed)
            for path, array in values.items()
            for shard in range(writer.specs[path].shards)
        ]
        runner.run(operator.call, steps, lambda _: None)
        write_splits(resumed)
        return writer.finish()

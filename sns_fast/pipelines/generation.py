"""Turn sources into a library, into a data set in memory, or into a stored data set."""

import time
from functools import partial

from sns_fast.base.machine import limited_to
from sns_fast.base.progress import Progress, counter, silent
from sns_fast.base.threads import Threads
from sns_fast.base.units import PathName
from sns_fast.mixtures.planning import select_labels
from sns_fast.pipelines.dispatch import run_tasks
from sns_fast.pipelines.gather import Inputs, Sources
from sns_fast.pipelines.preparing import (
    check_inputs,
    check_writing,
    chosen_library,
    library_bytes,
    store_to_resume,
    target_labels,
)
from sns_fast.pipelines.summary import Summary, summarize
from sns_fast.pipelines.tasks import BaseJob, Job, list_tasks
from sns_fast.running.runner import Runner
from sns_fast.running.start import Scheduler, start_runner
from sns_fast.settings.config import Config, Device, Mixing, Preset, SplitBy
from sns_fast.settings.sections import ConfigLike
from sns_fast.signatures.library import Library
from sns_fast.signatures.splits import assign_splits
from sns_fast.store.dataset import Dataset
from sns_fast.store.files import Files
from sns_fast.store.layout import Header, SplitInfo, library_values, recordings_of
from sns_fast.store.locations import open_files
from sns_fast.store.writer import StoreWriter, check_target


def normalize(
    sources: Sources = None,
    out: PathName | None = None,
    *,
    config: ConfigLike = None,
    device: Device = "cpu",
    workers: int | None = None,
    scheduler: Scheduler = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Library:
    """Turn recordings into a library of signatures.

    Each recording is checked, and is resampled so that all have the same sample rate, mains
    frequency and voltage. The library, or its store, can then be the source of any number of data
    sets, and this work is not repeated.

    Args:
        sources: The recordings, in any form that `generate` takes. By default, simulated recordings
            are used.
        out: A folder or URL at which to store the library. By default, it only stays in memory.
        config: Further settings, as the path of a TOML file or as a mapping of the same shape.
        device: Where the resampling runs, "cpu" or "cuda".
        workers: The most threads or processes that work at once on this machine. By default, there
            is one for each core.
        scheduler: A Dask cluster to run on, as a `Client`, an address or a scheduler file.
        overwrite: Whether to replace a different store of sns-fast at `out`. Other files are never
            replaced.
        progress: A function that is called with the name of a stage, the units that are done, and
            the units in all.

    Returns:
        The library. It holds the signatures in amperes, and says what became of each recording.

    Raises:
        SnsError: For any mistake in the sources, the settings, the output or the cluster.

    Examples:
        Normalise two seconds of a heater, recorded at 10 kHz on mains of 120 V and 60 Hz.

        >>> import sns_fast
        >>> import numpy as np
        >>> voltage = 170 * np.sin(2 * np.pi * 60 * np.arange(20_000) / 10_000)
        >>> heater = sns_fast.Recording(voltage, voltage / 20, 10_000, "heater", "heater-1")
        >>> library = sns_fast.normalize([heater], "heater.zarr", workers=1)
        >>> library.labels, library.settings.rate, library.settings.frequency
        (['heater'], 4000.0, 50.0)
        >>> sns_fast.info("heater.zarr").kind
        'library'
    """
    files = None if out is None else open_files(out)
    with limited_to(workers):
        inputs = Inputs.open(sources, config)
        if files:
            check_target(files, inputs.locations)
        background = inputs.background()
        with start_runner(workers, scheduler, inputs.config.cluster, device, progress) as runner:
            library = inputs.normalize(runner, device, progress)
        if background:
            library = select_labels(library, Mixing(labels=target_labels(library, background)))
        library = inputs.with_history(library, "library", inputs.config)
        return _store_library(library, inputs.config, files, overwrite) if files else library


def plan(
    sources: Sources = None,
    *,
    preset: Preset | None = None,
    config: ConfigLike = None,
    examples: int | None = None,
    seed: int | None = None,
    split_by: SplitBy | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Plan the data set that `generate` would write, and keep it in memory.

    Nothing is written. Each example is computed when you index it, and has the same values as in
    the store. So even a very large data set takes no space on disk.

    Args:
        sources: The recordings, in any form that `generate` takes. By default, simulated recordings
            are used.
        preset: The settings to start from: "default", or "paper" for those of the COLD paper.
        config: Further settings, as the path of a TOML file or as a mapping of the same shape. The
            next three arguments override it.
        examples: The number of training examples, by default 10,000. Validation and test each get a
            tenth as many.
        seed: The seed that decides the splits and the mixtures, by default 0.
        split_by: What is never shared between two splits: a "device", or only a "recording". The
            default is the device, except in the preset "paper".
        workers: The most threads or processes that work at once on this machine. By default, there
            is one for each core.
        progress: A function that is called with the name of a stage, the units that are done, and
            the units in all.

    Returns:
        The data set, which maps "train", "validation" and "test" to each `Split`.

    Raises:
        SnsError: For any mistake in the sources or the settings.

    Examples:
        Plan a million mixtures, and compute the first 32.

        >>> import sns_fast
        >>> dataset = sns_fast.plan("library.zarr", examples=1_000_000)
        >>> dataset
        <Dataset of 1,000,000 train, 100,000 validation, 100,000 test examples with 16 labels>
        >>> dataset["train"][:32].current.shape
        (32, 20000)

        A config changes any other setting. These examples last one second, and have three labels.

        >>> mix = {"window": 1.0, "labels": ["fan", "kettle", "laptop"]}
        >>> batch = sns_fast.plan("library.zarr", examples=100, config={"mix": mix})["test"][:]
        >>> batch.current.shape, batch.labels.shape
        ((10, 4000), (10, 3))
    """
    with limited_to(workers):
        inputs = Inputs.open(
            sources,
            config,
            preset=preset,
            seed=seed,
            mix={"examples": examples},
            split={"by": split_by},
        )
        return _plan(check_inputs(inputs), Threads(), "cpu", progress)


def generate(
    out: PathName,
    sources: Sources = None,
    *,
    preset: Preset | None = None,
    config: ConfigLike = None,
    examples: int | None = None,
    seed: int | None = None,
    split_by: SplitBy | None = None,
    recipes_only: bool | None = None,
    device: Device = "cpu",
    workers: int | None = None,
    scheduler: Scheduler = None,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write a data set of labelled mixtures to a Zarr store.

    The recordings are normalised, divided into splits, and added up at random into mixtures. The
    values depend only on the sources, the settings and the seed. If a call is interrupted, the same
    call goes on from where it stopped.

    Args:
        out: The store to write: a folder, or a URL that starts with s3:// or gs://.
        sources: The recordings of single appliances, as one source or a list of them. A source is a
            `Recording`, a `Library`, or a path. The path may be of a folder with a manifest.csv, of
            PLAID, WHITED or COOLL, or of a stored library. By default, simulated recordings are
            used.
        preset: The settings to start from: "default", or "paper" for those of the COLD paper.
        config: Further settings, as the path of a TOML file or as a mapping of the same shape. The
            next four arguments override it.
        examples: The number of training examples, by default 10,000. Validation and test each get a
            tenth as many.
        seed: The seed that decides the splits and the mixtures, by default 0.
        split_by: What is never shared between two splits: a "device", or only a "recording". The
            default is the device, except in the preset "paper".
        recipes_only: Whether to store only the recipes of the mixtures. The store is then tiny, and
            `open_dataset` computes the currents when they are read.
        device: Where the resampling and the mixing run, "cpu" or "cuda".
        workers: The most threads or processes that work at once on this machine. By default, there
            is one for each core.
        scheduler: A Dask cluster to run on, as a `Client`, an address or a scheduler file.
        dry_run: Whether only to estimate the size and check the output. Nothing is then written,
            and no cluster is started.
        overwrite: Whether to replace a different store of sns-fast at `out`. Other files are never
            replaced.
        progress: A function that is called with the name of a stage, the units that are done, and
            the units in all.

    Returns:
        A summary of the splits, of the recordings that were kept or dropped, and of the store's
        size in bytes.

    Raises:
        SnsError: For any mistake in the sources, the settings, the output or the cluster.

    Examples:
        >>> import sns_fast
        >>> summary = sns_fast.generate("small.zarr", "library.zarr", examples=100)
        >>> {name: split.examples for name, split in summary.splits.items()}
        {'train': 100, 'validation': 10, 'test': 10}
        >>> sns_fast.open_dataset("small.zarr")["train"][:8].current.shape
        (8, 20000)

        A dry run tells how large a data set would be, and writes nothing.

        >>> summary = sns_fast.generate("big.zarr", "library.zarr", examples=10**6, dry_run=True)
        >>> print(f"{summary.raw_bytes / 1e9:.0f} GB before compression")
        96 GB before compression
    """
    began = time.perf_counter()
    with limited_to(workers):
        inputs = Inputs.open(
            sources,
            config,
            preset=preset,
            seed=seed,
            mix={"examples": examples},
            split={"by": split_by},
            store={"recipes_only": recipes_only},
        )
    files, inputs = open_files(out), check_inputs(inputs)
    check_target(files, inputs.locations)
    queue = inputs.config.cluster
    if dry_run and (scheduler is not None or queue is not None):
        # A dry run starts no cluster, and this machine may lack the GPU that the cluster has.
        scheduler, queue, device = None, None, "cpu"
    with start_runner(workers, scheduler, queue, device, progress) as runner:
        runner.check_store(files, write=True)
        job = _job(_plan(inputs, runner, device, progress), files)
        if not runner.remote:
            job.move_to(device)
            runner = Threads(writing=True)
        dataset = job.dataset
        writer = StoreWriter(files, job.header, recordings_of(dataset.library))
        size = round(job.estimate_bytes()) + library_bytes(dataset.library)
        notes = check_writing(writer, size, overwrite=overwrite, dry_run=dry_run)
        if not dry_run:
            advance = counter(progress, "generating", job.total)
            values = library_values(dataset.library, dataset.config, dataset.signature_split)
            with writer.begin(values, overwrite=overwrite) as resumed:
                write = partial(BaseJob.write, resumed=resumed)
                tasks = list_tasks(job.header, runner)
                run_tasks(runner, job, write, tasks, advance, device=device)
                size = writer.finish()
    recordings, signature_split = dataset.library.recordings, dataset.signature_split
    summary = summarize(files.location, job.header, recordings, signature_split, size)
    summary.notes += notes
    summary.dry_run, summary.seconds = dry_run, time.perf_counter() - began
    return summary


def _store_library(library: Library, config: Config, files: Files, overwrite: bool) -> Library:
    """Write the library, and return the one that the store then holds."""
    header = Header.describe(library, config, {})
    if begun := store_to_resume(files, header):
        library, header = begun.library, begun.header
    writer = StoreWriter(files, header, recordings_of(library))
    writer.check(library_bytes(library), overwrite=overwrite)
    with writer.begin(library_values(library, config, None), overwrite=overwrite):
        writer.finish()
    return library


def _plan(inputs: Inputs, runner: Runner, device: Device, progress: Progress) -> Dataset:
    library, config = chosen_library(inputs, runner, device, progress)
    return Dataset.planned(library, assign_splits(library, config.split, config.seed), config)


def _job(dataset: Dataset, files: Files) -> Job:
    """Make the job that writes this data set, or that finishes the store of the same request."""
    splits = {
        name: SplitInfo(examples=len(split), loads=split.load_counts)
        for name, split in dataset.items()
    }
    slots = dataset["train"].recipes(0).signature.shape[1]
    header = Header.describe(dataset.library, dataset.config, splits, slots)
    if begun := store_to_resume(files, header):
        return Job.of_store(begun, replan=True)
    return Job(dataset, files, header)

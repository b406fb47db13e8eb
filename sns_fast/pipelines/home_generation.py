"""Turn sources and a schedule into a store of homes."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from sns_fast.base.digests import digest_of
from sns_fast.base.errors import ConfigError
from sns_fast.base.labels import LabelNames
from sns_fast.base.machine import limited_to
from sns_fast.base.progress import Progress, counter, silent
from sns_fast.base.threads import Threads
from sns_fast.base.units import Days, PathName, RecordArray, Watts
from sns_fast.homes.config import HomesConfig, SplitName
from sns_fast.homes.devices import usual_watts
from sns_fast.homes.planning import Planner
from sns_fast.homes.playing import Player
from sns_fast.homes.records import EVENT_COLUMNS, HomeInfo
from sns_fast.homes.schedules import (
    LEAST_COVER,
    LONGEST_PERIOD,
    HouseSchedule,
    schedule_of,
    simulated_households,
)
from sns_fast.homes.stand_ins import stand_in_cycles, with_stand_ins
from sns_fast.mixtures.rendering import Renderer
from sns_fast.pipelines.dispatch import run_tasks
from sns_fast.pipelines.gather import Inputs, Sources
from sns_fast.pipelines.home_tasks import HomesJob
from sns_fast.pipelines.homes_summary import HomesSummary, summarize_homes
from sns_fast.pipelines.preparing import (
    check_inputs,
    check_writing,
    chosen_library,
    library_bytes,
    store_to_resume,
)
from sns_fast.pipelines.store_summary import size_in_words
from sns_fast.pipelines.summary import recording_notes
from sns_fast.pipelines.tasks import BaseJob, list_tasks
from sns_fast.power.config import choose_houses
from sns_fast.running.start import Scheduler, start_runner
from sns_fast.settings.config import SplitBy, Splitting
from sns_fast.settings.sections import ConfigLike, load_settings
from sns_fast.signatures.library import Library
from sns_fast.signatures.splits import assign_splits
from sns_fast.store.files import Files
from sns_fast.store.homes_layout import HomesHeader, ScheduleInfo
from sns_fast.store.households import open_households
from sns_fast.store.layout import library_values, recordings_of
from sns_fast.store.locations import open_files
from sns_fast.store.reader import StoreReader
from sns_fast.store.shards import DamagedShard
from sns_fast.store.writer import StoreWriter, check_target

_BYTES_PER_EVENT = 20
_HOME_DAYS_HELD = 1024


def generate_homes(
    out: PathName,
    sources: Sources = None,
    *,
    schedule: PathName | None = None,
    homes: int | None = None,
    days: Days | None = None,
    split: SplitName | None = None,
    config: ConfigLike = None,
    seed: int | None = None,
    split_by: SplitBy | None = None,
    recipes_only: bool | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> HomesSummary:
    """Write whole synthetic homes to a Zarr store.

    A home is hours or days of current, with the true power of each appliance in every second. Its
    appliances are your recordings, and they run when those of a real or simulated house did. If a
    call is interrupted, the same call goes on from where it stopped.

    Args:
        out: The store to write: a folder, or a URL that starts with s3:// or gs://.
        sources: The recordings, in any form that `generate` takes. By default, simulated recordings
            are used.
        schedule: A store that `import_power` made, whose submeters say when each appliance runs. By
            default, simulated houses are used.
        homes: The number of homes, by default 3.
        days: The length of each home in days, by default 1. It may be a fraction.
        split: The split from which all homes take their devices. By default, each split gets its
            share of the homes.
        config: Further settings, as the path of a TOML file or as a mapping of the same shape. The
            other arguments override it.
        seed: The seed that decides the homes, and the splits as in `generate`. If the only source
            is a data set, its splits are kept.
        split_by: What is never shared between two splits: a "device", or only a "recording".
        recipes_only: Whether to leave the current out of the store. `open_homes` then computes it
            when it is read.
        workers: The most threads or processes that work at once on this machine. By default, there
            is one for each core.
        scheduler: A Dask cluster to run on, as a `Client`, an address or a scheduler file.
        dry_run: Whether only to plan the homes, estimate the size and check the output. Nothing is
            then written.
        overwrite: Whether to replace a different store of sns-fast at `out`. Other files are never
            replaced.
        progress: A function that is called with the name of a stage, the units that are done, and
            the units in all. It is also told the store's size before anything is written.

    Returns:
        A summary of each home's split and devices, of where each label's schedule is from, and of
        the store's size in bytes.

    Raises:
        SnsError: For any mistake in the sources, the schedule, the settings or the output.

    Examples:
        Make six hours of a home whose devices are all from the test split of a data set. A model
        that was trained on that data set has met none of them.

        >>> import sns_fast
        >>> summary = sns_fast.generate_homes(
        ...     "unseen.zarr", "demo.zarr", homes=1, days=0.25, split="test", recipes_only=True
        ... )
        >>> summary.homes["home_1"].split
        'test'
        >>> sns_fast.open_homes("unseen.zarr")["home_1"].power().aggregate.shape
        (21600,)
    """
    began = time.perf_counter()
    schedule = None if schedule is None else str(schedule)
    asked = {"count": homes, "days": days, "split": split, "schedule": schedule}
    with limited_to(workers):
        options = {"split": {"by": split_by}, "store": {"recipes_only": recipes_only}}
        inputs = Inputs.open(sources, config, HomesConfig, seed=seed, homes=asked, **options)
    files, inputs = open_files(out), check_inputs(_with_stored_splits(inputs))
    assert isinstance(inputs.config, HomesConfig)
    houses = _Houses(inputs.config)
    check_target(files, [*inputs.locations, *houses.locations])
    queue = inputs.config.cluster
    if dry_run:
        scheduler, queue = None, None
    with start_runner(workers, scheduler, queue, "cpu", progress) as runner:
        runner.check_store(files, write=True)
        library, settings = chosen_library(inputs, runner, "cpu", progress)
        assert isinstance(settings, HomesConfig)
        plan = _Plan(files, library, settings, houses, progress)
        job, header = plan.job, plan.job.header
        writer = StoreWriter(files, header, recordings_of(library))
        events = sum(home.events for home in header.homes.values())
        size = round(job.estimate_bytes()) + library_bytes(library) + _BYTES_PER_EVENT * events
        notes = [*recording_notes(library.sources, library.recordings)]
        notes += check_writing(writer, size, overwrite=overwrite, dry_run=dry_run)
        if not dry_run:
            progress(f"the store will take about {size_in_words(size)}", 0, 0)
            advance = counter(progress, "rendering seconds", job.total)
            if not runner.remote:
                runner = Threads(writing=True)
            with writer.begin(plan.values, overwrite=overwrite) as resumed:
                plan.write_events(writer, resumed=resumed)
                write = partial(BaseJob.write, resumed=resumed)
                run_tasks(runner, job, write, list_tasks(header, runner), advance)
                size = writer.finish()
    summary = summarize_homes(files.location, header, library.recordings, notes, size)
    summary.dry_run, summary.seconds = dry_run, time.perf_counter() - began
    return summary


def _with_stored_splits(inputs: Inputs) -> Inputs:
    """If the only source is a data set, keep its splits, so that its test devices stay unseen."""
    config = inputs.config
    assert isinstance(config, HomesConfig)
    if inputs.raw or len(inputs.libraries) != 1:
        return inputs
    made = inputs.libraries[0].history
    if made is None or made.kind != "dataset":
        return inputs
    # Only the keys that the user gave override the data set's, so its folds and pins are not lost.
    given = config.split.model_dump(exclude_unset=True)
    split = load_settings(Splitting, given, made.config["split"])
    config = config.model_copy(update={"split": split})
    if config.homes.split_seed is None:
        homes = config.homes.model_copy(update={"split_seed": made.config["seed"]})
        config = config.model_copy(update={"homes": homes})
    return replace(inputs, config=config)


class _Houses:
    """The houses of the schedule, which are checked at once and read later, one at a time."""

    def __init__(self, config: HomesConfig) -> None:
        self._config, place = config, config.homes.schedule
        self._store = None if place is None else open_households(place)
        self.locations = [] if place is None else [place]
        self.digest = None if self._store is None else self._store.fingerprint
        if self._store is not None:
            self._store.choose_houses(config.homes.houses)
            if self._store.period > LONGEST_PERIOD:
                raise ConfigError(
                    f"{place}: bins of {self._store.period:,} s do not show when appliances run; "
                    f"import it with a --period of at most {LONGEST_PERIOD}"
                )

    def read(
        self, usual: dict[str, Watts], progress: Progress
    ) -> tuple[dict[str, HouseSchedule], ScheduleInfo]:
        """Read the schedule of each house that has a whole day, and report on all the houses.

        `usual` is the usual power of each label in the library.
        """
        seed = self._config.simulator.seed
        households = dict(simulated_households(seed)) if self._store is None else self._store
        names = choose_houses(self._config.homes.houses, households)
        advance = counter(progress, "reading schedules", len(names))
        houses, days = {}, {}
        for name in names:
            house = schedule_of(households[name], usual, LabelNames(self._config.synonyms))
            if usage := house.main_usage:
                houses[name], days[name] = house, len(usage.days)
            advance(1)
        if not houses:
            raise ConfigError(
                f"{self._config.homes.schedule}: no house has readings for {LEAST_COVER:.0%} of "
                f"a day, at least every {LONGEST_PERIOD} s"
            )
        return houses, ScheduleInfo(
            simulated=self._store is None or self._store.simulated,
            days=days,
            unused_houses=[name for name in names if name not in houses],
            other_meters=sorted({label for house in houses.values() for label in house.others}),
        )


class _Plan:
    """The homes to write. If the same request has begun a store, they are the stored ones."""

    def __init__(
        self,
        files: Files,
        library: Library,
        config: HomesConfig,
        houses: _Houses,
        progress: Progress,
    ) -> None:
        seed = config.seed if config.homes.split_seed is None else config.homes.split_seed
        signature_split = assign_splits(library, config.split, seed)
        stand_ins = stand_in_cycles(library.settings)
        renderer = Renderer(with_stand_ins(library, stand_ins), config.window)
        schedules, schedule = houses.read(usual_watts(renderer), progress)
        planner = Planner(renderer, signature_split, schedules, config)
        # Events are planned again when they are needed, so that memory does not grow with homes.
        held = max(_HOME_DAYS_HELD // math.ceil(config.homes.days), 2)
        self._events = lru_cache(held)(planner.events)
        homes, digest = self._count_events(planner.homes, progress)
        header = HomesHeader.describe_homes(library, config, houses.digest, homes, schedule, digest)
        self.job = HomesJob(
            files, header, renderer, lambda number: Player(renderer, self._events(number))
        )
        self.values = library_values(library, config, signature_split) | {"stand_ins": stand_ins}
        """The arrays that are written first, by path."""
        self._stored = False
        begun = store_to_resume(files, header)
        if begun and isinstance(begun.header, HomesHeader) and _has_its_events(begun):
            self.job = HomesJob.of_store(begun, begun.header)
            self.values = {}
            self._stored = True

    def write_events(self, writer: StoreWriter, *, resumed: bool) -> None:
        """Write the table of events, unless it is there and intact."""
        if self._stored:
            return
        for shard, events in enumerate(self._shards(writer.specs["events/start"].shard_rows)):
            for name in EVENT_COLUMNS:
                writer.write_shard(f"events/{name}", shard, events[name], resumed=resumed)

    def _shards(self, size: int) -> Iterator[RecordArray]:
        """Join the events of all homes, and yield them in pieces of `size` rows."""
        waiting: list[RecordArray] = []
        count = 0
        for number in range(len(self.job.header.homes)):
            waiting.append(self._events(number))
            count += len(waiting[-1])
            while count >= size:
                events = np.concatenate(waiting)
                yield events[:size]
                waiting, count = [events[size:]], count - size
        if count:
            yield np.concatenate(waiting)

    def _count_events(
        self, homes: list[HomeInfo], progress: Progress
    ) -> tuple[dict[str, HomeInfo], str]:
        """Name the homes and give each its rows in the table of events. Also digest all events."""
        advance = counter(progress, "planning homes", len(homes))
        counted, digests, first = {}, [], 0
        for number, home in enumerate(homes):
            events = self._events(number)
            rows = {"first_event": first, "events": len(events)}
            counted[f"home_{number + 1}"] = home.model_copy(update=rows)
            digests.append(digest_of(*(events[name] for name in EVENT_COLUMNS)))
            first += len(events)
            advance(1)
        if not first:
            raise ConfigError("nothing runs in these homes: give them more days")
        return counted, digest_of(*digests)


def _has_its_events(store: StoreReader) -> bool:
    """Tell whether the events, the voltage and the stand-ins of a begun store are all intact."""
    with suppress(DamagedShard):
        for path in ("voltage", "stand_ins", *(f"events/{name}" for name in EVENT_COLUMNS)):
            for shard in range(store.specs[path].shards):
                store.array(path).read(store.specs[path].rows(shard))
        return True
    return False

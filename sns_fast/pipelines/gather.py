"""Normalise any mix of sources into one library."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from sns_fast.base.digests import digest_of
from sns_fast.base.errors import ConfigError, SourceError, suggest
from sns_fast.base.labels import LabelNames
from sns_fast.base.progress import Progress, counter
from sns_fast.base.tasks import batched
from sns_fast.base.units import Amperes, PathName
from sns_fast.recordings.recognize import from_arrays, open_source
from sns_fast.recordings.simulator import SIMULATED, simulate
from sns_fast.recordings.source import Reason, Recording, Source
from sns_fast.running.processes import Processes
from sns_fast.running.runner import Runner
from sns_fast.settings.config import LIBRARY_SECTIONS, Config, Device, Normalization
from sns_fast.settings.sections import ConfigLike
from sns_fast.signatures.assembly import assemble
from sns_fast.signatures.batches import Batch, normalize_batch, outcome_of
from sns_fast.signatures.history import Given, Step
from sns_fast.signatures.library import Library, Outcome, Result
from sns_fast.signatures.reuse import results_under, settle_with_libraries
from sns_fast.store.layout import json_digest, recordings_of
from sns_fast.store.reader import StoreReader, is_store

SourceLike: TypeAlias = PathName | Recording | Library
Sources: TypeAlias = SourceLike | Iterable[SourceLike] | None

_KINDS = ("plaid", "whited", "cooll", "manifest", "arrays", SIMULATED)
_MOST_RECORDINGS_PER_TASK = 32
_TASKS_PER_WORKER = 8
_ARRAY_BYTES_PER_TASK = 2**25


@dataclass(frozen=True)
class Inputs:
    """The sources of a run, listed but not yet normalised."""

    raw: list[Source]
    libraries: list[Library]
    locations: list[str]
    """Every place that is read, and so must never be overwritten."""
    config: Config
    """The run's settings, with those that it inherits from its libraries."""

    @classmethod
    def open(
        cls, sources: Sources, config: ConfigLike, root: type[Config] = Config, /, **options: Any
    ) -> Self:
        """Recognise each source, and settle the settings. With no sources, the simulator is used.

        `root` is the class of the settings, and `options` override `config`.
        """
        given = _as_list(sources)
        libraries = [source for source in given if isinstance(source, Library)]
        places = []
        for source in (source for source in given if isinstance(source, str | PathLike)):
            if sources is not None and is_store(source):
                libraries.append(StoreReader(source).library)
            elif "://" in str(source):
                raise SourceError(
                    f"{source}: not a store; only a library can be read from a bucket"
                )
            else:
                places.append(str(source))
        settings = settle_with_libraries(config, options, libraries, root)
        raw, paths = [], [library.origin for library in libraries if library.origin]
        for place in places:
            if place == SIMULATED and (sources is None or not Path(place).exists()):
                raw.append(simulate(settings.simulator))
            else:
                raw.append(open_source(Path(place)))
                paths.append(place)
        if arrays := [source for source in given if isinstance(source, Recording)]:
            raw.append(from_arrays(arrays))
        _check_named_sources(settings.normalize, raw, libraries)
        return cls(raw, libraries, paths, settings)

    def listed(self) -> list[Outcome]:
        """List every recording, for the checks that need no samples.

        At this stage, only the recordings of a library can already have been dropped.
        """
        name = cache(LabelNames(self.config.synonyms))
        outcomes = [outcome_of(source.name, e) for source in self.raw for e in source.entries]
        outcomes += [outcome for library in self.libraries for outcome in library.recordings]
        return [_renamed(outcome, name) for outcome in outcomes]

    def background(self) -> set[str]:
        """Find the labels that are background in a source, unless `mix.labels` lists them."""
        name = LabelNames(self.config.synonyms)
        background = {name(label) for library in self.libraries for label in library.background}
        if not background or self.config.mix.labels is not None:
            return background - set(map(name, self.config.mix.labels or ()))
        targets = {entry.label for source in self.raw for entry in source.entries}
        targets.update(label for library in self.libraries for label in library.targets)
        if both := sorted(background.intersection(map(name, targets))):
            raise ConfigError(
                f"{both[0]} is unlabelled background in one source and a label in another: "
                "list the labels that you want in mix.labels"
            )
        return background

    def with_history(
        self, library: Library, kind: Literal["library", "dataset"], config: Config
    ) -> Library:
        """Give the `library` a record of the command that made it from these inputs."""
        sections = LIBRARY_SECTIONS if kind == "library" else None
        earlier = [own.history for own in self.libraries if own.history]
        if len(earlier) < len(self.libraries):
            return replace(library, history=None)
        step = Step(
            kind=kind,
            config=config.model_dump(mode="json", include=sections),
            given=Given.of(self.raw, earlier),
            library_digest=json_digest(recordings_of(library)),
        )
        return replace(library, history=step.earliest())

    def normalize(self, runner: Runner, device: Device, progress: Progress) -> Library:
        """Read and normalise the raw recordings in parallel, and join them with the libraries."""
        settings = self.config.normalize
        name = cache(LabelNames(self.config.synonyms))
        groups = self._normalize_raw(runner, device, progress)
        groups += [list(results_under(settings, library)) for library in self.libraries]
        labelled = [
            [(_renamed(outcome, name), signature) for outcome, signature in group]
            for group in groups
        ]
        described = [[source.describe()] for source in self.raw]
        described += [library.sources for library in self.libraries]
        sources = [
            replace(info, digest=_digest(info.name, group))
            for infos, group in zip(described, labelled, strict=True)
            for info in infos
        ]
        sources.sort(key=lambda source: (source.name, source.digest))
        results = [result for group in labelled for result in group]
        if not self.raw and len(self.libraries) == 1:
            # A lone library that nothing renames or cuts need not be copied.
            (library,) = self.libraries
            outcomes = [outcome for outcome, _ in results]
            same = library.settings == settings and library.recordings == outcomes
            if same and not library.background:
                return replace(library, sources=sources, origin=None)
        return assemble(results, settings, sources)

    def _normalize_raw(
        self, runner: Runner, device: Device, progress: Progress
    ) -> list[list[Result]]:
        """Normalise the recordings of each raw source. A source's results come in any order."""
        by_source: list[list[Result]] = [[] for _ in self.raw]
        if not self.raw:
            return by_source
        advance = counter(progress, "normalising", sum(len(source.entries) for source in self.raw))

        def collect(finished: tuple[int, list[Result]]) -> None:
            index, results = finished
            by_source[index] += results
            advance(len(results))

        def run(runner: Runner, device: Device, indexes: list[int]) -> None:
            batches: list[Batch] = []
            for index in indexes:
                batches += self._batches(index, device, runner.threads)
            work = partial(normalize_batch, self.config.normalize)
            runner.run(work, batches, collect, bulky=True)

        arrays = [index for index, source in enumerate(self.raw) if source.kind == "arrays"]
        others = [index for index, source in enumerate(self.raw) if source.kind != "arrays"]
        if runner.remote:
            run(runner, device, others)
            # Recordings that are already in this process's memory are not sent to a cluster.
            run(Processes(), "cpu", arrays)
        elif device == "cuda":
            run(runner, device, others + arrays)
        else:
            run(Processes(runner.threads), device, others + arrays)
        return by_source

    def _batches(self, index: int, device: Device, workers: int) -> Iterator[Batch]:
        """Cut a source into tasks: few enough to cost little, but enough to keep workers busy."""
        source = self.raw[index]
        size = min(len(source.entries) // (_TASKS_PER_WORKER * workers), _MOST_RECORDINGS_PER_TASK)
        if source.kind == "arrays" and size > 1:
            sample = [entry.read() for entry in source.entries[::size]]
            mean_bytes = sum(w.voltage.nbytes + w.current.nbytes for w in sample) // len(sample)
            size = min(size, _ARRAY_BYTES_PER_TASK // max(mean_bytes, 1))
        on_threshold = on_threshold_of(source, self.config.normalize)
        for entries in batched(source.entries, max(size, 1)):
            yield Batch(index, source.name, on_threshold, device, entries)


def _as_list(sources: Sources) -> list[SourceLike]:
    """Turn what a user gave as sources into a list, and check the type of each."""
    if sources is None:
        return [SIMULATED]
    if isinstance(sources, str | PathLike | Recording | Library):
        return [sources]
    given = list(sources)
    if not given:
        raise SourceError("the list of sources is empty")
    for source in given:
        if not isinstance(source, str | PathLike | Recording | Library):
            raise SourceError(f"a source is a path, a Recording or a Library, not {type(source)}")
    return given


def _check_named_sources(
    settings: Normalization, raw: list[Source], libraries: list[Library]
) -> None:
    """Refuse a threshold for a source that the run does not have. It may be a typing error."""
    names = [*_KINDS, *(source.name.casefold() for source in raw)]
    names += [source.name.casefold() for library in libraries for source in library.sources]
    if unknown := sorted(settings.on_threshold_by_source.keys() - set(names)):
        raise ConfigError(
            f"normalize.on_threshold_by_source: no source is named {unknown[0]!r}: "
            + suggest(unknown[0], names)
        )


def _renamed(outcome: Outcome, name: Callable[[str], str]) -> Outcome:
    label = name(outcome.label)
    return outcome if label == outcome.label else replace(outcome, label=label)


def on_threshold_of(source: Source, settings: Normalization) -> Amperes:
    """Get the RMS current from which a cycle of this source counts as on."""
    special = settings.on_threshold_by_source
    return special.get(source.name.casefold(), special.get(source.kind, settings.on_threshold))


def _digest(source: str, results: list[Result]) -> str:
    """Digest what a source brings to a run. The result is the same on every processor."""
    own = (outcome for outcome, _ in results if outcome.source == source)
    facts = ((o.digest, o.label, o.device, o.reason is Reason.NOT_CHOSEN) for o in own)
    return digest_of(*sorted(map(repr, facts)))

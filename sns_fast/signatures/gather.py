"""Normalise any mix of sources into one library."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias

from sns_fast.config import Config, Device, Normalization
from sns_fast.digests import digest_of
from sns_fast.errors import ConfigError, SourceError, suggest
from sns_fast.kernels.cuda import resample_through
from sns_fast.kernels.resample import resample_cpu
from sns_fast.progress import Progress
from sns_fast.recordings.labels import LabelNames
from sns_fast.recordings.recognize import from_arrays, open_source
from sns_fast.recordings.simulator import SIMULATED, simulate
from sns_fast.recordings.source import Dropped, Entry, Reason, Recording, Source
from sns_fast.running import gpus
from sns_fast.running.runner import Runner, batched
from sns_fast.running.threads import Threads
from sns_fast.signatures.library import Library, Outcome, Result, SourceInfo
from sns_fast.signatures.normalization import normalize_waveform
from sns_fast.store.reader import StoreReader, is_store
from sns_fast.units import Amperes, PathName

SourceLike: TypeAlias = PathName | Recording | Library
Sources: TypeAlias = SourceLike | Iterable[SourceLike]

_KINDS = ("plaid", "whited", "cooll", "manifest", "arrays", SIMULATED)
_FILES_TO_A_TASK = 8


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
    def open(cls, sources: Sources, config: Config) -> Self:
        """Recognise each source. With none, the simulator serves."""
        given = (
            [sources] if isinstance(sources, str | PathLike | Recording | Library) else [*sources]
        )
        raw, libraries, paths = [], [], []
        for source in given or [SIMULATED]:
            if isinstance(source, Library):
                libraries.append(source)
            elif not isinstance(source, str | PathLike | Recording):
                raise SourceError(
                    f"a source is a path, a Recording or a Library, not {type(source)}"
                )
            elif isinstance(source, Recording):
                continue
            elif source == SIMULATED and not (given and Path(source).exists()):
                raw.append(simulate(config.simulator))
            elif is_store(source):
                libraries.append(StoreReader(source).library)
            elif "://" in str(source):
                raise SourceError(
                    f"{source}: not a store; only a library can be read from a bucket"
                )
            else:
                raw.append(open_source(Path(source)))
                paths.append(str(source))
        if arrays := [source for source in given if isinstance(source, Recording)]:
            raw.append(from_arrays(arrays))
        paths += [library.origin for library in libraries if library.origin]
        settings = _inherit(config.normalize, libraries)
        names = [*_KINDS, *(s.name.casefold() for s in raw)]
        names += [s.name.casefold() for library in libraries for s in library.sources]
        if unknown := sorted(settings.on_threshold_by_source.keys() - set(names)):
            raise ConfigError(
                f"normalize.on_threshold_by_source: no source is named {unknown[0]!r}: "
                + suggest(unknown[0], names)
            )
        return cls(raw, libraries, paths, config.model_copy(update={"normalize": settings}))

    def listed(self) -> list[Outcome]:
        """Every recording that may yet be kept, for the checks that need no samples."""
        name = LabelNames(self.config.synonyms)
        outcomes = [_outcome(source.name, e) for source in self.raw for e in source.entries]
        outcomes += [outcome for library in self.libraries for outcome in library.kept]
        return [replace(outcome, label=name(outcome.label)) for outcome in outcomes]

    def normalize(self, runner: Runner, device: Device, progress: Progress) -> Library:
        """Read and normalise the raw recordings in parallel, and join them with the libraries."""
        settings = self.config.normalize
        by_source: list[list[Result]] = [[] for _ in self.raw]
        total = sum(len(source.entries) for source in self.raw)

        def collect(finished: tuple[int, list[Result]]) -> None:
            by_source[finished[0]] += finished[1]
            progress("normalising", sum(map(len, by_source)), total)

        # Recordings that are already in this process's memory are not sent to a cluster.
        for place, arrays in ((runner, False), (Threads() if runner.remote else runner, True)):
            there: Device = device if place is runner else "cpu"
            batches = (
                _Batch(index, source.name, _on_threshold(source, settings), there, entries)
                for index, source in enumerate(self.raw)
                if (source.kind == "arrays") == arrays
                for entries in batched(source.entries, _FILES_TO_A_TASK)
            )
            place.run(partial(_normalize_batch, settings), batches, collect, bulky=True)
        sources = list(map(_describe, self.raw, by_source))
        sources += [source for library in self.libraries for source in library.sources]
        groups = [*by_source, *(library.results() for library in self.libraries)]
        name = LabelNames(self.config.synonyms)
        results = [(replace(o, label=name(o.label)), s) for group in groups for o, s in group]
        return Library.assemble(results, settings, sources)


@dataclass(frozen=True)
class _Batch:
    index: int
    source: str
    on_threshold: Amperes
    device: Device
    entries: list[Entry]


def _normalize_batch(settings: Normalization, batch: _Batch) -> tuple[int, list[Result]]:
    return batch.index, [_normalize_entry(entry, batch, settings) for entry in batch.entries]


def _normalize_entry(entry: Entry, batch: _Batch, settings: Normalization) -> Result:
    outcome = _outcome(batch.source, entry)
    kernel = partial(resample_through, gpus.ours()) if batch.device == "cuda" else resample_cpu
    try:
        try:
            waveform = entry.read()
        except FileNotFoundError as error:
            raise SourceError(
                f"{error.filename}: it was listed, but the worker on {socket.gethostname()} cannot "
                "see it; on a cluster, share the source or first normalise it into a library"
            ) from None
        except OSError as error:
            raise Dropped(Reason.UNREADABLE, error.strerror or str(error)) from None
        outcome = replace(outcome, digest=entry.digest or waveform.digest())
        signature, marks = normalize_waveform(waveform, settings, batch.on_threshold, kernel)
    except Dropped as dropped:
        return replace(outcome, reason=dropped.reason, detail=dropped.detail), None
    digest = digest_of(signature.current)
    return replace(outcome, marks=tuple(marks), signature_digest=digest), signature


def _outcome(source: str, entry: Entry) -> Outcome:
    return Outcome(source, entry.name, entry.label, entry.device)


def _on_threshold(source: Source, settings: Normalization) -> Amperes:
    special = settings.on_threshold_by_source
    return special.get(source.name.casefold(), special.get(source.kind, settings.on_threshold))


def _describe(source: Source, results: list[Result]) -> SourceInfo:
    digest = digest_of(*sorted(repr((o.digest, o.label, o.device)) for o, _ in results))
    return SourceInfo(
        source.name, source.kind, digest, len(results), source.absent, source.unlisted
    )


def _inherit(asked: Normalization, libraries: list[Library]) -> Normalization:
    """Signatures cannot be normalised again, only cut, so a run takes its libraries' settings."""
    if not libraries:
        return asked
    wanted = libraries[0].settings.model_dump() | asked.model_dump(exclude_unset=True)
    for library in libraries:
        for key, value in library.settings.model_dump(exclude={"max_duration"}).items():
            if wanted[key] != value:
                raise ConfigError(
                    f"{library.origin or 'a library'} was normalised with {key} = {value}, not "
                    f"{wanted[key]}: normalise its recordings again with the same settings"
                )
    return Normalization.model_construct(**wanted)

"""The signatures of a run, and the account of every recording that went into them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from sns_fast.config import Normalization
from sns_fast.errors import SourceError
from sns_fast.recordings.labels import MAX_LABELS
from sns_fast.recordings.source import Mark, Reason, SourceInfo
from sns_fast.signatures.steady import Steady
from sns_fast.units import Array


@dataclass(frozen=True)
class Signature:
    """A current on the reference grid."""

    current: Array
    """Amperes, float32, of shape (cycles, samples in a cycle)."""
    on: Array
    """For each cycle, whether the load runs rather than pauses."""


@dataclass(frozen=True)
class Outcome:
    """What became of one recording."""

    source: str
    file: str
    label: str
    device: str | None
    digest: str = ""
    """Of the samples as read; it orders the signatures and keys their random draws."""
    signature_digest: str = ""
    """Of the uncut signature; equal for duplicates."""
    reason: Reason | None = None
    """Why it was dropped, or None if it was kept."""
    detail: str = ""
    marks: tuple[Mark, ...] = ()


Result: TypeAlias = tuple[Outcome, Signature | None]


@dataclass(frozen=True, eq=False, repr=False)
class Library:
    """Signatures end to end, sorted by label. `library[i]` is the current of signature i."""

    current: Array
    """Amperes, float32, of shape (samples,)."""
    length: Array
    """The samples of each signature: always whole cycles."""
    on: Array
    """For each cycle of `current`, whether its load runs."""
    settings: Normalization
    recordings: list[Outcome]
    """Every recording. The kept ones come first, in the order of their signatures."""
    sources: list[SourceInfo]
    steady: Steady
    background: tuple[str, ...] = ()
    """The labels, last in order, whose loads join mixtures unlabelled."""
    origin: str | None = field(default=None, compare=False)
    """The store that it was read from."""

    def __len__(self) -> int:
        return len(self.length)

    def __getitem__(self, index: int) -> Array:
        return self.current[self.offset[index] :][: self.length[index]]

    def __repr__(self) -> str:
        return f"<Library of {len(self)} signatures with {len(self.labels)} labels>"

    @property
    def kept(self) -> list[Outcome]:
        """The recording of each signature."""
        return self.recordings[: len(self)]

    @cached_property
    def offset(self) -> Array:
        """Where each signature begins in `current`."""
        return np.asarray(np.cumsum(self.length) - self.length)

    @cached_property
    def labels(self) -> list[str]:
        """The label names: the targets, then the background."""
        return list(dict.fromkeys(outcome.label for outcome in self.kept))

    @cached_property
    def targets(self) -> list[str]:
        """The labels that mixtures are labelled with."""
        return self.labels[: len(self.labels) - len(self.background)]

    @cached_property
    def spans(self) -> Array:
        """For the kernels, in cycles: each signature's offset, length and steady stretch."""
        samples = np.column_stack([self.offset, self.length, self.steady.begin, self.steady.end])
        return np.asarray(samples // self.settings.cycle)

    @cached_property
    def label(self) -> Array:
        """Each signature's index into `labels`."""
        return _indexes(self.labels, [outcome.label for outcome in self.kept])

    @cached_property
    def devices(self) -> list[str]:
        """The device names."""
        return sorted({outcome.device for outcome in self.kept if outcome.device is not None})

    @cached_property
    def device(self) -> Array:
        """Each signature's index into `devices`, or -1 if its source named none."""
        return _indexes(self.devices, [outcome.device for outcome in self.kept])

    @property
    def simulated(self) -> bool:
        """Whether any recording came from the simulator."""
        return any(source.kind == "simulated" for source in self.sources)

    def results(self) -> Iterator[Result]:
        """Take the library apart again."""
        cycle = self.settings.cycle
        for index, outcome in enumerate(self.kept):
            current = self[index].reshape(-1, cycle)
            yield (
                outcome,
                Signature(current, self.on[self.offset[index] // cycle :][: len(current)]),
            )
        for outcome in self.recordings[len(self) :]:
            yield outcome, None

    @classmethod
    def assemble(
        cls,
        results: list[Result],
        settings: Normalization,
        sources: list[SourceInfo],
        background: tuple[str, ...] = (),
    ) -> Self:
        """Drop duplicates, cut to `max_duration`, join. The order of `results` is immaterial."""
        results = sorted(_drop_duplicates(_devices_spelt_alike(results)), key=_order)
        results.sort(key=lambda result: (result[1] is None, result[0].label in background))
        signatures = [signature for _, signature in results if signature is not None]
        outcomes = [outcome for outcome, _ in results]
        if not signatures:
            counts = Counter(outcome.reason for outcome in outcomes)
            first = next(o for o in outcomes if o.reason == counts.most_common(1)[0][0])
            raise SourceError(
                f"no recording is usable ({', '.join(f'{n} {r}' for r, n in counts.items())}); "
                f"for example {first.source}/{first.file}: {first.detail}"
            )
        cut = None if settings.max_duration is None else settings.cycles(settings.max_duration)
        current = np.concatenate([s.current[:cut] for s in signatures]).ravel()
        length = np.array([s.current[:cut].size for s in signatures], np.int64)
        on = np.concatenate([s.on[:cut] for s in signatures])
        library = cls(
            current=current,
            length=length,
            on=on,
            steady=Steady.find(current, length, on, settings.cycle),
            background=background,
            settings=settings,
            recordings=outcomes,
            sources=sources,
        )
        if len(library.labels) > MAX_LABELS:
            raise SourceError(
                f"{len(library.labels):,} labels are past the limit of {MAX_LABELS:,}"
            )
        return library


def _order(result: Result) -> tuple[bool, str, str, str, str, str]:
    o, signature = result
    return signature is None, o.label, o.device or "", o.digest, o.source, o.file


def _indexes(names: list[str], values: list[str | None]) -> Array:
    index: dict[str | None, int] = {name: at for at, name in enumerate(names)}
    return np.array([index.get(value, -1) for value in values], np.int32)


def _devices_spelt_alike(results: list[Result]) -> list[Result]:
    """Names that differ only in letter case are one device."""
    names = sorted({outcome.device for outcome, _ in results if outcome.device is not None})
    usual = {name.casefold(): name for name in names}
    return [
        (replace(outcome, device=outcome.device and usual[outcome.device.casefold()]), signature)
        for outcome, signature in results
    ]


def _drop_duplicates(results: list[Result]) -> Iterator[Result]:
    copies = defaultdict(list)
    for result in results:
        if result[1] is None:
            yield result
        else:
            copies[result[0].signature_digest].append(result)
    for group in copies.values():
        group.sort(key=lambda result: (result[0].device is None, _order(result)))
        first = group[0][0]
        detail = f"the same signal as {first.source}/{first.file}"
        if len(labels := sorted({outcome.label for outcome, _ in group})) > 1:
            detail = f"one signal under the labels {' and '.join(labels)}, so neither is trusted"
        else:
            yield group.pop(0)
        for outcome, _ in group:
            yield replace(outcome, reason=Reason.DUPLICATE, detail=detail), None

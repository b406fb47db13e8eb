"""The signatures of a run, and the account of every recording that went into them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from sns_fast.base.units import (
    BoolArray,
    Cycles,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt8Array,
    UInt64Array,
)
from sns_fast.recordings.source import Mark, Reason, SourceInfo
from sns_fast.settings.config import Normalization
from sns_fast.signatures.history import Step
from sns_fast.signatures.steady import Steady


@dataclass(frozen=True)
class Survey:
    """What is measured of one signature, so that it can be compared with the others.

    The states are of the part within `max_duration`, and the fingerprint is of all of it.
    """

    steady: tuple[Cycles, Cycles]
    """Where its steady stretch begins and ends; both are 0 if it has none."""
    rewind: UInt8Array
    """For each cycle, how many cycles it may step back without a seam, or 0."""
    working: Cycles
    """The cycles in which it is on and not in standby."""
    standby: Cycles
    """The cycles in which it is on, but only in standby or warming up."""
    states: Float64Array
    """Rows of watts and RMS amperes. The first is its work, and each other a block of standby."""
    recorded: Cycles
    """Its length, or that of the short capture that it repeats."""
    keys: UInt64Array
    """The fingerprint of its noise, of shape (keys,)."""
    allowed: float
    """The number of bits by which a copy's keys may differ."""


@dataclass(frozen=True)
class Signature:
    """The normalised current of one recording."""

    current: Float32Array
    """Amperes, float32, of shape (cycles, samples in a cycle)."""
    on: BoolArray
    """For each cycle, whether the load runs rather than pauses."""
    uncorrected: Float32Array | None = None
    """`current` with the voltage's distortion still in it, if that is known."""
    survey: Survey | None = None
    """What `assemble` needs to know of it, if a worker has already found that."""

    @property
    def as_recorded(self) -> Float32Array:
        """The current before any correction, as far as that is known."""
        return self.current if self.uncorrected is None else self.uncorrected


@dataclass(frozen=True)
class Outcome:
    """What became of one recording."""

    source: str
    file: str
    label: str
    device: str | None
    digest: str = ""
    """The digest of the samples as read. It orders the signatures and keys their random draws."""
    signature_digest: str = ""
    """The digest of the uncut signature. Recordings that share samples share one digest."""
    reason: Reason | None = None
    """Why it was dropped, or None if it was kept."""
    detail: str = ""
    """Why it was dropped or counts as standby, in words for the user."""
    marks: tuple[Mark, ...] = ()
    """What was noticed in it."""

    @property
    def full_name(self) -> str:
        """Its source and its file, as messages name it and as `plot` takes it."""
        return f"{self.source}/{self.file}"

    @property
    def order(self) -> tuple[bool, str, str, str, str, str]:
        """Its place in a library, which depends on the names of files only in a tie."""
        dropped = self.reason is not None
        return dropped, self.label, self.device or "", self.digest, self.source, self.file


Result: TypeAlias = tuple[Outcome, Signature | None]
"""What became of a recording, and its signature unless it was dropped."""


@dataclass(frozen=True, eq=False, repr=False)
class Library:
    """Signatures end to end, sorted by label. `normalize` and `open_library` return one.

    `library[i]` is the current of signature i: amperes, float32, of shape (samples,).

    Examples:
        >>> import sns_fast
        >>> library = sns_fast.open_library("library.zarr")
        >>> library.labels[:3]
        ['air_conditioner', 'compact_fluorescent_lamp', 'desktop_pc']

        Take the first signature of a kettle, with one row for each cycle of the mains.

        >>> index = library.label.tolist().index(library.labels.index("kettle"))
        >>> library.kept[index].label
        'kettle'
        >>> cycles = library[index].reshape(-1, library.settings.cycle)
        >>> cycles.shape[1], cycles.dtype
        (80, dtype('float32'))
    """

    current: Float32Array
    """Amperes, float32, of shape (samples,)."""
    length: Int64Array
    """The samples in each signature, which are whole cycles: int64, of shape (signatures,)."""
    on: BoolArray
    """For each cycle of `current`, whether its load runs: bool, of shape (cycles,)."""
    settings: Normalization
    """How the signatures were normalised, with their sample rate, frequency and voltage."""
    recordings: list[Outcome]
    """Every recording. The kept ones come first, in the order of their signatures."""
    sources: list[SourceInfo]
    """The sources that the recordings came from."""
    steady: Steady
    """The steady stretch of each signature."""
    background: tuple[str, ...] = ()
    """The labels, last in order, whose loads join mixtures unlabelled."""
    origin: str | None = field(default=None, compare=False)
    """The store that it was read from."""
    uncorrected: Float32Array | None = None
    """`current` with the voltage's distortion still in it, if that is known."""
    history: Step | None = None
    """The command that made it."""

    def __len__(self) -> int:
        return len(self.length)

    def __getitem__(self, index: int) -> Float32Array:
        return self.current[self.offset[index] :][: self.length[index]]

    def __repr__(self) -> str:
        return f"<Library of {len(self)} signatures with {len(self.labels)} labels>"

    @property
    def kept(self) -> list[Outcome]:
        """The recording of each signature."""
        return self.recordings[: len(self)]

    @cached_property
    def offset(self) -> Int64Array:
        """The sample of `current` at which each signature begins, of shape (signatures,)."""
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
    def spans(self) -> Int64Array:
        """Each signature's offset, length, steady begin and steady end, in cycles.

        The shape is (signatures, 4), as the kernels read it.
        """
        samples = np.column_stack([self.offset, self.length, self.steady.begin, self.steady.end])
        return np.asarray(samples // self.settings.cycle)

    @cached_property
    def label(self) -> Int32Array:
        """Each signature's index into `labels`: int32, of shape (signatures,)."""
        return _indexes(self.labels, [outcome.label for outcome in self.kept])

    @cached_property
    def devices(self) -> list[str]:
        """The device names."""
        return sorted({outcome.device for outcome in self.kept if outcome.device is not None})

    @cached_property
    def device(self) -> Int32Array:
        """Each signature's index into `devices`, or -1 for none: int32, of shape (signatures,)."""
        return _indexes(self.devices, [outcome.device for outcome in self.kept])

    @property
    def simulated(self) -> bool:
        """Whether any recording came from the simulator."""
        return any(source.kind == "simulated" for source in self.sources)

    @property
    def losses(self) -> str:
        """A phrase on the recordings that were dropped or are absent, or "" if there are none."""
        return losses(self.recordings, sum(source.absent for source in self.sources))

    def cycles_of(self, index: int) -> slice:
        """Find a signature's cycles.

        Args:
            index: The signature's index.

        Returns:
            The slice of `on` that belongs to it.
        """
        first, cycles = self.spans[index, :2]
        return slice(first, first + cycles)

    def results(self) -> Iterator[Result]:
        """Take the library apart again.

        Yields:
            What became of each recording, with its signature or, if it was dropped, with None.
        """
        current = self.current.reshape(-1, self.settings.cycle)
        for index, outcome in enumerate(self.kept):
            part = self.cycles_of(index)
            own, uncorrected = current[part], None
            if self.uncorrected is self.current:
                uncorrected = own
            elif self.uncorrected is not None:
                uncorrected = self.uncorrected.reshape(current.shape)[part]
            yield outcome, Signature(own, self.on[part], uncorrected)
        for outcome in self.recordings[len(self) :]:
            yield outcome, None


def losses(recordings: list[Outcome], absent: int = 0) -> str:
    """Say which recordings were dropped or are `absent`, as a part of an error that this explains.

    The text is empty if none were.
    """
    chosen = [outcome for outcome in recordings if outcome.reason is not Reason.NOT_CHOSEN]
    causes = []
    if absent:
        causes.append(f"{absent:,} listed recording(s) are absent")
    if dropped := [outcome for outcome in chosen if outcome.reason]:
        counts = f"{len(dropped):,} of {len(chosen):,}"
        causes.append(f"{counts} recordings were dropped {why_dropped(dropped)}")
    return ", and ".join(causes)


def why_dropped(dropped: list[Outcome]) -> str:
    """The end of a message: the reasons with their counts, and an example of the commonest."""
    counts = Counter(outcome.reason for outcome in dropped).most_common()
    first = next(outcome for outcome in dropped if outcome.reason == counts[0][0])
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts)
    return f"({reasons}); for example {first.full_name}: {first.detail}"


def _indexes(names: list[str], values: list[str | None]) -> Int32Array:
    """The index of each value in `names`, or -1 if it is not there."""
    index: dict[str | None, int] = {name: at for at, name in enumerate(names)}
    return np.array([index.get(value, -1) for value in values], np.int32)

"""The types in which every reader hands its recordings to normalisation."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from sns_fast.base.digests import digest_of
from sns_fast.base.units import Array, Hertz, Seconds


class Reason(StrEnum):
    """Why a recording gave no signature."""

    UNREADABLE = "unreadable"
    NOT_FINITE = "not finite"
    NOT_MAINS = "not mains voltage"
    SAMPLE_RATE = "wrong sample rate"
    DROPOUT = "voltage dropout"
    THD = "voltage THD"
    BOTH_WAYS = "power both ways"
    NO_LOAD = "no load"
    NO_RUN = "run not found"
    TOO_SHORT = "too short"
    TOO_LARGE = "current too large"
    SATURATED = "sensor saturated"
    DUPLICATE = "duplicate"
    STANDBY = "standby"
    NOT_CHOSEN = "label not chosen"


class Mark(StrEnum):
    """What was noticed in a recording that was kept."""

    REVERSED = "reversed probe"
    SWAPPED = "swapped channels"
    CLIPPED = "clipped"
    OFFSET = "sensor offset"
    GLITCH = "phase glitch"
    TRUNCATED = "truncated"
    REPEATED = "short capture, repeated"
    INTERRUPTED = "interrupted"
    PARTLY_STANDBY = "partly standby"
    ONLY_STANDBY = "only standby"


class Dropped(Exception):
    """Raised to drop one recording. The job goes on with the others."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Recording:
    """A recording as plain arrays. To serve as a source, it must be of one appliance alone.

    Args:
        voltage: Volts, of shape (samples,).
        current: Amperes, of the same shape.
        rate: The sample rate, in hertz.
        label: The kind of appliance. A source needs it.
        device: Which appliance of that kind it is. Recordings of one device stay in one split.

    Examples:
        One second of a kettle of 2,300 W. A list of recordings is a source for `normalize` and
        `generate`.

        >>> import sns_fast
        >>> import numpy as np
        >>> voltage = 230 * np.sqrt(2) * np.sin(2 * np.pi * 50 * np.arange(8000) / 8000)
        >>> kettle = sns_fast.Recording(voltage, voltage / 23, 8000, "kettle", device="kitchen")
        >>> round(float(np.mean(kettle.voltage * kettle.current)))
        2300
    """

    voltage: ArrayLike
    current: ArrayLike
    rate: Hertz
    label: str = ""
    device: str | None = None


@dataclass(frozen=True)
class Run:
    """When one device ran in a recording of a whole home, in seconds from the recording's start."""

    start: Seconds
    end: Seconds
    read_from: Seconds
    """The time of the first sample that was read."""


@dataclass(frozen=True)
class Waveform:
    """The two channels of a recording, or of a piece of one, as they were decoded.

    Args:
        voltage: Real numbers of any dtype, of shape (samples,).
        current: Likewise.
        rate: The sample rate, in hertz.
        voltage_scale: A sample of `voltage` times this gives volts.
        current_scale: A sample of `current` times this gives amperes.
        truncated: Whether the file was cut short.
        run: If this is a part of a whole home's recording, the run that it is about.

    Examples:
        >>> import sns_fast
        >>> import numpy as np
        >>> counts = np.array([0, 1000, 0, -1000], np.int16)
        >>> piece = sns_fast.toolkit.Waveform(counts, counts, rate=200, voltage_scale=0.325)
        >>> float(piece.voltage.max() * piece.voltage_scale)
        325.0
    """

    voltage: Array
    current: Array
    rate: Hertz
    voltage_scale: float = 1.0
    current_scale: float = 1.0
    truncated: bool = False
    run: Run | None = None

    def digest(self) -> str:
        """Identify the recording, whatever its file is called.

        Returns:
            A digest of its samples, its rate and its scales, in hexadecimal.
        """
        scales = np.array([self.rate, self.voltage_scale, self.current_scale], np.float64)
        if self.run:
            scales = np.append(scales, [self.run.start, self.run.end])
        return digest_of(scales, self.voltage, self.current)


@dataclass(frozen=True)
class Entry:
    """A recording that is listed but not yet read. It can be pickled, so a worker can read it."""

    name: str
    label: str
    device: str | None
    read: Callable[[], Waveform]
    digest: str | None = None
    """Replaces the digest of the samples, where those may differ between processors."""


@dataclass(frozen=True)
class SourceInfo:
    """One source, as the store remembers it."""

    name: str
    kind: str
    digest: str
    recordings: int
    absent: int
    unlisted: int
    absent_files: tuple[str, ...] = ()
    """The names of the first few absent files, if the source is a user's manifest."""


@dataclass(frozen=True)
class Source:
    """A collection of recordings."""

    name: str
    kind: str
    entries: list[Entry]
    absent: int = 0
    """Recordings that the metadata lists but this copy lacks."""
    unlisted: int = 0
    """Recordings that this copy holds but the metadata does not list."""
    absent_files: tuple[str, ...] = ()
    """The names of the first few absent files, if the source is a user's manifest."""

    def describe(self) -> SourceInfo:
        """What a store remembers of it. The digest is left empty, since it needs the samples."""
        counts = (len(self.entries), self.absent, self.unlisted)
        return SourceInfo(self.name, self.kind, "", *counts, self.absent_files)

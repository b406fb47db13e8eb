"""Phase-lock, resample and scale a recording of any length, trimming and dropping nothing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from sns_fast.base.errors import SourceError
from sns_fast.base.units import Array, Float32Array, FloatArray, Hertz, PathName, Samples, Seconds
from sns_fast.kernels.locking import zero_missing
from sns_fast.kernels.resample import scale_to_grid
from sns_fast.recordings.blocks import read_blocks
from sns_fast.recordings.decode import SUFFIXES, WaveformFile
from sns_fast.recordings.piped import describe_file
from sns_fast.recordings.recognize import waveform_of
from sns_fast.recordings.source import Dropped, Reason, Recording, Waveform
from sns_fast.settings.config import Normalization
from sns_fast.signatures.distortion import DistortionFilter
from sns_fast.signatures.phase import Phase, track_phase
from sns_fast.signatures.sensor import read_cycles
from sns_fast.signatures.wiring import ChannelOrder, PowerFlow

_BLOCK: Seconds = 10.0
_LOWEST_RATE: Hertz = 380
_OVERLAP: Seconds = 0.1


@dataclass(frozen=True)
class LockedBlock:
    """Consecutive mains cycles on the reference grid."""

    current: Float32Array
    """Amperes, float32, (cycles, samples in a cycle); zero where there was no mains."""
    edges: FloatArray
    """When each cycle begins, and the last ends, in the recording's own seconds."""
    duration: Seconds
    """How much of the recording has been read."""
    missing: int
    """The samples since the last block that were not finite, and were taken as zero."""
    unpowered: Seconds
    """How long these cycles had no mains voltage."""
    truncated: bool
    """Whether the file ends here, though its header promises more."""
    reversed: bool
    """Whether the current so far has the wrong sign for a load. It is not corrected here."""
    both_ways: bool
    """Whether power has so far flowed both ways, so that neither sign fits loads alone."""
    swapped: bool = False
    """Whether the channels were found swapped, and were exchanged."""


class Locker:
    """Locks the consecutive pieces of one recording, as they arrive.

    The pieces are cut anew into blocks of one length, which overlap enough to hide their edges. So
    the cycles do not depend on the size of the pieces.

    Args:
        settings: The reference grid.
        block: The seconds in a block. A cycle is given at most 0.1 s more than this after its end.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Locker, Normalization, read_pieces
        >>> locker = Locker(Normalization(), block=1.0)
        >>> pieces = read_pieces("kitchen.flac", voltage_scale=1823, current_scale=34)
        >>> blocks = [block for piece in pieces for block in locker.push(piece)] + [locker.close()]
        >>> blocks[0].current.shape[1]  # the samples in each cycle
        80
    """

    def __init__(self, settings: Normalization, block: Seconds = _BLOCK) -> None:
        self._settings, self._block = settings, block
        self._order, self._flow = ChannelOrder(settings), PowerFlow(settings)
        self._distortion = DistortionFilter(settings.cycle)
        self._latest = Waveform(np.empty(0), np.empty(0), settings.rate)
        self._held = np.empty((2, 0), np.float32)  # The voltage and the current of the next block.
        self._count = 0  # So many of its samples have come.
        self._first = 0  # The number of the first of them.
        self._resume: float | None = None  # The peak, in samples, at which the last block ended.
        self._mains_peaks: FloatArray | None = None  # Those of the last block with a voltage.
        self._fault: Dropped | None = None
        self._truncated = False

    @property
    def no_mains(self) -> str | None:
        """Why no block so far had a mains voltage, or None if one had."""
        if self._mains_peaks is None and self._fault is not None:
            return f"{self._fault.reason}: {self._fault.detail}"
        return None

    def push(self, piece: Waveform) -> list[LockedBlock]:
        """Take in the next piece.

        Args:
            piece: Any number of samples, as `read_pieces` gives them.

        Returns:
            The blocks that it completes.

        Raises:
            Dropped: If the recording is unusable. `faults_named` makes that a `SourceError`.
        """
        if piece.rate < _LOWEST_RATE:
            raise Dropped(
                Reason.SAMPLE_RATE, f"{piece.rate:g} Hz is too few samples to a mains cycle"
            )
        self._latest = piece
        self._truncated |= piece.truncated
        step = math.ceil(self._block * piece.rate)
        size = step + math.ceil(2 * _OVERLAP * piece.rate)
        blocks, taken = [], 0
        while taken < len(piece.voltage):
            end = min(taken + size - self._count, len(piece.voltage))
            self._hold(piece.voltage[taken:end], piece.current[taken:end], size)
            taken = end
            if self._count == size:
                blocks.append(self._lock(step))
                self._count, self._first = size - step, self._first + step
                for channel in self._held:
                    channel[: size - step] = channel[step:size]
        return blocks

    def close(self) -> LockedBlock:
        """End the recording.

        Returns:
            The last block, which may be short.

        Raises:
            Dropped: If the whole recording had no mains voltage.
        """
        return self._lock(None)

    @np.errstate(over="ignore")
    def _hold(self, voltage: Array, current: Array, size: Samples) -> None:
        """Add samples to the next block, which will have `size` of them."""
        first, end = self._count, self._count + len(voltage)
        if end > self._held.shape[1]:
            larger = np.empty((2, min(2 * end, size)), np.float32)
            larger[:, :first] = self._held[:, :first]
            self._held = larger
        self._held[0, first:end], self._held[1, first:end] = voltage, current
        self._count = end

    def _lock(self, step: Samples | None) -> LockedBlock:
        """Lock what is held. The next block begins `step` samples into it. The last has no step."""
        settings, latest, last = self._settings, self._latest, step is None
        rate, held = latest.rate, self._held[:, : self._count]
        piece = Waveform(held[0], held[1], rate, latest.voltage_scale, latest.current_scale)
        voltage, current = self._order.sort(piece)
        missing = zero_missing(voltage, current, step or self._count)

        phase = self._phase(voltage, last)
        begin = 0
        if self._resume is not None:
            begin = int(np.abs(phase.peaks + (self._first - self._resume)).argmin())
        end = None if last else phase.peaks.searchsorted(len(voltage) - _OVERLAP * rate)
        peaks, amplitude = phase.peaks[begin:end], phase.amplitude[begin:end]
        edges = peaks + self._first
        if self._resume is not None:
            edges[0] = self._resume
        self._resume = float(edges[-1])

        cycles, rms, offset = read_cycles(current, peaks, settings.cycle, settings.on_threshold)
        scale_to_grid(cycles, offset, amplitude / settings.voltage, cycles)
        self._flow.add(cycles, rms)
        if settings.correct_distortion:
            cycles = self._distortion.correct(cycles, voltage, peaks, amplitude)
        dark = amplitude[1:] < settings.mains_range[0] * 2**0.5
        return LockedBlock(
            current=cycles,
            edges=edges / rate,
            duration=(self._first + len(voltage)) / rate,
            missing=missing,
            unpowered=float(np.diff(edges)[dark].sum()) / rate if dark.any() else 0.0,
            truncated=last and self._truncated,
            reversed=self._flow.reversed,
            both_ways=self._flow.both_ways,
            swapped=self._order.swapped,
        )

    def _phase(self, voltage: FloatArray, last: bool) -> Phase:
        rate = self._latest.rate
        try:
            phase = _mains(voltage, rate, self._settings)
        except Dropped as fault:
            # An outage is part of the recording, unless there is nothing else.
            self._fault = self._fault or fault
            if self._mains_peaks is not None:
                period = _middle(np.diff(self._mains_peaks))
            elif last:
                raise self._fault from None
            else:
                period = rate / self._settings.frequency
            first = 0 if self._resume is None else self._resume - self._first
            peaks = np.arange(first, len(voltage), period)
            return Phase(peaks, np.zeros(len(peaks)), peaks[:0])
        self._mains_peaks = phase.peaks
        return phase


def lock_cycles(
    recording: PathName | Recording | WaveformFile,
    settings: Normalization,
    *,
    rate: Hertz | None = None,
    voltage_scale: float = 1.0,
    current_scale: float = 1.0,
    channels: str = "vi",
) -> Iterator[LockedBlock]:
    """Every whole cycle of a recording, some seconds at a time, in bounded memory.

    Swapped channels are exchanged or refused as in `generate`. The current's sign is kept, since
    only the whole recording tells it.

    Args:
        recording: A FLAC, WAV, CSV or NPY file, or a `Recording`.
        settings: The reference grid.
        rate: A file's samples in a second, if it does not say.
        voltage_scale: A file's sample times this gives volts.
        current_scale: A file's sample times this gives amperes.
        channels: Their order in a file, "vi" or "iv".

    Yields:
        Blocks of about ten seconds, whose `current` is in amperes, of shape (cycles, samples).

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Normalization, lock_cycles
        >>> scales = {"voltage_scale": 1823, "current_scale": 34}
        >>> block = next(lock_cycles("kitchen.flac", Normalization(), **scales))
        >>> block.current.shape[1], len(block.edges) - len(block.current)
        (80, 1)
    """
    name = name_of_recording(recording)
    locker = Locker(settings)
    with faults_named(name):
        for piece in read_pieces(
            recording,
            rate=rate,
            voltage_scale=voltage_scale,
            current_scale=current_scale,
            channels=channels,
        ):
            yield from locker.push(piece)
        yield locker.close()


def read_pieces(
    recording: PathName | Recording | WaveformFile,
    *,
    rate: Hertz | None = None,
    voltage_scale: float = 1.0,
    current_scale: float = 1.0,
    channels: str = "vi",
) -> Iterator[Waveform]:
    """Read a recording piece by piece, for a `Locker`.

    Args:
        recording: A FLAC, WAV, CSV or NPY file, or a `Recording`.
        rate: A file's samples in a second, if it does not say.
        voltage_scale: A file's sample times this gives volts.
        current_scale: A file's sample times this gives amperes.
        channels: Their order in a file, "vi" or "iv".

    Returns:
        The pieces. Each has a `voltage` and a `current` of shape (samples,), and their scales.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import read_pieces
        >>> piece = next(read_pieces(sns_fast.Recording([311.0, 0.0], [1.0, 0.0], 4000)))
        >>> len(piece.current), int(piece.rate)
        (2, 4000)
    """
    name = name_of_recording(recording)
    if isinstance(recording, Recording):
        return read_blocks(waveform_of(recording, name))
    if isinstance(recording, WaveformFile):
        return read_blocks(recording)
    if not name.lower().endswith(SUFFIXES):
        raise SourceError(f"{name}: not FLAC, WAV, CSV or NPY")
    return read_blocks(describe_file(name, rate, voltage_scale, current_scale, channels))


def name_of_recording(recording: PathName | Recording | WaveformFile) -> str:
    """Give the words by which an error names a recording.

    Args:
        recording: A file, or a `Recording`.

    Returns:
        The file's path, or "the recording".

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.name_of_recording("meter.wav")
        'meter.wav'
    """
    if isinstance(recording, Recording):
        return "the recording"
    return str(recording.file if isinstance(recording, WaveformFile) else recording)


@contextmanager
def faults_named(name: str) -> Iterator[None]:
    """Turn a fault of reading or locking into a `SourceError` that names the recording.

    Args:
        name: What the error calls the recording.

    Returns:
        A context, for a `with` statement.

    Examples:
        >>> import sns_fast
        >>> try:
        ...     with sns_fast.toolkit.faults_named("absent.wav"):
        ...         open("absent.wav")
        ... except sns_fast.SourceError as error:
        ...     print(error)
        absent.wav: No such file or directory
    """
    try:
        yield
    except Dropped as fault:
        raise SourceError(f"{name}: {fault.reason}: {fault.detail}") from None
    except OSError as error:
        raise SourceError(f"{name}: {error.strerror or error}") from None


def _middle(values: FloatArray) -> float:
    """The upper median, at a tenth of the cost of `np.median` on so few values."""
    return float(np.sort(values)[len(values) // 2])


def _mains(voltage: FloatArray, rate: Hertz, settings: Normalization) -> Phase:
    low, high = settings.mains_range
    if len(voltage) < 2:
        raise Dropped(Reason.TOO_SHORT, "the recording is empty")
    top, bottom = float(voltage.max()), float(voltage.min())
    volts = (top - bottom) / 8**0.5
    if volts >= low:
        if max(top, -bottom) > 2 * high:  # One wild sample must not cost the whole block.
            voltage = np.clip(voltage, np.float32(-2 * high), np.float32(2 * high))
        phase = track_phase(voltage, rate, through_dropouts=True)
        powered = phase.amplitude[phase.amplitude >= low * 2**0.5]
        if len(powered) and (volts := _middle(powered) / 2**0.5) <= high:
            return phase
    raise Dropped(
        Reason.NOT_MAINS,
        f"{volts:.3g} V RMS is outside {low:g} to {high:g} V: check the scale and the channels",
    )

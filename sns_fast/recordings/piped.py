"""Read voltage and current from a pipe as they arrive: as WAV, as CSV, or as bare samples."""

import io
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import soundfile

from sns_fast.base.errors import SourceError
from sns_fast.base.files import File
from sns_fast.base.units import Bytes, Hertz
from sns_fast.recordings.decode import WaveformFile
from sns_fast.recordings.source import Dropped, Reason, Waveform

STANDARD_INPUT = "standard input"

_RAW_SUBTYPES = {"int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT"}
_SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_MOST_BYTES: Bytes = 2**20  # This limits one read, a header and a line.
# The layout and the rate of a CSV stream are judged from so many lines, however the pipe cuts them.
_FIRST_LINES = 1000


def describe_file(
    name: str, rate: Hertz | None, voltage_scale: float, current_scale: float, channels: str
) -> WaveformFile:
    """A file and what the user says of it. Raises `SourceError` if that makes no sense."""
    if channels not in ("vi", "iv"):
        raise SourceError(f"{name}: channels is {channels!r}, not 'vi' or 'iv'")
    if rate is not None and not rate > 0:
        raise SourceError(f"{name}: the rate must be positive")
    numbers = (voltage_scale, current_scale, 1 if rate is None else rate)
    if not all(math.isfinite(number) and number != 0 for number in numbers):
        raise SourceError(f"{name}: scales and rate must be finite, and not 0")
    return WaveformFile(File(Path(name)), rate, voltage_scale, current_scale, channels == "vi")


def read_pipe(
    pipe: io.BufferedIOBase,
    *,
    raw: str | None = None,
    rate: Hertz | None = None,
    voltage_scale: float = 1.0,
    current_scale: float = 1.0,
    channels: str = "vi",
) -> Iterator[Waveform]:
    """Read a recording from a pipe, and give each piece as soon as it has arrived.

    Args:
        pipe: Bytes that begin with a WAV header, or are the lines of a CSV file.
        raw: Says that they are bare pairs of little-endian samples instead: "int16", "int32" or
            "float32". As in a WAV file, integers count as fractions of their full scale.
        rate: The sample rate in hertz, if the bytes do not state it.
        voltage_scale: A sample times this gives volts.
        current_scale: A sample times this gives amperes.
        channels: The order of the voltage and the current, "vi" or "iv".

    Yields:
        Consecutive pieces, as a `Locker` takes them. The channels have the shape (samples,), and
        are not yet multiplied by their scales.

    Raises:
        SourceError: If an argument makes no sense.

    Examples:
        >>> import sns_fast
        >>> import io
        >>> import numpy as np
        >>> pipe = io.BytesIO(np.array([[325, 2], [0, 0], [-325, -2]], "<f4").tobytes())
        >>> piece = next(sns_fast.toolkit.read_pipe(pipe, raw="float32", rate=4000))
        >>> piece.current.tolist()
        [2.0, 0.0, -2.0]
    """
    source = describe_file(STANDARD_INPUT, rate, voltage_scale, current_scale, channels)
    if raw is not None:
        if raw not in _RAW_SUBTYPES:
            raise SourceError(f"{STANDARD_INPUT}: raw is {raw!r}, not {', '.join(_RAW_SUBTYPES)}")
        yield from _samples(pipe, source, _RAW_SUBTYPES[raw], None, math.inf)
    elif (magic := pipe.read(4)) == b"RIFF":
        yield from _samples(pipe, source, *_wav_header(pipe, magic))
    else:
        from sns_fast.recordings.waveform_csv import read_csv  # Polars is slow to import.

        for piece in read_csv(_lines(pipe, magic), {}):
            rate = rate or piece.rate
            yield source.interpret(piece.channels, rate, piece.truncated, piece.named)


def _wav_header(pipe: io.BufferedIOBase, magic: bytes) -> tuple[str, Hertz, float]:
    """Read a WAV header, whose first bytes were `magic`, as far as the samples.

    Returns the samples' subtype, their rate, and their size in bytes, which is infinite if unknown.
    """
    header = magic + pipe.read(8)
    while len(chunk := pipe.read(8)) == 8:
        header += chunk
        size = int.from_bytes(chunk[4:], "little")
        if chunk.startswith(b"data") or len(header) + size > _MOST_BYTES:
            break
        header += pipe.read(size + size % 2)
    try:
        with soundfile.SoundFile(io.BytesIO(header)) as audio:
            subtype, rate, channels = audio.subtype, audio.samplerate, audio.channels
    except soundfile.LibsndfileError as error:
        raise Dropped(Reason.UNREADABLE, error.error_string) from None
    if channels != 2 or subtype not in _SAMPLE_BYTES:
        raise Dropped(
            Reason.UNREADABLE,
            f"it has {channels} channel(s) of {subtype}, not two of PCM or floats",
        )
    # A recorder that cannot know the length states none, or about the most that the field holds.
    size = int.from_bytes(header[-4:], "little")
    size_is_known = 0 < size < 2**31 - _MOST_BYTES
    return subtype, rate, size if size_is_known else math.inf


def _samples(
    pipe: io.BufferedIOBase, source: WaveformFile, subtype: str, rate: Hertz | None, left: float
) -> Iterator[Waveform]:
    """Decode pairs of samples as they arrive, until the pipe ends or `left` bytes are read."""
    pair, rest = 2 * _SAMPLE_BYTES[subtype], b""
    while left > 0 and (data := pipe.read1(int(min(_MOST_BYTES, left)))):
        left -= len(data)
        data = rest + data
        whole = len(data) - len(data) % pair
        rest = data[whole:]
        if whole:
            samples, _ = soundfile.read(
                io.BytesIO(data[:whole]),
                dtype="float32",
                format="RAW",
                subtype=subtype,
                endian="LITTLE",
                channels=2,
                samplerate=1,
            )
            yield source.interpret(list(samples.T), rate)


def _lines(pipe: io.BufferedIOBase, begun: bytes) -> Iterator[bytes]:
    """Runs of whole lines, of which the first bytes were already read as `begun`."""
    first = begun
    for line in islice(iter(lambda: pipe.readline(_MOST_BYTES), b""), _FIRST_LINES):
        first += line
        if b"\0" in begun + line or len(first) > _MOST_BYTES:
            raise Dropped(
                Reason.UNREADABLE,
                "it is neither WAV nor lines of text; for bare samples give --raw",
            )
    if first.strip():
        yield first
    rest = b""
    while data := pipe.read1(_MOST_BYTES):
        lines, line_feed, rest = (rest + data).rpartition(b"\n")
        if len(rest) > _MOST_BYTES:
            raise Dropped(Reason.UNREADABLE, "a line has no end")
        if lines.strip():
            yield lines + line_feed
    if rest.strip():
        yield rest

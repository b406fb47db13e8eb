"""Decode one waveform file: FLAC, WAV, NPY or CSV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tokenize import TokenError

import numpy as np
import soundfile

from sns_fast.base.errors import MALFORMED
from sns_fast.base.files import File
from sns_fast.base.units import Array, Bytes, Float32Array, FloatArray, Hertz, Samples
from sns_fast.recordings.source import Dropped, Reason, Waveform

MAX_SAMPLES: Samples = 2**28
AUDIO_SUFFIXES = (".flac", ".wav", ".rf64", ".w64")
SUFFIXES = (*AUDIO_SUFFIXES, ".npy", ".csv")

# libsndfile reads what is left of a cut file, and tells of the cut only in its log.
_WRONG_SIZE = re.compile(r"^[\w ]+: (\d+) \(should be (\d+)\)", re.MULTILINE)
_SIZE_TOLERANCE: Bytes = 8  # Many programs miscount the size of a whole file by this much.
_NO_LENGTH: Samples = 2**63 - 1  # libsndfile gives this length if the header states none.
_BLOCK_SAMPLES: Samples = 2**20


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    """Audio that is read once, from its start.

    soundfile seeks after each read, which fails at the end of a FLAC file that states no length.
    """

    def seekable(self) -> bool:
        return False


@dataclass(frozen=True)
class WaveformFile:
    """A two-channel file, and what its metadata says about it. Calling it reads it."""

    file: File
    rate: Hertz | None = None
    voltage_scale: float = 1.0
    current_scale: float = 1.0
    voltage_first: bool = True
    columns: tuple[tuple[str, str], ...] = ()
    """For a CSV file, pairs of "voltage" or "current" and the name of the column that holds it."""

    def __call__(self) -> Waveform:
        name = str(self.file).lower()
        rate, truncated, named = None, False, False
        if name.endswith(AUDIO_SUFFIXES):
            channels, rate, truncated = read_audio(self.file, channels=2)
        elif name.endswith(".npy"):
            samples = map_npy(self.file)
            _check_length(samples.shape[1])
            channels = as_channels(samples)
        else:
            from sns_fast.recordings.waveform_csv import read_csv  # Polars is slow to import.

            pieces = read_csv([self.file.read_bytes()], dict(self.columns))
            channels, rate, truncated, named = next(pieces)
            _check_length(len(channels[0]))
        return self.interpret(channels, rate, truncated, named)

    def interpret(
        self,
        channels: list[FloatArray],
        rate: Hertz | None,
        truncated: bool = False,
        named: bool = False,
    ) -> Waveform:
        """Make a waveform from what was decoded and what the metadata says.

        Args:
            channels: The two channels, each of shape (samples,).
            rate: The rate that the file itself states, if any. The metadata's rate comes first.
            truncated: Whether the file was cut short.
            named: Whether the file named its channels, which then come as voltage and current.
        """
        rate = self.rate or rate
        if not rate:
            raise Dropped(
                Reason.UNREADABLE,
                "the file has no sample rate, and none was given (sample_rate, or --rate)",
            )
        if named or self.voltage_first:
            voltage, current = channels
        else:
            current, voltage = channels
        scales = self.voltage_scale, self.current_scale
        return Waveform(voltage, current, rate, *scales, truncated=truncated)


def read_audio(file: File, *, channels: int) -> tuple[list[FloatArray], Hertz, bool]:
    """Read a whole audio file that must have so many `channels`.

    Returns:
        Each channel as float32 in [-1, 1), of shape (samples,); the sample rate; and whether the
        file was cut short.
    """
    with open_audio(file, channels=channels) as audio:
        if not has_length(audio):
            return list(_read_to_the_end(audio).T), audio.samplerate, False
        _check_length(audio.frames)
        samples = audio.read(audio.frames, dtype="float32", always_2d=True)
        return list(samples.T), audio.samplerate, len(samples) < audio.frames or is_cut(audio)


def _read_to_the_end(audio: soundfile.SoundFile) -> Float32Array:
    """Read audio whose header has no length, as when its encoder wrote to a pipe."""
    blocks = [audio.read(_BLOCK_SAMPLES, dtype="float32", always_2d=True)]
    while len(blocks[-1]) == _BLOCK_SAMPLES:
        _check_length(len(blocks) * _BLOCK_SAMPLES)
        blocks.append(audio.read(_BLOCK_SAMPLES, dtype="float32", always_2d=True))
    return np.concatenate(blocks)


def has_length(audio: soundfile.SoundFile) -> bool:
    """Whether its header states how many samples it has."""
    return bool(audio.frames != _NO_LENGTH)


def is_cut(audio: soundfile.SoundFile) -> bool:
    """Whether the header states more bytes than the file has."""
    for stated, actual in _WRONG_SIZE.findall(audio.extra_info):
        # A recorder that streams states about the largest size that it can.
        unknown = any(abs(int(stated) - largest) < 2**13 for largest in (2**31, 2**32))
        if int(stated) > int(actual) + _SIZE_TOLERANCE and not unknown:
            return True
    return False


@contextmanager
def open_audio(file: File, *, channels: int) -> Iterator[soundfile.SoundFile]:
    """Open an audio file that must have so many `channels`. Any fault in it raises `Dropped`."""
    try:
        # libsndfile would call a file that cannot be opened just a "system error".
        with (
            file.open() as raw,
            _Stream(raw if file.member else raw.fileno(), closefd=False) as audio,
        ):
            if audio.channels != channels:
                raise Dropped(Reason.UNREADABLE, _about_channels(audio.channels, channels))
            if not audio.frames and "Unknown chunk marker" in audio.extra_info:
                raise Dropped(
                    Reason.UNREADABLE,
                    "its header says that it is empty, as when a recorder stops without closing it",
                )
            yield audio
    except soundfile.LibsndfileError as error:
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise Dropped(Reason.UNREADABLE, f"truncated or not audio ({cause})") from None


def map_npy(file: File) -> Array:
    """Map an NPY file into memory, as real numbers of any dtype and of shape (2, samples).

    Mapping checks the shape that the file states against its size.
    """
    try:
        samples: Array = np.lib.format.open_memmap(file.path, mode="r")
    except (SyntaxError, TokenError, *MALFORMED) as error:
        raise Dropped(Reason.UNREADABLE, f"truncated or not a numeric array ({error})") from None
    single_row_or_column = samples.ndim == 2 and 1 in samples.shape and 2 not in samples.shape
    if samples.ndim == 1 or single_row_or_column:
        raise Dropped(Reason.UNREADABLE, _about_channels(1, 2))
    if samples.ndim != 2 or 2 not in samples.shape or samples.dtype.kind not in "fiu":
        raise Dropped(
            Reason.UNREADABLE, f"{samples.dtype} of shape {samples.shape}, not two real channels"
        )
    return samples if len(samples) == 2 else samples.T


def as_channels(samples: Array) -> list[FloatArray]:
    """Copy each row to float32. A value that is too large becomes infinite, to be refused later."""
    with np.errstate(over="ignore", invalid="ignore"):
        return list(np.array(samples, np.float32))


def _about_channels(found: int, wanted: int) -> str:
    if found == 1:
        return "it holds one channel; the voltage and the current must be in one file"
    return f"{found} channels, not {wanted}"


def _check_length(samples: Samples) -> None:
    if samples > MAX_SAMPLES:
        raise Dropped(Reason.UNREADABLE, f"past the limit of {MAX_SAMPLES:,} samples")

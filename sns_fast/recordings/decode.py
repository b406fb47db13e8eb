"""Decode one waveform file: FLAC, WAV, NPY or CSV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tokenize import TokenError

import numpy as np
import soundfile

from sns_fast.errors import MALFORMED
from sns_fast.recordings.files import File
from sns_fast.recordings.source import Dropped, Reason, Waveform
from sns_fast.units import Array, Hertz

MAX_SAMPLES = 2**28
AUDIO_SUFFIXES = (".flac", ".wav")
SUFFIXES = (*AUDIO_SUFFIXES, ".npy", ".csv")

# libsndfile reads what is left of a cut WAV file, and tells of the cut only in its log.
_SHORT_DATA_CHUNK = re.compile(r"^data : \d+ \(should be \d+\)", re.MULTILINE)


@dataclass(frozen=True)
class WaveformFile:
    """A two-channel file, and what its metadata says about it. Calling it reads it."""

    file: File
    rate: Hertz | None = None
    voltage_scale: float = 1.0
    current_scale: float = 1.0
    voltage_first: bool = True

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
            from sns_fast.recordings.waveform_csv import read_csv  # polars is slow to import

            channels, rate, truncated, named = next(read_csv([self.file.read_bytes()]))
            _check_length(len(channels[0]))
        return self.interpret(channels, rate, truncated, named)

    def interpret(
        self,
        channels: list[Array],
        rate: Hertz | None,
        truncated: bool = False,
        named: bool = False,
    ) -> Waveform:
        """Join decoded channels, their file's own rate and the metadata."""
        if not (rate := self.rate or rate):
            raise Dropped(
                Reason.UNREADABLE,
                "the file has no sample rate, and none was given (sample_rate, or --rate)",
            )
        voltage, current = channels if named or self.voltage_first else channels[::-1]
        scales = self.voltage_scale, self.current_scale
        return Waveform(voltage, current, rate, *scales, truncated=truncated)


def read_audio(file: File, *, channels: int) -> tuple[list[Array], Hertz, bool]:
    """The channels in [-1, 1), the sample rate, and whether the file was cut short."""
    with open_audio(file, channels=channels) as audio:
        _check_length(audio.frames)
        samples = audio.read(dtype="float32", always_2d=True)
        return list(samples.T), audio.samplerate, len(samples) < audio.frames or is_cut(audio)


def is_cut(audio: soundfile.SoundFile) -> bool:
    return bool(_SHORT_DATA_CHUNK.search(audio.extra_info))


@contextmanager
def open_audio(file: File, *, channels: int) -> Iterator[soundfile.SoundFile]:
    try:
        # libsndfile would call a file that cannot be opened just a "system error".
        with (
            file.open() as raw,
            soundfile.SoundFile(raw if file.member else raw.fileno(), closefd=False) as audio,
        ):
            if audio.channels != channels:
                raise Dropped(Reason.UNREADABLE, f"{audio.channels} channel(s), not {channels}")
            yield audio
    except soundfile.LibsndfileError as error:
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise Dropped(Reason.UNREADABLE, f"truncated or not audio ({cause})") from None


def map_npy(file: File) -> Array:
    """The samples as (2, samples). Mapping checks the stated shape against the file's size."""
    try:
        samples: Array = np.lib.format.open_memmap(file.path, mode="r")
    except (SyntaxError, TokenError, *MALFORMED) as error:
        raise Dropped(Reason.UNREADABLE, f"truncated or not a numeric array ({error})") from None
    if samples.ndim != 2 or 2 not in samples.shape or samples.dtype.kind not in "fiu":
        raise Dropped(
            Reason.UNREADABLE, f"{samples.dtype} of shape {samples.shape}, not two real channels"
        )
    return samples if len(samples) == 2 else samples.T


def as_channels(samples: Array) -> list[Array]:
    """A copy in float32. What that cannot hold becomes infinite, and is reported as such."""
    with np.errstate(over="ignore", invalid="ignore"):
        return list(np.array(samples, np.float32))


def _check_length(samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise Dropped(Reason.UNREADABLE, f"past the limit of {MAX_SAMPLES:,} samples")

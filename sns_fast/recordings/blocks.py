"""Read a waveform file of any length a block at a time."""

from collections.abc import Generator, Iterator
from dataclasses import replace

from sns_fast.base.files import File
from sns_fast.base.units import Bytes, Samples
from sns_fast.recordings.decode import (
    AUDIO_SUFFIXES,
    WaveformFile,
    as_channels,
    is_cut,
    map_npy,
    open_audio,
)
from sns_fast.recordings.source import Waveform

_BLOCK_SAMPLES: Samples = 2**18
_BLOCK_BYTES: Bytes = 2**22


def read_blocks(source: WaveformFile | Waveform) -> Generator[Waveform, None, None]:
    """Consecutive pieces of the recording. Raises `Dropped` or `OSError` if it is unreadable."""
    if isinstance(source, Waveform):
        for at in range(0, len(source.voltage), _BLOCK_SAMPLES):
            part = slice(at, at + _BLOCK_SAMPLES)
            yield replace(source, voltage=source.voltage[part], current=source.current[part])
    elif str(source.file).lower().endswith(AUDIO_SUFFIXES):
        with open_audio(source.file, channels=2) as audio:
            while len(samples := audio.read(_BLOCK_SAMPLES, dtype="float32")) > 0:
                yield source.interpret(list(samples.T), audio.samplerate, is_cut(audio))
    elif str(source.file).lower().endswith(".npy"):
        for at in range(0, map_npy(source.file).shape[1], _BLOCK_SAMPLES):
            # Each block is mapped anew, so that the memory of the one before is freed.
            samples = map_npy(source.file)[:, at : at + _BLOCK_SAMPLES]
            yield source.interpret(as_channels(samples), None)
    else:
        yield from _csv_blocks(source)


def _csv_blocks(source: WaveformFile) -> Iterator[Waveform]:
    from sns_fast.recordings.waveform_csv import read_csv  # Polars is slow to import.

    rate = None
    for piece in read_csv(_whole_lines(source.file), dict(source.columns)):
        rate = rate or piece.rate
        yield source.interpret(piece.channels, rate, piece.truncated, piece.named)


def _whole_lines(file: File) -> Iterator[bytes]:
    """The file's bytes in blocks that each end with a line."""
    with file.open() as stream:
        rest = b""
        while len(data := rest + stream.read(_BLOCK_BYTES)) >= _BLOCK_BYTES:
            last_break = max(data.rfind(b"\n"), data.rfind(b"\r"))
            end = last_break + 1 if last_break >= 0 else len(data)
            yield data[:end]
            rest = data[end:]
        if data.strip():
            yield data

"""Read a waveform file of any length a block at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sns_fast.recordings.decode import AUDIO_SUFFIXES, WaveformFile, map_npy, open_audio
from sns_fast.recordings.source import Waveform

_BLOCK_SAMPLES = 2**18
_BLOCK_BYTES = 2**22


def read_blocks(source: WaveformFile | Waveform) -> Iterator[Waveform]:
    """Consecutive pieces of the recording. Raises `Dropped` or `OSError` if it is unreadable."""
    if isinstance(source, Waveform):
        for at in range(0, len(source.voltage), _BLOCK_SAMPLES):
            part = slice(at, at + _BLOCK_SAMPLES)
            yield replace(source, voltage=source.voltage[part], current=source.current[part])
    elif str(source.file).lower().endswith(AUDIO_SUFFIXES):
        with open_audio(source.file, channels=2) as audio:
            while len(samples := audio.read(_BLOCK_SAMPLES, dtype="float32")):
                yield source.interpret(list(samples.T), audio.samplerate)
    elif str(source.file).lower().endswith(".npy"):
        for at in range(0, map_npy(source.file).shape[1], _BLOCK_SAMPLES):
            # A new mapping for each block lets the pages of the last one go.
            samples = np.array(map_npy(source.file)[:, at : at + _BLOCK_SAMPLES], np.float32)
            yield source.interpret(list(samples), None)
    else:
        yield from _csv_blocks(source)


def _csv_blocks(source: WaveformFile) -> Iterator[Waveform]:
    from sns_fast.recordings.waveform_csv import preamble, read_csv

    head, rate = None, None
    with source.file.open() as file:
        while (data := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)).strip():
            channels, own_rate, _, named = read_csv((head or b"") + data)
            if head is None:
                head, rate = preamble(data), own_rate
            yield source.interpret(channels, rate, named=named)

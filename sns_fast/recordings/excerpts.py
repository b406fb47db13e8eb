"""Read one device's run, and a little around it, from a long recording of a whole home."""

import re
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from sns_fast.base.units import Hertz, Samples, Seconds
from sns_fast.recordings.blocks import read_blocks
from sns_fast.recordings.decode import (
    AUDIO_SUFFIXES,
    WaveformFile,
    as_channels,
    has_length,
    map_npy,
    open_audio,
)
from sns_fast.recordings.source import Dropped, Reason, Run, Waveform

LONGEST_RUN: Seconds = 300.0
"""Of a longer run only the beginning is read, since the home's other loads keep changing."""

_MARGIN: Seconds = 6.0  # So much is read before and after a run, to see the home without it.
_BEGINNING: Seconds = 15.0  # So much is read of a run that is too long.
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Excerpt:
    """The run of a device within a file, in seconds from the file's start. Calling it reads it."""

    whole: WaveformFile
    start: Seconds
    end: Seconds

    def __call__(self) -> Waveform:
        name = str(self.whole.file).lower()
        if name.endswith(".npy"):
            samples = map_npy(self.whole.file)
            part = self._part(self.whole.rate or 0, samples.shape[1])
            return self._with_run(self.whole.interpret(as_channels(samples[:, part]), None), part)
        if name.endswith(AUDIO_SUFFIXES):
            with open_audio(self.whole.file, channels=2) as audio:
                if has_length(audio):
                    part = self._part(self.whole.rate or audio.samplerate, audio.frames)
                    audio.seek(part.start)
                    count = min(part.stop, audio.frames) - part.start
                    channels = list(audio.read(count, dtype="float32", always_2d=True).T)
                    return self._with_run(self.whole.interpret(channels, audio.samplerate), part)
        return self._read_from_the_start()

    def _read_from_the_start(self) -> Waveform:
        """Read a file in which we cannot seek, from its start to the end of the run."""
        kept: list[Waveform] = []
        done, rate = 0, 1.0
        with closing(read_blocks(self.whole)) as blocks:
            for block in blocks:
                rate = block.rate
                part = self._part(rate, None)
                own = slice(max(part.start - done, 0), part.stop - done)
                done += len(block.voltage)
                if done > part.start:
                    kept.append(
                        replace(block, voltage=block.voltage[own], current=block.current[own])
                    )
                if done >= part.stop:
                    break
        part = self._part(rate, done)
        voltage = np.concatenate([block.voltage for block in kept])
        current = np.concatenate([block.current for block in kept])
        return self._with_run(
            replace(kept[0], voltage=voltage, current=current, truncated=False), part
        )

    def _part(self, rate: Hertz, length: Samples | None) -> slice:
        """The samples to read of a file that has `length` of them, if that is known."""
        if length is not None and self.start * rate >= length:
            raise Dropped(
                Reason.NO_RUN,
                f"it starts at {self.start:,g} s, and the recording lasts {length / rate:,.1f} s",
            )
        last = self.end + _MARGIN
        if self.end - self.start > LONGEST_RUN:
            last = self.start + _BEGINNING
        return slice(max(round((self.start - _MARGIN) * rate), 0), round(last * rate))

    def _with_run(self, waveform: Waveform, part: slice) -> Waveform:
        return replace(waveform, run=Run(self.start, self.end, part.start / waveform.rate))


def clock_seconds(text: str) -> Seconds | None:
    """The seconds of a time such as 1:23, 1:23.5 or 0:01:23; None if it is written otherwise."""
    match = _CLOCK.fullmatch(text)
    if not match:
        return None
    hours, minutes, seconds = match[1] or "0", match[2], match[3].replace(",", ".")
    return 3600 * float(hours) + 60 * float(minutes) + float(seconds)

"""WHITED (Kahl et al., 2016), whose metadata is in its file names."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from sns_fast.base.errors import SourceError
from sns_fast.base.files import File, Tree
from sns_fast.base.units import FloatArray, Hertz
from sns_fast.recordings.decode import read_audio
from sns_fast.recordings.source import Entry, Source, Waveform

_NAME = re.compile(r"(?P<type>[^_]+)_(?P<model>.+)_r\d+_(?P<kit>mk\d+)_\d{14}\.flac", re.IGNORECASE)
# Each measuring kit has a scale for its voltage and one for its current.
_SCALES = {"MK1": (1033.64, 61.4835), "MK2": (861.15, 60.200), "MK3": (988.926, 60.9562)}
# Folders with these names hold copies and mixtures.
_COPIES = {"experiments", "notused", "mixed"}
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def _originals(tree: Tree) -> list[tuple[PurePosixPath, re.Match[str]]]:
    """The recordings outside the folders of copies, each with the parts of its name."""
    originals = []
    for name in tree:
        match = _NAME.fullmatch(name.name)
        if match and _COPIES.isdisjoint(part.lower() for part in name.parts):
            originals.append((name, match))
    return originals


def recognizes(tree: Tree) -> bool:
    """Whether the files look like WHITED's."""
    return bool(_originals(tree))


def read(tree: Tree, where: str) -> Source:
    """List the top level of recordings, since the folders under it hold copies."""
    originals = _originals(tree)
    top = min((name.parent for name, _ in originals), key=lambda folder: len(folder.parts))
    entries = []
    for name, match in originals:
        if len(name.parent.parts) > len(top.parts):
            continue
        kit = match["kit"].upper()
        if kit not in _SCALES:
            raise SourceError(f"{tree[name]}: the scales of the measuring kit {kit} are unknown")
        device = f"whited/{match['type']}/{match['model']}".lower()
        label = _WORD_BREAK.sub(" ", match["type"])
        entries.append(Entry(name.name, label, device, _Reader(tree[name], *_SCALES[kit])))
    beside = sum(name.parent == top and name.suffix.lower() == ".flac" for name in tree)
    return Source("whited", "whited", entries, unlisted=max(beside - len(entries), 0))


@dataclass(frozen=True)
class _Reader:
    file: File
    voltage_scale: float
    current_scale: float

    def __call__(self) -> Waveform:
        channels, rate, truncated = read_audio(self.file, channels=2)
        # Descriptions of the set disagree on the order of the channels, so the signals decide.
        voltage, current = sorted(channels, key=lambda channel: self._unlike_mains(channel, rate))
        return Waveform(voltage, current, rate, self.voltage_scale, self.current_scale, truncated)

    def _unlike_mains(self, channel: FloatArray, rate: Hertz) -> float:
        """The share by which the worst tenth of a second departs from a mains voltage.

        A tenth of a second holds whole cycles at both 50 and 60 Hz.
        """
        block = max(round(rate / 10), 1)
        levels = channel[: len(channel) // block * block].reshape(-1, block).std(axis=1)
        volts = levels * self.voltage_scale
        return min(float(np.abs(volts / mains - 1).max(initial=0)) for mains in (120, 230))

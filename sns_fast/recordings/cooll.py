"""COOLL (Picon et al., 2016): one file for the voltage and one for the current."""

import re
from dataclasses import dataclass

from sns_fast.base.errors import SourceError
from sns_fast.base.files import File, Tree
from sns_fast.recordings.decode import read_audio
from sns_fast.recordings.source import Entry, Source, Waveform

_SIGNAL = re.compile(r"scenario(?P<channel>[cv])1_(?P<id>\d{1,9})\.flac", re.IGNORECASE)
_APPLIANCE = re.compile(r"(?P<id>\d{1,9}):\s*(?P<device>(?P<type>[^\W_].*)_\d+)_\d+ms")
_APPLIANCES, _SCALES = "appliances_and_action_delays.txt", "scaleFactors.txt"


def recognizes(tree: Tree) -> bool:
    """Whether the files look like COOLL's."""
    return any(_SIGNAL.fullmatch(name.name) or name.name == _APPLIANCES for name in tree)


def read(tree: Tree, where: str) -> Source:
    """Pair the two files of each measurement with its appliance and scales."""
    appliances, scales = (_metadata(tree, name, where) for name in (_APPLIANCES, _SCALES))
    listed = [_APPLIANCE.fullmatch(line) for line in _lines(appliances)]
    factors = _scale_factors(scales)
    signals = {
        (match["channel"].upper(), int(match["id"])): file
        for name, file in tree.items()
        if (match := _SIGNAL.fullmatch(name.name))
    }
    if len(listed) != len(factors) or any(number > len(factors) for _, number in signals):
        raise SourceError(
            f"{scales}: its {len(factors)} lines do not belong to the {len(listed)} measurements "
            f"of {_APPLIANCES} and their files"
        )
    entries = []
    for number, (match, (current_scale, voltage_scale)) in enumerate(
        zip(listed, factors, strict=True), start=1
    ):
        if match is None or int(match["id"]) != number:
            raise SourceError(f"{appliances}: entry {number} is not like '{number}: Drill_1_0ms'")
        if ("V", number) in signals and ("C", number) in signals:
            reader = _Reader(
                signals["V", number], signals["C", number], voltage_scale, current_scale
            )
            device = f"cooll/{match['device']}".lower()
            entries.append(Entry(f"scenarioC1_{number}.flac", match["type"], device, reader))
    if not entries:
        raise SourceError(f"{where}: found no pair of COOLL's scenarioV1_N and scenarioC1_N files")
    return Source("cooll", "cooll", entries, absent=len(listed) - len(entries))


def _metadata(tree: Tree, name: str, where: str) -> File:
    for path, file in tree.items():
        if path.name.lower() == name.lower():
            return file
    raise SourceError(f"{where}: COOLL needs its {name} beside the recordings")


def _lines(file: File) -> list[str]:
    return [line.strip() for line in file.read_text().splitlines() if line.strip()]


def _scale_factors(file: File) -> list[tuple[float, float]]:
    try:
        return [(float(first), float(second)) for first, second in map(str.split, _lines(file))]
    except ValueError:
        raise SourceError(f"{file}: expected a current and a voltage factor on each line") from None


@dataclass(frozen=True)
class _Reader:
    """The two files of one measurement. Calling it reads them."""

    voltage: File
    current: File
    voltage_scale: float
    current_scale: float

    def __call__(self) -> Waveform:
        (voltage,), rate, _ = read_audio(self.voltage, channels=1)
        (current,), _, _ = read_audio(self.current, channels=1)
        both = min(len(voltage), len(current))
        truncated = len(voltage) != len(current)
        return Waveform(
            voltage[:both], current[:both], rate, self.voltage_scale, self.current_scale, truncated
        )

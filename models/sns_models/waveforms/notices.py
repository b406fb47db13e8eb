"""What was noticed while reading recordings, told for one file or gathered over many."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sns_fast.toolkit import Amperes, LockedBlock, Seconds

_IMPLAUSIBLE_AMPERES = 1000
_NOTABLE_OUTAGE: Seconds = 0.1
_NAMED_FILES = 3


@dataclass
class Noticed:
    """The faults of one recording."""

    missing: int = 0
    unpowered: Seconds = 0.0
    peak: Amperes = 0.0
    truncated: bool = False
    swapped: bool = False
    flipped: bool = False
    """Whether the current's sign was corrected."""

    def add(self, block: LockedBlock) -> None:
        """Take in the faults of the recording's next block."""
        self.missing += block.missing
        self.unpowered += block.unpowered
        self.peak = max(self.peak, float(np.abs(block.current).max(initial=0)))
        self.truncated, self.swapped = block.truncated, block.swapped

    def faults(self) -> dict[str, str]:
        """From each fault, in words that follow "3 files", to a note on this recording."""
        found = {}
        if self.missing:
            found["had samples that were not numbers, which were taken as zero"] = (
                f"{self.missing:,} sample(s) were not numbers, and were taken as zero."
            )
        if self.unpowered > _NOTABLE_OUTAGE:
            found["lost the mains voltage for a time, which counts as no current"] = (
                f"{self.unpowered:,.1f} s had no mains voltage, and count as no current."
            )
        if self.truncated:
            found["were cut short, and are read as far as they go"] = (
                "The file was cut short, and is read as far as it goes."
            )
        if self.peak > _IMPLAUSIBLE_AMPERES:
            found[f"pass {_IMPLAUSIBLE_AMPERES:,} A, so check their scale"] = (
                f"The current reaches {self.peak:,.0f} A: check its scale."
            )
        if self.swapped:
            found["had voltage and current swapped, which was corrected"] = (
                "Voltage and current were swapped, which was corrected."
            )
        if self.flipped:
            found["had a reversed probe, whose sign was corrected"] = (
                "The power was negative, so the probe was taken as reversed and its sign was "
                "corrected. If the home feeds the grid, give --generation."
            )
        return found


def gather(faults: Iterable[tuple[str, str]], files: int) -> list[str]:
    """One note for each fault, from pairs of a fault and a file that has it, out of `files`."""
    names = defaultdict(list)
    for fault, name in faults:
        names[fault].append(name)
    notes = []
    for fault, having in names.items():
        listed = ", ".join(having[:_NAMED_FILES])
        if len(having) > _NAMED_FILES:
            listed += f" and {len(having) - _NAMED_FILES:,} more"
        notes.append(f"{len(having):,} of {files:,} files {fault}: {listed}.")
    return notes

"""The signatures of a library as one cycle each, and a description of each label."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sns_fast.auditing.results import DeviceAudit, LabelAudit, Outlier
from sns_fast.base.units import FloatArray, IntArray
from sns_fast.recordings.source import Mark
from sns_fast.signatures.library import Library, Outcome
from sns_fast.signatures.typical import typical_cycle


@dataclass(frozen=True)
class Singles:
    """The signatures in which an appliance works, which are all but those of standby alone.

    A row is a place in `index` and `cycles`, and is not the signature's index in the library.
    """

    library: Library
    index: IntArray
    """Each one's index in the library."""
    cycles: FloatArray
    """Each one's typical cycle: amperes, of shape (singles, samples in a cycle)."""

    @classmethod
    def of(cls, library: Library) -> Self:
        index = [
            at for at, outcome in enumerate(library.kept) if Mark.ONLY_STANDBY not in outcome.marks
        ]
        cycles = np.array([typical_cycle(library, at) for at in index])
        return cls(library, np.array(index, int), cycles.reshape(-1, library.settings.cycle))

    @cached_property
    def recordings(self) -> list[Outcome]:
        return [self.library.recordings[at] for at in self.index]

    @cached_property
    def by_label(self) -> dict[str, IntArray]:
        """The rows of each label."""
        rows = defaultdict(list)
        for row, outcome in enumerate(self.recordings):
            rows[outcome.label].append(row)
        return {label: np.array(own) for label, own in rows.items()}

    @cached_property
    def watts(self) -> FloatArray:
        return self.watts_of(self.cycles)

    def watts_of(self, cycles: FloatArray) -> FloatArray:
        """Measure the active power of each cycle along the last axis, on the library's voltage."""
        return np.asarray(np.mean(cycles * self.library.settings.reference_voltage(1), axis=-1))

    def without(self, rows: Iterable[int]) -> Self:
        rest = np.setdiff1d(np.arange(len(self.index)), list(rows))
        return replace(self, index=self.index[rest], cycles=self.cycles[rest])

    def name(self, row: int) -> str:
        return self.recordings[row].full_name


def rms(cycles: FloatArray) -> FloatArray:
    """Measure the RMS along the last axis. It is never quite 0, so that one can divide by it."""
    return np.asarray(np.maximum(np.sqrt(np.mean(np.square(cycles), axis=-1)), 1e-9))


def describe_labels(singles: Singles, outliers: list[Outlier]) -> dict[str, LabelAudit]:
    """Describe the devices, the power and the outliers of each label."""
    listed = Counter(outcome.label for outcome in singles.library.recordings)
    suspects = Counter(outlier.label for outlier in outliers)
    volts = singles.library.settings.voltage / 2**0.5
    described = {}
    for label, rows in singles.by_label.items():
        watts, amperes = singles.watts[rows], rms(singles.cycles[rows])
        by_device = defaultdict(list)
        for row in rows:
            by_device[singles.recordings[row].device].append(singles.watts[row])
        described[label] = LabelAudit(
            recordings=len(rows),
            dropped=listed[label] - len(rows),
            devices=[
                DeviceAudit(name=name, recordings=len(own), watts=float(np.median(own)))
                for name, own in by_device.items()
            ],
            least_watts=watts.min(),
            watts=float(np.median(watts)),
            most_watts=watts.max(),
            amperes=float(np.median(amperes)),
            power_factor=float(np.median(watts / (volts * amperes))),
            outliers=suspects[label],
        )
    return described

"""Follow one home as its samples arrive."""

import numpy as np
from numpy.typing import ArrayLike

from sns_fast import Recording, SourceError
from sns_fast.toolkit import (
    Change,
    FloatArray,
    Hertz,
    LockedBlock,
    Locker,
    Seconds,
    Waveform,
    faults_named,
    waveform_of,
)
from sns_models.runs import Run
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.logbook import Logbook
from sns_models.waveforms.notices import Noticed
from sns_models.waveforms.rows import Event
from sns_models.waveforms.states import step_finder
from sns_models.waveforms.tracker import Tracker

# A step settles within 1.2 s, and its block ends at most 1.6 s later. Shorter blocks are slower.
_BLOCK: Seconds = 1.5
_BOTH_WAYS = (
    "it draws power at some times and feeds it back at others, so the probe's direction cannot be "
    "told. If the home generates, give --generation"
)


class CycleFollower:
    """Follows cycles that are already on a run's grid, and have the right sign.

    Args:
        run: A waveform model's run.
        generation: Whether the home may feed the grid.
        logbook: Gets the power and the events, for a timeline. Without one, memory stays flat.
    """

    def __init__(self, run: Run, generation: bool, logbook: Logbook | None) -> None:
        self._finder = step_finder(run.facts_as(WaveformFacts).normalization)
        self._tracker = Tracker(run, generation, logbook)
        self._time = 0.0

    def push(self, cycles: FloatArray, edges: FloatArray) -> list[Event]:
        """The events that these cycles settle. The arguments are those of `StepFinder.push`."""
        self._time = float(edges[-1])
        return self._take(self._finder.push(cycles, edges))

    def close(self) -> list[Event]:
        """The last events, with an "end" for each load that still runs."""
        events = self._take(self._finder.close())
        return events + self._tracker.finish(self._time, self._finder.charge)

    def _take(self, changes: list[Change]) -> list[Event]:
        return [event for change in changes for event in self._tracker.take(change)]


class Follower:
    """Takes a home's voltage and current, and tells which loads start and stop.

    `sns_models.follow` makes one, and shows its use. Its events do not depend on the size of the
    pieces. `predict` finds the same runs, but may name them better, since it knows how they end.
    """

    def __init__(
        self,
        run: Run,
        name: str,
        *,
        rate: Hertz | None = None,
        generation: bool = False,
        flip: bool = False,
        reversed_probe: bool | None = None,
        logbook: Logbook | None = None,
    ) -> None:
        self._run, self._name, self._rate = run, name, rate
        self._generation, self._flip, self._logbook = generation, flip, logbook
        self._locker = Locker(run.facts_as(WaveformFacts).normalization, _BLOCK)
        self._known_sign = flip if generation else reversed_probe
        self._cycles: CycleFollower | None = None
        self._both_ways = False
        self._has_events = False
        self._closed = False
        self.noticed = Noticed()
        self.reversed_probe = False
        """Whether the current is being negated."""
        self.turned = False
        """Whether that has changed, after which the home was followed afresh."""

    @property
    def notes(self) -> dict[str, str]:
        """What has been noticed so far: from each kind of fault to a sentence about it."""
        notes = {}
        if self._run.facts.simulated:
            notes["simulated"] = "The model was trained on simulated recordings."
        notes |= self.noticed.faults()
        if self._locker.no_mains:
            notes["no mains"] = f"There has been no mains voltage ({self._locker.no_mains})."
        if self._both_ways:
            notes["both ways"] = f"Power flows both ways: {_BOTH_WAYS}."
        return notes

    def push(self, voltage: ArrayLike, current: ArrayLike) -> list[Event]:
        """Take in the next samples.

        Args:
            voltage: Volts, of shape (samples,). Any number of samples will do.
            current: Amperes at the same moments.

        Returns:
            The events that they settle. Each comes within 3 s of the step that caused it.
        """
        recording = Recording(voltage, current, self._rate or 0)
        return self.push_piece(waveform_of(recording, self._name))

    def push_piece(self, piece: Waveform) -> list[Event]:
        """Take in the next samples, as a reader gives them.

        Args:
            piece: One of those of `sns_fast.toolkit.read_pieces`.

        Returns:
            The events that they settle.
        """
        self._refuse_if_closed()
        with faults_named(self._name):
            blocks = self._locker.push(piece)
        return [event for block in blocks for event in self._take(block)]

    def close(self) -> list[Event]:
        """End the recording.

        Returns:
            The last events, with an "end" for each load that still runs.

        Raises:
            SourceError: If it had no mains voltage, or if power flowed both ways undeclared.
        """
        self._refuse_if_closed()
        self._closed = True
        with faults_named(self._name):
            block = self._locker.close()
        block.edges[-1] = block.duration
        events = self._take(block)
        if self._both_ways:
            raise SourceError(f"{self._name}: power both ways: {_BOTH_WAYS}")
        if self._cycles is not None:
            events += self._cycles.close()
        return self._note_sign(events)

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise SourceError(f"{self._name}: it has been closed")

    def _take(self, block: LockedBlock) -> list[Event]:
        self.noticed.add(block)
        self._both_ways = block.both_ways and not self._generation
        negate = block.reversed if self._known_sign is None else self._known_sign
        events = []
        if self._cycles is None:
            block.edges[0] = 0
        elif negate != self.reversed_probe:
            events, self._cycles, self.turned = self._cycles.close(), None, True
        if self._cycles is None:
            self._cycles = CycleFollower(self._run, self._generation, self._logbook)
        self.reversed_probe = negate
        cycles = np.negative(block.current) if negate else block.current
        if self._logbook is not None:
            self._logbook.meter(cycles, block.edges)
        return self._note_sign(events + self._cycles.push(cycles, block.edges))

    def _note_sign(self, events: list[Event]) -> list[Event]:
        """Pass the events on. A reversed probe is worth a note only once there has been one."""
        self._has_events |= bool(events)
        unexpected = self.reversed_probe != self._flip
        self.noticed.flipped = unexpected and self._has_events and not self._generation
        return events

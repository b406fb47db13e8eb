"""The loads that run, the power that each draws, and the events of their starts and stops."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from sns_fast.toolkit import Amperes, FloatArray, Seconds, Step, Volts, Watts
from sns_models.waveforms.devices import Device
from sns_models.waveforms.logbook import Draw, Logbook
from sns_models.waveforms.rows import Event, tenths
from sns_models.waveforms.states import HARMONICS

GONE = 0.15
"""A load is gone if less than this share of its size is left."""
TRUSTED: Seconds = 900.0
"""For so long a name stands, even if no step bears it out."""
LONGEST_HIDDEN: Seconds = 3600.0
"""The longest run that is named although its start was not seen."""
NOTABLE_SHARE, NOTABLE_WATTS, NOTABLE_ERRORS = 0.03, 1.0, 4.0
"""What is left of a current counts if it passes this share, these watts and so many deviations."""

_STEADIEST_REST: Amperes = 0.1  # The rest drifts at least as much as a load of this size.
_RESHAPING = 0.02  # The variance of a drift in shape, over that of a drift in size.
_MOST_DRIFT = 0.5  # A load's share of a drift adds at most so much to its size.
_LEAST_ROOM = 0.5  # The meter must have room for this share of a hidden load, or it started later.
_MOST_LOADS = 24
_MOST_GROWTHS = 64

Start: TypeAlias = Literal["step", "level", "guess"]
"""A load has a step of its own, is found later by the level, or is read from a sum of loads."""
Stop: TypeAlias = Literal["step", "shared", "lost", "end"]
"""A load has a step of its own, shares a step, is not seen to stop, or outlasts the recording."""


class _Growth(NamedTuple):
    """A moment at which the rest grew."""

    time: Seconds
    amperes: Amperes
    unclaimed: float
    """The charge, in ampere seconds, that no running load had been credited with by then."""


@dataclass(eq=False)
class Load:
    """One run of a device."""

    device: Device
    label: str | None
    name: str
    probability: float
    start: Seconds
    phasors: FloatArray
    variance: FloatArray
    """That of `phasors`."""
    how_started: Start
    doubtful: bool = False
    """Whether it is a guess that is too weak to stand for long."""
    stated: bool = True
    """Whether its power is known well enough to be stated."""
    changes: int = 0
    """The steps that it has taken since its start."""
    joules: float = 0.0
    draws: list[Draw] = field(default_factory=list)
    """Its power from each change to the next. This is kept only for a logbook."""

    def __post_init__(self) -> None:
        self.first = self.phasors
        """Its phasors as it started."""
        self.end: Seconds = self.start
        self.how_stopped: Stop = "end"
        """This and `end` are set when it stops."""

    @property
    def is_guess(self) -> bool:
        return self.how_started == "guess"

    @property
    def seconds(self) -> Seconds:
        """Its length, once it has stopped."""
        return self.end - self.start

    def add(self, step: Step) -> None:
        """Take it to the level that this step leads to."""
        self.phasors = self.phasors + step.phasors
        self.variance = self.variance + step.variance
        self.changes += 1

    def first_event(self, volts: Volts) -> Event:
        return self._event("on", self.start, self.phasors[0] * volts, None)

    def last_event(self, volts: Volts) -> Event:
        watts = self.joules / self.seconds if self.seconds > 0 else self.phasors[0] * volts
        if self.how_stopped == "end":
            return self._event("end", self.end, watts, self.joules)
        return self._event("off", self.end, watts, self.joules)

    def _event(
        self, event: Literal["on", "off", "end"], time: Seconds, watts: Watts, joules: float | None
    ) -> Event:
        return Event(
            event=event,
            time=round(time, 3),
            label=self.label,
            device=self.name,
            start=round(self.start, 3),
            probability=round(self.probability, 3),
            watts=tenths(watts) if self.stated else None,
            watt_hours=round(joules / 3600, 4) if self.stated and joules is not None else None,
        )


class Running:
    """The running loads, and the account of the measured power.

    The level is the sum of the loads' phasors as they were at their steps, the `rest`, and the
    `surplus`. The last is what has drifted or has switched unseen since.

    Args:
        volts: The watts of one ampere of the first phasor.
        generation: Whether the loads may draw more than is measured.
        logbook: Gets the measured power. With one, the finished loads are kept too.
    """

    def __init__(self, volts: Volts, generation: bool, logbook: Logbook | None) -> None:
        self.volts, self.generation, self._logbook = volts, generation, logbook
        self.loads: list[Load] = []
        self.finished: list[Load] = []
        self.base: Load | None = None
        """What ran at the start and has no name. Its power is that of the rest."""
        self.level: FloatArray = np.zeros(2 * HARMONICS)
        self.rest: FloatArray = np.zeros(2 * HARMONICS)
        self.time: Seconds = 0.0
        self._charge = self._unclaimed = 0.0
        self._events: list[Event] = []
        self._bases: list[Load] = []  # Those that have stopped too. A home has only a few.
        # The times at which the rest grew, each by more than at any later time.
        self._growths: deque[_Growth] = deque(maxlen=_MOST_GROWTHS)

    @property
    def devices(self) -> list[Device]:
        return [load.device for load in self.loads]

    @property
    def phasors(self) -> FloatArray:
        """Those of the loads at their steps, of shape (loads, phasors)."""
        return np.array([load.phasors for load in self.loads]).reshape(-1, 2 * HARMONICS)

    @property
    def variances(self) -> FloatArray:
        return np.array([load.variance for load in self.loads]).reshape(-1, 2 * HARMONICS)

    @property
    def surplus(self) -> FloatArray:
        return np.asarray(self.level - self.rest - self.phasors.sum(axis=0))

    def drifts(self, surplus: FloatArray) -> FloatArray:
        """Each load's part of a surplus, (loads, phasors). What they leave is the rest's.

        A load mostly drifts in size, so a part that has its shape is its own. The remainder is
        shared by size.
        """
        sources = np.vstack([self.phasors, self.rest])
        squares = (sources**2).sum(axis=1)
        if squares[-1] > 0 or not self.loads:
            squares[-1] += _STEADIEST_REST**2
        ridge = _RESHAPING * squares.sum() * np.eye(len(sources))
        resized = np.linalg.solve(sources @ sources.T + ridge, sources @ surplus)[:, None] * sources
        shared = np.outer(squares / squares.sum(), surplus - resized.sum(axis=0))
        return np.asarray(resized + shared)[:-1]

    def begin(self, time: Seconds, level: FloatArray) -> None:
        """Begin at the first level, in which a load of any size may be hidden."""
        self.time, self.level = time, level
        self._growths.append(_Growth(time, np.inf, 0.0))

    def advance(self, time: Seconds, charge: float, level: FloatArray) -> None:
        """Share out the energy until `time`.

        The first phasor's integral is then `charge`, and the current has drifted to `level`.
        """
        earlier, self.level = self.level, level
        seconds = time - self.time
        if seconds <= 0:
            return
        measured = (charge - self._charge) / seconds
        sizes = self.phasors[:, 0].clip(0)
        # The mean current lay on the way from the one level to the other, where its power says.
        moved = level - earlier
        back = np.clip((level[0] - measured) / moved[0], 0, 1) if moved[0] else 0
        surplus = self.surplus - back * moved
        surplus[0] = measured - self.rest[0] - self.phasors[:, 0].sum()
        drift = self.drifts(surplus)[:, 0]
        amperes = sizes + drift.clip(-sizes, _MOST_DRIFT * sizes)
        if not self.generation and amperes.sum() > max(measured, 0):
            amperes *= max(measured, 0) / amperes.sum()
        for load, own in zip(self.loads, amperes.tolist(), strict=True):
            self._credit(load, self.time, time, own)
        unclaimed = max(measured - float(amperes.sum()), 0)
        self._unclaimed += unclaimed * seconds
        if self.base is not None:
            self._credit(self.base, self.time, time, unclaimed)
        if self._logbook is not None:
            self._logbook.measured.append(Draw(self.time, time, measured * self.volts))
        self.time, self._charge = time, charge

    def start(self, load: Load) -> None:
        """Start a load. If too many run, the smallest makes room, and a nameless one first."""
        if len(self.loads) >= _MOST_LOADS:
            self.give_up(min(self.loads, key=lambda old: (old.label is not None, old.phasors[0])))
        self.loads.append(load)
        self._events.append(load.first_event(self.volts))

    def start_base(self, load: Load) -> None:
        self.base = load
        self._bases.append(load)
        self._events.append(load.first_event(self.volts))

    def stop(self, load: Load, how: Stop) -> None:
        """End a load at the present time."""
        if load is self.base:
            self.base = None
        else:
            self.loads.remove(load)
        load.end, load.how_stopped = self.time, how
        load.device.last_seen = self.time
        if how == "step" and load.how_started != "level":
            load.device.history.add_run(load.start, load.end, load.changes)
        else:
            load.device.history.add_doubtful_run()
        self._events.append(load.last_event(self.volts))
        if self._logbook is not None:
            self.finished.append(load)

    def shrink(self, load: Load, step: Step) -> None:
        """Take a fall from a load, which stops if nothing is left of it."""
        noise = NOTABLE_ERRORS * np.sqrt(step.variance[0] + load.variance[0])
        least = max(noise, NOTABLE_SHARE * load.phasors[0])
        load.add(step)
        if load.phasors[0] <= least:
            self.give_up(load)

    def give_up(self, load: Load) -> None:
        """End a load, and count its current as a part of the rest."""
        self.grow_rest(load.phasors)
        self.stop(load, "lost")

    def grow_rest(self, phasors: FloatArray) -> None:
        self.rest = self.rest + phasors
        while self._growths and self._growths[-1].amperes <= phasors[0]:
            self._growths.pop()
        if phasors[0] > NOTABLE_WATTS / self.volts:
            self._growths.append(_Growth(self.time, phasors[0], self._unclaimed))

    def when_rest_grew(self, amperes: Amperes) -> Seconds:
        """The last time at which the rest grew by more than this, as far as is remembered."""
        times = [growth.time for growth in self._growths if growth.amperes > amperes]
        return times[-1] if times else self._growths[0].time

    def take_from_rest(self, load: Load) -> None:
        """Report a whole run that was hidden in the rest from its start until now."""
        amperes = min(load.phasors[0], self.rest[0])
        if not self.generation:
            amperes = self._fit_into_rest(load, amperes)
        self.rest = self.rest - load.phasors
        self.start(load)
        self._credit(load, load.start, self.time, amperes)
        # A base load was credited with this energy, even if it has stopped since.
        for base in self._bases:
            start, end = max(load.start, base.start), self.time if base is self.base else base.end
            if start < end:
                self._credit(base, start, end, -amperes)
        self.stop(load, "step")

    def end_all(self) -> None:
        for load in [*self.loads, self.base]:
            if load is not None:
                self.stop(load, "end")

    def take_events(self) -> list[Event]:
        """The events since the last call."""
        events, self._events = self._events, []
        return events

    def _fit_into_rest(self, load: Load, amperes: Amperes) -> Amperes:
        """As much of a hidden load's current as the meter had room for since its start.

        If that is far too little, the rest has crept up since, and the start is moved to later.
        """
        earlier = [growth for growth in self._growths if growth.time <= load.start]
        room = self._unclaimed - earlier[-1].unclaimed
        charge = amperes * (self.time - load.start)
        if charge <= room:
            return amperes
        if room > _LEAST_ROOM * charge:
            return amperes * room / charge
        load.start = self.time - float(room / amperes)
        return amperes

    def _credit(self, load: Load, start: Seconds, end: Seconds, amperes: Amperes) -> None:
        """Count so much of the first phasor, for this time, as a load's."""
        watts = float(amperes * self.volts)
        load.joules += watts * (end - start)
        if self._logbook is not None:
            load.draws.append(Draw(start, end, watts))

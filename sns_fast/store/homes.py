"""Read a store of homes: any stretch of any home, and what each appliance did in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sns_fast.base.errors import StoreError, suggest
from sns_fast.base.units import Float32Array, IntArray, PathName, RecordArray, Seconds
from sns_fast.homes.config import WINDOW
from sns_fast.homes.playing import Player
from sns_fast.homes.records import BACKGROUND, EVENT, EVENT_COLUMNS
from sns_fast.homes.stand_ins import with_stand_ins
from sns_fast.mixtures.recipes import Recipes
from sns_fast.mixtures.rendering import Renderer
from sns_fast.recordings.source import Recording
from sns_fast.store.homes_layout import POWER, HomesHeader
from sns_fast.store.reader import BaseReader, StoreReader
from sns_fast.store.split_arrays import split_array

_SECONDS_AT_ONCE = 60
_SILENCE: Seconds = 1.0


@dataclass(frozen=True)
class Piece:
    """A stretch of a home's waveform. `Home.pieces` yields these."""

    start: Seconds
    """The time of its first sample, in seconds from the home's start."""
    voltage: Float32Array
    """The voltage in volts, of shape (samples,)."""
    current: Float32Array
    """The current in amperes, of shape (samples,)."""


@dataclass(frozen=True)
class HomePower:
    """The mean active power of a home in each second, in watts. `Home.power` returns this.

    The labels and the background add up to the aggregate exactly.
    """

    aggregate: Float32Array
    """The power of the whole home, of shape (seconds,)."""
    power: Float32Array
    """The power of each label, of shape (seconds, labels). It is 0 if the home lacks the label."""
    background: Float32Array
    """The power of the loads that have no label, of shape (seconds,)."""


@dataclass(frozen=True)
class ApplianceRun:
    """One run of an appliance, through all its stages. `Home.runs` lists these."""

    label: str
    """The appliance's label."""
    on: Seconds
    """When it is switched on, from the home's start. It is 0 if it is already on at the start."""
    off: Seconds
    """When it is switched off, from the home's start."""


class Home:
    """One synthetic home, such as `homes["home_1"]`.

    Every time is in seconds from the home's start, and is rounded to the nearest sample.

    Examples:
        >>> import sns_fast
        >>> home = sns_fast.open_homes("homes.zarr")["home_1"]
        >>> home.rate
        4000
        >>> home.current(60, 62).shape  # two seconds, from the second minute
        (8000,)
        >>> home.power(0, 600).aggregate.shape  # the watts in each second of ten minutes
        (600,)
    """

    def __init__(self, homes: "Homes", number: int, name: str) -> None:
        self._homes, self._number, self._info = homes, number, homes.header.homes[name]
        self.name = name
        """The home's name in its store, such as "home_1"."""
        self.split = self._info.split
        """The split that all its devices are from."""
        self.devices = self._info.devices
        """A `HomeDevice` for each label that it has."""
        self.labels = homes.labels
        """The store's labels, in the order of the columns of `HomePower.power`."""
        self.seconds = homes.seconds
        """The length of the home, in seconds."""
        self.rate = homes.rate
        """The number of samples in a second."""

    def __repr__(self) -> str:
        return f"<Home {self.name}: {self.seconds:,} s, {len(self.devices)} {self.split} devices>"

    def current(self, start: Seconds = 0, stop: Seconds | None = None) -> Float32Array:
        """Read a stretch of the home's current.

        Args:
            start: The second at which the stretch begins.
            stop: The second at which it ends. By default, that is the home's end.

        Returns:
            The current of the whole home in amperes, of shape (samples,).
        """
        return self._current(self._samples(start, stop))

    def voltage(self, start: Seconds = 0, stop: Seconds | None = None) -> Float32Array:
        """Give a stretch of the home's voltage, which is a sine with a peak at the time 0.

        Args:
            start: The second at which the stretch begins.
            stop: The second at which it ends. By default, that is the home's end.

        Returns:
            The voltage in volts, of shape (samples,).
        """
        return self._voltage(self._samples(start, stop))

    def pieces(
        self, seconds: Seconds = 60.0, *, start: Seconds = 0, stop: Seconds | None = None
    ) -> Iterator[Piece]:
        """Read the waveform piece by piece, as a meter would deliver it. This needs little memory.

        Args:
            seconds: The length of each piece. The last piece may be shorter.
            start: The second at which the first piece begins.
            stop: The second at which the last piece ends. By default, that is the home's end.

        Yields:
            Each `Piece`, with its start in seconds, its volts and its amperes. The samples do not
            depend on the length of the pieces.

        Examples:
            >>> import sns_fast
            >>> home = sns_fast.open_homes("homes.zarr")["home_1"]
            >>> [(piece.start, len(piece.current)) for piece in home.pieces(2, stop=5)]
            [(0.0, 8000), (2.0, 8000), (4.0, 4000)]
        """
        samples, size = self._samples(start, stop), round(seconds * self.rate)
        if size < 1:
            raise ValueError("a piece must be at least one sample long")
        step = size * max(_SECONDS_AT_ONCE * self.rate // size, 1)
        for first in range(0, len(samples), step):
            block = samples[first : first + step]
            voltage, current = self._voltage(block), self._current(block)
            for at in range(0, len(block), size):
                yield Piece(block[at] / self.rate, voltage[at : at + size], current[at : at + size])

    def loads(
        self, start: Seconds = 0, stop: Seconds | None = None
    ) -> dict[str | None, Float32Array]:
        """Take a stretch of the current apart into the current of each appliance.

        Args:
            start: The second at which the stretch begins.
            stop: The second at which it ends. By default, that is the home's end.

        Returns:
            A mapping from each of the home's labels to its current in amperes, of shape (samples,).
            The key None holds the background. The currents add up to `current` exactly.

        Examples:
            >>> import sns_fast
            >>> home = sns_fast.open_homes("homes.zarr")["home_1"]
            >>> loads = home.loads(60, 62)
            >>> bool((sum(loads.values()) == home.current(60, 62)).all())
            True
        """
        samples = self._samples(start, stop)
        loads: dict[str | None, Float32Array] = {
            label: self._render(samples, self.labels.index(label)) for label in self.devices
        }
        return loads | {None: self._render(samples, BACKGROUND)}

    def power(self, start: int = 0, stop: int | None = None) -> HomePower:
        """Read the true power in each second.

        Args:
            start: The whole second at which the stretch begins.
            stop: The whole second at which it ends. By default, that is the home's end.

        Returns:
            The watts of the whole home and of the background, of shape (seconds,), and those of
            each label, of shape (seconds, labels).

        Examples:
            Add up the energy that each label uses in the first ten minutes.

            >>> import sns_fast
            >>> home = sns_fast.open_homes("homes.zarr")["home_1"]
            >>> watt_hours = home.power(0, 600).power.sum(axis=0) / 3600
            >>> watt_hours.shape == (len(home.labels),)
            True
        """
        samples = self._samples(start, stop)
        if samples.start % self.rate or samples.stop % self.rate:
            raise ValueError("power is read from and until whole seconds")
        first = self._number * self.seconds
        rows = slice(first + samples.start // self.rate, first + samples.stop // self.rate)
        return HomePower(*(self._homes.arrays[path].read(rows) for path in POWER))

    def runs(self) -> list[ApplianceRun]:
        """List when the appliances run.

        Returns:
            Each run's label, and its on and off times in seconds. The runs are sorted by their on
            times.

        Examples:
            >>> import sns_fast
            >>> runs = sns_fast.open_homes("homes.zarr")["home_1"].runs()
            >>> minutes = [(run.off - run.on) / 60 for run in runs if run.label == "fridge"]
            >>> min(minutes) > 0
            True
        """
        runs, events = [], self.events
        # A recording may begin with standby or warm-up, which does not count as on.
        switched_on = events["start"] + self._homes.lead_ins[events["signature"]]
        for label in self.devices:
            own = events["label"] == self.labels.index(label)
            if not own.any():
                continue
            # An event begins a new run if all of the label's earlier events have stopped by then.
            stop = np.maximum.accumulate(events["stop"][own])
            firsts = np.flatnonzero(np.append(True, events["start"][own][1:] > stop[:-1]))
            on = np.minimum.reduceat(switched_on[own], firsts).clip(0) / self.rate
            off = np.maximum.reduceat(stop, firsts) / self.rate
            times = zip(on.tolist(), off.tolist(), strict=True)
            runs += [ApplianceRun(label, begin, end) for begin, end in times if begin < end]
        return sorted(runs, key=lambda run: run.on)

    def held_back(self, seconds: Seconds = 5.0) -> list[Recording]:
        """Make recordings of this home's devices, from signatures that no home plays.

        Use them to teach a model the devices, as `sns_models.adapt` does. Each recording is of one
        device alone, with the size and the grid that it has in this home. It has a second of
        silence before and after its run.

        Args:
            seconds: The length of the run, including its start.

        Returns:
            A `Recording` of each device that has such a signature, with its volts and amperes.

        Examples:
            >>> import sns_fast
            >>> home = sns_fast.open_homes("homes.zarr")["home_1"]
            >>> recording = home.held_back(seconds=5)[0]
            >>> recording.label in home.devices, len(recording.current) / recording.rate
            (True, 7.0)
        """
        library = self._homes.renderer.library
        settings = library.settings
        silence = settings.cycles(_SILENCE) * settings.cycle
        stop = silence + settings.cycles(seconds) * settings.cycle
        renderer = Renderer(library, stop + silence)
        recordings = []
        for label, device in self.devices.items():
            if device.held_back is None:
                continue
            load = (device.held_back, silence, stop, device.gain, 0, self._info.grid)
            recipe = Recipes(*([[value]] for value in load))
            # Only int32 keeps a negative seed as it is. From any other type, it would become -1.
            recipe.variant = np.array([[device.variant]], np.int32)
            recipe.variety = [[self._info.variety]]
            voltage, current = settings.reference_voltage(renderer.cycles), renderer.current(recipe)
            recordings.append(Recording(voltage, current[0], settings.rate, label, device.name))
        return recordings

    @property
    def events(self) -> RecordArray:
        """The home's events, as records of shape (events,). `docs/store.md` lists their columns."""
        return self._player.events

    def recipes(self, windows: range) -> Recipes:
        """Get the recipes of some of the home's windows, which last ten seconds each.

        Args:
            windows: The numbers of the windows, counted from 0, as a range with a step of 1.

        Returns:
            Recipes of shape (windows, slots), which `Homes.renderer` renders.
        """
        if windows.step != 1 or not 0 <= windows.start <= windows.stop <= self.seconds // WINDOW:
            raise ValueError(f"{self.name} has the windows from 0 to {self.seconds // WINDOW:,}")
        return self._player.recipes(windows)

    @cached_property
    def _player(self) -> Player:
        return self._homes.player(self._number)

    def _samples(self, start: Seconds, stop: Seconds | None) -> range:
        stop = self.seconds if stop is None else stop
        if not 0 <= start <= stop <= self.seconds:
            raise ValueError(
                f"{self.name} lasts from 0 to {self.seconds:,} s, not from {start:,} to {stop:,}"
            )
        return range(round(float(start) * self.rate), round(float(stop) * self.rate))

    def _voltage(self, samples: range) -> Float32Array:
        settings = self._homes.config.normalize
        lead = samples.start % settings.cycle
        cycles = -(-(lead + len(samples)) // settings.cycle)
        return settings.reference_voltage(cycles)[lead : lead + len(samples)]

    def _current(self, samples: range) -> Float32Array:
        if "current" not in self._homes.arrays:
            return self._render(samples, None)
        first = self._number * self.seconds * self.rate
        return self._homes.arrays["current"].read(
            slice(first + samples.start, first + samples.stop)
        )

    def _render(self, samples: range, label: int | None) -> Float32Array:
        """Compute the current of one label, or with None that of the whole home."""
        renderer = self._homes.renderer
        first, lead = divmod(samples.start, renderer.window)
        windows = range(first, -(-samples.stop // renderer.window))
        current = renderer.current(self._player.recipes(windows, label))
        return current.reshape(-1)[lead : lead + len(samples)]


class Homes(Mapping[str, Home]):
    """The homes of a store. It maps each name to a `Home`.

    `open_homes` returns one. Nothing of a home is read until you ask for it.

    Examples:
        >>> import sns_fast
        >>> homes = sns_fast.open_homes("homes.zarr")
        >>> {name: home.split for name, home in homes.items()}
        {'home_1': 'train', 'home_2': 'test', 'home_3': 'validation'}
    """

    def __init__(self, reader: StoreReader, header: HomesHeader) -> None:
        self._reader, self.header, self.config = reader, header, reader.config
        self._numbers = {name: number for number, name in enumerate(header.homes)}
        self._infos = list(header.homes.values())
        self.labels = header.labels
        """The labels, in the order of the columns of `HomePower.power`."""
        self.seconds = header.seconds
        """The length of each home, in seconds."""
        self.rate = header.rate
        """The number of samples in a second."""
        self.start = header.start
        """The Unix second at which every home begins."""
        self.simulated = header.simulated
        """Whether any recording came from the simulator. The homes are always synthetic."""
        self.location = reader.files.address
        """The store's absolute path or URL."""
        self.fingerprint = reader.fingerprint
        """The digest of the store's contents."""
        self.arrays = {
            path: split_array(reader.files, reader.specs[path], reader.fingerprint)
            for paths in header.rendered().values()
            for path in paths
        }

    def __getitem__(self, name: str) -> Home:
        if name not in self._numbers:
            raise KeyError(f"no home is named {name!r}: {suggest(str(name), self._numbers)}")
        return Home(self, self._numbers[name], name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __repr__(self) -> str:
        return f"<Homes: {len(self):,} of {self.seconds:,} s with {len(self.labels)} labels>"

    @cached_property
    def renderer(self) -> Renderer:
        """Renders the homes' recipes. Its library is the store's, followed by the stand-ins."""
        library = with_stand_ins(self._reader.library, self._reader.array("stand_ins").read())
        return Renderer(library, self.header.sizes.window)

    @cached_property
    def lead_ins(self) -> IntArray:
        """For each signature, the number of samples before its first cycle that counts as on."""
        library = self.renderer.library
        cycles = [library.on[library.cycles_of(index)].argmax() for index in range(len(library))]
        return np.array(cycles) * library.settings.cycle

    def player(self, number: int) -> Player:
        """Read the events of one home.

        Args:
            number: The home's place in the store, from 0.

        Returns:
            An object that turns those events into recipes and power.
        """
        info = self._infos[number]
        rows = slice(info.first_event, info.first_event + info.events)
        events = np.zeros(info.events, EVENT)
        for name in EVENT_COLUMNS:
            events[name] = self._reader.array(f"events/{name}").read(rows)
        try:
            return Player(self.renderer, events)
        except ValueError as error:
            raise StoreError(f"{self._reader.files.location}/events: {error}") from None


def open_homes(store: PathName) -> Homes:
    """Open a finished store of homes, as `generate_homes` makes it.

    Args:
        store: A folder, a zip archive, or a URL that starts with s3:// or gs://.

    Returns:
        A mapping from names, such as "home_1", to each `Home`. If the store was made with
        `recipes_only`, the currents are computed when they are read.

    Raises:
        StoreError: If the store is absent, unfinished, damaged or of another kind.

    Examples:
        >>> import sns_fast
        >>> home = sns_fast.open_homes("homes.zarr")["home_1"]
        >>> current, voltage = home.current(0, 10), home.voltage(0, 10)
        >>> current.shape, voltage.shape
        ((40000,), (40000,))
    """
    header = BaseReader(store).header
    if not isinstance(header, HomesHeader):
        raise StoreError(f"{store}: holds no homes; `sns-fast homes` makes them")
    return Homes(StoreReader(store), header)

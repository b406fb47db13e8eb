"""Render any windows of a home from its events, with the renderer of mixtures."""

import numpy as np

from sns_fast.base.units import Float32Array, Int32Array, RecordArray
from sns_fast.homes.config import WINDOW
from sns_fast.homes.records import BACKGROUND
from sns_fast.kernels.events import assign_slots, fill_windows
from sns_fast.mixtures.recipes import Recipes, no_loads
from sns_fast.mixtures.rendering import Renderer

POWER_GRID = 2.0**-5
"""Every power is a multiple of so many watts, so that the appliances add up exactly in float32."""

_WINDOWS_AT_ONCE = 2048
_FARTHEST_SAMPLE = 2**56


class Player:
    """The events of one home, and the renderer that plays them in windows of `WINDOW` seconds."""

    def __init__(self, renderer: Renderer, events: RecordArray) -> None:
        self.renderer, self.events = renderer, events
        self._labels = len(renderer.library.targets)
        self._check()
        self._start, self._stop = events["start"].copy(), events["stop"].copy()

    def recipes(self, windows: range, label: int | None = None) -> Recipes:
        """A recipe for each of these windows: of all loads, or of those with one label."""
        return self._fill(windows, label)[0]

    def fill_power(self, windows: range, power: Float32Array) -> None:
        """Fill `power[label, second]` with watts. The row after the labels is the background's."""
        for first in range(0, len(windows), _WINDOWS_AT_ONCE):
            recipes, labels = self._fill(windows[first : first + _WINDOWS_AT_ONCE], None)
            labels[labels == BACKGROUND] = self._labels
            part = np.zeros((len(power), len(recipes) * WINDOW), np.float32)
            self.renderer.add_power(recipes, labels, self.renderer.cycles // WINDOW, part)
            part *= 1 / POWER_GRID
            np.rint(part, out=part)
            np.multiply(part, POWER_GRID, out=power[:, first * WINDOW :][:, : part.shape[1]])

    def _fill(self, windows: range, label: int | None) -> tuple[Recipes, Int32Array]:
        renderer, window = self.renderer, self.renderer.window
        begun = self._start.searchsorted(windows.stop * window)
        events = self.events[np.flatnonzero(self._stop[:begun] > windows.start * window)]
        if label is not None:
            events = events[events["label"] == label]
        slots = np.empty(len(events), np.int64)
        shape = (len(windows), max(assign_slots(events, window, slots), 1))
        loads, labels = no_loads(shape), np.zeros(shape, np.int32)
        fill_windows(renderer.bank, events, slots, renderer.cycles, windows.start, loads, labels)
        return Recipes.of_loads(loads), labels

    def _check(self) -> None:
        """Refuse events that are out of range, since the kernels check no bounds."""
        events, library = self.events, self.renderer.library
        start, stop, signature = events["start"], events["stop"], events["signature"]
        if not ((signature >= 0) & (signature < len(library))).all():
            raise ValueError("an event's signature is not in the library")
        if not ((events["label"] >= BACKGROUND) & (events["label"] < self._labels)).all():
            raise ValueError("an event's label is unknown")
        in_range = (start > -_FARTHEST_SAMPLE) & (start < stop) & (stop < _FARTHEST_SAMPLE)
        on_cycles = start % library.settings.cycle == 0
        in_order = np.diff(start) >= 0
        if not (in_range.all() and on_cycles.all() and in_order.all()):
            raise ValueError("events must start in order, on whole cycles, and before they stop")
        steady = library.steady.end[signature] > library.steady.begin[signature]
        if not (steady & (events["walk"] >= 0)).all():
            raise ValueError("an event must be sustained")

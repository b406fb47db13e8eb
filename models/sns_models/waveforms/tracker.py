"""Explain each change of a home's current: which load started, stopped or went to another level."""

import numpy as np

from sns_fast.toolkit import Change, Seconds
from sns_models.runs import Run
from sns_models.waveforms.corrections import correct_by_level
from sns_models.waveforms.falls import explain_fall
from sns_models.waveforms.first_level import explain_first_level
from sns_models.waveforms.hindsight import write_in_hindsight
from sns_models.waveforms.logbook import Logbook
from sns_models.waveforms.rises import explain_rise
from sns_models.waveforms.rows import Event
from sns_models.waveforms.scene import Scene

# A step is a rise if at least this share of it is in phase with the voltage.
_IN_PHASE = 0.3


class Tracker:
    """Keeps the running loads and the devices of one home, from change to change.

    Args:
        run: A waveform model's run.
        generation: Whether the home may feed the grid.
        logbook: Gets the measured power, and in the end every run. Without one, memory stays flat.
    """

    def __init__(self, run: Run, generation: bool, logbook: Logbook | None) -> None:
        self._scene, self._logbook = Scene(run, generation, logbook), logbook

    def take(self, change: Change) -> list[Event]:
        """Take in the next change, and give the events that it causes."""
        scene, running, step = self._scene, self._scene.running, change.step
        if step is not None and step.is_first:
            running.begin(change.time, change.level)
            explain_first_level(scene, step)
            return running.take_events()

        before = change.level if step is None else change.level - step.phasors
        running.advance(change.time, change.charge, before)
        if step is not None:
            if step.phasors[0] > _IN_PHASE * np.linalg.norm(step.phasors):
                explain_rise(scene, step)
            else:
                explain_fall(scene, step)
        running.level = change.level
        correct_by_level(scene, step)
        return running.take_events()

    def finish(self, time: Seconds, charge: float) -> list[Event]:
        """End the recording, and give an "end" for each load that still runs.

        `charge` is the integral of the first phasor until `time`, as in a `Change`.
        """
        running = self._scene.running
        running.advance(time, charge, running.level)
        running.end_all()
        if self._logbook is not None:
            write_in_hindsight(self._scene, self._logbook)
        return running.take_events()

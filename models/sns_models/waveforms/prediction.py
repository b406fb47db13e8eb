"""From a raw recording to a timeline of appliances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import sns_fast
from sns_fast.toolkit import (
    Hertz,
    PathName,
    Progress,
    Waveform,
    faults_named,
    name_of_recording,
    read_pieces,
    silent,
)
from sns_models.runs import Run, RunError
from sns_models.tasks import Options
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.follower import Follower
from sns_models.waveforms.logbook import Logbook
from sns_models.waveforms.results import Timeline
from sns_models.waveforms.timeline import make_timeline

_STEPS_TO_A_WINDOW = 5  # A timeline gives the measured power in steps of this part of a window.


@dataclass(frozen=True)
class PredictOptions(Options):
    """See `sns_models.predict`."""

    rate: Hertz | None = None
    voltage_scale: float = 1.0
    current_scale: float = 1.0
    channels: str = "vi"
    flip: bool = False
    generation: bool = False


def predict(
    run: Run, recording: PathName | sns_fast.Recording, options: PredictOptions, progress: Progress
) -> Timeline:
    """What `sns_models.predict` does for a waveform model."""
    if isinstance(recording, list | tuple):
        raise RunError(f"{run.path}: a waveform model takes one recording at a time")
    name = "arrays" if isinstance(recording, sns_fast.Recording) else str(recording)
    if isinstance(recording, sns_fast.Recording):
        for key in ("rate", "voltage_scale", "current_scale", "channels"):
            if getattr(options, key) != getattr(PredictOptions, key):
                raise RunError(f"{key} describes a file, and does not apply to a Recording")
    read = partial(
        read_pieces,
        recording,
        rate=options.rate,
        channels=options.channels,
        voltage_scale=options.voltage_scale,
        current_scale=options.current_scale,
    )
    facts = run.facts_as(WaveformFacts)
    step = max(facts.window // facts.normalization.cycle // _STEPS_TO_A_WINDOW, 1)
    follower, logbook = follow_to_the_end(
        run,
        read,
        name_of_recording(recording),
        step,
        generation=options.generation,
        flip=options.flip,
        progress=progress,
    )
    notes = list(follower.notes.values())
    return make_timeline(
        logbook, name, notes, simulated=run.facts.simulated, generation=options.generation
    )


def follow_to_the_end(
    run: Run,
    read: Callable[[], Iterator[Waveform]],
    name: str,
    step: int,
    *,
    generation: bool,
    flip: bool = False,
    progress: Progress = silent,
) -> tuple[Follower, Logbook]:
    """Follow a whole recording with its probe the right way round.

    Args:
        run: A waveform model's run.
        read: Gives the recording's pieces from its start. It is called a second time only if the
            start misleads about the probe's direction.
        name: The recording's name, for an error.
        step: The cycles in each step of the logbook's measured power.
        generation: Whether the home may feed the grid. The sign is then not checked.
        flip: Whether the user says that the probe is reversed.
        progress: Is told the seconds that have been read.
    """
    settings = run.facts_as(WaveformFacts).normalization

    def follow(reversed_probe: bool | None) -> tuple[Follower, Logbook]:
        logbook, seconds = Logbook(settings, step), 0.0
        follower = Follower(
            run,
            name,
            generation=generation,
            flip=flip,
            reversed_probe=reversed_probe,
            logbook=logbook,
        )
        with faults_named(name):
            for piece in read():
                follower.push_piece(piece)
                seconds += len(piece.voltage) / piece.rate
                progress("seconds read", int(seconds), 0)
        follower.close()
        return follower, logbook

    follower, logbook = follow(None)
    if follower.turned:
        return follow(follower.reversed_probe)
    return follower, logbook

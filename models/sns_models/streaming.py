"""Follow a home live, from samples that are pushed or from a pipe."""

import io
import math
from collections.abc import Callable, Iterator

from sns_fast.toolkit import STANDARD_INPUT, Hertz, PathName, faults_named, read_pipe
from sns_models.finding import ModelLike
from sns_models.loading import load_run
from sns_models.runs import Run, RunError
from sns_models.verbs import running
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.follower import Follower
from sns_models.waveforms.rows import Event


def follow(
    run: PathName | Run,
    rate: Hertz,
    *,
    generation: bool = False,
    flip: bool = False,
    model: ModelLike | None = None,
) -> Follower:
    """Make an object that takes a home's samples, and tells which loads start and stop.

    Its memory stays flat, and its events do not depend on the size of the pieces.

    Args:
        run: A waveform model's run, or its folder.
        rate: The samples in a second.
        generation: The home may feed the grid, so the current's sign is not corrected.
        flip: With `generation`: the probe is reversed.
        model: For a run of your own network: its class, or `FILE.py:CLASS`.

    Returns:
        A `Follower`. Its `push(voltage, current)` and `close()` return lists of `Event`.

    Examples:
        >>> import numpy as np
        >>> import sns_models
        >>> time = np.arange(6 * 4000) / 4000
        >>> voltage = 311 * np.cos(2 * np.pi * 50 * time)
        >>> current = np.where((time >= 2) & (time < 4), voltage / 24, 0)  # 2 kW for two seconds
        >>> follower = sns_models.follow("run", rate=4000)
        >>> events = follower.push(voltage, current) + follower.close()
        >>> [(event.event, round(event.time)) for event in events]
        [('on', 2), ('off', 4)]
    """
    run = _waveform_run(run, model)
    if not 0 < rate < math.inf:
        raise RunError(f"{run.path}: the rate is {rate}, not a positive number")
    return Follower(run, "the stream", rate=rate, generation=generation, flip=flip)


def stream(
    run: PathName | Run,
    pipe: io.BufferedIOBase,
    *,
    raw: str | None = None,
    rate: Hertz | None = None,
    voltage_scale: float = 1.0,
    current_scale: float = 1.0,
    channels: str = "vi",
    generation: bool = False,
    flip: bool = False,
    model: ModelLike | None = None,
    note: Callable[[str], object] | None = None,
) -> Iterator[Event]:
    """The events of a recording that arrives through a pipe, each as soon as it is settled.

    Args:
        run: A waveform model's run, or its folder.
        pipe: Such as `sys.stdin.buffer`. Its bytes are a WAV file or the lines of a CSV file.
        raw: They are bare pairs of little-endian samples instead: "int16", "int32" or "float32".
        rate: The samples in a second, if the bytes do not say.
        voltage_scale: A sample times this gives volts. An integer's full scale counts as 1.
        current_scale: Likewise, for amperes.
        channels: Their order, "vi" or "iv".
        generation: The home may feed the grid, so the current's sign is not corrected.
        flip: With `generation`: the probe is reversed.
        model: For a run of your own network: its class, or `FILE.py:CLASS`.
        note: Is called with a sentence when a kind of fault is first noticed.

    Yields:
        Each start and stop, with its time in seconds and its power in watts.

    Examples:
        >>> import io
        >>> import numpy as np
        >>> import sns_models
        >>> time = np.arange(6 * 4000) / 4000
        >>> voltage = 311 * np.cos(2 * np.pi * 50 * time)
        >>> current = np.where(time >= 2, voltage / 24, 0)
        >>> pipe = io.BytesIO(np.column_stack([voltage, current]).astype("<f4").tobytes())
        >>> for event in sns_models.stream("run", pipe, raw="float32", rate=4000):
        ...     print(event.event, round(event.time), round(event.watts, -2))
        on 2 2000.0
        end 6 2000.0
    """
    run = _waveform_run(run, model)
    follower = Follower(run, STANDARD_INPUT, generation=generation, flip=flip)
    notes_of_run = {sentence: sentence for sentence in run.notes}
    told: set[str] = set()

    def tell_notes() -> None:
        for kind, sentence in (notes_of_run | follower.notes).items():
            if note is not None and kind not in told:
                told.add(kind)
                note(sentence)

    pieces = read_pipe(
        pipe,
        raw=raw,
        rate=rate,
        voltage_scale=voltage_scale,
        current_scale=current_scale,
        channels=channels,
    )
    with running(run, "cpu"), faults_named(STANDARD_INPUT):
        for piece in pieces:
            yield from follower.push_piece(piece)
            tell_notes()
        yield from follower.close()
    tell_notes()


def _waveform_run(run: PathName | Run, model: ModelLike | None) -> Run:
    run = load_run(run, model)
    if not isinstance(run.facts, WaveformFacts):
        raise RunError(f"{run.path}: only a model on waveforms can follow a stream")
    return run

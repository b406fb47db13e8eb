"""A picture of one recording: its samples as they were read, and what became of them."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from os.path import splitext
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sns_fast.base.errors import ConfigError, SourceError, cause_of, suggest
from sns_fast.base.labels import LabelNames, folded
from sns_fast.base.stretches import stretches
from sns_fast.base.units import Array, Float32Array, PathName, Seconds
from sns_fast.pipelines.gather import on_threshold_of
from sns_fast.recordings.recognize import open_source
from sns_fast.recordings.simulator import SIMULATED, simulate
from sns_fast.recordings.source import Dropped, Entry, Source, Waveform
from sns_fast.settings.config import Config, load_config
from sns_fast.signatures.assembly import assemble
from sns_fast.signatures.batches import Batch, normalize_batch
from sns_fast.signatures.drawing import draw_curve, draw_samples
from sns_fast.signatures.library import Library, Outcome
from sns_fast.signatures.standby import standby_cycles

_CLOSE_UP: Seconds = 0.06
_SUGGESTED = 5
_TITLE_WIDTH = 120


def draw_stored(
    library: Library, config: Config, name: str, place: PathName | None
) -> tuple[Figure, str]:
    """Draw a recording that a library lists, and return the figure and its title.

    `place` is the folder of its source, if the user gave one.
    """
    index = _find(name, [outcome.full_name for outcome in library.recordings])
    outcome, kept = library.recordings[index], index < len(library)
    waveform = _read_again(outcome, library, config, place)
    if waveform is None and not kept:
        raise SourceError(
            f"{outcome.full_name} was dropped ({outcome.reason}), so the store does "
            "not hold it: give the folder of its source with --source"
        )
    return _draw(outcome, waveform, library if kept else None, index)


def draw_listed(place: PathName, name: str) -> tuple[Figure, str]:
    """Draw a recording of the source at `place`, and return the figure and its title.

    The recording is normalised on its own, with the default settings.
    """
    source, settings = open_source(Path(place)), load_config().normalize
    entry = source.entries[_find(name, [f"{source.name}/{e.name}" for e in source.entries])]
    waveform = _read(source, entry)
    batch = Batch(0, source.name, on_threshold_of(source, settings), "cpu", [entry])
    _, ((outcome, signature),) = normalize_batch(settings, batch)
    outcome = replace(outcome, label=LabelNames({})(outcome.label))
    if signature is None:
        return _draw(outcome, waveform, None, 0)
    library = assemble([(outcome, signature)], settings, [])
    return _draw(library.kept[0], waveform, library, 0)


def _find(name: str, names: list[str]) -> int:
    """Find the index of the name that is `name` or ends with it. Its suffix may be left out."""
    if name in names:
        return names.index(name)
    ending = "/" + folded(name).replace("\\", "/")
    paths = [f"/{folded(other)}" for other in names]
    matches = [at for at, path in enumerate(paths) if path.endswith(ending)]
    if not matches:
        matches = [at for at, path in enumerate(paths) if splitext(path)[0].endswith(ending)]
    if len({names[at] for at in matches}) == 1:
        return matches[0]
    if matches:
        some = " or ".join(names[at] for at in matches[:_SUGGESTED])
        raise ConfigError(f"{len(matches)} recordings are named {name!r}: give more, as in {some}")
    advice = suggest(name, [other.partition("/")[2] for other in names])
    raise ConfigError(f"no recording is named {name!r}: {textwrap.shorten(advice, 300)}")


def _read_again(
    outcome: Outcome, library: Library, config: Config, place: PathName | None
) -> Waveform | None:
    """Read a recording's samples, if its source can be found and still holds the same ones."""
    for source in _sources(outcome, library, config, place):
        for entry in source.entries:
            if entry.name == outcome.file:
                waveform = _read(source, entry)
                if outcome.digest in ("", entry.digest or waveform.digest()):
                    return waveform
    if place is not None:
        raise SourceError(
            f"{place}: has no {outcome.file}, or not as it was when it was normalised"
        )
    return None


def _sources(
    outcome: Outcome, library: Library, config: Config, place: PathName | None
) -> Iterator[Source]:
    """Yield the sources that may hold a recording."""
    if place is not None:
        yield open_source(Path(place))
        return
    if outcome.source == SIMULATED:
        yield simulate(config.simulator)
    beside = Path(library.origin or "").parent
    # The name comes from a store, so only its last part is trusted.
    for folder in dict.fromkeys([Path(), beside]):
        for guess in (folder / Path(outcome.source).name, folder):
            with suppress(SourceError):
                if guess.resolve().name == outcome.source:
                    yield open_source(guess)


def _read(source: Source, entry: Entry) -> Waveform:
    try:
        return entry.read()
    except (Dropped, OSError) as fault:
        cause = fault.detail if isinstance(fault, Dropped) else cause_of(fault)
        raise SourceError(
            f"{source.name}/{entry.name}: there is nothing to draw: {cause}"
        ) from None


def _draw(
    outcome: Outcome, waveform: Waveform | None, library: Library | None, index: int
) -> tuple[Figure, str]:
    count = 0
    if waveform is not None:
        count += 2  # its voltage and its current
    if library is not None:
        count += 1
    figure = Figure((12, 1 + 2.3 * count), layout="constrained")
    rows = figure.subplots(count, 2, squeeze=False, width_ratios=(3, 1))
    if waveform is not None:
        _draw_waveform(rows[:2], waveform)
    if library is not None:
        _draw_signature(rows[-1, 0], rows[-1, 1], library, index)
    result = (
        f"dropped as {outcome.reason}" if outcome.reason else ", ".join(["kept", *outcome.marks])
    )
    if outcome.detail:
        result += f": {outcome.detail}"
    name = f"{outcome.full_name} ({outcome.label})"
    return figure, "\n".join([name, *textwrap.wrap(result, _TITLE_WIDTH)])


def _draw_waveform(rows: NDArray[Any], waveform: Waveform) -> None:
    """Draw each channel whole, and around the largest current. `rows` holds 2 by 2 axes."""
    channels = {
        "voltage (V)": _finite(waveform.voltage, waveform.voltage_scale),
        "current (A)": _finite(waveform.current, waveform.current_scale),
    }
    sizes, width = np.nan_to_num(np.abs(channels["current (A)"])), int(_CLOSE_UP * waveform.rate)
    peak = int(sizes.argmax()) if len(sizes) else 0
    first = max(min(peak - width // 2, len(sizes) - width), 0)
    for (whole, close), (name, samples), colour in zip(
        rows, channels.items(), ("C7", "C0"), strict=True
    ):
        draw_samples(whole, samples, waveform.rate, colour)
        whole.set(ylabel=name, xlabel="time in the recording (s)")
        if run := waveform.run:
            whole.set(xlabel=f"seconds after {run.read_from:,.1f} s; the noted run is shaded")
            last = min(run.end - run.read_from, len(samples) / waveform.rate)
            whole.axvspan(run.start - run.read_from, last, color="C2", alpha=0.15)
        part = samples[first : first + width]
        close.plot(
            (first + np.arange(len(part))) / waveform.rate, part, color=colour, linewidth=0.8
        )
        close.set(xlabel="time (s)")
        close.locator_params(axis="x", nbins=4)
    rows[0, 0].set_title("As recorded", loc="left", size=10)
    rows[0, 1].set_title("Around the largest current", loc="left", size=10)


def _finite(samples: Array, scale: float) -> Float32Array:
    """Scale samples to volts or amperes. An infinite one becomes NaN, which is drawn as a gap."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.multiply(samples, scale, dtype=np.float32)
    scaled[np.isinf(scaled)] = np.nan
    return np.asarray(scaled)


def _draw_signature(whole: Axes, curve: Axes, library: Library, index: int) -> None:
    settings = library.settings
    draw_samples(whole, library[index], settings.rate, "C0")
    _, cycles, begin, end = library.spans[index]
    steady = (np.arange(cycles) >= begin) & (np.arange(cycles) < end)
    idle = ~library.on[library.cycles_of(index)]
    if settings.drop_standby:
        idle |= standby_cycles(library[index], settings)
    for shown, name, colour in ((steady, "steady", "C2"), (idle, "standby or a pause", "C1")):
        if spans := [(first, end - first) for first, end in stretches(shown) / settings.frequency]:
            height = whole.get_xaxis_transform()
            whole.broken_barh(spans, (0, 1), transform=height, facecolor=(colour, 0.2), label=name)
    if steady.any() or idle.any():
        whole.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False)
    whole.set(ylabel="current (A)", xlabel="time in the signature (s)")
    whole.set_title("Its signature", loc="left", size=10)
    draw_curve(curve, library, index, color="C0")
    curve.set(xlabel="voltage (V)")
    curve.set_title("Its V-I curve", loc="left", size=10)

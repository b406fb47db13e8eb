"""Pictures of mixtures and signatures."""

import math
import os
from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from sns_fast.base.errors import ConfigError, StoreError, suggest
from sns_fast.base.labels import LabelNames
from sns_fast.base.outputs import Output
from sns_fast.base.units import Float32Array, FloatArray, PathName, Samples, Seconds
from sns_fast.mixtures.recipes import Recipes
from sns_fast.pipelines.home_plot import draw_home
from sns_fast.pipelines.recording_plot import draw_listed, draw_stored
from sns_fast.reports.figures import save_figure, styled
from sns_fast.settings.config import Config, load_config
from sns_fast.signatures.drawing import colour_of, draw_curves, draw_samples, spread
from sns_fast.signatures.library import Library
from sns_fast.store.dataset import Dataset, stored_dataset
from sns_fast.store.homes import Homes, open_homes
from sns_fast.store.reader import StoreReader, is_store, kind_of

_SHOWN_SIGNATURES = 6
_SHOWN_LABELS = 64
_STFT_CYCLES = 5
_SPECTROGRAM_COLUMNS = 1200
_SHOWN_DECIBELS = 90


@styled
def plot(
    data: PathName | Dataset | Library | Homes,
    out: PathName | None = None,
    *,
    split: str = "train",
    example: int = 0,
    label: str | None = None,
    recording: str | None = None,
    source: PathName | None = None,
    home: str | None = None,
    start: Seconds = 0,
    seconds: Seconds | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw a mixture, the signatures of a label, one recording or a home.

    What is drawn depends on `data`. A data set gives one example, with its spectrogram and the
    current of each load. A library gives the V-I curves of every label. A store of homes gives the
    power of one home. With `label` or `recording`, any of them gives a picture of that label or
    recording.

    Args:
        data: The path of a store, or a `Dataset`, a `Library` or `Homes`. With `recording`, it may
            also be the path of a source of recordings.
        out: A .png, .svg or .pdf file in which to save the figure. By default, it is not saved.
        split: The split of the example to draw.
        example: The index of that example in its split.
        label: A label whose signatures and V-I curves are drawn.
        recording: A recording to draw, whether it was kept or dropped. Give its name as `info`
            lists it, or the end of that name.
        source: The folder that holds this recording, since a store has only its signature. By
            default, a folder with the source's name is looked for in the working folder and beside
            the store.
        home: The home to draw, where "2" stands for home_2. By default, it is the first.
        start: The second of the home at which the picture begins.
        seconds: The length of the picture in seconds, by default a day. A picture of up to a minute
            shows currents, and a longer one shows power.
        overwrite: Whether to replace a file at `out` that is not an earlier plot.

    Returns:
        The Matplotlib figure, whether or not it was saved.

    Raises:
        SnsError: If the store cannot be read, has nothing of that name, or the file cannot be
            written.

    Examples:
        >>> import sns_fast
        >>> figure = sns_fast.plot("demo.zarr", split="test", example=3)
        >>> figure.get_suptitle()
        'Example 3 of test, with 8 loads (simulated)'

        Save the signatures of the kettles as a picture.

        >>> figure = sns_fast.plot("demo.zarr", "kettles.png", label="kettle")
    """
    if label is not None and recording is not None:
        raise ConfigError("give a label or a recording to draw, not both")
    if label is None and recording is None and (homes := _as_homes(data)):
        simulated, inputs = homes.simulated, [homes.location, source]
        figure, title = draw_home(homes, home, start, seconds)
    elif home is not None or start or seconds is not None:
        raise ConfigError("--home, --start and --seconds choose what to draw of a store of homes")
    elif isinstance(data, Dataset | Library | Homes) or recording is None or is_store(data):
        data, config = _opened(data)
        library = data.library if isinstance(data, Dataset) else data
        simulated, inputs = library.simulated, [library.origin, source]
        if recording is not None:
            figure, title = draw_stored(library, config, recording, source)
        elif label is not None:
            figure, title = _draw_label(library, LabelNames(config.synonyms)(label))
        elif isinstance(data, Dataset):
            figure, title = _draw_mixture(data, split, example)
        else:
            figure, title = _draw_library(library)
    else:
        simulated, inputs = False, [data]
        figure, title = draw_listed(data, recording)
    figure.suptitle(f"{title} (simulated)" if simulated else title, parse_math=False)
    if out is not None:
        with Output(out, "plot", inputs=inputs, overwrite=overwrite).replacing() as temporary:
            save_figure(figure, temporary)
    return figure


def _as_homes(data: PathName | Dataset | Library | Homes) -> Homes | None:
    if isinstance(data, Dataset | Library | Homes):
        return data if isinstance(data, Homes) else None
    return open_homes(data) if kind_of(data) == "homes" else None


def _opened(data: PathName | Dataset | Library | Homes) -> tuple[Dataset | Library, Config]:
    """Open the data set or the library that `data` stands for, and get its settings."""
    if isinstance(data, Homes):
        data = data.location
    if isinstance(data, Dataset):
        return data, data.config
    if isinstance(data, Library):
        return data, load_config()
    if os.path.exists(data) and not is_store(data):
        raise StoreError(
            f"{data}: not a store of sns-fast; to draw a recording, give the folder of its source "
            "and --recording NAME"
        )
    store = StoreReader(data)
    if store.header.splits:
        return stored_dataset(store), store.config
    return store.library, store.config


def _draw_mixture(dataset: Dataset, split: str, index: int) -> tuple[Figure, str]:
    if split not in dataset:
        raise ConfigError(f"no split is named {split!r}: {suggest(split, dataset)}")
    if not -len(dataset[split]) <= index < len(dataset[split]):
        raise ConfigError(f"no example {index}: the {split} split has {len(dataset[split]):,}")
    library, settings = dataset.library, dataset.config.normalize
    mixture, recipe = dataset[split][index].current, dataset[split].recipes([index])
    labels = np.where(recipe.signature >= 0, library.label[recipe.signature], -1)
    devices = Counter(labels[labels >= 0].tolist())
    duration = len(mixture) / settings.rate
    heights = [2.0, 2.0, *[0.7] * len(devices)]
    figure = Figure((11, 1 + sum(heights)), layout="constrained")
    total, spectrum, *rows = figure.subplots(len(heights), sharex=True, height_ratios=heights)

    draw_samples(total, mixture, settings.rate, "black")
    total.set(ylabel="mixture (A)", xlim=(0, duration))
    levels = _spectrogram(mixture, settings.cycle)
    image = spectrum.imshow(
        levels.T,
        origin="lower",
        aspect="auto",
        extent=(0, duration, 0, settings.rate / 2),
        vmin=levels.max() - _SHOWN_DECIBELS,
        cmap="magma",
    )
    spectrum.set(ylabel="frequency (Hz)")
    figure.colorbar(image, ax=spectrum, label="dB re 1 A", pad=0.01, aspect=12)
    for number, (axes, label) in enumerate(zip(rows, devices, strict=True)):
        # The labels are rendered one at a time, since an hour of one takes 58 MB.
        (current,) = dataset.renderer.current(Recipes.of_loads(recipe.loads[labels == label][None]))
        draw_samples(axes, current, settings.rate, f"C{number}")
        axes.set(ylabel="A")
        title = library.labels[label]
        if devices[label] > 1:
            title += f" ({devices[label]} devices)"
        if library.labels[label] in library.background:
            title += " (background)"
        cycle = current.reshape(-1, settings.cycle).mean(axis=0, dtype=np.float64)
        watts = np.mean(cycle * settings.reference_voltage(1))
        axes.set_title(f"{title}: {watts:,.0f} W over the window", loc="left", size=9, pad=2)
    lowest = rows[-1] if rows else spectrum
    lowest.set(xlabel="time (s)")
    loads = "1 load" if devices.total() == 1 else f"{devices.total()} loads"
    return figure, f"Example {index} of {split}, with {loads}"


def _spectrogram(current: Float32Array, cycle: Samples) -> FloatArray:
    """Compute amplitudes in dB, of shape (columns, frequencies). The frames are a cycle apart.

    In a long example, a column holds the largest of several frames, so that no event is lost.
    """
    hann = np.hanning(_STFT_CYCLES * cycle + 1)[:-1].astype(np.float32)
    padded = np.pad(current, len(hann) // 2, mode="wrap" if len(current) < len(hann) else "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(hann))[::cycle]
    groups = np.array_split(frames, min(len(frames), _SPECTROGRAM_COLUMNS))
    columns = np.array([np.abs(np.fft.rfft(group * hann)).max(axis=0) for group in groups])
    return np.asarray(20 * np.log10(columns * 2 / hann.sum() + 1e-9))


def _draw_label(library: Library, label: str) -> tuple[Figure, str]:
    if label not in library.labels:
        raise ConfigError(f"no signature is labelled {label!r}: {suggest(label, library.labels)}")
    members = np.flatnonzero(library.label == library.labels.index(label))
    shown = spread(members, _SHOWN_SIGNATURES)
    figure = Figure((12, max(1.1 * len(shown), 4) + 0.8), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(3, 2))[0]
    rows = left.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, index in zip(rows, shown, strict=True):
        recording = library.kept[index]
        draw_samples(axes, library[index], library.settings.rate, colour_of(library, index))
        axes.set(ylabel="A")
        axes.set_title(
            ", ".join([recording.file, *recording.marks]),
            loc="left",
            size=9,
            pad=2,
            parse_math=False,
        )
    rows[-1].set(xlabel="time (s)")
    curves = right.subplots()
    draw_curves(curves, library, members)
    curves.set(xlabel="voltage (V)", ylabel="current (A)", title="V-I curves, coloured by device")
    return figure, f"{label}: {len(shown)} of {len(members)} signature(s)"


def _draw_library(library: Library) -> tuple[Figure, str]:
    labels = library.labels[:_SHOWN_LABELS]
    columns = math.ceil(math.sqrt(len(labels)))
    rows = math.ceil(len(labels) / columns)
    figure = Figure((1 + 2.6 * columns, 1 + 2.2 * rows), layout="constrained")
    for number, label in enumerate(labels):
        axes = figure.add_subplot(rows, columns, number + 1)
        members = np.flatnonzero(library.label == number)
        draw_curves(axes, library, members)
        axes.set_title(f"{label} ({len(members)})", size=10)
    figure.supxlabel("voltage (V)")
    figure.supylabel("current (A)")
    return figure, f"V-I curves of {len(labels)} of {len(library.labels)} label(s)"

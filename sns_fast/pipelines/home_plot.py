"""Draw a home: the power of each appliance or, for a short stretch, the current of each."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sns_fast.base.errors import ConfigError, suggest
from sns_fast.base.units import Seconds
from sns_fast.homes.config import DAY, HOUR
from sns_fast.signatures.drawing import draw_samples
from sns_fast.store.homes import Home, Homes

_LONGEST_WAVEFORM: Seconds = 60
_COLUMNS = 2000  # more than a picture has pixels across
_SECONDS_AT_ONCE = 2**17
_SHOWN_LABELS = 32
_BACKGROUND = "background"


def draw_home(
    homes: Homes, name: str | None, start: Seconds, seconds: Seconds | None
) -> tuple[Figure, str]:
    """Draw `seconds` of a home from `start`, by default a day. Return the figure and its title."""
    name = next(iter(homes)) if name is None else f"home_{name.removeprefix('home_')}"
    if name not in homes:
        raise ConfigError(f"no home is named {name!r}: {suggest(name, homes)}")
    home = homes[name]
    if not 0 <= start < home.seconds:
        raise ConfigError(f"{name} lasts {home.seconds:,} s, so nothing starts at {start:,g} s")
    stop = min(start + (DAY if seconds is None else seconds), home.seconds)
    if math.isnan(stop) or (stop - start) * home.rate < 2:
        raise ConfigError("the stretch to draw must be two samples or longer")
    if stop - start <= _LONGEST_WAVEFORM:
        figure = _draw_currents(home, start, stop)
    else:
        figure = _draw_power(home, math.floor(start), math.ceil(stop))
    return figure, f"{name}, a synthetic home of {home.split} devices"


def _draw_currents(home: Home, start: Seconds, stop: Seconds) -> Figure:
    loads = {label: current for label, current in home.loads(start, stop).items() if current.any()}
    shown = [(label or _BACKGROUND, current) for label, current in loads.items()][-_SHOWN_LABELS:]
    figure, rows = _new_figure(len(shown))
    for number, (title, current) in enumerate([("aggregate", home.current(start, stop)), *shown]):
        draw_samples(rows[number], current, home.rate, _colour(number, title))
        rows[number].set_title(title, loc="left", size=9, pad=2, parse_math=False)
        rows[number].set(ylabel="A")
    rows[-1].set(xlabel=f"seconds after {start:,.10g} s", xlim=(0, stop - start))
    return figure


def _draw_power(home: Home, start: int, stop: int) -> Figure:
    """Draw the power. Each column shows the extremes of its seconds, so no short run is lost."""
    width = math.ceil((stop - start) / _COLUMNS)
    step = width * max(_SECONDS_AT_ONCE // width, 1)
    lows, highs, joules = [], [], np.zeros(len(home.labels) + 2)
    for first in range(start, stop, step):
        power = home.power(first, min(first + step, stop))
        table = np.column_stack([power.aggregate, power.power, power.background])
        columns = np.arange(0, len(table), width)
        lows.append(np.minimum.reduceat(table, columns))
        highs.append(np.maximum.reduceat(table, columns))
        joules += table.sum(axis=0, dtype=np.float64)
    # The last column is repeated, because a step is drawn from its own time to the next.
    low, high = np.concatenate([*lows, lows[-1][-1:]]), np.concatenate([*highs, highs[-1][-1:]])
    unit, scale = ("days", DAY) if stop - start > 3 * DAY else ("hours", HOUR)
    time = np.minimum(start + width * np.arange(len(low)), stop) / scale

    titles = ["aggregate", *home.labels, _BACKGROUND]
    largest_first = np.argsort(-joules[1:-1]) + 1  # the columns of the labels begin at 1
    running = [column for column in largest_first[:_SHOWN_LABELS] if joules[column] > 0]
    shown = [0, *sorted(running), len(titles) - 1]
    figure, rows = _new_figure(len(shown) - 1)
    for number, (axes, column) in enumerate(zip(rows, shown, strict=True)):
        title, colour = titles[column], _colour(number, titles[column])
        axes.fill_between(time, high[:, column], step="post", color=colour, alpha=0.25, linewidth=0)
        extremes = low[:, column], high[:, column]
        axes.fill_between(time, *extremes, step="post", color=colour, linewidth=0.5)
        text = f"{title}: {joules[column] / HOUR / 1000:,.2f} kWh"
        if device := home.devices.get(title):
            text += f", schedule: {device.schedule}"
        axes.set_title(text, loc="left", size=9, pad=2, parse_math=False)
        axes.set(ylabel="W", ylim=(0, None))
    rows[-1].set(xlabel=f"{unit} from the home's start", xlim=(time[0], time[-1]))
    return figure


def _new_figure(parts: int) -> tuple[Figure, list[Axes]]:
    """Make a figure with a tall row for the aggregate, and a low row for each of its parts."""
    heights = [2.2, *[0.7] * parts]
    figure = Figure((11, 1 + sum(heights)), layout="constrained")
    rows = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)
    return figure, list(rows[:, 0])


def _colour(row: int, title: str) -> str:
    if row == 0:
        return "black"
    return "grey" if title == _BACKGROUND else f"C{row - 1}"

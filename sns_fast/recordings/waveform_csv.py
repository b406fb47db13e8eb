"""Waveforms in CSV, as loggers, oscilloscopes and spreadsheets save them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sns_fast.base.text.columns import as_numbers, read_columns
from sns_fast.base.text.lines import head_of, single_spaced, with_line_feeds
from sns_fast.base.units import FloatArray, Hertz
from sns_fast.recordings.source import Dropped, Reason
from sns_fast.recordings.waveform_layout import LONGEST_STEP, Layout, find_layout


class CsvPiece(NamedTuple):
    """The samples in some consecutive lines of a file."""

    channels: list[FloatArray]
    """The two channels, each of shape (samples,)."""
    rate: Hertz | None
    """The sample rate, if the file has a column of times."""
    truncated: bool
    """Whether the last row was cut, and so was left out."""
    named: bool
    """Whether a header named the channels, which then come as voltage and current."""


def read_csv(pieces: Iterable[bytes], chosen: Mapping[str, str]) -> Iterator[CsvPiece]:
    """Parse a file that comes in `pieces` of whole lines. Raises `Dropped` if it is unreadable.

    `chosen` may give the name of the column that holds the "voltage" or the "current".
    """
    layout = None
    try:
        for data in map(with_line_feeds, pieces):
            # Only the first piece has a header.
            layout = replace(layout, skip=0) if layout else find_layout(head_of(data), chosen)
            columns, truncated = _read(data, layout)
            rate = _rate(columns["time"]) if "time" in columns else None
            yield CsvPiece([columns["voltage"], columns["current"]], rate, truncated, layout.named)
    except ValueError as error:
        raise Dropped(Reason.UNREADABLE, str(error)) from None


def _read(data: bytes, layout: Layout) -> tuple[dict[str, FloatArray], bool]:
    """Returns each quantity in volts, amperes or seconds, and whether the last row was cut."""
    if layout.separator == " ":
        data = single_spaced(data)
    types = {
        n: pl.Float64 if name == "time" else pl.Float32 for name, (n, _) in layout.columns.items()
    }
    table = read_columns(data, layout.skip, layout.separator, layout.width, types)
    truncated = len(table) > 0 and any(table[-1, n] is None for n in types)
    if truncated:
        table = table.head(-1)
    # Instruments do not group thousands, so 325,125 has decimals.
    numbers = as_numbers({name: table[:, n] for name, (n, _) in layout.columns.items()}, ".,")
    columns = {
        name: numbers[name].cast(types[n]).to_numpy() * factor
        for name, (n, factor) in layout.columns.items()
    }
    return columns, truncated


def _rate(times: FloatArray) -> Hertz | None:
    """The sample rate that a column of seconds shows, or None if it shows none."""
    known = np.isfinite(times)
    if not known.all() and known.any():
        # Fill the blank times between the first and the last that are known.
        rows = np.arange(len(times))[known.argmax() : len(times) - known[::-1].argmax()]
        times = np.interp(rows, np.flatnonzero(known), times[known])
    if len(times) < 2:
        return None
    span = float(times.max()) - float(times.min())
    if not 0 < span < np.inf:
        return None
    steps = np.diff(times)
    if steps.max() > LONGEST_STEP and np.median(steps) > 0:
        raise ValueError(f"its times jump by {steps.max():g} s at {times[steps.argmax()]:g} s")
    return (len(times) - 1) / span

"""A user's own recordings: a folder with a `manifest.csv`."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

from sns_fast.base.errors import SourceError
from sns_fast.base.files import File
from sns_fast.base.labels import words
from sns_fast.base.paths import ListedFiles
from sns_fast.base.text.headers import Kind, find_header
from sns_fast.base.text.lines import HEAD_BYTES, rows_of
from sns_fast.base.text.numbers import choose_mark, marks_of, to_float, usual_mark
from sns_fast.base.units import Seconds
from sns_fast.recordings.decode import AUDIO_SUFFIXES, SUFFIXES, WaveformFile
from sns_fast.recordings.excerpts import Excerpt, clock_seconds
from sns_fast.recordings.source import Entry, Source

# Windows hides suffixes, so Notepad and Excel may add a second.
_NAMES = ("manifest.csv", "manifest.tsv", "manifest.csv.txt", "manifest.csv.csv")
_SCALES = {"voltage_scale", "current_scale"}
_NUMERIC = (*sorted(_SCALES), "sample_rate")
# Each column, with the other names that it may have.
_COLUMNS = {
    "file": ("filename", "file_name", "path"),
    "label": ("labels",),
    "device": ("device_id", "device_name"),
    "voltage_scale": (),
    "current_scale": (),
    "sample_rate": ("rate", "samplerate", "sampling_rate", "sample_rate_hz", "fs"),
    "channels": ("channel_order", "order"),
    "voltage_column": (),
    "current_column": (),
    "start": ("start_s", "start_seconds", "start_time"),
    "end": ("end_s", "end_seconds", "end_time", "stop", "stop_s", "stop_time"),
}
_TIMES = ("start", "end")
_LATEST_TIME: Seconds = 10**9  # A later time is a date, and not a time within a recording.
_SPELLINGS = {name: column for column, names in _COLUMNS.items() for name in (column, *names)}
_VOLTAGE_FIRST = {
    **dict.fromkeys(("", "vi", "ui", "voltagecurrent"), True),
    **dict.fromkeys(("iv", "iu", "currentvoltage"), False),
}


def find_manifest(path: Path) -> Path | None:
    """The manifest that `path` is or holds, or None if there is none."""
    if path.is_file():
        return path if path.name.lower().endswith((".csv", ".tsv", ".csv.txt")) else None
    present = {name.lower(): name for name in sorted(os.listdir(path), reverse=True)}
    return next((path / present[name] for name in _NAMES if name in present), None)


def read_manifest(manifest: Path) -> Source:
    """List the recordings of a manifest, counting those whose files are absent."""
    folder, text = manifest.absolute().parent, File(manifest).read_text()
    entries, absent = [], []
    line = 0  # This always holds the line that is being read, so that an error can name it.
    try:
        kind = Kind(lambda cells: {"file", "label"} <= set(_columns_in(cells)))
        above = find_header(text[:HEAD_BYTES], kind)
        if not above:
            raise ValueError("no header with the columns 'file' and 'label'")
        line, separator = above.line, above.separator
        header, rows = _check_header(_columns_in(above.names)), {}
        for line, cells in rows_of(text, separator):
            if line > above.line:
                rows[line] = _row(header, cells)
        files = ListedFiles(folder, [row["file"] for row in rows.values()])
        marks = _decimal_marks(rows.values())
        numbers = {}
        for line in rows:
            numbers[line] = dict(_numbers(rows[line], marks, usual_mark(separator)))
            numbers[line] |= _times(rows[line], marks, usual_mark(separator))
        scales = {_changing_scales(given) for given in numbers.values()} - {frozenset()}
        for line in rows:
            name, found = files.find(rows[line]["file"])
            entry = _entry(folder, name, rows[line], numbers[line])
            if found:
                _check_scales(name, rows[line], scales)
                entries.append(entry)
            else:
                absent.append(name)
    except ValueError as error:
        where = f"{manifest}, line {line}" if line else manifest
        raise SourceError(f"{where}: {error}") from None
    if not entries:
        example = f", such as {absent[0]}" if absent else ""
        raise SourceError(f"{manifest}: found none of the {len(absent)} files it lists{example}")
    return Source(
        folder.resolve().name, "manifest", entries, len(absent), absent_files=tuple(absent[:5])
    )


def _columns_in(cells: list[str]) -> list[str]:
    """The usual name of the column that each cell of a header names."""
    return [_SPELLINGS.get(name, name) for name in map(words, cells)]


def _row(header: list[str], cells: list[str]) -> dict[str, str]:
    """A row's cells by their column.

    Excel and people leave out the blank cells at the end of a row, so a row may be short. It may
    not lack a scale, which would then be taken as 1.
    """
    left_out, extra = set(header[len(cells) :]), cells[len(header) :]
    if left_out & {"file", "label", *_SCALES} or any(extra):
        raise ValueError(f"{len(cells)} cells under a header of {len(header)}")
    return dict(zip(header, cells, strict=False))


def _decimal_marks(rows: Iterable[dict[str, str]]) -> set[str]:
    """The decimal marks that each number of the manifest allows, as `marks_of` gives them."""
    marks: set[str] = set()
    for row in rows:
        marks.update(marks_of(row.get(column, "")) for column in _NUMERIC)
        marks.update(marks_of(_without_unit(row.get(column, ""))) for column in _TIMES)
    return marks


def _check_header(names: list[str]) -> list[str]:
    """Refuse a header that would be misread. Returns it without the blank names at its end."""
    for name in names:
        if name in _COLUMNS and names.count(name) > 1:
            raise ValueError(f"two columns give the {name}")
        # Other columns are the user's own, but a misspelt scale would silently be taken as 1.
        if near := get_close_matches(name, set(_COLUMNS) - {*names, *_TIMES}, n=1, cutoff=0.8):
            raise ValueError(f"unknown column {name!r}: did you mean {near[0]!r}?")
        sounds_like_a_scale = re.search("scale|gain|(?<!power_)factor", name)
        lacks_a_scale = not _SCALES.issubset(names)
        if sounds_like_a_scale and name not in _SCALES and lacks_a_scale:
            raise ValueError(f"unknown column {name!r}: scales are voltage_scale and current_scale")
    if ("start" in names) != ("end" in names):
        raise ValueError("a run needs both a start and an end; rename a column that means another")
    while not names[-1]:
        names.pop()
    return names


def _entry(folder: Path, name: str, row: dict[str, str], numbers: dict[str, float]) -> Entry:
    """Check one row, given its file's `name` and its parsed `numbers`, and list its recording."""
    if not name.lower().endswith(SUFFIXES):
        raise ValueError(f"the file {name!r} is not FLAC, WAV, CSV or NPY")
    if not words(row["label"]):
        raise ValueError(f"{name} has no label")
    order = words(row.get("channels", "")).replace("_", "")
    if order not in _VOLTAGE_FIRST:
        raise ValueError(f"channels is {row['channels']!r}, not 'vi' or 'iv'")
    rate = numbers.get("sample_rate")
    if rate is None and name.lower().endswith(".npy"):
        raise ValueError(f"{name} needs a sample_rate")
    if rate is not None and rate < 0:
        raise ValueError("sample_rate is negative")
    columns = tuple(
        (quantity, column)
        for quantity in ("voltage", "current")
        if (column := row.get(f"{quantity}_column"))
    )
    if columns and not name.lower().endswith(".csv"):
        raise ValueError(f"{name} is not CSV, so it has no {columns[0][0]}_column")
    read = WaveformFile(
        File(folder / name),
        rate,
        numbers.get("voltage_scale", 1.0),
        numbers.get("current_scale", 1.0),
        _VOLTAGE_FIRST[order],
        columns,
    )
    # One file may hold the currents of several appliances.
    if row.get("current_column"):
        name = f"{name}:{row['current_column']}"
    device = " ".join(unicodedata.normalize("NFC", row.get("device", "")).split())
    if "start" not in numbers:
        return Entry(name, row["label"], device or None, read)
    start, end = numbers["start"], numbers["end"]
    name = f"{name}@{start:.10g}-{end:.10g}"
    return Entry(name, row["label"], device or None, Excerpt(read, start, end))


def _changing_scales(numbers: dict[str, float]) -> frozenset[str]:
    """The columns in which a row gives a scale other than 1."""
    return frozenset(column for column in _SCALES if numbers.get(column, 1) != 1)


def _check_scales(name: str, row: dict[str, str], scales: set[frozenset[str]]) -> None:
    """Refuse a blank scale if other scales are given, since taking it as 1 would give wrong power.

    `scales` holds the result of `_changing_scales` for the rows that have any such scale.
    """
    audio = name.lower().endswith(AUDIO_SUFFIXES)
    blank = [column for column in sorted(_SCALES) if row.get(column) == ""]
    # A table in volts and amperes may stand among raw files. If those all scale their voltage, a
    # raw file with no scale would not pass as mains later, so the mistake cannot go unnoticed.
    all_scale_voltage = all("voltage_scale" in columns for columns in scales)
    in_volts = not audio and len(blank) == 2 and all_scale_voltage
    if blank and scales and not in_volts:
        raise ValueError(
            f"{name} has no {blank[0]}, though other scales are given: write its scale, or 1 if "
            f"its samples are {'amperes' if blank[0] == 'current_scale' else 'volts'}"
        )


def _numbers(row: dict[str, str], elsewhere: set[str], usual: str) -> Iterator[tuple[str, float]]:
    """Parse a row's scales and its sample rate, and yield each with its column.

    Each cell's decimal mark is judged alone, since a manifest is often typed or pasted together.
    Only if a cell is ambiguous do the marks `elsewhere` in the file count, and then the `usual`
    one.
    """
    for column in filter(row.get, _NUMERIC):
        text, value = row[column], 0.0
        if possible := marks_of(text):
            try:
                mark = choose_mark(possible, elsewhere, text, usual)
            except ValueError as error:
                raise ValueError(f"{column} is {error}") from None
            value = to_float(text, mark)
        if not math.isfinite(value) or value == 0:
            raise ValueError(f"{column} is {text!r}, not a number other than 0")
        yield column, value


def _times(row: dict[str, str], elsewhere: set[str], usual: str) -> dict[str, Seconds]:
    """The start and the end of a run. The result is empty for a recording of one device alone."""
    given = [column for column in _TIMES if row.get(column)]
    if len(given) == 1:
        raise ValueError("give both the start and the end of a run, or neither")
    times = {}
    for column in given:
        text = _without_unit(row[column])
        seconds = clock_seconds(text)
        if seconds is None and (possible := marks_of(text)):
            try:
                seconds = to_float(text, choose_mark(possible, elsewhere, text, usual))
            except ValueError as error:
                raise ValueError(f"{column} is {error}") from None
        if seconds is None or not 0 <= seconds < _LATEST_TIME:
            raise ValueError(
                f"{column} is {row[column]!r}, not a time in the recording, such as 83.5 or 1:23"
            )
        times[column] = seconds
    if times and times["end"] <= times["start"]:
        raise ValueError(f"the end {row['end']!r} is not after the start {row['start']!r}")
    return times


def _without_unit(time: str) -> str:
    """A time without the "s", "sec" or "seconds" at its end."""
    return re.sub(r"(?i)\s*s(ec(ond)?s?)?$", "", time)

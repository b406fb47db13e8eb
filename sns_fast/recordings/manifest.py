"""A user's own recordings: a folder with a `manifest.csv`."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from sns_fast.errors import SourceError
from sns_fast.recordings.decode import SUFFIXES, WaveformFile
from sns_fast.recordings.files import File
from sns_fast.recordings.labels import words
from sns_fast.recordings.source import Entry, Source

_COLUMNS = {
    "file": ("filename", "file_name", "path"),
    "label": ("labels",),
    "device": ("device_id", "device_name"),
    "voltage_scale": (),
    "current_scale": (),
    "sample_rate": ("rate", "samplerate", "sampling_rate", "sample_rate_hz", "fs"),
    "channels": ("channel_order", "order"),
}
_SPELLINGS = {name: column for column, names in _COLUMNS.items() for name in (column, *names)}
_VOLTAGE_FIRST = {
    **dict.fromkeys(("", "vi", "ui", "voltagecurrent"), True),
    **dict.fromkeys(("iv", "iu", "currentvoltage"), False),
}


def find_manifest(path: Path) -> Path | None:
    """The manifest that `path` is or holds."""
    if path.is_file():
        return path if path.suffix.lower() in (".csv", ".tsv") else None
    return next((p for p in sorted(path.iterdir()) if p.name.lower() == "manifest.csv"), None)


def read_manifest(manifest: Path) -> Source:
    """List the recordings of a manifest, counting those whose files are absent."""
    folder = manifest.absolute().parent
    entries, absent = [], []
    for line, row, separator in _rows(manifest):
        try:
            entry, path = _entry(folder, row, decimal_comma=separator == ";")
        except ValueError as error:
            raise SourceError(f"{manifest}, line {line}: {error}") from None
        if path.is_file():
            entries.append(entry)
        else:
            absent.append(entry.name)
    if not entries:
        example = f", such as {absent[0]}" if absent else ""
        raise SourceError(f"{manifest}: found none of the {len(absent)} files it lists{example}")
    return Source(
        folder.resolve().name, "manifest", entries, len(absent), absent_files=tuple(absent[:5])
    )


def _rows(manifest: Path) -> Iterator[tuple[int, dict[str, str], str]]:
    """The rows under the header, which is the first line to name a file and a label column."""
    text = File(manifest).read_text()
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        header: list[str] = []
        try:
            for cells in reader:
                names = [] if header else [_SPELLINGS.get(words(c), words(c)) for c in cells]
                if {"file", "label"} <= set(names):
                    header = _check_header(names)
                elif header and any(cell.strip() for cell in cells):
                    if len(cells) < len(header) or any(map(str.strip, cells[len(header) :])):
                        raise ValueError(f"{len(cells)} cells under a header of {len(header)}")
                    row = dict(zip(header, map(str.strip, cells), strict=False))
                    yield reader.line_num, row, separator
        except (csv.Error, ValueError) as error:
            raise SourceError(f"{manifest}, line {reader.line_num}: {error}") from None
        if header:
            return
    raise SourceError(f"{manifest}: no header with the columns 'file' and 'label'")


def _check_header(names: list[str]) -> list[str]:
    for name in names:
        if name in _COLUMNS and names.count(name) > 1:
            raise ValueError(f"two columns give the {name}")
        # Other columns are the user's own, but a misspelt scale would silently be taken as 1.
        if near := get_close_matches(name, set(_COLUMNS) - set(names), n=1, cutoff=0.8):
            raise ValueError(f"unknown column {name!r}: did you mean {near[0]!r}?")
        scales = {"voltage_scale", "current_scale"}
        if (
            re.search("scale|gain|(?<!power_)factor", name)
            and name not in scales
            and scales - set(names)
        ):
            raise ValueError(f"unknown column {name!r}: scales are voltage_scale and current_scale")
    while not names[-1]:
        names.pop()
    return names


def _entry(folder: Path, row: dict[str, str], *, decimal_comma: bool) -> tuple[Entry, Path]:
    def number(column: str) -> float | None:
        return _number(column, row[column], decimal_comma) if row.get(column) else None

    name = row["file"].replace("\\", "/")
    if not name.lower().endswith(SUFFIXES):
        raise ValueError(f"the file {name!r} is not FLAC, WAV, CSV or NPY")
    if not words(row["label"]):
        raise ValueError(f"{name} has no label")
    order = words(row.get("channels", "")).replace("_", "")
    if order not in _VOLTAGE_FIRST:
        raise ValueError(f"channels is {row['channels']!r}, not 'vi' or 'iv'")
    rate = number("sample_rate")
    if rate is None and name.lower().endswith(".npy"):
        raise ValueError(f"{name} needs a sample_rate")
    if rate is not None and rate < 0:
        raise ValueError("sample_rate is negative")
    read = WaveformFile(
        File(folder / name),
        rate,
        number("voltage_scale") or 1.0,
        number("current_scale") or 1.0,
        _VOLTAGE_FIRST[order],
    )
    device = unicodedata.normalize("NFC", row.get("device", "")) or None
    return Entry(name, row["label"], device, read), folder / name


def _number(column: str, text: str, decimal_comma: bool) -> float:
    plain = re.sub(r"[\s']", "", text).replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}" + (r"\.000" if decimal_comma else r",\d{3}"), plain):
        raise ValueError(f"{column} is {text!r}, which could mark decimals or thousands")
    # Of a comma and a point, the last marks the decimals.
    thousands = "." if plain.rfind(",") > plain.rfind(".") else ","
    try:
        value = float(plain.replace(thousands, "").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or value == 0:
        raise ValueError(f"{column} is {text!r}, not a number other than 0")
    return value

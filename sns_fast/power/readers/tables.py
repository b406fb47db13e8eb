"""A house in one table: a time column, an aggregate, and a column for each appliance."""

import csv
import lzma
import re
import zipfile
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

import fsspec
import numpy as np
import polars as pl

from sns_fast.errors import SourceError
from sns_fast.power.config import PowerConfig
from sns_fast.power.meters import Meter, Meters, Readings
from sns_fast.power.readers import refit
from sns_fast.power.readers.times import unix_seconds
from sns_fast.recordings.files import MAX_FILE_BYTES
from sns_fast.recordings.labels import words
from sns_fast.recordings.waveform_csv import with_line_feeds
from sns_fast.units import Array

SUFFIX = re.compile(r"\.((csv|tsv)(\.(gz|bz2|xz|zip))?|parquet|pq|feather|arrow)$", re.IGNORECASE)
_REFIT = re.compile(r"(?:clean_)?house_?(\d+)", re.IGNORECASE)
_TIMES = ("unix", "unix_time", "timestamp", "datetime", "date_time", "time", "date", "epoch", "ts")
_MAINS = ("aggregate", "mains", "main", "total", "aggregated", "whole_house", "site_meter")
_UNIT = re.compile(r"(.+?)(?:_power)?(?:_(?:k|kilo)?w(?:atts?)?)?")
_KILOWATTS = re.compile(r"(^|_)k(ilo)?w(atts?)?$")
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"]
_HEAD_BYTES = 2**16
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def house_name(path: Path) -> str:
    stem = SUFFIX.sub("", path.name)
    match = _REFIT.fullmatch(stem)
    return f"house_{match[1]}" if match and stem.lower().startswith("clean") else stem


def open_table(path: Path, config: PowerConfig) -> Meters:
    counts: Counter[str] = Counter()
    try:
        table = _read(path)
        table = table.filter(~pl.all_horizontal(pl.all().is_null()))
        names = {
            column: re.sub(r"_(utc|local|s|ms)$", "", words(column)) for column in table.columns
        }
        times = unix_seconds(_time_column(table, names), config, counts)
        names |= _refit_names(path, names)
        mains: list[Meter] = []
        appliances: list[Meter] = []
        for column, name in names.items():
            unit = _UNIT.fullmatch(name)
            if (
                unit is None
                or name in _TIMES
                or table[column].dtype.is_temporal()
                or _is_index(name)
            ):
                continue
            if re.search(r"(^|_)k?wh(_|$)|^energy", name):
                raise ValueError(f"the column {column!r} is energy, and power is needed")
            if (watts := _watts(table[column])) is None:
                counts["columns of text"] += 1
            elif name == "issues":
                counts["rows flagged by the publisher"] += int(np.nansum(watts))
            else:
                meter = Meter(
                    unit[1],
                    partial(
                        Readings, times, watts * np.float32(1000 if _KILOWATTS.search(name) else 1)
                    ),
                )
                (mains if re.sub(r"_?\d$", "", unit[1]) in _MAINS else appliances).append(meter)
    except (OSError, EOFError, ValueError, csv.Error, pl.exceptions.PolarsError, *_DAMAGE) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise SourceError(f"{path}: {cause}") from None
    if len({re.sub(r"_?\d$", "", meter.label) for meter in mains}) > 1:
        raise SourceError(
            f"{path}: {mains[0].label} and {mains[1].label} could each be the aggregate"
        )
    totals = [meter for meter in mains if meter.label in _MAINS]
    return Meters(totals[:1] or mains, appliances, counts)


def _is_index(name: str) -> bool:
    return bool(re.fullmatch(r"index|id|row|unnamed_\d+|index_level_\d+", name))


def _read(path: Path) -> pl.DataFrame:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return pl.read_parquet(path, glob=False)
    if suffix in (".feather", ".arrow"):
        return pl.read_ipc(path.read_bytes())
    compression = fsspec.utils.infer_compression(path.name.lower())
    with path.open("rb") as raw, fsspec.compression.compr[compression](raw, mode="rb") as file:
        if len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB; use Parquet")
    data = with_line_feeds(data)
    skip, separator, header = _find_header(data[:_HEAD_BYTES].decode("utf-8-sig", "replace"))
    if "\N{REPLACEMENT CHARACTER}" in "".join(header):
        raise ValueError("not UTF-8 text; save it again as UTF-8")
    # Columns that repeat a name are several meters of one appliance.
    columns = [name + " " * index for index, name in enumerate(header)]
    read = partial(pl.read_csv, data, has_header=False, separator=separator, skip_lines=skip)
    try:
        kinds = [
            pl.String if index == 0 or _is_time(name) else pl.Float32
            for index, name in enumerate(header)
        ]
        return read(schema=dict(zip(columns, kinds, strict=True)))
    except pl.exceptions.ComputeError:
        table = read(schema=dict.fromkeys(columns, pl.String))
    if separator == ",":
        return table
    # Beside decimal points, a comma would mark thousands.
    numbers = [c for c in columns if not _is_time(c) and not table[c].str.contains(r"\d\.\d").any()]
    return table.with_columns(pl.col(numbers).str.replace(r"^(\s*[-+]?\d+),(\d+\s*)$", "${1}.${2}"))


def _is_time(name: str) -> bool:
    return re.sub(r"_(utc|local|s|ms)$", "", words(name)) in _TIMES


def _find_header(head: str) -> tuple[int, str, list[str]]:
    """Where the rows begin, their separator, and the first line above that names a time column."""
    lines = head.split("\n")
    for index, line in enumerate(lines):
        for separator in ";\t|,":
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
            if sum(map(bool, cells)) + (cells[:1] == [""]) > 1 and any(
                _is_time(c) or words(c) in _MAINS for c in cells
            ):
                filled = (n for n in range(index + 1, len(lines)) if lines[n].strip())
                if (first := next(filled, None)) is None:
                    raise ValueError("it has a header, and no rows")
                return first, separator, cells
    raise ValueError("no header with a time column, such as 'time' or 'timestamp'")


def _time_column(table: pl.DataFrame, names: dict[str, str]) -> pl.Series:
    utc_last = sorted(names, key=lambda column: words(column).endswith("utc"))
    named = {names[column]: table[column] for column in utc_last}
    if "date" in named and "time" in named and not isinstance(named["time"].dtype, pl.Datetime):
        return (
            named["date"].cast(pl.String).str.strip_chars()
            + " "
            + named["time"].cast(pl.String).str.strip_chars()
        )
    candidates = [named[name] for name in _TIMES if name in named]
    candidates += [column for column in table if column.dtype.is_temporal()]
    if not candidates:
        names[table.columns[0]] = "time"
    return candidates[0] if candidates else table[:, 0]


def _refit_names(path: Path, names: dict[str, str]) -> dict[str, str]:
    numbered = [column for column, name in names.items() if re.fullmatch(r"appliance[1-9]", name)]
    match = _REFIT.search(path.name)
    if len(numbered) < 9 or "unix" not in names.values() or not match:
        return {}
    labels = refit.APPLIANCES.get(int(match[1]), "").split()
    return {column: labels[int(names[column][-1]) - 1] for column in numbered if labels}


def _watts(column: pl.Series) -> Array | None:
    """None for a column that holds only text."""
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float32).to_numpy()
    text = column.cast(pl.String).str.strip_chars()
    numbers = text.cast(pl.Float32, strict=False)
    bad = text.filter(numbers.is_null() & ~text.str.to_lowercase().is_in(_BLANKS)).drop_nulls()
    if len(bad) and (
        numbers.null_count() < len(numbers) or re.fullmatch(r"[-+]?\d[\d.,' ]*\w{0,2}", bad[0])
    ):
        raise ValueError(f"the column {column.name.strip()!r} holds {bad[0]!r}, not a plain number")
    return None if len(bad) else numbers.to_numpy()

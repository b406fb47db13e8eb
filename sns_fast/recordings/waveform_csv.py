"""Waveforms in CSV, as loggers, oscilloscopes and spreadsheets save them."""

import re

import numpy as np
import polars as pl

from sns_fast.recordings.labels import words
from sns_fast.recordings.source import Dropped, Reason
from sns_fast.units import Array, Hertz

_HEAD_BYTES = 2**14
_LONGEST_STEP = 0.02
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_NAMES = {
    "voltage": re.compile(r"voltage|[uv]\d?"),
    "current": re.compile(r"current|i\d?"),
    "time": re.compile(r"time|t"),
}
_UNITS = {
    "voltage": re.compile(r"(?P<prefix>[mk]?)v(olts?)?"),
    "current": re.compile(r"(?P<prefix>[mkuμ]?)a(mps?|mperes?)?"),
    "time": re.compile(r"(?P<prefix>[muμ]?)s(ec|econds?)?"),
}
_PREFIXES = {"k": 1e3, "m": 1e-3, "u": 1e-6, "μ": 1e-6}


def read_csv(data: bytes) -> tuple[list[Array], Hertz | None, bool, bool]:
    """Two channels, the rate if there is a time column, and two flags.

    The flags say that the last row was cut, and that a header named the channels, which then come
    as voltage and current.
    """
    data = with_line_feeds(data)
    lines = _first_lines(data)
    first, separator = _find_numbers(lines)
    if separator == " ":
        data = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", data)
        lines = _first_lines(data)
    cells = _cells(lines[first], separator)
    headers = [_cells(line.lstrip("# "), separator) for line in lines[:first]]
    found, named = _find_columns(cells, [header for header in headers if len(header) > 1])

    body = "".join(lines[first:])
    table = _parse(
        data,
        first,
        separator,
        len(cells),
        {index: name for name, (index, _) in found.items()},
        plain=not re.search(r'[" ]', body.replace(separator, "")),
        decimal_comma=bool(re.search(r'"[^",]*\d,\d', body) or (separator != "," and "," in body)),
    )
    truncated = False
    if any(table.null_count().row(0)):
        table = table.filter(~pl.all_horizontal(pl.all().is_null()))
        if truncated := len(table) > 0 and None in table.row(-1):
            table = table.head(-1)
    columns = {name: table[name].to_numpy() * factor for name, (_, factor) in found.items()}
    rate = None
    if "time" in columns and len(table) > 1 and (span := np.ptp(columns["time"])) > 0:
        rate = (len(table) - 1) / float(span)
        steps = np.diff(columns["time"])
        if steps.max() > _LONGEST_STEP and np.median(steps) > 0:
            at = columns["time"][steps.argmax()]
            raise Dropped(Reason.UNREADABLE, f"its times jump by {steps.max():g} s at {at:g} s")
    return [columns["voltage"], columns["current"]], rate, truncated, named


def with_line_feeds(data: bytes) -> bytes:
    """Excel for the Mac may end its lines with a carriage return alone."""
    return data if b"\n" in data[:_HEAD_BYTES] else data.replace(b"\r", b"\n")


def preamble(data: bytes) -> bytes:
    """The lines above the numbers."""
    first, _ = _find_numbers(_first_lines(data))
    return b"".join(line + b"\n" for line in data[:_HEAD_BYTES].split(b"\n")[:first])


def _first_lines(data: bytes) -> list[str]:
    return data[:_HEAD_BYTES].decode("utf-8-sig", errors="replace").split("\n")


def _cells(line: str, separator: str) -> list[str]:
    quoted_or_not = rf'(?:^|{separator})\s*?("[^"]*"|[^{separator}]*)'
    return [cell.strip().strip('"') for cell in re.findall(quoted_or_not, line.rstrip("\r"))]


def _find_numbers(lines: list[str]) -> tuple[int, str]:
    """The first line with two or more numbers, and its separator."""
    for index, line in enumerate(lines):
        separator = next((mark for mark in ";\t," if mark in line), " ")
        cells = [cell for cell in _cells(line, separator) if cell]
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        if numbers >= 2 and numbers >= len(cells) - 1:  # one column may hold dates
            return index, separator
    raise Dropped(Reason.UNREADABLE, "no rows of numbers in UTF-8 text")


def _find_columns(
    cells: list[str], headers: list[list[str]]
) -> tuple[dict[str, tuple[int, float]], bool]:
    """Each column's index and factor to volts, amperes or seconds; and whether both were named."""
    # A name and its unit may be on separate lines, and a title has fewer or other cells.
    rows = [header for header in headers[-2:] if len(header) >= sum(map(bool, cells))]
    heads = [
        [w for row in rows if n < len(row) for w in words(row[n]).split("_")]
        for n in range(len(cells))
    ]
    indexes = {}
    for quantity in _NAMES:
        by_name = [
            n
            for n, head in enumerate(heads)
            if any(map(_NAMES[quantity].fullmatch, head[:1] + [w for w in head if len(w) > 2]))
        ]
        by_unit = [
            n for n, head in enumerate(heads) if head and _UNITS[quantity].fullmatch(head[-1])
        ]
        if len(matches := by_name or by_unit) == 1:
            indexes[quantity] = matches[0]
    named = (
        "voltage" in indexes and indexes.get("current", indexes["voltage"]) != indexes["voltage"]
    )
    if not named:
        filled = [n for n, cell in enumerate(cells) if cell and n != indexes.get("time")]
        if len(filled) != 2:
            raise Dropped(
                Reason.UNREADABLE, "expected two channels, or a header naming voltage and current"
            )
        indexes |= {"voltage": filled[0], "current": filled[1]}

    def factor(head: list[str]) -> float:
        units = (unit.fullmatch(word) for word in head for unit in _UNITS.values())
        return next((_PREFIXES[unit["prefix"]] for unit in units if unit and unit["prefix"]), 1.0)

    return {quantity: (n, factor(heads[n])) for quantity, n in indexes.items()}, named


def _parse(
    data: bytes,
    skip: int,
    separator: str,
    width: int,
    names: dict[int, str],
    *,
    plain: bool,
    decimal_comma: bool,
) -> pl.DataFrame:
    direct = plain and not decimal_comma
    schema: dict[str, type[pl.DataType]] = {
        names.get(index, str(index)): pl.Float32
        if direct and names.get(index) in ("voltage", "current")
        else pl.String
        for index in range(width)
    }
    numbers = []
    for name in names.values():
        column = pl.col(name)
        if schema[name] is pl.String:
            text = (
                column.str.strip_chars(' "').str.replace(",", ".", literal=True).replace("", None)
            )
            # Times that are dates give no rate, and do no harm.
            column = (
                text.cast(pl.Float64, strict=False) if name == "time" else text.cast(pl.Float32)
            )
        numbers.append(column)
    try:
        table = pl.read_csv(
            data, has_header=False, separator=separator, skip_lines=skip, schema=schema
        )
        table = table if direct and "time" not in schema and width == 2 else table.select(numbers)
    except pl.exceptions.PolarsError as error:
        raise Dropped(Reason.UNREADABLE, str(error).splitlines()[0]) from None
    return table

"""Where a waveform CSV's numbers begin, and which columns are the voltage, current and time."""

import re
from dataclasses import dataclass
from itertools import islice

from sns_fast.recordings.labels import words
from sns_fast.text.lines import SEPARATORS, rows_of
from sns_fast.text.numbers import NUMBER

_NAMES = {
    "voltage": re.compile(r"voltage|[uv]\d?"),
    "current": re.compile(r"current|i\d?"),
    "time": re.compile(r"time|t"),
}
_UNITS = {
    "voltage": re.compile(r"(?P<prefix>[mk]?)v(olts?)?"),
    "current": re.compile(r"(?P<prefix>[mkuμ]?)a(mps?|mperes?)?"),
    "time": re.compile(r"(?P<prefix>[mnuμ]?)s(ec|econds?)?"),
}
_PREFIXES = {"k": 1e3, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}
_ROW_NUMBER = re.compile(r"|x|n|no|index|row|samples?|sequence|x_sequence|unnamed_0")
_LONGEST_SETTINGS = 32


@dataclass(frozen=True)
class Layout:
    """The shape of one file."""

    skip: int
    """The lines above the numbers."""
    separator: str
    width: int
    columns: dict[str, tuple[int, float]]
    """Each quantity's index, and its factor to volts, amperes or seconds."""
    named: bool
    """Whether the header told the voltage from the current. If not, they are in file order."""


def find_layout(head: str) -> Layout:
    lines = head.split("\n")
    skip, separator = _find_numbers(lines)
    cells = _cells(lines[skip], separator)
    numeric = _numeric(cells)
    above = [_cells(line.lstrip("#% "), separator) for line in lines[:skip]]
    heads = _heads(above, numeric, len(cells), separator)
    indexes = {}
    for quantity in _NAMES:
        # A lone letter is a name only at the start: the A of "Channel A" is none.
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
    if indexes.get("time") not in numeric:
        indexes.pop("time", None)  # dates give no rate, and do no harm
    named = (
        "voltage" in indexes and indexes.get("current", indexes["voltage"]) != indexes["voltage"]
    )
    if not named:
        channels = [n for n in numeric if n != indexes.get("time")]
        if len(channels) == 3 and any(above) and _counts_rows(lines[skip:], separator, heads[0]):
            del channels[0]
        if len(channels) != 2:
            raise ValueError("expected two channels, or a header naming voltage and current")
        indexes |= {"voltage": channels[0], "current": channels[1]}
    columns = {quantity: (n, _factor(heads[n])) for quantity, n in indexes.items()}
    return Layout(skip, separator, len(cells), columns, named)


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        # A unit in brackets belongs to the name before it.
        line = re.sub(r" (?=[(\[])", "", " ".join(line.split()))
    return next(rows_of(line, separator), (0, []))[1]


def _numeric(cells: list[str]) -> list[int]:
    return [n for n, cell in enumerate(cells) if re.match(NUMBER, cell)]


def _find_numbers(lines: list[str]) -> tuple[int, str]:
    """The first row of samples, and its separator."""
    for index, line in enumerate(lines):
        separator = next((mark for mark in SEPARATORS if mark in line.strip()), " ")
        cells = _cells(line, separator)
        # pandas names the columns of an array by number.
        if len(numeric := _numeric(cells)) < 2 or cells in (["0", "1"], ["", "0", "1"]):
            continue
        if len(numeric) == sum(map(bool, cells)):
            return index, separator
        # Beside text, numbers may be an oscilloscope's settings; those do not go on for long.
        below = filter(None, (_cells(row, separator) for row in islice(lines, index + 1, None)))
        if all(_numeric(row) == numeric for row in islice(below, _LONGEST_SETTINGS)):
            return index, separator
    raise ValueError("no rows of numbers")


def _heads(
    above: list[list[str]], numeric: list[int], width: int, separator: str
) -> list[list[str]]:
    """The words over each column, from a line of names, a line of units, or both."""

    def is_units(row: list[str]) -> bool:
        cells = [words(cell) for cell in row[:width]]
        units = [any(unit.fullmatch(cell) for unit in _UNITS.values()) for cell in cells]
        return any(units) and all(u or not c for u, c in zip(units[1:], cells[1:], strict=True))

    def is_names(row: list[str]) -> bool:
        """A title has few cells, though a spreadsheet pads it; or, split at spaces, many."""
        return sum(map(bool, row)) >= 2 and (
            len(row) == width if separator == " " else len(row) > numeric[-1]
        )

    rows = [row for row in above if is_names(row) or (len(row) > 1 and is_units(row))]
    rows = rows[-2:] if rows and is_units(rows[-1]) else rows[-1:]
    return [
        [word for row in rows if n < len(row) for word in words(row[n]).split("_") if word]
        for n in range(width)
    ]


def _counts_rows(lines: list[str], separator: str, head: list[str]) -> bool:
    """Whether the first column only numbers the rows."""
    firsts = [cells[0] for line in lines[:8] if (cells := _cells(line, separator))]
    return bool(_ROW_NUMBER.fullmatch("_".join(head))) and all(map(str.isdecimal, firsts))


def _factor(head: list[str]) -> float:
    units = (unit.fullmatch(word) for word in head for unit in _UNITS.values())
    return next((_PREFIXES[unit["prefix"]] for unit in units if unit and unit["prefix"]), 1.0)

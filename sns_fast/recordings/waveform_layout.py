"""Where a waveform CSV's numbers begin, and which columns are the voltage, current and time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from sns_fast.base.labels import words
from sns_fast.base.text.headers import Header as TableHeader
from sns_fast.base.text.headers import Kind, find_header
from sns_fast.base.text.lines import SEPARATORS, rows_of, single_spaced
from sns_fast.base.text.numbers import NUMBER, marks_of, to_float
from sns_fast.base.units import Seconds
from sns_fast.recordings.waveform_header import Header, unit_of

LONGEST_STEP: Seconds = 0.02
"""Two samples of a waveform are never this far apart, since that is a whole cycle."""

# A current clamp gives volts, which its scale turns into amperes.
_UNITS = {"voltage": ("voltage",), "current": ("current", "voltage"), "time": ("time",)}
_SAMPLED_ROWS = 12
_CHECKED_ROWS = 200
_EVEN = 0.05  # A column rises evenly if its rises differ by less than this share.
# pandas writes these headers over unnamed columns. They look like samples, but are none.
_NAMES_OF_PANDAS = (["0", "1"], ["", "0", "1"])
_BOTH = "the voltage and the current must be in one file"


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


def find_layout(head: str, chosen: Mapping[str, str]) -> Layout:
    """The layout of a file that begins with `head`.

    `chosen` may give the name of the column that holds the "voltage" or the "current".
    """
    head, above = _find_samples(head)
    (line, cells), separator = above.first, above.separator
    rows = [row for row in head.split("\n")[line - 1 :] if row.strip()]
    headers, numeric = _headers_of(above), _samples_in(cells)
    found = {quantity: _columns_of(quantity, headers, chosen) for quantity in _UNITS}

    # A column of dates is not numeric. It gives no rate, and does no harm.
    times = [n for n in found["time"] if n in numeric]
    others = [n for n in numeric if n not in times and not _is_power(headers[n])]
    steps = _even_steps(rows, separator, [n for n in others if not headers[n].named])
    seconds = times or [n for n, step in steps.items() if step < LONGEST_STEP]
    indexes = {}
    if len(seconds) == 1 and len(found["time"]) < 2:
        indexes["time"] = seconds[0]

    candidates = [n for n in others if n not in steps]
    channels, named = _find_channels(candidates, found, headers, timed=bool(times or steps))
    indexes["voltage"], indexes["current"] = channels
    for n in channels:
        _check_grouping(rows[:_CHECKED_ROWS], separator, n)

    columns = {}
    for quantity, n in indexes.items():
        # The manifest may still say that either of two unnamed channels is the current.
        may_be_current = not named and quantity != "time"
        units = _UNITS["current"] if may_be_current else _UNITS[quantity]
        columns[quantity] = n, headers[n].factor(*units)
    return Layout(line - 1, separator, len(cells), columns, named)


def _find_samples(head: str) -> tuple[str, TableHeader]:
    """Find the first row of samples, and what stands above it.

    The text is returned too, since it is tidied if spaces separate its cells.
    """
    kind = Kind(_is_names, _is_units, _samples_in)
    above = find_header(head, kind)
    if above and above.first[0]:
        return head, above
    # Among spaces, a comment's mark belongs to the name after it, and a unit to the name before it.
    head = re.sub(r"(?<=[#%]) | (?=[(\[])", "", single_spaced(head.encode()).decode())
    above = find_header(head, kind, " ")
    if above and above.first[0]:
        return head, above
    raise ValueError(_why_no_samples(head))


def _headers_of(above: TableHeader) -> list[Header]:
    """The name and the unit of each column of the first row of samples."""
    # Oscilloscopes and LabVIEW give the units among their settings, above the names.
    stated: list[str] = []
    for row in above.titles:
        filled_cells = sum(map(bool, row[1:]))
        if "unit" in row[0].lower() and _is_units(row) and filled_cells >= 2:
            stated = row
    _, cells = above.first
    texts = zip_longest(cells, above.names, above.units or stated, fillvalue="")
    return [Header(name, unit) for _, name, unit in texts][: len(cells)]


def _find_channels(
    candidates: list[int], found: Mapping[str, list[int]], headers: list[Header], *, timed: bool
) -> tuple[list[int], bool]:
    """Choose the two columns that hold the voltage and the current.

    Args:
        candidates: The columns of numbers that are not times, row numbers or power.
        found: The columns whose header points to each quantity.
        headers: The header of every column.
        timed: Whether the file has a column of times.

    Returns:
        The two columns, and whether the header told them apart. If it did, the voltage is first.
    """
    voltages = [n for n in found["voltage"] if n not in found["current"]]
    if len(voltages) == 1 and len(found["current"]) == 1:
        return [*voltages, *found["current"]], True
    if len(candidates) != 2:
        raise ValueError(_why_not_two(candidates, found, headers, timed=timed))
    # One name is enough to tell two channels apart.
    first, second = (headers[n].named for n in candidates)
    named = first != second and {first, second} <= {"voltage", "current", None}
    if named and (first == "current" or second == "voltage"):
        return candidates[::-1], True
    return candidates, named


def _columns_of(quantity: str, headers: list[Header], chosen: Mapping[str, str]) -> list[int]:
    """The columns that were chosen for a quantity, or else name it, or else have its unit."""
    if quantity in chosen:
        wanted = words(chosen[quantity])
        bare = [re.sub(r"[(\[].*", "", header.name) for header in headers]
        for names in ([header.name for header in headers], bare):
            if matches := [n for n, name in enumerate(names) if words(name) == wanted]:
                return matches
        present = ", ".join(repr(header.name) for header in headers if header.name) or "no header"
        raise ValueError(f"no column is named {chosen[quantity]!r}: the file has {present}")
    by_name = [n for n, header in enumerate(headers) if header.named == quantity]
    by_unit = [n for n, h in enumerate(headers) if h.measured == quantity and not h.named]
    return by_name or by_unit


def _is_power(header: Header) -> bool:
    return (header.measured or header.named) == "power"


def _even_steps(rows: list[str], separator: str, columns: list[int]) -> dict[int, float]:
    """Those of `columns` that rise evenly, as times and row numbers do, each with its step."""
    if len(rows) < _SAMPLED_ROWS:
        return {}
    stride = len(rows) // _SAMPLED_ROWS
    sampled = rows[::stride][:_SAMPLED_ROWS]
    steps = {}
    for column in columns:
        values = _rising_values(sampled, separator, column)
        if values is None:
            continue
        rises = np.diff(values)
        if np.ptp(rises) < _EVEN * rises.mean():
            steps[column] = float(rises.mean()) / stride
    return steps


def _rising_values(rows: list[str], separator: str, column: int) -> list[float] | None:
    """The numbers in a column, or None unless each is finite and above the one before."""
    values: list[float] = []
    for row in rows:
        cells = _cells(row, separator)
        if column >= len(cells) or not marks_of(cells[column]):
            return None
        # Instruments do not group thousands, so a comma is a decimal mark.
        value = to_float(cells[column], "," if "," in cells[column] else ".")
        if not np.isfinite(value) or (values and value <= values[-1]):
            return None
        values.append(value)
    return values


def _check_grouping(rows: list[str], separator: str, column: int) -> None:
    """Refuse whole numbers such as 950 and 1,050, since we would read the mark as a decimal one."""
    plain = grouped = ""
    for row in rows:
        cell = "".join(_cells(row, separator)[column : column + 1])
        if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
            grouped = cell
        elif re.fullmatch(r"[-+]?\d{3}", cell):
            plain = cell
        elif not re.fullmatch(r"[-+]?\d{1,2}", cell):
            return
    if plain and grouped:
        raise ValueError(
            f"a column has {plain} and {grouped}, which may group thousands: save it without that"
        )


def _why_not_two(
    channels: list[int], found: Mapping[str, list[int]], headers: list[Header], *, timed: bool
) -> str:
    if len(channels) < 2:
        held = "one channel" if channels else "no channel"
        return f"it holds {held}{' and its times' if timed else ''}; {_BOTH}"
    for quantity in ("current", "voltage"):
        if len(found[quantity]) > 1 and found["current"]:
            names = " and ".join(repr(headers[n].name) for n in found[quantity])
            return (
                f"it has {len(found[quantity])} {quantity}s, {names}: pick one with the manifest's "
                f"{quantity}_column, or keep only one in the file"
            )
    return (
        f"it has {len(channels)} channels, and no header that names one voltage and one current: "
        "name them so, or pick them with the manifest's voltage_column and current_column"
    )


def _why_no_samples(head: str) -> str:
    if not head:
        return "it is empty, or its first line has no end; a sample takes a row"
    last = [re.split(f"[{SEPARATORS} ]", line) for line in head.strip().splitlines()[-2:]]
    if len(last) == 2 and all(any(map(marks_of, cells)) for cells in last):
        return f"it holds one channel; {_BOTH}"
    return "no rows of numbers"


def _cells(line: str, separator: str) -> list[str]:
    return next(rows_of(line, separator), (0, []))[1]


def _samples_in(cells: list[str]) -> list[int]:
    """The columns that hold numbers, if the cells are a row of samples. Otherwise it is empty."""
    numeric = [n for n, cell in enumerate(cells) if re.match(NUMBER, cell)]
    return numeric if len(numeric) >= 2 and cells not in _NAMES_OF_PANDAS else []


def _is_names(cells: list[str]) -> bool:
    """Whether the cells are a line of column names."""
    headers = list(map(Header, cells))
    return any(h.named for h in headers) or sum(bool(h.measured) for h in headers) >= 2


def _is_units(cells: list[str]) -> bool:
    """Whether the cells are a line of units.

    The first cell need not be one. It may say what the line is, or stand over row numbers.
    """
    units = [unit_of(cell) for cell in cells]
    if Header(cells[0]).named and not units[0]:
        return False
    rest = zip(units[1:], cells[1:], strict=True)
    return any(units) and all(unit or not words(cell) for unit, cell in rest)

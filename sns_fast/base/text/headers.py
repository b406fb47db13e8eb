"""Find the header of a manifest, a waveform or a table of power, under whatever titles it has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby, islice

from sns_fast.base.text.lines import SEPARATORS, rows_of
from sns_fast.base.text.numbers import marks_of

Cells = list[str]
_MOST_LINES_OF_SETTINGS = 32


@dataclass(frozen=True)
class Kind:
    """The tests that recognise the lines of one kind of table."""

    is_names: Callable[[Cells], bool]
    """Whether a line has known column names. Unknown names count too if rows follow them."""
    is_units: Callable[[Cells], bool] = lambda cells: False
    """Whether a line gives the units of the columns."""
    values: Callable[[Cells], list[int]] = lambda cells: []
    """The indexes of the cells that show a line to be a row of data, such as its time."""


@dataclass(frozen=True)
class Header:
    """The lines above a table's rows. Lines count from 1, and 0 means that there is none."""

    names: Cells
    units: Cells = field(default_factory=list)
    titles: list[Cells] = field(default_factory=list)
    line: int = 0
    """The line that has the names."""
    skip: int = 0
    """The last line above the rows."""
    separator: str = ","
    first: tuple[int, Cells] = (0, [])
    """The line and the cells of the first row that is not damaged."""


def find_header(head: str, kind: Kind, separators: str = SEPARATORS) -> Header | None:
    """Find the header of a file that begins with `head`, by trying each separator.

    The result is None if the file has neither rows nor known names.
    """

    def rank(header: Header) -> tuple[bool, bool, bool]:
        return header.first[0] > 0, kind.is_names(header.names), header.line > 0

    found = [_header(head, kind, separator) for separator in separators if separator in head]
    return max(filter(None, found), key=rank, default=None)


def _header(head: str, kind: Kind, separator: str) -> Header | None:
    begin, row = _first_of_run(head, kind, separator)
    places, lines = kind.values(row), list(islice(rows_of(head, separator), begin))
    # These lines are wide enough to be a header. A title has one cell, even if a spreadsheet pads
    # it with empty ones. Where spaces are the separator, a title may have any number of cells.
    wide = [
        (line, cells)
        for line, cells in lines
        if any(cells[1:]) and len(cells) > max(places, default=0)
        if separator != " " or len(cells) == len(row)
    ]
    if not row:
        known = next(((line, cells) for line, cells in wide if kind.is_names(cells)), None)
        if known is None:
            return None
        line, names = known
        return Header(names, line=line, skip=line, separator=separator)
    # Damaged rows may lie between the header and the run.
    while wide and not kind.is_names(last := wide[-1][1]):
        is_damaged = len(last) <= len(row) and any(map(marks_of, last))
        if not is_damaged and kind.values(last) != places:
            break
        wide.pop()
    units_line = 0
    units: Cells = []
    # A line of units with no line above it is itself the header.
    if len(wide) > 1 and kind.is_units(wide[-1][1][: len(row)]):
        units_line, units = wide.pop()
    # A logger may have written its header again after a few rows.
    line, names = next((pair for pair in wide if pair[1] == wide[-1][1]), (0, []))
    skip = max(line, units_line)
    rows = (pair for pair in rows_of(head, separator) if pair[0] > skip)
    first = next(pair for pair in rows if kind.values(pair[1]) == places)
    titles = [cells for above, cells in lines if above < (line or first[0])]
    return Header(names, units, titles, line, skip or first[0] - 1, separator, first)


def _first_of_run(head: str, kind: Kind, separator: str) -> tuple[int | None, Cells]:
    """Find where the data begins, and return the index and the cells of that line.

    The data is a run of rows with values in the same places. Titles and an instrument's settings
    hold values too, but only for a few lines.
    """
    latest: tuple[int | None, Cells] = None, []
    index, end, above = 0, 0, [""]
    for places, group in groupby((cells for _, cells in rows_of(head, separator)), kind.values):
        run = list(islice(group, 2))
        # A setting begins with its name, so two rows that begin with a value may be enough.
        if len(run) == 2 and 0 in places and (len(places) == len(run[0]) or kind.is_names(above)):
            return index, run[0]
        run += islice(group, _MOST_LINES_OF_SETTINGS if places else None)  # noqa: B031 (it resumes)
        if places and len(run) > _MOST_LINES_OF_SETTINGS:
            return index, run[0]
        if places:
            latest, end = (index, run[0]), index + len(run)
        index, above = index + len(run), run[-1]
    # In a short file the run is accepted if it reaches the end, apart from one cut line or footer.
    return latest if index - end <= 1 else (None, [])

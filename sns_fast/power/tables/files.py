"""Read the header and the cells of a file in CSV, Parquet or Feather."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import polars as pl

from sns_fast.base.errors import SourceError, cause_of, suggest
from sns_fast.base.files import read_unpacked
from sns_fast.base.labels import words
from sns_fast.base.text.columns import read_columns, without_empty_rows
from sns_fast.base.text.headers import Header, find_header
from sns_fast.base.text.lines import HEAD_BYTES, CellError, head_of, with_line_feeds
from sns_fast.base.text.numbers import usual_mark
from sns_fast.power.config import ImportConfig
from sns_fast.power.tables.footers import split_footer
from sns_fast.power.tables.headers import POWER, TIMES, is_moment, time_name

MAX_COLUMNS = 4096
MAX_TABLE_CELLS = 2**31
FAULTS = (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
SUFFIX = re.compile(r"(?i)\.((csv|tsv)(\.(gz|gzip|bz2|xz|zip))?|parquet|pq|feather|arrow)$")
TEXT_SUFFIX = re.compile(r"(?i)(\.(txt|dat|log))?\.(txt|dat|log|gz|gzip|bz2|xz)$")
"""A file with such a suffix may hold a table, or anything else."""
_SCANNERS = {
    ".parquet": pl.scan_parquet,
    ".pq": pl.scan_parquet,
    ".feather": pl.scan_ipc,
    ".arrow": pl.scan_ipc,
}


@dataclass(frozen=True)
class Table:
    """A file's cells. Each column is named by its number, and a last column "line" is added."""

    path: Path
    header: Header
    cells: pl.DataFrame
    footer: tuple[str, ...] = ()
    """The lines under the rows, such as a row of totals, which are not among the cells."""

    @property
    def stem(self) -> str:
        return stem_of(self.path)

    def find(self, name: str, option: str) -> int:
        """Return the number of the column that the user has named in `option`."""
        for spelling in (str.strip, words):
            names = [spelling(known) for known in self.header.names]
            if spelling(name) in names:
                return names.index(spelling(name))
        if (numbered := f"column {name}") in self.header.names:
            return self.header.names.index(numbered)
        raise ValueError(f"{option} {name!r} is no column: {suggest(name, self.header.names)}")

    def error(self, cause: object, line: int | None = None) -> SourceError:
        """Make an error that names the file and the line, and quotes the header."""
        unit = "row" if self.path.suffix.lower() in _SCANNERS else "line"
        place = f"{unit} {line}: " if line else ""
        names = self.header.separator.join(self.header.names)
        has = f"The header on line {self.header.line} is" if self.header.line else "It has"
        quoted = repr(names if len(names) <= 300 else f"{names[:300]}...")
        return SourceError(f"{self.path}: {place}{str(cause).rstrip('.')}. {has} {quoted}")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn any fault in reading its cells into such an error."""
        try:
            yield
        except CellError as fault:
            raise self.error(fault, self.cells["line"][fault.row]) from None
        except FAULTS as fault:
            raise self.error(cause_of(fault)) from None


def stem_of(path: Path) -> str:
    suffix = SUFFIX.search(path.name) or TEXT_SUFFIX.search(path.name)
    return path.name[: suffix.start()] if suffix else path.stem


def has_header(path: Path) -> bool:
    """Whether a file with an unusual suffix is a table of text."""
    try:
        return bool(_header_of(with_line_feeds(read_unpacked(path))))
    except FAULTS:
        return False


def read_table(path: Path, config: ImportConfig) -> Table:
    try:
        table = _read_typed(path) if path.suffix.lower() in _SCANNERS else _read_text(path, config)
    except FAULTS as error:
        raise SourceError(f"{path}: {cause_of(error)}") from None
    if table.cells.is_empty():
        raise table.error("it has no rows")
    return table


def _read_typed(path: Path) -> Table:
    with path.open("rb") as file:
        scan = _SCANNERS[path.suffix.lower()](file)  # type: ignore[operator]
        names = scan.collect_schema().names()
        _check_size(len(names), scan.select(pl.len()).collect().item())
        cells = scan.collect().rename({name: str(n) for n, name in enumerate(names)})
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.strip_chars()
    lines = pl.int_range(1, pl.len() + 1, dtype=pl.UInt32)
    cells = cells.with_columns(pl.when(text != "").then(text), line=lines)
    return Table(path, Header(names, [""] * len(names)), without_empty_rows(cells))


def _read_text(path: Path, config: ImportConfig) -> Table:
    data = with_line_feeds(read_unpacked(path))
    header = _header_of(data)
    if len(header.names) > MAX_COLUMNS or len(data) * len(header.names) > MAX_TABLE_CELLS:
        _check_size(len(header.names), data.count(b"\n"))
    # The table may hold a register, which needs more digits than float32 has.
    exact = config.unit or re.search(r"(?i)w\W?h|watt|unit", head_of(data))
    number_type: type[pl.DataType] = pl.Float64 if exact else pl.Float32
    not_readings = {words(name) for name in (*config.time, config.house_column or "")}
    keys: dict[str, int] = {}
    parts: list[pl.DataFrame] = []
    footer: list[str] = []
    lines_before = 0
    for own, section in _sections(data, header):
        rows, lines_under = split_footer(section, own)
        footer += lines_under
        numeric = {}
        # Where decimal commas are usual, 1.500 may mean 1500, so the cells are read as text.
        if usual_mark(own.separator) == ".":
            for n, (name, cell) in enumerate(zip(own.names, own.first[1], strict=False)):
                if not (is_moment(cell) or time_name(name) in TIMES or words(name) in not_readings):
                    numeric[n] = number_type
        part = read_columns(rows, own.skip, own.separator, len(own.names), numeric)
        # Columns that repeat a name are several meters, so NULs are added to tell them apart.
        unique = [name + "\0" * own.names[:n].count(name) for n, name in enumerate(own.names)]
        part.columns = [*(str(keys.setdefault(name, len(keys))) for name in unique), "line"]
        parts.append(part.with_columns(pl.col("line") + lines_before) if parts else part)
        if len(section) < len(data):
            lines_before += section.count(b"\n")
    names = [name.rstrip("\0") for name in keys]
    units = (header.units + [""] * len(names))[: len(names)]
    cells = pl.concat(parts, how="diagonal_relaxed")[[*map(str, keys.values()), "line"]]
    return Table(path, replace(header, names=names, units=units), cells, tuple(footer))


def _header_of(data: bytes) -> Header:
    """Find the header. If the columns have no names, they are numbered."""
    head = head_of(data)
    header = find_header(head, POWER)
    if not header:
        top = head.strip().partition("\n")[0].strip()[:200]
        raise ValueError(f"no header with a time column, and no rows with dates: it begins {top!r}")
    numbered = [f"column {n + 1}" for n in range(len(header.first[1]))]
    return replace(header, names=header.names or numbered)


def _sections(data: bytes, header: Header) -> Iterator[tuple[Header, bytes]]:
    """Cut a file wherever its header is repeated, and yield each part with its own header.

    A logger that restarts writes its header again, and may then have other columns.
    """
    lines = data[:HEAD_BYTES].removeprefix(BOM_UTF8).split(b"\n")
    start = re.match(rb"[,;|\t]*[^,;|\t]*[,;|\t]", lines[header.line - 1])
    after, cuts = sum(len(line) + 1 for line in lines[: header.skip]), [0]
    # We first look for one letter of the header. That is fast, and rows of numbers have no letters.
    if header.line and start and data.find(max(start[0]), after) > 0:
        titles = re.escape(b"".join(line + b"\n" for line in lines[: header.line - 1]))
        again = re.compile(b"\n(?:%b)?(?:%b)?%b" % (BOM_UTF8, titles, re.escape(start[0])))
        cuts += [match.start() + 1 for match in again.finditer(data, after)]
    for begin, end in pairwise([*cuts, len(data)]):
        section = data[begin:end]
        if begin:
            header = _header_of(section)
        yield header, section


def _check_size(columns: int, rows: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"{columns:,} columns are past the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_TABLE_CELLS:
        raise ValueError(f"{rows * columns:,} cells are past the limit of {MAX_TABLE_CELLS:,}")

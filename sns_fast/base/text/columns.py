"""Read the rows under a header as columns of text or of numbers."""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import polars as pl

from sns_fast.base.errors import cause_of
from sns_fast.base.text.lines import NOT_UTF8, CellError
from sns_fast.base.text.numbers import NUMBER, choose_mark, possible_marks, respelling
from sns_fast.base.units import Bytes

_BLANKS = ["na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "--", "?"]
_PIECE_BYTES: Bytes = 2**23
_SAMPLED_CELLS = 500


def read_columns(
    data: bytes, skip: int, separator: str, width: int, numeric: Mapping[int, type[pl.DataType]]
) -> pl.DataFrame:
    """Read the rows after the first `skip` lines, and leave out the empty ones.

    The result has `width` columns, and then one called "line" with each row's line number. Cells
    are stripped text, and blanks are null. A column in `numeric` gets its type if its numbers are
    plainly written. That is done piece by piece, which saves three quarters of the memory.
    """
    pieces, line = [], skip + 1
    for rows in _pieces(data, skip):
        typed = len(numeric) == width and _has_only_numbers(rows, separator, width)
        # Text gets one column more, since programs differ on a separator at the end of a row.
        types = numeric if typed else dict.fromkeys(range(width + 1), pl.String)
        schema = {str(n): types[n] for n in sorted(types)}
        text = separator.join(schema).encode() + b"\n" + rows
        try:
            piece = pl.read_csv(
                text,
                separator=separator,
                schema=schema,
                truncate_ragged_lines=True,
                ignore_errors=typed,
            )
        except pl.exceptions.PolarsError as error:
            if "utf-8" in (cause := cause_of(error)).lower():
                raise ValueError(NOT_UTF8) from None
            # Any cell is valid text, and a row may have any length, so only a quote can be wrong.
            raise ValueError(f'a quote (") is left open, or is in a cell ({cause[:80]})') from None
        if not typed:
            has_commas = separator != "," or b'"' in text
            piece = _stripped(_with_plain_numbers(piece, numeric, has_commas), text, separator)
            if (extra := piece.drop_in_place(str(width))).count():
                row = extra.is_not_null().arg_true()[0]
                cause = f"has more than {width} cells: {extra[row]!r} is left over"
                raise ValueError(f"line {line + row} {cause}")
        lines = pl.Series("line", np.arange(line, line + len(piece), dtype=np.uint32))
        pieces.append(piece.hstack([lines]))
        line += len(piece)
    return without_empty_rows(pl.concat(pieces, how="vertical_relaxed"))


def without_empty_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows in which all is null but the last column, which holds the line numbers."""
    if not all(column.has_nulls() for column in table.get_columns()[:-1]):
        return table
    return table.filter(~pl.all_horizontal(pl.exclude("line").is_null()))


def _pieces(data: bytes, skip: int) -> Iterator[bytes]:
    """Cut the text after `skip` lines into pieces of whole rows. There is always at least one."""
    begin = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0
    for _ in range(skip):
        line_end = data.find(b"\n", begin)
        begin = len(data) if line_end < 0 else line_end + 1
    size = len(data)
    if re.search(rb'[\n,;|\t]"\r?\Z', data[-3:]):
        size = data.rindex(b'"')  # polars panics on a file that was cut just after a quote opened
    end = data.find(b"\n", begin + _PIECE_BYTES) + 1
    while end:
        # After an odd number of quotes, the line ends within a cell. The rest is then one piece.
        if data.find(b'"', begin, end) >= 0 and data.count(b'"', begin, end) % 2:
            break
        yield data[begin:end]
        begin, end = end, data.find(b"\n", end + _PIECE_BYTES) + 1
    yield data[begin:size]


def _has_only_numbers(rows: bytes, separator: str, width: int) -> bool:
    """Whether all rows are full and hold only numbers. Such rows are read a third faster.

    A garbled number, such as 1.2.3, then becomes a blank.
    """
    codes = np.frombuffer(rows, np.uint8)

    def count(marks: str) -> int:
        return sum(int(np.count_nonzero(codes == mark)) for mark in marks.encode() if mark in rows)

    others = "\"' \t,".replace(separator, "")
    letters = int(np.count_nonzero(codes > ord("9"))) - count(separator.strip("\t ,"))
    expected_separators = (width - 1) * count("\n")
    is_full = expected_separators > 0 and count(separator) == expected_separators
    return is_full and not count(others) and letters == count("eE")


def _with_plain_numbers(
    piece: pl.DataFrame, numeric: Mapping[int, type[pl.DataType]], has_commas: bool
) -> pl.DataFrame:
    """Give their types to those `numeric` columns in which every cell is a plain number."""
    cast = piece.select(pl.nth(n).cast(kind, strict=False) for n, kind in numeric.items())
    plain = [column for column in cast if column.null_count() == piece[column.name].null_count()]
    not_plain = set(cast.columns) - {column.name for column in plain}
    # If another column has decimal commas, 1.500 may mean 1500, so all columns must stay text.
    if has_commas and any(piece[name].str.contains(",", literal=True).any() for name in not_plain):
        return piece
    return piece.with_columns(plain)


def _stripped(piece: pl.DataFrame, text: bytes, separator: str) -> pl.DataFrame:
    """Strip spaces and quotes from the cells that may have any. It costs as much as reading."""
    names = [column.name for column in piece if column.dtype == pl.String and column.count()]
    if text.isascii() and b'"' not in text and (separator == "\t" or b"\t" not in text):
        if b" " not in text:
            return piece
        names = [
            name
            for name in names
            if piece[name].str.starts_with(" ").any() or piece[name].str.ends_with(" ").any()
        ]
    stripped = pl.col(names).str.strip_chars().str.strip_chars('"')
    return piece.with_columns(pl.when(stripped != "").then(stripped))


def as_numbers(columns: Mapping[str, pl.Series], usual: str) -> dict[str, pl.Series]:
    """Apply `to_numbers` to each of the columns of one table."""
    return {
        name: to_numbers(name, column, columns.values(), usual) for name, column in columns.items()
    }


def to_numbers(
    name: str,
    column: pl.Series,
    beside: Iterable[pl.Series],
    usual: str,
    lost: Collection[str] = (),
) -> pl.Series:
    """Convert stripped cells to numbers, whichever decimal mark they have.

    Args:
        name: The column's name, for messages.
        column: Its cells.
        beside: The table's other columns, which may show what the decimal mark is.
        usual: The decimal marks to assume where no column shows it.
        lost: Words in lower case that mark a lost reading. They become minus infinity.
    """
    if column.dtype.is_numeric():
        return column
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    not_plain = text.filter(numbers.is_null()).drop_nulls().unique()
    markers = not_plain.filter(not_plain.str.to_lowercase().is_in(list(lost)))
    # A sample is tried first. If it proves that the mark is a point, no other cell is needed.
    for sample in (text.head(_SAMPLED_CELLS).append(not_plain), text):
        cells = distinct_cells(sample.filter(~sample.is_in(markers.implode())))
        if (possible := _marks(cells)) == ".":
            break
    if len(bad := cells.filter(~cells.str.contains(NUMBER))):
        row = text.is_in(bad.implode()).arg_true()[0]
        raise CellError(f"the column {name!r} holds {text[row][:50]!r}, not a plain number", row)
    others = (_marks(distinct_cells(other)) for other in beside if other.dtype == pl.String)
    marked = cells.filter(cells.str.contains("[.,]" if possible else ","))
    try:
        mark = choose_mark(possible, others, marked.min() or "", usual)  # type: ignore[arg-type]
    except ValueError as error:
        raise ValueError(f"the column {name!r} holds {error}") from None
    if mark != "." or cells.is_in(not_plain.implode()).any():
        numbers = text.str.replace_many(respelling(mark)).cast(pl.Float64, strict=False)
    if len(markers):
        numbers = numbers.set(text.is_in(markers.implode()).fill_null(False), -math.inf)
    return numbers


def distinct_cells(text: pl.Series) -> pl.Series:
    """Return the different cells of a column of text, without blanks and words such as "n/a"."""
    cells = text.drop_nulls().unique()
    return cells.filter(~cells.str.to_lowercase().is_in(_BLANKS))


def _marks(cells: pl.Series) -> str:
    return possible_marks(lambda pattern: bool(cells.str.contains(pattern).all()))

"""Split the bytes of a text file into lines, and the lines into cells."""

import csv
import io
import re
from collections.abc import Iterator

from sns_fast.base.units import Bytes

SEPARATORS = ";\t|,"
"""The comma is last, because it also stands in numbers, dates and names."""
HEAD_BYTES: Bytes = 2**16
NOT_UTF8 = "not UTF-8 text; save it again as UTF-8"


class CellError(ValueError):
    """A cell cannot be read. `row` is its index in its column."""

    def __init__(self, cause: str, row: int) -> None:
        super().__init__(cause)
        self.row = row


def decode(data: bytes) -> str:
    """Decode UTF-8, with or without a byte order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(NOT_UTF8) from None


def with_line_feeds(data: bytes) -> bytes:
    """Make lines end in LF. Excel for the Mac may write CR, and Python on Windows CR CR LF."""
    if re.search(rb"\r[^\n]", data[:HEAD_BYTES]):
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def head_of(data: bytes) -> str:
    """Return the first whole lines of a file, in which its header must lie."""
    if len(data) > HEAD_BYTES:
        data = data[: data.rfind(b"\n", 0, HEAD_BYTES) + 1]
    return decode(data)


def single_spaced(data: bytes) -> bytes:
    """Leave one space between columns that were aligned with spaces or tabs."""
    return re.sub(rb"(?m)^(?:\xef\xbb\xbf)? | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", data))


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """For each row that is not empty, yield the number of its last line and its stripped cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} cannot be read: {error}") from None

"""Find the lines that some exports have under their table, such as a row of totals."""

from sns_fast.base.text.headers import Header
from sns_fast.base.text.lines import HEAD_BYTES, decode, rows_of
from sns_fast.power.tables.headers import POWER, is_moment

_LONGEST_FOOTER = 10
"""More lines than this without a time are probably rows that we cannot read, and are refused."""


def split_footer(data: bytes, header: Header) -> tuple[bytes, list[str]]:
    """Return the table without its footer, and the footer's lines that are not empty.

    The footer is the lines after the last row that has a time. A cell that begins with a digit may
    be a damaged time, so its row stays in the table, where it gets an error.
    """
    time_columns = POWER.values(header.first[1])
    if not time_columns:
        return data, []
    footer: list[str] = []
    end = len(data)
    # The first of these lines is the header, or a line whose beginning was cut off.
    for line in reversed(data[-HEAD_BYTES:].split(b"\n")[1:]):
        text = decode(line).strip()
        for _, cells in rows_of(decode(line), header.separator):
            time = cells[time_columns[0]] if time_columns[0] < len(cells) else ""
            if is_moment(time) or time[:1].isdigit():
                # An open quote shows that the last row has a cell of several lines.
                if not footer or data.count(b'"', end) % 2:
                    return data, []
                return data[:end], footer
            footer.insert(0, text)
        if len(footer) > _LONGEST_FOOTER:
            break
        end -= len(line) + 1
    return data, []

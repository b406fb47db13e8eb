"""The tables of a result. Each is built once, and can be shown as text or as HTML."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real
from typing import Any

_WIDTH_OF_A_LOG = 200
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:]+)?")


@dataclass(frozen=True)
class Column:
    """One column of a `Table`.

    Args:
        name: A word or two, without the unit.
        meaning: A sentence that explains the column to a newcomer.
        unit: The unit, such as "W". A count or a score has none.
        format: How its numbers are written. It is a format such as ",.1f" or ".0%", or a function.
            By default, whole numbers get commas and other numbers get three decimals.
        right: Whether to align its text to the right. Numbers are always aligned to the right.

    Examples:
        >>> import sns_fast
        >>> column = sns_fast.toolkit.Column("Power", "The mean active power.", "W", ",.0f")
        >>> column.heading, column.write(1999.7)
        ('Power (W)', '2,000')
    """

    name: str
    meaning: str = ""
    unit: str = ""
    format: str | Callable[[float], str] | None = None
    right: bool = False

    @property
    def heading(self) -> str:
        """The name with its unit."""
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def write(self, cell: Any) -> str:
        """Turn one cell of this column into text.

        Args:
            cell: A number, text, or None for no value.

        Returns:
            A number in the column's format, text as it is, or an empty string for None.
        """
        if cell is None:
            return ""
        if not isinstance(cell, Real):
            return str(cell)
        if callable(self.format):
            return self.format(float(cell))
        default = "," if isinstance(cell, Integral) else ".3f"
        return format(cell, self.format or default)


@dataclass(frozen=True)
class Table:
    """A table of results, whose columns carry their units and meanings.

    `to_text`, `to_html`, `to_markdown`, `to_latex` and `to_csv` write it in each format.

    Args:
        title: What the table shows. It may be empty.
        columns: Its columns.
        rows: Its rows. A row has a cell for each column, which is a number, text, or None for no
            value. Do not round the numbers, since their column does that.
        notes: Sentences that say how to read the table, or why it is empty.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Column, Table
        >>> table = Table("Scores", [Column("Label"), Column("F1")], [["fan", 0.5], ["lamp", None]])
        >>> table.cells()
        [['fan', '0.500'], ['lamp', '']]
    """

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = ()

    def cells(self) -> list[list[str]]:
        """Turn every cell into text.

        Returns:
            A list of strings for each row. They are not yet escaped for any format.
        """
        return [
            [column.write(cell) for column, cell in zip(self.columns, row, strict=True)]
            for row in self.rows
        ]

    def numeric(self) -> list[bool]:
        """Tell which columns are aligned to the right.

        Returns:
            For each column, whether it holds a number, has a format or asks for that alignment.
        """
        return [
            column.right
            or column.format is not None
            or any(isinstance(row[index], Real) for row in self.rows)
            for index, column in enumerate(self.columns)
        ]

    def head(self, count: int) -> "Table":
        """Shorten the table.

        Args:
            count: The most rows to keep.

        Returns:
            A table of the first rows. If some were left out, it has a note that says so.
        """
        if len(self.rows) <= count:
            return self
        note = f"These are {count:,} of {len(self.rows):,} rows; --json lists all."
        return Table(self.title, self.columns, self.rows[:count], [*self.notes, note])


def to_text(table: Table, width: int = _WIDTH_OF_A_LOG) -> str:
    """Write a table as plain text, for a terminal or a log.

    Args:
        table: The table.
        width: The most characters in a line of the rows. Longer cells go on in the next line.

    Returns:
        The title, the rows and the notes.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Column, Table
        >>> table = Table("Scores", [Column("Label"), Column("F1")], [["kettle", 0.9]])
        >>> print(sns_fast.toolkit.to_text(table))
        Scores
        Label      F1
        -------------
        kettle  0.900
    """
    lines = [table.title] if table.title else []
    if table.rows:
        lines += _grid(table, width)
    return "\n".join([*lines, *table.notes])


def to_html(table: Table) -> str:
    """Write a table in HTML, as a part of a page.

    Args:
        table: The table.

    Returns:
        The title, the notes and the rows, and then a list of what each column means.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Column, Table
        >>> sns_fast.toolkit.to_html(Table("", [Column("F1")], [[0.9]]))
        '<table><tr><th>F1</th></tr><tr><td>0.900</td></tr></table>'
    """
    parts = [f"<h2>{escape(table.title)}</h2>"] if table.title else []
    parts += [f"<p>{escape(note)}</p>" for note in table.notes]
    if table.rows:
        numeric = table.numeric()
        head = _html_row("th", [column.heading for column in table.columns], numeric)
        body = "".join(_html_row("td", row, numeric) for row in table.cells())
        parts.append(f"<table>{head}{body}</table>")
        meanings = "".join(
            f"<dt>{escape(column.heading)}</dt><dd>{escape(column.meaning)}</dd>"
            for column in table.columns
            if column.meaning
        )
        if meanings:
            parts.append(f"<dl>{meanings}</dl>")
    return "\n".join(parts)


def _grid(table: Table, width: int) -> list[str]:
    # Rich is slow to import, and most programs print no table.
    import rich.box
    import rich.console
    import rich.table

    grid = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for column, numeric in zip(table.columns, table.numeric(), strict=True):
        grid.add_column(column.heading, justify="right" if numeric else "left", overflow="fold")
    for row in table.cells():
        grid.add_row(*row)
    text = io.StringIO()
    console = rich.console.Console(
        file=text,
        width=width,
        color_system=None,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    console.print(grid)
    # Plain dashes can be written in every encoding.
    return [line.rstrip().replace("\u2500", "-") for line in text.getvalue().splitlines()]


def _html_row(tag: str, cells: Sequence[str], numeric: Sequence[bool]) -> str:
    parts = []
    for cell, is_number in zip(cells, numeric, strict=True):
        if is_number:
            opening = tag
        elif _DATE.fullmatch(cell):
            # A browser would otherwise break the line after a hyphen.
            opening = f'{tag} class="text date"'
        else:
            opening = f'{tag} class="text"'
        parts.append(f"<{opening}>{escape(cell)}</{tag}>")
    return f"<tr>{''.join(parts)}</tr>"

"""Write a `Table` as Markdown, LaTeX or CSV. In each of these, a user's names stay plain text."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence

from sns_fast.reports.tables import Table

_MARKDOWN_SIGNS = re.compile(
    r"[\\`*\[\]<>|&~$#{}@^]"
    # Only an underscore at the edge of a word makes emphasis. Most labels have one inside.
    r"|(?<![^\W_])_|_(?![^\W_])"
    # These would make a link or an emoji.
    r"|:(?=//|\w+:)|(?<=www)\.",
    re.IGNORECASE,
)
# At the start of a line, these would make a list, a rule or a heading.
_MARKDOWN_BLOCK_SIGN = re.compile(r"^(\d*)([.)](?= |$)|(?<!\d)[-+=](?!\d))")
# A spreadsheet may run a cell that begins with one of these.
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r", "\n")
_LATEX_SIGNS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    # After the end of a row, these would be read as its options.
    **{sign: "{" + sign + "}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_LATEX_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING MACRON}": "=",
    "\N{COMBINING BREVE}": "u",
    "\N{COMBINING DOT ABOVE}": ".",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING DOUBLE ACUTE ACCENT}": "H",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
}


def to_markdown(table: Table, level: int = 3) -> str:
    """Write a table in Markdown.

    Args:
        table: The table.
        level: The level of the heading that holds its title, from 1 to 6.

    Returns:
        The heading, the rows and the notes.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Column, Table
        >>> table = Table("", [Column("Label"), Column("F1")], [["kettle", 0.9]])
        >>> print(sns_fast.toolkit.to_markdown(table), end="")
        | Label | F1 |
        | --- | ---: |
        | kettle | 0.900 |
    """
    parts = [f"{'#' * level} {markdown_text(table.title)}"] if table.title else []
    if table.rows:
        head = [markdown_text(column.heading) for column in table.columns]
        rule = ["---:" if numeric else "---" for numeric in table.numeric()]
        body = [list(map(markdown_text, row)) for row in table.cells()]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body)))
    parts += map(markdown_text, table.notes)
    return "\n\n".join(parts) + "\n"


def to_latex(table: Table) -> str:
    """Write a table in LaTeX.

    Args:
        table: The table.

    Returns:
        A `table` environment that needs no package. Its caption is the title and the notes.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Column, Table
        >>> table = Table("Scores", [Column("Label"), Column("F1")], [["kettle", 0.9]])
        >>> "kettle & 0.900" in sns_fast.toolkit.to_latex(table)
        True
    """

    def line(cells: Sequence[str]) -> str:
        return "    " + " & ".join(map(_latex_text, cells)) + r" \\"

    caption = " ".join([f"{table.title}.", *table.notes] if table.title else table.notes)
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric())
    lines = [
        r"\begin{table}",
        r"  \centering",
        r"  \caption{" + _latex_text(caption) + "}",
        r"  \begin{tabular}{" + alignment + "}",
        r"    \hline",
        line([column.heading for column in table.columns]),
        r"    \hline",
        *map(line, table.cells()),
        r"    \hline",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def to_csv(table: Table) -> str:
    """Write a table as CSV.

    Text that a spreadsheet would take for a formula gets an apostrophe in front of it.

    Args:
        table: The table.

    Returns:
        The headings and the rows. The numbers are not rounded.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Column, Table
        >>> table = Table("", [Column("Label"), Column("F1")], [["kettle", 0.91234]])
        >>> sns_fast.toolkit.to_csv(table).splitlines()
        ['Label,F1', 'kettle,0.91234']
    """

    def without_formula(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_SIGNS)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    rows = [[column.heading for column in table.columns], *table.rows]
    csv.writer(text).writerows(map(without_formula, row) for row in rows)
    return text.getvalue()


def markdown_text(text: str) -> str:
    r"""Escape text, so that Markdown shows it as it is.

    Args:
        text: Any text, such as a name that a user chose.

    Returns:
        The text on one line, with a backslash before each sign that Markdown would act on.

    Examples:
        >>> import sns_fast
        >>> print(sns_fast.toolkit.markdown_text("hair_dryer *new*"))
        hair_dryer \*new\*
    """
    escaped = _MARKDOWN_SIGNS.sub(r"\\\g<0>", _one_line(text))
    return _MARKDOWN_BLOCK_SIGN.sub(r"\1\\\2", escaped)


def markdown_code(text: str, language: str) -> str:
    """Make a block of code, with a fence so long that nothing in `text` can close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n"


def _latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", _one_line(text))))
    # LaTeX would join several hyphens into one dash.
    return re.sub("-(?=-)", "-{}", escaped)


def _latex_character(character: str) -> str:
    if character in _LATEX_SIGNS:
        return _LATEX_SIGNS[character]
    if character.isascii():
        return character
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _LATEX_ACCENTS:
        return "\\" + _LATEX_ACCENTS[accents[0]] + "{" + letter + "}"
    # pdfLaTeX stops at a letter that its fonts lack, so it gets the letter's number instead.
    return rf"{{\ifdefined\Umathchar {character}\else(U+{ord(character):04X})\fi}}"


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())

"""Decide whether a point or a comma marks the decimals. The patterns suit `re` and polars."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

# These may stand between groups of three digits.
_SPACES = (
    "' \N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}"
)
_REMEMBERED_CELLS = 1024  # a manifest repeats a few scales and rates in every row
_OTHER_MARK = {".": ",", ",": "."}
_SIGN = "[-+\N{MINUS SIGN}]?"


def _plain(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose thousands have no point or comma."""
    digits = f"(?:[0-9]+(?:[{_SPACES}][0-9]{{3}})*(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return f"{_SIGN}(?:{digits}(?:[eE]{_SIGN}[0-9]+)?|[nN][aA][nN]|[iI][nN][fF](?:inity)?)"


def _grouped(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose thousands are always set apart."""
    whole = f"(?:0|[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACES}][0-9]{{3}})*)"
    return f"{_SIGN}{whole}(?:[{mark}][0-9]+)?"


NUMBER = f"^(?:{'|'.join(form(mark) for mark in _OTHER_MARK for form in (_plain, _grouped))})$"


def usual_mark(separator: str) -> str:
    """Guess the decimal mark. Spreadsheets separate by semicolons where it is a comma."""
    return "," if separator == ";" else "."


def possible_marks(all_match: Callable[[str], bool]) -> str:
    """Return the decimal marks that suit a column, as a string of none, one or both.

    `all_match` says whether all the cells match a pattern. A column must group the thousands of all
    its cells, or of none.
    """
    return "".join(
        mark
        for mark in _OTHER_MARK
        if any(all_match(f"^{form(mark)}$") for form in (_plain, _grouped))
    )


@lru_cache(_REMEMBERED_CELLS)
def marks_of(cell: str) -> str:
    """Return the decimal marks that suit one cell. There are none if it is not a number."""
    return possible_marks(lambda pattern: re.match(pattern, cell) is not None)


def choose_mark(possible: str, elsewhere: Iterable[str], example: str, usual: str) -> str:
    """Choose a column's decimal mark, or raise a ValueError if it cannot be known.

    Args:
        possible: The marks that suit this column. Both do if its numbers are like 1,500.
        elsewhere: The marks that suit each of the other columns. They decide if both are possible.
        example: A cell of this column that has a point or a comma, or "" if none has.
        usual: The marks that are accepted where no column decides.
    """
    if len(possible) == 1:
        return possible
    last_mark = re.sub("[^.,]", "", example)[-1:]
    if not last_mark:
        return "."
    advice = "all in one way"
    if possible:
        proven = {marks for marks in elsewhere if len(marks) == 1}
        if len(proven) == 1:
            return proven.pop()
        if last_mark in usual:
            return last_mark
        advice = f"as {example.replace(last_mark, '')} or as {example}0"
    raise ValueError(
        f"{example!r}, which could mark decimals or thousands: save the numbers {advice}"
    )


def respelling(mark: str) -> dict[str, str]:
    """Return the replacements that turn a number with this decimal mark into one like -1234.5."""
    return dict.fromkeys(_OTHER_MARK[mark] + _SPACES, "") | {mark: ".", "\N{MINUS SIGN}": "-"}


@lru_cache(_REMEMBERED_CELLS)
def to_float(cell: str, mark: str) -> float:
    return float(cell.translate(str.maketrans(respelling(mark))))

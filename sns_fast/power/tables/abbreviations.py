"""Read times that end in the abbreviation of a time zone, such as 2024-03-31 03:00 CEST."""

import polars as pl

from sns_fast.base.text.dates import parse_dates
from sns_fast.base.text.lines import CellError

_TIME_AND_NAME = (
    r"(?i)^(?<time>.*[ T_]\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?) ?\(?(?<name>[a-z]{3,5})\)?$"
)
# Only names with one meaning are listed. IST, CST, BST and many others each name several zones.
_OFFSETS = (
    dict.fromkeys(("UTC", "GMT", "WET"), "+00:00")
    | dict.fromkeys(("WEST", "CET", "MEZ"), "+01:00")
    | dict.fromkeys(("CEST", "MESZ", "EET"), "+02:00")
    | {"EEST": "+03:00"}
)


def parse_times(text: pl.Series, order: str | None, *, zone_is_known: bool) -> pl.Series:
    """Parse times as `parse_dates` does, but allow an abbreviation after each.

    If all the abbreviations have one meaning, the result is in UTC. Otherwise it holds local times,
    which are only of use if the caller knows their zone.
    """
    try:
        return parse_dates(text, order)
    except CellError:
        # The search is slow, so only the few files that need it pay for it.
        times, names = text.str.extract_groups(_TIME_AND_NAME).struct.unnest()
        if not names.count():
            raise
    offsets = names.str.to_uppercase().replace_strict(_OFFSETS, default=None)
    unknown = names.is_not_null() & offsets.is_null()
    if not unknown.any():
        times = times + " " + offsets
    elif not zone_is_known:
        row = unknown.arg_true()[0]
        raise CellError(
            f"the time {text[row][:50]!r} ends in {names[row]}, which does not tell its time zone "
            "for certain; add --timezone with the zone's full name, such as Europe/London",
            row,
        )
    return parse_dates(times.zip_with(times.is_not_null(), text), order)

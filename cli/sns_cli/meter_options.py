"""The options that say how to read a meter's export, for `power import` and `models predict`."""

from typing import Any

import click

from sns_cli.common import Command


def _as_list(_: Any, __: Any, texts: tuple[str, ...]) -> list[str] | None:
    return list(texts) or None


def _as_pairs(_: Any, option: click.Option, texts: tuple[str, ...]) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for text in texts:
        column, _, value = (part.strip() for part in text.rpartition("="))
        if not column or not value:
            raise click.BadParameter(f"{text!r} is not like {option.metavar}")
        if pairs.setdefault(column, value) != value:
            raise click.BadParameter(f"{column!r} is given twice")
    return pairs or None


_OPTIONS = (
    click.option(
        "--time",
        multiple=True,
        callback=_as_list,
        metavar="COLUMN",
        help="The column of times. Give it twice if the date and the time are in two columns.",
    ),
    click.option(
        "--aggregate",
        multiple=True,
        callback=_as_list,
        metavar="COLUMN",
        help="The column or entity that meters the whole house. Repeat it to add up several, such "
        "as three phases.",
    ),
    click.option(
        "--column",
        multiple=True,
        callback=_as_pairs,
        metavar="COLUMN=LABEL",
        help="Say which appliance a column meters. Repeat it for several columns.",
    ),
    click.option(
        "--unit",
        multiple=True,
        callback=_as_pairs,
        metavar="COLUMN=UNIT",
        help="The unit of a column: W or kW for power, Wh or kWh for the energy of each interval, "
        "or Wh-total or kWh-total for a running total. A * in COLUMN stands for any text. Repeat "
        "it for several columns.",
    ),
    click.option(
        "--stamps",
        type=click.Choice(["start", "end"], case_sensitive=False),
        help="Whether a row's time is the start or the end of its interval. The default is start.",
    ),
    click.option(
        "--missing",
        multiple=True,
        callback=_as_list,
        metavar="VALUE",
        help="A word or a number that marks a lost reading. Repeat it for several.",
    ),
    click.option(
        "--house-column", metavar="COLUMN", help="The column that says which house a row is from."
    ),
    click.option(
        "--join", metavar="NAME", help="Read all the files as one house, which gets this name."
    ),
    click.option(
        "--timezone",
        metavar="ZONE",
        help="The house's time zone, such as Europe/London. Times that name no zone are read in "
        "it. The default is UTC.",
    ),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="Whether the day or the month comes first, in a date such as 01/02/2024.",
    ),
)


def meter_options(command: Command) -> Command:
    """Add the options, under the names of `TableOptions`. Each is None unless it is given."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command

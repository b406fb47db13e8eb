"""The `sns-fast power` commands."""

from typing import Any

import click

import sns_fast
from sns_cli import power_reports
from sns_cli.common import (
    Commands,
    appliances_option,
    config_option,
    houses_option,
    json_option,
    overwrite_file_option,
    overwrite_option,
    progress_bars,
    report,
)
from sns_cli.meter_options import meter_options
from sns_cli.power_export import export


def parse_rules(_: Any, __: Any, texts: tuple[str, ...]) -> dict[str, Any]:
    """Read the rules of --at. Their times are given in minutes, and a `Rule` has seconds."""
    rules = {}
    for text in texts:
        name, _, numbers = text.partition("=")
        try:
            watts, off, on = map(float, numbers.split(","))
            if not all(0 <= number < float("inf") for number in (watts, off, on)):
                raise ValueError
        except ValueError:
            raise click.BadParameter(f"{text!r} is not like fridge=50,1,1") from None
        rules[name] = sns_fast.Rule(watts, 60 * off, 60 * on)
    return rules


@click.group(cls=Commands)
def power() -> None:
    """Import, study and export the power readings of households."""


@power.command("import")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="STORE", help="The Zarr store to write.")
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    help="The settings to start from. paper takes the houses, appliances and dates of the "
    "thresholding paper, and cleans the readings as that paper does.",
)
@config_option
@houses_option
@appliances_option
@click.option(
    "--start",
    metavar="DATE",
    help="Leave out the readings before this time, such as 2014-04-29 or 2014-04-29T06:00Z.",
)
@click.option("--end", metavar="DATE", help="Leave out the readings from this time on.")
@click.option(
    "--period",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="The length of the bins over which readings are averaged. The default is 60.",
)
@meter_options
@click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="The seed of the simulated houses."
)
@overwrite_option
@json_option
def import_(as_json: bool, **options: Any) -> None:
    """Read the meters of houses into one store.

    A SOURCE is a folder of UK-DALE or REDD, an HDF5 file of NILMTK, a table, a folder of tables, or
    the word simulated. A table is a CSV, Parquet or Feather file, such as one of REFIT.

    The columns of a table are recognised from its header. If that is not enough, the error names
    the option to add. If a table has a row for each reading of each entity, give an entity's name
    as the COLUMN. With --join, a file's name can be the COLUMN too.
    """
    with progress_bars() as progress:
        summary = sns_fast.import_power(**options, progress=progress)
    report(summary, as_json, power_reports.show_summary)


@power.command()
@click.argument("store")
@houses_option
@appliances_option
@click.option(
    "--at",
    multiple=True,
    callback=parse_rules,
    metavar="NAME=W,OFF,ON",
    help="The activation-time rule of an appliance: its threshold in watts, the shortest pause in "
    "minutes, and the shortest run in minutes. Repeat it for several appliances.",
)
@click.option(
    "--fit",
    default=1.0,
    metavar="SHARE",
    help="Fit the thresholds to only this first share of each house. The default is 1, for all.",
)
@click.option("--plots", metavar="FOLDER", help="Write a picture of each appliance to this folder.")
@overwrite_file_option
@json_option
def thresholds(as_json: bool, **options: Any) -> None:
    """Compare the ways of telling ON from OFF.

    For each appliance of STORE, it shows the thresholds of the methods mp (middle point), vs
    (variance-sensitive), at (activation time) and auto.
    """
    report(sns_fast.compare_thresholds(**options), as_json, power_reports.show_thresholds)


@power.command()
@click.argument("source", metavar="STORE_OR_SOURCE")
@houses_option
@appliances_option
@config_option
@click.option("--plot", metavar="FILE", help="Also draw the result in this file.")
@overwrite_file_option
@json_option
def concurrency(as_json: bool, **options: Any) -> None:
    """Count how many appliances run at once."""
    with progress_bars() as progress:
        result = sns_fast.count_concurrency(**options, progress=progress)
    report(result, as_json, power_reports.show_concurrency)


power.add_command(export)

"""The command `sns-fast power export`."""

from __future__ import annotations

from typing import Any

import click

import sns_fast
from sns_cli.common import (
    appliances_option,
    houses_option,
    json_option,
    overwrite_file_option,
    progress_bars,
    report,
    show_tables,
)


@click.command()
@click.argument("store")
@click.option(
    "--out", required=True, metavar="FILE", help="The file to write: .parquet, or .h5 for NILMTK."
)
@houses_option
@appliances_option
@click.option(
    "--timezone", metavar="ZONE", help="The time zone of the houses for which the store has none."
)
@overwrite_file_option
@json_option
def export(as_json: bool, **options: Any) -> None:
    """Write a store as Parquet, or as HDF5 for NILMTK."""
    with progress_bars() as progress:
        result = sns_fast.export_power(**options, progress=progress)
    report(result, as_json, _show)


def _show(result: sns_fast.PowerExport) -> None:
    show_tables(result.tables())
    for note in result.notes:
        click.echo(note)
    click.echo(f"{result.file}: {result.bytes / 1e6:,.1f} MB, in bins of {result.period} s.")

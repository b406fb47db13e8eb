"""Results on household power as text for a person."""

from __future__ import annotations

import click

import sns_fast
from sns_cli.common import show_tables

_METHODS = (
    "The methods are mp (middle point), vs (variance-sensitive), at (activation time) and auto."
)


def show_summary(summary: sns_fast.PowerSummary) -> None:
    show_tables(summary.tables())
    for note in summary.notes:
        click.echo(note)
    click.echo(
        f"{summary.store}: {len(summary.houses)} house(s) and {len(summary.appliances)} "
        f"appliance(s) at {summary.period} s, {summary.bytes / 1e6:,.1f} MB."
    )


def show_thresholds(result: sns_fast.ThresholdReport) -> None:
    show_tables(result.tables())
    simulated = " (simulated)" if result.simulated else ""
    click.echo(_METHODS)
    click.echo(f"These figures are from {', '.join(result.houses)}{simulated}.")
    for name, methods in result.appliances.items():
        if raised := methods["auto"].raised:
            houses = ", ".join(f"{watts:,.0f} W in {house}" for house, watts in raised.items())
            click.echo(f"To keep standby OFF, auto puts {name} ON from {houses}.")
    for path in result.plots:
        click.echo(path)


def show_concurrency(result: sns_fast.Concurrency) -> None:
    show_tables(result.tables())
    simulated = " (simulated)" if result.simulated else ""
    click.echo(f"The shares are in percent of the time in which anything is on{simulated}.")
    if result.plot:
        click.echo(result.plot)

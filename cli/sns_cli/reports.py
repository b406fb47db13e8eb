"""Results as text for a person."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import sns_fast
from sns_cli.common import show_tables
from sns_fast.reports.tables import Column, Table

_LISTED_PROBLEMS = 50


def show_summary(summary: sns_fast.Summary | sns_fast.HomesSummary) -> None:
    show_tables(summary.tables())
    for line in summary.summary():
        click.echo(line)


def show_recordings(summary: sns_fast.Summary | sns_fast.HomesSummary) -> None:
    click.echo()
    rows = []
    for outcome in summary.noted_recordings:
        if outcome.reason:
            result = f"{outcome.reason}: {outcome.detail}"
        else:
            result = f"kept: {', '.join(outcome.marks)}"
        rows.append([outcome.full_name, outcome.label, result])
    show_tables([Table("", [Column("recording"), Column("label"), Column("outcome")], rows)])


def show_verification(result: sns_fast.Verification) -> None:
    for prefix, problems in (("repaired ", result.repaired), ("", result.problems)):
        for problem in problems[:_LISTED_PROBLEMS]:
            click.echo(f"{prefix}{result.store}/{problem.file}: {problem.cause}")
        if len(problems) > _LISTED_PROBLEMS:
            click.echo(f"... and {len(problems) - _LISTED_PROBLEMS:,} more; --json lists all")
    if result.ok:
        verdict = f"all {result.shards:,} shards are intact"
        if result.examples:
            verdict += f", and all {result.examples:,} examples follow their recipes"
        if result.homes:
            verdict += f", and all {result.homes:,} home(s) follow their events"
        click.echo(f"{result.store}: {verdict}.")
    else:
        click.echo(f"{result.store}: {len(result.problems):,} damaged file(s).")


def show_audit(audit: sns_fast.Audit) -> None:
    from sns_fast.auditing.findings import tables_of

    show_tables(table.head(_LISTED_PROBLEMS) for table in tables_of(audit).values())
    for note in audit.notes:
        click.echo(note)
    click.echo(audit.report)


def picture_name(
    store: str,
    split: str,
    example: int,
    label: str | None,
    recording: str | None,
    home: str | None,
    **_: Any,
) -> str:
    """Name the default file of `plot` after the store, and after what is drawn."""
    if recording:
        subject = re.sub(r"\.\w+$", "", recording)
    elif label:
        subject = label
    else:
        subject = "curves"
        with suppress(sns_fast.StoreError):  # `plot` says what is wrong with it
            kind = sns_fast.info(store).kind
            if kind == "dataset":
                subject = f"{split}-{example}"
            elif kind == "homes":
                subject = f"home_{(home or '1').removeprefix('home_')}"
    return named_after(store, subject, ".png")


def named_after(store: str, subject: str, suffix: str) -> str:
    """Name a file in the working folder after a store and a subject."""
    return re.sub(r"[^\w-]+", "_", f"{Path(store).resolve().stem}-{subject}") + suffix

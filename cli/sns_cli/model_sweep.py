"""The command `models sweep`."""

from typing import TYPE_CHECKING, Any

import click

import sns_models
from sns_cli.common import (
    config_option,
    json_option,
    list_option,
    progress_bars,
    report,
    scheduler_option,
    show_tables,
)
from sns_cli.model_options import budget_options, device_option, preset_option, require_extra

if TYPE_CHECKING:
    from sns_models import Sweep


@click.command()
@click.argument("models", metavar="MODEL[,MODEL]")
@click.argument("store")
@click.option("--out", required=True, metavar="DIR", help="The folder for the runs and results.")
@list_option(
    "--seeds",
    kind=int,
    help="Train once with each of these seeds. The default is the config's seed, or 0.",
)
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="K",
    help="Test each device or house once, in K folds. By default, the store's own split is used.",
)
@list_option(
    "--methods",
    help="For power models, the ways of telling ON from OFF to compare: mp (middle point), vs "
    "(variance-sensitive), at (activation time) or auto.",
)
@list_option(
    "--weights",
    kind=float,
    help="For power models, the weights of the loss to compare, from 0 (learn only the watts) to 1 "
    "(learn only ON and OFF).",
)
@preset_option
@config_option
@budget_options("each run")
@click.option("--overwrite", is_flag=True, help="Replace other runs and results in DIR.")
@device_option
@scheduler_option
@json_option
def sweep(as_json: bool, **options: Any) -> None:
    """Compare several models on STORE.

    Each model is trained and scored for each seed and fold, and the results are written as tables
    for a paper. A MODEL is a name from `models list`, or your own network as FILE.py:CLASS. If the
    command is interrupted, run it again, and it goes on from where it stopped.

    Without --folds, a sweep of conv, gru and tcn follows the thresholding paper by default. It uses
    the methods mp,vs,at and the weights 0,0.5,1.
    """
    require_extra()
    with progress_bars() as progress:
        result = sns_models.sweep(**options, progress=progress)
    report(result, as_json, _show)


def _show(result: "Sweep") -> None:
    if result.tables:
        click.echo(result.tables)
    else:
        show_tables(result.comparison())
        click.echo("\n".join([result.caption, *result.notes]))
    click.echo("\n".join(result.files))

"""The `models` command. Torch loads only once a command runs."""

import os
from typing import Any

import click

import sns_models
from sns_cli.common import (
    Commands,
    config_option,
    json_option,
    overwrite_file_option,
    progress_bars,
    report,
    seed_option,
    show_result,
    show_tables,
)
from sns_cli.model_adapt import adapt
from sns_cli.model_export import export
from sns_cli.model_options import (
    budget_options,
    device_option,
    generation_option,
    model_option,
    preset_option,
    require_extra,
)
from sns_cli.model_predict import predict
from sns_cli.model_sweep import sweep
from sns_fast.reports.tables import Column, Table


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sns-fast")
def main() -> None:
    """Train, score, tune and use the models of sns-fast."""


@main.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """List the models of the zoo and of installed packages."""
    descriptions = sns_models.list_models()
    table = Table("", [Column("model"), Column("description")], list(descriptions.items()))
    report(descriptions, as_json, lambda _: show_tables([table]))


@main.command()
@click.argument("model")
@click.argument("store")
@click.option(
    "--out", required=True, metavar="RUN", help="The folder to write the trained model to."
)
@preset_option
@config_option
@click.option(
    "--also",
    multiple=True,
    metavar="STORE[=HOUSE,HOUSE]",
    help="For a power model, another store to learn from, or some of its houses. Its period may "
    "differ. Repeat it for several stores.",
)
@budget_options("the whole training")
@seed_option
@device_option
@click.option(
    "--devices",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of processes that train together. The default is one for each GPU.",
)
@click.option(
    "--overwrite", is_flag=True, help="Replace a different run in RUN, once this one has finished."
)
@json_option
def train(as_json: bool, **options: Any) -> None:
    """Train MODEL on STORE.

    MODEL is a name from `models list`, or your own network as FILE.py:CLASS. If the command is
    interrupted, run it again, and it goes on from where it stopped.
    """
    require_extra()
    with progress_bars() as progress:
        run = sns_models.train(**options, progress=progress)
    if os.environ.get("LOCAL_RANK", "0") == "0":
        show_result(run, as_json)


@main.command()
@click.argument("run")
@click.argument("data", required=False)
@model_option
@click.option("--split", help="The split of the store to score. The default is test.")
@click.option(
    "--method",
    type=click.Choice(["mp", "vs", "at", "auto"]),
    help="For a power model that predicts only watts, the way of telling ON from OFF: mp (middle "
    "point), vs (variance-sensitive), at (activation time) or auto.",
)
@click.option("--home", metavar="NAME", help="Score only this home of a store of homes.")
@click.option(
    "--adapt",
    is_flag=True,
    default=None,
    help="First teach the model each home's devices, from recordings that no home plays.",
)
@click.option(
    "--report",
    "html",
    metavar="FILE",
    help="The HTML report to write. By default, it goes into RUN.",
)
@generation_option
@overwrite_file_option
@device_option
@json_option
def evaluate(html: str | None, as_json: bool, **options: Any) -> None:
    """Score RUN on its test split, or on DATA.

    DATA is another store. For a waveform model, it may also be a store of homes, PLAID's aggregated
    recordings, or a manifest of measured mixtures.
    """
    require_extra()
    with progress_bars() as progress:
        result = sns_models.evaluate(**options, report=html or True, progress=progress)
    show_result(result, as_json)
    if result.report and not as_json:
        click.echo(f"Report: {result.report}")


@main.command()
@click.argument("model")
@click.argument("store")
@click.option("--out", required=True, metavar="DIR", help="The folder to write the search to.")
@preset_option
@config_option
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    default=100,
    metavar="N",
    help="The number of settings to try in all. The default is 100.",
)
@budget_options("each trial")
@click.option(
    "--overwrite", is_flag=True, help="Replace the best.toml in DIR even if it was edited."
)
@seed_option
@device_option
@json_option
def tune(as_json: bool, **options: Any) -> None:
    """Search for good settings of MODEL on STORE.

    Many settings are tried, and the trials that do badly are stopped early. The method is called
    ASHA.

    MODEL is a name from `models list`, or your own network as FILE.py:CLASS. If you run the same
    command again, it goes on with the search. If the search is still running, it joins in.
    """
    require_extra()
    with progress_bars() as progress:
        result = sns_models.tune(**options, progress=progress)
    show_result(result, as_json)


main.add_command(adapt)
main.add_command(export)
main.add_command(predict)
main.add_command(sweep)

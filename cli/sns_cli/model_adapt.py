"""The command `models adapt`."""

from typing import Any

import click

import sns_models
from sns_cli.common import json_option, progress_bars, show_result
from sns_cli.model_options import model_option, require_extra


@click.command()
@click.argument("run")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", metavar="RUN", required=True, help="The folder to write the adapted run to.")
@model_option
@click.option("--overwrite", is_flag=True, help="Replace a run that is already there.")
@json_option
def adapt(sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Teach RUN the devices of one home.

    It needs a recording or two of each device. A SOURCE is anything that `sns-fast generate` reads.
    If a recording is of the whole home, its manifest gives the start and the end of the device's
    run. The labels may be new ones, and the model keeps all its old labels.
    """
    require_extra()
    with progress_bars() as progress:
        result = sns_models.adapt(sources=list(sources), **options, progress=progress)
    show_result(result, as_json)

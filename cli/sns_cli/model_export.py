"""The command `models export`."""

from typing import Any

import click

import sns_models
from sns_cli.common import json_option, overwrite_file_option, show_result
from sns_cli.model_options import model_option, require_extra


@click.command()
@click.argument("run")
@click.option("--out", required=True, metavar="FILE.onnx", help="The file to write.")
@model_option
@overwrite_file_option
@json_option
def export(as_json: bool, **options: Any) -> None:
    """Write the model of RUN as one ONNX file.

    The file runs without sns-fast, and takes batches of any size. Its answers are checked against
    those of PyTorch as it is written.
    """
    require_extra()
    show_result(sns_models.export(**options), as_json)

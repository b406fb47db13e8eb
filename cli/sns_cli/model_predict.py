"""The command `models predict`."""

import io
import sys
from dataclasses import replace
from functools import partial
from typing import Any, cast

import click

import sns_models
from sns_cli.common import (
    json_option,
    overwrite_file_option,
    progress_bars,
    show_result,
)
from sns_cli.meter_options import meter_options
from sns_cli.model_options import device_option, generation_option, model_option, require_extra

_STREAM_OPTIONS = (
    "run",
    "model",
    "raw",
    "rate",
    "voltage_scale",
    "current_scale",
    "channels",
    "generation",
    "flip",
)


@click.command()
@click.argument("run")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@model_option
@click.option(
    "--out",
    metavar="FILE",
    help="Also write the result to a .csv, .png, .svg or .pdf file. A power model can also write "
    ".parquet, or a page as .html.",
)
@click.option(
    "--rows",
    type=click.Choice(["samples", "days", "runs"]),
    help="For a power model, whether the table has a row for each sample, each day or each run of "
    "an appliance. The default is samples.",
)
@overwrite_file_option
@click.option(
    "--rate",
    type=click.FloatRange(min=0, min_open=True),
    metavar="HZ",
    help="The sample rate, if FILE does not say.",
)
@click.option("--voltage-scale", type=float, help="The factor that turns a sample into volts.")
@click.option("--current-scale", type=float, help="The factor that turns a sample into amperes.")
@click.option(
    "--channels",
    type=click.Choice(["vi", "iv"]),
    help="The order of the channels: vi if the voltage is first, or iv if the current is, as in "
    "PLAID.",
)
@click.option(
    "--flip",
    is_flag=True,
    default=None,
    help="With --generation, say that the current probe is reversed.",
)
@click.option(
    "--raw",
    type=click.Choice(["int16", "int32", "float32"]),
    help="Read standard input as bare pairs of samples of this type, and not as WAV or CSV.",
)
@generation_option
@click.option("--house", metavar="NAME", help="The house to read, if FILE holds several.")
@click.option("--config", metavar="FILE", help="A TOML file with settings of `power import`.")
@meter_options
@device_option
@json_option
def predict(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Find the appliances in a recording or a meter's export.

    A waveform model reads a recording of voltage and current, and says when each appliance ran.
    With - as FILE, it follows standard input, and prints a line of JSON whenever a load starts or
    stops.

    A power model reads a meter's export as `sns-fast power import` does, or a house of a store. It
    gives the kWh of each appliance on each day. With --join, it reads several files as one house.
    """
    require_extra()
    if files == ("-",):
        _stream(options)
        return
    if options.pop("raw") is not None:
        raise click.UsageError("--raw describes standard input, which is read with - as FILE")
    data = files[0] if len(files) == 1 else list(files)
    with progress_bars() as progress:
        result = sns_models.predict(data=data, **options, progress=progress)
    if options["out"] and isinstance(result, sns_models.Disaggregation):
        # The file has the table of days or runs, so only the short summary is printed.
        result = replace(result, rows="samples")
    show_result(result, as_json)


def _stream(options: dict[str, Any]) -> None:
    """Follow standard input, and refuse the options that only apply to a file."""
    if options["device"] != "cuda":
        del options["device"]  # one step at a time is fastest on the CPU
    given = {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and value != ()
    }
    for parameter in click.get_current_context().command.params:
        if parameter.name in given and parameter.name not in _STREAM_OPTIONS:
            raise click.UsageError(f"{parameter.opts[0]} does not apply to standard input")
    pipe = cast(io.BufferedIOBase, sys.stdin.buffer)
    for event in sns_models.stream(pipe=pipe, note=partial(click.echo, err=True), **given):
        click.echo(event.model_dump_json())

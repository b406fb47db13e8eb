"""The `sns-fast` command. The library loads only once a command runs."""

from typing import Any

import click

import sns_fast
from sns_cli import power_reports, reports
from sns_cli.common import (
    Commands,
    config_option,
    device_option,
    json_option,
    overwrite_file_option,
    overwrite_option,
    progress_bars,
    report,
    scheduler_option,
    seed_option,
    workers_option,
)
from sns_cli.power import power

sources_option = click.option(
    "--source",
    "sources",
    multiple=True,
    metavar="PATH",
    help="The recordings: a folder with a manifest.csv, a copy of PLAID, WHITED or COOLL, or a "
    "library. Repeat it for several sources. The default is simulated recordings.",
)
split_by_option = click.option(
    "--split-by",
    type=click.Choice(["device", "recording"]),
    help="What is never shared between two splits. The default is the device, except in the "
    "preset paper.",
)
recipes_only_option = click.option(
    "--recipes-only",
    is_flag=True,
    default=None,
    help="Store only the recipes. The store is then tiny, and the currents are computed when they "
    "are read.",
)
dry_run_option = click.option(
    "--dry-run",
    is_flag=True,
    help="Say what the store would hold and how large it would be, but write nothing.",
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sns-fast")
def main() -> None:
    """Turn recordings of single appliances into labelled mixtures for load monitoring."""


@main.command()
@click.argument("out")
@sources_option
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    help="The settings to start from. default makes 10,000 training examples with up to 10 labels "
    "on, and paper follows the COLD paper.",
)
@config_option
@click.option(
    "--examples",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of training examples. Validation and test each get a tenth as many.",
)
@seed_option
@split_by_option
@recipes_only_option
@device_option
@workers_option
@scheduler_option
@dry_run_option
@overwrite_option
@json_option
def generate(sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write a data set of mixtures to the Zarr store OUT.

    Each mixture is a sum of recordings of single appliances, with the labels that are on in it. If
    the command is interrupted, run it again, and it goes on from where it stopped.
    """
    with progress_bars() as progress:
        summary = sns_fast.generate(sources=sources or None, **options, progress=progress)
    report(summary, as_json, reports.show_summary)


@main.command()
@click.argument("out")
@sources_option
@click.option(
    "--schedule",
    metavar="POWER_STORE",
    help="A store that `power import` made, whose submeters say when the appliances run. The "
    "default is simulated houses.",
)
@click.option(
    "--homes",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of homes. The default is 3.",
)
@click.option(
    "--days",
    type=click.FloatRange(min=0, min_open=True),
    metavar="D",
    help="The length of each home in days. The default is 1, which takes about 0.4 GB.",
)
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test"]),
    help="Take every home's devices from this split. By default, each split gets its share of "
    "the homes.",
)
@config_option
@seed_option
@split_by_option
@recipes_only_option
@workers_option
@scheduler_option
@dry_run_option
@overwrite_option
@json_option
def homes(sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write whole synthetic homes to the Zarr store OUT.

    A home is hours or days of current, with the power of each appliance in every second. If the
    command is interrupted, run it again, and it goes on from where it stopped.
    """
    with progress_bars() as progress:
        summary = sns_fast.generate_homes(sources=sources or None, **options, progress=progress)
    report(summary, as_json, reports.show_summary)


@main.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="LIBRARY", help="The Zarr store to write.")
@config_option
@device_option
@workers_option
@scheduler_option
@overwrite_option
@json_option
def normalize(as_json: bool, **options: Any) -> None:
    """Turn recordings into a library of signatures.

    A SOURCE is a folder with a manifest.csv, a copy of PLAID, WHITED or COOLL, or another library.
    The library can be the source of any number of data sets, which then skip this work.
    """
    with progress_bars() as progress:
        sns_fast.normalize(**options, progress=progress)
    report(sns_fast.info(options["out"]), as_json, reports.show_summary)


@main.command()
@click.argument("store")
@click.option(
    "--recordings", is_flag=True, help="Also list each recording that was dropped or marked."
)
@click.option(
    "--card",
    metavar="FILE",
    help="Also write a data card, which describes the store for publishing.",
)
@overwrite_file_option
@json_option
def info(recordings: bool, as_json: bool, **options: Any) -> None:
    """Describe a store, and what became of its recordings."""
    summary = sns_fast.info(**options)
    if summary.kind == "power":
        report(summary, as_json, power_reports.show_summary)
        return
    report(summary, as_json, reports.show_summary)
    if recordings and not as_json:
        reports.show_recordings(summary)


@main.command()
@click.argument("store")
@click.option("--repair", is_flag=True, help="Write damaged shards again.")
@click.option("--config", metavar="FILE", help="A TOML file, of which only [cluster] is used.")
@workers_option
@scheduler_option
@json_option
def verify(as_json: bool, **options: Any) -> None:
    """Check that a store is intact.

    Every shard is read, and every example or home is compared with its recipes. The exit status is
    1 if any damage is left.
    """
    with progress_bars() as progress:
        result = sns_fast.verify(**options, progress=progress)
    report(result, as_json, reports.show_verification)
    if not result.ok:
        raise SystemExit(1)


@main.command()
@click.argument("store")
@click.argument("mixtures", required=False)
@click.option(
    "--out",
    "--report",
    metavar="FILE",
    help="The HTML page to write. By default, it is named after STORE.",
)
@workers_option
@overwrite_file_option
@json_option
def audit(store: str, out: str | None, as_json: bool, **options: Any) -> None:
    """Check the recordings that a data set is made of.

    It lists each label's devices and power, the recordings that may have a wrong label, and the
    labels that are hard to tell apart.

    MIXTURES is a folder of measured mixtures of the same appliances. If you give it, they are
    compared with sums of the store's signatures.
    """
    out = out or reports.named_after(store, "audit", ".html")
    with progress_bars() as progress:
        result = sns_fast.audit(store, out=out, **options, progress=progress)
    report(result, as_json, reports.show_audit)


@main.command()
@click.argument("store")
@click.option(
    "--split", default="train", show_default=True, help="The split of the example to draw."
)
@click.option(
    "--example", default=0, metavar="N", show_default=True, help="The index of that example."
)
@click.option(
    "--label", metavar="NAME", help="Draw this label's signatures and V-I curves instead."
)
@click.option(
    "--recording",
    metavar="NAME",
    help="Draw this recording instead, even if it was dropped. STORE may then also be a folder of "
    "recordings.",
)
@click.option("--source", metavar="PATH", help="The folder that holds that recording's file.")
@click.option("--home", metavar="NAME", help="The home to draw. The default is the first.")
@click.option(
    "--start",
    default=0.0,
    metavar="SECONDS",
    help="The second of that home at which the picture begins.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(min=0, min_open=True),
    metavar="N",
    help="The length of the home's picture, by default a day. Up to a minute shows currents, and "
    "more shows power.",
)
@click.option(
    "--out",
    metavar="FILE",
    help="The .png, .svg or .pdf file to write. The default is a PNG named after STORE.",
)
@overwrite_file_option
def plot(store: str, out: str | None, overwrite: bool, **options: Any) -> None:
    """Draw a mixture, signatures, a recording or a home.

    A data set gives one example, with its spectrogram and the current of each load. A library gives
    the V-I curves of its labels, and a store of homes gives the power of one home.
    """
    out = out or reports.picture_name(store, **options)
    sns_fast.plot(store, out, **options, overwrite=overwrite)
    click.echo(out)


@main.command()
@click.argument("name", type=click.Choice(["plaid"], case_sensitive=False))
@click.option("--out", metavar="FOLDER", help="The folder to write. The default is the set's name.")
@click.option(
    "--mirror",
    metavar="URL",
    help="Download from this address instead. It must hold the same files.",
)
def download(**options: Any) -> None:
    """Download a public set of recordings.

    Its folder can then be given to `generate --source`.
    """
    with progress_bars() as progress:
        click.echo(sns_fast.download(**options, progress=progress))


main.add_command(power)

"""What all commands share: options, errors and progress."""

import atexit
import gc
import io
import json
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from sns_fast.base.errors import SnsError
from sns_fast.base.progress import Progress
from sns_fast.reports.tables import Table, to_text

if TYPE_CHECKING:
    from sns_models.printable import Result

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class Commands(click.Group):
    """A group that turns a user's mistake into one line and exit status 1."""

    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Any:
        if args is None and sys.getfilesystemencoding() == "ascii":
            _restart_in_utf8()
        if args is None:
            _collect_garbage_seldom()
        return super().main(args, *rest, **options)

    def invoke(self, ctx: click.Context) -> Any:
        # Dask logs a traceback for a lost scheduler, which our own message explains.
        logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A label may hold letters that the terminal's encoding lacks.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SnsError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. The same command resumes what it had begun.", err=True)
            raise SystemExit(130) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _collect_garbage_seldom() -> None:
    """Run Python's garbage collector less often, and let it skip its work at exit.

    It would otherwise take much of a short command's time, while the libraries load.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _restart_in_utf8() -> None:
    """Start Python again, with UTF-8 as its encoding.

    In ASCII, Python can neither open a file nor take an argument with an accent. Under most such
    locales it chooses UTF-8 by itself, but it can only do so as it starts.
    """
    # A script that came through standard input cannot be read a second time.
    from_standard_input = sys.argv[0] in ("", "-")
    if os.environ.get("PYTHONUTF8") != "1" and not from_standard_input:
        arguments = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, os.environ | {"PYTHONUTF8": "1"})


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON, for a program to read."
)
config_option = click.option(
    "--config", metavar="FILE", help="A TOML file with further settings. Options override it."
)
overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace a different sns-fast store at the output path. Other files are never replaced.",
)
overwrite_file_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace the output file even if this command did not write it. An input is never "
    "replaced.",
)


def _limit_pools(context: click.Context, _: Any, workers: int | None) -> int | None:
    """Limit the libraries' threads. This runs before the command, as polars sizes its pool once."""
    if workers is not None:
        from sns_fast.base.machine import pools_of

        context.with_resource(pools_of(workers))
    return workers


workers_option = click.option(
    "--workers",
    type=click.IntRange(min=1),
    callback=_limit_pools,
    metavar="N",
    help="The most threads or processes to use on this machine. The default is one for each core.",
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on a Dask cluster. Give its scheduler's address, or a scheduler file.",
)
device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    default="cpu",
    help="Compute on the CPU, which is the default, or on an NVIDIA GPU.",
)


def list_option(*names: str, help: str, kind: Any = str, default: Any = None) -> Decorator:
    """Make an option that may be repeated, or may hold several values with commas between."""

    def split(_: Any, __: Any, texts: tuple[str, ...]) -> Any:
        try:
            values = [kind(part.strip()) for text in texts for part in text.split(",")]
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
        return values or default

    return click.option(*names, multiple=True, callback=split, metavar="A,B", help=help)


houses_option = list_option(
    "--house", "--houses", "houses", help="Use only these houses, where 2 stands for house_2."
)
appliances_option = list_option(
    "--appliance", "--appliances", "appliances", help="Use only these appliances."
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    help="The seed of the random choices. The default is 0.",
)


def report(result: Any, as_json: bool, show: Callable[[Any], None]) -> None:
    """Print a result to standard output, for a program or for a person."""
    if as_json:
        from pydantic_core import to_jsonable_python

        click.echo(json.dumps(to_jsonable_python(result), indent=2))
    else:
        show(result)


def show_result(result: "Result", as_json: bool) -> None:
    """Print a result's tables and summary, or its JSON."""
    if as_json:
        click.echo(json.dumps(result.to_json(), indent=2))
        return
    show_tables(result.tables())
    for line in result.summary():
        click.echo(line)


def show_tables(tables: Iterable[Table]) -> None:
    """Print tables, each with an empty line after it. In a terminal, they are folded to fit."""
    for table in tables:
        if sys.stdout.isatty():
            text = to_text(table, shutil.get_terminal_size().columns)
        else:
            text = to_text(table)
        # Left to choose the stream, click would write UTF-8 to one that is ASCII.
        click.echo(text + "\n", file=sys.stdout)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Show progress on standard error: a bar for each stage or, in a log, a line for each tenth."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True)) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total or None)

        yield update


def _log_lines() -> Progress:
    tenths: dict[str, int] = {}
    latest = None

    def update(stage: str, done: int, total: int) -> None:
        nonlocal latest
        # A stage with no numbers is a message. A count that has no total has no tenths to log.
        is_message = total == 0 and done == 0
        if is_message and stage != latest:
            click.echo(stage, err=True)
        elif total and 10 * done // total > tenths.get(stage, 0):
            tenths[stage] = 10 * done // total
            click.echo(f"{stage}: {done:,} of {total:,}", err=True)
        latest = stage

    return update

"""The options that the commands of the zoo share. This module does not import torch."""

from importlib.util import find_spec

import click

from sns_cli.common import Decorator

_NEEDED_MODULES = (
    "torch",
    "lightning",
    "optuna",
    "safetensors",
    "tensorboardX",
    "onnxruntime",
    "onnxscript",
    "tomli_w",
)

device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where the model runs. The default, auto, takes a GPU if there is one.",
)
model_option = click.option(
    "--model",
    metavar="FILE.py:CLASS",
    help="The code of your own network, if RUN was trained with one. A run never loads code by "
    "itself.",
)

preset_option = click.option(
    "--preset",
    metavar="NAME",
    help="For a power model, the settings to start from: refit, ukdale or paper.",
)
generation_option = click.option(
    "--generation",
    is_flag=True,
    default=None,
    help="Say that the home can feed the grid, as with solar panels. Negative power is then not "
    "taken for a reversed current probe.",
)


def budget_options(of: str) -> Decorator:
    """Make the options --minutes and --steps. `of` says in their help what they limit."""
    minutes = click.option(
        "--minutes",
        type=click.FloatRange(min=0, min_open=True),
        metavar="M",
        help=f"Fit {of} into this many minutes.",
    )
    steps = click.option(
        "--steps",
        type=click.IntRange(min=1),
        metavar="N",
        help=f"Fit {of} into this many training steps.",
    )
    return lambda command: minutes(steps(command))


def require_extra() -> None:
    """If a package that the zoo needs is missing, say how to install it."""
    if missing := [name for name in _NEEDED_MODULES if find_spec(name) is None]:
        raise click.ClickException(
            f"this needs {missing[0]}, from the extra models: in a clone, pip install '.[models]'"
        )

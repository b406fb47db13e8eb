"""How long jobs tell their caller how far they are."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""A function that is called with the stage's name, the units done, and the total of units."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing. This is the default `Progress` of every job.

    Args:
        stage: The stage's name.
        done: The units of work that are finished.
        total: The units of work in the stage.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.silent("reading", 1, 10)
    """


def counter(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """Announce a stage of a job, and count its progress.

    Args:
        progress: Called now, and whenever the count grows.
        stage: The stage's name.
        total: The units of work in the stage.

    Returns:
        A function to call with the number of units that have just been finished.

    Examples:
        >>> import sns_fast
        >>> advance = sns_fast.toolkit.counter(print, "reading", total=10)
        reading 0 10
        >>> advance(4)
        reading 4 10
    """
    done = 0

    def advance(units: int) -> None:
        nonlocal done
        done += units
        progress(stage, done, total)

    advance(0)
    return advance

"""Small helpers for handing out tasks, which need no Dask."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ignore(result: object) -> None:
    """Do nothing with a task's result. This is the default `done` of a runner."""


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Group the items into lists of `size`. The last list may be shorter."""
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch

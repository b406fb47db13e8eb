"""What generation, normalisation and verification need of whatever runs their tasks."""

from collections.abc import Callable, Iterable
from typing import Protocol

from sns_fast.base.tasks import Item, Result
from sns_fast.store.files import Files


class Runner(Protocol):
    """Runs tasks in parallel, on threads or on a cluster. `start_runner` gives one."""

    remote: bool
    """Whether tasks run in other processes. They must then be small, and able to be pickled."""
    threads: int
    """How many tasks can run at once."""

    def run(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Result], None] = ...,
        *,
        bulky: bool = False,
    ) -> None:
        """Call a function on each item in parallel, and return when all calls have ended.

        Args:
            function: Does one task.
            items: One for each task. Only a bounded number of them is taken ahead.
            done: Called in this process with each result, in any order. No result is kept.
            bulky: Whether results are large, so that they are fetched straight from the workers.
        """

    def check_store(self, files: Files, *, write: bool) -> None:
        """Raise a `ClusterError` unless every worker sees the same store as this process.

        Args:
            files: The store's place, from `open_files`.
            write: Whether the workers must also be able to write there.
        """

    def forget(self, clear: Callable[[], None]) -> None:
        """Drop what tasks have cached in other processes.

        Args:
            clear: Called once in each of those processes.
        """

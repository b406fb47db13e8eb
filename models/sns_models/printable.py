"""The methods that every result of the zoo has, so that the commands print them all alike."""

from abc import ABC, abstractmethod
from typing import Any

from pydantic_core import to_jsonable_python

from sns_fast.toolkit import Table


class Result(ABC):
    """A command prints a result's tables and then its summary, or with `--json` its JSON."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """Give the tables, which are the same in the terminal and in a report.

        Returns:
            The tables. Each column carries its unit and its meaning.
        """

    @abstractmethod
    def summary(self) -> list[str]:
        """Give the notes and the main findings.

        Returns:
            The lines that the command prints below the tables.
        """

    def to_json(self) -> Any:
        """Give what `--json` prints.

        Returns:
            The result as plain dictionaries, lists, numbers and strings.
        """
        return to_jsonable_python(self)

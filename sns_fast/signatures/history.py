"""How a library came about, so that a data card can give the commands that make it again."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel

from sns_fast.recordings.source import Source, SourceInfo


class Named(BaseModel):
    """The name and the kind of a source of recordings."""

    name: str
    kind: str


class Given(BaseModel):
    """The sources and the libraries that one command was given."""

    sources: list[Named]
    libraries: list["Step"] = []

    @classmethod
    def of(cls, sources: Iterable[Source | SourceInfo], libraries: Iterable["Step"] = ()) -> Self:
        """Sort the sources and libraries, since their order in a command changes nothing."""
        named = [Named(name=source.name, kind=source.kind) for source in sources]
        return cls(
            sources=sorted(named, key=lambda source: (source.name, source.kind)),
            libraries=sorted(libraries, key=Step.model_dump_json),
        )


class Step(BaseModel):
    """The command that made a library, or a store that serves as one."""

    kind: Literal["library", "dataset", "homes"]
    config: dict[str, Any]
    given: Given
    library_digest: str
    """The digest of the list that says what became of each recording."""

    def steps(self) -> Iterator["Step"]:
        """The steps that led to this one, and then this one itself."""
        for earlier in self.given.libraries:
            yield from earlier.steps()
        yield self

    def earliest(self) -> "Step":
        """The first step that had the same result.

        A store that is made again from itself then gets no longer history.
        """
        result = self.kind, self.config, self.library_digest
        return next(
            step for step in self.steps() if (step.kind, step.config, step.library_digest) == result
        )


Given.model_rebuild()

"""The part of a summary that data sets, libraries and homes have in common."""

from typing import Any

from pydantic import BaseModel

from sns_fast.base.units import Bytes, Seconds
from sns_fast.recordings.source import SourceInfo
from sns_fast.signatures.library import Outcome
from sns_fast.store.layout import Header


class StoreSummary(BaseModel):
    """The facts about any store that holds signatures."""

    store: str
    """The store's path or URL."""
    kind: str
    """What the store holds."""
    dry_run: bool = False
    """Whether the store was only planned, and nothing was written."""
    simulated: bool
    """Whether any recording came from the simulator."""
    labels: list[str]
    """The labels, in the order of the columns of the store's arrays."""
    background: list[str]
    """The labels whose devices are played as background, which a model must ignore."""
    sources: list[SourceInfo]
    """The sources of the recordings."""
    notes: list[str]
    """Sentences on what a user of the store should know."""
    bytes: Bytes
    """The store's size on disk. In a dry run, this is an estimate."""
    raw_bytes: Bytes
    """The size that the stored currents would have as plain float32. It is 0 if there are none."""
    seconds: Seconds | None = None
    """How long it took to make the store. `info` does not know this, and gives None."""
    seed: int
    """The seed of the random choices."""
    config: dict[str, Any]
    """The settings with which the store was made."""
    noted_recordings: list[Outcome]
    """Each recording that was dropped or marked, with the reason."""

    def _last_line(self, contents: str, size: str) -> str:
        """Describe the whole store in one line."""
        if self.dry_run:
            return f"Dry run: {self.store} would hold {contents} in about {size}."
        took = "" if self.seconds is None else f", in {self.seconds:,.1f} s"
        return f"{self.store}: {contents}, {len(self.labels)} labels, {size}{took}."


def common_fields(
    store: str, header: Header, recordings: list[Outcome], size: Bytes
) -> dict[str, Any]:
    """Collect the fields of a `StoreSummary` that every kind of store fills in the same way."""
    return {
        "store": store,
        "kind": header.kind,
        "simulated": header.simulated,
        "labels": header.labels,
        "background": header.background,
        "sources": header.sources,
        "bytes": size,
        "seed": header.seed,
        "config": header.config,
        "noted_recordings": [outcome for outcome in recordings if outcome.reason or outcome.marks],
    }


def size_in_words(size: Bytes) -> str:
    """Write a number of bytes as text, such as "1.4 GB"."""
    from rich.filesize import decimal  # Rich is slow to import

    return decimal(size)

"""What a store of homes holds: a library, the events, and what is rendered from them.

All homes are of one length, and lie end to end.
"""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, PositiveInt

from sns_fast.homes.config import FIRST_MIDNIGHT, HOUR, WINDOW, HomesConfig
from sns_fast.homes.records import EVENT, HomeInfo
from sns_fast.homes.stand_ins import STAND_INS
from sns_fast.signatures.library import Library
from sns_fast.store.layout import (
    ArraySpec,
    Header,
    Recordings,
    flat_array,
    group,
    windows_per_shard,
)

POWER = ("aggregate", "power", "background")

_CHUNK_CELLS, _SHARD_CELLS = 2**17, 2**23
# Even a small store has this many shards, so that workers can share it.
_FEWEST_SHARDS = 8
_EVENT_MEANINGS = {
    "start": ("sample", "start in its home"),
    "stop": ("sample", "stop in its home"),
    "label": ("1", "index into the labels, or -1 for background"),
    "signature": ("1", "signature, or after those a stand-in"),
    "gain": ("1", "factor on the current"),
    "walk": ("1", "seed of sustaining"),
    "grid": ("1", "seed of the grid, or -1"),
    "variant": ("1", "seed of the device"),
    "variety": ("1", "change of device"),
}


class ScheduleInfo(BaseModel):
    """The houses whose days the homes follow."""

    simulated: bool
    days: dict[str, int]
    """For each house, the days that could be drawn."""
    unused_houses: list[str]
    """The houses with no whole day of readings."""
    other_meters: list[str]
    """The metered labels that the library lacks, whose power is part of the background."""


class HomesHeader(Header):
    """The header of a store of homes. It has no `splits`, since each home names its own."""

    kind: Literal["homes"]  # type: ignore[assignment]
    start: int
    """The Unix second at which every home begins."""
    seconds: PositiveInt
    rate: PositiveInt
    homes: dict[str, HomeInfo]
    schedule: ScheduleInfo
    events_digest: str

    @classmethod
    def describe_homes(
        cls,
        library: Library,
        config: HomesConfig,
        schedule_digest: str | None,
        homes: dict[str, HomeInfo],
        schedule: ScheduleInfo,
        events_digest: str,
    ) -> Self:
        """Make the header of these homes. It names the schedule by digest, as a path may change."""
        plain, settings = Header.describe(library, config, {}), config.model_dump(mode="json")
        settings["homes"]["schedule"] = schedule_digest
        windows = len(homes) * config.homes.seconds // WINDOW
        shard = windows_per_shard(config.window, windows)
        sizes = {"window": config.window, "shard_examples": config.store.shard_examples or shard}
        fields: dict[str, Any] = dict(plain)
        fields.update(kind="homes", config=settings, sizes=plain.sizes.model_copy(update=sizes))
        return cls(
            **fields,
            start=FIRST_MIDNIGHT + config.homes.start_hour * HOUR,
            seconds=config.homes.seconds,
            rate=config.window // WINDOW,
            homes=homes,
            schedule=schedule,
            events_digest=events_digest,
        )

    @property
    def windows(self) -> int:
        """The number of windows in each home."""
        return self.seconds // WINDOW

    def rendered(self) -> dict[tuple[str, bool], list[str]]:
        found = {("", False): list(POWER)}
        if not self.recipes_only:
            found["", True] = ["current"]
        return found

    def arrays(self) -> dict[str, ArraySpec]:
        return super().arrays() | {spec.path: spec for spec in self._home_arrays()}

    def nodes(self, recordings: Recordings) -> dict[str, dict[str, Any]]:
        return {"events": group({})} | super().nodes(recordings)

    def _home_arrays(self) -> Iterator[ArraySpec]:
        count = len(STAND_INS)
        cycle = {"stand_in": count, "phase": self.sizes.samples // self.sizes.cycles}
        meaning = "a cycle of each made-up load"
        yield ArraySpec("stand_ins", cycle, "float32", "A", meaning, count, count)
        events = sum(home.events for home in self.homes.values())
        for name, described in _EVENT_MEANINGS.items():
            yield flat_array(f"events/{name}", "event", events, EVENT[name].name, *described)

        seconds, labels = self.seconds * len(self.homes), len(self.labels)
        chunk = min(WINDOW * max(_CHUNK_CELLS // (WINDOW * max(labels, 16)), 1), seconds)
        chunks = min(_SHARD_CELLS // (chunk * max(labels, 16)), seconds // (chunk * _FEWEST_SHARDS))
        rows, chunking = {"second": seconds}, (chunk, chunk * max(chunks, 1))
        yield ArraySpec("aggregate", rows, "float32", "W", "active power of the home", *chunking)
        yield ArraySpec(
            "background", rows, "float32", "W", "active power of no appliance", *chunking
        )
        cells, meaning = rows | {"label": labels}, "active power of the appliance"
        yield ArraySpec("power", cells, "float32", "W", meaning, *chunking, by_column=True)
        if not self.recipes_only:
            samples = {"sample": seconds * self.rate}
            chunking = (self.sizes.window, self.sizes.window * self.sizes.shard_examples)
            yield ArraySpec("current", samples, "float32", "A", "current of the home", *chunking)

"""What a store holds: its root attributes, its arrays, and their Zarr v3 metadata."""

import json
import math
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from sns_fast import __version__
from sns_fast.base.digests import digest_of
from sns_fast.base.units import Array, IntArray, Samples
from sns_fast.recordings.source import SourceInfo
from sns_fast.settings.config import LIBRARY_SECTIONS, Config
from sns_fast.signatures.history import Given
from sns_fast.signatures.library import Library

FORMAT = "sns-fast"
FORMAT_VERSION = 2
METADATA = "zarr.json"
RECIPE = ("signature", "start", "stop", "gain", "walk")
CHANGES = ("grid", "variant", "variety")
"""The further columns of the recipes in a store whose loads are varied."""
TARGETS = ("labels", "power")
STEADY = ("steady_begin", "steady_end", "rewind")

Recordings: TypeAlias = Sequence[dict[str, Any]]

# The files that a store can have. Only these are deleted when a store is replaced.
OUR_KEY = re.compile(
    r"((signatures|train|validation|test|events)/)?zarr\.json"
    r"|(voltage|time|house|aggregate|power|signatures/(current|on|offset|length|label|device|split"
    rf"|correction|{'|'.join(STEADY)})"
    rf"|current|background|stand_ins|events/(label|{'|'.join(RECIPE + CHANGES)})"
    rf"|(train|validation|test)/(current|{'|'.join(RECIPE + CHANGES + TARGETS)}))"
    r"/(zarr\.json|c/\d+(/0)?)"
)

_SHARD_SAMPLES = 2048 * 20_000
_TABLE_CELLS = 2**21
_TABLE_CHUNKS = 128
_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}
# No data takes these values, so a reader that fills a lost shard cannot pass it for data.
_FILL_VALUES: dict[str, int | str] = {"f": "NaN", "u": 255, "i": -2}


@dataclass(frozen=True)
class ArraySpec:
    """One array. Only its first axis is cut into shards and chunks."""

    path: str
    dimensions: dict[str, int]
    dtype: str
    units: str
    meaning: str
    chunk_rows: int
    shard_rows: int
    by_column: bool = False
    """Whether a chunk of a table holds one column after another, which suits columns of zeros."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dimensions.values())

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return (self.chunk_rows, *self.shape[1:])

    @property
    def shards(self) -> int:
        """The number of shards."""
        return -(-self.shape[0] // self.shard_rows)

    @property
    def fill_value(self) -> int | str:
        # -2 would be a possible start if a cycle had 2 samples; it has at least 8.
        return _FILL_VALUES[np.dtype(self.dtype).kind]

    def key(self, shard: int) -> str:
        """Give the path of a shard's file within the store."""
        return f"{self.path}/c/{shard}" + "/0" * (len(self.dimensions) - 1)

    def rows(self, shard: int) -> slice:
        """Give the rows that a shard holds."""
        return slice(shard * self.shard_rows, min((shard + 1) * self.shard_rows, self.shape[0]))

    def chunks(self, shard: int) -> slice:
        """Give the chunks that a shard holds, counted over the whole array."""
        rows = self.rows(shard)
        return slice(rows.start // self.chunk_rows, -(-rows.stop // self.chunk_rows))

    def metadata(self) -> dict[str, Any]:
        """Write the array's Zarr metadata."""
        blosc = {"cname": "lz4", "clevel": 5, "shuffle": "bitshuffle", "blocksize": 0}
        blosc["typesize"] = np.dtype(self.dtype).itemsize
        checksum = {"name": "crc32c"}
        order = _LITTLE_ENDIAN if blosc["typesize"] != 1 else {"name": "bytes"}
        codecs = [order, {"name": "blosc", "configuration": blosc}, checksum]
        if self.by_column:
            codecs.insert(0, {"name": "transpose", "configuration": {"order": [1, 0]}})
        sharding = {
            "chunk_shape": list(self.chunk_shape),
            "codecs": codecs,
            "index_codecs": [_LITTLE_ENDIAN, checksum],
            "index_location": "end",
        }
        grid = {"chunk_shape": [self.shard_rows, *self.shape[1:]]}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(self.shape),
            "data_type": self.dtype,
            "dimension_names": list(self.dimensions),
            "chunk_grid": {"name": "regular", "configuration": grid},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": self.fill_value,
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
            "attributes": {"units": self.units, "long_name": self.meaning},
        }


def flat_array(path: str, axis: str, size: int, dtype: str, units: str, meaning: str) -> ArraySpec:
    """Describe an array of one axis, which is cut into a few large chunks."""
    chunk = min(size, 2**16)
    shard = chunk * min(-(-size // chunk), 64)
    return ArraySpec(path, {axis: size}, dtype, units, meaning, chunk, shard)


def windows_per_shard(window: Samples, windows: int) -> int:
    """Choose how many of a store's `windows` go into one shard.

    Large shards are written fastest. A small store gets smaller ones, so that workers can share it.
    """
    largest = min(max(_SHARD_SAMPLES // window, 1), 2**12)
    size = largest
    for shards in (8, 16, 32):
        if windows < largest * shards:
            size //= 2
    return max(size, 1)


class SplitInfo(BaseModel):
    """The size of one split, and the values that w takes in it."""

    examples: PositiveInt
    loads: list[PositiveInt]


class Sizes(BaseModel):
    """The numbers from which every array's shape and sharding follow."""

    signatures: PositiveInt
    samples: PositiveInt
    cycles: PositiveInt
    window: NonNegativeInt
    slots: NonNegativeInt
    shard_examples: PositiveInt


class BaseHeader(BaseModel):
    """The root attributes that say what a store is made of. They never change."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    kind: str
    software_version: str
    simulated: bool
    config: dict[str, Any]
    sources: list[SourceInfo]

    _stored: dict[str, Any] | None = None

    @classmethod
    def from_attributes(cls, attributes: dict[str, Any]) -> Self:
        header = cls.model_validate(attributes)
        keys = [key for key, field in cls.model_fields.items() if not field.exclude]
        header._stored = {key: attributes[key] for key in keys if key in attributes}
        return header

    def attributes(self) -> dict[str, Any]:
        """Give the attributes as they are stored, so that a later field changes no fingerprint."""
        return self._stored or self.model_dump(mode="json")

    @abstractmethod
    def arrays(self) -> dict[str, ArraySpec]:
        """Describe every array, by its path."""

    def rendered(self) -> dict[tuple[str, bool], list[str]]:
        """List the arrays that tasks write, by their split and by whether they are waveforms.

        The arrays under one key are cut into shards alike, so that a task writes a shard of each.
        """
        return {}

    def fingerprint(self) -> str:
        """Digest the header. Stores with equal contents get equal digests, and shards carry it."""
        return json_digest(self.attributes())

    def nodes(self, recordings: Recordings) -> dict[str, dict[str, Any]]:
        """Write the metadata of every group and array under the root, by path."""
        return {path: spec.metadata() for path, spec in self.arrays().items()}

    def root(self, recordings: Recordings, *, complete: bool) -> dict[str, Any]:
        """Write the root's metadata. It has a copy of all the rest, which xarray looks for."""
        state = {"fingerprint": self.fingerprint(), "complete": complete}
        copy = {"kind": "inline", "must_understand": False, "metadata": self.nodes(recordings)}
        return group(self.attributes() | state) | {"consolidated_metadata": copy}


class Header(BaseHeader):
    """The header of a data set of mixtures, or of a library."""

    kind: Literal["dataset", "library"]
    labels: list[str]
    background: list[str]
    devices: list[str]
    seed: int
    splits: dict[str, SplitInfo]
    sizes: Sizes
    library_digest: str
    uncorrected: bool = False
    """Whether a library also holds its currents as the `paper` preset needs them."""
    made_from: Given | None = Field(None, exclude=True)
    """The sources, if a library was among them. It is not part of the fingerprint."""

    @classmethod
    def describe(
        cls, library: Library, config: Config, splits: dict[str, SplitInfo], slots: int = 0
    ) -> Self:
        """Make the header of a data set or, if there are no splits, of a library."""
        sections = None if splits else LIBRARY_SECTIONS
        window = config.window if splits else 0
        most = max((split.examples for split in splits.values()), default=0)
        shard_examples = windows_per_shard(config.window, most)
        given = library.history.given if library.history else None
        return cls(
            kind="dataset" if splits else "library",
            software_version=__version__,
            simulated=library.simulated,
            labels=library.targets,
            background=list(library.background),
            devices=library.devices,
            seed=config.seed,
            config=config.model_dump(mode="json", include=sections),
            sources=library.sources,
            splits=splits,
            sizes=Sizes(
                signatures=len(library),
                samples=len(library.current),
                cycles=len(library.on),
                window=window,
                slots=slots,
                shard_examples=config.store.shard_examples or shard_examples,
            ),
            library_digest=json_digest(recordings_of(library)),
            uncorrected=not splits and library.uncorrected is not None,
            made_from=given if given and given.libraries else None,
        )

    def root(self, recordings: Recordings, *, complete: bool) -> dict[str, Any]:
        root = super().root(recordings, complete=complete)
        if self.made_from is not None:
            root["attributes"]["made_from"] = self.made_from.model_dump(mode="json")
        return root

    @property
    def recipes_only(self) -> bool:
        """Whether the waveforms are left out. A library's config has no such setting."""
        return bool(self.config["store"]["recipes_only"])

    @property
    def recipe(self) -> tuple[str, ...]:
        """The names of a split's tables that hold its recipes."""
        mix = self.config["mix"]
        return RECIPE + CHANGES if mix.get("grids") or mix.get("variety") else RECIPE

    def rendered(self) -> dict[tuple[str, bool], list[str]]:
        tables = (*self.recipe, *TARGETS) if self.splits else ()
        found = {(split, False): [f"{split}/{name}" for name in tables] for split in self.splits}
        if self.splits and not self.recipes_only:
            found |= {(split, True): [f"{split}/current"] for split in self.splits}
        return found

    def arrays(self) -> dict[str, ArraySpec]:
        specs = [*self._library_arrays()]
        for name, split in self.splits.items():
            specs += self._split_arrays(name, split.examples)
        return {spec.path: spec for spec in specs}

    def nodes(self, recordings: Recordings) -> dict[str, dict[str, Any]]:
        groups = {"signatures": group({"recordings": recordings})}
        return groups | {name: group({}) for name in self.splits} | super().nodes(recordings)

    def _library_arrays(self) -> Iterator[ArraySpec]:
        flat, sizes = flat_array, self.sizes
        each = ("signature", sizes.signatures)
        yield flat("signatures/current", "sample", sizes.samples, "float32", "A", "current")
        if self.uncorrected:
            meaning = "what the correction added to the current"
            yield flat("signatures/correction", "sample", sizes.samples, "float32", "A", meaning)
        yield flat("signatures/on", "cycle", sizes.cycles, "uint8", "1", "the load runs")
        yield flat("signatures/offset", *each, "int64", "sample", "first sample")
        yield flat("signatures/length", *each, "int64", "sample", "length")
        yield flat("signatures/label", *each, "int32", "1", "index into the labels")
        yield flat("signatures/device", *each, "int32", "1", "index into the devices, or -1")
        yield flat("signatures/steady_begin", *each, "int64", "sample", "steady from")
        yield flat("signatures/steady_end", *each, "int64", "sample", "steady until, or 0")
        yield flat("signatures/rewind", "cycle", sizes.cycles, "uint8", "1", "seamless step back")
        if sizes.window:
            yield flat("signatures/split", *each, "int8", "1", "0 train, 1 validation, 2 test")
            yield flat("voltage", "time", sizes.window, "float32", "V", "reference voltage")

    def _split_arrays(self, split: str, examples: int) -> Iterator[ArraySpec]:
        labels = {"example": examples, "label": len(self.labels)}
        slots = {"example": examples, "slot": self.sizes.slots}
        chunk = 2 ** int(math.log2(_TABLE_CELLS // _TABLE_CHUNKS // max(len(self.labels), 32)))
        chunking = (chunk, chunk * min(-(-examples // chunk), _TABLE_CHUNKS))
        yield ArraySpec(f"{split}/signature", slots, "int32", "1", "signature, or -1", *chunking)
        yield ArraySpec(
            f"{split}/start", slots, "int32", "sample", "start in the window", *chunking
        )
        yield ArraySpec(f"{split}/stop", slots, "int32", "sample", "stop in the window", *chunking)
        yield ArraySpec(f"{split}/gain", slots, "float32", "1", "factor on the current", *chunking)
        yield ArraySpec(
            f"{split}/walk", slots, "int32", "1", "seed of sustaining, or -1", *chunking
        )
        if self.recipe != RECIPE:
            yield ArraySpec(
                f"{split}/grid", slots, "int32", "1", "seed of the grid, or -1", *chunking
            )
            yield ArraySpec(
                f"{split}/variant", slots, "int32", "1", "seed of the device", *chunking
            )
            yield ArraySpec(
                f"{split}/variety", slots, "float32", "1", "change of device", *chunking
            )
        yield ArraySpec(f"{split}/labels", labels, "uint8", "1", "presence", *chunking)
        yield ArraySpec(f"{split}/power", labels, "float32", "W", "mean active power", *chunking)
        if not self.recipes_only:
            time = {"example": examples, "time": self.sizes.window}
            chunking = (1, self.sizes.shard_examples)
            yield ArraySpec(f"{split}/current", time, "float32", "A", "mixture", *chunking)


def library_values(
    library: Library, config: Config, signature_split: IntArray | None
) -> dict[str, Array]:
    """Collect the values of the arrays outside the splits, by path."""
    names = ("current", "on", "offset", "length", "label", "device")
    values = {f"signatures/{name}": getattr(library, name) for name in names}
    for name, steady in zip(STEADY, vars(library.steady).values(), strict=True):
        values[f"signatures/{name}"] = steady
    if signature_split is None and library.uncorrected is not None:
        # The difference is exact, and has fewer digits to store.
        values["signatures/correction"] = library.current - library.uncorrected
    if signature_split is not None:
        cycles = config.window // config.normalize.cycle
        values["signatures/split"] = signature_split
        values["voltage"] = config.normalize.reference_voltage(cycles)
    return values


def recordings_of(library: Library) -> list[dict[str, Any]]:
    """List what became of every recording, as the attributes of `signatures` hold it."""
    return [vars(outcome) | {"marks": list(outcome.marks)} for outcome in library.recordings]


def group(attributes: dict[str, Any]) -> dict[str, Any]:
    """Write the Zarr metadata of a group."""
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


def json_digest(value: Any) -> str:
    return digest_of(json.dumps(value, sort_keys=True))

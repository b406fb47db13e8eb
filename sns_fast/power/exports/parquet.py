"""Houses as one Parquet table, with a row for each bin and a column for each appliance."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from sns_fast.base.errors import SnsError, SourceError, cause_of
from sns_fast.base.units import Float32Array, Int64Array
from sns_fast.power.exports.description import KEY, Description
from sns_fast.power.households import Household
from sns_fast.power.meters import House, Meters

SUFFIXES = (".parquet", ".pq")
_CELLS_AT_ONCE = 2**21
_FAULTS = (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def write(path: Path, description: Description, read: Callable[[str], Household]) -> None:
    """Write the described houses, which `read` gives by their names, one at a time."""
    labels = description.appliances()
    moments = pl.Datetime("ms", description.shared_timezone())
    watts = [(_column(label), pl.Float32()) for label in (None, *labels)]
    schema = pl.Schema([("house", pl.String()), ("time", moments), *watts])
    rows, failures = _CELLS_AT_ONCE // len(schema), []

    def pieces(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            for name in description.houses:
                yield from _frames(name, read(name), schema, rows)
        except (SnsError, KeyboardInterrupt) as error:
            failures.append(error)  # polars would put its own error in its place

    try:
        with path.open("wb") as file:
            register_io_source(pieces, schema=schema).sink_parquet(
                file, row_group_size=rows, metadata={KEY: description.model_dump_json()}
            )
    except pl.exceptions.PolarsError as error:
        raise OSError(cause_of(error)) from None
    if failures:
        raise failures[0]


def houses_in(path: Path) -> list[House]:
    """List the houses of a file that `write` made. Any other file has none."""
    if path.suffix.lower() not in SUFFIXES:
        return []
    try:
        with path.open("rb") as file:
            stated = pl.read_parquet_metadata(file).get(KEY)
    except _FAULTS:
        return []  # the reader of tables says what is wrong
    if stated is None:
        return []
    with _explained(path):
        description = Description.model_validate_json(stated)
    return [
        House(name, path.stem, "export", partial(_open, path, description, name))
        for name in description.houses
    ]


def _column(label: str | None) -> str:
    """Name the column of an appliance, or that of the aggregate if `label` is None."""
    if label in ("house", "time", "aggregate"):
        return f"{label} (appliance)"
    return label or "aggregate"


def _frames(name: str, house: Household, schema: pl.Schema, rows: int) -> Iterator[pl.DataFrame]:
    series = {_column(None): house.aggregate}
    series |= {_column(label): watts for label, watts in house.power.items()}
    constants = {column: pl.lit(None) for column in schema if column not in ("time", *series)}
    constants["house"] = pl.lit(name)
    for first in range(0, len(house.aggregate), rows):
        bins = np.arange(first, min(first + rows, len(house.aggregate)))
        columns = {column: watts[first : first + rows] for column, watts in series.items()}
        milliseconds = 1000 * (house.start + house.period * bins)
        frame = pl.DataFrame({**columns, "time": milliseconds}, nan_to_null=True)
        yield frame.with_columns(**constants).select(*schema).cast(schema)


def _open(path: Path, description: Description, name: str) -> Meters:
    columns = map(_column, (None, *description.houses[name].appliances))
    with _explained(path), path.open("rb") as file:
        rows = pl.scan_parquet(file).filter(pl.col("house") == name)
        watts = (pl.col(column).cast(pl.Float32) for column in columns)
        table = rows.select(pl.col("time").dt.epoch("s"), *watts).drop_nulls("time").collect()
    times = table["time"].to_numpy()

    def read(label: str | None) -> tuple[Int64Array, Float32Array]:
        return times, table[_column(label)].to_numpy()

    return description.meters(path, name, read)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise SourceError(f"{path}: not a readable export ({cause_of(error)})") from None

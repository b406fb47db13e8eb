"""NILMTK's HDF5 files, read without NILMTK, pandas or PyTables."""

import io
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sns_fast.base.errors import MALFORMED, SourceError
from sns_fast.power.config import ImportConfig
from sns_fast.power.meters import ALWAYS, Meters, Readings
from sns_fast.power.readers import refit
from sns_fast.power.readers.buildings import PUBLISHED, Channel, meters_of

# pandas wrote plain "datetime64" while it knew only nanoseconds.
_TICKS_TO_A_SECOND = {
    "datetime64": 1e9,
    "datetime64[ns]": 1e9,
    "datetime64[us]": 1e6,
    "datetime64[ms]": 1e3,
    "datetime64[s]": 1.0,
}
_NUMBERED = re.compile(r"(?:house|home|building)?[ _-]?(\d{1,9})", re.IGNORECASE)


class _Opaque:
    """Stands in for any other class that a pickle names, and does nothing."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass

    def __setitem__(self, *_: Any) -> None:
        pass

    def append(self, _: Any) -> None:
        pass


def _datetime(*arguments: Any) -> datetime | _Opaque:
    """Build a datetime. One whose zone is from another library, such as pytz, stays unknown."""
    return _Opaque() if isinstance(arguments[-1], _Opaque) else datetime(*arguments)


# YAML reads an unquoted date as an object, and pickles of protocol 0 hold its bytes as text.
_PLAIN_VALUES: dict[tuple[str, str], Any] = {
    ("datetime", "date"): date,
    ("datetime", "datetime"): _datetime,
    ("datetime", "timedelta"): timedelta,
    ("datetime", "timezone"): timezone,
    ("_codecs", "encode"): lambda text, _: str.encode(text, "latin1"),
}


class _PlainUnpickler(pickle.Unpickler):
    """Builds lists, dicts, strings, numbers and dates, and imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        return _PLAIN_VALUES.get((module, name), _Opaque)


def list_buildings(path: Path) -> dict[int, int]:
    """Map the number that its publisher gave each house to the number of its building."""
    with opened(path) as file:
        buildings = sorted(
            int(match[1]) for name in file if (match := re.fullmatch(r"building(\d+)", name))
        )
        houses = {}
        for building in buildings:
            name = _metadata(file[f"building{building}"]).get("original_name")
            match = _NUMBERED.fullmatch(str(name))
            houses[int(match[1]) if match else building] = building
    if not buildings:
        raise SourceError(f"{path}: not NILMTK's layout (no /buildingN)")
    return houses if len(houses) == len(buildings) else {number: number for number in buildings}


def open_building(path: Path, number: int, house: int, config: ImportConfig) -> Meters:
    """List the meters of the building `number`, which its publisher calls `house`."""
    with opened(path) as file:
        dataset, building = _metadata(file), _metadata(file[f"building{number}"])
        if "elec_meters" not in building:
            raise SourceError(
                f"{path}: building{number} has no metadata, so nothing says which meter is the "
                f"mains and which an appliance; describe them in building{number}.yaml, and add "
                "its folder with nilm_metadata.convert_yaml_to_hdf5(folder, file)"
            )
        channels = {}
        for meter in building["elec_meters"]:
            key = f"building{number}/elec/meter{meter}"
            if key in file and (channel := _channel(path, file[key])):
                channels[meter] = channel
        building = {"timezone": dataset.get("timezone")} | building
        meters = meters_of(building, channels, config.mains_power)
    if (name := dataset.get("name")) not in PUBLISHED:
        return meters
    appliances = meters.appliances
    if name == "REFIT":
        # NILMTK leaves out REFIT's dates. Its meter 1 is the aggregate, and meter 2 is Appliance1.
        dates = {column + 1: spans for column, spans in refit.DATES.get(house, {}).items()}
        appliances = [replace(m, dates=dates.get(m.number or 0, ALWAYS)) for m in appliances]
    return replace(meters, appliances=appliances, origin=f"{name}/house_{house}")


def _metadata(group: h5py.Group) -> dict[str, Any]:
    return dict(_unpickled(group.attrs["metadata"])) if "metadata" in group.attrs else {}


def _channel(path: Path, meter: h5py.Group) -> Channel | None:
    """Describe a meter's table, or return None if it has neither active nor apparent power."""
    if "table" not in meter:
        raise ValueError(f"{meter.name} is not a table; pandas writes one with format='table'")
    table = meter["table"]
    places = {
        tuple(column): (block, index)
        for block in table.dtype.names
        if block.startswith("values_block_")
        for index, column in enumerate(_unpickled(table.attrs[f"{block}_kind"]))
    }
    readers = {
        kind: partial(_read, path, table.name, *places["power", kind])
        for kind in ("active", "apparent")
        if ("power", kind) in places
    }
    return Channel(meter.name.split("/")[-1], dict(readers)) if readers else None


def _read(path: Path, key: str, block: str, column: int) -> Readings:
    with opened(path) as file:
        kind = file[key].attrs.get("index_kind", "datetime64")
        kind = kind.decode() if isinstance(kind, bytes) else str(kind)
        if kind not in _TICKS_TO_A_SECOND:
            raise ValueError(f"the index of {key} is of the kind {kind[:50]!r}, and not dates")
        rows = file[key].fields(["index", block])[:]
        ticks, watts = rows["index"], np.ascontiguousarray(rows[block][:, column], np.float32)
    # pandas writes a missing time as the least integer.
    missing = ticks == np.iinfo(np.int64).min
    return Readings(np.where(missing, np.nan, ticks / _TICKS_TO_A_SECOND[kind]), watts)


def _unpickled(attribute: str | bytes) -> Any:
    data = attribute.encode("utf-8", "surrogateescape") if isinstance(attribute, str) else attribute
    try:
        return _PlainUnpickler(io.BytesIO(data), encoding="latin1").load()
    except MemoryError:
        raise ValueError("its metadata states an impossible length") from None


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """Open an HDF5 file, and turn any fault in reading it into a `SourceError`."""
    import hdf5plugin  # noqa: F401  NILMTK's converters compress with Blosc

    try:
        with h5py.File(path, locking=False) as file:
            yield file
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError, *MALFORMED) as error:
        raise SourceError(f"{path}: not a readable NILMTK file ({error})") from None

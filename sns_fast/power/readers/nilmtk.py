"""NILMTK's HDF5 files, read without NILMTK, pandas or PyTables."""

import io
import pickle
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sns_fast.errors import MALFORMED, SourceError
from sns_fast.power.meters import Meter, Meters, Readings
from sns_fast.power.readers.channels import on_thresholds
from sns_fast.recordings.labels import words

_POWER = (("power", "active"), ("power", "apparent"))


class _Opaque:
    """Stands in for every class that a pickle names, such as a date, and does nothing."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


class _PlainUnpickler(pickle.Unpickler):
    """Builds lists, dicts, strings and numbers, and imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        return _Opaque


def list_buildings(path: Path) -> list[int]:
    with _opened(path) as file:
        numbers = [
            int(match[1]) for name in file if (match := re.fullmatch(r"building(\d+)", name))
        ]
    if not numbers:
        raise SourceError(f"{path}: not NILMTK's layout (no /buildingN)")
    return sorted(numbers)


def open_building(path: Path, number: int) -> Meters:
    with _opened(path) as file:
        building = _unpickled(file[f"building{number}"].attrs["metadata"])
        described = building["elec_meters"]
        keys = {meter: f"building{number}/elec/meter{meter}/table" for meter in described}
        columns = {meter: _power_column(file[key]) for meter, key in keys.items() if key in file}
        present = {meter: column for meter, column in columns.items() if column}
        sites = [meter for meter in described if described[meter].get("site_meter")]
        # UK-DALE measures a house twice, and disables one meter; REDD's two are halves of a house.
        enabled = [meter for meter in sites if not described[meter].get("disabled")]
        mains = next(
            (
                group
                for group in (enabled, *([m] for m in sites if m not in enabled))
                if group and set(group) <= present.keys()
            ),
            [],
        )
        labels: dict[int, str] = {}
        for appliance in sorted(
            building.get("appliances") or (), key=lambda a: not a.get("dominant_appliance")
        ):
            labels = dict.fromkeys(appliance["meters"], str(appliance["type"])) | labels
        thresholds = on_thresholds(building)

    def meter(number: int) -> Meter:
        read = partial(_read, path, keys[number], *present[number])
        return Meter(
            words(labels.get(number, "")) or f"meter {number}", read, thresholds.get(number)
        )

    appliances = [meter(number) for number in present if number not in sites]
    return Meters(
        list(map(meter, mains)),
        appliances,
        Counter({"absent channels": len(described) - len(present)}),
    )


def _power_column(table: h5py.Dataset) -> tuple[str, int] | None:
    """The block and the column of active power, or else of apparent power."""
    places = {
        tuple(column): (block, index)
        for block in table.dtype.names
        if block.startswith("values_block_")
        for index, column in enumerate(_unpickled(table.attrs[f"{block}_kind"]))
    }
    return next((places[column] for column in _POWER if column in places), None)


def _read(path: Path, key: str, block: str, column: int) -> Readings:
    with _opened(path) as file:
        rows = file[key].fields(["index", block])[:]
    return Readings(rows["index"] / 1e9, np.ascontiguousarray(rows[block][:, column], np.float32))


def _unpickled(attribute: str | bytes) -> Any:
    data = attribute.encode("utf-8", "surrogateescape") if isinstance(attribute, str) else attribute
    try:
        return _PlainUnpickler(io.BytesIO(data), encoding="latin1").load()
    except MemoryError:
        raise ValueError("its metadata states an impossible length") from None


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    import hdf5plugin  # noqa: F401  NILMTK's converters compress with Blosc

    try:
        with h5py.File(path, locking=False) as file:
            yield file
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError, *MALFORMED) as error:
        raise SourceError(f"{path}: not a readable NILMTK file ({error})") from None

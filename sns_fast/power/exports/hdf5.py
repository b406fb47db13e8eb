"""Houses in NILMTK's HDF5 layout: pandas' tables, with NILM Metadata in their attributes.

It is written with h5py alone. PyTables keeps what is no string or number as a pickle, so the
attributes here are pickles too, of plain values only.
"""

import pickle
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np

from sns_fast.base.units import Float32Array, Int64Array
from sns_fast.power.days import zone_of
from sns_fast.power.exports.appliance_types import appliance_type
from sns_fast.power.exports.description import KEY, Description, ExportedHouse
from sns_fast.power.households import Household
from sns_fast.power.meters import House
from sns_fast.power.readers.nilmtk import opened

_ROW = np.dtype([("index", "<i8"), ("values_block_0", "<f4", (1,))])
_ROWS_TO_A_CHUNK = 2**16
_LAST_SECOND = 2**63 // 10**9
"""pandas' times, in nanoseconds, end in 2262."""
_MAINS = 1


def write(path: Path, description: Description, read: Callable[[str], Household]) -> None:
    """Write the described houses, which `read` gives by their names, one at a time."""
    # The earliest format of HDF5 limits an attribute to 64 kB, which many meters would pass.
    open_file = partial(h5py.File, path, libver=("v108", "v108"), locking=False)
    with open_file("w") as file:
        _mark_group(file)
        _set(file, PYTABLES_FORMAT_VERSION="2.1", metadata=_dataset(description))
        file.attrs[KEY] = description.model_dump_json()
    for name, number in building_numbers(description).items():
        # The file is opened anew for each house, since its cache would hold on to their memory.
        with open_file("r+") as file:
            _write_building(file, number, name, description, read(name))


def houses_in(path: Path) -> list[House]:
    """List the houses of a file that `write` made. Any other file has none."""
    with opened(path) as file:
        if KEY not in file.attrs:
            return []
        description = Description.model_validate_json(file.attrs[KEY])
    houses = []
    for name, building in building_numbers(description).items():
        read = partial(_read, path, building, description.houses[name])
        houses.append(
            House(name, path.stem, "export", partial(description.meters, path, name, read))
        )
    return houses


def _read(
    path: Path, building: int, house: ExportedHouse, label: str | None
) -> tuple[Int64Array, Float32Array]:
    with opened(path) as file:
        meters, name = file[f"building{building}/elec"], f"meter{_meter_number(house, label)}"
        rows = meters[name]["table"][:] if name in meters else np.empty(0, _ROW)
        return rows["index"] // 10**9, rows["values_block_0"][:, 0]


def building_numbers(description: Description) -> dict[str, int]:
    """A house called house_N is building N, and the others get the lowest numbers that are free."""
    numbers = {}
    for name in description.houses:
        if match := re.fullmatch(r"house_([1-9][0-9]*)", name):
            numbers[name] = int(match[1])
    free = iter(sorted(set(range(1, len(description.houses) + 1)) - set(numbers.values())))
    return {name: numbers.get(name) or next(free) for name in description.houses}


def _meter_number(house: ExportedHouse, label: str | None) -> int:
    return _MAINS if label is None else _MAINS + 1 + house.appliances.index(label)


def _device(period: int, kind: str) -> str:
    """Name a model of meter. NILMTK shares these between files, so the name holds all details."""
    return f"sns-fast {kind} power, {period} s"


def _dataset(description: Description) -> dict[str, Any]:
    devices = {}
    for kind in ("active", "apparent"):
        model = _device(description.period, kind)
        devices[model] = {
            "model": model,
            "sample_period": description.period,
            "max_sample_period": description.period,  # so any missing row is a gap
            "measurements": [{"physical_quantity": "power", "type": kind}],
        }
    data = "Simulated household power" if description.simulated else "Household power"
    return {
        # NILMTK tells meters apart by this name, so it must not be that of a published set.
        "name": f"{description.name} (sns-fast)",
        "description": f"{data}: the mean of each {description.period} s, stamped at its start.",
        "timezone": description.shared_timezone(),
        "number_of_buildings": len(description.houses),
        "meter_devices": devices,
    }


def _write_building(
    file: h5py.File, number: int, name: str, description: Description, house: Household
) -> None:
    described, times = description.houses[name], house.time.view(np.int64)
    if max(-times[0], times[-1]) >= _LAST_SECOND:
        raise OSError(f"{name} has dates outside those of pandas, 1678 to 2262")
    timezone = described.timezone or "UTC"
    building = _mark_group(file.create_group(f"building{number}"))
    _mark_group(building.create_group("elec"))
    meters: dict[int, dict[str, Any]] = {}
    appliances, instances = [], Counter[str]()
    for label in (None, *described.appliances):
        watts = house.aggregate if label is None else house.power[label]
        known = np.isfinite(watts)
        if not known.any():
            continue  # NILMTK cannot open an empty table
        meter = _meter_number(described, label)
        key = f"/building{number}/elec/meter{meter}"
        kind = "apparent" if label is None and described.mains_power == "apparent" else "active"
        _write_table(file.create_group(key), times[known], watts[known], kind, timezone)
        meters[meter] = {"device_model": _device(house.period, kind), "data_location": key}
        if label is None:
            meters[meter]["site_meter"] = True
            continue
        meters[meter]["submeter_of"] = 0  # which stands for the site's meters
        type_ = appliance_type(label)
        instances[type_] += 1
        appliances.append(
            {"type": type_, "instance": instances[type_], "meters": [meter], "original_name": label}
        )
    start, end = (
        datetime.fromtimestamp(int(second), zone_of(timezone)).isoformat()
        for second in (times[0], times[-1] + house.period)
    )
    metadata = {
        "instance": number,
        "original_name": name,
        "timezone": timezone,
        "timeframe": {"start": start, "end": end},
        "elec_meters": meters,
        "appliances": appliances,
    }
    _set(building, metadata=metadata)


def _write_table(
    group: h5py.Group, times: Int64Array, watts: Float32Array, kind: str, timezone: str
) -> None:
    """Write one meter as `DataFrame.to_hdf(format="table")` would. The times are in UTC."""
    rows = np.empty(len(times), _ROW)
    rows["index"], rows["values_block_0"][:, 0] = times * 10**9, watts
    columns = [("power", kind)]
    _set(
        _mark_group(group),
        pandas_type="frame_table",
        pandas_version="0.15.2",
        table_type="appendable_frame",
        encoding="UTF-8",
        errors="strict",
        nan_rep="nan",
        levels=1,
        index_cols=[(0, "index")],
        values_cols=["values_block_0"],
        data_columns=[],
        non_index_axes=[(1, columns)],
        info={
            1: {"names": ["physical_quantity", "type"], "type": "MultiIndex"},
            "index": {"tz": timezone},
            "values_block_0": {},
        },
    )
    # Blosc is part of PyTables, and is what NILMTK's own converters use.
    table = group.create_dataset(
        "table",
        data=rows,
        chunks=(min(len(rows), _ROWS_TO_A_CHUNK),),
        maxshape=(None,),
        **hdf5plugin.Blosc("lz4", 5, hdf5plugin.Blosc.SHUFFLE),
    )
    _set(
        table,
        CLASS="TABLE",
        VERSION="2.7",
        NROWS=len(rows),
        FIELD_0_NAME="index",
        FIELD_1_NAME="values_block_0",
        index_kind="datetime64",  # every version of pandas reads this as nanoseconds
        values_block_0_kind=columns,
        values_block_0_dtype="float32",
        values_block_0_meta=None,
    )


def _mark_group(group: h5py.Group) -> h5py.Group:
    _set(group, CLASS="GROUP", VERSION="1.0")
    return group


def _set(node: h5py.HLObject, **attributes: Any) -> None:
    """Set attributes as PyTables does. It takes an ASCII string that ends in a dot for a pickle."""
    for name, value in attributes.items():
        if isinstance(value, int):
            node.attrs[name] = np.int64(value)
        elif isinstance(value, str):
            node.attrs.create(name, value.encode(), dtype=h5py.string_dtype("utf-8", len(value)))
        else:
            node.attrs[name] = np.bytes_(pickle.dumps(value, protocol=0))

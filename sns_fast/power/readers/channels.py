"""Read UK-DALE and REDD, where a house has `labels.dat` and a `channel_K.dat` for each meter."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from sns_fast.base.errors import MALFORMED, SourceError, cause_of
from sns_fast.base.files import File
from sns_fast.base.labels import words
from sns_fast.base.text.columns import as_numbers, read_columns
from sns_fast.base.text.lines import HEAD_BYTES, head_of, single_spaced, with_line_feeds
from sns_fast.power.config import ImportConfig
from sns_fast.power.meters import Meters, Readings
from sns_fast.power.readers.buildings import PUBLISHED, Channel, meters_of
from sns_fast.power.readers.plain_lines import read_plain_lines

LABELS = "labels.dat"
_SET_BY_MAINS_LABEL = {"aggregate": "UK-DALE", "mains": "REDD"}
_CHANNEL_COLUMNS = ("time", "watts")
_MAINS_COLUMNS = ("time", "active", "apparent", "volts")
_AS_PUBLISHED = re.compile(r"\d+(\.\d+)?( [\d.]+)+\r?\n")


def open_channels(folder: Path, config: ImportConfig) -> Meters:
    """List a house's meters. A `metadata` folder beside its own may say how they are wired."""
    labels = _labels(folder / LABELS)
    metadata = folder.absolute().parent / "metadata"
    path = metadata / f"{folder.name.replace('house_', 'building')}.yaml"
    try:
        building = _yaml(path)
        described = _wiring(labels, building.get("elec_meters") or {}, folder)
        channels = _channels(folder, described, _yaml(metadata / "meter_devices.yaml"))
        dataset = _yaml(metadata / "dataset.yaml")
        building = {"timezone": dataset.get("timezone")} | building | {"elec_meters": described}
        meters = meters_of(building, channels, config.mains_power, labels)
    except MALFORMED:
        raise SourceError(f"{path}: not UK-DALE's metadata of a building") from None
    if (name := dataset.get("name")) in PUBLISHED and path.is_file():
        return replace(meters, origin=f"{name}/{folder.name}")
    # The layout shows which set this is, but not which house, since a folder may have been renamed.
    return replace(meters, origin=_SET_BY_MAINS_LABEL.get(labels.get(1, "")))


def _labels(path: Path) -> dict[int, str]:
    labels: dict[int, str] = {}
    for line in filter(str.strip, File(path).read_text().splitlines()):
        match = re.fullmatch(r"(\d{1,9})\s+(\S.*)", line.strip())
        if not match or not words(match[2]):
            raise SourceError(f"{path}: {line[:50]!r} is not a channel's number and label")
        if labels.setdefault(int(match[1]), match[2]) != match[2]:
            raise SourceError(f"{path}: channel {match[1]} has two labels")
    return labels


def _yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(File(path).read_text())) if path.is_file() else {}
    except (yaml.YAMLError, *MALFORMED):
        raise SourceError(f"{path}: not UK-DALE's metadata") from None


def _wiring(labels: dict[int, str], known: dict[int, Any], folder: Path) -> dict[int, Any]:
    """Build the house's `elec_meters` from its files. Its metadata, `known`, takes precedence."""
    described = {number: {"file": f"channel_{number}.dat"} for number in labels}
    sites = [number for number, label in labels.items() if label.lower() in _SET_BY_MAINS_LABEL]
    wiring: dict[int, dict[str, Any]] = {number: {"site_meter": True} for number in sites}
    listed = [
        n for n, meter in known.items() if meter.get("data_location", "").endswith("mains.dat")
    ]
    if listed or (folder / "mains.dat").is_file():
        mains = listed[0] if listed else max([0, *labels, *known]) + 1
        described[mains] = {"file": "mains.dat"}
        wiring = {number: {"site_meter": True, "submeter_of": mains} for number in sites}
        wiring[mains] = {"site_meter": True}
    return {n: wiring.get(n, {}) | known.get(n, {}) | meter for n, meter in described.items()}


def _channels(
    folder: Path, described: dict[int, Any], devices: dict[str, Any]
) -> dict[int, Channel]:
    channels = {}
    for number, meter in described.items():
        if not (path := folder / meter["file"]).is_file():
            continue
        if path.name == "mains.dat":
            kinds = ("active", "apparent")
            readers = {kind: partial(_read, path, _MAINS_COLUMNS, kind) for kind in kinds}
        else:
            # Both sets measure the house with a current clamp, which cannot see the phase.
            kind = "apparent" if meter.get("site_meter") else "active"
            if measured := devices.get(meter.get("device_model"), {}).get("measurements"):
                kind = str(measured[0].get("type", kind))
            readers = {kind: partial(_read, path, _CHANNEL_COLUMNS, "watts")}
        channels[number] = Channel(path.name, dict(readers))
    return channels


def _read(path: Path, columns: tuple[str, ...], wanted: str) -> Readings:
    try:
        with path.open("rb") as file:
            head = head_of(file.read(HEAD_BYTES + 1))
        first = _AS_PUBLISHED.match(head)
        if first and len(first[0].split()) == len(columns):
            time_type = float if first[1] else int
            if plain := read_plain_lines(path, len(columns), columns.index(wanted), time_type):
                return plain
        # polars reads short files, and those with signs, exponents or an editor's changes.
        data = with_line_feeds(File(path).read_bytes())
        if not first or any(spaces in data for spaces in (b"\t", b"  ", b"\n ")):
            data = single_spaced(data)
        numeric = dict.fromkeys(range(len(columns)), pl.Float64)
        table = read_columns(data, 0, " ", len(columns), numeric)
        cells = {name: table[:, columns.index(name)] for name in ("time", wanted)}
        times, watts = as_numbers(cells, ".").values()
        return Readings(times.to_numpy(), watts.cast(pl.Float32).to_numpy())
    except (OSError, ValueError) as error:
        cause = cause_of(error)
        raise SourceError(f"{path}: not lines of Unix seconds and watts ({cause})") from None

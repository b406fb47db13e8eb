"""UK-DALE and REDD: `house_N/labels.dat`, and a `channel_K.dat` for each meter."""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from sns_fast.errors import SourceError
from sns_fast.power.meters import Meter, Meters, Readings
from sns_fast.recordings.files import File

LABELS = "labels.dat"
_MAINS = ("aggregate", "mains")


def open_channels(folder: Path) -> Meters:
    """REDD's aggregate is its two mains together, so it is missing if either is."""
    mains: list[Meter] = []
    appliances: list[Meter] = []
    absent = []
    thresholds = _on_thresholds(folder)
    for line in filter(str.strip, File(folder / LABELS).read_text().splitlines()):
        if not (match := re.fullmatch(r"\s*(\d+)\s+(\w.*?)\s*", line)):
            raise SourceError(f"{folder / LABELS}: {line!r} is not a channel's number and label")
        number, label = int(match[1]), match[2]
        if (path := folder / f"channel_{number}.dat").is_file():
            meter = Meter(label, partial(_read, path), thresholds.get(number))
            (mains if label.lower() in _MAINS else appliances).append(meter)
        else:
            absent.append(label.lower())
    whole = not set(absent) & set(_MAINS)
    return Meters(mains if whole else [], appliances, Counter({"absent channels": len(absent)}))


def _read(path: Path) -> Readings:
    failure = None
    # Whole seconds parse fastest, and are what both sets have.
    for time in (pl.Int64, pl.Float64):
        try:
            schema = {"time": time, "watts": pl.Float32}
            table = pl.read_csv(
                path, has_header=False, separator=" ", schema=schema, raise_if_empty=False
            )
            return Readings(table["time"].to_numpy(), table["watts"].to_numpy())
        except (pl.exceptions.PolarsError, OSError) as error:
            failure = str(error).splitlines()[0]
    raise SourceError(f"{path}: not lines of Unix seconds and watts ({failure})")


def _on_thresholds(folder: Path) -> dict[int, float]:
    """From UK-DALE's metadata, if it lies beside the houses."""
    path = (
        folder.absolute().parent / "metadata" / f"{folder.name.replace('house_', 'building')}.yaml"
    )
    if not path.is_file():
        return {}
    try:
        return on_thresholds(yaml.safe_load(File(path).read_text()))
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        raise SourceError(f"{path}: not UK-DALE's metadata of a building") from None


def on_thresholds(building: dict[str, Any]) -> dict[int, float]:
    """By meter, from a building in NILM Metadata; of several appliances on one, the lowest."""
    found: dict[int, float] = {}
    for appliance in building.get("appliances") or ():
        if (threshold := appliance.get("on_power_threshold")) is not None:
            for meter in appliance["meters"]:
                found[meter] = min(float(threshold), found.get(meter, float("inf")))
    return found

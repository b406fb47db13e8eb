"""UK-DALE and REDD: `house_N/labels.dat`, and a `channel_K.dat` for each meter."""

import re
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from sns_fast.errors import MALFORMED, SourceError, cause_of
from sns_fast.power.meters import Meter, Meters, Readings
from sns_fast.recordings.files import File
from sns_fast.recordings.labels import words
from sns_fast.text.columns import as_numbers, read_columns
from sns_fast.text.lines import HEAD_BYTES, head_of, single_spaced, with_line_feeds

LABELS = "labels.dat"
_MAINS = ("aggregate", "mains")
_PUBLISHED = re.compile(r"\d+ [\d.]+\r?\n")


def open_channels(folder: Path) -> Meters:
    """REDD's aggregate is its two mains together, so it is missing if either is."""
    mains: list[Meter] = []
    appliances: list[Meter] = []
    absent = []
    thresholds = _on_thresholds(folder)
    for line in filter(str.strip, File(folder / LABELS).read_text().splitlines()):
        if not (match := re.fullmatch(r"(\d{1,9})\s+(\S.*)", line.strip())) or not words(match[2]):
            raise SourceError(
                f"{folder / LABELS}: {line[:50]!r} is not a channel's number and label"
            )
        number, label = int(match[1]), match[2]
        if (path := folder / f"channel_{number}.dat").is_file():
            meter = Meter(label, partial(_read, path), thresholds.get(number))
            (mains if label.lower() in _MAINS else appliances).append(meter)
        else:
            absent.append(label.lower())
    whole = not set(absent) & set(_MAINS)
    return Meters(mains if whole else [], appliances, Counter({"absent channels": len(absent)}))


def _read(path: Path) -> Readings:
    try:
        with path.open("rb") as file:
            head = head_of(file.read(HEAD_BYTES + 1))
        # The layout as published parses fastest, and needs no copy of the file in memory.
        with suppress(pl.exceptions.PolarsError):
            if _PUBLISHED.match(head):
                schema = {"time": pl.Int64, "watts": pl.Float32}
                times, watts = pl.read_csv(
                    path, has_header=False, separator=" ", schema=schema, glob=False
                )
                return Readings(times.to_numpy(), watts.to_numpy())
        data = single_spaced(with_line_feeds(File(path).read_bytes()))
        columns = dict(zip(("time", "watts"), read_columns(data, 0, " ", 2, {}), strict=True))
        times, watts = as_numbers(columns, ".").values()
        return Readings(times.to_numpy(), watts.cast(pl.Float32).to_numpy())
    except (OSError, ValueError) as error:
        cause = cause_of(error)
        raise SourceError(f"{path}: not lines of Unix seconds and watts ({cause})") from None


def _on_thresholds(folder: Path) -> dict[int, float]:
    """From UK-DALE's metadata, if it lies beside the houses."""
    path = (
        folder.absolute().parent / "metadata" / f"{folder.name.replace('house_', 'building')}.yaml"
    )
    if not path.is_file():
        return {}
    try:
        return on_thresholds(yaml.safe_load(File(path).read_text()))
    except (yaml.YAMLError, *MALFORMED):
        raise SourceError(f"{path}: not UK-DALE's metadata of a building") from None


def on_thresholds(building: dict[str, Any]) -> dict[int, float]:
    """By meter, from a building in NILM Metadata; of several appliances on one, the lowest."""
    found: dict[int, float] = {}
    for appliance in building.get("appliances") or ():
        if (threshold := appliance.get("on_power_threshold")) is not None:
            for meter in appliance["meters"]:
                found[meter] = min(float(threshold), found.get(meter, float("inf")))
    return found

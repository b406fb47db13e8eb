"""Recordings of several appliances at once, with what was on when."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from sns_fast.base.errors import MALFORMED, SourceError
from sns_fast.base.files import File
from sns_fast.base.labels import LabelNames, words
from sns_fast.base.units import PathName, Seconds
from sns_fast.recordings.decode import WaveformFile
from sns_fast.recordings.excerpts import Excerpt
from sns_fast.recordings.manifest import find_manifest, read_manifest
from sns_fast.recordings.plaid import is_metadata, numbered_files, rate_of
from sns_fast.recordings.recognize import list_source

Spans: TypeAlias = list[tuple[Seconds, Seconds]]

_FOR_EVER: Seconds = float("inf")
_BETWEEN_NAMES = re.compile(r"[+;|,]")


@dataclass(frozen=True)
class MeasuredMixture:
    """One recording of several appliances at once.

    Attributes:
        name: The name of its file.
        recording: The file, as `lock_cycles` takes it.
        on: For each label, the (start, end) of each time that it is on, in seconds from the
            recording's start. An end is infinite if the load stays on.
        devices: The names of its devices, where the source gives them.
    """

    name: str
    recording: WaveformFile
    on: dict[str, Spans]
    devices: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class MeasuredMixtures:
    """The mixtures of one source."""

    mixtures: list[MeasuredMixture]
    absent: int
    """The number of files that the metadata lists but the source lacks."""
    unlisted: int
    """The number of files that the source holds but the metadata does not list."""


def open_mixtures(source: PathName, *, synonyms: dict[str, str] | None = None) -> MeasuredMixtures:
    """List measured mixtures, without reading their samples.

    Args:
        source: PLAID's aggregated release, or a manifest that gives a file several labels. In a
            manifest, join the labels with `+`, `;`, `|` or `,`, or give each a row. They hold for
            the whole file, or from a row's `start` to its `end`.
        synonyms: Further names of labels, each with the label that it stands for.

    Returns:
        The `mixtures`, the count of listed files that are `absent`, and the count of files that are
        `unlisted` in the metadata.

    Raises:
        SourceError: If the source is of neither kind, or cannot be read.

    Examples:
        In this recording a fan runs throughout, and a kettle joins it for two seconds.

        >>> import sns_fast
        >>> from pathlib import Path
        >>> rows = ["file,label,start,end", "kitchen.flac,fan,,", "kitchen.flac,kettle,1,3"]
        >>> _ = Path("manifest.csv").write_text("\\n".join(rows), "utf-8")
        >>> Path("kitchen.flac").exists()
        True
        >>> sns_fast.toolkit.open_mixtures("manifest.csv").mixtures[0].on
        {'fan': [(0.0, inf)], 'kettle': [(1.0, 3.0)]}
    """
    path, name = Path(source), LabelNames(synonyms or {})
    try:
        manifest = find_manifest(path)
        return _from_manifest(manifest, name) if manifest else _from_plaid(path, name)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None


def _from_manifest(manifest: Path, name: LabelNames) -> MeasuredMixtures:
    source = read_manifest(manifest)
    found: dict[str, MeasuredMixture] = {}
    for entry in source.entries:
        file, read, span = entry.name, entry.read, (0.0, _FOR_EVER)
        if isinstance(read, Excerpt):
            span = read.start, read.end
            file, read = file.rpartition("@")[0], read.whole
        assert isinstance(read, WaveformFile)
        mixture = found.setdefault(file, MeasuredMixture(file, read, {}))
        devices = [device.strip() for device in _BETWEEN_NAMES.split(entry.device or "")]
        mixture.devices.update(device for device in devices if device)
        for text in _BETWEEN_NAMES.split(entry.label):
            if words(text):
                label = name(text)
                mixture.on[label] = sorted({*mixture.on.get(label, ()), span})
    return MeasuredMixtures(list(found.values()), source.absent, 0)


def _from_plaid(path: Path, name: LabelNames) -> MeasuredMixtures:
    tree = list_source(path)
    described = [
        file
        for place, file in tree.items()
        if is_metadata(place) and "aggregated" in place.name.lower()
    ]
    if not described:
        raise SourceError(
            f"{path}: not a store, a folder with a manifest.csv, or PLAID's aggregated recordings "
            "with their metadata_aggregated.json"
        )
    folders = numbered_files(tree, aggregated=True)
    files = {number: file for folder in folders.values() for number, file in folder.items()}
    try:
        metas = {int(number): meta for number, meta in json.loads(described[0].read_text()).items()}
        mixtures = [_mixture(files[n], metas[n], name) for n in sorted(files.keys() & metas.keys())]
    except MALFORMED as error:
        raise SourceError(f"{described[0]}: not PLAID's metadata of mixtures ({error!r})") from None
    if not mixtures:
        raise SourceError(f"{path}: found none of the recordings in a folder named aggregated")
    return MeasuredMixtures(mixtures, len(metas) - len(mixtures), len(files) - len(mixtures))


def _mixture(file: File, meta: dict[str, Any], name: LabelNames) -> MeasuredMixture:
    """One of PLAID's mixtures. The lengths in its metadata are not used, since many are wrong."""
    rate = rate_of(meta)
    on: dict[str, Spans] = defaultdict(list)
    for appliance in meta["appliances"]:
        ons, offs = (
            sorted(float(index) / rate for index in re.findall(r"[\d.]+", str(appliance.get(key))))
            for key in ("on", "off")
        )
        # An appliance that is first switched off was on from the start.
        if offs and (not ons or offs[0] < ons[0]):
            ons.insert(0, 0)
        on[name(appliance["type"])] += [
            (begin, next((end for end in offs if end > begin), _FOR_EVER)) for begin in ons
        ]
    reader = WaveformFile(file, rate, voltage_first=False)
    return MeasuredMixture(PurePosixPath(str(file)).name, reader, dict(on))

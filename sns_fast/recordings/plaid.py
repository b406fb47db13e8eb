"""PLAID in all its releases (Gao et al., 2014; Medico et al., 2020)."""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from sns_fast.base.errors import MALFORMED, SourceError
from sns_fast.base.files import File, Tree
from sns_fast.base.labels import words
from sns_fast.base.units import Hertz, Seconds
from sns_fast.recordings.decode import WaveformFile
from sns_fast.recordings.source import Dropped, Entry, Reason, Source, Waveform

# The release that a folder of each name holds.
_RELEASES = {
    "csv": "2014",
    "2014": "2014",
    "2017": "2017",
    "submetered_new": "2018",
    "submetered": "2018",
}
# The 2017 release goes on from id 1,075, and was published in one folder with that of 2014.
_ONE_NUMBERING = ("2014", "2017")
_LENGTH_TOLERANCE: Seconds = 0.02
_CHECKED_FILES = 40
_TOLERATED_MISMATCHES = 0.05


@dataclass(frozen=True)
class _Listing:
    """What the metadata says of one recording."""

    label: str
    device: str
    rate: Hertz
    length: Seconds

    def fits(self, rows: int) -> bool:
        """Whether a file with so many rows has the length that is listed."""
        return abs(rows / self.rate - self.length) <= _LENGTH_TOLERANCE


def is_metadata(name: PurePosixPath) -> bool:
    return bool(re.fullmatch(r"meta.*\.json", name.name, re.IGNORECASE))


def recognizes(tree: Tree) -> bool:
    """Whether the files look like PLAID's."""
    return any(map(is_metadata, tree)) or any(
        folder.name.lower() in _RELEASES for folder in numbered_files(tree)
    )


def read(tree: Tree, where: str) -> Source:
    """Pair each release's metadata with its folder of recordings."""
    listings: dict[str, dict[int, _Listing]] = defaultdict(dict)
    origins = {}
    for name, file in tree.items():
        parsed = _parse_metadata(file) if is_metadata(name) else None
        if parsed is not None:
            release, listed = parsed
            listings[release] |= listed
            origins[release] = file
    if not listings:
        raise SourceError(
            f"{where}: PLAID needs the metadata of single appliances, such as "
            "metadata_submetered.json, beside the recordings"
        )
    files = _files_by_release(tree, listings, origins, where)
    entries = []
    for release, listed in sorted(listings.items()):
        present = {n: files[release][n] for n in sorted(listed.keys() & files[release].keys())}
        _check_lengths(origins[release], listed, present)
        entries += [
            Entry(f"{release}/{n}.csv", listed[n].label, listed[n].device, _Reader(file, listed[n]))
            for n, file in present.items()
        ]
    if not entries:
        raise SourceError(f"{where}: found none of the recordings that PLAID's metadata lists")
    absent = sum(map(len, listings.values())) - len(entries)
    return Source("plaid", "plaid", entries, absent, sum(map(len, files.values())) - len(entries))


@dataclass(frozen=True)
class _Reader:
    file: File
    listing: _Listing

    def __call__(self) -> Waveform:
        waveform = WaveformFile(self.file, self.listing.rate, voltage_first=False)()
        if not self.listing.fits(len(waveform.voltage)):
            raise Dropped(
                Reason.UNREADABLE,
                f"truncated or misnumbered: {len(waveform.voltage) / waveform.rate:.2f} s, "
                f"but the metadata says {self.listing.length:.2f} s",
            )
        return waveform


def _parse_metadata(file: File) -> tuple[str, dict[int, _Listing]] | None:
    """Returns the release and its listings by id, or None for the metadata of measured mixtures."""
    try:
        content = json.loads(file.read_text())
        if isinstance(content, dict):
            release, metas = "2018", content
        else:
            metas = {item["id"]: item["meta"] for item in content}
            later = "2017" in PurePosixPath(str(file)).name or min(map(int, metas)) > 1074
            release = "2017" if later else "2014"
        if any("appliances" in meta for meta in metas.values()):
            return None
        return release, {int(number): _listing(meta) for number, meta in metas.items()}
    except MALFORMED as error:
        cause = f"no {error}" if isinstance(error, KeyError) else error
        raise SourceError(f"{file}: not PLAID metadata ({cause})") from None


def _listing(meta: dict[str, Any]) -> _Listing:
    kind, header = meta.get("appliance", meta)["type"], meta["header"]
    if not words(kind):
        raise ValueError(f"the type {kind!r} is no label")
    # Location names recur between campaigns, and ids between releases, so neither names a device.
    device = "/".join(map(words, ("plaid", header["collection_time"], meta["location"], kind)))
    length = float(meta["instances"]["length"].removesuffix("s"))
    return _Listing(kind, device, rate_of(meta), length)


def rate_of(meta: dict[str, Any]) -> Hertz:
    """The sample rate in one recording's metadata."""
    rate = float(meta["header"]["sampling_frequency"].lower().removesuffix("hz"))
    if not 0 < rate < math.inf:
        raise ValueError(f"a sampling frequency of {rate}")
    return rate


def numbered_files(tree: Tree, *, aggregated: bool = False) -> dict[PurePosixPath, dict[int, File]]:
    """The files with names like `12.csv`, by their folder and their number.

    These are the recordings of single appliances or, if `aggregated`, those of mixtures.
    """
    folders: dict[PurePosixPath, dict[int, File]] = defaultdict(dict)
    for name, file in tree.items():
        if name.suffix.lower() == ".csv" and name.stem.isdecimal():
            folders[name.parent][int(name.stem)] = file
    return {
        folder: files
        for folder, files in folders.items()
        if ("aggregated" in folder.name.lower()) == aggregated
    }


def _files_by_release(
    tree: Tree, listings: dict[str, dict[int, _Listing]], origins: dict[str, File], where: str
) -> dict[str, dict[int, File]]:
    """Decide which release each numbered file belongs to, by its folder's name and its number.

    `origins` holds the metadata file of each release.
    """
    folders = numbered_files(tree)
    files: dict[str, dict[int, File]] = defaultdict(dict)
    for folder, numbered in folders.items():
        release = _RELEASES.get(folder.name.lower())
        one_numbering = len(origins) == 1 or origins.keys() == set(_ONE_NUMBERING)
        if release is None and len(folders) == 1 and one_numbering:
            release = min(origins)
        if release is None:
            raise SourceError(
                f"{where}: cannot tell which release the folder '{folder}' holds; "
                "name it 2014, 2017 or submetered_new"
            )
        related = [release, *_ONE_NUMBERING] if release in _ONE_NUMBERING else [release]
        owners = {}
        for number in numbered:
            listed_in = [other for other in related if number in listings.get(other, ())]
            owners[number] = listed_in[0] if listed_in else release
        if origins.keys().isdisjoint(owners.values()):
            other, file = next(iter(origins.items()))
            raise SourceError(
                f"{file}: this metadata is of PLAID {other} and does not belong to the files in "
                f"'{folder}', which need that of {release}"
            )
        for number, owner in owners.items():
            if owner == release or number not in files[owner]:
                files[owner][number] = numbered[number]
    return files


def _check_lengths(metadata: File, listed: dict[int, _Listing], present: dict[int, File]) -> None:
    """Refuse metadata of another release. Only the lengths of the files can show that."""
    numbers = list(present)[:: max(len(present) // _CHECKED_FILES, 1)]
    wrong = []
    for number in numbers:
        try:
            data = present[number].read_bytes()
        except OSError:
            continue  # It is dropped as unreadable later.
        rows, listing = data.count(b"\n") + 1, listed[number]
        if listing.fits(rows):
            continue
        # Count again by the lines that have a number, in case the file has empty lines.
        rows = len(re.findall(rb"\d.*", data))
        if listing.fits(rows):
            continue
        # A cut copy is shorter than stated, and ends mid-row or at a length that no recording has.
        whole = data.endswith(b"\n") and any(
            abs(rows / other.rate - other.length) < 0.005 for other in listed.values()
        )
        if whole or rows / listing.rate > listing.length:
            wrong.append((number, rows / listing.rate))
    if len(wrong) > _TOLERATED_MISMATCHES * len(numbers):
        number, seconds = wrong[0]
        raise SourceError(
            f"{metadata}: this metadata does not belong to the files, so labels would be wrong: "
            f"{present[number]} lasts {seconds:.2f} s, not {listed[number].length:.2f} s "
            f"({len(wrong)} of {len(numbers)} checked files differ)"
        )

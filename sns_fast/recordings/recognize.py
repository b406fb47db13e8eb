"""Tell a source's kind from its contents, and list its recordings."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path, PurePosixPath

import numpy as np

from sns_fast.base.errors import SourceError
from sns_fast.base.files import File, Tree, list_tree
from sns_fast.base.labels import MAX_LABELS, LabelNames, words
from sns_fast.recordings import cooll, plaid, whited
from sns_fast.recordings.manifest import find_manifest, read_manifest
from sns_fast.recordings.source import Entry, Recording, Source, Waveform

_PUBLISHED = {"PLAID": plaid, "WHITED": whited, "COOLL": cooll}


def open_source(path: Path) -> Source:
    """List the recordings in a folder, a zip archive or a manifest."""
    try:
        if manifest := find_manifest(path):
            return _within_limit(read_manifest(manifest), manifest)
        tree = list_source(path)
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None
    kinds = [kind for kind, reader in _PUBLISHED.items() if reader.recognizes(tree)]
    manifests = [str(name) for name in tree if name.name.lower() == "manifest.csv"]
    if len(kinds) == 1 and not manifests:
        source: Source = _PUBLISHED[kinds[0]].read(tree, str(path))
        return _within_limit(replace(source, name=path.resolve().name), path)
    if manifests and path.is_file():
        raise SourceError(f"{path}: unpack it, and give the folder of its {manifests[0]}")
    if kinds or manifests:
        raise SourceError(
            f"{path}: holds {', '.join(kinds + manifests)}; give the folder of each as a source"
        )
    raise SourceError(
        f"{path}: not PLAID, WHITED, COOLL, a library, or a folder with a manifest.csv"
    )


def _within_limit(source: Source, where: Path | str) -> Source:
    """Refuse a source with too many labels, before any recording is read."""
    labels = set(map(LabelNames({}), {entry.label for entry in source.entries}))
    if len(labels) > MAX_LABELS:
        raise SourceError(f"{where}: {len(labels):,} labels are past the limit of {MAX_LABELS:,}")
    return source


def list_source(path: Path) -> Tree:
    """The files of a folder or an archive, with the metadata that PLAID publishes beside one."""
    tree = list_tree(path.absolute())
    numbered = plaid.numbered_files(tree) or plaid.numbered_files(tree, aggregated=True)
    if path.is_file() and numbered and not any(map(plaid.is_metadata, tree)):
        beside = sorted(path.absolute().parent.glob("meta*.json"))
        tree |= {PurePosixPath(file.name): File(file) for file in beside}
    return tree


def from_arrays(recordings: Sequence[Recording]) -> Source:
    """The source made of recordings held in memory."""
    entries = []
    for index, recording in enumerate(recordings):
        name = f"recording {index}"
        if not isinstance(recording.label, str) or not words(recording.label):
            raise SourceError(f"{name} has no label in words")
        device = None if recording.device is None else str(recording.device)
        entries.append(
            Entry(name, recording.label, device, partial(replace, waveform_of(recording, name)))
        )
    return _within_limit(Source("arrays", "arrays", entries), "the recordings")


def waveform_of(recording: Recording, name: str) -> Waveform:
    """Check a recording that a user made from arrays.

    Args:
        recording: The volts, the amperes and their sample rate.
        name: What an error calls the recording.

    Returns:
        Its two channels as arrays of shape (samples,), with scales of 1.

    Raises:
        SourceError: If the channels are not real numbers of one length, or the rate is not
            positive.

    Examples:
        >>> import sns_fast
        >>> recording = sns_fast.Recording([325, 0, -325, 0], [2, 0, -2, 0], rate=200)
        >>> waveform = sns_fast.toolkit.waveform_of(recording, "the kettle")
        >>> waveform.current.shape, waveform.rate
        ((4,), 200.0)
    """
    voltage, current = np.asarray(recording.voltage), np.asarray(recording.current)
    if voltage.ndim != 1 or voltage.shape != current.shape:
        raise SourceError(
            f"{name}: voltage and current must be one-dimensional and equally long, not "
            f"{voltage.shape} and {current.shape}"
        )
    if voltage.dtype.kind not in "fiu" or current.dtype.kind not in "fiu":
        raise SourceError(f"{name}: voltage and current must be real numbers")
    if not isinstance(recording.rate, Real) or not 0 < float(recording.rate) < math.inf:
        raise SourceError(f"{name}: the rate is {recording.rate}, not a positive number")
    return Waveform(voltage, current, float(recording.rate))

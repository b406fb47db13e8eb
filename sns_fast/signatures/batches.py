"""The task that reads and normalises some recordings. A worker process imports only this."""

import socket
from dataclasses import dataclass, replace
from functools import partial

from sns_fast.base.digests import digest_of
from sns_fast.base.errors import SourceError
from sns_fast.base.units import Amperes
from sns_fast.kernels import gpus
from sns_fast.kernels.cuda import resample_through
from sns_fast.kernels.resample import resample_cpu
from sns_fast.recordings.source import Dropped, Entry, Reason
from sns_fast.settings.config import Device, Normalization
from sns_fast.signatures.library import Outcome, Result
from sns_fast.signatures.normalization import normalize_waveform
from sns_fast.signatures.survey import surveyed


@dataclass(frozen=True)
class Batch:
    """Recordings of one source."""

    index: int
    """The source's place among those of the run."""
    source: str
    on_threshold: Amperes
    device: Device
    entries: list[Entry]


def normalize_batch(settings: Normalization, batch: Batch) -> tuple[int, list[Result]]:
    """Read and normalise each recording. Returns the source's index and the results in order."""
    return batch.index, [_normalize_entry(entry, batch, settings) for entry in batch.entries]


def _normalize_entry(entry: Entry, batch: Batch, settings: Normalization) -> Result:
    outcome = outcome_of(batch.source, entry)
    kernel = partial(resample_through, gpus.ours()) if batch.device == "cuda" else resample_cpu
    try:
        try:
            waveform = entry.read()
        except FileNotFoundError as error:
            raise SourceError(
                f"{error.filename}: it was listed, but the worker on {socket.gethostname()} cannot "
                "see it; on a cluster, share the source or first normalise it into a library"
            ) from None
        except OSError as error:
            raise Dropped(Reason.UNREADABLE, error.strerror or str(error)) from None
        outcome = replace(outcome, digest=entry.digest or waveform.digest())
        signature, marks = normalize_waveform(waveform, settings, batch.on_threshold, kernel)
    except Dropped as dropped:
        return replace(outcome, reason=dropped.reason, detail=dropped.detail), None
    # The digest is of the uncorrected current, so that it is the same under every preset.
    digest = digest_of(signature.as_recorded)
    outcome = replace(outcome, marks=tuple(marks), signature_digest=digest)
    return outcome, surveyed(signature, settings)


def outcome_of(source: str, entry: Entry) -> Outcome:
    """The outcome of a recording that has only been listed so far."""
    return Outcome(source, entry.name, entry.label, entry.device)

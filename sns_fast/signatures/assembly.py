"""Join the signatures of a run into a library, once they have been compared with one another."""

from dataclasses import replace

import numpy as np

from sns_fast.base.errors import SourceError
from sns_fast.base.labels import MAX_LABELS
from sns_fast.base.threads import concatenate
from sns_fast.base.units import BoolArray, Cycles, Float32Array
from sns_fast.recordings.source import Mark, Reason, SourceInfo
from sns_fast.settings.config import Normalization
from sns_fast.signatures.duplicates import drop_duplicates
from sns_fast.signatures.library import Library, Outcome, Result, Signature, why_dropped
from sns_fast.signatures.standby import mark_standby, standby_cycles
from sns_fast.signatures.steady import Steady
from sns_fast.signatures.survey import longest_signature, survey_of


def assemble(
    results: list[Result],
    settings: Normalization,
    sources: list[SourceInfo],
    background: tuple[str, ...] = (),
) -> Library:
    """Drop duplicates, mark standby, cut each signature to `max_duration`, and join them all.

    The order of `results` does not matter. This runs on one core, so it does little for each
    recording. `background` names the labels whose loads join mixtures unlabelled.
    """
    outcomes = _devices_spelt_alike([outcome for outcome, _ in results])
    signatures = {
        at: signature for at, (_, signature) in enumerate(results) if signature is not None
    }
    surveys = {at: survey_of(signature, settings) for at, signature in signatures.items()}
    outcomes = drop_duplicates(outcomes, signatures, surveys)
    kept = [at for at in signatures if outcomes[at].reason is None]
    kept.sort(key=lambda at: (outcomes[at].label in background, outcomes[at].order))
    dropped = _sorted([outcome for outcome in outcomes if outcome.reason], background)
    if not kept:
        raise SourceError(f"no recording is usable {why_dropped(dropped)}")

    chosen, cut = [signatures[at] for at in kept], longest_signature(settings)
    marked = mark_standby([outcomes[at] for at in kept], [surveys[at] for at in kept], settings)
    cycles = np.array([len(surveys[at].rewind) for at in kept], np.int64)
    steady = np.array([surveys[at].steady for at in kept], np.int64) * settings.cycle
    rewind = np.concatenate([surveys[at].rewind for at in kept])
    # A signature that shows only standby must never be sustained, so it gets no steady stretch.
    only_standby = np.array([Mark.ONLY_STANDBY in outcome.marks for outcome in marked])
    steady[only_standby] = 0
    rewind[np.repeat(only_standby, cycles)] = 0
    begin, end = steady.T
    current = concatenate([signature.current[:cut] for signature in chosen]).ravel()
    library = Library(
        current=current,
        uncorrected=_join_uncorrected(chosen, cut, current),
        length=cycles * settings.cycle,
        on=np.concatenate([signature.on[:cut] for signature in chosen]),
        steady=Steady(begin.copy(), end.copy(), rewind),
        background=background,
        settings=settings,
        recordings=marked + dropped,
        sources=sources,
    )
    if len(library.labels) > MAX_LABELS:
        raise SourceError(f"{len(library.labels):,} labels are past the limit of {MAX_LABELS:,}")
    return library


def without_standby(library: Library) -> Library:
    """The library with its standby cycles off, and without signatures that show only standby.

    A library itself only marks these, so that the `paper` preset can still use all of it.
    """
    partly = [at for at, outcome in enumerate(library.kept) if Mark.PARTLY_STANDBY in outcome.marks]
    if partly:
        on = library.on.copy()
        for index in partly:
            on[library.cycles_of(index)] &= ~standby_cycles(library[index], library.settings)
        library = replace(library, on=on)
    works = np.array([Mark.ONLY_STANDBY not in outcome.marks for outcome in library.kept])
    if works.all():
        return library

    idle = [replace(library.kept[at], reason=Reason.STANDBY) for at in np.flatnonzero(~works)]
    dropped = _sorted(idle + library.recordings[len(library) :], library.background)
    if not works.any():
        raise SourceError(f"no recording is usable {why_dropped(dropped)}")
    kept = [outcome for outcome, keep in zip(library.kept, works, strict=True) if keep]
    cycles, steady = np.repeat(works, library.length // library.settings.cycle), library.steady
    return replace(
        library,
        current=_samples_of(library.current, library, works),
        uncorrected=None,
        length=library.length[works],
        on=library.on[cycles],
        steady=Steady(steady.begin[works], steady.end[works], steady.rewind[cycles]),
        recordings=kept + dropped,
        origin=None,
    )


def _samples_of(samples: Float32Array, library: Library, chosen: BoolArray) -> Float32Array:
    """The `chosen` signatures' parts of an array that is laid out like the library's current."""
    parts = zip(library.offset[chosen].tolist(), library.length[chosen].tolist(), strict=True)
    return concatenate([samples[offset : offset + length] for offset, length in parts])


def _sorted(outcomes: list[Outcome], background: tuple[str, ...]) -> list[Outcome]:
    """The outcomes in the order of a library, with the background last."""
    return sorted(outcomes, key=lambda outcome: (outcome.label in background, outcome.order))


def _join_uncorrected(
    signatures: list[Signature], cut: Cycles | None, current: Float32Array
) -> Float32Array | None:
    """The library's `uncorrected`, or None if that of some signature is not known.

    If no signature was corrected, it is the joined `current` itself, so that it takes no memory.
    """
    if all(signature.uncorrected is signature.current for signature in signatures):
        return current
    known = [each.uncorrected[:cut] for each in signatures if each.uncorrected is not None]
    return concatenate(known).ravel() if len(known) == len(signatures) else None


def _devices_spelt_alike(outcomes: list[Outcome]) -> list[Outcome]:
    """The outcomes with one spelling for device names that differ only in letter case."""
    names = sorted({outcome.device for outcome in outcomes if outcome.device is not None})
    usual = {name.casefold(): name for name in names}
    if len(usual) == len(names):
        return outcomes
    return [
        replace(outcome, device=usual[outcome.device.casefold()]) if outcome.device else outcome
        for outcome in outcomes
    ]

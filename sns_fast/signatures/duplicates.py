"""Keep one of each set of copies, and tie together recordings that overlap or may be copies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from sns_fast.base.units import Cycles, Float32Array, UInt64Array
from sns_fast.kernels.copies import fingerprint
from sns_fast.recordings.source import Reason
from sns_fast.signatures.copies import find_overlaps
from sns_fast.signatures.library import Outcome, Signature, Survey

_COPIED = 0.8  # A recording is a copy if at least this share of it lies within another.
_SAME_SCALE = 0.05  # Rounding a scale changes it by less than this share.


def drop_duplicates(
    outcomes: list[Outcome], signatures: Mapping[int, Signature], surveys: Mapping[int, Survey]
) -> list[Outcome]:
    """Return the outcomes, with each recording that is a copy marked as dropped.

    `signatures` and `surveys` are keyed by the index into `outcomes`, for the recordings that have
    a signature. Recordings that share samples get the same `signature_digest`, which keeps them in
    one split.
    """
    outcomes = list(outcomes)
    # Of a set of copies the longest is kept. In a tie, one that names its device is kept.
    ranked = sorted(
        signatures,
        key=lambda at: (-surveys[at].recorded, outcomes[at].device is None, outcomes[at].order),
    )
    for group in _identical(ranked, outcomes, signatures):
        _drop_copies(group, outcomes, "the same signal as {}")

    ranked = [at for at in ranked if outcomes[at].reason is None]
    if not ranked:
        return outcomes
    currents, keys, allowed = _comparable([(signatures[at], surveys[at]) for at in ranked])
    tied: dict[str, str] = {}
    for overlap in find_overlaps(currents, keys, allowed):
        starts = sorted(overlap.starts.items())
        spans = {ranked[rank]: (start, len(currents[rank])) for rank, start in starts}
        if overlap.certain:
            samples = {ranked[rank]: currents[rank] for rank, _ in starts}
            for group in _contained(spans):
                for alike in _by_scale(group, spans, samples):
                    _drop_copies(alike, outcomes, "a copy of {}, with the same noise")
        # All recordings of an overlap take the digest of its first.
        digests = [outcomes[at].signature_digest for at in spans]
        tied |= dict.fromkeys(set(digests) - {digests[0]}, digests[0])
    for at, outcome in enumerate(outcomes):
        if outcome.signature_digest in tied:
            outcomes[at] = replace(outcome, signature_digest=tied[outcome.signature_digest])
    return outcomes


def _identical(
    ranked: list[int], outcomes: list[Outcome], signatures: Mapping[int, Signature]
) -> Iterator[list[int]]:
    """Groups with exactly the same samples, although a library may have cut some of them short."""
    alike = defaultdict(list)
    for at in ranked:
        alike[outcomes[at].signature_digest].append(at)
    for first, *others in alike.values():
        if others:
            whole = signatures[first].current
            parts = {at: signatures[at].current[: len(whole)] for at in others}
            same = [at for at, part in parts.items() if np.array_equal(part, whole[: len(part)])]
            yield [first, *same]


def _comparable(
    surveyed: list[tuple[Signature, Survey]],
) -> tuple[list[Float32Array], list[UInt64Array], list[float]]:
    """Returns the currents to compare, their keys, and the bits by which a copy may differ."""
    known = [signature.uncorrected is not None for signature, _ in surveyed]
    if all(known) or not any(known):
        currents = [signature.as_recorded[: survey.recorded] for signature, survey in surveyed]
        prints = [(survey.keys, survey.allowed) for _, survey in surveyed]
    else:
        # Some come from a data set, which holds only corrected currents.
        currents = [signature.current[: survey.recorded] for signature, survey in surveyed]
        prints = list(map(fingerprint, currents))
    return currents, [keys for keys, _ in prints], [allowed for _, allowed in prints]


def _contained(spans: dict[int, tuple[Cycles, Cycles]]) -> list[list[int]]:
    """Group recordings, so that all the others of a group lie within its first.

    `spans` gives the start and the length of each recording, with the longest first.
    """
    earliest = min(start for start, _ in spans.values())
    # For each cycle of the common clock, this is the first recording that covers it, or -1.
    holder = np.full(max(start + length for start, length in spans.values()) - earliest, -1)
    groups: dict[int, list[int]] = {}
    for at, (start, length) in spans.items():
        held = holder[start - earliest :][:length]
        other = int(held[length // 2])
        if other >= 0 and np.mean(held == other) >= _COPIED:
            groups[other].append(at)
        else:
            groups[at] = [at]
            held[held < 0] = at
    return list(groups.values())


def _by_scale(
    group: list[int],
    spans: Mapping[int, tuple[Cycles, Cycles]],
    currents: Mapping[int, Float32Array],
) -> Iterator[list[int]]:
    """Divide a group of copies into parts that each have one scale, and keep the group's order.

    A copy with a clearly different scale is not dropped. It may be meant as another load, and
    otherwise we cannot tell which of the two scales is right.
    """
    whole, sizes = currents[group[0]], {}
    for at in group:
        start = spans[at][0] - spans[group[0]][0]
        own, held = currents[at][max(-start, 0) :], whole[max(start, 0) :]
        sizes[at] = float(own[: len(held)].std() / held[: len(own)].std())
    parts: list[list[int]] = []
    for at in sorted(group, key=sizes.__getitem__):
        if not parts or sizes[at] > (1 + _SAME_SCALE) * sizes[parts[-1][0]]:
            parts.append([])
        parts[-1].append(at)
    places = {at: place for place, at in enumerate(group)}
    return (sorted(part, key=places.__getitem__) for part in parts)


def _drop_copies(group: list[int], outcomes: list[Outcome], relation: str) -> None:
    """Drop all but the first of a group. If its labels differ, drop all of it.

    `relation` is the reason that is given, with `{}` for the name of the first.
    """
    first = outcomes[group[0]]
    labels = sorted({outcomes[at].label for at in group})
    if len(labels) == 1:
        group, detail = group[1:], relation.format(first.full_name)
    else:
        detail = f"one signal under the labels {' and '.join(labels)}, so neither is trusted"
    for at in group:
        outcomes[at] = replace(outcomes[at], reason=Reason.DUPLICATE, detail=detail)

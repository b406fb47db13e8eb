"""Decide whether a run has seen a house, and which of the house's dates it may be scored on.

A name is no evidence: UK-DALE, REDD and REFIT each have a house_2.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from sns_fast import Household, Households, SnsError, open_households
from sns_models.power.facts import KnownHouse, PowerFacts
from sns_models.power.marks import compare
from sns_models.runs import Run

Standing: TypeAlias = Literal["seen", "unseen", "uncertain"]

_SEARCHED_BEFORE = 3 * 86_400
"""The search for repeats begins this many seconds before a training house's scored part, since that
part alone may be too short to match."""


@dataclass(frozen=True)
class Verdict:
    """What a run knows of a house."""

    standing: Standing
    repeats: list[tuple[str, int]] = field(default_factory=list)
    """Each training house that it is, or repeats, and how many seconds later its clock is."""
    undecided: list[str] = field(default_factory=list)
    """The training houses that it could not be told from."""


def known_houses(
    store: Households, trained: Iterable[str], held_out: Iterable[str]
) -> dict[str, KnownHouse]:
    """Mark the training houses, and the held-out ones that repeat none of them."""
    known = {name: KnownHouse.of(store, name, store[name]) for name in trained}
    marks = {name: house.marks for name, house in known.items()}
    for name in held_out:
        house = store[name]
        if not any(comparison.lags for comparison in compare(house, marks).values()):
            known[name] = KnownHouse.of(store, name, house)
    return known


class Recognizer:
    """Judges the houses of one store for one run."""

    def __init__(self, run: Run, store: Households) -> None:
        facts = run.facts_as(PowerFacts)
        self._facts, self._store, self._known = facts, store, facts.houses
        self._own = store.fingerprint == run.record.data_digest
        # An older run keeps only a few hours of each house, so its store is used where it is there.
        if self._own:
            own = [name for name in facts.bounds if name not in facts.borrowed]
            borrowed = {name: facts.houses[name] for name in facts.borrowed}
            self._known = known_houses(store, own, ()) | borrowed
        elif "probes" in run.record.facts and (original := _training_store(run)):
            self._known = known_houses(original, facts.bounds, facts.held_out)

    def judge(self, name: str, house: Household) -> Verdict:
        """Compare a house of the store with each house that the run knows."""
        bounds, known = self._facts.bounds, self._known
        repeats = []
        if self._own and name in bounds:
            repeats.append((name, 0))
            house = house.between(bounds[name][0] - _SEARCHED_BEFORE, None)
            known = {other: them for other, them in known.items() if other != name}
        comparisons = compare(house, {other: them.marks for other, them in known.items()})
        origin, held_out, different = self._store.origin_of(name), self._own, set()
        for other, comparison in comparisons.items():
            same = same_origin(origin, known[other].origin)
            lags = comparison.lags
            if same and not lags:
                lags = [0]
            if other in bounds:
                repeats += [(other, lag) for lag in lags]
            elif lags:
                held_out = True
            if comparison.differs or same is False:
                different.add(other)
        if repeats:
            return Verdict("seen", repeats)
        if name in self._facts.held_out and name not in (*known, *bounds):
            held_out = held_out or self._holds_the_training_houses()
        # By holding a house out, the user says that it is another one, and no repeat was found.
        undecided = [] if held_out else [other for other in bounds if other not in different]
        return Verdict("uncertain" if undecided else "unseen", undecided=undecided)

    def _holds_the_training_houses(self) -> bool:
        """Whether this is the run's store imported again, so that its names can be trusted."""
        return all(
            name in self._store and name in dict(self.judge(name, self._store[name]).repeats)
            for name in self._facts.bounds
            if name not in self._facts.borrowed
        )

    def part(self, house: Household, verdict: Verdict, split: str) -> Household:
        """Return the part of a house that may be scored in `split`. The rest is cut off or NaN."""
        times = house.time.view(np.int64)
        allowed, forbidden = np.full(len(times), split == "test"), np.isnan(house.aggregate)
        for other, lag in verdict.repeats:
            start, (early, late) = self._known[other].start, self._facts.bounds[other]
            forbidden |= (start + lag <= times) & (times < early + lag)
            validating = (early + lag <= times) & (times < late + lag)
            if split == "test":
                forbidden |= validating
            else:
                allowed |= validating
        allowed &= ~forbidden
        masked = replace(house, aggregate=np.where(allowed, house.aggregate, np.float32(np.nan)))
        kept = times[allowed]
        if not len(kept):
            return masked.between(0, 0)
        return masked.between(int(kept[0]), int(kept[-1]) + 1)


def _training_store(run: Run) -> Households | None:
    """Open the run's training store, or return None if it is no longer in its place."""
    with suppress(SnsError, OSError):
        if Path(run.record.data).exists():
            store = open_households(run.record.data)
            return store if store.fingerprint == run.record.data_digest else None
    return None


def same_origin(ours: str | None, theirs: str | None) -> bool | None:
    """Whether two origins, such as "REDD" and "REFIT/house_2", are one house; None if unknown."""
    if ours is None or theirs is None:
        return None
    if any(a != b for a, b in zip(ours.split("/"), theirs.split("/"), strict=False)):
        return False
    if ours == theirs and "/" in ours:
        return True
    return None

"""Score how well a run follows whole homes."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

import sns_fast
from sns_fast.toolkit import FloatArray, Progress, Seconds, counter
from sns_models.runs import Run, RunError
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.follower import CycleFollower
from sns_models.waveforms.logbook import Draw, Energy, Logbook
from sns_models.waveforms.results import HomesEvaluation
from sns_models.waveforms.rows import FollowingScore
from sns_models.waveforms.teaching import teach

_SECONDS_AT_ONCE = 120
_DAY = 86_400
_EVENT_TOLERANCE: Seconds = 3.0


@dataclass(frozen=True)
class _Tally:
    """The sums behind the scores, of any labels and homes."""

    true_seconds: float = 0
    named_seconds: float = 0
    right_seconds: float = 0
    true_events: float = 0
    named_events: float = 0
    right_events: float = 0
    true_joules: float = 0
    wrong_joules: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def score(self) -> FollowingScore:
        missed = _ratio(self.wrong_joules, 2 * self.true_joules)
        return FollowingScore(
            f1=_ratio(2 * self.right_seconds, self.true_seconds + self.named_seconds),
            energy_assigned=None if missed is None else 1 - missed,
            events=int(self.true_events),
            events_found=_ratio(self.right_events, self.true_events),
            events_right=_ratio(self.right_events, self.named_events),
            hours=self.true_seconds / 3600,
            kilowatt_hours=self.true_joules / 3.6e6,
        )


def score_homes(
    run: Run,
    store: sns_fast.Homes,
    where: str,
    progress: Progress,
    *,
    split: str,
    home: str | None,
    adapt: bool,
) -> HomesEvaluation:
    """Follow the homes of a split, or one `home`. With `adapt`, each is first taught its own."""
    facts, homes = run.facts_as(WaveformFacts), _chosen(store, where, split, home)
    advance = counter(progress, "seconds followed", store.seconds * len(homes))
    tallies: dict[tuple[str, str], _Tally] = {}
    taught: list[tuple[str, str]] = []
    for one in homes:
        own = _taught(facts, one) if adapt else facts
        lessons = {device.label for device in own.taught}
        labels = [label for label in store.labels if label in {*own.labels, *lessons}]
        if not labels:
            raise RunError(
                f"{where}: shares no label with {run.path}, which knows {', '.join(facts.labels)}"
            )
        logbook = _follow(replace(run, facts=own), one, advance)
        tallies |= {(one.name, label): t for label, t in _tally(one, logbook, labels).items()}
        taught += [(one.name, label) for label in labels if label in lessons]

    def score(keys: list[tuple[str, str]]) -> FollowingScore:
        return sum((tallies[key] for key in keys), _Tally()).score()

    scored = [label for label in store.labels if any(key[1] == label for key in tallies)]
    devices = {(device.name or "").casefold() for one in homes for device in one.devices.values()}
    seen = len(devices & set(facts.devices))
    result = HomesEvaluation(
        **score(list(tallies)).model_dump(),
        model=run.record.model,
        data=where,
        split=homes[0].split,
        simulated=store.simulated or facts.simulated,
        notes=["The homes are synthetic: recorded devices play the schedules of other houses."],
        home_days=len(homes) * store.seconds / _DAY,
        taught=score(taught) if taught else None,
        labels={label: score([key for key in tallies if key[1] == label]) for label in scored},
        homes={one.name: score([key for key in tallies if key[0] == one.name]) for one in homes},
        unknown_labels=[label for label in store.labels if label not in scored],
        devices=len(devices),
        devices_seen=seen,
    )
    if result.simulated:
        result.notes.append("The recordings of the homes or of the run are simulated.")
    if "" in devices or not facts.devices:
        result.devices = result.devices_seen = None
        result.notes.append("The devices have no names, and may have been seen in training.")
    else:
        count = str(seen) if seen else "None"
        result.notes.append(f"{count} of the {len(devices)} devices were seen in training.")
    if adapt:
        appliances = sum(len(one.devices) for one in homes)
        result.notes.append(
            f"{len(taught)} of the homes' {appliances} appliances were taught, each by one "
            "recording that no home plays. The others have none to spare."
        )
    if result.unknown_labels:
        result.notes.append(f"The run is not scored on: {', '.join(result.unknown_labels)}.")
    return result


def _chosen(store: sns_fast.Homes, where: str, split: str, home: str | None) -> list[sns_fast.Home]:
    if home is not None:
        try:
            return [store[home]]
        except KeyError as error:
            raise RunError(f"{where}: {error.args[0]}") from None
    if homes := [one for one in store.values() if one.split == split]:
        return homes
    splits = dict.fromkeys(one.split for one in store.values())
    raise RunError(f"{where}: has no {split} home, only {', '.join(splits)}; give --split")


def _taught(facts: WaveformFacts, home: sns_fast.Home) -> WaveformFacts:
    if not (lessons := home.held_back()):
        return facts
    return facts.model_copy(update={"taught": teach(facts, lessons)[0]})


def _follow(run: Run, home: sns_fast.Home, advance: Callable[[int], None]) -> Logbook:
    """A home is already on the run's grid, so its cycles need no locking."""
    settings = run.facts_as(WaveformFacts).normalization
    logbook = Logbook(settings, 1)
    follower = CycleFollower(run, False, logbook)
    for start in range(0, home.seconds, _SECONDS_AT_ONCE):
        stop = min(start + _SECONDS_AT_ONCE, home.seconds)
        cycles = home.current(start, stop).reshape(-1, settings.cycle)
        follower.push(cycles, np.linspace(start, stop, len(cycles) + 1))
        advance(stop - start)
    follower.close()
    return logbook


def _tally(home: sns_fast.Home, logbook: Logbook, labels: list[str]) -> dict[str, _Tally]:
    runs = home.runs()
    tallies, truly_on, found_on, energies = {}, {}, {}, {}
    for label in labels:
        true = [(run.on, run.off) for run in runs if run.label == label]
        found = [(run.start, run.time) for run, _ in logbook.runs if run.label == label]
        tallies[label] = _tally_events(true, found, home.seconds)
        truly_on[label] = Energy(Draw(on, off, 1) for on, off in true)
        found_on[label], energies[label] = logbook.time_on(label), logbook.energy_of(label)
    for start in range(0, home.seconds, _DAY):
        edges = np.arange(start, min(start + _DAY, home.seconds) + 1, dtype=np.float64)
        power = home.power(start, int(edges[-1])).power.astype(np.float64)
        for label in labels:
            watts = power[:, home.labels.index(label)]
            on = truly_on[label].watts(edges) > 0.5
            named = found_on[label].watts(edges) > 0.5
            tallies[label] += _Tally(
                true_seconds=int(on.sum()),
                named_seconds=int(named.sum()),
                right_seconds=int((on & named).sum()),
                true_joules=watts.sum(),
                wrong_joules=np.abs(energies[label].watts(edges) - watts).sum(),
            )
    return tallies


def _tally_events(
    true: list[tuple[Seconds, Seconds]], found: list[tuple[Seconds, Seconds]], seconds: Seconds
) -> _Tally:
    """Starts are paired with starts, and stops with stops. The home's own two ends are neither."""
    tally = _Tally()
    for side in (0, 1):
        real, named = (
            np.sort([run[side] for run in runs if 0 < run[side] < seconds])
            for runs in (true, found)
        )
        right = _pairs(real, named)
        tally += _Tally(true_events=len(real), named_events=len(named), right_events=right)
    return tally


def _pairs(real: FloatArray, named: FloatArray) -> int:
    """How many of two sorted lists of times can be paired within the tolerance, each only once."""
    count = at = 0
    for time in real:
        while at < len(named) and named[at] < time - _EVENT_TOLERANCE:
            at += 1
        if at < len(named) and named[at] <= time + _EVENT_TOLERANCE:
            count, at = count + 1, at + 1
    return count


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None

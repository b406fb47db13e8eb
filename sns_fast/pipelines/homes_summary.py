"""What a store of homes holds, and where each label's schedule is from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Literal

from pydantic import BaseModel

from sns_fast.base.units import Bytes, Days, Watts
from sns_fast.homes.config import DAY, HOUR
from sns_fast.homes.records import DEFAULT, HomeDevice, HomeInfo
from sns_fast.pipelines.store_summary import StoreSummary, common_fields, size_in_words
from sns_fast.reports.tables import Column, Table
from sns_fast.signatures.library import Outcome
from sns_fast.store.homes_layout import HomesHeader, ScheduleInfo

_SHOWN_HOMES = 20
# A note names the devices whose power is off from their meter's by this factor or more.
_NOTABLE_POWER_RATIO = 1.25


class LabelUse(BaseModel):
    """How the homes play one label."""

    own_house: int
    """The number of homes in which it follows a meter of the home's own house."""
    other_house: int
    """The number of homes whose house has no such meter, so that it follows another house's."""
    default: int
    """The number of homes in which it follows a default schedule, since no house meters it."""
    absent: int
    """The number of homes that lack it, since their split has no device of it."""
    devices: int
    """The number of different devices that play it."""
    watts: Watts | None
    """The median power of those devices in their main stage."""
    scheduled_watts: Watts | None
    """The median power that the meters read in that stage."""
    gain: tuple[float, float] | None
    """The least and the greatest factor on a recording in that stage."""


class HomesSummary(StoreSummary):
    """What a store of homes holds. `generate_homes` and `info` return this.

    The homes are always synthetic. `simulated` says whether any of their recordings is simulated.
    """

    kind: Literal["homes"] = "homes"
    """What the store holds."""
    days: Days
    """The length of each home."""
    homes: dict[str, HomeInfo]
    """For each home, its `split`, its `devices`, and the `house` whose days it follows."""
    by_label: dict[str, LabelUse]
    """For each label, where its schedule is from, and the power at which it is played."""
    schedule: ScheduleInfo
    """The houses that say when the appliances run."""

    def tables(self) -> list[Table]:
        """Give the summary as tables.

        Returns:
            A table of the first 20 homes, and a table of the labels.
        """
        homes = Table(
            "Homes",
            [
                Column("home"),
                Column("split", "The split that all its devices are from."),
                Column("house", "The house of the schedule whose days it follows."),
                Column("devices"),
                Column("events", "The stages of its appliances and of its background."),
            ],
            [
                [name, home.split, home.house, len(home.devices), home.events]
                for name, home in self.homes.items()
            ],
        )
        labels = Table(
            "Labels",
            [
                Column("label"),
                Column("schedule", "Where its schedule is from, and in how many homes."),
                Column("devices", "The different devices that play it."),
                Column("meters", "The median power of its meters' main stage.", "W", ",.0f"),
                Column("played", "The median power at which it plays that stage.", "W", ",.0f"),
                Column("gain", "The factors on its recordings there."),
            ],
            [
                [label, _origins(use), use.devices, use.scheduled_watts, use.watts, _gains(use)]
                for label, use in self.by_label.items()
            ],
        )
        return [homes.head(_SHOWN_HOMES), labels]

    def summary(self) -> list[str]:
        """Give the summary in words.

        Returns:
            A line for each note, and a last line on the whole store.
        """
        length = f"{self.days:,.4g} day(s)"
        if self.days < 1:
            length = f"{self.days * DAY / HOUR:.3g} hour(s)"
        contents = f"{len(self.homes):,} synthetic home(s) of {length}"
        if not self.raw_bytes:
            contents += " with no stored waveform"
        return [*self.notes, self._last_line(contents, size_in_words(self.bytes))]


def summarize_homes(
    store: str, header: HomesHeader, recordings: list[Outcome], notes: Iterable[str], size: Bytes
) -> HomesSummary:
    """Summarise a store of homes of `size` bytes. `notes` are the notes on its recordings."""
    homes = list(header.homes.values())
    samples = 0 if header.recipes_only else header.seconds * header.rate
    by_label = {label: _use_of(label, homes) for label in header.labels}
    return HomesSummary(
        **common_fields(store, header, recordings, size),
        days=header.seconds / DAY,
        homes=header.homes,
        by_label=by_label,
        schedule=header.schedule,
        notes=[*notes, *_notes(header, by_label)],
        raw_bytes=4 * samples * len(homes),
    )


def _use_of(label: str, homes: list[HomeInfo]) -> LabelUse:
    owners = [home for home in homes if label in home.devices]
    devices = [home.devices[label] for home in owners]
    own = sum(home.devices[label].schedule == home.house for home in owners)
    metered = [device.scheduled_watts for device in devices if device.scheduled_watts is not None]
    gains = [device.gain for device in devices]
    return LabelUse(
        own_house=own,
        other_house=len(metered) - own,
        default=len(devices) - len(metered),
        absent=len(homes) - len(owners),
        devices=len({device.name for device in devices}),
        watts=median(device.watts for device in devices) if devices else None,
        scheduled_watts=median(metered) if metered else None,
        gain=(min(gains), max(gains)) if gains else None,
    )


def _origins(use: LabelUse) -> str:
    counts = {
        "own house": use.own_house,
        "another house": use.other_house,
        DEFAULT: use.default,
        "no device": use.absent,
    }
    return ", ".join(f"{origin} ({count:,})" for origin, count in counts.items() if count)


def _gains(use: LabelUse) -> str | None:
    if use.gain is None:
        return None
    return " to ".join(dict.fromkeys(f"{gain:.2f}" for gain in use.gain))


def _is_far_from_its_meter(device: HomeDevice) -> bool:
    if not device.scheduled_watts:
        return False
    ratio = device.watts / device.scheduled_watts
    return ratio <= 1 / _NOTABLE_POWER_RATIO or ratio >= _NOTABLE_POWER_RATIO


def _notes(header: HomesHeader, by_label: dict[str, LabelUse]) -> Iterator[str]:
    schedule = header.schedule
    kind = "simulated" if schedule.simulated else "metered"
    days, houses = sum(schedule.days.values()), len(schedule.days)
    yield f"The schedules are drawn from {days:,} day(s) of {houses:,} {kind} house(s)."
    if schedule.unused_houses:
        yield f"Not used, for lack of a whole day of readings: {', '.join(schedule.unused_houses)}."
    if not any(use.own_house or use.other_house for use in by_label.values()):
        yield (
            "No meter of a label ever runs, so every label follows a default schedule. If the "
            "meters have other names than the labels, match them under [synonyms] in the config."
        )
    rest = "The background is the power of the houses that no submeter covers"
    if schedule.other_meters:
        rest += (
            f", and that of their meters with no recordings ({', '.join(schedule.other_meters)})"
        )
    players = "made-up loads"
    if header.background:
        players = f"{', '.join(header.background)} where they fit, and else by {players}"
    yield f"{rest}. It is played by {players}."

    missed: Counter[str] = Counter()
    none_held_back: set[str] = set()
    for home in header.homes.values():
        for label, device in home.devices.items():
            if _is_far_from_its_meter(device):
                missed[label] += 1
            if device.held_back is None:
                none_held_back.add(label)
    if missed:
        listed = ", ".join(f"{label} in {count:,} home(s)" for label, count in missed.items())
        yield f"No device comes near its meter's power within the limits of homes.gain: {listed}."
    if none_held_back:
        listed = ", ".join(sorted(none_held_back))
        yield (
            "Some devices have no setting that was recorded twice, so nothing is held back for "
            f"teaching a model: {listed}."
        )
    if header.config["split"]["by"] == "recording":
        yield "Split by recording: a device of a test home may also be in training."

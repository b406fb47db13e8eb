"""The settings of an import of household power."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypedDict, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationInfo,
    field_validator,
)

from sns_fast.base.errors import ConfigError, suggest
from sns_fast.base.labels import LabelNames, folded, words
from sns_fast.base.units import Seconds
from sns_fast.settings.sections import Section


def _as_moment(value: Any, info: ValidationInfo) -> datetime:
    """Parse a date or a time. By itself, pydantic would take 20130524 for Unix seconds."""
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        import polars as pl  # it is slow to import

        from sns_fast.base.text.dates import parse_dates

        moment = parse_dates(pl.Series([str(value).strip()]), info.data.get("date_order"))[0]
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _as_unit(value: Any) -> Any:
    spelt = "-".join(str(value).lower().replace("_", " ").split())
    return next((unit for unit in UNITS if unit.lower() == spelt), value)


Moment = Annotated[datetime, BeforeValidator(_as_moment)]
OneOrMore = Annotated[list[str], BeforeValidator(_as_list)]
UnitName = Literal["W", "kW", "Wh", "kWh", "Wh-total", "kWh-total"]
UNITS: tuple[str, ...] = get_args(UnitName)
NO_LIMIT: Seconds = 1e18
"""It stands for an end date that was not given, and its negative for such a start."""


class TableOptions(TypedDict, total=False):
    """The options that say how to read a meter's export. `import_power` describes each key."""

    time: str | Sequence[str] | None
    aggregate: str | Sequence[str] | None
    column: Mapping[str, str] | None
    unit: Mapping[str, str] | None
    stamps: Literal["start", "end"] | None
    missing: str | float | Sequence[str | float] | None
    house_column: str | None
    join: str | None
    timezone: str | None
    date_order: Literal["dmy", "mdy"] | None


_PAPER = {
    "houses": ["house_1", "house_2", "house_5"],
    "appliances": ["dishwasher", "fridge", "washing_machine"],
    "dates": {
        "house_1": ["2013-04-12", "2014-12-15"],
        "house_2": ["2013-05-22", "2013-10-03T06:16"],
        "house_5": ["2014-04-29", "2014-09-01"],
    },
    "ceiling": 10_000,
    "floor": 10,
    "mains_power": "apparent",
}


class ImportConfig(Section):
    """The settings of an import. `docs/power.md` describes each of them."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    preset: Literal["default", "paper"] = "default"
    houses: list[str] | None = None
    appliances: list[str] | None = None
    date_order: Literal["dmy", "mdy"] | None = None  # it must be validated before the dates
    start: Moment | None = None
    end: Moment | None = None
    dates: dict[str, tuple[Moment, Moment]] = {}
    period: Annotated[int, Field(ge=1, le=86_400)] = 60
    hold: PositiveFloat = 300.0
    ceiling: PositiveFloat | None = None
    floor: NonNegativeFloat | None = None
    mains_power: Literal["active", "apparent"] = "active"
    timezone: str = "UTC"
    time: OneOrMore = []
    aggregate: OneOrMore = []
    column: dict[str, str] = {}
    unit: dict[str, Annotated[UnitName, BeforeValidator(_as_unit)]] = {}
    stamps: Literal["start", "end"] | None = None
    missing: OneOrMore = []
    house_column: str | None = None
    join: Annotated[str, Field(min_length=1)] | None = None
    synonyms: dict[str, str] = {}
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    days: Annotated[int, Field(ge=1, le=3660)] = 60

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        return _PAPER if given.get("preset") == "paper" else {}

    def dates_of(self, house: str) -> tuple[Seconds, Seconds]:
        """Return the Unix seconds between which a house is imported."""
        folded_name = _folded_house(house)
        alike = (dates for name, dates in self.dates.items() if _folded_house(name) == folded_name)
        own = self.dates.get(house) or next(alike, (None, None))
        start, end = self.start or own[0], self.end or own[1]
        return start.timestamp() if start else -NO_LIMIT, end.timestamp() if end else NO_LIMIT

    @field_validator("column")
    @classmethod
    def _check_labels(cls, labels: dict[str, str]) -> dict[str, str]:
        for column, label in labels.items():
            if not words(label):
                raise ValueError(f"the label of {column!r} has no letter or digit")
        return labels

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            if same := [
                zone for zone in available_timezones() if _folded_zone(zone) == _folded_zone(name)
            ]:
                return same[0]
            raise ValueError(f"{name!r} is not a time zone such as Europe/London") from None


def _folded_zone(name: str) -> str:
    return "_".join(name.lower().split())


def _folded_house(name: str) -> str:
    return "_".join(folded(name).split()).removeprefix("house_")


def choose_houses(wanted: Iterable[str | int] | None, known: Iterable[str]) -> list[str]:
    """Return the names in `known` that `wanted` means, or all of them if it is None.

    A number will do, so 2 means house_2 or home_2.
    """
    names = list(known)
    chosen = []
    for name in names if wanted is None else map(str, wanted):
        spellings = (_folded_house(name), f"home_{name}")
        alike = (n for spelling in spellings for n in names if _folded_house(n) == spelling)
        if (match := name if name in names else next(alike, None)) is None:
            raise ConfigError(f"no house is named {name!r}: {suggest(name, names)}")
        chosen.append(match)
    return [name for name in names if name in chosen]


def choose_appliances(
    wanted: Iterable[str] | None, known: Iterable[str], synonyms: Mapping[str, str]
) -> list[str]:
    """Return the labels in `known` that `wanted` means in any spelling, or all if it is None."""
    labels = sorted(set(known))
    chosen = labels if wanted is None else sorted(set(map(LabelNames(synonyms), wanted)))
    if unknown := [label for label in chosen if label not in labels]:
        raise ConfigError(f"no house meters {unknown[0]!r}: {suggest(unknown[0], labels)}")
    return chosen

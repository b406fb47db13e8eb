"""Give each series of a house's tables its label and its unit, or the reason why it is no meter.

The user's options decide first. Where they say nothing, the series' names decide.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from shlex import quote

from sns_fast.base.labels import words
from sns_fast.power.config import ImportConfig
from sns_fast.power.tables.quantities import Quantity, Unit, leg_of, quantity_of, units_in
from sns_fast.power.tables.series import Series

WATTS = Unit("power", 1)
_DATE_IN_NAME = re.compile(
    r"(?<![^\W_])(19|20)\d\d([-_.]?[01]\d([-_.]?[0-3]\d)?)?(?![^\W_])| \(\d+\)$"
)


@dataclass(eq=False)
class Role:
    """A series, and what it is taken for."""

    series: Series
    owner: str
    """The entity or the joined file that says what a column such as "Power" measures."""
    quantity: Quantity
    """What its name and its owner's name say."""
    label: str
    excluded: str | None
    """The reason why it is left out, or None while it counts as a meter."""
    unit: Unit | None
    """The unit that the file or an option states."""
    unit_is_given: bool = False
    """Whether `--unit` names this very series. The user then vouches for its values."""
    request: str | None = None
    """The name by which `--aggregate` or `--column` asks for it."""
    is_aggregate: bool = False

    @property
    def title(self) -> str:
        """Its name in messages and options."""
        return self.owner or self.series.name

    @property
    def kind(self) -> str:
        """One of "power", "apparent" and "energy"."""
        if self.unit is None:
            return self.quantity.kind
        if self.unit.kind != "power":
            return "energy"
        return "apparent" if self.unit.apparent or self.quantity.kind == "apparent" else "power"

    def option(self, name: str, value: object) -> str:
        """Write an option for this series, such as `--unit 'Import T1=kWh'`, for a message."""
        return f"--{name} {quote(f'{self.title}={value}')}"


def roles_of(found: list[Series], config: ImportConfig) -> tuple[list[Role], set[str]]:
    """Return a role for each series, and those names in the options that matched a series."""
    requests = config.column | dict.fromkeys(config.aggregate, "aggregate")
    by_file = defaultdict(list)
    for series in found:
        by_file[series.table.path].append(series)
    roles = []
    for own in by_file.values():
        is_meter = config.join is not None and _is_one_meter(own, list(requests))
        for series in own:
            stem = series.table.stem if is_meter and not series.is_text([]) else ""
            roles.append(_described(series, stem))
    named = set()
    for name, label in requests.items():
        for role in _roles_named(name, roles):
            named.add(name)
            role.request, role.label, role.is_aggregate = name, label, words(label) == "aggregate"
            if role.unit:
                role.excluded = None
    # Patterns are applied first, so that a full name takes precedence over them.
    for name in sorted(config.unit, key=lambda name: "*" not in name):
        stated = units_in(config.unit[name])[0]
        unit = replace(stated, kind="register") if "total" in config.unit[name] else stated
        for role in _roles_named(name, roles):
            named.add(name)
            if "*" not in name:
                role.unit, role.unit_is_given, role.excluded = unit, True, None
            elif role.unit in (None, stated) and not role.excluded:
                role.unit = unit
    for role in roles:
        role.unit = role.unit or _unit_in_titles(role)
    return roles, named


def _is_one_meter(own: list[Series], requests: list[str]) -> bool:
    """Whether a joined file is one meter, which only the file's name identifies.

    It is not if an option names one of its columns.
    """
    plain = [_described(series, "") for series in own]
    if any(_roles_named(name, plain, by_file=False) for name in requests):
        return False
    usable = [role for role in plain if not role.excluded and not role.series.is_text([])]
    # Some plugs call their register "total", but have a column of power too.
    return all(r.quantity.generic for r in usable) and not all(leg_of(r.label) for r in usable)


def _described(series: Series, stem: str) -> Role:
    """Make a role from the names alone. `stem` is the file's name, if the file is one meter."""
    quantity = quantity_of(series.name)
    owner = series.entity or stem
    if owner:
        of_owner = quantity_of(series.entity.removeprefix("sensor.") or _DATE_IN_NAME.sub("", stem))
        quantity = replace(
            of_owner,
            unit=quantity.unit or of_owner.unit,
            kind=of_owner.kind if quantity.kind == "power" else quantity.kind,
            part=quantity.part,
            excluded=quantity.excluded or of_owner.excluded,
        )
    role = Role(series, owner, quantity, quantity.label, quantity.excluded, quantity.unit)
    if stated := units_in(series.unit):
        role.unit = stated[0]
    elif series.unit.strip("-"):
        role.unit, role.excluded = None, f"is in {series.unit}"
    return role


def _unit_in_titles(role: Role) -> Unit | None:
    """Find a unit in the titles above the table, as in "All values in kW".

    A unit after a number is a rating, and VA may be the state in an address, so those do not count.
    """
    titles = "\n".join(map(" ; ".join, role.series.table.header.titles))
    titles = re.sub(r"\d *[kKmM]?(W|VA)\w*|\bVA\b", "", titles)
    units, is_energy = set(units_in(titles)), role.quantity.kind == "energy"
    if len(units) > 1 or is_energy:
        units = {unit for unit in units if (unit.kind == "energy") == is_energy}
    return units.pop() if len(units) == 1 else None


def _roles_named(name: str, roles: list[Role], *, by_file: bool = True) -> list[Role]:
    """Find the roles that a name in an option means.

    The name is tried as it is written, then in any spelling, and then without the units.
    """
    pattern = re.compile(".*".join(re.escape(words(part)) for part in name.split("*")))
    if exact := [role for role in roles if name.strip() in _names_of(role)]:
        return exact
    for spellings in (_spellings_of, _short_names_of):
        if found := [role for role in roles if any(map(pattern.fullmatch, spellings(role)))]:
            return found
    # A file's name also stands for its one series, whatever that is called.
    usable = [role for role in roles if by_file and not role.excluded]
    found = [role for role in usable if pattern.fullmatch(words(role.series.table.stem))]
    return found if len(found) == len({role.series.table.path for role in found}) else []


def _names_of(role: Role) -> list[str]:
    """List a role's names. An owner's name stands for its power and energy, but not its voltage."""
    series = role.series
    if not role.owner or quantity_of(series.name).excluded:
        return [series.name]
    return [series.name, role.owner, series.entity or series.table.path.name]


def _spellings_of(role: Role) -> list[str]:
    return [words(name) for name in (*_names_of(role), f"{role.owner} {role.series.name}")]


def _short_names_of(role: Role) -> list[str]:
    bare = quantity_of(role.series.name).bare
    if role.excluded:
        return []
    return [bare, bare.removeprefix("column_"), role.quantity.bare, role.quantity.label]

"""Decide which series are the aggregate, which are appliances, and which are left out."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from shlex import quote

from sns_fast.base.errors import SourceError
from sns_fast.base.labels import LabelNames
from sns_fast.power.config import ImportConfig
from sns_fast.power.exports.appliance_types import appliance_type
from sns_fast.power.meters import Meters
from sns_fast.power.tables.measuring import grouped
from sns_fast.power.tables.quantities import leg_of
from sns_fast.power.tables.roles import Role

_MOST_NAMES = 20


def select(
    roles: list[Role],
    named: set[str],
    config: ImportConfig,
    meters: Meters,
    *,
    is_only_source: bool,
    only_aggregate: bool,
) -> list[Role]:
    """Return the roles that are meters, and list the others in `meters.left_out`.

    Args:
        roles: All the roles of one house.
        named: The names in the options that this house has.
        config: The settings of the import.
        meters: The counts, the notes and what is left out are added to this.
        is_only_source: Whether there are no other files, of which this house could be a part.
        only_aggregate: Whether the house is of no use without an aggregate.
    """
    table, requested = roles[0].series.table, any(role.is_aggregate for role in roles)
    for role in roles:
        _screen(role, config, meters)
    _choose_aggregate(_usable(roles), config)
    _leave_out_repeats(_usable(roles), config)
    found = any(role.is_aggregate for role in roles)
    # A house that has none of the names in --aggregate may have the usual name instead. A house
    # that has only some of them would lack a phase.
    absent = [name for name in config.aggregate if name not in named]
    lacks_a_part, lacks_all = requested and found, not requested and not found
    if absent and (lacks_a_part or lacks_all):
        raise table.error(f"--aggregate {absent[0]!r} is none of {_titles(roles)}")
    if lacks_all:
        _handle_no_aggregate(
            roles, config, meters, is_only_source=is_only_source, only_aggregate=only_aggregate
        )
    for role in roles:
        if not (role.excluded or role.is_aggregate or role.request):
            role.excluded = _why_no_appliance(role)
        if role.excluded:
            leave_out(role, role.excluded, meters)
    return _usable(roles)


def _handle_no_aggregate(
    roles: list[Role],
    config: ImportConfig,
    meters: Meters,
    *,
    is_only_source: bool,
    only_aggregate: bool,
) -> None:
    """Take a single series for the aggregate, or take all for appliances, or refuse the table."""
    usable = _usable(roles)
    generic = any(role.quantity.generic and not role.request for role in usable)
    unclear = generic or not usable or any(role.owner or role.kind == "energy" for role in usable)
    if len(grouped(usable)) == 1 and (only_aggregate or (generic and is_only_source)):
        meters.notes.append(f"The aggregate is {usable[0].title!r}, its only series of power.")
        for role in usable:
            role.is_aggregate = True
    elif only_aggregate or (unclear and not config.appliances and not config.column):
        raise _no_aggregate(roles, is_only_source=is_only_source)
    else:
        meters.notes.append(
            "No column is named aggregate, mains or total, so all were taken for appliances. "
            "If one is the whole house, add --aggregate COLUMN."
        )


def leave_out(role: Role, reason: str, meters: Meters) -> None:
    """Record for the summary that a series was left out, and why."""
    is_plain = not role.owner or role.series.name.lower() in ("state", "column 2")
    name = role.title if is_plain else f"{role.owner}: {role.series.name}"
    meters.left_out.setdefault(name, reason)


def _screen(role: Role, config: ImportConfig, meters: Meters) -> None:
    """Mark a series that holds no readings, and refuse one that was asked for and is no power."""
    if role.excluded and role.request:
        advice = f"if it is watts, add {role.option('unit', 'W')}"
        raise role.series.table.error(f"{role.title!r} {role.excluded}; {advice}")
    if role.excluded:
        return
    if not role.series.has_cells(config.missing):
        role.excluded = "has no readings"
    elif not role.request and role.series.is_text(config.missing):
        role.excluded = "is text"
        meters.counts["columns of text"] += 1


def _choose_aggregate(roles: list[Role], config: ImportConfig) -> None:
    """Mark the roles that their names make the aggregate, unless an option has named it."""
    label_of = LabelNames(config.synonyms)
    legs = {r: leg for r in roles if not r.request and (leg := leg_of(label_of(r.label)))}
    if not any(role.is_aggregate for role in roles):
        best = _best_measures(legs, config)
        if rivals := [role for role in best if legs[role].name != legs[best[0]].name]:
            first, second = best[0].title, rivals[0].title
            raise best[0].series.table.error(
                f"{first!r} and {second!r} could each be the aggregate; "
                f"add --aggregate {quote(first)} or --aggregate {quote(second)}"
            )
        if whole := [role for role in best if not legs[role].is_part]:
            # A total is not added to its parts, nor to a second column of the same name in a file.
            first_in_file: dict[Path, str | int] = {}
            for role in whole:
                source = role.owner or role.series.index
                first_source = first_in_file.setdefault(role.series.table.path, source)
                role.is_aggregate = source == first_source
        else:
            for role in best:
                role.is_aggregate = True
    for role in legs:
        if not role.is_aggregate:
            role.excluded = "is another measure of the aggregate, or of a part of it"


def _best_measures(roles: Iterable[Role], config: ImportConfig) -> list[Role]:
    """Of several series that measure one thing, return those of the preferred kind."""
    order = ["power", "energy", "apparent"]
    if config.mains_power == "apparent":
        order = ["apparent", "power", "energy"]
    best = min((role.kind for role in roles), key=order.index, default=None)
    return [role for role in roles if role.kind == best]


def _leave_out_repeats(roles: list[Role], config: ImportConfig) -> None:
    """Mark each role that measures again what another does, as a plug's energy beside its power."""
    by_source, by_label = defaultdict(list), defaultdict(list)
    for role in roles:
        by_source[role.series.table.path, role.request, role.owner or role.label].append(role)
    for group in by_source.values():
        kept = _best_measures(group, config)
        # An owner's phases are added up, unless it has a column for all of them together.
        if whole := [role for role in kept if role.owner and not role.quantity.part]:
            first = min(whole, key=lambda role: role.series.name.lower() == "total")
            kept = [role for role in kept if role.series.index == first.series.index]
        _leave_out_others(group, kept)
    for role in _usable(roles):
        if not role.is_aggregate:
            by_label[LabelNames(config.synonyms)(role.label)].append(role)
    for group in by_label.values():
        requested = [role for role in group if role.request]
        kinds = {role.kind for role in requested or _best_measures(group, config)}
        _leave_out_others(group, [role for role in group if role.kind in kinds])


def _leave_out_others(group: list[Role], kept: list[Role]) -> None:
    for role in set(group) - set(kept):
        role.excluded = f"measures the same as {kept[0].series.entity or kept[0].series.name!r}"
        role.request, role.is_aggregate = None, False


def _why_no_appliance(role: Role) -> str | None:
    """Say why a series that no option names is not an appliance, or return None if it is one."""
    if role.quantity.generic:
        return f"names no appliance; if it is one, add {role.option('column', 'LABEL')}"
    # Home Assistant's history gives no units, and has sensors of every kind.
    names_no_quantity = not role.unit and role.quantity.bare == role.quantity.label
    names_appliance = _is_appliance(role.label) or _is_appliance(role.label.split("_")[-1])
    if role.series.lists_changes and names_no_quantity and not names_appliance:
        return (
            f"names neither power nor an appliance; if it is watts, add {role.option('unit', 'W')}"
        )
    return "is apparent power" if role.kind == "apparent" and not role.unit_is_given else None


def _is_appliance(name: str) -> bool:
    return name == "plug" or appliance_type(LabelNames({})(name)) != "unknown"


def _no_aggregate(roles: list[Role], *, is_only_source: bool) -> SourceError:
    """Make the error for a table with no aggregate, with the options that would help."""
    table, usable = roles[0].series.table, _usable(roles)
    if not usable:
        reasons = "; ".join(f"{role.title!r} {role.excluded}" for role in roles[:5])
        return table.error(f"no column holds power: {reasons}")
    generic = {role.title: role for role in usable if role.quantity.generic}
    names = {*generic} or {role.title for role in usable}
    name = quote(names.pop()) if len(names) == 1 else "COLUMN"
    holds = "its rows hold the meters" if usable[0].series.entity else "its readings are"
    sentences = [f"{holds} {_titles(usable)}, and none is named aggregate, mains or total"]
    if not is_only_source:
        sentences.append("If the files are meters of one house, add --join NAME")
    sentences.append(f"Add --aggregate {name} for the whole house, or for each phase or tariff")
    if len(usable) > 1 and all(role.owner and not role.series.entity for role in usable):
        column = quote(usable[0].series.name)
        sentences.append(f"If the files are months or days of one meter, add --aggregate {column}")
    if energy := next((role for role in generic.values() if role.kind == "energy"), None):
        option = energy.option("unit", f"{energy.unit or 'kWh'}".removesuffix("-total") + "-total")
        sentences.append(f"{energy.title!r} is energy: if it is a register, add {option}")
    return table.error(". ".join(sentences))


def _usable(roles: list[Role]) -> list[Role]:
    return [role for role in roles if not role.excluded]


def _titles(roles: list[Role]) -> str:
    titles = list(dict.fromkeys(repr(role.title) for role in roles))
    return ", ".join(titles[:_MOST_NAMES]) + (" and more" if len(titles) > _MOST_NAMES else "")

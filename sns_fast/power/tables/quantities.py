"""Work out from its name what a column, an entity or a file holds."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from sns_fast.base.labels import MAX_LABELS, words

MAINS = ("aggregate", "mains", "main", "total", "aggregated", "whole_house", "site_meter")
_PART = r"(?:phase_|tariff_)?(?:[lt]?\d|[abc])"
_LEG = re.compile(rf"({'|'.join(MAINS)}|.+_mains(?=_))(?:_({_PART})|(l?\d))?")
# Chinese puts no space before a unit. A number just before one is a rating, as in "lamp 60W".
_UNIT = re.compile(
    r"(?:(?<![0-9a-zÀ-ɏ])|(?-i:(?<=[a-z])(?=[kK]W)))"
    r"(?:(?P<prefix>k|kilo|milli|mega|(?<=.)m(?=w))[ _-]?)?"
    r"(?P<base>w(?:atts?)?|va)(?P<hours>[ _·-]?h(?:our|r)?s?)?(?![0-9a-zÀ-ɏ]|/m[2²])",
    re.IGNORECASE,
)
_FACTORS = {"": 1, "k": 1e3, "K": 1e3, "kilo": 1e3, "m": 1e-3, "milli": 1e-3, "M": 1e6, "mega": 1e6}
_ENDING = re.compile(r"(_(current|act|active|apparent))?(_(power|energy|consumption|usage))+$")
_GENERIC = re.compile(
    r"(active|act|real|apparent|a?power|energy|wattage|consumption|usage|used?|demand|load|value"
    r"|state|read(ing)?|mean|avg|average|current(ly)?|imported|grid|net"
    r"|global|total|overall|whole|house|home|electricity|interval|per|half|hour|hh"
    r"|valeur|puissance|wert|leistung)+"
    r"|p|(phase|tariff|column|import|delivered)\d*|[lt]\d|[abc]"
)
_NOT_POWER = re.compile(
    r"\b(volt(s|age)?|[kmi]?v|[vi]rms|leg\dv|current(?! (power|cons|dem|us))|amps|amperes?|ma"
    r"|intensity|freq(uency)?|hz|k?varh?|factor|[ad]?pf|temp(erature)?|humidity|wind|dew|cloud|precip"
    r"|visibility|cost|price|rssi|status|flag|quality|(data|lcl)?id|mpan|serial|m3|therms"
    r"|linkquality|cos ?phi|spannung|tension|frequen[zc]e?|temperatura?)\d*\b"
    r"|\b(pressure|battery|level|signal|strength|illuminance|lux|co2|speed|count|number|uptime)$"
    r"|^(total )?(gas|water|battery|duration|year|month|day|weekday|hour|minute|[iufqs]|[pqs]t)\d*"
    r"( (use|used|usage|consumption))?$"
)
_OTHER_UNIT = re.compile(
    r"[°%$£€]|W/m|^A$|[Вв]т\b|[(\[] *([ACFK]|[kMG]?J|hW|k?W ?(s|min)|hp|BTU|m?[lL]|gal|m3|ft3|kg|mm"
    r"|ppm|[hk]?Pa|m?bar|psi|lx|dBm?|rpm|m?s|min|h|\w{1,3}/\w{1,3}) *[)\]]"
)
_SCALED = re.compile(r"(?i)[(\[] *(0[.,]0*1|1/10+|[x*] ?10+) *k?(Wh?)? *[)\]]")
_NOT_A_LOAD = re.compile(
    r"\b(react(ive)?|(min|max)(imum)?|export(ed)?|ret(urned)?|generation|production"
    r"|today|yesterday)\b|^(solar|pv|gen)\d*( (power|energy))?$"
)


@dataclass(frozen=True)
class Unit:
    """A unit of power, of the energy in each interval, or of a register of energy."""

    kind: Literal["power", "energy", "register"]
    factor: float
    """The factor that gives watts or watt-hours."""
    apparent: bool = False

    def __str__(self) -> str:
        prefix = {1e3: "k", 1e-3: "m", 1e6: "M"}.get(self.factor, "")
        ending = {"power": "", "energy": "h", "register": "h-total"}[self.kind]
        return prefix + ("VA" if self.apparent else "W") + ending


@dataclass(frozen=True)
class Quantity:
    """What a name says about its series."""

    bare: str
    """The name's words without the unit."""
    label: str
    """The same without an ending such as "power"."""
    unit: Unit | None
    generic: bool
    """Whether the name says only how something is measured, as "Active power L1" does."""
    part: str
    """The phase, the tariff or the number in the name."""
    excluded: str | None
    """The reason why the series is not the power of a load, if the name shows that."""
    kind: str
    """It is "energy" or "apparent" if the words say so, and otherwise "power"."""


class Leg(NamedTuple):
    """A name of the aggregate, and whether a label is just one phase or tariff of that."""

    name: str
    is_part: bool


def units_in(text: str) -> list[Unit]:
    """List the units of power or energy that a text states."""
    return [_unit_of(match) for match in _UNIT.finditer(f" {text}")]


def _unit_of(match: re.Match[str]) -> Unit:
    prefix = match["prefix"] or ""
    factor = _FACTORS.get(prefix) or _FACTORS.get(prefix.lower(), 1e3)
    return Unit("energy" if match["hours"] else "power", factor, match["base"].lower() == "va")


@lru_cache(MAX_LABELS)
def quantity_of(name: str) -> Quantity:
    """Read a name such as "Fridge [kW]", "ApparentPower" or "Voltage L1"."""
    name, unit = unicodedata.normalize("NFKC", name), None
    scaled = _SCALED.search(name)
    if found := list(_UNIT.finditer(name)):
        unit, name = _unit_of(found[-1]), f"{name[: found[-1].start()]} {name[found[-1].end() :]}"
        name = re.sub(r"[ _(\[]in[\W_]*$", "", name)
    bare = words(name)
    spaced = words(re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", name)).replace("_", " ")
    tokens = re.sub(r"(phase|tariff|column|import|delivered) (?=\d)", r"\1", spaced).split()
    part = " ".join(token for token in tokens if re.fullmatch(r"\D+\d+|[abc]", token))
    generic = all(map(_GENERIC.fullmatch, tokens)) and spaced not in ("a", "b", "c")
    # The last of such words counts, as in "energy monitor power".
    if re.search("energy(?!.*(power|watt))", spaced):
        kind = "energy"
    elif "apparent" in spaced:
        kind = "apparent"
    else:
        kind = "power"
    excluded = _why_excluded(name, spaced, has_unit=unit is not None)
    if scaled:
        unit, excluded = None, f"is in the unknown unit {scaled[0]!r}"
    return Quantity(bare, _ENDING.sub("", bare), unit, generic, part, excluded, kind)


def _why_excluded(name: str, spaced: str, *, has_unit: bool) -> str | None:
    """Say why a name is not that of a load's power. `spaced` is its words in lower case."""
    if not has_unit:
        word = None if spaced.endswith("power") else _NOT_POWER.search(spaced)
        if found := word or _OTHER_UNIT.search(name):
            return f"is not power, as its name says {found[0]!r}"
    # In "15 min", the word does not mean a minimum.
    if found := _NOT_A_LOAD.search(re.sub(r"\b\d+ min\b", "", spaced)):
        return f"is not what a load draws, as its name says {found[0]!r}"
    return None


def leg_of(label: str) -> Leg | None:
    """Recognise a name of the aggregate, such as "total" or "mains_l1". Any other gives None."""
    match = _LEG.fullmatch(label)
    return Leg(match[1], match[0] != match[1]) if match else None

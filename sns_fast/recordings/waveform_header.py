"""What the text above a waveform's column says: which quantity it holds, and in which unit."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_NAMES = {
    "voltage": re.compile(r"voltages?|[uv][\dabc]?"),
    "current": re.compile(r"currents?|i[\dabc]?"),
    "time": re.compile(r"time|t"),
    "power": re.compile(r"power|p"),
}
_SYMBOLS = {
    "voltage": r"(?P<prefix>|m|k|milli|kilo)(v|volts?)",
    "current": r"(?P<prefix>|m|k|u|μ|milli|kilo|micro)(a|amps?|amperes?)",
    "time": r"(?P<prefix>|m|n|u|μ|milli|micro|nano)(s|secs?|seconds?)",
    "power": r"(?P<prefix>|m|k|kilo)(w|watts?)",
}
_UNITS = {
    quantity: re.compile(symbol + "(rms|ac|dc|pk|peak)?") for quantity, symbol in _SYMBOLS.items()
}
_FACTORS = {
    "": 1.0,
    **dict.fromkeys(("k", "kilo"), 1e3),
    **dict.fromkeys(("m", "milli"), 1e-3),
    **dict.fromkeys(("u", "μ", "micro"), 1e-6),
    **dict.fromkeys(("n", "nano"), 1e-9),
}
_BESIDE_A_UNIT = {"in", "unit", "units", "rms", "ac", "dc", "pk", "peak"}
_INSTRUMENTS = {"probe", "clamp", "sensor", "shunt", "meter", "output", "input"}
_SETTINGS = {"range", "resolution", "step", "steps", "sensitivity"}

_WORD = r"[^\W\d_]+"
# The text within any kind of brackets.
_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
# A ratio, such as "mV/A" or "volts per div".
_RATIO = re.compile(rf"({_WORD}) ?(?:/|[ _]per[ _]) ?(?:[\d.]+ ?)?({_WORD})", re.IGNORECASE)
# An amount, such as "500 mA". Its number stands alone, unlike that of "CH1 mA".
_AMOUNT = re.compile(rf"(?<![^\W_])(x?\d+(?:[.,]\d+)?)([ _-]?)({_WORD})", re.IGNORECASE)
# A name with no space before its unit, as in "CurrentmA".
_RUN_TOGETHER = re.compile(r"(?i:voltage|current)(?=[A-Z\d]|[mkuμ][AV]\b)|(?i:time)(?=[mnuμ]s\b)")
# A prefix that stands apart from its unit, as in "milli amps".
_SPLIT_UNIT = re.compile(r"\b(milli|micro|kilo|m|k)[ _-](?=amp|volt|sec|[avs]\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Unit:
    """A unit, as the factor that gives volts, amperes, seconds or watts."""

    quantity: str
    factor: float


@dataclass(frozen=True)
class Header:
    """The text over one column: its name, and its cell in a line of units."""

    name: str
    unit: str = ""

    @property
    def named(self) -> str | None:
        """The first quantity that its name mentions, if any."""
        for place, word in enumerate(_words(self.name)):
            # A lone letter is a name only at the start: the V of "Channel V" is none.
            if place == 0 or len(word) > 2:
                for quantity, pattern in _NAMES.items():
                    if pattern.fullmatch(word.lower()):
                        return quantity
        return None

    @property
    def measured(self) -> str | None:
        """The quantity that its unit belongs to, if it has a unit."""
        if stated := self._stated():
            return stated[0].quantity
        last = unit_of("".join(_words(_without_amounts(self.name))[-1:]))
        return last.quantity if last else None

    def factor(self, *quantities: str) -> float:
        """The factor that turns its numbers into plain units, if they are of one of `quantities`.

        A line of units or a bracket states the unit. If there is neither, a word of the name does.
        The unit of a probe's ratio or of a range, as in "100 mV/A" or "500 mA", never counts.

        Raises:
            ValueError: If the text can be read in two ways.
        """
        factors = {unit.factor for unit in self._stated() if unit.quantity in quantities}
        factors = factors or self._hinted(quantities)
        if len(factors) > 1:
            text = f"{self.name} {self.unit}".strip()
            raise ValueError(
                f"the unit of the column {text!r} is unclear: give it once, alone in brackets"
            )
        return factors.pop() if factors else 1.0

    def _stated(self) -> list[Unit]:
        """The units in its line of units and in the brackets of its name."""
        bracketed = [
            part for text in _BRACKETS.findall(self.name) for part in re.split("[,;]", text)
        ]
        return [unit for text in (self.unit, *bracketed) if (unit := unit_of(text))]

    def _hinted(self, quantities: tuple[str, ...]) -> set[float]:
        """The factors that the words of the name allow."""
        names = [w for w in _words(_without_amounts(self.name)) if w.lower() not in _BESIDE_A_UNIT]
        factors = set()
        for place, word in enumerate(names):
            unit = unit_of(word)
            is_name = place == 0 and any(name.fullmatch(word.lower()) for name in _NAMES.values())
            if unit and unit.quantity in quantities and unit.factor != 1 and not is_name:
                factors.add(unit.factor)
                if _may_be_no_unit(names, place):
                    factors.add(1.0)
        if factors or not names or unit_of(names[-1]):
            return factors
        # A "(10 mA)" at the end may be the range of the probe, or the unit of the numbers.
        amount = re.search(rf"{_AMOUNT.pattern}\W*$", _without_ratios(self.name), re.IGNORECASE)
        unit = unit_of(amount[3]) if amount else None
        return {1.0, unit.factor} if unit and unit.quantity in quantities else set()


@lru_cache
def unit_of(text: str) -> Unit | None:
    """The unit, if the text holds one and nothing else of note."""
    found = [word.lower() for word in _words(text) if word.lower() not in _BESIDE_A_UNIT]
    for quantity, pattern in _UNITS.items():
        if len(found) == 1 and (match := pattern.fullmatch(found[0])):
            return Unit(quantity, _FACTORS[match["prefix"]])
    return None


def _may_be_no_unit(words: list[str], place: int) -> bool:
    """Whether a word of a name that reads like "mA" could well say something else."""
    word, before, after = words[place], words[:place], words[place + 1 :]
    if after and after[0].lower() in _INSTRUMENTS | _SETTINGS:
        return True
    if before and before[-1].lower() in _SETTINGS:
        return True
    # The name has a plain unit too, unless that is the phase in "Current A mA".
    others = [*before[1:], *after]
    has_plain_unit = any(unit is not None and unit.factor == 1 for unit in map(unit_of, others))
    if has_plain_unit and others != ["A"]:
        return True
    if len(word) > 4 or re.match("[mkuμ][AV]|[mnμ]s", word):
        return False
    # Spelt otherwise, as "MA" or "us", it may be any abbreviation.
    stands_out = word.isupper() and len(before) > 1 and not before[-1].isupper()
    return bool(after) or (stands_out and Header(before[-1]).named is None)


@lru_cache
def _words(text: str) -> list[str]:
    """The words of a header in their own letter case, with each unit as one word."""
    spaced = _RUN_TOGETHER.sub(r"\g<0> ", unicodedata.normalize("NFKC", text))
    return re.findall(r"[^\W_]+", _SPLIT_UNIT.sub(r"\1", spaced))


def _without_ratios(text: str) -> str:
    """The text without a probe's "mV/A" or a screen's "V/div". In "U/kV", the unit stays."""

    def blanked(match: re.Match[str]) -> str:
        above, below = unit_of(match[1]), unit_of(match[2])
        mixed = above and below and above.quantity != below.quantity
        return "ratio" if mixed or match[2].lower().startswith("div") else match[0]

    return _RATIO.sub(blanked, text)


@lru_cache
def _without_amounts(text: str) -> str:
    """The text without ratios, and without ranges and settings such as "500 mA" or "20ms"."""

    def blanked(match: re.Match[str]) -> str:
        # "Current 2 mA" is the second current.
        numbers_a_channel = re.fullmatch(rf"{_WORD}[ _-][1-4][ _-]{_WORD}", match.string)
        return " " if unit_of(match[3]) and not numbers_a_channel else match[0]

    return _AMOUNT.sub(blanked, _without_ratios(text))

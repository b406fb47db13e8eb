"""Label names: lower-case words joined by underscores, through one table of synonyms."""

import unicodedata
from collections.abc import Mapping
from functools import lru_cache

MAX_LABELS = 4096

# Some labels have no synonym. They are listed so that `RiceCooker` becomes `rice_cooker`.
_SYNONYMS = {
    "air_conditioner": ("ac", "air_conditioning"),
    "coffee_machine": ("coffee_maker",),
    "compact_fluorescent_lamp": ("cfl",),
    "desktop_pc": (),
    "dishwasher": ("dishwaser",),
    "flat_iron": ("hair_iron",),
    "fridge": ("refrigerator", "fridge_defroster", "fridge_freezer"),
    "hairdryer": ("hair_drayer",),
    "kettle": ("water_kettle",),
    "light_bulb": ("incandescent_light_bulb",),
    "microwave": ("microwave_oven",),
    "rice_cooker": (),
    "soldering_iron": ("iron_solder",),
    "tv": ("television", "television_site"),
    "vacuum_cleaner": ("vacuum",),
    "washing_machine": ("washer_dryer",),
    "water_heater": (),
}


def folded(text: str) -> str:
    """`text` in lower case and with its accents in one form, since systems differ in both."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


@lru_cache(4 * MAX_LABELS)
def words(text: str) -> str:
    """`text` as lower-case words of any script, joined by underscores."""
    # Letters, marks (such as accents) and numbers are kept. Anything else separates two words.
    spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded(text))
    return "_".join(spaced.split())


def _key(text: str) -> str:
    """The text without word breaks, so that `HairDryer` and `hair dryer` are the same."""
    return words(text).replace("_", "")


_BUILT_IN = {_key(name): label for label, names in _SYNONYMS.items() for name in (label, *names)}


class LabelNames:
    """Turns any spelling into its label. `synonyms` extends and overrides the built-in table."""

    def __init__(self, synonyms: Mapping[str, str]) -> None:
        self._extra = {_key(name): words(label) for name, label in synonyms.items()}

    def __call__(self, text: str) -> str:
        label = _BUILT_IN.get(_key(text), words(text))
        target = self._extra.get(_key(text)) or self._extra.get(_key(label))
        if not target:
            return label
        if _key(target) in self._extra:
            # The user has listed this target too, as in `cfl = "cfl"`, so it is meant as written.
            return target
        return _BUILT_IN.get(_key(target), target)

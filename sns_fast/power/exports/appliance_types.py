"""The appliance type of NILM Metadata that each label stands for.

NILMTK cannot select among appliances if one has a type outside that vocabulary, so any other label
becomes "unknown". The names are those of https://github.com/nilmtk/nilm_metadata.
"""

import re

from sns_fast.base.labels import LabelNames

_TYPES = (
    *("kettle", "toaster", "toasted sandwich maker", "fryer", "coffee maker", "rice cooker"),
    *("food steamer", "slow cooker", "microwave", "food processor", "breadmaker", "cooker"),
    *("stove", "electric stove", "oven", "electric oven", "grill"),
    *("washing machine", "tumble dryer", "spin dryer", "dish washer", "waste disposal unit"),
    *("fridge", "freezer", "air conditioner", "air handling unit", "dehumidifier", "fan"),
    *("boiler", "electric furnace", "electric space heater", "immersion heater", "heat pump"),
    *("electric water heating appliance", "electric shower heater", "electric blanket"),
    *("solar thermal pumping station", "water pump", "pond pump", "swimming pool pump"),
    *("light", "lamp", "incandescent lamp", "LED lamp", "compact fluorescent lamp"),
    *("computer", "server computer", "laptop computer", "desktop computer", "HTPC"),
    *("computer monitor", "printer", "scanner", "charger", "mobile phone charger"),
    *("external hard disk", "network attached storage", "broadband router", "modem"),
    *("television", "projector", "games console", "set top box", "audio system", "radio"),
    *("audio amplifier", "active speaker", "active subwoofer", "DVD player", "baby monitor"),
    *("vacuum cleaner", "hair dryer", "hair straighteners", "clothes iron", "running machine"),
    *("soldering iron", "drill", "saw", "electric vehicle", "sockets", "subpanel"),
    *("security alarm", "smoke alarm"),
)
_OTHER_NAMES = {
    "bread_maker": "breadmaker",
    "chest_freezer": "freezer",
    "computer_site": "computer",
    "desktop_pc": "desktop computer",
    "disposal": "waste disposal unit",
    "dryer": "tumble dryer",
    "electric_heat": "electric space heater",
    "electric_heater": "electric space heater",
    "ev": "electric vehicle",
    "flat_iron": "hair straighteners",
    "food_mixer": "food processor",
    "fridge_freezer": "fridge freezer",
    "furnace": "boiler",
    "heater": "electric space heater",
    "hi_fi": "audio system",
    "hob": "stove",
    "hoover": "vacuum cleaner",
    "iron": "clothes iron",
    "kitchen_outlets": "sockets",
    "laptop": "laptop computer",
    "light_bulb": "incandescent lamp",
    "lighting": "light",
    "lights": "light",
    "monitor": "computer monitor",
    "outlets": "sockets",
    "router": "broadband router",
    "server": "server computer",
    "washer_dryer": "washer dryer",
    "water_heater": "electric water heating appliance",
}
_BY_LABEL = {LabelNames({})(name): name for name in _TYPES} | _OTHER_NAMES


def appliance_type(label: str) -> str:
    """Return NILMTK's type for a label. A number at its end, as in fridge_2, is ignored."""
    return _BY_LABEL.get(re.sub(r"_\d+$", "", label), "unknown")

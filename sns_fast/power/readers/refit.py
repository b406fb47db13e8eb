"""What REFIT's columns `Appliance1` to `Appliance9` meter, and when, by house.

These facts are from the data set's description (Murray, Stankovic and Stankovic, 2017;
CC BY 4.0).
"""

import math
from datetime import UTC, datetime

from sns_fast.power.meters import Span


def _from(year: int, month: int, day: int) -> tuple[Span, ...]:
    return ((datetime(year, month, day, tzinfo=UTC).timestamp(), math.inf),)


def _until(year: int, month: int, day: int) -> tuple[Span, ...]:
    return ((-math.inf, datetime(year, month, day, tzinfo=UTC).timestamp()),)


DATES: dict[int, dict[int, tuple[Span, ...]]] = {
    # Other changes replace a device by one of its kind. These two plugs had a fridge and a freezer.
    10: {1: _from(2014, 6, 17), 2: _from(2014, 10, 17)},
    11: {1: _from(2014, 10, 7)},
    12: {7: (), 8: (), 9: ()},
    13: {2: _until(2014, 8, 18)},
}
"""When a plug metered its appliance, by house and column. A plug that always did is not listed."""

APPLIANCES = {
    1: "fridge freezer freezer washer_dryer washing_machine dishwasher computer "
    "television_site electric_heater",
    2: "fridge_freezer washing_machine dishwasher television_site microwave toaster hi_fi "
    "kettle overhead_fan",
    3: "toaster fridge_freezer freezer tumble_dryer dishwasher washing_machine "
    "television_site microwave kettle",
    4: "fridge freezer fridge_freezer washing_machine washing_machine desktop_computer "
    "television_site microwave kettle",
    5: "fridge_freezer tumble_dryer washing_machine dishwasher desktop_computer "
    "television_site microwave kettle toaster",
    6: "freezer washing_machine dishwasher mjy_computer tv_satellite microwave kettle "
    "toaster pgm_computer",
    7: "fridge freezer freezer tumble_dryer washing_machine dishwasher television_site "
    "toaster kettle",
    8: "fridge freezer washer_dryer washing_machine toaster computer television_site "
    "microwave kettle",
    9: "fridge_freezer washer_dryer washing_machine dishwasher television_site microwave "
    "kettle hi_fi electric_heater",
    10: "magimix toaster chest_freezer fridge_freezer washing_machine dishwasher "
    "television_site microwave k_mix",
    11: "fridge fridge_freezer washing_machine dishwasher computer_site microwave kettle "
    "router hi_fi",
    12: "fridge_freezer unknown unknown computer_site microwave kettle toaster television unknown",
    13: "television_site freezer washing_machine dishwasher unknown network_site microwave "
    "microwave kettle",
    15: "fridge_freezer tumble_dryer washing_machine dishwasher computer_site television_site"
    " microwave hi_fi toaster",
    16: "fridge_freezer fridge_freezer electric_heater electric_heater washing_machine "
    "dishwasher computer_site television_site dehumidifier",
    17: "freezer fridge_freezer tumble_dryer washing_machine computer_site television_site "
    "microwave kettle tv_site",
    18: "fridge freezer fridge_freezer washer_dryer washing_machine dishwasher "
    "desktop_computer television_site microwave",
    19: "fridge_freezer washing_machine television_site microwave kettle toaster bread_maker "
    "games_console hi_fi",
    20: "fridge freezer tumble_dryer washing_machine dishwasher computer_site television_site"
    " microwave kettle",
    21: "fridge_freezer tumble_dryer washing_machine dishwasher food_mixer television kettle "
    "vivarium pond_pump",
}

"""Energy becomes power, a plug that reports changes holds its value, and a dead meter does not."""

import numpy as np
import pandas as pd
import pytest

from tests.power.conftest import assert_equal
from tests.support.exports import START, at, history, wide, write

NAN = np.nan


@pytest.fixture
def table(tmp_path):
    return tmp_path / "home.csv"


@pytest.mark.parametrize(("stamps", "first"), [("start", 0), ("end", -900)])
def test_energy_is_never_spread_over_a_missing_row_and_zero_is_real(imported, table, stamps, first):
    rows = [(at(15 * n), wh) for n, wh in enumerate([100, 0, 50, 25, 100, 75, 50]) if n != 3]
    house, _ = imported(write(table, "time,mains (Wh)", rows), period=900, stamps=stamps)
    assert house.start == START.timestamp() + first
    assert_equal(house.aggregate, [400, 0, 200, NAN, 400, 300, 200])


def test_a_local_day_has_its_own_length(imported, table):
    days = pd.date_range("2024-03-29", periods=5, freq="D", tz="Europe/Paris")
    hours = np.array([24, 24, 23, 24, 24])
    write(table, "date,mains kWh", zip(days.strftime("%F"), hours / 2, strict=True))
    house, _ = imported(table, period=3600, timezone="Europe/Paris")
    assert_equal(house.aggregate, [500] * 119)


@pytest.mark.parametrize(
    ("totals", "watts"),
    [
        ([9, 9.1, 9.2, 0.05, 0.15, 0.25], [600, 600, NAN, 600, 600]),
        ([9, 9.1, 0, 9.3, 9.4, 9.5], [600, NAN, NAN, 600, 600]),
        ([9, 9.1, 9.1, 9.1, 9.3, 9.4], [600, 0, 0, 1200, 600]),
        ([9, 9.1, 9.2, None, None, 9.5, 9.6, 9.7], [600, 600, NAN, NAN, NAN, 600, 600]),
        ([9, 9.1, 9.2, 8000, 8000.1, 8000.2], [600, 600, NAN, 600, 600]),
        (list(98_765.4 + np.arange(6) / 10), [600] * 5),
    ],
    ids=["reset", "dip", "rest", "gap", "new meter", "many digits"],
)
def test_a_register_becomes_power(imported, table, totals, watts):
    house, _ = imported(wide(table, {"mains": totals}, 10), period=600, unit={"mains": "kWh-total"})
    assert_equal(house.aggregate, watts)


def test_a_register_that_is_polled_faster_than_it_moves_is_as_coarse_as_its_moves(imported, table):
    wide(table, {"mains": 5000 + 50 * (np.arange(90) // 5)})
    assert imported(table, unit={"mains": "Wh-total"})[0].resolution == 300


@pytest.mark.parametrize("idle", [0, None])
def test_tariffs_add_up_whether_the_idle_one_is_zero_or_blank(imported, table, idle):
    tariffs = {"day kWh": [0.2, 0.3, idle, idle] * 2, "night kWh": [idle, idle, 0.1, 0.4] * 2}
    house, _ = imported(wide(table, tariffs, 60), period=3600, aggregate=["day", "night"])
    assert_equal(house.aggregate, [200, 300, 100, 400] * 2)


def plug(readings, minutes=600):
    return [readings.get(minute) for minute in range(minutes)]


RUN = {100 + n: 1800 + 7 * (n % 3) for n in range(30)}


def test_a_plug_that_reports_changes_holds_but_not_through_an_outage(imported, table):
    mains = [None if 300 <= minute < 400 else 2000 for minute in range(600)]
    house, _ = imported(wide(table, {"mains": mains, "washer": plug({0: 0} | RUN | {130: 0})}))
    expected = [RUN.get(minute, NAN if 304 <= minute < 400 else 0) for minute in range(600)]
    assert_equal(house.power["washer"], expected)
    assert house.resolutions == {}


NOISE = np.random.default_rng(0).uniform(0, 100, 200).round(2)
CYCLES = {minute: 0 if minute % 20 else 90 for minute in range(250) if minute % 20 in (0, 8)}


@pytest.mark.parametrize(
    "readings",
    [dict.fromkeys(range(200), 60), dict(enumerate(NOISE)), {0: 0, 20: 2000, 23: 0, 199: 2000}],
    ids=["steady", "noisy", "while running"],
)
def test_a_dead_meter_does_not_hold(imported, table, readings):
    house, _ = imported(wide(table, {"mains": [2500] * 600, "load_1": plug(readings)}))
    assert_equal(np.isfinite(house.power["load_1"]), np.arange(600) < 204)


def test_a_fridge_that_stops_reporting_its_cycles_is_dead(imported, table):
    house, _ = imported(wide(table, {"mains": [300] * 600, "fridge": plug(CYCLES)}))
    assert_equal(np.isfinite(house.power["fridge"]), np.arange(600) < 253)


def test_an_aggregate_in_a_history_holds_only_if_it_keeps_no_pace(imported, table):
    steady = {n: 400 + n % 3 for n in range(60) if not 20 <= n < 40}
    house, _ = imported(history(table, {"sensor.mains": steady}))
    assert np.flatnonzero(np.isnan(house.aggregate)).tolist() == list(range(24, 40))
    house, _ = imported(history(table, {"sensor.mains": {0: 200, 30: 2200, 33: 200, 59: 250}}))
    assert_equal(house.aggregate[:59], np.repeat([200, 2200, 200], [30, 3, 26]))


def test_a_register_in_a_history_is_idle_while_silent_unless_it_moved_meanwhile(imported, table):
    minutes = [*range(10), *range(69, 80), *range(140, 150)]
    totals = {minute: 10 * n + (600 if minute >= 140 else 0) for n, minute in enumerate(minutes)}
    history(table, {"sensor.mains": totals})
    house, _ = imported(table, unit={"sensor.mains": "Wh-total"})
    assert_equal(house.aggregate, np.repeat([600, 10, 600, NAN, 600], [9, 60, 10, 61, 9]))

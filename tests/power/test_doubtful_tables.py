"""Tables that could pass for something else give their true watts, or the option that does."""

import numpy as np
import pytest

import sns_fast
from sns_fast.power.config import choose_houses
from tests.power.conftest import assert_equal
from tests.support.exports import at, history, wide, write

HOUSE = [400, 430, 2400, 410, 390, 420]


def test_a_column_in_any_other_unit_is_left_out(read, tmp_path):
    others = ["Water (l)", "CO2 (ppm)", "heat (BTU/h)", "oven (kJ)", "fan (0.1 W)", "Spannung"]
    columns = {"total in W": HOUSE, "oven (kitchen)": [50] * 6} | dict.fromkeys(others, [50] * 6)
    house, info = read(wide(tmp_path / "a.csv", columns))
    assert_equal(house.aggregate, HOUSE)
    assert (list(house.power), list(info.left_out)) == (["oven_kitchen"], others)


def test_a_table_with_no_aggregate_says_how_to_name_it(read, tmp_path):
    path = wide(tmp_path / "a.csv", {"Gesamt": HOUSE, "Herd": [50] * 6})
    assert "add --aggregate COLUMN" in read(path)[0].notes[0]
    assert_equal(read(path, aggregate="Gesamt")[0].aggregate, HOUSE)


@pytest.mark.parametrize("mark", [9999, 4294967295])
def test_a_number_that_marks_a_loss_is_named(read, tmp_path, mark):
    path = wide(tmp_path / "a.csv", {"mains": [400, mark, mark, 410]})
    with pytest.raises(sns_fast.SourceError, match=f"line 3: .* add --missing {mark}"):
        read(path)
    assert_equal(read(path, missing=mark)[0].aggregate, [400, np.nan, np.nan, 410])


def test_a_phase_that_exports_can_be_vouched_for(read, tmp_path):
    path = wide(tmp_path / "a.csv", {"mains_1": HOUSE, "mains_2": [-100] * 6})
    with pytest.raises(sns_fast.SourceError, match="add --unit mains_2=W"):
        read(path)
    assert_equal(read(path, unit={"mains_2": "W"})[0].aggregate + 100, HOUSE)


def test_a_sensor_that_names_neither_power_nor_an_appliance_is_left_out(read, tmp_path):
    entities = {f"sensor.{name}": {0: 15, 3: 16} for name in ("outside", "fridge", "shed_power")}
    path = history(tmp_path / "a.csv", {"sensor.mains": dict(enumerate(HOUSE))} | entities)
    house, info = read(path)
    assert list(house.power) == ["fridge", "shed"]
    assert "--unit sensor.outside=W" in info.left_out["sensor.outside"]
    assert "outside" in read(path, unit={"sensor.outside": "W"})[0].power


def test_a_plug_that_repeats_its_load_and_rests_in_silence_is_held(read, tmp_path):
    plug = [0, *[None] * 19, *[1000] * 10] * 2 + [0, *[None] * 29]
    house, _ = read(wide(tmp_path / "a.csv", {"mains": HOUSE * 15, "dishwasher": plug}))
    assert_equal(house.power["dishwasher"], [watts or 0 for watts in plug])


@pytest.mark.parametrize("by_time", [False, True])
def test_homes_whose_clocks_differ_by_seconds_are_not_one(read, tmp_path, by_time):
    rows = [
        (at(n + late), home, w)
        for late, home in ((0, "Ann"), (0.1, "Bo"))
        for n, w in enumerate(HOUSE * 2)
    ]
    path = write(tmp_path / "a.csv", "time,who,mains", sorted(rows) if by_time else rows)
    with pytest.raises(sns_fast.SourceError, match="add --house-column who"):
        read(path)


def test_the_months_of_a_meter_with_no_name_print_their_column(read, tmp_path):
    for month, minutes in (("jan", range(4)), ("feb", range(2, 6))):
        write(tmp_path / f"{month}.csv", "time,Power", [(at(n), HOUSE[n]) for n in minutes])
    with pytest.raises(sns_fast.SourceError, match="add --aggregate Power"):
        read(tmp_path, join="home")
    assert_equal(read(tmp_path, join="home", aggregate="Power")[0].aggregate, HOUSE)


def test_a_number_stands_for_a_house_or_else_a_home():
    assert choose_houses([1, 2], ["home_1", "home_2", "house_2"]) == ["home_1", "house_2"]


@pytest.mark.parametrize("cell", ["0.4 kW", "400W", "12 Wh"])
def test_a_unit_in_a_cell_is_not_taken_for_a_lost_reading(read, tmp_path, cell):
    with pytest.raises(sns_fast.SourceError, match=r"line 2: .* remove the unit"):
        read(wide(tmp_path / "a.csv", {"mains": [cell] * 4}))

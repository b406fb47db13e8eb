"""The layouts that meters, portals and data sets write give their watts, or the option to add."""

import bz2
import gzip
import re
import shlex
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import sns_fast
from sns_fast.base.text import columns
from sns_fast.toolkit import read_aggregate
from tests.power.conftest import assert_equal
from tests.support.exports import START, at, history, wide, write

NAN = np.nan
HOUSE = [400, 430, 2400, 410, 390, 420]


@pytest.fixture
def table(tmp_path):
    return tmp_path / "in/home.csv"


def test_octopus_has_energy_before_its_times_and_offsets_that_change(read, table):
    starts = pd.date_range("2024-10-27", periods=6, freq="30min", tz="UTC")
    local = [
        time.isoformat() for time in starts.union(starts + starts.freq).tz_convert("Europe/London")
    ]
    rows = [(watts / 2000, *local[n : n + 2]) for n, watts in enumerate(HOUSE)]
    write(table, " Consumption (kwh), Start, End", rows, ", ")
    for options in ({}, {"time": "End"}):
        house, _ = read(table, period=1800, **options)
        assert (house.start, house.resolution) == (starts[0].timestamp(), 1800)
        assert_equal(house.aggregate, HOUSE)


def test_green_button_has_a_date_two_clocks_a_column_of_units_and_gas(read, table):
    rows = [
        ("Electric usage", "2024-05-14", f"0{n}:00", f"0{n}:59", watts / 1000, "kWh", "$0.08", "")
        for n, watts in enumerate(HOUSE)
    ]
    rows.insert(1, ("Natural gas usage", "2024-05-14", "00:00", "23:59", 2.5, "therms", "$3", ""))
    titles = 'Name,A B\nAddress,"1 Elm St, MD"\nAccount Number,5541411400\nService,Service 1\n\n'
    write(table, titles + "TYPE,DATE,START TIME,END TIME,USAGE,UNITS,COST,NOTES", rows)
    house, info = read(table, period=3600, timezone="America/New_York")
    assert (house.start, house.timezone) == (START.timestamp() + 4 * 3600, "America/New_York")
    assert_equal(house.aggregate, HOUSE)
    assert (house.power, info.left_out["USAGE"]) == ({}, "is in therms")


@pytest.mark.parametrize("form", ["%F,%R-", "%F %R - "])
def test_the_end_of_an_interval_is_no_offset(read, table, form):
    rows = [(at(30 * n, form) + at(30 * n + 30, "%R"), w / 2000) for n, w in enumerate(HOUSE)]
    house, _ = read(write(table, "Date,Slot,kWh" if "," in form else "Slot,kWh", rows), period=1800)
    assert house.start == START.timestamp()
    assert_equal(house.aggregate, HOUSE)


def test_enedis_has_dates_in_its_titles_stamps_that_end_and_a_pace_that_changes(read, table):
    ends = [30, 60, 90, 120, 150, 160, 170, 180, 190, 220, 230, 240, 250]
    titles = (
        "Identifiant PRM;Date de debut;Date de fin;Unite\n01234567890123;14/05/2024;15/05/2024;W"
    )
    rows = [(at(end, "%FT%T+02:00"), 100 * (n % 3 + 1)) for n, end in enumerate(ends)]
    house, _ = read(write(table, f"{titles}\nHorodate;Valeur", rows, ";"), stamps="end", period=600)
    assert house.start == START.timestamp() - 7200
    halves = np.repeat([100, 200, 300, 100, 200], 3)
    assert_equal(house.aggregate, [*halves, 300, 100, 200, 300, NAN, NAN, 100, 200, 300, 100])
    assert house.resolution == 1800


def test_emporia_states_its_zone_and_has_a_leg_with_no_clamp(read, table):
    header = "Time Bucket (America/Denver)"
    header += "".join(f",Shed-{name} (kWhs)" for name in ("Mains_A", "Mains_B", "Mains_C", "Dryer"))
    rows = [
        (at(15 * n, "%m/%d/%Y %T"), w / 4000, 0.025, "No CT", 0.01) for n, w in enumerate(HOUSE)
    ]
    house, info = read(write(table, header, rows), period=900, column={"Shed-Dryer": "dryer"})
    assert (house.start, house.timezone) == (START.timestamp() + 6 * 3600, "America/Denver")
    assert_equal([house.aggregate - 100, house.power["dryer"]], [HOUSE, [40] * 6])
    assert info.left_out == {"Shed-Mains_C (kWhs)": "has no readings"}


def test_sense_is_long_with_power_beside_energy_and_no_rows_while_off(read, table):
    rows = [(at(60 * n), "mains", "Total Usage", "", w, w / 1000) for n, w in enumerate(HOUSE)]
    rows += [
        (at(60 * n), "63ac", "Dryer", "Dryer", w, w / 1000) for n, w in ((0, 3), (1, 900), (5, 70))
    ]
    write(table, "# A note\nDateTime,Device ID,Name,Device Type,Avg Wattage,kWh", sorted(rows))
    house, _ = read(table, period=3600)
    assert_equal(house.aggregate, HOUSE)
    assert np.isnan(house.power["dryer"][2:5]).all()


def test_the_phases_of_a_shelly_add_up_and_its_other_columns_are_named(read, table):
    kinds = (
        "total_act_energy",
        "fund_act_energy",
        "total_act_ret_energy",
        "max_act_power",
        "avg_voltage",
    )
    names = [f"{phase}_{kind}" for phase in "abc" for kind in kinds]
    rows = [
        (int(START.timestamp()) + 60 * n, *[w / 60, w / 61, 0, w, 231.5] * 3)
        for n, w in enumerate(HOUSE)
    ]
    write(table, ",".join(["timestamp", *names]), rows)
    house, info = read(table, aggregate="*_total_act_energy", unit={"*_total_act_energy": "Wh"})
    assert_equal(house.aggregate / 3, HOUSE)
    assert (house.power, len(info.left_out)) == ({}, 12)


def test_tasmota_calls_its_register_total(read, table):
    others = {"Today": np.arange(6) / 100, "ApparentPower": [500] * 6, "Factor": [0.9] * 6}
    wide(table, {"Total": 80 + np.arange(6) / 100, "Power": HOUSE, "Voltage": [230] * 6} | others)
    house, info = read(table, aggregate="power")
    assert_equal(house.aggregate, HOUSE)
    assert info.left_out.keys() == {"Total", "Voltage", *others}


def test_uci_has_kilowatts_watt_hours_and_question_marks(read, table):
    header = "Date;Time;Global_active_power;Global_reactive_power;Voltage;Global_intensity;"
    header += "Sub_metering_1"
    rows = [
        (at(n, "%d/%m/%Y;%T"), f"{w / 1000:.3f}", "0.418", "234.840", "18.400", "2.000")
        for n, w in enumerate(HOUSE)
    ]
    rows[4] = (rows[4][0], "?", "?", "?", "?", None)
    house, _ = read(
        write(table, header, rows, ";"),
        aggregate="Global_active_power",
        column={"Sub_metering_1": "kitchen"},
        unit={"Global_active_power": "kW", "Sub_metering_1": "Wh"},
        missing="?",
    )
    assert_equal(house.aggregate, [*HOUSE[:4], NAN, HOUSE[5]])
    assert_equal(list(house.power.values()), [[120, 120, 120, 120, NAN, 120]])


def test_pecan_street_has_homes_in_several_files_and_unmetered_columns(tmp_path):
    for part, minutes in enumerate((range(3), range(3, 6))):
        rows = [
            (
                home,
                at(n, "%F %T-05"),
                HOUSE[n] / 1000 * factor,
                0.07 if factor == 1 else None,
                2.5,
                120.5,
            )
            for n in minutes
            for home, factor in ((661, 1), (26, 2))
        ]
        write(
            tmp_path / f"in/{part}.csv", "dataid,localminute,grid,refrigerator1,solar,leg1v", rows
        )
    options = {"aggregate": "grid", "unit": {"*": "kW"}, "column": {"refrigerator1": "fridge"}}
    with pytest.raises(sns_fast.SourceError, match="add --house-column dataid"):
        sns_fast.import_power(tmp_path / "in", tmp_path / "s", **options)
    sns_fast.import_power(tmp_path / "in", tmp_path / "s", house_column="dataid", **options)
    houses = sns_fast.open_households(tmp_path / "s")
    assert (list(houses), houses["26"].power) == (["26", "661"], {})
    assert_equal([houses["26"].aggregate / 2, houses["661"].aggregate], [HOUSE, HOUSE])
    assert_equal(list(houses["661"].power.values()), [[70] * 6])
    assert houses["26"].start == START.timestamp() + 5 * 3600


def test_ampds_has_a_file_of_many_quantities_for_each_meter(read, tmp_path):
    for name, watts in (("WHE", HOUSE), ("FGE", [90] * 6)):
        rows = [
            (1333263600 + 60 * n, 242.1, 4.4, 60, 0.98, 0.94, w, 15 + n, 224, 3, 1145, 15)
            for n, w in enumerate(watts)
        ]
        write(tmp_path / f"in/Electricity_{name}.csv", "unix_ts,V,I,f,DPF,APF,P,Pt,Q,Qt,S,St", rows)
    options = {"aggregate": "Electricity_WHE", "column": {"Electricity_FGE.csv": "fridge"}}
    house, _ = read(tmp_path / "in", join="home", **options)
    assert_equal([house.aggregate, *house.power.values()], [HOUSE, [90] * 6])


def test_files_with_no_header_are_joined_by_meter_and_by_month(read, tmp_path):
    for name, watts in (("mains", HOUSE), ("kettle", [0, 0, 2000, 0, 0, 0])):
        for month, minutes in (("2024-04", range(4)), ("2024-05", range(2, 6))):
            path = write(
                tmp_path / f"in/{name}_{month}.gz", None, [(at(n), watts[n]) for n in minutes]
            )
            path.write_bytes(gzip.compress(path.read_bytes()))
    (tmp_path / "in/README.txt").write_text("Readings of one home, since 2024-04-01.\n")
    with pytest.raises(sns_fast.SourceError, match="add --join NAME"):
        read(tmp_path / "in")
    house, _ = read(tmp_path / "in", join="home")
    assert_equal([house.aggregate, house.power["kettle"]], [HOUSE, [0, 0, 2000, 0, 0, 0]])


def test_joined_files_that_disagree_are_two_meters(read, tmp_path):
    for name, more in (("phase_a", 0), ("phase_b", 100)):
        wide(tmp_path / f"in/{name}.csv", {"Power (W)": np.add(HOUSE, more)})
    with pytest.raises(sns_fast.SourceError, match=r"other values than in phase_a\.csv"):
        read(tmp_path / "in", join="home", aggregate="Power")
    house, _ = read(tmp_path / "in", join="home", aggregate=["phase_a", "phase_b"])
    assert_equal(house.aggregate, 2 * np.array(HOUSE) + 100)


@pytest.mark.parametrize("name", ["Vermogen", "Power"])
def test_a_joined_files_name_stands_for_its_one_meter(read, tmp_path, name):
    for stem, watts in (("meter", HOUSE), ("plug", [90] * 6)):
        wide(tmp_path / f"in/{stem}.csv", {"Voltage": [230] * 6, name: watts})
    house, _ = read(tmp_path / "in", join="home", aggregate="meter", column={"plug": "fridge"})
    assert_equal([house.aggregate, *house.power.values()], [HOUSE, [90] * 6])


def test_the_name_of_a_month_is_no_appliance(read, tmp_path):
    for month, minutes in (("jan", range(3)), ("feb", range(3, 6))):
        write(
            tmp_path / f"in/{month}.csv", "time,Power,L1", [(at(n), HOUSE[n], 9) for n in minutes]
        )
    house, _ = read(tmp_path / "in", join="home", aggregate="Power")
    assert_equal([house.aggregate, *house.power.values()], [HOUSE])


def test_files_that_follow_on_are_noted_and_can_be_joined(read, tmp_path):
    for day in range(3):
        rows = [(at(1440 * day + 60 * n), 400 + day, 60) for n in range(24)]
        write(tmp_path / f"in/{day}.csv", "time,aggregate,fridge", rows)
    assert "add --join NAME" in sns_fast.import_power(tmp_path / "in", tmp_path / "s").notes[-1]
    house, _ = read(tmp_path / "in", join="home", period=86_400)
    assert_equal([house.aggregate, house.power["fridge"]], [[400, 401, 402], [60] * 3])


@pytest.mark.parametrize("again", ["timestamp,mains,0D6F", "\ufeffLog\ntimestamp,0D6F,new,mains"])
def test_a_repeated_header_may_have_other_columns(read, table, again):
    rows = [(at(n), w, 60) for n, w in enumerate(HOUSE)]
    if "new" in again:
        rows[2:] = [(time, plug, 5, watts) for time, watts, plug in rows[2:]]
    write(table, "Log\ntimestamp,mains,0D6F", [*rows[:2], [again], *rows[2:]])
    house, _ = read(table, column={"0D6F": "fridge"})
    assert_equal([house.aggregate, house.power["fridge"]], [HOUSE, [60] * 6])
    table.write_text(table.read_text("utf-8") + f"soon,1,1\n{at(9)},1,1\n", "utf-8")
    with pytest.raises(sns_fast.SourceError, match=f"line {10 + again.count('Log')}: .*'soon'"):
        read(table)


def test_home_assistant_needs_only_the_entity_of_the_aggregate(read, table):
    entities = {
        "binary_sensor.door": {0: "on", 3: "off"},
        "sensor.p1_energy_power": {n: 400 + n % 7 for n in range(60)},
        "sensor.kettle_current_consumption": {0: 0, 10: 2000, 13: 0, 30: "unavailable", 40: 0},
        "sensor.kettle_energy": {0: 5.0, 13: 5.1},
        "sensor.kettle_voltage": {0: 231, 10: 228},
        "sensor.heater_power": {0: 0},
    }
    with pytest.raises(sns_fast.SourceError, match=r"its rows hold the meters .* --aggregate"):
        read(history(table, entities))
    house, info = read(table, aggregate="sensor.p1_energy_power")
    assert list(house.power) == ["heater", "kettle"]
    assert_equal(house.power["kettle"], np.repeat([0, 2000, 0, NAN, 0], [10, 3, 17, 10, 20]))
    assert_equal(house.power["heater"], [0] * 60)
    assert info.left_out.keys() == {
        "binary_sensor.door",
        "sensor.kettle_energy",
        "sensor.kettle_voltage",
    }
    assert (info.meters["kettle"].coverage, info.meters["kettle"].mean) == (50 / 60, 120)


def test_each_entity_of_a_long_table_passes_the_repeated_hour_on_its_own(read, table):
    times = pd.date_range("2023-10-28 23:00", periods=24, freq="10min", tz="UTC")
    local = times.tz_convert("Europe/Berlin").strftime("%d.%m.%Y %R")
    watts = 100 + 10 * (np.arange(24) % 5)
    rows = [
        (time, name, w * n)
        for time, w in zip(local, watts, strict=True)
        for n, name in ((3, "Haus"), (1, "Herd"))
    ]
    write(table, "Zeit;Messpunkt;Wert", rows, ";")
    house, _ = read(table, aggregate="Haus", timezone="Europe/Berlin", period=600)
    assert house.start == times[0].timestamp()
    assert_equal([house.aggregate / 3, house.power["herd"]], [watts, watts])


@pytest.mark.parametrize(
    ("name", "cell", "watts"),
    [
        ("kW fridge", 0.09, 90),
        ("fridge (mW)", 90_000, 90),
        ("fridgeKW", 0.09, 90),
        ("Fridge K W", 0.09, 90),
        ("Fridge [kWatts]", 0.09, 90),
        ("fridge_watt_hours", 1.5, 90),
        ("pressure cooker", 90, 90),
        ("lamp 60W", 60, 60),
        ("ac", 90, 90),
        ("fridge (V)", 230, None),
        ("fridge [A]", 0.4, None),
        ("fridge °C", 4, None),
        ("fridge kvar", 4, None),
        ("fridge (VA)", 120, None),
        ("apparentTemperature", 21, None),
        ("L1 max W", 900, None),
        ("phone battery level", 80, None),
        ("electricity_delivered_2", 1234.5, None),
        ("Power L2", 300, None),
        ("fridge", 0.09, None),
    ],
)
def test_a_column_is_watts_only_if_nothing_says_otherwise(read, table, name, cell, watts):
    house, info = read(wide(table, {"aggregate": HOUSE, name: [cell] * 6}))
    assert_equal(list(house.power.values()), [[watts] * 6] if watts else [])
    assert list(info.left_out) == ([] if watts else [name])


RISING = list(1000 + np.arange(12) / 100)
STEADY = [400, 410] * 6


@pytest.mark.parametrize(
    ("columns", "option", "watts"),
    [
        ({"total": RISING}, "--unit total=kWh-total", 600),
        ({"Import kWh": RISING}, "--unit 'Import kWh=kWh-total'", 600),
        ({"mains": [0.2] * 12}, "--unit mains=kW", 200),
        ({"mains": [300, -1, -1] * 4}, "--missing -1", 300),
        ({"mains": [300, -9999, 300] * 4}, "--missing -9999", 300),
        ({"mains": [300, "ERR 5", 300] * 4}, "--missing 'ERR 5'", 300),
        ({"use [kW]": [0.3] * 12, "oven": [0] * 12}, "--aggregate 'use [kW]'", 300),
        ({"mains": [300] * 12, "total": STEADY}, "--aggregate mains", 300),
    ],
)
def test_an_error_quotes_the_header_and_prints_an_option_that_works(
    cli, table, columns, option, watts
):
    said = cli("power", "import", wide(table, columns), "--out", "s", status=1)
    assert option in said
    assert f"The header on line 1 is 'time,{','.join(columns)}'" in said
    report = cli("power", "import", table, "--out", "s", "--json", *shlex.split(option))
    assert report["houses"]["home"]["mean"] == pytest.approx(watts)
    with pytest.raises(sns_fast.SourceError, match=re.escape(option)):
        read_aggregate(table, {"period": 60})


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"mains": [-300, -310] * 6}, {}, "always negative"),
        ({"value": [229.5, 231.2, 230.4] * 10}, {}, "as the mains' voltage does"),
        ({"house": [1] * 6 + [2] * 6, "mains": STEADY}, {}, "add --house-column house"),
        ({"Voltage": [230] * 12}, {}, "no column holds power"),
        ({"Voltage": [230] * 12}, {"aggregate": "Voltage"}, "is not power"),
        ({"mains": STEADY}, {"unit": {"mains": "kWh-total"}}, "falls or leaps too often"),
        ({"mains": RISING}, {"unit": {"mains": "kWh"}}, "only rises"),
        ({"L1": STEADY, "L2": STEADY}, {"aggregate": ["L1", "L3"]}, "'L3' is none of 'L1', 'L2'"),
        ({"mains": STEADY}, {"unit": {"mians": "kW"}}, "--unit names 'mians'"),
        ({"mains": STEADY}, {"unit": {"mains": "hp"}}, "unit.mains: .*'kWh-total'"),
        ({"mains": STEADY}, {"time": "tiem"}, "did you mean 'time'"),
    ],
)
def test_an_import_and_a_prediction_refuse_alike(read, table, columns, options, cause):
    with pytest.raises(sns_fast.SnsError, match=cause):
        read(wide(table, columns), **options)
    with pytest.raises(sns_fast.SnsError, match=cause):
        read_aggregate(table, {"period": 60}, **options)


@pytest.mark.parametrize("odd", [RISING, [1, 2, "oops"] * 4, [-500] * 12])
def test_a_column_that_was_not_asked_for_never_stops_an_import(read, table, odd):
    wide(table, {"mains": STEADY, "fridge": [60] * 12, "odd": odd})
    with pytest.raises(sns_fast.SourceError, match="'odd'"):
        read(table)
    assert list(read(table, appliances=["fridge"])[0].power) == ["fridge"]
    assert list(read(table, aggregate="mains")[1].left_out) == ["odd"]
    assert_equal(read_aggregate(table, {"period": 60})[0].aggregate, STEADY)


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("flat,time,mains", lambda n: (n % 2, at(n // 2), 400 + n), "--house-column flat"),
        ("time,mains", lambda n: (at(n % 6), 400 + n // 6), "--house-column COLUMN"),
        ("date,hour,mains", lambda n: ("2024-05-14", n, 400), "--time COLUMN"),
    ],
)
def test_rows_that_share_their_times_are_not_one_meter(read, table, header, row, cause):
    with pytest.raises(sns_fast.SourceError, match=cause):
        read(write(table, header, map(row, range(12))))


def test_each_option_is_a_key_of_the_config(read, table, tmp_path):
    write(table, "a,b,c,d", [("x", at(n + 1), w / 1000, -7) for n, w in enumerate(HOUSE)])
    (tmp_path / "c.toml").write_text(
        'time = "b"\naggregate = "c"\nstamps = "End"\nmissing = -7\nhouse-column = "a"\n'
        'column = { d = "fan" }\nunit = { c = "kw" }\n'
    )
    house, info = read(table, config=tmp_path / "c.toml")
    assert (house.start, info.meters["fan"].coverage) == (START.timestamp(), 0)
    assert_equal(house.aggregate, HOUSE)


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.txt.gz", "a.csv.gzip", "a.export"])
@pytest.mark.parametrize("module", [gzip, bz2])
def test_a_packed_table_may_have_any_suffix(table, name, module):
    path = wide(table, {"mains": HOUSE}).with_name(name)
    path.write_bytes(module.compress(table.read_bytes()))
    assert_equal(read_aggregate(path, {"period": 60})[0].aggregate, HOUSE)


def test_a_long_file_is_read_the_same_in_pieces(read, table, monkeypatch):
    monkeypatch.setattr(columns, "_PIECE_BYTES", 100)
    fridge = [60.5] * 20 + ["unavailable"] * 5 + [60.5] * 5
    house, _ = read(wide(table, {"mains": HOUSE * 5, "fridge": fridge}))
    assert_equal(
        [house.aggregate, house.power["fridge"]],
        [HOUSE * 5, np.repeat([60.5, NAN, 60.5], [20, 5, 5])],
    )
    with pytest.raises(sns_fast.SourceError, match="line 31: 'mains' holds 'x'"):
        read(wide(table, {"mains": [400] * 29 + ["x"]}))


@pytest.mark.parametrize("stray", [datetime(1970, 1, 1, tzinfo=UTC), START + timedelta(days=365)])
def test_a_stray_date_is_left_out_and_named(read, table, stray):
    rows = [(at(n), w) for n, w in enumerate(HOUSE)]
    rows.insert(3, (at(0, start=stray), 5))
    house, _ = read(write(table, "time,mains", rows), period=10)
    assert (house.start, len(house.aggregate)) == (START.timestamp(), 36)
    assert f"line 5 at {stray:%Y-%m-%d}" in house.notes[0]


def test_many_rows_of_a_wrong_clock_are_refused_until_dates_are_chosen(read, table):
    rows = [(at(n, start=start), 400) for start in (datetime(2000, 1, 1), START) for n in range(9)]
    with pytest.raises(sns_fast.SourceError, match=r"from 2000-01-01 .* add --start"):
        read(write(table, "time,mains", rows))
    assert len(read(table, start=START)[0].aggregate) == 9


def test_the_summary_gives_each_meters_coverage_mean_and_resolution(cli, table):
    fridge = [90 if n % 10 == 0 and n < 30 else None for n in range(60)]
    said = cli(
        "power", "import", wide(table, {"mains": HOUSE * 10, "fridge": fridge}), "--out", "s"
    )
    assert re.search(r"fridge +50\.0% +90\.0 +600\n", said)
    assert "the readings of fridge are up to 600 s apart" in said
    house = sns_fast.open_households("s")["home"]
    assert (house.resolution, house.resolutions) == (60, {"fridge": 600})


def test_reading_nilmtk_without_its_extra_names_the_extra(read, tmp_path, monkeypatch):
    (tmp_path / "a.h5").touch()
    monkeypatch.setitem(sys.modules, "hdf5plugin", None)
    with pytest.raises(sns_fast.SourceError, match=r"\.\[nilmtk\]"):
        read(tmp_path / "a.h5")

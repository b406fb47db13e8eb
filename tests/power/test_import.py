import gzip
import os
import pickle
import shutil
from datetime import UTC, datetime, timedelta

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from sns_fast.kernels.power import time_weighted_means
from sns_fast.power.readers import refit
from sns_fast.toolkit import read_aggregate
from tests.power.conftest import T0, assert_equal, steady, write_channels

NAN = np.nan


@given(
    rows=st.lists(
        st.tuples(st.integers(0, 600), st.integers(0, 3000) | st.just(NAN)), min_size=1, max_size=30
    ),
    hold=st.integers(1, 200),
    period=st.integers(1, 90),
)
def test_bins_equal_the_means_of_one_second_rows(rows, hold, period):
    times, watts = map(np.array, zip(*sorted(rows, key=lambda row: row[0]), strict=True))
    seconds = np.full(12 * period + 900, NAN)
    for time, value in zip(times, watts, strict=True):
        seconds[time : time + hold] = value
    bins = seconds[period : 12 * period].reshape(11, period)
    covered = np.isfinite(bins).sum(axis=1)
    out = np.empty(11, np.float32)
    time_weighted_means(times, watts.astype("f4"), float(hold), float(period), float(period), out)
    assert_equal(
        out, np.where(2 * covered >= period, np.nansum(bins, 1) / np.maximum(covered, 1), NAN)
    )


def test_a_reading_holds_for_300_seconds_and_then_there_is_a_gap(imported, tmp_path):
    mains = [*steady(100, 0, 90), (90, 400), *steady(200, 600, 660)]
    house, _ = imported(write_channels(tmp_path / "house_1", [("aggregate", mains)]))
    assert_equal(house.aggregate, [100, 250, 400, 400, 400, 400, 400, NAN, NAN, NAN, 200])
    assert house.time[0] == np.datetime64(T0, "s")


def test_half_hourly_meters_hold_for_their_period(imported, tmp_path):
    mains = [(0, 100), (1800, 200), (3600, 300), (7200, 400), (9000, 400)]
    house, _ = imported(write_channels(tmp_path / "house_1", [("aggregate", mains)]))
    assert_equal(house.aggregate, np.repeat([100, 200, 300, NAN, 400, 400], 30))


def test_disorder_repeats_negatives_twins_and_absent_channels_are_handled_and_counted(
    imported, tmp_path
):
    channels = [
        ("mains", [(60, 300), (0, 100), (60, 500), (120, -900)]),
        ("mains", [(0, 0), (60, 50), (120, 50)]),
        ("dishwaser", [(0, 10), (60, -4), (120, 10)]),
        ("dish_washer", [(60, 20), (120, 20)]),
        ("fridge", None),
    ]
    folder = write_channels(tmp_path / "house_1", channels)
    (folder / "channel_3_button_press.dat").write_text("junk")
    house, counts = imported(folder)
    assert_equal(house.aggregate, [100, 550, -850])
    assert list(house.power) == ["dishwasher"]
    assert_equal(house.power["dishwasher"], [10, 20, 30])
    assert counts == {
        "readings": 12,
        "unsorted times": 1,
        "repeated times": 1,
        "negative readings": 2,
        "aggregate readings of 0 W": 1,
        "meters added to another": 1,
        "absent channels": 1,
    }


def test_an_aggregate_of_zero_is_a_gap_and_clipping_is_the_papers_alone(imported, tmp_path):
    mains, fridge = (
        [(60 * n, w) for n, w in enumerate(ws)] for ws in ([12_000, 0, 0, 80], [4, 0, 90, 0])
    )
    folder = write_channels(tmp_path / "house_9", [("aggregate", mains), ("fridge", fridge)])
    house, _ = imported(folder)
    assert_equal(house.aggregate, [12_000, NAN, NAN, 80])
    assert_equal(house.power["fridge"], [4, NAN, 90, 0])
    paper, _ = imported(folder, preset="paper", houses=[9], appliances=["fridge"])
    assert_equal([paper.aggregate[0], paper.power["fridge"][0]], [10_000, 0])


def test_real_ukdale_equals_pandas_and_xarray_opens_it(data, tmp_path):
    summary = sns_fast.import_power(data / "ukdale-raw", tmp_path / "s")
    assert summary.houses["house_2"].counts["absent channels"] == 14
    raw = pd.read_csv(
        data / "ukdale-raw/house_2/channel_14.dat", sep=" ", header=None, index_col=0
    )[1]
    raw.index = pd.to_datetime(raw.index, unit="s")
    expected = raw.resample("1s").mean().ffill(limit=299).resample("60s").mean()[1:-1]
    opened = xarray.open_zarr(tmp_path / "s")
    opened = opened.assign_coords(appliance=opened.attrs["appliances"]).load()
    house = opened.isel(sample=opened.house == 1).swap_dims(sample="time")
    assert_equal(
        house.power.sel(appliance="fridge", time=expected.index.values).values, expected.values
    )
    assert house.power.attrs["units"] == "W"


def test_real_outages_are_missing_and_other_real_sets_import(ukdale, data, cli):
    houses = sns_fast.open_households(ukdale)
    assert [
        np.isnan(houses[n].aggregate).sum() / 1440 for n in ("house_2", "house_5")
    ] == pytest.approx([22, 5], abs=1)
    assert sns_fast.info(ukdale).houses["house_5"].counts["repeated times"] > 0
    report = cli(
        "power",
        "import",
        data / "refit",
        data / "redd",
        data / "ukdale-raw",
        "--out",
        "s",
        "--json",
    )
    assert list(report["houses"]) == ["house_1", "house_5", "refit/house_2", "ukdale-raw/house_2"]
    assert "fridge" not in report["houses"]["refit/house_2"]["appliances"]
    assert "house_5 has no aggregate" in cli("info", "s")


def test_houses_appliances_dates_and_period_can_be_chosen(cli):
    choice = (
        "--house",
        "2,5",
        "--appliance",
        "Dish washer",
        "--appliances",
        "microwave",
        "--period",
        300,
    )
    dates = ("--start", "2013-06-01", "--end", "2013-06-03T01:00+01:00")
    report = cli("power", "import", "simulated", "--out", "s", *choice, *dates, "--json")
    ((name, house),) = report["houses"].items()
    assert (name, house["length"], house["appliances"]) == (
        "house_2",
        576,
        ["dishwasher", "microwave"],
    )
    assert house["start"] == datetime(2013, 6, 1, tzinfo=UTC).timestamp()
    assert report["simulated"]
    assert "house_5" in report["notes"][-1]
    assert "did you mean 'fridge'" in cli(
        "power", "import", "simulated", "--out", "t", "--appliance", "frige", status=1
    )
    assert "no house is named '7'" in cli(
        "power", "import", "simulated", "--out", "t", "--house", 7, status=1
    )


def test_the_store_is_guarded_like_any_other(cli, simulated, store, tmp_path):
    out = shutil.copytree(simulated, tmp_path / "s")
    assert "days is 30 there" in cli("power", "import", "simulated", "--out", out, status=1)
    assert "household power" in cli("generate", "x", "--source", out, status=1)
    assert "holds waveforms" in cli("power", "thresholds", store, status=1)
    (out / "power/c/0/0").unlink()
    assert "power/c/0/0: the shard is missing" in cli("verify", out, status=1)
    with pytest.raises(sns_fast.StoreError, match="missing"):
        sns_fast.open_households(out)["house_1"]
    cli("power", "import", "simulated", "--out", out, "--seed", 1, "--overwrite")
    cli("verify", out)


START = datetime(2024, 3, 12, 23, 58)
MAINS, KETTLE = [100.5, 2100.0, 1500.25, 90.0], [0.0, 2000.0, 1400.5, 0.0]


def text_of(form="%Y-%m-%d %H:%M:%S", header="time,aggregate,kettle", separator=",", start=START):
    rows = [
        separator.join([(start + timedelta(minutes=n)).strftime(form), str(mains), str(kettle)])
        for n, (mains, kettle) in enumerate(zip(MAINS, KETTLE, strict=True))
    ]
    return "\n".join([header, *rows, ""])


def assert_is_the_table(house):
    assert house.time[0] == np.datetime64(START)
    assert_equal(house.aggregate, MAINS)
    assert list(house.power) == ["kettle"]
    assert_equal(house.power["kettle"], KETTLE)


TABLES = [
    text_of(),
    text_of().replace("\n", "\r"),
    "\ufeffMy meter, 2024\r\n\r\n"
    + text_of(header="Time (UTC), Mains (W) ,KETTLE").replace("\n", "\r\n\r\n"),
    text_of(header="Timestamp;Aggregate;Kettle", separator=";").replace(".", ","),
    text_of("%Y-%m-%dT%H:%M:%SZ", header=",aggregate,kettle"),
    text_of("%Y-%m-%d %H:%M:%S.000+02:00", start=START + timedelta(hours=2)),
    text_of("%d/%m/%Y %H:%M").replace(" 00:00", ""),
    text_of("%m/%d/%y %I:%M %p"),
    text_of("%Y%m%d%H%M"),
    text_of("%d %b %Y %H:%M"),
    text_of("%d.%m.%Y\t%H:%M", header="Date\tTime\tTotal\tKettle", separator="\t"),
    text_of("kitchen,%Y/%m/%d %H:%M", header="room,datetime,aggregate,kettle"),
    "unix,aggregate_kw,kettle\n"
    + "".join(
        f"{1710287880000 + 60_000 * n},{MAINS[n] / 1000},{KETTLE[n]}\n" for n in (3, 2, 1, 0)
    ),
]


@pytest.mark.parametrize("text", TABLES, ids=range(len(TABLES)))
def test_a_table_as_people_save_it(imported, tmp_path, text):
    (tmp_path / "home.csv").write_bytes(text.encode())
    assert_is_the_table(imported(tmp_path / "home.csv")[0])


def test_every_file_type_is_a_house_named_by_its_stem(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.b.CSV.gz").write_bytes(gzip.compress(text_of().encode()))
    table = pl.read_csv(text_of().encode(), try_parse_dates=True)
    table.write_parquet(tmp_path / "in/家 [1].parquet")
    table.with_columns(
        pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    ).write_ipc(tmp_path / "in/c.feather")
    sns_fast.import_power(tmp_path / "in", tmp_path / "out")
    houses = sns_fast.open_households(tmp_path / "out")
    assert list(houses) == ["a.b", "c", "家 [1]"]
    for house in houses.values():
        assert_is_the_table(house)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (text_of("%d/%m/%Y %H:%M", start=datetime(2024, 3, 4)), "--date-order"),
        (
            text_of() + "yesterday,1,1\n2024-03-13 00:02:00,1,1\n",
            "cannot read the time 'yesterday'",
        ),
        (text_of() + "2024-03-13 00:02:00,1,lots\n", "'kettle' holds 'lots'"),
        (text_of(header="time,aggregate (kWh),kettle"), "is energy"),
        (text_of(header="time,aggregate,total"), "could each be the aggregate"),
        (text_of("%M"), "time"),
        ("a,b\n1,2\n", "no header with a time column"),
        ("", "no header"),
        ("time,aggregate\n", "no rows"),
        (text_of(header="time,energy(kWh/hh),kettle"), "is energy"),
        (
            text_of(header="time\taggregate\tkettle", separator="\t").replace("2100.0", "2,100"),
            "'2,100'",
        ),
    ],
    ids=range(11),
)
def test_a_table_that_cannot_be_trusted_is_named(imported, tmp_path, text, cause):
    (tmp_path / "home.csv").write_text(text)
    with pytest.raises(sns_fast.SourceError, match=f"home.csv: .*{cause}"):
        imported(tmp_path / "home.csv")


def test_the_date_order_settles_an_ambiguous_table(imported, tmp_path):
    (tmp_path / "home.csv").write_text(text_of("%d/%m/%Y %H:%M", start=datetime(2024, 3, 4)))
    assert imported(tmp_path / "home.csv", date_order="mdy")[0].time[0] == np.datetime64(
        "2024-04-03"
    )


@pytest.mark.parametrize(
    ("day", "period", "count"),
    [("2023-10-29", 600, 12), ("2023-10-29", 3600, 2), ("2023-03-26", 600, 0)],
)
def test_local_times_across_a_change_of_the_clocks(imported, tmp_path, day, period, count):
    times = pd.date_range(
        day, periods=6 * 3600 // period, freq=f"{period}s", tz="UTC"
    ) - pd.Timedelta("2h")
    watts = np.arange(1.0, len(times) + 1)
    pd.DataFrame(
        {"time": times.tz_convert("Europe/London").tz_localize(None), "aggregate": watts}
    ).to_csv(tmp_path / "a.csv")
    house, counts = imported(tmp_path / "a.csv", timezone="Europe/London", period=period)
    assert house.start == times[0].timestamp()
    assert_equal(house.aggregate, watts)
    assert counts.get("times in a repeated hour", 0) == count
    assert not house.power


def test_refit_as_published(imported, tmp_path):
    header = ",".join(["Time,Unix,Aggregate", *(f"Appliance{n}" for n in range(1, 10)), "Issues"])
    rows = [
        f"2000-01-01 00:00:00,{T0 + 8 * n},500,1,2,3,4,5,6,7,8,9,{int(n == 3)}" for n in range(15)
    ]
    (tmp_path / "CLEAN_House1.csv").write_text("\n".join([header, *rows]))
    house, counts = imported(tmp_path, houses=[1])
    assert house.start == T0
    assert {name: power[0] for name, power in house.power.items()} == {
        "fridge": 1, "freezer": 5, "washing_machine": 9, "dishwasher": 6,
        "computer": 7, "tv": 8, "electric_heater": 9
    }  # fmt: skip
    assert counts["rows flagged by the publisher"] == 1
    assert {len(labels.split()) for labels in refit.APPLIANCES.values()} == {9}


def test_nilmtks_own_files(imported, data):
    house, _ = imported(data / "formats/nilmtk/random.h5")
    with h5py.File(data / "formats/nilmtk/random.h5") as file:
        active = file["building1/elec/meter2/table"]["values_block_0"][:120, 0]
    assert_equal(house.power["meter_2"][:2], active.reshape(2, 60).mean(axis=1))
    assert np.isfinite(imported(data / "formats/nilmtk/energy.h5", period=10)[0].aggregate).any()


def test_nilmtk_metadata_names_meters_and_runs_no_code(imported, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    meters = {1: {"site_meter": True, "disabled": True}, 2: {"site_meter": True}, 3: {}, 4: {}}
    building = {
        "elec_meters": meters,
        "appliances": [{"type": "fridge freezer", "meters": [3]}],
        "x": Trap(),
    }
    with h5py.File(tmp_path / "set.h5", "w") as file:
        file.create_group("building7").attrs["metadata"] = np.bytes_(pickle.dumps(building, 0))
        for number in (1, 2, 3):
            rows = np.array(
                [((T0 + t) * 10**9, (230, 10 * number)) for t in range(0, 60, 6)],
                [("index", "i8"), ("values_block_0", "f4", 2)],
            )
            table = file.create_dataset(
                f"building7/elec/meter{number}/table", data=rows, **hdf5plugin.Blosc()
            )
            table.attrs["values_block_0_kind"] = np.bytes_(
                pickle.dumps([("voltage", ""), ("power", "active")], 0)
            )
    house, counts = imported(tmp_path / "set.h5", houses=[7])
    assert (house.aggregate[0], house.power["fridge"][0], counts["absent channels"]) == (20, 30, 1)
    assert not (tmp_path / "sprung").exists()


def write_table(path, **columns):
    size = len(next(iter(columns.values())))
    pl.DataFrame({"time": T0 + 10 * np.arange(size), **columns}).write_csv(path)
    return path


def test_one_legs_zero_is_real_and_a_total_is_not_added_to_its_legs(imported, tmp_path):
    legs = {"mains_1": [100] * 6, "mains_2": [0, 0, 900, 900, 900, 900]}
    assert_equal(imported(write_table(tmp_path / "a.csv", **legs))[0].aggregate, [700])
    assert_equal(
        imported(write_table(tmp_path / "a.csv", mains=[701] * 6, **legs))[0].aggregate, [701]
    )


def test_an_outage_within_a_bin_does_not_lower_an_appliances_mean(imported, tmp_path):
    watts = [100, 100, 0, 0, 100, 100]
    house, _ = imported(write_table(tmp_path / "a.csv", aggregate=watts, fridge=watts))
    assert_equal([house.aggregate[0], house.power["fridge"][0]], [100, 100])


def test_a_replaced_meter_and_stray_cells_add_nothing(imported, tmp_path):
    old, stray = [100] * 60 + [None] * 540, [2000] + [None] * 598 + [2000]
    columns = {"fridge": old, "Refrigerator": [None if w else 100 for w in old], "kettle": stray}
    house, _ = imported(write_table(tmp_path / "a.csv", **columns))
    assert_equal(house.power["fridge"], [100] * 100)
    assert np.isfinite(house.power["kettle"]).sum() == 5


@pytest.mark.parametrize("name", ["kW", "power (kilowatts)", "Mains_kW"])
def test_a_lone_column_keeps_its_unit(tmp_path, name):
    house, own = read_aggregate(
        write_table(tmp_path / "a.csv", **{name: [1.5] * 6}), {"period": 60}
    )
    assert (house.aggregate.tolist(), own) == ([1500], 10)


def test_dates_and_zones_are_not_misread(imported, tmp_path):
    house, _ = imported(
        "simulated",
        houses=[2],
        start="20130524",
        config={"dates": {"2": ["2013-01-01", "2013-05-25"]}},
    )
    assert (house.time[0], len(house.time)) == (np.datetime64("2013-05-24"), 1440)
    with pytest.raises(sns_fast.ConfigError, match="no house is named 'huose_2'"):
        imported("simulated", config={"dates": {"huose_2": ["2013-01-01", "2013-05-25"]}})
    (tmp_path / "a.csv").write_text(
        "time_utc,time_local,aggregate\n2024-07-01 10:00,2024-07-01 11:00,5\n"
    )
    assert imported(tmp_path / "a.csv", timezone="Europe/London")[0].time[0] == np.datetime64(
        "2024-07-01T10"
    )


def test_a_folder_of_two_tables_is_not_one_aggregate_and_both_are_named(tmp_path):
    for name in ("home", "result"):
        (tmp_path / f"{name}.csv").write_text(f"time,aggregate\n{T0},100\n{T0 + 60},100\n")
    with pytest.raises(sns_fast.SourceError, match="holds home and result"):
        read_aggregate(tmp_path, {"period": 60})

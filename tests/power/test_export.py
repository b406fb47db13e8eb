"""A store as Parquet and as NILMTK's HDF5: read by pandas as NILMTK does, and imported again."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sns_fast
from sns_fast.power.exports.appliance_types import appliance_type

T0 = 1_414_281_600  # 26 October 2014 at 00:00 UTC, an hour before London's clocks go back
SIZE = 240
FILES = ["out.parquet", "out.h5"]


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """Two houses with gaps of one bin and of many, labels that are awkward, and export."""
    folder, rng = tmp_path_factory.mktemp("homes"), np.random.default_rng(0)
    for name, labels in (("house_5", ["a", "b", "c"]), ("Café", ["a", "d"])):
        watts = rng.uniform(50, 3000, (1 + len(labels), SIZE))
        watts[0, [5, *range(100, 130)]] = watts[1, [0, 7, 8, SIZE - 1]] = np.nan
        watts[0, 20], watts[2, 30:60] = -300, 0
        columns = dict(zip(["aggregate", *labels], watts, strict=True))
        table = pl.DataFrame({"time": T0 + 60 * np.arange(SIZE), **columns})
        table.write_csv(folder / f"{name}.csv")
    sns_fast.import_power(
        folder,
        out := tmp_path_factory.mktemp("store") / "homes.zarr",
        column={"a": "dishwasher", "b": "fridge_freezer", "c": "house", "d": "烤箱"},
        config={"hold": 60, "synonyms": {"fridge_freezer": "fridge_freezer"}},
        timezone="Europe/London",
    )
    return out


def assert_same(store, other):
    ours, theirs = sns_fast.open_households(store), sns_fast.open_households(other)
    assert (list(ours), ours.simulated) == (list(theirs), theirs.simulated)
    for name, house in ours.items():
        again = theirs[name]
        assert (again.start, again.timezone) == (house.start, house.timezone)
        assert ours.origin_of(name) == theirs.origin_of(name)
        np.testing.assert_equal((again.aggregate, again.power), (house.aggregate, house.power))


def test_parquet_is_one_plain_table(homes, cli):
    assert "Europe/London" in cli("power", "export", homes, "--out", "out.parquet")
    table = pd.read_parquet("out.parquet")
    labels = ["dishwasher", "fridge_freezer", "house (appliance)", "烤箱"]
    assert list(table) == ["house", "time", "aggregate", *labels]
    rows, house = table[table.house == "house_5"], sns_fast.open_households(homes)["house_5"]
    assert [rows.time.iloc[at].isoformat() for at in (0, 60)] == [
        "2014-10-26T01:00:00+01:00",
        "2014-10-26T01:00:00+00:00",
    ]
    assert np.isnan(house.aggregate).sum() == 31
    np.testing.assert_equal(rows["aggregate"].to_numpy(), house.aggregate)
    np.testing.assert_equal(rows["house (appliance)"].to_numpy(), house.power["house"])
    assert rows["烤箱"].isna().all()


@pytest.mark.filterwarnings("ignore:.*pickle")
def test_hdf5_answers_the_calls_that_nilmtk_makes(homes, cli):
    pytest.importorskip("tables")
    written = cli("power", "export", homes, "--out", "out.h5", "--json")
    assert {name: h["building"] for name, h in written["houses"].items()} == {
        "Café": 1,
        "house_5": 5,
    }
    house = sns_fast.open_households(homes)["house_5"]
    with pd.HDFStore("out.h5", "r") as store:
        dataset = store.root._v_attrs.metadata
        assert dataset["timezone"] == "Europe/London"
        assert sorted(store.root._v_children) == ["building1", "building5"]
        building = store.get_node("/building5")._v_attrs.metadata
        assert (building["instance"], building["original_name"]) == (5, "house_5")
        assert [(a["type"], a["instance"], a["meters"]) for a in building["appliances"]] == [
            ("dish washer", 1, [2]),
            ("fridge freezer", 1, [3]),
            ("unknown", 1, [4]),
        ]
        assert store.get_node("/building1")._v_attrs.metadata["appliances"][1] == {
            "type": "unknown",
            "instance": 1,
            "meters": [3],
            "original_name": "烤箱",
        }
        mains, dishwasher = building["elec_meters"][1], building["elec_meters"][2]
        assert (mains["site_meter"], dishwasher["submeter_of"]) == (True, 0)
        device = dataset["meter_devices"][mains["device_model"]]
        assert device["sample_period"] == device["max_sample_period"] == 60

        for meter, watts in ((mains, house.aggregate), (dishwasher, house.power["dishwasher"])):
            key, known = meter["data_location"], np.isfinite(watts)
            assert store.get_storer(key).nrows == known.sum()
            frame = store.select(key, columns=[("power", "active")], start=0, stop=SIZE)
            assert list(frame.columns.names) == ["physical_quantity", "type"]
            assert str(frame.index.tz) == "Europe/London"
            assert np.array_equal(frame.index.tz_convert(None), house.time[known])
            assert np.array_equal(frame["power", "active"], watts[known])
        start = pd.Timestamp("2014-10-26T01:00+00:00")  # noqa: F841  the query reads it
        rows = store.select_as_coordinates(mains["data_location"], "index>=start")
        assert (rows[0], len(rows)) == (59, 150)


@pytest.mark.parametrize("file", FILES)
def test_an_import_gives_the_same_values_and_gaps(homes, cli, file):
    cli("power", "export", homes, "--out", file)
    cli("power", "import", file, "--out", "again.zarr")
    assert_same(homes, "again.zarr")


@pytest.mark.parametrize("file", FILES)
def test_simulated_and_coarse_data_stay_so(simulated, tmp_path, file):
    sns_fast.export_power(simulated, tmp_path / file)
    sns_fast.import_power(tmp_path / file, tmp_path / "again")
    assert_same(simulated, tmp_path / "again")
    assert sns_fast.count_concurrency(tmp_path / file, houses=[2], appliances=["kettle"]).simulated
    sns_fast.import_power(tmp_path / file, tmp_path / "fine", period=30, houses=[2])
    assert sns_fast.open_households(tmp_path / "fine")["house_2"].resolution == 60


@pytest.mark.parametrize("file", FILES)
def test_a_house_with_no_aggregate_and_a_choice_of_appliances(tmp_path, file):
    watts = np.tile([0.0, 80], 20)
    table = pl.DataFrame({"time": T0 + 8 * np.arange(40), "fridge": watts, "fan": watts})
    table.write_csv(tmp_path / "a.csv")
    sns_fast.import_power(tmp_path / "a.csv", tmp_path / "s", period=8)
    sns_fast.export_power(
        tmp_path / "s", tmp_path / file, appliances=["fan"], timezone="asia/tokyo"
    )
    sns_fast.import_power(tmp_path / file, tmp_path / "again", period=8)
    house = sns_fast.open_households(tmp_path / "again")["a"]
    assert np.isnan(house.aggregate).all()
    assert house.timezone == "Asia/Tokyo"
    np.testing.assert_equal(house.power, {"fan": watts})


def test_memory_follows_one_house(simulated, tmp_path):
    def peak(houses):
        tracemalloc.start()
        sns_fast.export_power(simulated, tmp_path / "out.h5", houses=houses)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak([1])  # which imports h5py
    assert peak(None) < 1.5 * peak([1])


@pytest.mark.parametrize("file", FILES)
def test_it_replaces_only_its_own_file_and_leaves_none_after_damage(cli, tmp_path, file):
    sns_fast.import_power("simulated", "s", config={"days": 1})
    (tmp_path / file).write_text("mine")
    assert "--overwrite" in cli("power", "export", "s", "--out", file, status=1)
    cli("power", "export", "s", "--out", file, "--overwrite")
    cli("power", "export", "s", "--out", file, "--house", 2)
    before = (tmp_path / file).read_bytes()
    (tmp_path / "s/aggregate/c/0").unlink()
    assert "the shard is missing" in cli("power", "export", "s", "--out", file, status=1)
    assert (tmp_path / file).read_bytes() == before
    assert not list(tmp_path.glob("*partial*"))


def test_a_wrong_suffix_and_a_missing_extra_are_named(homes, cli, monkeypatch):
    assert ".parquet, or as .h5" in cli("power", "export", homes, "--out", "out.csv", status=1)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "the extra nilmtk" in cli("power", "export", homes, "--out", "out.h5", status=1)
    cli("power", "export", homes, "--out", "out.parquet")


def test_labels_become_nilmtks_types():
    labels = ["washing_machine", "tv", "hairdryer", "fridge_2", "laptop", "sauna"]
    assert list(map(appliance_type, labels)) == [
        *("washing machine", "television", "hair dryer", "fridge", "laptop computer", "unknown")
    ]

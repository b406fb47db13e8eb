"""UK-DALE, REFIT and NILMTK's files, read as their publishers define them."""

import pickle
import shutil
from collections import OrderedDict
from datetime import UTC, date, datetime

import h5py
import numpy as np
import polars as pl
import pytest
import yaml

import sns_fast
from sns_fast.toolkit import read_aggregate
from tests.power.conftest import T0, assert_equal, steady, write_channels
from tests.support.exports import write_refit

NAN = np.nan
SITE = {"site_meter": True}


def write_nilmtk(path, building, watts, *, number=1, dataset="mine", unit="ns", times=None):
    """`watts` gives each meter's active power, or a dict of its kinds of power."""
    times = T0 + np.arange(0, 120, 6) if times is None else times
    with h5py.File(path, "a") as file:
        file.attrs["metadata"] = np.bytes_(pickle.dumps({"name": dataset}, 0))
        group = file.create_group(f"building{number}")
        if building:
            group.attrs["metadata"] = np.bytes_(pickle.dumps(building, 0))
        for meter, kinds in watts.items():
            kinds = kinds if isinstance(kinds, dict) else {"active": kinds}
            rows = np.zeros(len(times), [("index", "i8"), ("values_block_0", "f4", (len(kinds),))])
            rows["index"] = times.astype("datetime64[s]").astype(f"datetime64[{unit}]").view("i8")
            rows["values_block_0"] = list(kinds.values())
            table = group.create_dataset(f"elec/meter{meter}/table", data=rows)
            table.attrs["index_kind"] = np.bytes_(f"datetime64[{unit}]")
            columns = [("power", kind) for kind in kinds]
            table.attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(columns, 0))
    return path


def on(*meters, **details):
    return lambda kind: {"type": kind, "meters": list(meters), **details}


def first_bins(house):
    return {label: float(watts[0]) for label, watts in house.power.items()}


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_nilmtks_index_is_read_in_its_own_unit(imported, tmp_path, unit):
    path = write_nilmtk(tmp_path / "a.h5", {"elec_meters": {1: SITE}}, {1: 500}, unit=unit)
    house, _ = imported(path)
    assert (house.start, house.aggregate.tolist()) == (T0, [500, 500])


def test_an_index_that_is_not_dates_and_a_building_without_metadata_are_named(imported, tmp_path):
    path = write_nilmtk(tmp_path / "a.h5", {"elec_meters": {1: SITE}}, {1: 500})
    with h5py.File(path, "a") as file:
        file["building1/elec/meter1/table"].attrs["index_kind"] = np.bytes_("integer")
    with pytest.raises(sns_fast.SourceError, match=r"a\.h5: .*'integer', and not dates"):
        imported(path)
    with pytest.raises(sns_fast.SourceError, match=r"building1 has no metadata.*yaml_to_hdf5"):
        imported(write_nilmtk(tmp_path / "b.h5", None, {1: 500}))


@pytest.mark.parametrize(
    ("meters", "watts", "expected"),
    [
        ({1: SITE, 2: SITE}, {1: 300, 2: 200}, 500),
        ({1: SITE, 2: SITE | {"submeter_of": 1}}, {1: 500, 2: 490}, 500),
        ({1: SITE | {"submeter_of": 2}, 2: SITE}, {1: 490, 2: 500}, 500),
        ({1: SITE, 2: {"submeter_of": 1}, 3: SITE | {"submeter_of": 2}}, {1: 500, 3: 90}, 500),
        ({1: SITE, **dict.fromkeys((2, 3), SITE | {"submeter_of": 1})}, {2: 300, 3: 200}, 500),
        ({1: SITE, 2: SITE, 3: SITE | {"submeter_of": 2, "disabled": True}}, {1: 300, 3: 200}, 500),
        ({1: SITE, 2: SITE, 3: {}}, {1: 300, 3: 80}, NAN),
    ],
)
def test_site_meters_side_by_side_add_up_and_in_series_count_once(
    imported, tmp_path, meters, watts, expected
):
    house, _ = imported(write_nilmtk(tmp_path / "a.h5", {"elec_meters": meters}, watts))
    assert_equal(house.aggregate, [expected] * 2)


@pytest.mark.parametrize("chosen", [None, ["light"]])
def test_a_meter_behind_another_counts_once(imported, tmp_path, chosen):
    wiring = {2: 0, 3: 2, 4: 3, 5: 0}
    meters = {1: SITE} | {number: {"submeter_of": parent} for number, parent in wiring.items()}
    building = {
        "elec_meters": meters | {6: {"disabled": True}},
        "appliances": [on(2, 3, 5, 6)("light"), on(4)("fan")],
    }
    watts = {1: 500, 2: 200, 3: 120, 4: 30, 5: 10, 6: 10}
    house, _ = imported(write_nilmtk(tmp_path / "a.h5", building, watts), appliances=chosen)
    assert first_bins(house) == ({"light": 180} if chosen else {"light": 180, "fan": 30})


def test_a_shared_meter_is_no_one_appliance_unless_one_dominates_or_they_take_turns(
    imported, tmp_path
):
    change = datetime.fromtimestamp(T0 + 60, UTC).isoformat()
    appliances = [
        *map(on(2), ["washing machine", "microwave"]),
        on(3)("radio"),
        on(3, dominant_appliance=True)("kettle"),
        *map(on(4), ["television", "television"]),
        on(5, dates_active=[{"end": change}])("fridge"),
        on(5, dates_active=[{"start": change}])("freezer"),
    ]
    building = {"elec_meters": {1: SITE, 2: {}, 3: {}, 4: {}, 5: {}}, "appliances": appliances}
    house, _ = imported(write_nilmtk(tmp_path / "a.h5", building, {n: n for n in range(1, 6)}))
    assert list(house.power) == ["freezer", "fridge", "kettle", "tv", "washing_machine_microwave"]
    assert_equal(list(house.power.values()), [[NAN, 5], [5, NAN], [3, 3], [4, 4], [2, 2]])


@pytest.mark.parametrize(
    ("end", "start"),
    [
        (datetime(2014, 5, 13, 16, tzinfo=UTC),) * 2,
        (date(2014, 5, 1),) * 2,
        ("2014-04", "2014-05"),
        (2013, 2014),
    ],
)
def test_dates_active_are_read_however_yaml_gave_them(imported, tmp_path, end, start):
    plugged = [
        on(2, dates_active=[{"end": end}])("kettle"),
        on(2, dates_active=[{"start": start, "end": 2014}])("toaster"),
    ]
    building = {"elec_meters": {1: SITE, 2: {}}, "appliances": plugged, "x": OrderedDict(a=1)}
    house, _ = imported(write_nilmtk(tmp_path / "a.h5", building, {1: 500, 2: 80}))
    assert first_bins(house) == {"toaster": 80}


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        ([], {"sockets": 200, "meter_3": 70, "laptop": 30}),
        ([on(3, dates_active=[{"end": "2013-01-01"}])("tv")], {"sockets": 270, "laptop": 30}),
    ],
)
def test_a_chain_of_meters_counts_once_whatever_is_in_its_middle(
    imported, tmp_path, middle, expected
):
    meters = {1: SITE} | {number: {"submeter_of": number - 1} for number in (2, 3, 4)}
    building = {"elec_meters": meters, "appliances": [on(2)("sockets"), *middle, on(4)("laptop")]}
    path = write_nilmtk(tmp_path / "a.h5", building, {1: 500, 2: 300, 3: 100, 4: 30})
    assert first_bins(imported(path)[0]) == expected


def test_nilmtks_refit_has_the_publishers_numbers_and_dates(tmp_path):
    for number, house in ((12, 12), (14, 15), (15, 16)):
        building = {
            "original_name": f"House{house}",
            "elec_meters": {1: SITE, 2: {}, 8: {}},
            "appliances": [on(2)("fridge freezer"), on(8)("toaster")],
        }
        watts = {1: house, 2: 5, 8: 0}
        write_nilmtk(tmp_path / "a.h5", building, watts, number=number, dataset="REFIT")
    summary = sns_fast.import_power(tmp_path / "a.h5", tmp_path / "s")
    houses = sns_fast.open_households(tmp_path / "s")
    assert {name: house.aggregate[0] for name, house in houses.items()} == {
        "house_12": 12, "house_15": 15, "house_16": 16
    }  # fmt: skip
    assert summary.houses["house_12"].appliances == ["fridge"]
    assert summary.houses["house_15"].appliances == ["fridge", "toaster"]
    assert summary.houses["house_15"].origin == "REFIT/house_15"


def write_mains(folder, seconds):
    rows = (f"{T0 + second}.3 500.25 610.50 240.10\n" for second in seconds)
    (folder / "mains.dat").write_text("".join(rows))


@pytest.fixture
def routes(data, tmp_path):
    """Writes one of UK-DALE's houses under its published metadata, as a folder and as HDF5."""

    def write(number):
        published = data / "formats/ukdale"
        shutil.copytree(
            published / "metadata", tmp_path / "metadata", copy_function=shutil.copyfile
        )
        lines = (published / f"house_{number}_labels.dat").read_text().splitlines()
        watts = {1: 600} | {n: n for n in range(2, len(lines) + 1)}
        channels = [(line.split()[1], steady(watts[n], 0, 120)) for n, line in enumerate(lines, 1)]
        folder = write_channels(tmp_path / f"house_{number}", channels)
        building = yaml.safe_load((published / f"metadata/building{number}.yaml").read_text())
        watts[1] = {"apparent": 600}
        if number in (1, 2, 5):
            write_mains(folder, range(-1, 120))
            watts[len(lines) + 1] = {"active": 500.25, "apparent": 610.5}
        path = tmp_path / "ukdale.h5"
        return folder, write_nilmtk(path, building, watts, number=number, dataset="UK-DALE")

    return write


@pytest.mark.parametrize(
    ("number", "options", "watts", "power"),
    [
        (2, {}, 500.25, "active"),
        (5, {"preset": "paper", "houses": [5]}, 600, "apparent"),
        (5, {"config": {"mains_power": "apparent"}}, 600, "apparent"),
        (4, {}, 600, "apparent"),
    ],
)
def test_both_routes_to_ukdale_give_one_aggregate_and_say_which(
    routes, tmp_path, number, options, watts, power
):
    for source in routes(number):
        out = tmp_path / f"{source.name}.zarr"
        sns_fast.import_power(source, out, **options)
        assert_equal(sns_fast.open_households(out)[f"house_{number}"].aggregate[-2:], [watts] * 2)
        summary = sns_fast.info(out)
        info = summary.houses[f"house_{number}"]
        assert (info.mains_power, info.origin) == (power, f"UK-DALE/house_{number}")
        assert f"The aggregate is {power} power, from {info.mains[0]}" in summary.notes[0]


def test_both_routes_give_house_4s_shared_plug_no_one_appliances_name(routes, imported):
    for source in routes(4):
        found = first_bins(imported(source)[0])
        assert found["washing_machine_microwave_breadmaker"] == 6
        assert not {"washing_machine", "microwave", "kettle", "tv"} & found.keys()


def test_house_1s_kitchen_lights_count_once_by_both_routes(routes, imported):
    """Meter 8 is behind meter 25, and each meter here reads its own number."""
    for source in routes(1):
        house, _ = imported(source, start=datetime.fromtimestamp(T0, UTC))
        assert sum(first_bins(house).values()) == sum(range(2, 54)) - 8


def test_mains_dat_needs_no_metadata_and_channel_1_serves_dates_before_it(imported, tmp_path):
    folder = write_channels(tmp_path / "house_1", [("aggregate", steady(600, 0, 720))])
    write_mains(folder, range(600, 720))
    assert_equal(imported(folder)[0].aggregate[:2], [500.25] * 2)
    assert_equal(read_aggregate(folder, {"period": 60})[0].aggregate[:2], [500.25] * 2)
    summary = sns_fast.import_power(
        folder, tmp_path / "s", end=datetime.fromtimestamp(T0 + 60, UTC)
    )
    assert (summary.houses["house_1"].mains, summary.houses["house_1"].missing) == (
        ["channel_1.dat"],
        0,
    )


def test_refits_plugs_that_recorded_nothing_are_not_metered(imported, tmp_path):
    path = write_refit(tmp_path, 12, T0 + 8 * np.arange(15), {7: 0, 8: 0, 9: 0})
    house, counts = imported(path)
    assert not {"toaster", "tv"} & house.power.keys()
    assert counts["meters that recorded nothing"] == 3


@pytest.mark.parametrize(
    ("house", "day", "label", "expected"),
    [
        (13, (2014, 8, 18), "freezer", [2, 2, NAN, NAN]),
        (11, (2014, 10, 7), "fridge", [2, 2, 3, 3]),  # beside the fridge-freezer, at 2 W
        (10, (2014, 6, 17), "magimix", [NAN, NAN, 1, 1]),
    ],
)
def test_refits_dated_starts_and_stops(imported, tmp_path, house, day, label, expected):
    times = int(datetime(*day, tzinfo=UTC).timestamp()) + np.arange(-120, 120, 6)
    assert_equal(imported(write_refit(tmp_path, house, times))[0].power[label], expected)


def test_rows_with_issues_are_discarded_and_a_brief_one_leaves_no_gap(imported, tmp_path):
    seconds = np.arange(0, 240, 8)
    issues = (seconds == 16) | ((seconds >= 120) & (seconds < 200))
    kettle, aggregate = np.where(issues, 2000, 0), np.where(issues, 90, 100)
    path = write_refit(tmp_path, 2, T0 + seconds, {8: kettle}, issues.astype(int), aggregate)
    house, counts = imported(path, period=8)
    gap = np.where(issues & (seconds > 16), NAN, 0)
    assert_equal([house.aggregate, house.power["kettle"]], [100 + gap, gap])
    assert counts["rows flagged by the publisher"] == 11


def test_months_at_0_watts_are_unknown_and_a_holiday_is_off(imported, tmp_path):
    day = np.arange(200 * 24) / 24
    used = np.where(day % 1 == 0, 2000.0, 0)
    away, unplugged = (day >= 20) & (day < 50), (day > 100) & (day < 170)
    columns = {
        "time": T0 // 3600 * 3600 + 3600 * np.arange(len(day)),
        "aggregate": 100 + used,
        "kettle": np.where(away | unplugged, 0, used),
        "heater": np.zeros(len(day)),
        "toaster": np.where(unplugged, NAN, np.where((day > 90) & (day < 180), 0, used)),
        "fridge": np.full(len(day), 80.0),
        "refrigerator": np.where(day < 100, 50.0, 0),
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    house, counts = imported(tmp_path / "a.parquet", period=3600)
    assert_equal(house.power["kettle"], np.where(unplugged, NAN, columns["kettle"]))
    assert_equal(house.power["toaster"], columns["toaster"])
    assert_equal(house.power["fridge"], np.where(day < 100, 130, 80))
    assert "heater" not in house.power
    assert counts["days unknown of meters long at 0 W"] == 70 + 200 + 100
    within = house.time[[120 * 24, 125 * 24]].astype(str).tolist()
    part, _ = imported(tmp_path / "a.parquet", period=3600, start=within[0], end=within[1])
    assert "kettle" not in part.power


def test_the_kettle_of_ukdales_house_5_is_unknown_once_its_plug_stays_at_0_watts(ukdale):
    kettle = sns_fast.open_households(ukdale)["house_5"].power["kettle"]
    assert np.isnan(kettle[-60 * 1440 :]).all()
    assert np.isfinite(kettle[: 60 * 1440]).mean() > 0.9

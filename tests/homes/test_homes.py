"""A store of homes: reading it, its sums, and the commands that serve it."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorstore
import xarray
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from sns_fast.homes.playing import Player
from sns_fast.homes.records import EVENT
from sns_fast.pipelines import home_generation
from sns_fast.store.reader import StoreReader
from tests.support.homes import CONFIG, plain_day, plain_library, write_schedule
from tests.support.signals import arrays_of, files_of

SECONDS, RATE = 1800, 800
MORNING = CONFIG | {"homes": {"days": SECONDS / 86_400, "start_hour": 10, "shift": 0}}


@pytest.fixture(scope="module")
def schedule(tmp_path_factory):
    return write_schedule(tmp_path_factory.mktemp("schedule"), {"house_1": plain_day()})


@pytest.fixture(scope="module")
def make(schedule):
    def make(out, config=MORNING, **options):
        options = {"schedule": schedule, "workers": 1} | options
        return sns_fast.generate_homes(out, plain_library(), config=config, **options)

    return make


@pytest.fixture(scope="module")
def stores(tmp_path_factory, make):
    """The same three homes, with and without their waveform, while their washers run."""
    folder = tmp_path_factory.mktemp("homes")
    make(folder / "full.zarr")
    make(folder / "recipes.zarr", recipes_only=True)
    return folder


@pytest.fixture(scope="module")
def homes(stores):
    return sns_fast.open_homes(stores / "full.zarr")


@pytest.fixture(scope="module")
def rendered(stores):
    return sns_fast.open_homes(stores / "recipes.zarr")


@pytest.fixture
def copy(stores, tmp_path):
    return shutil.copytree(stores / "full.zarr", tmp_path / "homes.zarr")


def test_other_readers_see_what_ours_do(stores, homes):
    plain, home = arrays_of(stores / "full.zarr"), homes["home_2"]
    assert np.array_equal(plain["current"].reshape(3, -1)[1], home.current())
    assert np.array_equal(plain["power"][SECONDS : 2 * SECONDS], home.power().power)
    assert np.array_equal(plain["aggregate"][SECONDS : 2 * SECONDS], home.power().aggregate)
    starts = np.concatenate([each.events["start"] for each in homes.values()])
    assert np.array_equal(plain["events/start"], starts)
    spec = {"driver": "zarr3", "kvstore": f"file://{stores}/full.zarr/power/"}
    assert np.array_equal(tensorstore.open(spec).result().read().result(), plain["power"])
    assert xarray.open_zarr(stores / "full.zarr").power.dims == ("second", "label")
    assert "current" not in arrays_of(stores / "recipes.zarr")


@given(first=st.integers(0, SECONDS * RATE), length=st.integers(0, 30 * RATE))
def test_any_stretch_is_the_exact_sum_of_its_loads(homes, rendered, first, length):
    stretch = first / RATE, min(first + length, SECONDS * RATE) / RATE
    current = homes["home_1"].current(*stretch)
    assert len(current) == min(length, SECONDS * RATE - first)
    assert np.array_equal(rendered["home_1"].current(*stretch), current)
    assert np.array_equal(sum(rendered["home_1"].loads(*stretch).values()), current)


@pytest.mark.parametrize("seconds", [0.33, 7, 61.5, 5000])
def test_the_samples_do_not_depend_on_the_pieces(homes, rendered, seconds):
    whole, pieces = homes["home_3"], list(rendered["home_3"].pieces(seconds, start=3.11, stop=700))
    assert np.array_equal(np.concatenate([p.current for p in pieces]), whole.current(3.11, 700))
    time = np.concatenate([p.start + np.arange(len(p.voltage)) / RATE for p in pieces])
    voltage = np.concatenate([piece.voltage for piece in pieces])
    assert np.allclose(voltage, 311 * np.cos(2 * np.pi * 50 * time), atol=1e-3)
    assert {len(piece.current) for piece in pieces[:-1]} <= {round(seconds * RATE)}


def test_the_power_is_that_of_the_waveform_and_adds_up_exactly(homes):
    for home in homes.values():
        power, voltage = home.power(), home.voltage().astype(np.float64)
        assert np.array_equal(power.power.sum(axis=1) + power.background, power.aggregate)
        assert power.aggregate.max() > 2000
        for label, current in home.loads().items():
            stored = power.power[:, home.labels.index(label)] if label else power.background
            assert np.allclose(stored, (voltage * current).reshape(-1, RATE).mean(1), atol=0.1)


def test_runs_are_where_the_currents_are(homes):
    for home in homes.values():
        loads = home.loads()
        for label in home.devices:
            on = np.zeros(SECONDS * RATE, bool)
            for run in home.runs():
                on[round(run.on * RATE) : round(run.off * RATE)] |= run.label == label
            assert not loads[label][~on].any()
            cycles = on.reshape(-1, 16).all(axis=1)
            assert loads[label].reshape(-1, 16).any(axis=1)[cycles].all()
        assert [run.label for run in home.runs()].count("washing_machine") == 1


def test_a_homes_devices_are_from_its_split_as_generate_has_it(homes):
    dataset = sns_fast.plan(plain_library(), config={"normalize": {"rate": RATE}})
    assert [home.split for home in homes.values()] == ["train", "test", "validation"]
    for home in homes.values():
        played = home.events["signature"]
        played = played[played < len(dataset.library)]
        assert {list(dataset)[number] for number in dataset.signature_split[played]} == {home.split}
        names = {dataset.library.kept[index].device for index in played}
        assert names <= {device.name for device in home.devices.values()}


@pytest.mark.parametrize("split_by", [None, "device"])
def test_homes_from_a_data_set_keep_its_splits(schedule, tmp_path, split_by):
    config = {"split": {"fractions": [0.4, 0, 0.6]}, "mix": {"examples": 10}}
    options = {"recipes_only": True, "workers": 1}
    sns_fast.generate(tmp_path / "data.zarr", plain_library(), config=config, seed=3, **options)
    options |= {"schedule": schedule, "days": 0.001, "seed": 8, "split_by": split_by}
    sns_fast.generate_homes(tmp_path / "homes.zarr", tmp_path / "data.zarr", **options)
    splits = [
        StoreReader(tmp_path / name).array("signatures/split")
        for name in ("data.zarr", "homes.zarr")
    ]
    assert np.array_equal(splits[0].read(), splits[1].read())


def test_each_device_has_a_recording_that_is_never_played(make, tmp_path):
    make(tmp_path / "a.zarr", CONFIG, homes=4, split="train", days=0.5, recipes_only=True)
    homes = sns_fast.open_homes(tmp_path / "a.zarr")
    played = {int(index) for home in homes.values() for index in home.events["signature"]}
    assert len({home.devices["fan"].name for home in homes.values()}) == 3
    for home in homes.values():
        assert not played & {device.held_back for device in home.devices.values()}
        assert [recording.label for recording in home.held_back()] == list(home.devices)
        for recording in home.held_back(seconds=3):
            watts = (recording.voltage * recording.current).reshape(5, RATE).mean(axis=1)
            expected = home.devices[recording.label].watts * np.array([0, 1, 1, 1, 0])
            assert watts == pytest.approx(expected, rel=0.03)


def test_a_load_runs_for_ten_years_without_a_seam(homes):
    """Its start is far past 32 bits, and its walk only takes steps that any walk may take."""
    renderer, library = homes.renderer, homes.renderer.library
    years = 10 * 365 * 86_400 * RATE
    event = np.array([(16 * 123, years, 0, 0, 1.0, 7, -1, 0, 0.0)], EVENT)
    player = Player(renderer, event)
    cycles = {cycle.tobytes(): n for n, cycle in enumerate(library[0].reshape(-1, 16))}
    last = years // renderer.window
    for windows in (range(1, 500), range(last - 400, last)):
        current = renderer.current(player.recipes(windows))
        played = np.array([cycles[cycle.tobytes()] for cycle in current.reshape(-1, 16)])
        steps = np.diff(played)
        assert ((steps == 1) | (steps == -library.steady.rewind[played[:-1]].astype(int))).all()
        assert len(np.unique(played.reshape(len(windows), -1), axis=0)) > 100
        alone = renderer.current(player.recipes(windows[300:301]))
        assert np.array_equal(alone[0], current[300])


def test_a_load_on_a_grid_sounds_the_same_in_any_windows(homes):
    home, renderer = homes["home_1"], homes.renderer
    event = home.events[home.events["label"] == home.labels.index("washing_machine")][:1]
    assert event["grid"] >= 0
    event["start"], event["stop"] = 0, 30 * RATE
    whole = sns_fast.Recipes(*(event[name][None] for name in ("signature", "start", "stop")))
    for name in ("gain", "walk", "grid", "variant", "variety"):
        setattr(whole, name, event[name][None])
    expected = sns_fast.Renderer(renderer.library, 30 * RATE).current(whole)
    windows = renderer.current(Player(renderer, event).recipes(range(3)))
    assert np.array_equal(windows.ravel(), expected[0])


def test_the_size_is_said_before_anything_is_written(make, tmp_path):
    said = []

    def progress(stage, done, total):
        if "will take" in stage:
            said.append((stage, (tmp_path / "a.zarr").exists()))

    dry = make(tmp_path / "a.zarr", dry_run=True)
    assert not (tmp_path / "a.zarr").exists()
    real = make(tmp_path / "a.zarr", progress=progress)
    assert said == [(f"the store will take about {dry.bytes / 1e6:.1f} MB", False)]
    assert dry.bytes == pytest.approx(real.bytes, rel=0.25)


def test_a_store_that_the_disk_cannot_hold_is_refused(make, tmp_path, monkeypatch):
    monkeypatch.setattr("sns_fast.store.files.LocalFiles.free_bytes", lambda _: 10**6)
    with pytest.raises(sns_fast.StoreError, match="fewer homes or days, or use --recipes-only"):
        make(tmp_path / "a.zarr")
    assert not (tmp_path / "a.zarr").exists()


def test_a_run_that_is_cut_short_resumes(make, stores, tmp_path):
    def interrupt(stage, done, total):
        if stage == "rendering seconds" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make(tmp_path / "a.zarr", progress=interrupt)
    with pytest.raises(sns_fast.StoreError, match="unfinished"):
        sns_fast.open_homes(tmp_path / "a.zarr")
    first = min((tmp_path / "a.zarr/current/c").iterdir())
    written = first.stat().st_ino
    make(tmp_path / "a.zarr", workers=2)
    assert first.stat().st_ino == written
    assert files_of(tmp_path / "a.zarr") == files_of(stores / "full.zarr")


def test_stored_events_stand_where_another_machine_plans_otherwise(make, copy, monkeypatch):
    before, plan = files_of(copy), home_generation.Planner.events
    (copy / "current/c/3").unlink()
    monkeypatch.setattr(home_generation.Planner, "events", lambda self, n: plan(self, n)[1:])
    make(copy)
    assert files_of(copy) == before


def test_another_request_needs_overwrite(make, copy, schedule):
    with pytest.raises(sns_fast.StoreError, match=r"homes\.count is 3 there, 1 here"):
        make(copy, homes=1)
    with pytest.raises(sns_fast.StoreError, match="is or holds the source"):
        make(schedule, overwrite=True)
    make(copy, homes=1, recipes_only=True, overwrite=True)
    assert not (copy / "current").exists()
    assert sns_fast.verify(copy).homes == 1


def test_verify_finds_wrong_values_and_mends_them(copy):
    before, store = files_of(copy), StoreReader(copy)
    for path, row in (("current", 12_345), ("power", 77)):
        values = store.array(path).read(store.specs[path].rows(0)).copy()
        values[row] += 1
        store.array(path).write(0, values)
    (copy / "background/c/0").unlink()
    assert {problem.file for problem in sns_fast.verify(copy).problems} == {
        "current/c/0",
        "background/c/0",
    }
    (copy / "background/c/0").write_bytes(before["background/c/0"])
    assert [problem.cause for problem in sns_fast.verify(copy).problems] == [
        "window 1 is not the sum of its recipe",
        "second 77 does not follow from the events",
    ]
    assert sns_fast.verify(copy, repair=True)
    assert files_of(copy) == before


def test_lost_events_are_restored_by_the_command(make, copy):
    before = files_of(copy)
    (copy / "events/gain/c/0").unlink()
    (problem,) = sns_fast.verify(copy, repair=True).problems
    assert "run the command that made the store again" in problem.cause
    make(copy)
    assert files_of(copy) == before


def test_events_that_would_read_past_the_library_are_refused(copy):
    array = StoreReader(copy).array("events/signature")
    array.write(0, array.read() + 10**6)
    with pytest.raises(sns_fast.StoreError, match="signature is not in the library"):
        sns_fast.open_homes(copy)["home_1"].loads(0, 1)


def test_homes_can_be_sent_to_another_process(rendered):
    home = rendered["home_2"]
    assert np.array_equal(pickle.loads(pickle.dumps(home)).current(5, 25), home.current(5, 25))


def test_a_store_of_the_first_format_of_homes_renders_the_same_bits(tmp_path):
    """Its fans have run for a day, so their walks repeat."""
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/homes-2.zip", tmp_path)
    assert sns_fast.verify(tmp_path / "homes.zarr").homes == 2
    homes, plain = sns_fast.open_homes(tmp_path / "homes.zarr"), arrays_of(tmp_path / "homes.zarr")
    currents = [sum(home.loads().values()) for home in homes.values()]
    assert np.array_equal(np.concatenate(currents), plain["current"])
    assert [run.label for run in homes["home_1"].runs()] == ["fan", "kettle"]


def test_the_commands(cli, schedule, tmp_path):
    sns_fast.normalize(plain_library(), "library.zarr")
    options = ("--source", "library.zarr", "--schedule", schedule, "--days", 0.01, "--homes", 2)
    text = cli("homes", "homes.zarr", *options, "--split", "test", "--workers", 1)
    assert "the store will take about" in text
    assert "2 synthetic home(s) of 0.242 hour(s)" in text
    assert "their meters with no recordings (dishwasher)" in text
    described = cli("info", "homes.zarr", "--json")
    assert [home["split"] for home in described["homes"].values()] == ["test", "test"]
    assert "all 2 home(s) follow their events" in cli("verify", "homes.zarr")
    assert "no home is named 'home_9'" in cli("plot", "homes.zarr", "--home", 9, status=1)
    assert "lasts 870 s" in cli("plot", "homes.zarr", "--start", 900, status=1)
    assert "store of homes" in cli("plot", "library.zarr", "--home", 1, status=1)
    assert cli("plot", "homes.zarr", "--home", 2).strip() == "homes-home_2.png"
    assert (tmp_path / "homes-home_2.png").exists()


def test_a_plot_has_a_row_for_each_load_that_runs(homes):
    def titles(**options):
        return [axes.get_title("left") for axes in sns_fast.plot(homes, **options).axes]

    assert {"aggregate", "washing_machine", "background"} <= set(titles(start=900, seconds=2))
    assert "kettle" not in titles(start=900, seconds=2)
    kilowatt_hours = homes["home_1"].power().aggregate.sum(dtype=np.float64) / 3.6e6
    assert titles()[0] == f"aggregate: {kilowatt_hours:.2f} kWh"


def test_mistakes_are_named(make, stores, schedule, homes, tmp_path):
    with pytest.raises(sns_fast.StoreError, match="holds homes, not a data set"):
        sns_fast.open_dataset(stores / "full.zarr")
    with pytest.raises(sns_fast.StoreError, match="holds no homes"):
        sns_fast.open_homes(schedule)
    with pytest.raises(sns_fast.StoreError, match="not household power"):
        make(tmp_path / "a.zarr", schedule=stores / "full.zarr")
    with pytest.raises(sns_fast.ConfigError, match=r"homes\.days"):
        make(tmp_path / "a.zarr", days=4000)
    with pytest.raises(ValueError, match="lasts from 0 to 1,800 s"):
        homes["home_1"].current(1700, 1801)
    with pytest.raises(ValueError, match="whole seconds"):
        homes["home_1"].power(0.5, 3)

import sys
from itertools import groupby

import numpy as np
import pytest
import torch

from sns_fast import Rule
from sns_fast.kernels.distractors import add_distractors, add_pulse
from sns_fast.kernels.stream import new_stream
from sns_fast.power import remix
from sns_models.config import load_run_config
from sns_models.power.task import PowerTask
from tests.support.power_stores import store_of

CPU = torch.device("cpu")
SIZE, TRAINED = 10_000, 8000
MINUTES = np.arange(SIZE)
FRIDGE = np.where(MINUTES % 50 < 20, 90.0, 0)
PROGRAMME = np.repeat([80.0, 2000, 80, 0, 80, 2000, 80], [10, 15, 10, 8, 10, 15, 10])
DISHWASHER = np.resize(np.pad(PROGRAMME, (300, 322)), SIZE)


def house(background=200.0, **appliances):
    return {"aggregate": background + sum(appliances.values()), **appliances}


def remixed(store, epochs=6, seed=0, method=None, **data):
    """Batches of `conv`, since remixing is for every power model, cut to the labelled samples."""
    config = load_run_config(
        "conv", seed=seed, data={"remix": 1} | data, targets={"method": method}
    )
    task = PowerTask(store, config)
    batches = [task.batch(np.arange(task.examples), epoch, CPU) for epoch in range(epochs)]
    aggregate, power, status = (
        np.concatenate([batch[name] for batch in batches])
        for name in ("aggregate", "power", "status")
    )
    return aggregate[:, 15:495], power, status


def runs(values):
    return [(value, len(list(group))) for value, group in groupby(values)]


@pytest.fixture
def undistracted(monkeypatch):
    monkeypatch.setattr(remix, "_DISTRACTORS", (0.0, 0.0))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("remix"), a=house(fridge=FRIDGE, dishwasher=DISHWASHER))


@pytest.mark.usefixtures("undistracted")
def test_the_aggregate_is_a_background_plus_the_appliances(store):
    aggregate, power, _ = remixed(store)
    background = aggregate - power.sum(2)
    assert np.ptp(background, axis=1).max() < 0.01
    assert 0.6 * 200 <= background.min() < background.max() <= 2 * 1.7 * 200


def test_devices_vary_in_power_and_time_and_keep_their_edges(store):
    _, power, _ = remixed(store)
    heating = power[:, :, 0].max(1)
    assert heating[heating > 1000].min() < 1700
    assert heating.max() > 2400
    cycles = [length for row in power[:, :, 1] for watts, length in runs(row)[1:-1] if watts]
    assert min(cycles) < 12
    assert max(cycles) > 35
    assert {len(set(row)) for row in power[:, :, 1]} == {2}


@pytest.mark.parametrize("method", ["at", "mp"])
def test_status_follows_the_rule(store, method):
    config = load_run_config("tcn", data={"remix": 1}, targets={"method": method})
    task, checked = PowerTask(store, config), 0
    for epoch in range(6):
        batch = task.batch(np.arange(task.examples), epoch, CPU)
        for column, fitted in enumerate(task.facts.appliances.values()):
            rule = fitted.rules[method]
            for watts, status in zip(
                *(batch[name][:, :, column].numpy() for name in ("power", "status")), strict=True
            ):
                spans = runs(watts >= rule.threshold)
                bridged = [on or 60 * n < rule.min_off for on, n in spans for _ in range(n)]
                kept = [on and 60 * n >= rule.min_on for on, n in runs(bridged) for _ in range(n)]
                # Nearer to an end, the label depends on samples outside the window.
                assert np.array_equal(status[60:-60], kept[60:-60])
                checked += any(kept)
    assert checked > 120


def test_nothing_but_training_parts_can_enter(tmp_path):
    stores = []
    for number, factor in enumerate((1, 3)):
        later = np.where(MINUTES < TRAINED, 1, factor)
        (folder := tmp_path / str(number)).mkdir()
        houses = {
            "a": house(200 * later, fridge=FRIDGE * later, kettle=DISHWASHER * later),
            "b": house(300 * later, fridge=(FRIDGE[::-1] + 5) * later),
            "c": house(100 * factor, fridge=FRIDGE * factor, kettle=DISHWASHER * factor),
        }
        stores.append(store_of(folder, **houses))
    np.testing.assert_equal(*(remixed(store, held_out=["c"]) for store in stores))


@pytest.mark.usefixtures("undistracted")
def test_an_unmetered_appliance_stays_unknown_and_gaps_stay_out(tmp_path):
    gapped = house(fridge=FRIDGE, dishwasher=DISHWASHER)
    gapped["aggregate"][2000:2100] = np.nan
    unmetered = house(100 + DISHWASHER, fridge=FRIDGE)
    aggregate, power, status = remixed(store_of(tmp_path, a=gapped, b=unmetered))
    assert np.isfinite(aggregate).all()
    assert np.isfinite(power[:, :, 1]).all()
    assert np.array_equal(np.isnan(power), np.isnan(status))
    known = np.isfinite(power).all((1, 2))
    assert known.mean() == pytest.approx(0.5, abs=0.05)
    assert np.isnan(power[~known, :, 0]).all()
    # The dishwasher that has no meter never runs behind labels of one that has.
    assert np.ptp(aggregate[known] - power[known].sum(2), axis=1).max() < 1


def test_standby_stays_with_the_house(tmp_path):
    houses = {"a": house(fridge=FRIDGE), "b": house(fridge=FRIDGE + 10)}
    _, power, _ = remixed(store_of(tmp_path, **houses), epochs=1)
    assert power.min((1, 2)).tolist() == [0] * 16 + [10] * 16


def test_the_excess_of_a_motor_is_its_apparent_less_its_real_power():
    rng = np.random.default_rng(0)
    real = rng.uniform(50, 300, SIZE) * (MINUTES % 200 < 60)
    others = 150 + 3000 * (rng.random(SIZE) < 0.02) + rng.normal(0, 2, SIZE)
    excess = real / 0.7 - real
    assert remix.excess_of(real, others + excess) == pytest.approx(excess, abs=6)
    assert remix.excess_of(real, others) == pytest.approx(0, abs=2)
    assert not remix.excess_of(np.zeros(SIZE), others).any()


def test_pulses_are_averaged_over_bins():
    pulses = [(0, 1.5, 4.25, 100), (0, 4.0, 4.5, 1000), (1, 508.75, 900, 40), (1, 600, 700, 5)]
    fine, found = np.zeros((2, 510 * 4)), np.zeros((2, 510), np.float32)
    for window, begin, end, watts in pulses:
        fine[window, int(4 * begin) : int(4 * end)] += watts
        add_pulse(float(begin), float(end), float(watts), found[window])
    expected = fine.reshape(2, 510, 4).mean(2)
    assert found == pytest.approx(expected)


def distractors(windows, counts, period):
    watts = np.zeros((windows, 510), np.float32)
    for row in range(windows):
        add_distractors(new_stream(np.uint64(0), row), counts, float(period), watts[row])
    return watts


@pytest.mark.parametrize("period", [1, 60, 3600])
def test_distractors_only_take_power(period):
    watts = distractors(30, (2.0, 0.7), period)
    assert watts.min() > -1e-6
    assert watts.max() > 500


def test_distractors_are_as_many_and_as_large_as_stated():
    """A Poisson count is 0 with chance exp(-mean), and a log-uniform's mean is (b - a) / ln(b / a).

    In bins of an hour, hardly any load is cut off by the end of its window.
    """
    switched, heaters = (distractors(4000, counts, 3600) for counts in ((2.0, 0.0), (0.0, 0.7)))
    assert 1 - switched.any(1).mean() == pytest.approx(np.exp(-2), abs=0.02)
    assert 1 - heaters.any(1).mean() == pytest.approx(np.exp(-0.7), abs=0.03)
    joules = 2 * (3000 - 30) / np.log(100) * (7200 - 60) / np.log(120)
    assert 3600 * switched.sum(1).mean() == pytest.approx(joules, rel=0.1)


def test_an_appliance_that_is_never_or_always_on_is_remixed(tmp_path):
    store = store_of(tmp_path, a=house(dishwasher=np.zeros(SIZE), fridge=np.full(SIZE, 90.0)))
    aggregate, _, status = remixed(store, method="at")
    assert np.isfinite(aggregate).all()
    assert (status == [0, 1]).all()
    # The default rule may take a constant power for standby. Remixing must then label it alike.
    assert np.array_equal(remixed(store)[2], remixed(store, remix=0)[2])


def test_a_batch_depends_on_the_seed_the_epoch_and_the_rows_alone(store):
    def batches(seed, *epochs):
        task = PowerTask(store, load_run_config("tcn", seed=seed))
        return [task.batch(np.arange(8), e, CPU)["aggregate"].numpy().tobytes() for e in epochs]

    first, second, again = batches(0, 0, 1, 0)
    assert first == again != second
    assert batches(0, 1) == [second] != batches(1, 1)


def test_remix_is_the_share_of_windows(store):
    real, mixed = (remixed(store, epochs=20, remix=share)[0] for share in (0, 0.25))
    assert (real != mixed).any(1).mean() == pytest.approx(0.25, abs=0.07)


def test_a_window_does_not_depend_on_the_rest_of_its_batch(store):
    """So a run on several devices trains on the same households as a run on one."""
    task = PowerTask(store, load_run_config("tcn"))
    whole, part = (task.batch(np.array(rows), 2, CPU) for rows in (range(8), [5, 1]))
    for name, values in part.items():
        assert torch.equal(values, whole[name][[5, 1]])


def test_a_batch_takes_few_python_calls_however_large(store):
    """Each call holds the GIL, which the thread that launches a GPU's steps needs."""
    task = PowerTask(store, load_run_config("tcn"))
    task.batch(np.arange(1), 0, CPU)

    def calls(windows):
        rows, events = np.arange(windows) % task.examples, []
        sys.setprofile(lambda _frame, event, _argument: events.append(event))
        try:
            task.batch(rows, 0, CPU)
        finally:
            sys.setprofile(None)
        return events.count("call") + events.count("c_call")

    assert 0 < calls(16) == calls(256) < 25


def test_a_batch_crosses_to_a_gpu_in_one_pinned_copy_that_nothing_awaits(store, monkeypatch):
    task, asked, empty = PowerTask(store, load_run_config("tcn")), [], torch.empty
    expected = task.batch(np.arange(8), 0, CPU)

    def allocate(*shape, pin_memory, **options):
        asked.append(("pinned", pin_memory))
        return empty(*shape, **options)

    def copy(tensor, device, non_blocking=False):
        asked.append((device.type, non_blocking, tensor.is_contiguous()))
        return tensor.clone()

    monkeypatch.setattr(torch, "empty", allocate)
    monkeypatch.setattr(torch.Tensor, "to", copy)
    found = task.batch(np.arange(8), 0, torch.device("cuda"))
    assert asked == [("pinned", True), ("cuda", True, True)]
    assert all(torch.equal(found[name], expected[name]) for name in expected)


def remixer_of(power, status, rule, **changes):
    """One house with one appliance, and a window at every hundredth sample."""
    power, firsts = np.float32(power), np.arange(0, len(power) - 510, 100)
    windows = np.column_stack([firsts, np.full_like(firsts, len(power))])
    arguments = {
        "aggregate": 200 + power,
        "targets": np.float32([power, status])[:, :, None],
        "windows": windows,
        "size": 510,
        "offsets": 100,
        "remixing": remix.Remixing(1),
        "house_ends": np.array([len(power)]),
        "appliances": [remix.RemixedAppliance("dishwasher", rule, 1000.0)],
        "period": 60,
    }
    return remix.Remixer(**arguments | changes)


def power_and_status(remixer, windows):
    out = np.empty((windows, 3, 510), np.float32)
    remixer.fill(range(windows), out, seed=0, epoch=0)
    return out[:, 1], out[:, 2]


def test_standby_over_the_threshold_stays_off():
    on = MINUTES % 200 < 50
    power, status = power_and_status(remixer_of(np.where(on, 150, 55), on, Rule(30)), 50)
    assert np.array_equal(status == 0, power == 55)
    assert 0.1 < status.mean() < 0.5


def test_a_phase_is_played_inwards_from_both_ends_and_its_inside_repeated():
    ramp = 100 + 10 * np.arange(10)
    watts = np.resize(np.pad(ramp, 20), SIZE)
    lengths = set()
    for power in power_and_status(remixer_of(watts, watts > 0, Rule(50)), 90)[0]:
        for on, group in [(on, list(group)) for on, group in groupby(power, bool)][1:-1]:
            if on:
                # The gain is on what lies over 50 W, and the first sample has 50 W of that.
                samples = (50 * (np.array(group) - 50) / (group[0] - 50) - 50) / 10
                depths = [0, *np.resize(np.arange(1, 9), len(group))]
                early, late = depths[: (len(group) + 1) // 2], depths[: len(group) // 2]
                assert samples.round().tolist() == [*early, *(9 - depth for depth in late[::-1])]
                lengths.add(len(group))
    assert min(lengths) < 6
    assert max(lengths) > 36


def test_the_remixer_refuses_what_would_reach_past_its_arrays():
    remixer, out = remixer_of(FRIDGE, FRIDGE > 0, Rule(50)), np.empty((1, 3, 510), np.float32)
    for row in (-1, 95):
        with pytest.raises(IndexError, match="not the number of a window"):
            remixer.fill([row], out, seed=0, epoch=0)
    with pytest.raises(ValueError, match=r"shape \(2, 3, 510\)"):
        remixer.fill([0, 1], out, seed=0, epoch=0)
    with pytest.raises(ValueError, match="within its stretch"):
        remixer_of(FRIDGE, FRIDGE > 0, Rule(50), windows=np.array([[SIZE - 509, SIZE]]))
    with pytest.raises(ValueError, match="do not fit"):
        remixer_of(FRIDGE, FRIDGE > 0, Rule(50), appliances=[])

"""From a meter's export to kWh by appliance and day, and to scores for each house."""

import json
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import sns_fast
import sns_models
from sns_fast.toolkit import days_of, rebin, score_power
from sns_models.power.estimates import capped
from sns_models.power.scoring import confusion_of
from tests.support.zipping import zip_up

DAY = 86_400
T0 = 1_400_025_600  # a midnight in UTC


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


def disaggregation(start, aggregate, power, **options):
    """Hourly estimates made by hand, in which an appliance is ON from 50 W."""
    aggregate = np.float32(aggregate)
    gaps = 0 * aggregate
    power = {name: np.float32(watts) + gaps for name, watts in power.items()}
    status = {name: (watts >= 50) + gaps for name, watts in power.items()}
    time = (start + 3600 * np.arange(len(aggregate))).astype("datetime64[s]")
    methods = dict.fromkeys(power, "at")
    return sns_models.Disaggregation(time, aggregate, power, status, methods, 3600, [], **options)


def write(path, house, **columns):
    time = house.time.view(np.int64)
    table = pl.DataFrame({"time": time, **(columns or {"aggregate": house.aggregate})})
    table.write_csv(path)
    return path


def store_of(folder, period=60, **houses):
    for name, house in houses.items():
        write(folder / f"{name}.csv", house, aggregate=house.aggregate, **house.power)
    out = folder / f"{period}.zarr"
    sns_fast.import_power([folder / f"{name}.csv" for name in houses], out, period=period)
    return out


@pytest.fixture(scope="module")
def greedy(tmp_path_factory, simulated):
    """A model that says that every appliance is ON at 20 kW."""
    config = {"network": {"width": 2}, "data": {"houses": [2]}}
    run = sns_models.train("conv", simulated, tmp_path_factory.mktemp("r"), config=config, steps=1)
    run.network.register_forward_hook(lambda _, __, heads: [10 + 0 * head for head in heads])
    return run


@pytest.fixture(scope="module")
def home(simulated):
    """Two days of a house that the model has not seen, with no gap."""
    house = sns_fast.open_households(simulated)["house_1"]
    house = replace(house, start=T0).between(None, T0 + 2 * DAY)
    power = {name: np.nan_to_num(watts) for name, watts in house.power.items()}
    return replace(house, aggregate=np.nan_to_num(house.aggregate, nan=100), power=power)


@given(
    arrays(np.float32, (20, 7), elements=st.floats(-100, 1e5, width=32)),
    arrays(np.float32, 20, elements=st.floats(-100, 1e5, width=32, allow_subnormal=False)),
)
def test_the_cap_holds_in_any_precision_and_spares_what_fits(watts, aggregate):
    found, limit = capped(watts, aggregate), np.maximum(aggregate, 0)
    assert (found >= 0).all()
    for total in (found.sum(1), found.sum(1, dtype=np.float64), sum(found.T[::-1])):
        assert (total <= limit).all()
    fits = np.maximum(watts, 0).sum(1) < 0.999 * limit
    assert np.array_equal(found[fits], np.maximum(watts, 0)[fits])


def test_the_cap_keeps_the_proportions():
    found = capped(np.float32([[300, 100]]), np.float32([200]))
    assert found[0] == pytest.approx([150, 50], rel=1e-5)


def test_appliances_never_exceed_the_aggregate_in_any_output(greedy, home, tmp_path):
    found = sns_models.predict(greedy, write(tmp_path / "m.csv", home), tmp_path / "out.csv")
    assert (sum(found.power.values()) <= found.aggregate).all()
    assert sum(found.power.values()) == pytest.approx(home.aggregate, rel=1e-5)
    table = pl.read_csv(tmp_path / "out.csv")
    written = table.select(pl.sum_horizontal("^.*_power$")).to_series()
    assert (written <= table["aggregate"]).all()
    for day, watts in zip(found.days, home.aggregate.reshape(2, -1), strict=True):
        assert day.total_kwh == pytest.approx(watts.mean() * 24 / 1000, rel=1e-5)
        assert sum(day.kwh.values()) == pytest.approx(day.total_kwh)
        assert min(day.kwh.values()) >= 0


def test_evaluate_scores_the_estimates_that_predict_gives(greedy, home, tmp_path):
    scores = sns_models.evaluate(greedy, store_of(tmp_path, mine=home), report=False)
    found = sns_models.predict(greedy, tmp_path / "mine.csv")
    for name, score in scores.appliances.items():
        error = np.float64(found.power[name]) - home.power[name]
        assert score.mae == pytest.approx(np.abs(error).mean(), rel=1e-5)
        daily = np.abs(error.reshape(2, -1).sum(1)).mean() / 60_000
        assert score.daily_energy_error == pytest.approx(daily, rel=1e-4)
        assert sns_fast.score(home, found.power).appliances[name].nde == pytest.approx(score.nde)


def test_the_energy_errors_follow_their_formulas():
    """Two days of two samples. The first day's errors are +12 and -1.2 kWh, the second's -2.4."""
    truth, found = np.float32([1000, 100, 200, 0]), np.float32([2000, 0, 0, 0])
    scores = score_power(truth, found, np.array([0, 0, 1, 1]))
    assert scores.energy_error == pytest.approx(700 / 1300)
    assert scores.daily_energy_error == pytest.approx((10.8 + 2.4) / 2)
    half = score_power(truth, truth / 2)
    assert (half.nep, half.nde, half.daily_energy_error) == (0.5, 0.25, None)
    assert score_power(0 * truth, found).nde is None


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [
        ("Europe/London", "2024-03-30T00:00Z", [24, 23, 24]),
        ("Europe/London", "2024-10-26T00:00+01:00", [24, 25, 24]),
        ("America/Sao_Paulo", "2018-11-03T00:00-03:00", [24, 23, 24]),  # it had no midnight
        ("Asia/Kolkata", "2024-01-01T00:00+05:30", [24, 24]),
    ],
)
def test_days_are_those_of_the_houses_clocks(zone, start, hours):
    watts = np.full(sum(hours), 1000)
    days = disaggregation(seconds(start), watts, {"fan": watts / 4}, timezone=zone).days
    assert days[0].date == date.fromisoformat(start[:10])
    assert [(day.hours, day.complete) for day in days] == [(h, True) for h in hours]
    assert [day.kwh for day in days] == [{"fan": h / 4, "other": 3 * h / 4} for h in hours]


def test_partial_days_gaps_and_export_are_said(tmp_path):
    watts = np.full(6 + 3 * 24, 1000.0)
    watts[30:56], watts[10:12] = np.nan, -500
    found = disaggregation(T0 + 18 * 3600, watts, {"other": 0 * watts}, rows="days")
    assert [(day.hours, day.complete, day.total_kwh) for day in found.days] == [
        (6, False, 6),
        (24, True, 22),
        (0, False, None),
        (22, False, 22),
    ]
    assert (found.days[1].exported_kwh, found.days[1].kwh) == (1, {"other": 0, "all other": 22})
    assert "1 whole, 2 partial and 1 with no readings" in " ".join(found.summary())
    assert [row[-1] for row in found.tables()[1].rows] == ["partial", "", "no readings", "partial"]
    found.save(tmp_path / "days.csv")
    assert pl.read_csv(tmp_path / "days.csv")["kwh_total"].to_list() == [6, 22, None, 22]


def test_each_run_has_its_clock_time_and_energy(tmp_path):
    watts, oven = np.full(10, 3000.0), [500, 0, 2000, 1000, 10, 0, 800, 0, 0, 0]
    watts[7] = np.nan
    start = seconds("2024-07-01T20:00Z")
    found = disaggregation(start, watts, {"oven": oven}, timezone="Europe/Paris", rows="runs")
    runs = json.loads(json.dumps(found.to_json()))["runs"]
    assert [(run["kwh"], run["complete"]) for run in runs] == [
        (0.5, False),
        (3, True),
        (0.8, False),
    ]
    assert (runs[1]["start"], runs[1]["minutes"]) == ("2024-07-02T00:00:00+02:00", 120)
    found.save(tmp_path / "runs.csv")
    assert (tmp_path / "runs.csv").read_text().splitlines()[2] == (
        "oven,2024-07-02T00:00:00+02:00,2024-07-02T02:00:00+02:00,120.000000,3.000000,true"
    )


@pytest.mark.parametrize(("hours", "pictures"), [(1, 1), (40 * 24, 2)])
def test_the_page_has_stacked_plots_and_keeps_text_as_text(tmp_path, hours, pictures):
    watts = np.full(hours, 5000.0)
    watts[30:90] = np.nan
    power = {f"fan_{n}": watts / 50 for n in range(11)}
    found = disaggregation(T0, watts, power, sources=("<b>$x^$.csv",))
    found.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("data:image/png") == pictures
    assert "<b>" not in page
    assert ("Energy by month" in page) == (hours > 1)
    assert "2014-05-14" in page


def test_a_house_in_memory_may_have_any_dtype(greedy):
    for dtype in (np.float64, np.int64):
        house = sns_fast.Household(T0, 60, np.full(1440, 500, dtype), {})
        (day,) = sns_models.predict(greedy, house).days
        assert day.total_kwh == pytest.approx(12)


def test_rebinning_keeps_energy_and_gaps():
    watts = np.random.default_rng(0).uniform(1, 3000, 900).astype(np.float32)
    watts[450:465] = np.nan
    house = sns_fast.Household(T0, 8, watts, {})
    expected = np.repeat(watts, 8).reshape(-1, 60).mean(1)
    assert rebin(house, 60).aggregate == pytest.approx(expected, rel=1e-5, nan_ok=True)
    assert days_of(replace(house, start=T0 - 4)).edges.tolist() == [0, 1, 900]


def test_finer_data_is_brought_to_the_models_period(greedy, home, tmp_path):
    def finer(watts):
        return np.repeat(watts, 6) * np.float32(np.tile([0.5, 1.5], 3 * len(watts)))

    power = {name: finer(watts) for name, watts in home.power.items()}
    fine = replace(home, period=10, aggregate=finer(home.aggregate), power=power)
    store = store_of(tmp_path, 10, mine=fine)
    for data in (tmp_path / "mine.csv", store, fine):
        assert sns_models.predict(greedy, data).aggregate == pytest.approx(home.aggregate, rel=1e-4)
    scores = sns_models.evaluate(greedy, store, report=False)
    assert "bins of 10 s were brought to the model's 60 s" in " ".join(scores.notes)
    assert scores.appliances["fridge"].samples == len(home.aggregate)
    assert scores.appliances["fridge"].baseline.mae_of_zero == pytest.approx(
        home.power["fridge"].mean(), rel=1e-4
    )


def test_coarse_readings_are_refused_even_in_fine_bins(greedy, home, tmp_path):
    slow = rebin(home, 900)
    store = store_of(tmp_path, slow=slow, quick=home)
    seldom = "is read every 900 s, which is too seldom"
    for data, house in ((tmp_path / "slow.csv", None), (store, "slow"), (slow, None)):
        with pytest.raises(sns_models.RunError, match=seldom):
            sns_models.predict(greedy, data, house=house)
    scores = sns_models.evaluate(greedy, store, report=False)
    assert list(scores.by_house) == ["quick"]
    assert seldom in scores.unscored["slow"]


def test_an_appliance_that_is_read_too_seldom_is_not_scored(greedy, home, tmp_path):
    fridge = np.where(np.arange(len(home.aggregate)) % 15, np.nan, home.power["fridge"])
    store = store_of(tmp_path, mine=replace(home, power=home.power | {"fridge": fridge}))
    scores = sns_models.evaluate(greedy, store, report=False)
    assert scores.not_in_data == ["fridge"]
    assert "fridge of mine is not scored, as it is read only every 900 s" in " ".join(scores.notes)


def test_each_house_is_scored_on_the_labels_that_it_shares(greedy, home, tmp_path):
    first = replace(home, power={name: home.power[name] for name in ("fridge", "dishwasher")})
    second = replace(home, aggregate=home.aggregate[::-1] + 50).between(None, T0 + DAY)
    second = replace(second, power={"fridge": second.power["fridge"], "sauna": second.aggregate})
    store = store_of(tmp_path, a=first, b=second)
    scores = sns_models.evaluate(greedy, store, report=tmp_path / "report.html")
    assert "washing_machine" in scores.not_in_data
    assert scores.not_in_run == ["sauna"]
    assert "Left out, as the run has not learnt them: sauna." in scores.notes
    assert {name: set(own) for name, own in scores.by_house.items()} == {
        "a": {"dishwasher", "fridge"},
        "b": {"fridge"},
    }
    a, b = (scores.by_house[name]["fridge"] for name in "ab")
    (tmp_path / "alone").mkdir()
    alone = sns_models.evaluate(greedy, store_of(tmp_path / "alone", b=second), report=False)
    assert b == alone.appliances["fridge"]
    pooled = scores.appliances["fridge"]
    for key in ("mae", "daily_energy_error"):
        assert getattr(pooled, key) == pytest.approx((2 * getattr(a, key) + getattr(b, key)) / 3)
    page = (tmp_path / "report.html").read_text()
    for words in ("Each of those houses", "taken for which", "<dt>daily error (kWh)</dt>"):
        assert words in page


def test_confusion_counts_false_alarms_while_another_runs():
    truth = np.float32([[1, 0], [1, 0], [1, 1], [1, np.nan], [0, 0], [0, 1], [0, 0]])
    said = np.float32([[0, 1], [1, 0], [1, 1], [1, 1], [0, 0], [0, 0], [1, 0]])
    assert confusion_of(truth, said, ["kettle", "oven"]) == {
        "kettle": {"kettle": 3 / 4, "oven": 1 / 2},
        "oven": {"kettle": 0, "oven": 1 / 2},
        "no appliance": {"kettle": 1 / 2, "oven": 0},
    }


def test_a_zipped_store_trains_scores_and_predicts(home, tmp_path):
    store = zip_up(store_of(tmp_path, mine=home), tmp_path / "homes.zip", "homes.zarr/")
    run = sns_models.train("conv", store, tmp_path / "r", config={"network": {"width": 2}}, steps=1)
    assert sns_models.evaluate(run.path, report=False).houses == ["mine"]
    found = sns_models.predict(run, store, timezone="asia/tokyo")
    assert [day.hours for day in found.days] == [15, 24, 9]
    with pytest.raises(sns_models.RunError, match="stamps does not apply"):
        sns_models.predict(run, store, stamps="end")


@pytest.mark.parametrize("method", [0, 8])
def test_a_data_loaders_workers_read_a_zipped_store(store, tmp_path, method):
    path = zip_up(store, tmp_path / "demo.zip", method=method)

    def currents(place, workers):
        loader = torch.utils.data.DataLoader(sns_models.Mixtures(place), 25, num_workers=workers)
        return torch.cat([batch["current"] for batch in loader])

    assert torch.equal(currents(path, 2), currents(store, 0))


def test_predict_takes_the_options_and_checks_of_an_import(greedy, home, models, tmp_path):
    def predict(*arguments, **options):
        return models("predict", greedy.path, *arguments, **options)

    watts = np.float64(home.aggregate)
    kwh = pytest.approx(watts.sum() / 60_000, rel=2e-3)
    write(tmp_path / "kw.csv", home, L1=watts / 4000, L2=watts * 3 / 4000, volts=230 + 0 * watts)
    phases = ["kw.csv", "--aggregate", "L1", "--aggregate", "L2"]
    assert "--unit" in predict(*phases, status=1)
    assert predict(*phases, "--unit", "L*=kW", "--json")["total_kwh"] == kwh

    write(tmp_path / "count.csv", home, aggregate=5e6 + watts.cumsum() / 60)
    assert "--unit" in predict("count.csv", status=1)
    (tmp_path / "read.toml").write_text('unit = { aggregate = "Wh-total" }')
    assert predict("count.csv", "--config", "read.toml", "--json")["total_kwh"] == kwh

    write(tmp_path / "volts.csv", home, **{"Voltage (V)": 230 + watts / 1000})
    assert "volts.csv" in predict("volts.csv", status=1)

    write(tmp_path / "1.csv", home.between(None, T0 + DAY))
    write(tmp_path / "2.csv", home.between(T0 + DAY, None))
    joined = ["1.csv", "2.csv", "--join", "mine"]
    found = predict(*joined, "--timezone", "Europe/Paris", "--json")
    assert (found["total_kwh"], [day["hours"] for day in found["days"]]) == (kwh, [22, 24, 2])
    assert "input itself" in predict(*joined, "--out", "2.csv", "--overwrite", status=1)

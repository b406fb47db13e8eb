"""Scores on household power that do not flatter, from runs that keep no readings."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

import sns_fast
import sns_models
from sns_models.config import load_run_config
from sns_models.power.task import PowerTask
from tests.support.exports import write_refit

DAY = 86_400
TINY = {"network": {"width": 2}}


def store_of(folder, houses):
    folder.mkdir(exist_ok=True)
    for name, house in houses.items():
        columns = {"time": house.time.view(np.int64), "aggregate": house.aggregate, **house.power}
        pl.DataFrame(columns).write_parquet(folder / f"{name}.parquet")
    sns_fast.import_power(sorted(folder.glob("*.parquet")), folder / "store", config={"hold": 60})
    return folder / "store"


def train(store, out, **data):
    return sns_models.train("conv", store, out, config=TINY | {"data": data}, steps=1)


def standings(result):
    return {name: group.standing for group in result.groups() for name in group.houses}


def samples(house):
    return np.isfinite(house.observed("fridge")).sum()


@pytest.fixture(scope="module")
def homes(simulated):
    """Thirty days each of three unrelated homes, all from one date."""
    houses = sns_fast.open_households(simulated).values()
    return [replace(house, start=16_000 * DAY) for house in houses]


@pytest.fixture(scope="module")
def run(tmp_path_factory, homes):
    """Trained on the first 20 days of the first home. Its store is gone, as for a shared run."""
    folder = tmp_path_factory.mktemp("run")
    store = store_of(folder / "in", {"house_2": homes[0].between(None, homes[0].start + 20 * DAY)})
    trained = train(store, folder / "run")
    sns_models.evaluate(trained)
    shutil.rmtree(folder / "in")
    return sns_models.load_run(trained.path)


def test_a_runs_folder_holds_no_readings_and_no_plot_of_them(run, homes, tmp_path):
    def numbers(value):
        if isinstance(value, dict | list):
            return sum(map(numbers, value.values() if isinstance(value, dict) else value))
        return isinstance(value, int | float)

    facts = json.loads((run.path / "run.json").read_text())["facts"]
    assert numbers(facts | {"appliances": None}) < 20
    assert numbers(facts["appliances"]["fridge"]) < 32
    assert (run.path / "report.html").read_text().count("data:image/png") == 1  # of the training
    sns_models.evaluate(run, store_of(tmp_path, {"a": homes[1]}), report=tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text().count("data:image/png") == 2


@pytest.mark.parametrize(("lag", "scale"), [(0, 1), (-5 * 3600, 1), (3600, 1.1), (400 * DAY, 0.5)])
def test_a_training_house_is_seen_under_any_name_clock_and_scale(run, homes, tmp_path, lag, scale):
    home = homes[0]
    copy = replace(home, start=home.start + lag, aggregate=scale * home.aggregate)
    result = sns_models.evaluate(run, store_of(tmp_path, {"mine": copy}), report=False)
    assert (result.houses, result.seen) == (["mine"], True)
    later = home.between(run.facts.bounds["house_2"][1], None)
    assert result.appliances["fridge"].samples == samples(later)


def test_a_namesake_is_unseen_only_on_evidence_and_is_scored_whole(run, homes, models, tmp_path):
    houses = {
        "house_2": replace(homes[1], start=homes[1].start + 300 * DAY),
        "neighbour": homes[2],
        "the_rest": homes[0].between(homes[0].start + 22 * DAY, None),
    }
    store = store_of(tmp_path, houses)
    result = sns_models.evaluate(run, store, report=False)
    assert (result.houses, result.seen) == (["neighbour"], False)
    assert result.uncertain_houses == ["house_2", "the_rest"]
    assert result.uncertain["fridge"].samples == samples(homes[1]) + samples(houses["the_rest"])
    assert "may have been trained on: house_2, the_rest" in models("evaluate", run.path, store)
    alone = store_of(tmp_path / "alone", {"house_2": houses["house_2"]})
    assert sns_models.evaluate(run, alone, report=False).seen is None


def test_published_houses_are_known_by_their_source_on_any_dates(homes, tmp_path):
    def refit(name, *houses):
        (tmp_path / name).mkdir()
        for number, home in houses:
            times, plugs = home.time.view(np.int64), {1: home.power["fridge"]}
            write_refit(tmp_path / name, number, times, plugs, aggregate=home.aggregate)
        sns_fast.import_power(tmp_path / name, tmp_path / f"{name}.zarr", appliances=["fridge"])
        return tmp_path / f"{name}.zarr"

    early, late = homes[0].between(None, homes[0].start + 5 * DAY), homes[0].start + 25 * DAY
    trained = train(refit("early", (2, early)), tmp_path / "run")
    store = refit("late", (2, homes[0].between(late, None)), (5, homes[1].between(late, None)))
    result = sns_models.evaluate(trained, store, report=False)
    assert standings(result) == {"house_2": "seen", "house_5": "unseen"}


def test_a_held_out_file_that_repeats_training_days_is_seen(homes, tmp_path):
    home = homes[0]
    houses = {
        "a": home.between(None, home.start + 20 * DAY),
        "again": replace(home.between(home.start + DAY, home.start + 3 * DAY), start=17_000 * DAY),
        "overlap": home.between(home.start + 15 * DAY, None),
        "other": replace(homes[1], start=home.start + 90 * DAY),
    }
    trained = train(store_of(tmp_path, houses), tmp_path / "run", held_out=list(houses)[1:])
    result = sns_models.evaluate(trained, report=False)
    assert standings(result) == {"a": "seen", "overlap": "seen", "other": "unseen"}
    assert "beyond the dates of a that were trained on" in result.unscored["again"]
    late = trained.facts.bounds["a"][1]
    expected = samples(houses["a"].between(late, None)) + samples(home.between(late, None))
    assert result.appliances["fridge"].samples == expected
    # In a store of its own, the house that was held out is still known for one.
    tail = home.between(home.start + 25 * DAY, None)
    store = store_of(tmp_path / "new", {"renamed": houses["other"], "tail": tail})
    result = sns_models.evaluate(trained, store, report=False)
    assert standings(result) == {"renamed": "unseen", "tail": "uncertain"}


def test_a_test_part_that_another_training_house_repeats_is_not_scored(homes, tmp_path):
    houses = {"all": homes[0], "part": homes[0].between(None, homes[0].start + 10 * DAY)}
    result = sns_models.evaluate(train(store_of(tmp_path, houses), tmp_path / "run"), report=False)
    assert (result.houses, list(result.unscored)) == (["all"], ["part"])


def test_every_house_is_scored_or_named(run, homes, tmp_path):
    houses = {
        "bare": replace(homes[1], power={"sauna": homes[1].power["kettle"]}),
        "blind": replace(homes[1], aggregate=homes[1].aggregate * np.nan),
        "early": homes[0].between(None, homes[0].start + 5 * DAY),
        "fine": homes[2],
    }
    result = sns_models.evaluate(run, store_of(tmp_path, houses), report=False)
    assert (result.houses, list(result.unscored)) == (["fine"], ["bare", "blind", "early"])
    assert all(any(name in note for note in result.notes) for name in result.unscored)
    with pytest.raises(sns_models.RunError, match="early has no readings beyond the dates"):
        sns_models.evaluate(run, store_of(tmp_path / "early", {"early": houses["early"]}))


def with_probes(run, old, home):
    """A copy of the run as the first release wrote it, which trained on `home` as house_2."""
    shutil.copytree(run.path, old)
    record = json.loads((old / "run.json").read_text())
    facts = record["facts"]
    del facts["houses"], facts["mains_power"]
    for fitted in facts["appliances"].values():
        del fitted["above_standby"]
    probes = [(home.start + 60 * n, home.aggregate[n : n + 120]) for n in range(0, 28_000, 3500)]
    facts["probes"] = {"house_2": [(t, w.round().tolist()) for t, w in probes if w.min() > 0]}
    (old / "run.json").write_text(json.dumps(record))
    return old


def test_a_run_that_holds_probes_loads_scores_and_predicts(run, homes, tmp_path):
    home = homes[0]
    old = with_probes(run, tmp_path / "old", home)
    moved = replace(home, start=home.start + 3600, aggregate=2 * home.aggregate)
    store = store_of(tmp_path / "in", {"mine": moved, "house_2": homes[1]})
    result = sns_models.evaluate(old, store, report=False)
    assert standings(result) == {"mine": "seen", "house_2": "unseen"}
    assert result.appliances == sns_models.evaluate(run, store, report=False).appliances
    assert np.isfinite(sns_models.predict(old, home.aggregate[:600]).power["fridge"]).any()


def test_a_run_that_holds_probes_knows_its_store_whether_kept_or_imported_again(homes, tmp_path):
    home = homes[0]
    houses = {"house_2": home, "other": replace(homes[1], start=home.start + 90 * DAY)}
    trained = train(store_of(tmp_path / "in", houses), tmp_path / "run", held_out=["other"])
    old = with_probes(trained, tmp_path / "old", home)
    between_probes = home.between(home.start + 60 * 200, home.start + 60 * 3400)
    store = store_of(tmp_path / "days", {"days": between_probes, "renamed": houses["other"]})
    result = sns_models.evaluate(old, store, report=False)
    assert (standings(result), list(result.unscored)) == ({"renamed": "unseen"}, ["days"])
    shutil.rmtree(tmp_path / "in")
    again = store_of(tmp_path / "again", houses | {"new": replace(homes[2], start=17_000 * DAY)})
    assert standings(sns_models.evaluate(old, again, report=False)) == {
        "house_2": "seen", "other": "unseen", "new": "uncertain"
    }  # fmt: skip


def test_standby_is_off_in_a_house_that_was_never_trained_on(run, homes, tmp_path):
    """By default, a dishwasher has the paper's threshold of 10 W."""
    home, label, idle = homes[1], "dishwasher", 30
    idling = replace(home, power=home.power | {label: np.maximum(home.power[label], idle)})
    plain, found = (
        sns_models.evaluate(run, store_of(tmp_path / name, {"a": house}), report=False)
        for name, house in (("plain", home), ("idling", idling))
    )
    assert found.appliances[label].activations == plain.appliances[label].activations
    assert any("standby" in note for note in found.notes)


def test_standby_is_off_in_training_unless_the_papers_rule_is_asked_for(homes, tmp_path):
    home = homes[0]
    store = store_of(
        tmp_path, {"a": replace(home, power={"dishwasher": home.power["dishwasher"] + 15})}
    )
    shares = {}
    for method in (None, "at"):
        config = load_run_config("conv", {"data": {"remix": 1}, "targets": {"method": method}})
        task = PowerTask(store, config)
        shares[method] = task.batch(np.arange(task.examples), 0, torch.device("cpu"))[
            "status"
        ].mean()
    assert shares[None] < 0.3 < 0.9 < shares["at"]


@pytest.mark.parametrize("ripple", [0, 3])
def test_a_fridge_that_never_stops_is_on(homes, tmp_path, ripple):
    fridge = np.random.default_rng(0).normal(90, ripple, len(homes[0].aggregate))
    store = store_of(tmp_path, {"a": replace(homes[0], power={"fridge": fridge})})
    fitted = PowerTask(store, load_run_config("conv")).facts.appliances["fridge"]
    assert fitted.levels[fitted.method].on_share == 1


def test_a_dishwasher_that_only_ever_idles_is_off(homes, tmp_path):
    idle = np.full(len(homes[0].aggregate), 15.0)
    store = store_of(tmp_path, {"a": replace(homes[0], power={"dishwasher": idle})})
    fitted = PowerTask(store, load_run_config("conv")).facts.appliances["dishwasher"]
    assert fitted.levels[fitted.method].on_share == 0


def test_the_best_trivial_answer_stands_beside_the_error(run, homes, models, tmp_path):
    fridge = np.where(np.arange(len(homes[1].aggregate)) % 10 < 7, 100, 0).astype("f4")
    home = replace(
        homes[1], aggregate=np.nan_to_num(homes[1].aggregate, nan=99), power={"fridge": fridge}
    )
    store = store_of(tmp_path, {"a": home})
    trivial = sns_models.evaluate(run, store, report=False).appliances["fridge"].baseline
    assert (trivial.mae_of_zero, trivial.best_watts, trivial.mae_of_best) == (70, 100, 30)
    assert trivial.mae > 30
    (row,) = (
        line for line in models("evaluate", run.path, store).splitlines() if "fridge " in line
    )
    assert row.split()[-5:-3] == ["70.0", "30.0"]


def test_fractions_that_add_up_to_a_little_over_1_train_on_no_test_data(simulated):
    config = load_run_config("conv", {"data": {"fractions": [0.9, 0.005, 0.105]}})
    for early, late in PowerTask(simulated, config).facts.bounds.values():
        assert late - early == pytest.approx(30 * DAY * 0.005 / 1.01, rel=0.02)


def test_a_meter_that_is_too_slow_for_the_model_is_refused(run, homes, tmp_path):
    table = {"time": homes[1].time.view(np.int64)[::30], "aggregate": homes[1].aggregate[::30]}
    pl.DataFrame(table).write_csv(tmp_path / "slow.csv")
    with pytest.raises(
        sns_models.RunError, match=r"slow\.csv: is read every 1800 s.*--period 1800"
    ):
        sns_models.predict(run, tmp_path / "slow.csv")

"""Which houses a power model learns from: short ones whole, and those of other stores."""

import numpy as np
import polars as pl
import pytest
import torch

import sns_fast
import sns_models
from sns_models.config import load_run_config
from sns_models.power.task import PowerTask

DAY, START = 86_400, 1_400_025_600
CPU = torch.device("cpu")


def home(seed, days=2, fridge=90.0, heater=2000.0):
    """Watts at 10 s, with a fridge, a kettle, and a dishwasher in the evening."""
    seconds, rng = np.arange(0, days * DAY, 10), np.random.default_rng(seed)
    power = {
        "fridge": fridge * (seconds % 3000 < 1200),
        "kettle": (heater + 500) * (seconds % 20_000 < 120),
        "dishwasher": heater * (abs(seconds % DAY - 78_000) < 1500),
    }
    others = np.repeat(rng.lognormal(5, 1, len(seconds) // 30), 30)
    return {"time": START + seconds, "aggregate": others + sum(power.values()), **power}


def store_of(folder, period, every=10, **homes):
    folder.mkdir()
    for name, columns in homes.items():
        pl.DataFrame(columns)[:: every // 10].write_parquet(folder / f"{name}.parquet")
    store = folder.with_suffix(".zarr")
    sns_fast.import_power(sorted(folder.iterdir()), store, period=period)
    return store


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Two sets with one house in common: `b` of the first is `twin` of the second."""
    folder = tmp_path_factory.mktemp("stores")
    minutes = store_of(folder / "minutes", 60, a=home(0, heater=3000), b=home(1))
    seconds = store_of(folder / "seconds", 10, c=home(2, fridge=170), twin=home(1))
    return minutes, seconds


def task_of(store, model="conv", **data):
    return PowerTask(store, load_run_config(model, data=data))


def greatest_watts(task):
    batches = [task.batch(np.arange(task.examples), epoch, CPU) for epoch in range(8)]
    watts = torch.cat([batch["power"] for batch in batches]).nan_to_num().amax((0, 1))
    return dict(zip(task.facts.appliances, watts.tolist(), strict=True))


def test_a_finer_store_is_averaged_and_its_copy_of_a_held_out_house_is_left_out(stores):
    minutes, seconds = stores
    task = task_of(minutes, held_out=["b"], also=[seconds])
    assert list(task.facts.borrowed) == ["seconds/c"]
    assert (task.facts.period, task.facts.scored) == (60, ["a"])
    assert greatest_watts(task)["fridge"] == pytest.approx(170)
    assert greatest_watts(task_of(minutes, held_out=["b"]))["fridge"] == pytest.approx(90)


def test_a_coarser_store_lends_only_its_long_runs(stores):
    minutes, seconds = stores
    alone = task_of(seconds, remix=1, lifelike=True)
    lent = task_of(seconds, remix=1, lifelike=True, also=[f"{minutes}=a"])
    assert lent.examples == alone.examples
    # Remixing scales a heater by 1.3 at most, and a kettle's two minutes are too short to lend.
    assert (
        greatest_watts(alone)["dishwasher"] < 1.3 * 2000 + 400 < greatest_watts(lent)["dishwasher"]
    )
    assert greatest_watts(lent)["kettle"] < 1.3 * 2500
    with pytest.raises(sns_fast.ConfigError, match="only lend its appliances to remixing"):
        task_of(seconds, also=[minutes])


def test_a_borrowed_house_is_never_scored_as_unseen(stores, models, tmp_path):
    minutes, seconds = stores
    (config := tmp_path / "c.toml").write_text("network.width = 2\ndata.held_out = ['b']")
    options = ("--also", f"{seconds}=c", "--config", config, "--steps", 1)
    models("train", "conv", minutes, "--out", tmp_path / "run", *options)
    assert sns_models.evaluate(tmp_path / "run", report=False).unseen_houses == ["b"]
    other = sns_models.evaluate(tmp_path / "run", seconds, report=False)
    assert (other.houses, other.seen, list(other.unscored)) == (["twin"], False, ["c"])


def test_a_namesake_of_a_held_out_house_on_other_dates_must_be_vouched_for(stores, tmp_path):
    later = home(5)
    later["time"] += 100 * DAY
    other = store_of(tmp_path / "later", 60, b=later)
    with pytest.raises(sns_fast.ConfigError, match="may be the held-out b"):
        task_of(stores[0], held_out=["b"], also=[other])
    assert list(task_of(stores[0], held_out=["b"], also={other: ["b"]}).facts.borrowed) == [
        "later/b"
    ]


def test_short_houses_train_whole_where_others_are_held_out(tmp_path):
    homes = {"a": home(0, 1), "quiet": home(1, 1, heater=0), "c": home(2, 1), "out": home(3, 1)}
    store = store_of(tmp_path / "days", 60, **homes)
    facts = task_of(store, held_out=["out"]).facts
    assert facts.scored == ["quiet"]
    assert facts.bounds["a"] == facts.bounds["c"] == (START + DAY, START + DAY)
    assert facts.bounds["quiet"][0] == START + 0.8 * DAY
    assert len(task_of(store).facts.scored) == 4


def test_a_house_that_is_read_too_seldom_is_refused(tmp_path):
    slow = store_of(tmp_path / "slower", 60, every=120, a=home(0))
    with pytest.raises(sns_fast.SnsError, match="--period 120"):
        task_of(slow)


def test_a_kettle_that_its_usual_rule_would_never_find_gets_a_fitted_one(stores, tmp_path):
    weak = store_of(tmp_path / "weak", 60, a=home(0, heater=1000))
    blurred = store_of(tmp_path / "blurred", 120, a=home(0, heater=3000))
    methods = [task_of(s).facts.appliances["kettle"].method for s in (stores[0], weak, blurred)]
    assert methods == ["at", "auto", "auto"]

import numpy as np
import pytest
import torch

import sns_fast
import sns_models
from sns_fast.toolkit import lock_cycles
from sns_models.config import load_run_config
from sns_models.waveforms.task import WaveformTask
from tests.support.signals import PLAIN, mains_angle, watts
from tests.zoo.conftest import current_of, home

SMALL = {
    "network": {"edges": 6, "edge_width": 32, "level_width": 48, "level_blocks": 1},
    "training": {"batch_size": 64, "validation_examples": 128, "precision": "32-true"},
    "data": {"variety": 0.2, "unknown": 0.3},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, toy):
    return sns_models.train("harmonic", toy, tmp_path_factory.mktemp("h"), config=SMALL, steps=400)


def test_it_finds_steady_and_switching_loads_and_their_power(trained):
    result = sns_models.evaluate(trained)
    assert min(result.steady.f1, result.switching.f1, result.steady.recall) > 0.97
    assert result.mae < 0.15 * result.mae_of_zero
    assert result.false_alarms == 0 < result.empty


def test_predict_gives_each_appliances_watts(trained, models, tmp_path):
    np.save("home.npy", np.column_stack(home([("fan", 0, 12), ("kettle", 4, 9)], seconds=12)))
    fan, kettle = models("predict", trained.path, "home.npy", "--rate", 8000, "--json")["intervals"]
    assert (fan["label"], fan["start"], kettle["label"]) == ("fan", 0, "kettle")
    assert (fan["end"], kettle["start"], kettle["end"]) == pytest.approx((12, 4, 9), abs=0.41)
    expected = watts(current_of("fan", 2 * np.pi * np.arange(80) / 80))
    assert (fan["watts"], kettle["watts"]) == pytest.approx((expected, expected), rel=0.15)


@pytest.mark.parametrize("seconds", [0.7, 1.1, 2.3])
def test_watts_hold_for_a_recording_that_ends_within_a_step(trained, seconds):
    recording = sns_fast.Recording(*home([("fan", 0, 9)], seconds=seconds), 8000, "fan")
    (fan,) = sns_models.predict(trained, recording).intervals
    assert fan.watts == pytest.approx(311 * np.cos(0.3), rel=0.06)


def test_each_member_is_right_alone_and_by_its_own_weights(trained, toy):
    batch = sns_models.Mixtures(toy, "test").batch(range(200))
    logits, power = trained.network.member_outputs(batch["current"])[..., :3]
    assert len(logits.unique(dim=0)) == 3
    assert ((logits > 0) == batch["labels"]).float().mean((1, 2)).min() > 0.97
    assert (power - batch["power"]).abs().mean((1, 2)).max() < 0.2 * batch["power"].mean()


def test_a_meters_noise_floor_costs_little(trained, toy):
    batch = sns_models.Mixtures(toy, "test").batch(range(200))
    noise = 0.02 * torch.randn(batch["current"].shape, generator=torch.Generator().manual_seed(1))
    found = trained.network(batch["current"] + noise).sigmoid()
    right = (found > trained.outcome.thresholds["presence"]) == batch["labels"]
    assert right.float().mean() > 0.97


def test_a_batch_that_would_not_fit_in_memory_is_refused(make_toy, tmp_path):
    store = make_toy(mix={"window": 600, "examples": 10}, store={"recipes_only": True})
    with pytest.raises(sns_fast.ConfigError, match="batch_size to 55 or less"):
        sns_models.train("harmonic", store, tmp_path / "run")


def test_it_tells_loads_apart_by_phase_alone(tmp_path):
    """Their spectrograms are equal, so COLD cannot."""
    angle = 2 * np.pi * np.arange(8000) / 80
    sources = [
        sns_fast.Recording(
            311 * np.cos(angle), (1 + n / 20) * np.cos(angle - lag), 4000, label, f"{label}{n}"
        )
        for label, lag in (("motor", 0.6), ("capacitor", -0.6))
        for n in range(10)
    ]
    mix = {"examples": 1000, "window": 1.0, "min_on": 0.2, "loads": [1]}
    sns_fast.generate(tmp_path / "s", sources, config={"mix": mix})
    run = sns_models.train("harmonic", tmp_path / "s", tmp_path / "r", config=SMALL, steps=60)
    assert sns_models.evaluate(run, report=False).f1 > 0.98


@pytest.mark.parametrize("cycles", [1, 2, 7, 50, 3001])
def test_any_window_and_silence_give_finite_outputs(trained, cycles):
    current = torch.randn(2, 80 * cycles) * torch.tensor([[0.0], [30.0]])
    logits, power = trained.network.with_power(current)
    assert logits.shape == power.shape == (2, 3)
    assert logits.isfinite().all()
    assert not power[0].any()


def test_a_sensors_offset_changes_nothing(trained, toy):
    current = sns_models.Mixtures(toy, "test").batch(range(50))["current"]
    found = [(trained.network(current + offset) > 0) for offset in (0, 0.5)]
    assert torch.equal(*found)


def test_short_cycles_and_background_loads(tmp_path):
    config = {
        "normalize": {"rate": 400},
        "simulator": {"devices": 4, "recordings": 1},
        "mix": {"examples": 200, "window": 1.0, "labels": ["fan", "kettle"]},
    }
    sns_fast.generate(tmp_path / "s", config=config)
    run = sns_models.train("harmonic", tmp_path / "s", tmp_path / "r", config=SMALL, steps=3)
    assert list(sns_models.evaluate(run).labels) == ["fan", "kettle"]


ANGLE = mains_angle(rate=8000, seconds=8)
STRANGERS = {
    "resistor": 2400 / 155.5 * np.cos(ANGLE),
    "ten kettles": 10 * current_of("kettle", ANGLE),
    "a tenth of a kettle": 0.1 * current_of("kettle", ANGLE),
    "coil": 9 * np.cos(ANGLE - 1.2),
    "half wave": 12 * np.cos(ANGLE).clip(0),
}


def predict(run, current):
    return sns_models.predict(run, sns_fast.Recording(311 * np.cos(ANGLE), current, 8000))


@pytest.mark.parametrize("name", STRANGERS)
def test_a_strange_load_is_unknown_to_the_network_and_gets_no_name(trained, name):
    (block,) = lock_cycles(
        sns_fast.Recording(311 * np.cos(ANGLE), STRANGERS[name], 8000), trained.facts.normalization
    )
    logits = trained.network.member_outputs(torch.from_numpy(block.current[:50].reshape(1, -1)))[0]
    assert logits[:, 0, -1].mean() > 0
    assert predict(trained, STRANGERS[name]).intervals == []


@pytest.mark.parametrize("throughout", ["fan", "resistor"])
def test_a_known_load_is_named_beside_an_unknown_one(trained, throughout):
    loads = {"fan": current_of("fan", ANGLE), "resistor": STRANGERS["resistor"]}
    middle = np.abs(np.arange(len(ANGLE)) / 8000 - 4) < 2
    current = sum(load * (middle | (name == throughout)) for name, load in loads.items())
    timeline = predict(trained, current)
    (fan,), (unknown,) = timeline.intervals, timeline.unknown
    long, short = (fan, unknown) if throughout == "fan" else (unknown, fan)
    assert (long.start, long.end, short.start, short.end) == pytest.approx((0, 8, 2, 6), abs=0.45)
    assert (fan.label, fan.watts) == ("fan", pytest.approx(311 * np.cos(0.3), rel=0.15))
    assert unknown.watts == pytest.approx(2400, rel=0.1)


def test_a_known_load_runs_on_behind_an_unknown_one_that_wobbles(trained):
    time = np.arange(len(ANGLE)) / 8000
    heater = 4 * STRANGERS["resistor"] * (1 + 0.01 * np.sin(9 * time)) * (np.abs(time - 4) < 2)
    (fan,) = predict(trained, current_of("fan", ANGLE) + heater).intervals
    assert (fan.label, fan.start, fan.end) == ("fan", 0, 8)


def test_a_known_load_that_pauses_beside_an_unknown_one_is_off(trained):
    pause = np.abs(np.arange(len(ANGLE)) / 8000 - 4) < 1
    timeline = predict(trained, STRANGERS["resistor"] + current_of("fan", ANGLE) * ~pause)
    times = [time for fan in timeline.intervals for time in (fan.start, fan.end)]
    assert times == pytest.approx([0, 3, 5, 8], abs=0.45)


def test_the_papers_mixtures_give_a_model_that_knows_steady_loads(make_toy, tmp_path):
    run = sns_models.train(
        "harmonic", make_toy(mix=PLAIN | {"window": 2.0}), tmp_path, config=SMALL, steps=300
    )
    current = torch.tensor(current_of("fan", 2 * np.pi * np.arange(8000) / 80)).float()
    assert run.network.with_power(current[None])[1][0, 0] > 0.8 * 311 * np.cos(0.3)
    (fan,) = predict(run, current_of("fan", ANGLE)).intervals
    assert (fan.label, fan.watts) == ("fan", pytest.approx(311 * np.cos(0.3), rel=0.05))


@pytest.mark.parametrize("labels", [None, ["fan", "kettle"]])
def test_made_up_and_background_loads_have_their_own_power_as_targets(make_toy, labels):
    config = load_run_config("harmonic", {"data": {"unknown": 0.5}})
    task = WaveformTask(make_toy(mix={"labels": labels} if labels else {}), config)
    given = task.batch(np.arange(200), 0, torch.device("cpu"))
    before = given["current"].clone()
    torch.manual_seed(0)
    batch = task.with_unknown_loads(given)
    assert torch.equal(given["current"], before)
    measured = [watts(current) for current in batch["current"].numpy()]
    assert batch["power"].sum(1).tolist() == pytest.approx(measured, rel=0.01, abs=5)
    assert torch.equal(batch["labels"] > 0, batch["power"] != 0)
    kept = (batch["current"] == before).all(1)
    assert kept.sum() == 100
    assert batch["labels"][kept, -1].any() == bool(labels)

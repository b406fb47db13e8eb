"""The window as a setting, tcn at any period, and the two baselines."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional

import sns_fast
import sns_models
from sns_models.config import load_config_to_resume, load_run_config
from sns_models.finding import find_model
from sns_models.networks.bert4nilm import Bert4Nilm, Bert4NilmSettings
from sns_models.networks.seq2point import Seq2Point, Seq2PointSettings
from sns_models.networks.tcn import Tcn, TcnSettings
from sns_models.power.config import Targets
from sns_models.power.losses import Loss
from sns_models.power.task import PowerTask
from sns_models.power.windows import SCALE, slide, window_for

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("baselines") / "homes.zarr"
    sns_fast.import_power("simulated", path, config={"days": 4})
    return path


@pytest.fixture(scope="module")
def facts(store):
    return PowerTask(store, load_run_config("seq2point", preset="ukdale")).facts


def changed(facts, **values):
    return facts.model_copy(update=values)


def test_kettle_and_microwave_have_the_usual_rules_in_a_new_run(store):
    fitted = PowerTask(store, load_run_config("conv")).facts.appliances
    assert {each.method for each in fitted.values()} == {"at"}
    assert fitted["kettle"].rules["at"] == sns_fast.Rule(2000, min_off=0, min_on=12)
    assert fitted["microwave"].rules["at"] == sns_fast.Rule(200, min_off=30, min_on=12)


def test_a_rule_for_an_appliance_that_is_not_trained_is_refused(store):
    config = load_run_config("conv", preset="ukdale", targets={"at": {"kettle": [500, 0, 1]}})
    with pytest.raises(sns_fast.ConfigError, match="kettle, which is not trained"):
        PowerTask(store, config)


def test_the_command_of_a_released_tcn_still_means_that_run():
    released = {
        "seed": 0,
        "training": {"batch_size": 16, "learning_rate": 6e-3, "steps": 9000, "keep": "best"},
        "network": {"width": 32, "blocks": 8},
        "data": {"remix": 0.75},
        "targets": {"error": "absolute", "filter_status": True},
    }
    resumed = load_config_to_resume(find_model("tcn"), released, None)
    assert (resumed.network.width, resumed.network.step_seconds) == (32, None)
    assert (resumed.data.window, resumed.data.simulated, resumed.targets.usual) == (510, 0, False)
    assert load_config_to_resume(find_model("tcn"), released, None, seed=1).data.window == "auto"


@pytest.mark.parametrize("period", [1, 6, 8, 10, 30, 60, 900])
def test_the_automatic_window_spans_hours(period):
    window = window_for(period, np.ones(100_000, bool))
    assert window >= 510
    assert window * period >= 4 * 3600


def test_the_automatic_window_fits_between_gaps():
    assert window_for(8, np.arange(100_000) % 1500 > 0) == 1024
    assert window_for(8, np.ones(1000, bool)) == 510


@pytest.mark.parametrize(("period", "window"), [(8, 2048), (7, 2001), (60, 510)])
def test_tcn_sees_two_hours_away_at_any_period(facts, period, window):
    torch.manual_seed(0)
    network = Tcn(
        TcnSettings(width=4, blocks=4, step_seconds=60),
        changed(facts, period=period, window=window, margin=15),
    )
    aggregate = torch.rand(1, window, requires_grad=True)
    power, logits = network(aggregate)
    assert power.shape == logits.shape == (1, window - 30, 3)
    logits[0, 0].sum().backward()
    assert aggregate.grad[0, 15 + 7200 // period :].count_nonzero() > 100


def test_a_window_that_a_network_cannot_read_is_refused(store, tmp_path):
    for model, data, advice in [
        ("conv", {"window": 500}, "270, 278"),
        ("gru", {"margin": 0}, "margin of 15"),
        ("bert4nilm", {"window": 481}, "even"),
        ("tcn", {"window": 30}, "leaves nothing"),
    ]:
        with pytest.raises(sns_fast.ConfigError, match=advice):
            sns_models.train(model, store, tmp_path, config={"data": data}, steps=1)


def test_the_baselines_have_the_papers_sizes(facts):
    with torch.device("meta"):
        seq2point = Seq2Point(Seq2PointSettings(), facts)
        bert = Bert4Nilm(Bert4NilmSettings(), changed(facts, window=480, margin=0))
    shapes = [tuple(layer.weight.shape) for layer in seq2point.convolutions[::2]]
    assert shapes == [(30, 1, 10), (30, 30, 8), (40, 30, 6), (50, 40, 5), (50, 50, 5)]
    assert seq2point.dense.weight.shape == (1024, 50, 599 - 29)
    assert bert.positions.shape == (240, 256)
    assert round(sum(p.numel() for p in bert.parameters()) / 1e6, 1) == 1.9


def test_seq2point_gives_the_values_of_one_window_for_each_point(facts):
    torch.manual_seed(0)
    network = Seq2Point(Seq2PointSettings(dense=8), facts).eval()
    aggregate = np.random.default_rng(0).uniform(0, 3000, 1200).astype(np.float32)
    points = [0, 1, 298, 454, 455, 700, 1199]
    windows = torch.from_numpy(np.pad(aggregate, 299, "edge")).unfold(0, 599, 1)[points]
    with torch.no_grad():
        standardized = (windows - facts.aggregate_mean) / facts.aggregate_spread
        flat = network.convolutions(standardized[:, None]).flatten(1)
        hidden = functional.linear(flat, network.dense.weight.flatten(1), network.dense.bias)
        expected = network.means + network.spreads * network.output(hidden.relu())
    assert np.ptp(expected.numpy(), axis=0).min() > 1
    assert slide(network, aggregate, 3)[0, points] == pytest.approx(expected.numpy(), abs=0.05)


def test_the_loss_of_bert4nilm_is_its_four_terms(facts):
    fridge = facts.appliances["fridge"].model_copy(update={"ceiling": 200.0})
    loss = Loss(Targets(weight=0, error="bert4nilm"), changed(facts, appliances={"kettle": fridge}))
    series = [[20.0, 100, 60, 500], [0.0] * 4, [0.0, 120, 0, math.nan], [0.0, 1, 0, math.nan]]
    ours, theirs = np.array([0.1, 0.5, 0.3]), np.array([0, 0.6, 0])
    p, q = (np.exp(10 * x) / np.exp(10 * x).sum() for x in (theirs, ours))
    squared, divergence = ((ours - theirs) ** 2).sum(), (p * np.log(p / q)).sum()
    # At the threshold of 50 W, the first two are right and the third is wrongly ON.
    margin, absolute = 2 * math.log(1 + 1 / math.e) + math.log(1 + math.e), 0.1 + 0.3
    found = loss(*torch.tensor(series)[:, None, :, None]).item()
    assert found == pytest.approx((squared + divergence + margin + absolute) / 3, rel=1e-5)


def test_bert4nilm_learns_from_the_hidden_quarter_of_a_window_alone(store):
    task, seen = PowerTask(store, load_run_config("bert4nilm", preset="ukdale")), []
    power = torch.full((8, 480, 3), 30 / SCALE, requires_grad=True)

    def network(aggregate):
        seen.append(aggregate.isnan())
        return power, torch.zeros_like(power)

    torch.manual_seed(0)
    task.loss(network, task.batch(np.arange(8), 0, CPU)).backward()
    assert seen[0].float().mean() == pytest.approx(0.25, abs=0.03)
    assert torch.equal(power.grad.any(2), seen[0])


@pytest.mark.parametrize(
    ("model", "config"),
    [
        ("seq2point", {"network": {"dense": 8}, "data": {"window": 157, "margin": 20}}),
        ("bert4nilm", {"network": {"width": 8, "layers": 1}, "data": {"window": 64}}),
    ],
)
def test_a_baseline_learns_and_predicts(store, tmp_path, model, config):
    config = config | {"training": {"learning_rate": 0.01}}
    run = sns_models.train(model, store, tmp_path, preset="ukdale", config=config, steps=60)
    assert run.outcome.history[-1].training_loss < run.outcome.history[0].training_loss
    found = sns_models.predict(tmp_path, np.linspace(100, 2000, 300))
    assert found.power["fridge"].shape == (300,)
    assert np.isfinite(found.power["fridge"]).all()

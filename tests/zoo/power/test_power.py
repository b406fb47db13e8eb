import json

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import sns_fast
import sns_models
from sns_fast.toolkit import score_power, score_status, stretches
from sns_models.config import load_run_config
from sns_models.networks.conv import Conv
from sns_models.networks.gru import Gru
from sns_models.networks.tcn import Tcn, floor_of
from sns_models.power.task import PowerTask
from sns_models.power.windows import slide
from tests.power.conftest import assert_equal
from tests.support.power_stores import store_of

SMALL = {"network": {"width": 8}, "training": {"batch_size": 16, "learning_rate": 0.01}}
TCN_REMIX = sns_models.MODELS["tcn"].config["data"]["remix"]
CPU = torch.device("cpu")


def task_of(store, **options):
    return PowerTask(store, load_run_config("conv", **options))


@pytest.fixture(scope="module")
def trained(tmp_path_factory, simulated):
    return sns_models.train(
        "conv", simulated, tmp_path_factory.mktemp("conv"), preset="ukdale", config=SMALL, steps=500
    )


def test_predict_bins_readings_as_the_training_store_did(tmp_path):
    """A logger that writes only changes is silent for 20 minutes at a time."""
    seconds = np.cumsum(np.tile([60] * 9 + [1200], 100))
    watts = np.tile([100.0, 200], 500)
    table = pl.DataFrame({"time": 1_400_000_040 + seconds, "aggregate": 50 + watts, "fan": watts})
    table.write_csv(tmp_path / "a.csv")
    sns_fast.import_power(tmp_path.glob("*.csv"), tmp_path / "s", config={"hold": 3600})
    run = sns_models.train("conv", tmp_path / "s", tmp_path / "r", config=SMALL, steps=2)
    assert run.outcome.examples == 2 * task_of(tmp_path / "s").examples < 2 * 16
    found = sns_models.predict(run, tmp_path / "a.csv")
    assert len(found.aggregate) > 2800
    assert np.isfinite(found.power["fan"]).all()


def test_the_networks_have_the_papers_shapes(simulated):
    config, facts = load_run_config("gru"), task_of(simulated, preset="ukdale").facts
    gru, conv = Gru(config.network, facts), Conv(load_run_config("conv").network, facts)
    assert sum(parameter.numel() for parameter in gru.parameters()) == 246_302
    assert conv.encoder(torch.zeros(2, 1, 510)).shape == (2, 256, 60)
    assert (conv.decoder.in_channels, conv.decoder.out_channels) == (512, 32)
    for network in (gru, conv):
        assert [output.shape for output in network(torch.zeros(2, 510))] == [(2, 480, 3)] * 2


@pytest.mark.parametrize("random_offsets", [False, True])
def test_no_window_leaves_the_training_part_or_spans_a_gap(tmp_path, random_offsets):
    count = np.arange(1.0, 10_001)
    gapped = np.where((count > 3000) & (count <= 3100), 0, count)
    task = task_of(
        store_of(
            tmp_path, {"aggregate": "W", "fridge": "W"}, a={"aggregate": gapped, "fridge": count}
        ),
        data={"random_offsets": random_offsets},
    )
    early, late = task.facts.bounds["a"]
    assert (early - 1_400_000_040, late - early) == (8000 * 60, 1000 * 60)
    assert task.facts.appliances["fridge"].mean == pytest.approx(gapped[:8000].sum() / 7900)
    first, second = (task.batch(np.arange(task.examples), epoch, CPU) for epoch in (0, 1))
    assert (first["aggregate"].diff() == 1).all()
    assert first["aggregate"].max() <= 8000
    assert torch.equal(first["power"][:, :, 0], first["aggregate"][:, 15:495])
    assert torch.equal(first["aggregate"], second["aggregate"]) != random_offsets


@pytest.mark.parametrize("weight", [0, 0.3, 1])
def test_the_loss_is_equation_15_over_the_known_appliances(simulated, weight):
    task = task_of(simulated, data={"houses": [5, 2]}, targets={"weight": weight, "usual": False})
    batch = task.batch(np.arange(task.examples), 0, CPU)
    known = batch["power"].isfinite()
    assert not known[-1, :, list(task.facts.appliances).index("microwave")].any()
    assert {name: f.method for name, f in task.facts.appliances.items()} == {
        "dishwasher": "at", "fridge": "at", "kettle": "auto",
        "microwave": "auto", "washing_machine": "at"
    }  # fmt: skip
    power, logits = torch.randn(2, *known.shape)

    def network(inputs):
        aggregate = batch["aggregate"]
        assert torch.allclose(inputs * 2000 + aggregate.mean(1, keepdim=True), aggregate, atol=0.01)
        return power, logits

    classification = metrics.log_loss(batch["status"][known], logits[known].sigmoid().double())
    regression = metrics.mean_squared_error(batch["power"][known] / 2000, power[known])
    assert task.loss(network, batch).item() == pytest.approx(
        weight * classification + (1 - weight) * regression / 0.0066, rel=1e-4
    )


@given(rows=st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=30))
def test_the_scores_equal_scikit_learns(rows):
    truth, level = map(np.array, zip(*rows, (True, 4), (False, 1), strict=True))
    found, power = score_status(truth, level > 2, level), score_power(truth * 4.0, level)
    expected = metrics.precision_recall_fscore_support(truth, level > 2, average="binary")[:3]
    assert (found.precision, found.recall, found.f1) == pytest.approx(expected)
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth, level))
    assert power.mae == pytest.approx(metrics.mean_absolute_error(truth * 4, level))
    assert power.energy_error == pytest.approx(abs(level.sum() / (4 * truth.sum()) - 1))


def test_it_learns_and_reports_seen_and_unseen_houses_apart(trained, models, simulated):
    result = models("evaluate", trained.path, "--json")
    assert (result["houses"], result["seen"], result["unseen_houses"]) == (
        ["house_2", "house_5"],
        True,
        ["house_1"],
    )
    for scores in (result["appliances"], result["unseen"]):
        for name in ("dishwasher", "fridge"):
            score = scores[name]
            assert score["f1"] > score["baseline"]["f1"] + 0.1
            assert score["mae"] < score["baseline"]["mae"]
            assert score["method"] == "at"
            assert score["status_from_power"]["f1"] is not None
            assert score["power_from_status"]["mae"] > 0
    data = sns_fast.open_households(simulated)
    assert (
        result["unseen"]["fridge"]["samples"]
        == np.isfinite(data["house_1"].observed("fridge")).sum()
    )
    assert result["appliances"]["fridge"]["samples"] == pytest.approx(2 * 3 * 1440, rel=0.06)
    assert "simulated" in models("evaluate", trained.path)
    assert (trained.path / "report.html").read_text().count("data:image/png") == 3
    assert "learnt other labels" in models("evaluate", trained.path, "--method", "mp", status=1)


@pytest.mark.parametrize(("weight", "untrained"), [(0, "status"), (1, "power")])
def test_an_untrained_head_is_never_used(simulated, tmp_path, weight, untrained):
    run = sns_models.train(
        "conv", simulated, tmp_path, config=SMALL | {"targets": {"weight": weight}}, steps=10
    )
    aggregate = sns_fast.open_households(simulated)["house_1"].aggregate[:900]

    def outputs():
        series = sns_models.predict(run, aggregate)
        return (
            sns_models.evaluate(run, report=False),
            series.power["fridge"].tobytes(),
            series.status["fridge"].tobytes(),
        )

    before = outputs()
    torch.nn.init.normal_(getattr(run.network, untrained).weight, std=10)
    assert outputs() == before
    score = before[0].appliances["fridge"]
    assert score.status_from == score.power_from != f"{untrained} head"
    assert (score.status_from_power is None, score.power_from_status is None) == (
        weight == 1,
        weight == 0,
    )


class Echo(torch.nn.Linear):
    window, margin, centred, seamless = 510, 15, True, False

    def forward(self, aggregate):
        return (aggregate[:, 15:495, None],) * 2


@pytest.mark.parametrize("size", [1, 479, 481, 3000])
def test_any_length_is_predicted_in_place_with_no_seam(size):
    ramp = np.arange(size, dtype=np.float32)
    ramp[size // 2] += 5000
    error = slide(Echo(1, 1), ramp, 1)[0, :, 0] - ramp
    # Each window takes away its own mean, which without fading would jump by 240 W at each hop.
    assert np.isfinite(error).all()
    assert np.abs(np.diff(error)).max(initial=0) < 5


def test_predict_keeps_gaps_and_writes_series(trained, models, simulated, tmp_path):
    house = sns_fast.open_households(simulated)["house_1"]
    watts = np.nan_to_num(house.aggregate[:3000])
    watts[1000:1100] = 0
    pl.DataFrame(
        {"time": house.time[:3000].astype("datetime64[ms]"), "Power (W)": watts}
    ).write_csv(tmp_path / "meter.csv")
    totals = models("predict", trained.path, "meter.csv", "--out", "out.csv", "--json")
    table = pl.read_csv(tmp_path / "out.csv", try_parse_dates=True)
    assert table["time"].dt.epoch("s")[0] == house.start
    for column in ("aggregate", "fridge_power", "dishwasher_status"):
        assert np.array_equal(table[column].is_null(), watts == 0)
    assert totals["appliances"]["fridge"]["kwh"] == pytest.approx(
        table["fridge_power"].sum() / 60_000, rel=1e-3
    )
    assert_equal(
        sns_models.predict(trained, watts).status["fridge"], table["fridge_status"].to_numpy()
    )
    assert "kWh" in models("predict", trained.path, "meter.csv", "--out", "out.png")
    assert "flip does not apply" in models("predict", trained.path, "meter.csv", "--flip", status=1)


def test_a_trained_house_is_known_under_another_name_and_a_namesake_is_not(
    trained, simulated, tmp_path
):
    data = sns_fast.open_households(simulated)
    for name, source in (("renamed", "house_2"), ("house_2", "house_1")):
        columns = {
            "time": data["house_2"].time.astype("datetime64[ms]"),
            "aggregate": data[source].aggregate,
        }
        pl.DataFrame(columns | data[source].power).write_parquet(tmp_path / f"{name}.parquet")
    sns_fast.import_power(sorted(tmp_path.glob("*.parquet")), tmp_path / "store")
    result = sns_models.evaluate(trained, tmp_path / "store", report=False)
    assert (result.houses, result.seen, result.unseen_houses) == (["renamed"], True, ["house_2"])
    assert result.appliances["fridge"].samples == pytest.approx(3 * 1440, rel=0.1)


def test_a_sweep_with_a_method_that_lacks_values_trains_nothing(simulated, tmp_path):
    options = {"config": {"targets": {"usual": False}}, "methods": ["mp", "at"], "steps": 1}
    with pytest.raises(sns_fast.ConfigError, match="no activation times for kettle"):
        sns_models.sweep("conv", simulated, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_validation_needs_an_aggregate(tmp_path):
    aggregate = np.where((np.arange(6000) > 4700) & (np.arange(6000) < 5500), np.nan, 200)
    with pytest.raises(sns_fast.StoreError, match="no validation data"):
        task_of(store_of(tmp_path, a={"aggregate": aggregate, "fridge": np.ones(6000)}))


def test_the_papers_protocol_on_simulated_houses(tmp_path):
    sns_fast.import_power("simulated", tmp_path / "s", preset="paper", config={"days": 8})
    config = {"network": {"width": 4}, "training": {"epochs": 2}}
    run = sns_models.train("gru", tmp_path / "s", tmp_path / "run", preset="paper", config=config)
    assert list(run.facts.bounds) == ["house_1", "house_2", "house_5"]
    assert [point.learning_rate for point in run.outcome.history] == [1e-4] * 2
    result = sns_models.evaluate(run, report=False)
    assert (result.houses, len(result.appliances), result.unseen) == (["house_1"], 3, {})


def test_a_store_that_will_not_do_is_named(models, simulated, toy, trained, tmp_path):
    assert "not waveforms" in models("train", "cold-small", simulated, "--out", "run", status=1)
    assert "not household power" in models("train", "conv", toy, "--out", "run", status=1)
    short = store_of(tmp_path, a={"aggregate": np.ones(600), "fridge": np.ones(600)})
    assert "510 samples without a gap" in models("train", "conv", short, "--out", "run", status=1)
    assert "no preset" in models(
        "train", "cold", toy, "--out", "run", "--preset", "ukdale", status=1
    )
    sns_fast.import_power("simulated", tmp_path / "slow", period=300)
    assert "period is 300 s" in models("evaluate", trained.path, "slow", status=1)


def test_a_sweep_writes_the_papers_tables_and_resumes(models, simulated, tmp_path):
    (tmp_path / "c.toml").write_text("[network]\nwidth = 2\n[data]\nappliances = ['fridge']")
    command = (
        "sweep",
        "conv",
        simulated,
        "--out",
        "out",
        "--preset",
        "ukdale",
        "--config",
        "c.toml",
        "--steps",
        2,
    )
    models(*command, "--methods", "mp,at", "--weights", "0,1")
    first = {
        path: path.stat().st_mtime_ns for path in tmp_path.glob("out/runs/*/weights.safetensors")
    }
    assert len(first) == 3
    output = models(*command, "--methods", "mp,at", "--weights", "0,1", "--seeds", "0,1")
    assert {path: path.stat().st_mtime_ns for path in first} == first
    assert [line[:12] for line in output.splitlines() if line.startswith("###")] == [
        "### Table 6:", "### Table 7:", "### Table 9:", "### Table 10"
    ]  # fmt: skip
    cells = json.loads((tmp_path / "out/scores.json").read_text())["cells"]
    assert all(cell["scores"]["appliances"]["fridge"]["method"] == cell["method"] for cell in cells)
    errors = [
        c["scores"]["unseen"]["fridge"]["mae"]
        for c in cells
        if (c["weight"], c["method"]) == (1, "at")
    ]
    assert (
        f"| unseen | at | conv | {np.mean(errors):.1f} ± {np.std(errors, ddof=1):.1f} |" in output
    )
    assert (tmp_path / "out/1-fridge.png").exists()


def test_a_preset_keeps_the_rest_of_a_models_own_sections():
    config = load_run_config("tcn", preset="ukdale")
    assert (config.data.held_out, config.data.remix) == (["1"], TCN_REMIX)
    assert load_run_config("tcn", preset="paper").targets.error == "absolute"
    for model in ("conv", "gru"):
        config = load_run_config(model, preset="ukdale")
        assert (config.data.remix, config.targets.error) == (0, "squared")
        assert not config.targets.filter_status


def test_the_absolute_error_can_replace_the_squared(simulated):
    task = task_of(simulated, targets={"weight": 0, "error": "absolute"})
    batch = task.batch(np.arange(task.examples), 0, CPU)
    known, power = batch["power"].isfinite(), torch.rand(batch["power"].shape)
    watts = metrics.mean_absolute_error(batch["power"][known], 2000 * power[known])
    assert task.loss(lambda _: (power, power), batch).item() == pytest.approx(watts / 200, rel=1e-4)


@pytest.mark.parametrize("span", [1, 9, 33, 129])
def test_the_floor_is_the_greatest_of_the_least_values_nearby(span):
    watts = np.random.default_rng(0).normal(size=(2, 512)).cumsum(1)
    nearby = (np.arange(512)[:, None] + np.arange(span) - span // 2).clip(0, 511)
    expected = watts[:, nearby].min(2)[:, nearby].max(2)
    assert np.array_equal(floor_of(torch.from_numpy(watts), span), expected)


def test_tcns_power_is_gated_by_its_status(simulated):
    facts = task_of(simulated, preset="ukdale").facts
    network = Tcn(load_run_config("tcn").network, facts)
    torch.nn.init.zeros_(network.head.weight)
    network.head.bias.data[:3] = torch.tensor([-30, 0, 30])
    power, logits = network(torch.randn(2, 510))
    assert power.shape == logits.shape == (2, 480, 3)
    on = np.array([fitted.levels["at"].on_power for fitted in facts.appliances.values()])
    assert np.allclose(2000 * power.detach().numpy(), on * [0, 0.5, 1], atol=0.01)


def test_tcn_learns_and_predicts_runs_that_the_rule_allows(simulated, tmp_path):
    config = {"network": {"width": 8, "blocks": 4}}
    run = sns_models.train("tcn", simulated, tmp_path, preset="ukdale", config=config, steps=400)
    result = sns_models.evaluate(run, report=False)
    for scores in (result.appliances, result.unseen):
        for name in ("dishwasher", "fridge"):
            assert scores[name].f1 > scores[name].baseline.f1 + 0.1
            assert scores[name].mae < scores[name].baseline.mae_of_zero
    aggregate = sns_fast.open_households(simulated)["house_1"].aggregate
    series = sns_models.predict(run, aggregate)
    assert np.array_equal(np.isnan(series.status["dishwasher"]), np.isnan(aggregate))
    assert np.diff(stretches(series.status["dishwasher"] == 1)).min() >= 30


def test_tcn_is_swept_and_tuned(simulated, tmp_path):
    options = {"preset": "ukdale", "config": {"network": {"width": 2, "blocks": 1}}, "steps": 2}
    swept = sns_models.sweep(
        "tcn", simulated, tmp_path / "sweep", methods=["at"], weights=[0, 1], **options
    )
    scores = [cell.scores.appliances["fridge"] for cell in swept.cells]
    assert [(score.status_from, score.power_from) for score in scores] == [
        ("power head", "power head"),
        ("status head", "status head"),
    ]
    study = sns_models.tune("tcn", simulated, tmp_path / "study", trials=1, **options)
    assert set(study.best.settings["network"]) == {"width", "blocks"}
    assert load_run_config("tcn", study.best_config).data.remix == TCN_REMIX

import json
import re
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.metrics import f1_score

import sns_fast
import sns_models
from sns_fast import tune_threshold
from sns_fast.toolkit import f1
from tests.support.archives import pack
from tests.support.signals import arrays_of, write_audio
from tests.zoo.conftest import TINY, home


@given(data=st.data(), shape=array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=9))
def test_f1_equals_scikit_learns(data, shape):
    truth, predicted = data.draw(arrays(bool, shape)), data.draw(arrays(bool, shape))
    assert f1(truth, predicted, 1).mean() == pytest.approx(
        f1_score(truth, predicted, average="samples", zero_division=1)
    )
    assert f1(truth, predicted, 0) == pytest.approx(
        f1_score(truth, predicted, average=None, zero_division=1)
    )


def test_the_threshold_lies_between_the_classes():
    truth = np.array([[True, False], [False, True]])
    assert tune_threshold(truth, np.array([[0.905, 0.695], [0.3, 0.95]])) == (0.8, 1)


def test_the_threshold_of_a_flat_curve_does_not_follow_the_luck_of_the_examples():
    def tuned(seed):
        rng = np.random.default_rng(seed)
        probability = np.ones((1000, 4))
        probability[:, 0] = rng.uniform(0.3, 0.7, 1000)
        return tune_threshold(rng.random((1000, 4)) < probability, probability)[0]

    # Naming the fourth label wrongly costs 1/7, as missing it does, so even odds are the best.
    assert [tuned(seed) for seed in range(20)] == pytest.approx([0.5] * 20, abs=0.07)


@pytest.fixture(scope="module")
def half_trained(tmp_path_factory, toy):
    return sns_models.train(
        "cold-small", toy, tmp_path_factory.mktemp("half"), config=TINY, steps=4
    )


def test_every_score_equals_scikit_learns(half_trained, toy):
    result, plain = sns_models.evaluate(half_trained, report=False), arrays_of(toy)

    def probabilities(split):
        with torch.no_grad():
            return (
                half_trained.network(torch.from_numpy(plain[f"{split}/current"])).sigmoid().numpy()
            )

    devices = len(set(plain["signatures/device"][plain["signatures/split"] == 1]))
    validation = plain["validation/labels"] > 0, probabilities("validation")
    assert result.threshold == tune_threshold(*validation, devices=devices)[0]
    busy, claimed = plain["test/labels"].any(axis=1), probabilities("test") > result.threshold
    truth, predicted = plain["test/labels"][busy], claimed[busy]
    assert (result.empty, result.false_alarms) == ((~busy).sum(), claimed[~busy].any(axis=1).sum())

    def score(average, rows=slice(None), predicted=predicted):
        return pytest.approx(
            f1_score(truth[rows], predicted[rows], average=average, zero_division=0)
        )

    assert 0.5 < result.f1 < 0.99
    assert (result.f1, result.macro_f1) == (score("samples"), score("macro"))
    assert result.baseline_f1 == score("samples", predicted=np.ones_like(truth))
    assert [label.f1 for label in result.labels.values()] == score(None)
    assert [label.support for label in result.labels.values()] == truth.sum(axis=0).tolist()
    signature, start, stop = (
        plain[f"test/{name}"][busy] for name in ("signature", "start", "stop")
    )
    switches = (signature >= 0) & ((start > 0) | (stop < 4000))
    assert result.steady.f1 == score("samples", ~switches.any(axis=1))
    assert result.switching.f1 == score("samples", switches.any(axis=1))
    label = plain["signatures/label"][signature]
    switching = np.array([(switches & (label == n)).any(axis=1) for n in range(3)]).T
    assert result.switching.recall == pytest.approx(predicted[switching].mean())
    assert result.steady.recall == pytest.approx(predicted[(truth > 0) & ~switching].mean())
    for w, part in result.by_w.items():
        assert part.f1 == score("samples", truth.sum(axis=1) == w)
        assert part.baseline_f1 == pytest.approx(2 * w / (w + 3))
    assert result.f1 == pytest.approx(
        sum(p.f1 * p.examples for p in result.by_w.values()) / busy.sum()
    )


def test_it_says_whether_test_devices_were_seen(models, run, make_toy):
    assert "None of the 9 test devices were seen in training" in models("evaluate", run)
    other = models("evaluate", run, make_toy(seed=5), "--json")
    assert 0 < other["devices_seen"] <= other["devices"] == 9
    assert "themselves trained on" in other["notes"][-1]


def test_the_report_stands_alone_and_keeps_text_as_text(run, toy, tmp_path):
    data = shutil.copytree(toy, tmp_path / "<b>&.zarr")
    result = sns_models.evaluate(run, data, report=tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text()
    assert [source[:15] for source in re.findall(r'(?:src|href)="(.*?)"', html)] == [
        "data:image/png;"
    ] * 5
    assert f"{result.f1:.3f}" in html
    assert "&lt;b&gt;&amp;" in html
    assert "<b>" not in html


def test_another_rate_or_changed_data_are_refused(run, toy, tmp_path):
    config = {
        "normalize": {"rate": 2000},
        "mix": {"labels": ["fan", "kettle", "laptop"]},
        "simulator": {"devices": 3},
    }
    sns_fast.generate(tmp_path / "slow", config=config, examples=10)
    with pytest.raises(sns_models.RunError, match="rate is 2000"):
        sns_models.evaluate(run, tmp_path / "slow")
    record = shutil.copytree(run, tmp_path / "run") / "run.json"
    for place, cause in (
        (tmp_path / "slow", "no longer what"),
        (tmp_path / "gone", "no longer at"),
    ):
        record.write_text(
            json.dumps(json.loads((run / "run.json").read_text()) | {"data": str(place)})
        )
        with pytest.raises(sns_models.RunError, match=cause):
            sns_models.evaluate(tmp_path / "run")


@pytest.mark.parametrize("zipped", [False, True])
def test_plaids_mixtures_are_labelled_from_their_indexes(run, tmp_path, zipped):
    """At 60 Hz a window of 50 cycles lasts 25,000 samples."""

    def entry(*appliances):
        described = [
            dict(zip(("type", "on", "off"), fields, strict=False)) for fields in appliances
        ]
        return {
            "appliances": described,
            "header": {"sampling_frequency": "30000Hz"},
            "instances": {"length": "99s"},
        }

    metas = {
        "1": entry(
            ("Fan", "[0 75000]", "[25000 100000]"),
            ("Water kettle", "[25000]"),
            ("Iron solder", "[0]", "[9]"),
        ),
        "2": entry(("Laptop", "[48000]", "[75000]")),
        "3": entry(("Fan", "[0]", "[100]")),
    }
    samples = {
        0: [],
        1: [("fan", 0, 25_000), ("fan", 75_000, 100_000), ("kettle", 25_000, 10**9)],
        2: [("laptop", 48_000, 75_000)],
    }
    (tmp_path / "aggregated").mkdir()
    (tmp_path / "metadata_aggregated.json").write_text(json.dumps(metas))
    for number, spans in samples.items():
        on = [(label, begin / 30_000, end / 30_000) for label, begin, end in spans]
        signals = home(on, seconds=100_600 / 30_000, rate=30_000, frequency=60)
        np.savetxt(
            tmp_path / f"aggregated/{number}.csv", np.column_stack(signals[::-1]), "%.3f", ","
        )
    if zipped:
        pack(tmp_path / "aggregated", tmp_path / "aggregated.zip")
    result = sns_models.evaluate(
        run, tmp_path / "aggregated.zip" if zipped else tmp_path, report=False
    )
    assert {name: label.support for name, label in result.labels.items()} == {
        "fan": 2,
        "kettle": 3,
        "laptop": 1,
    }
    assert {w: part.examples for w, part in result.by_w.items()} == {1: 4, 2: 1}
    assert result.f1 == 1
    assert "not scored on: soldering_iron" in " ".join(result.notes)
    assert "1 listed file(s) are absent, and 1 have no entry" in " ".join(result.notes)
    assert "3 window(s) with nothing on, 0 with a false alarm" in " ".join(result.notes)


def test_a_manifest_with_several_labels_to_a_file(models, run, tmp_path):
    for name, labels in (("a", ("fan", "laptop")), ("b", ("fan", "kettle"))):
        voltage, current = home([(label, 0, 9) for label in labels], seconds=2.1)
        write_audio(tmp_path / f"lab/{name}.flac", [voltage / 400, current / 20], 8000)
    (tmp_path / "lab/bad.flac").touch()
    seen = sns_models.load_run(run).facts.devices[0]
    rows = ["a.flac,Fan + Laptop,x+y", "b.flac,fan,x", f"b.flac,kettle,{seen}", "bad.flac,fan,x"]
    text = "file,labels,device,voltage_scale,current_scale\n" + "".join(
        f"{row},400,20\n" for row in rows
    )
    (tmp_path / "lab/manifest.csv").write_text(text)
    result = models("evaluate", run, "lab", "--report", "lab.html", "--json")
    assert (result["f1"], result["examples"], list(result["by_w"])) == (1, 4, ["2"])
    assert "bad.flac" in result["notes"][0]
    assert (result["devices_seen"], result["devices"]) == (1, 3)
    assert ".html" in models("evaluate", run, "--report", run / "weights.safetensors", status=1)

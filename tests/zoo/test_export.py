import copy
import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy.signal import resample
from sklearn.metrics import f1_score

import sns_fast
import sns_models
from sns_fast.toolkit import lock_cycles
from sns_models.exporting.contents import BATCH, PROBES, Contents, Port
from sns_models.exporting.conversion import NotExportable, compare, convert
from sns_models.exporting.power import power_contents
from sns_models.power.windows import slide
from tests.support.manual import ROOT

# One small model for each class of network.
SMALL = {
    "harmonic": {"members": 1, "edge_blocks": 1, "level_blocks": 1},
    "conv": {"width": 4},
    "gru": {"width": 4},
    "tcn": {"width": 4, "blocks": 2},
    "seq2point": {"dense": 4},
    "bert4nilm": {"width": 4, "layers": 1},
}
MINE = """
import torch, sns_models

class Mine(sns_models.WaveformNetwork):
    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.layer = torch.nn.Linear(80, len(facts.labels))

    def forward(self, current):
        return self.layer(current.view(len(current), -1, 80).mean(1))
"""
BRIEF = {"steps": 2, "batch_size": 4, "validation_examples": 16}


def answers(file, values):
    session = onnxruntime.InferenceSession(file)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {session.get_inputs()[0].name: values}), strict=True))


def metadata(file):
    entries = onnxruntime.InferenceSession(file).get_modelmeta().custom_metadata_map
    return {key: json.loads(value) for key, value in entries.items()}


def contents_of(module, *shape):
    probes = torch.randn(PROBES, *shape, generator=torch.Generator().manual_seed(0))
    port = Port(name="x", shape=[BATCH, *shape], meaning="")
    return Contents(module.eval(), port, [], [Port(name="y", shape=[], meaning="")], [], {}, probes)


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    return sns_models.export(run, tmp_path_factory.mktemp("export") / "cold.onnx")


def test_every_network_of_the_zoo_is_exported_here():
    tested = {sns_models.MODELS[name].load() for name in [*SMALL, "cold-small"]}
    assert tested == {model.load() for model in sns_models.MODELS.values()}


def test_the_file_alone_scores_as_evaluate_does(exported, run, toy):
    dataset = sns_fast.open_dataset(toy)
    test = dataset["test"][:]
    on = answers(exported.file, test.current)["on"]
    assert metadata(exported.file)["labels"] == dataset.labels
    scored = test.labels.any(axis=1)
    f1 = f1_score(test.labels[scored], on[scored], average="samples")
    assert f1 > 0.9
    assert f1 == pytest.approx(sns_models.evaluate(run, report=False).f1, abs=2e-3)


def test_the_file_is_standard_and_names_no_folder(exported, run):
    onnx.checker.check_model(exported.file, full_check=True)
    data = onnx.load(exported.file).SerializeToString()
    for private in (ROOT, run, "site-packages"):
        assert str(private).encode() not in data


def test_a_users_own_network_is_exported_when_its_file_is_named(toy, tmp_path, models):
    (tmp_path / "mine.py").write_text(MINE)
    models("train", "mine.py:Mine", toy, "--out", "run", "--steps", 2)
    assert "--model" in models("export", "run", "--out", "mine.onnx", status=1)
    models("export", "run", "--out", "mine.onnx", "--model", "mine.py:Mine")
    found = answers("mine.onnx", sns_fast.open_dataset(toy)["test"][:7].current)
    assert {name: values.shape for name, values in found.items()} == {
        "probability": (7, 3),
        "on": (7, 3),
    }


def test_harmonic_takes_any_batch_size_and_gives_watts(toy, tmp_path, models):
    config = {"network": SMALL["harmonic"], "training": BRIEF}
    run = sns_models.train("harmonic", toy, tmp_path / "run", config=config)
    report = models("export", "run", "--out", "model.onnx", "--json")
    assert [port["name"] for port in report["outputs"]] == ["probability", "on", "power", "unknown"]
    for size in (1, 2, 37):
        current = sns_fast.open_dataset(toy)["test"][:size].current
        found = answers("model.onnx", current)
        with torch.no_grad():
            logits, watts = run.network.with_power(torch.from_numpy(current))
        same = np.isclose(found["probability"], logits.sigmoid(), atol=1e-4).all(axis=1)
        same &= np.isclose(found["power"], watts.numpy() * found["on"], atol=0.5).all(axis=1)
        # A looped load repeats its edges, and of two equal ones each runtime may take another.
        assert same.mean() > 0.9


@pytest.mark.parametrize("name", [name for name in SMALL if name != "harmonic"])
def test_a_power_model_takes_plain_watts(name, simulated, tmp_path):
    config = {"network": SMALL[name], "training": {"steps": 2, "batch_size": 4}}
    run = sns_models.train(name, simulated, tmp_path / "run", config=config)
    file = sns_models.export(run, tmp_path / "model.onnx").file
    window, margin = metadata(file)["input"]["shape"][1], metadata(file)["details"]["margin_steps"]
    aggregate = sns_fast.open_households(simulated)["house_1"].aggregate[: window - 2 * margin]
    found = answers(file, np.pad(aggregate, margin, "edge")[None])
    watts, logits = slide(run.network, aggregate, len(run.facts.appliances))
    watts = watts.clip(0)
    capped = watts * np.minimum(aggregate / np.maximum(watts.sum(1), 1e-6), 1)[:, None]
    np.testing.assert_allclose(found["power"][0], capped, atol=0.5)
    if "probability" in found:
        np.testing.assert_allclose(found["probability"][0], 1 / (1 + np.exp(-logits)), atol=1e-3)


def test_the_stated_preparation_gives_what_the_model_was_trained_on(exported, run):
    """Follows the metadata's words, with SciPy, on a flat-topped 60 Hz grid of 170 V peak."""
    details = metadata(exported.file)["details"]
    assert details["correct_distortion"]
    samples, fine = details["samples_per_cycle"], 3600

    def grid(x):
        return np.cos(x) - 0.025 * np.cos(3 * x - 0.5) + 0.015 * np.cos(5 * x + 1)

    def load(x):
        return 6 * grid(x) + 0.8 * np.sin(x) + 2 * np.cos(x - 0.1) ** 15

    angle = 2 * np.pi * 60 * np.arange(24_000) / 12_000 + 1
    recording = sns_fast.Recording(170 * grid(angle), load(angle), 12_000, "", "")
    settings = sns_models.load_run(run).facts.normalization
    ours = next(lock_cycles(recording, settings)).current[60]

    x, dense = (2 * np.pi * np.arange(count) / count for count in (samples, fine))
    i = load(x) * 170 / details["reference_peak_volts"]
    area = np.maximum(grid(dense) - grid(dense).max() + 0.02, 0)
    crest = np.average((dense + np.pi) % (2 * np.pi) - np.pi, weights=area)
    away = np.degrees(np.abs((x + np.pi / 2) % np.pi - np.pi / 2))
    y = x + crest * (1 + np.cos(np.pi * np.clip((away - 25) / 35, 0, 1))) / 2
    a, b = 2 * np.mean(i * np.cos(x)), 2 * np.mean(i * np.sin(x))
    moved = np.interp(y, dense, resample(i, fine), period=2 * np.pi)
    theirs = moved - a * (grid(y) - np.cos(x)) - b * (np.sin(y) - np.sin(x))
    theirs += (a - 2 * np.mean(theirs * np.cos(x))) * np.cos(x)
    assert np.abs(i - ours).max() > 0.1
    np.testing.assert_allclose(theirs, ours, atol=0.005)


def test_an_appliance_is_off_where_the_aggregate_is_too_small_for_it(simulated, tmp_path):
    class Greedy(sns_models.PowerNetwork):
        def __init__(self, settings, facts):
            super().__init__(settings, facts)
            self.level = torch.nn.Parameter(torch.full((len(facts.appliances),), 2.0))

        def forward(self, aggregate):
            return (self.level.expand(len(aggregate), 480, -1),) * 2

    config = {"targets": {"weight": 0}, "training": {"steps": 1, "batch_size": 2}}
    run = sns_models.train(Greedy, simulated, tmp_path, config=config)
    _, on = power_contents(run).module(torch.tensor([[1.0], [1e5]]).expand(2, 510))
    assert not on[0].any()
    assert on[1].all()


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(3, 4, num_layers=2, bidirectional=True)
        self.gru = torch.nn.GRU(8, 4, num_layers=4, bias=False, batch_first=True)

    def forward(self, x):
        self.lstm.flatten_parameters()
        layers = self.lstm.num_layers * (2 if self.lstm.bidirectional else 1)
        state = x.new_ones(layers, len(x), self.lstm.hidden_size)
        steps = x.view(len(x), -1, self.lstm.input_size).transpose(0, 1)
        steps, (hidden, cell) = self.lstm(steps, (state, state))
        steps, last = self.gru(steps.transpose(0, 1), hidden + cell)
        return (torch.cat([steps, last.transpose(0, 1)], 1).reshape(len(x), -1),)


def test_recurrent_layers_become_onnxs_own_and_a_wrong_file_fails_the_check():
    contents = contents_of(Recurrent(), 200, 3)
    model = convert(contents)
    assert sum(node.op_type in ("GRU", "LSTM") for node in model.graph.node) == 6
    assert compare(model.SerializeToString(), contents)["y"] < 1e-5

    other = copy.deepcopy(contents)
    with torch.no_grad():
        other.module.lstm.bias_hh_l0 += 0.5
    with pytest.raises(NotExportable, match="differs from torch"):
        compare(model.SerializeToString(), other)


class Spectral(torch.nn.Module):
    def forward(self, x):
        frames = torch.fft.rfft(x.unflatten(1, (-1, 100)), norm="ortho").flatten(1)
        whole = torch.fft.rfft(x, norm="forward")
        return (torch.cat([frames.real, frames.imag, 100 * whole.real, 100 * whole.imag], 1),)


def test_short_and_long_fourier_transforms_keep_their_digits():
    contents = contents_of(Spectral(), 3000)
    assert compare(convert(contents).SerializeToString(), contents)["y"] < 1e-5


class Branching(torch.nn.Module):
    def forward(self, x):
        return (x if x.sum() > 0 else -x,)


def test_a_branch_on_the_data_is_refused():
    with pytest.raises(NotExportable, match="must not branch"):
        convert(contents_of(Branching(), 4))


def test_it_replaces_no_other_file(run, tmp_path, models):
    (tmp_path / "mine.onnx").write_text("mine")
    assert "--overwrite" in models("export", run, "--out", "mine.onnx", status=1)
    assert ".onnx" in models("export", run, "--out", "model.pt", status=1)
    assert (tmp_path / "mine.onnx").read_text() == "mine"

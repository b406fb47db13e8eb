"""A user's own network, from a file, a class or a package. The main ones are the manual's."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import sns_fast
import sns_models
from sns_models.finding import find_model
from sns_models.networks.base import Network
from sns_models.power.task import PowerTask
from sns_models.training.building import has_idle_parameters
from tests.support.manual import blocks
from tests.zoo.conftest import home

(MINE,) = (block for block in blocks("docs/models.md", "python") if "class Mine(" in block)
FORWARD = "return self.layer(current.unflatten(1, (-1, 80)).mean(1))"
QUICK = {"training": {"batch_size": 8, "validation_examples": 8, "precision": "32-true"}}


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE)


def edit(old, new):
    assert old in MINE
    Path("mine.py").write_text(MINE.replace(old, new))


def train(store, model="mine.py:Mine", out="run", **options):
    return sns_models.train(model, store, out, **{"config": QUICK, "steps": 1} | options)


def interrupt(stage, done, total):
    if done >= 50:
        raise KeyboardInterrupt


def test_a_file_learns_and_is_scored_and_predicts(models, toy):
    Path("fast.toml").write_text("[training]\nlearning_rate = 0.1\nvalidation_examples = 32")
    models("train", "mine.py:Mine", toy, "--out", "run", "--steps", 40, "--config", "fast.toml")
    scores = models("evaluate", "run", "--model", "mine.py:Mine", "--json")
    assert scores["model"] == "Mine"
    assert scores["f1"] > scores["baseline_f1"] + 0.1
    np.save("home.npy", np.column_stack(home([("kettle", 0, 3)], seconds=3)))
    found = models("predict", "run", "home.npy", "--rate", 8000, "--model", "mine.py:Mine")
    assert "kettle" in found


def test_a_power_network_works_in_mixed_precision(simulated):
    config = {"training": {"batch_size": 2, "precision": "bf16-mixed"}}
    run = train(simulated, "mine.py:MyPower", config=config)
    scores = sns_models.evaluate("run", model="mine.py:MyPower", report=False)
    assert list(scores.appliances) == list(run.facts.appliances)
    assert np.isfinite(sns_models.predict(run, np.full(600, 300.0)).power["fridge"]).all()


def test_a_class_without_a_file_resumes_exactly_and_is_tuned(toy):
    cell = {"__name__": "notebook"}
    exec(MINE, cell)
    whole = train(toy, cell["Mine"], "whole", steps=4)
    with pytest.raises(KeyboardInterrupt):
        train(toy, cell["Mine"], steps=4, progress=interrupt)
    assert train(toy, cell["Mine"], steps=4).record.weights_digest == whole.record.weights_digest
    with pytest.raises(sns_models.RunError, match=r"--model FILE\.py:Mine"):
        sns_models.load_run("run")
    study = sns_models.tune(cell["Mine"], toy, "study", config=QUICK, steps=1, trials=1)
    assert train(toy, cell["Mine"], "best", config=study.best_config).record.model == "Mine"


def test_suggest_gives_none_only_where_a_config_can_mean_it(toy):
    def tune(drawn):
        class Clipped(find_model("mine.py:Mine").network):
            class Settings(sns_models.Settings):
                floor: float | None = None
                ceiling: float | None = 1.0

            suggest = staticmethod(lambda trial, around: drawn)

        return sns_models.tune(Clipped, toy, "study", config=QUICK, steps=1, trials=1)

    for drawn, cause in ((None, "must return a dict"), ({"ceiling": None}, "ceiling None only")):
        with pytest.raises(sns_fast.ConfigError, match=cause):
            tune(drawn)
    assert (
        "[network]\nceiling = 2.0\n\n"
        in Path(tune({"floor": None, "ceiling": 2.0}).best_config).read_text()
    )


def test_a_run_never_imports_code(models, toy):
    train(toy)
    Path("mine.py").write_text("open('sprung', 'w')")
    assert "add --model mine.py:Mine " in models("evaluate", "run", status=1)
    record = json.loads(Path("run/run.json").read_text())
    for name in ("mine.py:Mine", "mine:Mine"):
        for source in (None, record["source"], {"package": "mine", "digest": ""}):
            Path("run/run.json").write_text(json.dumps(record | {"model": name, "source": source}))
            models("evaluate", "run", status=1)
            models("train", "cold-small", toy, "--out", "run", status=1)
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("len(facts.labels)", "7", r"shape \(2, 7\) for 2 examples.*labels\).*\(2, 3\)"),
        (FORWARD, f"{FORWARD}, current", r"returned a tensor of shape \(2, 3\) and a tensor"),
        (FORWARD, f"{FORWARD}.detach()", "no gradient"),
        ("Linear(80,", "Linear(81,", r"first pass failed: RuntimeError.*\(mine.py, line 12\)"),
        ("def forward(self, current)", "def foward(self, current)", '"forward" function'),
        ("facts.labels", "facts.label", r"building it.*AttributeError.*line 9"),
        ("torch.nn.Linear(80, len(facts.labels))", "None", "no parameters"),
        ("class Mine(", "class Mien(", "no class 'Mine': did you mean 'Mien'"),
        ("sns_models.WaveformNetwork", "torch.nn.Module", "subclass of sns_models.WaveformNetwork"),
        ("import torch", "1 / 0", r"mine.py: cannot be loaded: ZeroDivisionError.*line 1\)"),
        ("import torch", "import torch(", r"SyntaxError.*mine.py, line 1"),
        ("import torch", "raise SystemExit(2)", "__main__"),
        ("import torch", "from . import blocks", "by its plain name"),
        ("import torch", "import blocks", "No module named 'blocks'"),
        ("class MyPower", "sns_models.train('mine.py:Mine', '', '')\nclass MyPower", "itself"),
        ("\n\n\nclass MyPower", "\n    Settings = dict\nclass MyPower", "sns_models.Settings"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(toy, old, new, cause):
    edit(old, new)
    with pytest.raises(sns_fast.ConfigError, match=cause):
        train(toy)
    assert not Path("run").exists()


def test_a_power_network_must_return_both_heads(simulated):
    edit(".mT.chunk(2, dim=2)", "")
    with pytest.raises(sns_fast.ConfigError, match="must return the power and the status logits"):
        train(simulated, "mine.py:MyPower", config=None)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("mine.py", "name its class too"),
        ("absent.py:Mine", "absent.py: cannot read"),
        ("Mine", "FILE.py:CLASS"),
        (type("Tcn", (sns_models.PowerNetwork,), {}), "the zoo has a model called tcn"),
        (sns_models.WaveformNetwork(None, None), "not an instance"),
        (type("Bare", (Network,), {"task": PowerTask}), "PowerNetwork, which sets its windows"),
    ],
)
def test_a_wrong_name_is_explained(model, cause):
    with pytest.raises(sns_fast.ConfigError, match=cause):
        find_model(model)


def test_each_file_imports_its_own_neighbours():
    before = list(sys.path)
    for size in (1, 22):
        Path(str(size)).mkdir()
        Path(f"{size}/sizes.py").write_text(f"SIZE = {size}")
        Path(f"{size}/net.py").write_text(f"{MINE}\nimport sizes\nMine.size = sizes.SIZE")
        assert find_model(f"{size}/net.py:Mine").network.size == size
    assert sys.path == before


def test_changed_code_is_noticed_and_a_comment_is_not(toy):
    digest = train(toy).record.weights_digest
    edit(FORWARD, f"{FORWARD}  # the mean cycle\n\n\nprint('more')")
    assert train(toy).record.weights_digest == digest
    edit(FORWARD, f"{FORWARD} * 2")
    with pytest.raises(sns_models.RunError, match="the code of Mine has changed"):
        train(toy)
    notes = sns_models.evaluate("run", model="mine.py:Mine", report=False).notes
    assert "The code of Mine has changed since this run was trained." in notes
    edit("Linear(80,", "Linear(40,")
    with pytest.raises(sns_models.RunError, match=r"layer.weight was \(3, 80\), and is \(3, 40\)"):
        sns_models.load_run("run", "mine.py:Mine")
    with pytest.raises(sns_models.RunError, match="with the model Mine, and not MyPower"):
        sns_models.load_run("run", "mine.py:MyPower")


class Flat(sns_models.WaveformNetwork):
    """It takes one length only, has a setting with no default, and a layer that it never uses."""

    class Settings(sns_models.Settings):
        bias: bool

    defaults = {"training": {"epochs": 1, "batch_size": 100}}

    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.layer = torch.nn.LazyLinear(len(facts.labels), settings.bias)
        self.idle = torch.nn.Linear(1, 1)

    def forward(self, current):
        return self.layer(current)


def test_a_network_of_one_length_with_its_own_settings(make_toy, toy):
    store = make_toy(mix={"examples": 100, "window": 0.26, "min_on": 0.1})  # 13 cycles
    with pytest.raises(sns_fast.ConfigError, match=r"network\.bias: Field required"):
        sns_models.train(Flat, store, "run")
    run = sns_models.train(Flat, store, "run", config={"network": {"bias": False}})
    assert (run.outcome.steps, run.network.layer.bias) == (1, None)
    assert has_idle_parameters(run.network, Flat.task(store, run.config))
    recording = sns_fast.Recording(*home([("fan", 0, 1)], seconds=1), 8000)
    assert sns_models.predict(run, recording).measured_watts > 0
    with pytest.raises(sns_models.RunError, match=r"Flat failed on this data.*line"):
        sns_models.evaluate(run, toy)


def install(package, entries):
    folder = Path(f"{package}-1.0.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(f"[sns_fast.models]\n{entries}\n")


def test_packages_add_models_and_a_broken_one_harms_no_other(models, toy, tmp_path, monkeypatch):
    Path("packaged_network.py").write_text(MINE)
    Path("broken_network.py").write_text("raise OSError('no driver')")
    install("good", "plain = packaged_network:Mine\ncold = packaged_network:Mine\ntwice = a:B")
    install("bad", "broken = broken_network:Mine\ntwice = c:D")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        listed = models("list", "--json")
        assert listed["plain"] == "From the package good."
        assert "in good is not used" in listed["cold"]
        assert "packaged_network" not in sys.modules
        assert find_model("cold").network.__name__ == "Cold"
        assert "bad: cannot be loaded: OSError" in models(
            "train", "broken", toy, "--out", "b", status=1
        )
        assert "uninstall one" in models("train", "twice", toy, "--out", "b", status=1)
        train(toy, "plain")
        assert sns_models.load_run("run").record.model == "plain"
    del sys.modules["packaged_network"]
    assert "needs the package good" in models("evaluate", "run", status=1)


def test_the_digest_follows_the_helpers_and_constants_that_a_class_uses():
    def digest(gain=2, helper="x * GAIN", unused=0):
        more = f"GAIN = {gain}\nUNUSED = {unused}\ndef louder(x):\n    return {helper}\n"
        edit(FORWARD, f"return louder(current)\n{more}")
        return find_model("mine.py:Mine").source.digest

    assert digest() == digest(unused=10)
    assert len({digest(), digest(gain=30), digest(helper="x + GAIN + 1")}) == 3

import json
import os
import pickle
import shutil
import signal
import sys

import pytest
import tomli_w
import torch

import sns_models
from sns_fast.toolkit import Section
from sns_models import registry
from sns_models.networks.base import Network
from sns_models.runs import Point
from sns_models.settings import Training
from sns_models.training.checkpoint import Checkpoint
from sns_models.training.schedule import Schedule, State
from sns_models.waveforms.task import WaveformTask
from tests.support.processes import finish, free_port, paused, start, wait_until
from tests.zoo.conftest import TINY

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


def weights(path):
    return (path / "weights.safetensors").read_bytes()


def with_training(**training):
    return TINY | {"training": TINY["training"] | training}


def start_models(*arguments):
    # One SLURM task, as under sbatch, must still start a process for each device.
    loopback = {"SLURM_NTASKS": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    return start(*arguments, program="models", env=os.environ | ONE_THREAD | loopback)


def test_a_run_learns_and_its_folder_is_self_contained(run, toy, tmp_path):
    moved = sns_models.load_run(shutil.copytree(run, tmp_path / "moved"))
    assert moved.outcome.validation_score > 0.95
    assert len(moved.outcome.history) == 10
    assert moved.facts.labels == ["fan", "kettle", "laptop"]
    assert (
        moved.record.data_digest
        == json.loads((toy / "zarr.json").read_text())["attributes"]["fingerprint"]
    )
    assert moved.record.versions["torch"] == torch.__version__
    assert "validation_score" in (run / "logs/0/metrics.csv").read_text()
    assert b"training_loss" in next(run.glob("logs/0/events.*")).read_bytes()
    assert not (run / "checkpoint.safetensors").exists()


def test_a_seed_repeats_exactly(toy, tmp_path):
    config = TINY | {
        "data": {"fresh": True},
        "augment": {"noise": 0.5, "spike": 0.1, "offset": 0.1},
    }
    config["training"] = TINY["training"] | {"precision": "auto"}
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        sns_models.train("cold-small", toy, tmp_path / name, config=config, steps=15, seed=seed)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


def test_a_killed_run_resumes_to_the_same_weights(run, toy, tmp_path):
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(TINY))
    out = tmp_path / "run"
    command = ("train", "cold-small", toy, "--out", out, "--config", tmp_path / "tiny.toml")
    options = {"program": "models", "env": os.environ | ONE_THREAD}
    with (
        paused(out / "checkpoint.safetensors", *command, "--steps", 300, **options),
        pytest.raises(sns_models.RunError, match="another process"),
    ):
        sns_models.train("cold-small", toy, out, config=TINY, steps=300)
    with pytest.raises(sns_models.RunError, match="unfinished"):
        sns_models.load_run(out)
    done = []
    sns_models.train(
        "cold-small", toy, out, config=TINY, steps=300, progress=lambda *call: done.append(call[1])
    )
    assert done[0] >= 10
    assert weights(out) == weights(run)


def test_two_processes_train_as_one_does(toy, tmp_path):
    # Each process has its own random draws, so none may be made.
    config = TINY | {"network": TINY["network"] | {"dropout": 0.0}, "data": {"unknown": 0.0}}
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(config))
    options = (
        "--config",
        tmp_path / "tiny.toml",
        "--steps",
        20,
        "--device",
        "cpu",
        "--devices",
        2,
        "--json",
    )
    process = start_models("train", "cold-small", toy, "--out", tmp_path / "two", *options)
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert json.loads(output)["hardware"].startswith("2 x CPU")
    one = sns_models.train(
        "cold-small", toy, tmp_path / "one", config=config, steps=20, device="cpu"
    )
    two = sns_models.load_run(tmp_path / "two")
    losses = [[point.validation_loss for point in run.outcome.history] for run in (one, two)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    assert losses[0][-1] < 0.95 * losses[0][0]


@pytest.mark.parametrize(("steps", "examples"), [(20, 128), (1000, 1152), (10_000, 4096)])
def test_validating_takes_a_small_share_of_a_budget_of_steps(steps, examples):
    # Ten validations, at a third of training's cost for an example, are 6% of 1,000 steps of 64.
    size = Schedule(Training(steps=steps), 100).validation_size(State(step=1))
    assert size == pytest.approx(examples, abs=1)


def test_minutes_fit_the_whole_schedule(toy, tmp_path, monkeypatch):
    """On a clock that each step advances by a second, so that nothing here is timed."""
    clock, loss = [0.0], WaveformTask.loss

    def ticking_loss(*arguments):
        clock[0] += 1
        return loss(*arguments)

    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    monkeypatch.setattr(WaveformTask, "loss", ticking_loss)
    outcome = sns_models.train("cold-small", toy, tmp_path, config=TINY, minutes=2).outcome
    assert 108 < outcome.seconds <= 120
    assert len(outcome.history) == 10
    rates = [point.learning_rate for point in outcome.history]
    assert rates[0] == 3e-3
    assert rates[-1] < 1e-4


def test_it_stops_early_and_keeps_the_best_checkpoint(make_toy, tmp_path):
    config = with_training(epochs=100, stop_after=2, learning_rate=0.02)
    trained = sns_models.train(
        "cold-small", store := make_toy(mix={"examples": 640}), tmp_path, config=config
    )
    outcome = trained.outcome
    assert outcome.steps == outcome.best_step + 2 * 20 < 2000
    best = max(outcome.history, key=lambda point: point.validation_score)
    again = WaveformTask(store, trained.config).validate(trained.network, 128)
    assert again.loss == pytest.approx(best.validation_loss, rel=1e-4)


def test_the_papers_rate_halves_after_five_epochs_without_a_better_loss():
    def rate(losses):
        zeros = dict.fromkeys(Point.model_fields, 0)
        history = [Point(**zeros | {"validation_loss": loss}) for loss in losses]
        return Schedule(Training(), 10).learning_rate(State(history=history))

    assert [rate([3, 2] + [2] * n) for n in (4, 5, 9, 10)] == [3e-4, 1.5e-4, 1.5e-4, 0.75e-4]
    assert rate([3, 3, 3, 3, 3, 2, 3, 3]) == 3e-4


def test_a_finished_run_is_left_and_another_is_refused(run, toy, make_toy, tmp_path):
    out = shutil.copytree(run, tmp_path / "run")
    (out / "notes.txt").write_text("mine")
    sns_models.train(
        "cold-small", toy, out, config=TINY, steps=300, overwrite=True, progress=pytest.fail
    )
    with pytest.raises(sns_models.RunError, match=r"training\.steps is 300 there, 5 here"):
        sns_models.train("cold-small", toy, out, config=TINY, steps=5)
    with pytest.raises(sns_models.RunError, match="other data"):
        sns_models.train("cold-small", make_toy(seed=1), out, config=TINY, steps=300)
    with pytest.raises(sns_models.RunError, match="never overwritten"):
        sns_models.train("cold-small", toy, tmp_path, overwrite=True)
    assert (
        sns_models.train("cold-small", toy, out, config=TINY, steps=5, overwrite=True).outcome.steps
        == 5
    )
    (out / "weights.safetensors").write_bytes(b"")
    sns_models.train("cold-small", toy, out, config=TINY, steps=5, overwrite=True)
    assert (out / "notes.txt").read_text() == "mine"


def test_a_store_that_will_not_do_is_named(models, toy, make_toy, library_store, tmp_path):
    unfinished = shutil.copytree(toy, tmp_path / "unfinished")
    root = unfinished / "zarr.json"
    root.write_text(root.read_text().replace('"complete": true', '"complete": false'))
    for store, cause in (
        (library_store, "a library"),
        (unfinished, "unfinished"),
        (make_toy(split={"fractions": [0.7, 0, 0.3]}), "no validation split"),
        (tmp_path, "not a store"),
    ):
        output = models("train", "cold-small", store, "--out", "run", status=1)
        assert str(store) in output
        assert cause in output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("model", "config", "cause"),
    [
        ("cold-smal", "", "did you mean 'cold-small'"),
        ("cold", "[network]\nwidht = 8", "did you mean 'width'"),
        ("cold", "learning_rate = 1", "belongs under [training]"),
        ("cold", "[network]\nheads = 7", "multiple of heads"),
        ("cold-small", "[training]\nlearning_rate = 1e30\nsteps = 30", "diverged"),
    ],
)
def test_a_bad_model_or_config_is_named(models, toy, tmp_path, model, config, cause):
    (tmp_path / "c.toml").write_text(config)
    for _ in range(2):
        assert cause in models("train", model, toy, "--out", "run", "--config", "c.toml", status=1)


def test_several_slurm_tasks_are_refused(models, toy, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    assert "as one task" in models("train", "cold-small", toy, "--out", "run", status=1)


def test_loading_a_run_never_unpickles(run, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    out = shutil.copytree(run, tmp_path / "run")
    (out / "weights.safetensors").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(sns_models.RunError, match=r"weights\.safetensors: missing or damaged"):
        sns_models.load_run(out)
    assert not (tmp_path / "sprung").exists()


class Harmonics(Network):
    task, Settings = WaveformTask, Section

    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.linear = torch.nn.Linear(41, len(facts.labels))

    def forward(self, current):
        return self.linear(torch.fft.rfft(current.unflatten(1, (-1, 80))).abs().amax(1) / 10)


def test_a_new_model_costs_one_class_and_one_entry(models, toy, monkeypatch):
    config = {"training": {"learning_rate": 0.05, "steps": 100}}
    monkeypatch.setitem(
        registry.MODELS, "new", registry.Model("A test.", f"{__name__}:Harmonics", config)
    )
    assert models("list", "--json")["new"] == "A test."
    assert "validation score" in models("train", "new", toy, "--out", "run")
    assert models("evaluate", "run", "--json")["f1"] > 0.95


def test_without_torch_the_command_names_the_extra(models, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "cold-small" in models("list")
    assert "extra models" in models("evaluate", "run", status=1)


def test_processes_share_a_study_which_resumes_and_feeds_train(models, toy, tmp_path):
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(TINY))
    command = (
        "tune",
        "cold-small",
        toy,
        "--out",
        tmp_path / "study",
        "--config",
        tmp_path / "tiny.toml",
        "--steps",
        20,
    )
    for process in [start_models(*command, "--trials", 6) for _ in range(2)]:
        finish(process)
    shared = models(*command, "--trials", 6, "--json")["trials"]
    result = models(*command, "--trials", 9, "--json")
    assert [trial["number"] for trial in shared] == [*range(6)]
    assert result["trials"][: len(shared)] == shared
    assert len({json.dumps(trial["settings"]) for trial in result["trials"]}) == 9
    assert any(trial["pruned"] and trial["validations"] < 10 for trial in result["trials"])
    assert result["best"]["score"] == max(t["score"] for t in result["trials"] if not t["pruned"])
    assert "cut short" in models(*command, "--trials", 9)
    assert "seed is 0 there, 1 here" in models(*command, "--seed", 1, status=1)

    models(
        "train", "cold-small", toy, "--out", "run", "--config", result["best_config"], "--steps", 20
    )
    trained = sns_models.load_run(tmp_path / "run")
    assert trained.config.network.width == result["best"]["settings"]["network"]["width"]
    assert (
        max(point.validation_score for point in trained.outcome.history) == result["best"]["score"]
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_very_step_and_the_run_resumes_from_it(toy, tmp_path, number):
    def train(name, **options):
        config = with_training(keep="last", validation_examples=8)
        options |= {"config": config, "steps": 25, "device": "cpu"}
        return sns_models.train("cold-small", toy, tmp_path / name, **options)

    def send_after_step_3(_, done, total):
        if done == 12:
            signal.raise_signal(number)

    usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    before = signal.signal(number, usual)  # a shell's background job would ignore Ctrl-C
    try:
        with pytest.raises(KeyboardInterrupt):
            train("run", progress=send_after_step_3)
        assert signal.getsignal(number) == usual
    finally:
        signal.signal(number, before)
    assert Checkpoint.read(tmp_path / "run/checkpoint.safetensors").state.step == 4
    resumed, whole = train("run"), train("whole")
    assert weights(resumed.path) == weights(whole.path)
    losses = [[point.training_loss for point in run.outcome.history] for run in (resumed, whole)]
    assert losses[0] == losses[1]


def test_a_default_that_came_later_does_not_reach_into_an_unfinished_run(
    toy, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    options = {"config": with_training(keep="last"), "steps": 4, "device": "cpu"}
    whole = sns_models.train("cold-small", toy, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        sns_models.train("cold-small", toy, tmp_path / "run", **options, progress=interrupt)
    record = json.loads((tmp_path / "run/run.json").read_text())
    del record["config"]["augment"]["noise"]
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    monkeypatch.setitem(registry.MODELS["cold-small"].config, "augment", {"noise": 1.0})
    resumed = sns_models.train("cold-small", toy, tmp_path / "run", **options)
    assert resumed.config.augment.noise == 0
    assert weights(resumed.path) == weights(whole.path)


def test_a_step_that_fails_to_compile_runs_plainly_and_says_so(toy, tmp_path, monkeypatch):
    def failing(*_):
        raise RuntimeError("no compiler here\nmore")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: failing)
    failed, plain = (
        sns_models.train(
            "cold-small", toy, tmp_path / name, config=with_training(**asked), steps=2, device="cpu"
        )
        for name, asked in (("failed", {"compile": True}), ("plain", {}))
    )
    assert not failed.outcome.compiled
    assert failed.outcome.notes == ["The step is not compiled: RuntimeError: no compiler here"]
    assert weights(failed.path) == weights(plain.path)


def test_a_terminated_run_of_two_processes_saves_and_ends_both(toy, tmp_path):
    endless = with_training(epochs=10**6, stop_after=10**6)
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(endless))
    out, options = tmp_path / "run", ("--device", "cpu", "--devices", 2)
    process = start_models(
        "train", "cold-small", toy, "--out", out, "--config", tmp_path / "tiny.toml", *options
    )
    try:
        wait_until((out / "checkpoint.safetensors").exists)
    finally:
        process.terminate()
    # The second process shares these pipes, so they close only once it has ended too.
    assert "Interrupted" in finish(process, 130)
    assert Checkpoint.read(out / "checkpoint.safetensors").state.step > 0

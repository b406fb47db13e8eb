"""A run that is overwritten stays whole until the new one has finished, and damage is noticed."""

import errno
import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

import sns_fast
import sns_models
from sns_models import runs
from tests.zoo.conftest import TINY


@pytest.fixture
def train(toy, tmp_path):
    def run(name="run", *, steps=10, progress=lambda *_: None, overwrite=True, **training):
        training |= {"validation_examples": 8, "keep": "last"}
        config = TINY | {"training": TINY["training"] | training}
        options = {"steps": steps, "overwrite": overwrite, "progress": progress, "device": "cpu"}
        return sns_models.train("cold-small", toy, tmp_path / name, config=config, **options)

    return run


def visible_files(path):
    files = {str(file.relative_to(path)): file for file in path.rglob("*") if file.is_file()}
    return {name: file.read_bytes() for name, file in files.items() if not name.startswith(".")}


def interrupt_halfway(_, done, total):
    if done >= total / 2:
        raise KeyboardInterrupt


def test_a_replacement_that_diverges_leaves_the_old_run(train):
    old = train(steps=2)
    before = visible_files(old.path)
    with pytest.raises(sns_models.RunError, match="holds another run"):
        train(learning_rate=1e30, overwrite=False)
    with pytest.raises(sns_fast.ConfigError, match="diverged"):
        train(learning_rate=1e30)
    assert visible_files(old.path) == before
    assert train(steps=2, overwrite=False, progress=pytest.fail).outcome == old.outcome
    assert train(steps=3).outcome.steps == 3


@pytest.mark.parametrize("name", [runs.CHECKPOINT, runs.WEIGHTS, runs.RECORD])
def test_a_replacement_that_fills_the_disk_leaves_the_old_run(train, monkeypatch, name):
    old, replace = train(steps=2), Path.replace
    before = visible_files(old.path)

    def replace_unless_full(source, target):
        if target.name == name and b'"outcome": null' not in source.read_bytes():
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_full)
        with pytest.raises(sns_models.RunError, match="No space left"):
            train(steps=3)
    assert visible_files(old.path) == before
    assert train(steps=3).record.weights_digest == train("fresh", steps=3).record.weights_digest


def test_an_interrupted_replacement_resumes_and_then_takes_the_old_runs_place(train):
    old = train(steps=2)
    sns_models.evaluate(old)
    mine = {"logs/0/notes.txt": b"mine", "report-for-anna.html": b"<p>mine</p>"}
    for name, contents in mine.items():
        (old.path / name).write_bytes(contents)
    before = visible_files(old.path)
    assert "report.html" in before
    with pytest.raises(KeyboardInterrupt):
        train(progress=interrupt_halfway)
    with pytest.raises(sns_models.RunError, match="go on replacing it with --overwrite"):
        train(overwrite=False)
    assert visible_files(old.path) == before
    assert sns_models.load_run(old.path).outcome == old.outcome

    done = []
    new = train(progress=lambda *call: done.append(call[1]))
    assert done[0] == 60
    assert new.record.weights_digest == train("fresh").record.weights_digest
    after = visible_files(old.path)
    assert {name for name in before if after.get(name) == before[name]} == mine.keys()
    assert "report.html" not in after
    assert "logs/1/metrics.csv" in after
    assert not (old.path / runs.REPLACEMENT).exists()


@pytest.mark.parametrize("moved", range(4))
def test_a_move_that_is_cut_short_anywhere_leaves_the_new_run(train, monkeypatch, moved):
    path, replace, moves = train(steps=2).path, Path.replace, []

    def replace_until_killed(source, target):
        if runs.REPLACEMENT not in target.parts:
            if len(moves) == moved:
                raise KeyboardInterrupt
            moves.append(target)
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_until_killed)
        with pytest.raises(KeyboardInterrupt):
            train(steps=3)
    assert sns_models.load_run(path).outcome.steps == 3
    train(steps=3, overwrite=False, progress=pytest.fail)
    assert len(visible_files(path)) == 4
    assert not (path / runs.REPLACEMENT).exists()


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[-3] ^= 1
    path.write_bytes(contents)


def save_again_doubled(path):
    tensors, _ = runs.read_tensors(path)
    safetensors.torch.save_file({name: 2 * tensor for name, tensor in tensors.items()}, path)


@pytest.mark.parametrize("alter", [flip_a_bit, save_again_doubled])
def test_altered_weights_and_checkpoints_are_refused(train, alter):
    path = train(steps=2).path
    alter(path / runs.WEIGHTS)
    with pytest.raises(sns_models.RunError, match=r"weights\.safetensors: altered"):
        sns_models.load_run(path)

    with pytest.raises(KeyboardInterrupt):
        train("unfinished", steps=4, progress=interrupt_halfway)
    alter(path.with_name("unfinished") / runs.CHECKPOINT)
    with pytest.raises(sns_models.RunError, match="its checkpoint is damaged"):
        train("unfinished", steps=4, overwrite=False)
    assert train("unfinished", steps=4).outcome.steps == 4


def test_the_weights_of_another_run_are_refused(train):
    one, other = train(steps=2), train("other", steps=3)
    shutil.copy(other.path / runs.WEIGHTS, one.path)
    with pytest.raises(sns_models.RunError, match="of another run"):
        sns_models.load_run(one.path)


def test_a_run_without_a_digest_loads(train):
    run = train(steps=2)
    record = json.loads((run.path / runs.RECORD).read_text())
    del record["weights_digest"]
    (run.path / runs.RECORD).write_text(json.dumps(record))
    loaded = sns_models.load_run(run.path)
    torch.testing.assert_close(loaded.network.state_dict(), run.network.state_dict())

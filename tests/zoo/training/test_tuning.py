"""A study that is broken off, in any way, ends as an unbroken one does."""

import itertools
import json
import os
import shutil

import pytest
import torch

import sns_fast
import sns_models
from sns_models.training.study import Study
from sns_models.waveforms.task import WaveformTask
from tests.zoo.conftest import TINY

CONFIG = TINY | {"training": TINY["training"] | {"batch_size": 8, "validation_examples": 32}}


def tune(store, out, trials=5, **options):
    options = {"config": CONFIG, "steps": 4, "device": "cpu"} | options
    return sns_models.tune("cold-small", store, out, trials=trials, **options)


@pytest.fixture(scope="module")
def unbroken(toy, tmp_path_factory):
    path = tmp_path_factory.mktemp("study")
    result = tune(toy, path)
    assert {trial.pruned for trial in result.trials} == {True, False}
    return path, result


def fail_at(monkeypatch, calls, error):
    """Raise in the training steps whose place among all is in `calls`."""
    count, loss = itertools.count(), WaveformTask.loss

    def failing_loss(*arguments):
        if next(count) in calls:
            raise error
        return loss(*arguments)

    monkeypatch.setattr(WaveformTask, "loss", failing_loss)


def test_a_study_that_is_interrupted_often_equals_an_unbroken_one(
    toy, unbroken, tmp_path, monkeypatch
):
    calls = (3, 6, 11, 13)
    fail_at(monkeypatch, calls, KeyboardInterrupt)
    for _ in calls:
        with pytest.raises(KeyboardInterrupt):
            tune(toy, tmp_path)
    path, expected = unbroken
    assert tune(toy, tmp_path).trials == expected.trials
    assert (tmp_path / "best.toml").read_text() == (path / "best.toml").read_text()


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: log[:-20],
        lambda log: log[:-1],
        lambda log: log[:-20] + b"\n",
        lambda log: log + b"\0" * 100,
        lambda log: log[:-1500] + log[-1450:].replace(b'"', b"", 1),
    ],
)
def test_a_cut_log_is_mended(toy, unbroken, tmp_path, damage):
    path, expected = unbroken
    log = shutil.copytree(path, tmp_path / "study") / "study.log"
    log.write_bytes(damage(log.read_bytes()))
    assert tune(toy, log.parent).trials == expected.trials
    assert all(json.loads(line) for line in log.read_bytes().splitlines())


def test_a_line_that_another_process_cuts_meanwhile_is_dropped(toy, unbroken, tmp_path):
    def cut_a_line(*_):
        with (tmp_path / "study.log").open("ab") as log:
            log.write(b'{"op_code":4,"work')

    assert tune(toy, tmp_path, 2, progress=cut_a_line).trials == unbroken[1].trials[:2]


def test_a_trial_that_fails_prunes_no_other_and_is_not_repeated(toy, tmp_path, monkeypatch):
    fail_at(monkeypatch, [3], torch.cuda.OutOfMemoryError("out of memory"))
    with pytest.raises(sns_fast.ConfigError, match=r"no trial ran to its end: .*out of memory"):
        tune(toy, tmp_path, 1)
    assert not (tmp_path / "best.toml").exists()
    result = tune(toy, tmp_path, 2)
    assert [trial.score is None for trial in result.trials] == [True, False]
    assert (result.best.number, result.best.pruned) == (1, False)


def test_only_the_best_third_goes_on_after_1_3_and_9_validations(tmp_path):
    curves = [[5] * 10, [4] * 10, [6, 0, 4] + [9] * 7, [7] * 8 + [4, 9], [1] * 10, [6.5] * 10]
    study, lengths = Study(tmp_path), []
    for trial, curve in zip(study.trials(len(curves), 0), curves, strict=True):
        for validations, score in enumerate(curve, 1):
            trial.report(score, validations)
            if pruned := trial.should_prune():
                break
        study.tell(trial, None if pruned else score)
        lengths.append(validations)
    # The last is second of six after one validation, but second of four after three.
    assert lengths == [10, 1, 3, 9, 1, 3]


def test_a_study_needs_no_symbolic_link(toy, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr(os, "symlink", refuse)
    assert tune(toy, tmp_path, 1).best.validations == 4


def test_files_that_are_not_the_studys_own_are_left(toy, unbroken, tmp_path):
    (tmp_path / "study.log").write_text("my notes")
    with pytest.raises(sns_models.RunError, match="not the log of a study"):
        tune(toy, tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my notes"]

    path = shutil.copytree(unbroken[0], tmp_path / "study", copy_function=shutil.copyfile)
    written = (path / "best.toml").read_text()
    tune(toy, path)
    (path / "best.toml").write_text("# mine\n" + written)
    with pytest.raises(sns_models.RunError, match=r"best\.toml.*--overwrite"):
        tune(toy, path, 6, progress=pytest.fail)
    tune(toy, path, overwrite=True)
    assert (path / "best.toml").read_text() == written


def test_a_study_is_not_resumed_on_other_data(unbroken, make_toy):
    with pytest.raises(sns_models.RunError, match="begun on other data"):
        tune(make_toy(seed=1, mix={"examples": 100}), unbroken[0])

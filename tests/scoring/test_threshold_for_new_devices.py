"""A threshold that is tuned on a few devices, and meant for others."""

import numpy as np
import pytest

import sns_fast


def examples(doubt):
    """True probabilities, but that those of the first three labels are `doubt` times too low."""
    rng = np.random.default_rng(0)
    probability = rng.beta(0.4, 0.8, (3000, 8))
    truth = rng.random(probability.shape) < probability
    probability[:, :3] /= doubt
    return truth, probability


def test_a_few_unlucky_devices_do_not_drag_the_threshold_down():
    fair = sns_fast.tune_threshold(*examples(1))[0]
    dragged = sns_fast.tune_threshold(*examples(2))[0]
    held = sns_fast.tune_threshold(*examples(2), devices=8)[0]
    assert dragged < fair - 0.05
    assert held == pytest.approx(fair, abs=0.05)


def test_many_devices_are_believed():
    truth, probability = examples(2)
    best = sns_fast.tune_threshold(truth, probability)[1]
    found = sns_fast.tune_threshold(truth, probability, devices=10**6)[1]
    assert found == pytest.approx(best, abs=0.002)


def test_a_clear_gain_is_taken_from_few_devices_too():
    truth, probability = examples(1)
    assert sns_fast.tune_threshold(truth, probability / 4, devices=8)[0] < 0.16


def test_no_devices_are_refused():
    with pytest.raises(ValueError, match="devices must be 1 or more"):
        sns_fast.tune_threshold(*examples(1), devices=0)

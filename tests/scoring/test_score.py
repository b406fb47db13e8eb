import numpy as np
import pytest
from sklearn import metrics

import sns_fast
from sns_fast import Household, Rule


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_of_labels_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth = (rng.random((60, 4)) < [0.5, 0.3, 0.1, 0]).astype(np.uint8)
    probability = 0.3 * truth + 0.7 * rng.random(truth.shape)
    found = sns_fast.score(truth, probability, labels="abcd", threshold=0.6)

    busy = truth.any(axis=1)
    on, claimed = truth[busy], probability[busy] > 0.6
    assert (found.examples, found.empty) == (busy.sum(), (~busy).sum())
    assert found.false_alarms == (probability[~busy].max(axis=1) > 0.6).sum()
    assert found.f1 == pytest.approx(metrics.f1_score(on, claimed, average="samples"))
    everything = np.ones_like(on)
    assert found.baseline_f1 == pytest.approx(metrics.f1_score(on, everything, average="samples"))
    macro = metrics.f1_score(on, claimed, labels=[0, 1, 2], average="macro")
    assert found.macro_f1 == pytest.approx(macro)
    by_w = {
        w: metrics.f1_score(on[on.sum(1) == w], claimed[on.sum(1) == w], average="samples")
        for w in set(on.sum(1))
    }
    assert {w: own.f1 for w, own in found.by_w.items()} == pytest.approx(by_w)
    assert found.f1_over_w == pytest.approx(np.mean(list(by_w.values())))
    ours = [[own.precision, own.recall, own.f1, own.support] for own in found.labels.values()]
    theirs = metrics.precision_recall_fscore_support(on, claimed, zero_division=np.nan)
    np.testing.assert_allclose(np.array(ours, float).T, theirs)
    assert found.tables()[0].rows[-1] == ["any", len(on), found.f1, found.baseline_f1]


def test_the_scores_of_a_house_equal_scikit_learns():
    rng = np.random.default_rng(0)
    watts = np.float32(2000) * (rng.random(500) < 0.2)
    estimate, chance = watts + rng.normal(0, 700, 500), rng.random(500)
    aggregate = np.where(np.arange(500) < 50, np.nan, watts + 100)
    estimate[:50] = np.nan
    house = Household(0, 60, aggregate, {"oven": watts, "lamp": watts, "unused": watts})
    predicted = {"oven": estimate, "lamp": estimate}
    result = sns_fast.score(house, predicted, rules={"oven": 1000})

    oven, lamp = result.appliances.values()
    true, guess = watts[50:], estimate[50:]
    expected = metrics.precision_recall_fscore_support(true > 0, guess >= 1000, average="binary")
    assert (oven.precision, oven.recall, oven.f1) == pytest.approx(expected[:3])
    assert oven.auc == pytest.approx(metrics.roc_auc_score(true > 0, guess))
    assert oven.baseline_f1 == pytest.approx(metrics.f1_score(true > 0, np.ones(450)))
    assert oven.mae == lamp.mae == pytest.approx(metrics.mean_absolute_error(true, guess))
    assert oven.energy_error == pytest.approx(abs(guess.sum() / true.sum() - 1))
    assert oven.mae_of_zero == oven.mae_of_best == pytest.approx(true.mean())
    assert (oven.samples, lamp.f1) == (450, None)
    assert result.tables()[0].notes == [
        "To score when the lamp is ON, give its threshold in rules."
    ]

    headed = sns_fast.score(house, predicted, status={"oven": chance}, rules={"oven": Rule(1000)})
    expected_f1 = metrics.f1_score(true > 0, chance[50:] >= 0.5)
    assert headed.appliances["oven"].f1 == pytest.approx(expected_f1)


def test_a_published_rule_serves_by_default_and_follows_the_period():
    # The dishwasher's rule bridges pauses of under 30 minutes, and this one has 40 samples.
    watts = np.repeat([0, 2000, 0, 2000, 0], [400, 400, 40, 400, 400])
    bridged = np.repeat([0, 2000, 0], [400, 840, 400])
    for period, precision in ((6, 1), (60, 800 / 840)):
        found = sns_fast.score({"dishwasher": watts}, {"dishwasher": bridged}, period=period)
        assert found.appliances["dishwasher"].precision == pytest.approx(precision)


@pytest.mark.parametrize(
    ("truth", "predicted", "options", "cause"),
    [
        ([[1, 0]], [[1, 0, 0]], {}, r"\(examples, labels\), not \(1, 2\) and \(1, 3\)"),
        ([[120.0, 0]], [[1, 0]], {}, "for watts, give a Household"),
        ([[1, 0]], [[3.0, -2.0]], {}, "threshold=0 for logits"),
        ([[1, 0]], [[np.nan, 0]], {}, "no NaN"),
        ([[0, 0]], [[1, 0]], {}, "no example has a label on"),
        ([[1, 0]], [[1, 0]], {"labels": ["a", "a"]}, "a name of its own"),
        ([[1, 0]], [[1, 0]], {"period": 60}, "are for a house"),
        ({"fan": [1]}, {"fan": [1]}, {}, "give period"),
        ({"fan": [1]}, {"fan": [1]}, {"threshold": 5}, "give rules"),
        ({"fan": [1]}, [1], {"period": 60}, "must map each appliance"),
        ({"fan": [1]}, {"fans": [1]}, {"period": 60}, "did you mean 'fan'"),
        ({"fan": [1]}, {"fan": [[1]]}, {"period": 60}, r"\(samples,\), not \(1, 1\)"),
        ({"fan": [1, 2]}, {"fan": [1, np.nan]}, {"period": 60}, "no finite value at 1 sample"),
        ({"fan": [1]}, {"fan": [1]}, {"period": 60, "status": {"fan": [-2]}}, "sigmoid of logits"),
    ],
)
def test_mistakes_are_named(truth, predicted, options, cause):
    with pytest.raises(ValueError, match=cause):
        sns_fast.score(truth, predicted, **options)


@pytest.mark.parametrize(
    ("truth", "probability", "cause"),
    [
        ([[1, 0]], [[3.0, -2.0]], "sigmoid of logits"),
        ([[1, 0]], [[np.nan, 0]], "no NaN"),
        ([[0.9, 0.2]], [[1, 0]], "truth must be an array of 0 and 1"),
        (np.zeros((0, 2)), np.zeros((0, 2)), "at least one example"),
    ],
)
def test_a_threshold_is_tuned_on_probabilities_alone(truth, probability, cause):
    with pytest.raises(ValueError, match=cause):
        sns_fast.tune_threshold(truth, probability)

"""A store with other labels than the run's, and which labels are taken for which."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import sns_models
from sns_models.waveforms.confusion import confusions_of
from sns_models.waveforms.figures import draw_confusions


def test_a_label_is_taken_only_for_what_is_named_wrongly_while_it_is_missed():
    on, known = ["fan", "kettle", "saw"], ["drill", "kettle", "fan"]
    examples = [
        ({"fan", "kettle"}, {"fan", "kettle"}),
        ({"fan", "kettle"}, {"kettle"}),
        ({"fan"}, {"kettle", "drill"}),
        ({"fan"}, {"fan", "drill"}),
        ({"saw", "kettle"}, {"drill", "kettle"}),
    ]
    truth = np.array([[label in true for label in on] for true, _ in examples])
    named = np.array([[label in said for label in known] for _, said in examples])
    found = confusions_of(on, truth, known, named)
    assert [(c.label, c.taken_for, c.examples, c.share) for c in found] == [
        ("saw", "drill", 1, 1.0),
        ("fan", "drill", 1, 0.25),
        ("fan", "kettle", 1, 0.25),
        ("fan", None, 1, 0.25),
    ]


class Reversed(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network, self.task = network, network.task

    def forward(self, current):
        return self.network(current).flip(1)


def test_shared_labels_are_scored_by_name_and_the_rest_are_told(run, toy):
    trained = sns_models.load_run(run)
    whole = sns_models.evaluate(trained, report=False)
    # This model calls a fan a drill, and gives its labels in another order than the store's.
    facts = trained.facts.model_copy(update={"labels": ["laptop", "kettle", "drill"]})
    other = replace(trained, facts=facts, network=Reversed(trained.network))
    result = sns_models.evaluate(other, toy, report=False)
    assert (result.unknown_labels, result.absent_labels) == (["fan"], ["drill"])
    assert "not scored on: fan." in result.notes[0]
    assert "not scored on: drill." in result.notes[1]
    for name, score in result.labels.items():
        assert score.support == whole.labels[name].support
        assert score.recall == whole.labels[name].recall
        assert score.f1 == pytest.approx(2 / (1 / score.precision + 1 / score.recall))
    worst = result.confusions[0]
    assert (worst.label, worst.taken_for) == ("fan", "drill")
    assert worst.share == pytest.approx(whole.labels["fan"].recall, abs=0.01)

    (axes,) = draw_confusions(result.labels, result.confusions).axes
    rows = [text.get_text() for text in axes.get_yticklabels()]
    assert rows == ["kettle", "laptop", "fan (not scored)"]
    assert axes.get_xticklabels()[2].get_text() == "drill (not scored)"
    assert axes.images[0].get_array()[2, 2] == pytest.approx(100 * worst.share)


def test_a_store_with_fewer_labels_is_scored_and_one_with_none_is_refused(run, toy, make_toy):
    fewer = make_toy(mix={"labels": ["kettle", "laptop"], "examples": 200})
    result = sns_models.evaluate(run, fewer, report=False)
    assert (list(result.labels), result.absent_labels) == (["kettle", "laptop"], ["fan"])
    assert result.f1 > 0.9
    trained = sns_models.load_run(run)
    other = replace(trained, facts=trained.facts.model_copy(update={"labels": ["a", "b", "c"]}))
    with pytest.raises(sns_models.RunError, match="shares no label"):
        sns_models.evaluate(other, toy)

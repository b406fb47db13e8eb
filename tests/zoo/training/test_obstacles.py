"""What keeps a step out of a CUDA graph is found without a GPU."""

import itertools
from functools import partial

import numpy as np
import pytest
import torch

import sns_models
from sns_models.config import load_run_config
from sns_models.networks import layers
from sns_models.training.learner import new_network
from sns_models.training.obstacles import find_obstacles
from sns_models.training.step import Objective
from sns_models.waveforms import augment
from sns_models.waveforms.task import WaveformTask

CPU = torch.device("cpu")
EVERY_FAULT = dict.fromkeys(("floor", "noise", "spike", "offset"), 0.5)


@pytest.mark.parametrize("model", sns_models.MODELS)
def test_every_model_of_the_zoo_is_free_of_obstacles(model, toy, simulated, monkeypatch):
    for module in (layers, augment):
        monkeypatch.setattr(module, "takes_cpu_shortcuts", lambda _: False)  # as on a GPU
    kind = sns_models.MODELS[model].load()
    if kind.task is WaveformTask:
        store, config = toy, load_run_config(model, augment=EVERY_FAULT)
    else:
        store, config = simulated, load_run_config(model)
    task = kind.task(store, config)
    objective = Objective(new_network(kind, task, config), task, "32-true")
    assert find_obstacles(partial(objective.rehearse, task.batch(np.arange(2), 0, CPU)), CPU) == []


class Layer(torch.nn.Module):
    """A network, and its own task, that does `deed` to its outputs."""

    def __init__(self, deed):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3)
        self.register_buffer("mean", torch.zeros(3))
        self.deed, self.calls = deed, itertools.count(1)

    def loss(self, _, batch):
        return self.deed(self, self.norm(self.linear(batch["x"]))).square().sum()


class ReadsItsGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        return values.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient / gradient.norm().item()


def replace_buffer(layer, values):
    layer.mean = 0.9 * layer.mean + 0.1 * values.detach().mean(0) + 1
    return values - layer.mean


@pytest.mark.parametrize(
    ("deed", "cause"),
    [
        (lambda _, x: x.relu()[:, torch.arange(2)], None),
        (lambda _, x: x if x.sum() > 0 else -x, "_local_scalar_dense"),
        (lambda _, x: x[x > 0], "aten.index"),
        (lambda _, x: x[:, [0, 2]], "lift_fresh"),
        (lambda _, x: x * torch.from_numpy(np.ones(3, np.float32)), "lift_fresh"),
        (lambda _, x: x * len(x.nonzero()), "nonzero"),
        (lambda _, x: ReadsItsGradient.apply(x), "_local_scalar_dense"),
        (lambda layer, x: x / next(layer.calls), "from step to step"),
        (lambda layer, x: x.relu() if next(layer.calls) % 2 else x, "from step to step"),
        (replace_buffer, "replaces a buffer"),
    ],
)
def test_an_obstacle_is_named_and_the_search_leaves_no_trace(deed, cause):
    layer = Layer(deed)
    before = {name: tensor.clone() for name, tensor in layer.state_dict().items()}
    objective = Objective(layer, layer, "32-true")
    found = find_obstacles(partial(objective.rehearse, {"x": torch.randn(4, 3)}), CPU)
    assert found == [] if cause is None else cause in "".join(found)
    torch.testing.assert_close(dict(layer.state_dict()), before, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in layer.parameters())

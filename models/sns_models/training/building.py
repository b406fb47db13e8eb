"""Build a network. One from outside the zoo is tried once, so that a mistake shows at once."""

from typing import Any

import numpy as np
import torch

from sns_fast import ConfigError
from sns_models import user_code
from sns_models.finding import FoundModel
from sns_models.networks.base import Network
from sns_models.settings import RunConfig
from sns_models.tasks import Batch, Task
from sns_models.training.learner import new_network

_EXAMPLES = 2


def checked_network(model: FoundModel, task: Task, config: RunConfig) -> Network:
    """Build a network. If it is a user's or a package's, try it and explain what is wrong."""
    if model.source is None:
        return new_network(model.network, task, config)
    with user_code.explained(model.network, "building it from (settings, facts)"):
        network = new_network(model.network, task, config)
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise ConfigError(f"{model.name}: has no parameters to train")
    batch = _small_batch(task)
    expected = task.expected_outputs(batch)

    def check(_network: Any, _inputs: Any, outputs: Any) -> None:
        if expected is None:
            return
        meaning, example = expected
        wanted = _shapes_of(example)
        if _shapes_of(outputs) != wanted:
            raise ConfigError(
                f"{model.name}: forward returned {_in_words(_shapes_of(outputs))} for "
                f"{_EXAMPLES} examples. It must return {meaning}, which here is "
                f"{_in_words(wanted)}"
            )

    with (
        user_code.explained(model.network, "its first pass"),
        network.register_forward_hook(check),
        torch.random.fork_rng(devices=[]),
    ):
        torch.default_generator.manual_seed(config.seed)  # Lazy layers draw their weights now.
        loss = task.loss(network.eval(), batch)
    if not loss.requires_grad:
        raise ConfigError(f"{model.name}: its output has no gradient, so it cannot be trained")
    return network.train()


def has_idle_parameters(network: Network, task: Task) -> bool:
    """Whether the loss leaves out some parameters. DDP has to be told, or it waits for them."""
    with torch.random.fork_rng(devices=[]):
        loss = task.loss(network.eval(), _small_batch(task))
    network.train()
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gradients = torch.autograd.grad(loss, trained, allow_unused=True)
    return any(gradient is None for gradient in gradients)


def _small_batch(task: Task) -> Batch:
    return task.batch(np.arange(_EXAMPLES) % task.examples, 0, torch.device("cpu"))


def _shapes_of(outputs: Any) -> Any:
    """The shape of a tensor, a list of shapes for several, or the name of any other type."""
    if isinstance(outputs, torch.Tensor):
        return tuple(outputs.shape)
    if isinstance(outputs, tuple | list):
        return [_shapes_of(output) for output in outputs]
    return type(outputs).__name__


def _in_words(shapes: Any) -> str:
    if isinstance(shapes, list):
        return " and ".join(map(_in_words, shapes))
    return f"a tensor of shape {shapes}" if isinstance(shapes, tuple) else f"a {shapes}"

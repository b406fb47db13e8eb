"""The base classes of all networks, both the zoo's and a user's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, cast

import torch

from sns_fast.toolkit import Section
from sns_models.power.task import PowerTask
from sns_models.runs import Run
from sns_models.tasks import Task
from sns_models.waveforms.task import WaveformTask

if TYPE_CHECKING:
    from optuna import Trial


class Network(torch.nn.Module):
    """A network that is built from its settings and from the facts of its training data.

    A run folder stores both, so the same network can be built again when the run is loaded.
    """

    task: ClassVar[type[Task]]
    Settings: ClassVar[type[Section]] = Section
    """The class whose fields are the keys of its `[network]` table. By default there are none."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """The default config of a network from outside the zoo, in the shape of a config file."""
    replayable: ClassVar[bool] = True
    """Set this to False if a CUDA graph, which freezes Python's values and branches, is unsafe."""

    def __init__(self, settings: Any, facts: Any) -> None:
        super().__init__()

    def prepare(self, task: Any) -> None:
        """Fit buffers to the training data. It is called once, before the first step.

        Args:
            task: The store that is trained on, as an instance of the network's `task`.
        """

    @staticmethod
    def suggest(trial: "Trial", around: Any) -> dict[str, Any]:
        """Draw the network's settings for one trial of `tune`.

        Args:
            trial: Optuna's trial, whose `suggest_int` and similar methods draw the values.
            around: The settings with which the study began.

        Returns:
            The drawn value of each key of `[network]` that is tuned. By default there are none.
        """
        return {}


class WaveformNetwork(Network):
    """The base class of a network that reads a window of current and says which labels are on.

    A subclass defines `__init__(settings, facts)` and `forward(current)`. The current is in
    amperes, of shape (batch, samples). `forward` returns logits of shape (batch, labels).

    Args:
        settings: The `[network]` table of the config, as an instance of the class's `Settings`.
        facts: The `WaveformFacts` of the training data. `labels` names the outputs. `window` is
            the number of samples in a window, and `normalization.cycle` that in a mains cycle.
            `mean` and `std` describe the training currents, in amperes.

    Examples:
        >>> import sns_models
        >>> import torch
        >>> class MeanCycle(sns_models.WaveformNetwork):
        ...     def __init__(self, settings, facts):
        ...         super().__init__(settings, facts)
        ...         self.cycle = facts.normalization.cycle
        ...         self.layer = torch.nn.Linear(self.cycle, len(facts.labels))
        ...
        ...     def forward(self, current):
        ...         return self.layer(current.unflatten(1, (-1, self.cycle)).mean(1))
        >>> config = {"training": {"validation_examples": 16}}
        >>> run = sns_models.train(MeanCycle, "demo.zarr", "mean-cycle", config=config, steps=2)
        >>> run.record.model
        'MeanCycle'
    """

    task = WaveformTask


class PowerNetwork(Network):
    """The base class of a network that reads a house's aggregate and gives each appliance's power.

    A subclass defines `__init__(settings, facts)` and `forward(aggregate)`. The aggregate has the
    shape (batch, window), and the mean of each window has been subtracted. `forward` returns two
    tensors, the power and the logits of the status. Each has the shape
    (batch, window - 2 * margin, appliances). The aggregate and the power are in units of 2,000 W.
    The window has 510 samples and the margin 15, unless the config's `[data]` table changes them.

    Args:
        settings: The `[network]` table of the config, as an instance of the class's `Settings`.
        facts: The `PowerFacts` of the training data. `appliances` names the outputs.

    Examples:
        >>> import sns_models
        >>> import torch
        >>> class OneLayer(sns_models.PowerNetwork):
        ...     def __init__(self, settings, facts):
        ...         super().__init__(settings, facts)
        ...         outputs = 2 * len(facts.appliances)
        ...         self.layer = torch.nn.Conv1d(1, outputs, 2 * facts.margin + 1)
        ...
        ...     def forward(self, aggregate):
        ...         return self.layer(aggregate[:, None]).mT.chunk(2, dim=2)
        >>> run = sns_models.train(OneLayer, "houses.zarr", "one-layer", steps=2)
        >>> power, status = run.network(torch.zeros(1, 510))
        >>> power.shape == status.shape == (1, 480, len(run.facts.appliances))
        True
    """

    task = PowerTask
    seamless: ClassVar[bool] = False
    """True if no output depends on where its window begins, so that windows need not overlap."""

    def __init__(self, settings: Any, facts: Any) -> None:
        super().__init__(settings, facts)
        self.window: int = facts.window
        self.margin: int = facts.margin
        self.centred: bool = facts.centred


def task_of(run: Run) -> type[Task]:
    """The kind of data that a run was trained on."""
    return cast(Network, run.network).task

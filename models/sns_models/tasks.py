"""The interface of a task, which trains, scores and predicts on one kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import torch
from pydantic import Field

from sns_fast.toolkit import IntArray, PathName, Progress
from sns_models.results import Prediction, Scores
from sns_models.runs import Run, RunError, RunFacts
from sns_models.settings import RunConfig

Batch: TypeAlias = dict[str, torch.Tensor]
# A label goes into tables that spreadsheets open, so none may begin a formula.
Label: TypeAlias = Annotated[str, Field(pattern=r"^[^\x00-/:-@\\]+$")]


@dataclass(frozen=True)
class Validation:
    """How well a network does on the validation data."""

    loss: float
    score: float
    """Higher is better. The best checkpoint is chosen by this score."""
    thresholds: dict[str, float]


@dataclass(frozen=True)
class Options:
    """The options of `evaluate` or `predict` that one task takes, as the fields of a subclass."""

    @classmethod
    def given(cls, run: Run, options: Mapping[str, Any]) -> Self:
        """Take the user's `options`, and raise an error for one that this task does not have.

        An option that is None was not given. Nor was an unknown one that is False, since that is
        the value of a command's flag that was left out.
        """
        own = {field.name for field in fields(cls)}
        values = {name: value for name, value in options.items() if value is not None}
        for name, value in values.items():
            if name not in own and value is not False:
                raise RunError(f"{run.path}: {name} does not apply to the model {run.record.model}")
        return cls(**{name: value for name, value in values.items() if name in own})


class Task(ABC):
    """A subclass handles one kind of data. An instance is one store, opened for training."""

    Config: ClassVar[type[RunConfig]]
    Facts: ClassVar[type[RunFacts]]
    defaults: ClassVar[dict[str, dict[str, Any]]] = {}
    """The default config of every new run. A model's own defaults override it."""
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    Predicted: ClassVar[type[Prediction]]
    """What `predict` returns."""

    facts: RunFacts
    """What a network and its users need to know of the data: labels, scaling and so on."""
    location: str
    digest: str
    examples: int
    """The number of examples in one epoch."""

    @abstractmethod
    def __init__(self, store: PathName, config: Any) -> None:
        """Open the store, or raise an error that says why it cannot be trained on."""

    def batch_device(self, device: torch.device) -> torch.device:
        """Where to make the batches for a network on `device`.

        Batches on the CPU are made in advance, by several threads at once. Those on a GPU are
        made by the training loop itself, so making one should not wait for the GPU.
        """
        return torch.device("cpu")

    @abstractmethod
    def batch(self, rows: IntArray, epoch: int, device: torch.device) -> Batch:
        """The training examples at `rows`, on `device`. The same arguments give the same batch."""

    @abstractmethod
    def loss(self, network: torch.nn.Module, batch: Batch) -> torch.Tensor:
        """The training loss of a batch that is on the network's device."""

    def expected_outputs(self, batch: Batch) -> tuple[str, object] | None:
        """What a network must return for a batch: in words, and as tensors of the right shapes.

        If this returns None, the outputs of a user's network are not checked.
        """
        return None

    @abstractmethod
    def validate(self, network: torch.nn.Module, examples: int) -> Validation:
        """Score a fair sample of at most `examples` validation examples, and tune thresholds."""

    @classmethod
    @abstractmethod
    def evaluate(
        cls, run: Run, data: str, options: Mapping[str, Any], progress: Progress
    ) -> Scores:
        """Score `run` on the labelled `data`. An option that does not apply is an error."""

    @classmethod
    @abstractmethod
    def predict(
        cls, run: Run, data: Any, options: Mapping[str, Any], progress: Progress
    ) -> Prediction:
        """What `run` finds in a file or in arrays. An option that does not apply is an error."""
